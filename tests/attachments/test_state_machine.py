"""After any sequence of writes, an attached model equals one trained from scratch."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.helpers.attachments import (
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_table,
    create_table,
)

COLUMNS = """id integer, body text, team text, ok boolean, weight float8, part integer,
    parent integer REFERENCES parents ON DELETE CASCADE, suggested text, UNIQUE (id, part),
    FOREIGN KEY (team) REFERENCES teams ON UPDATE CASCADE ON DELETE SET NULL"""
INSERT_REFERENCED_ROWS = """INSERT INTO parents VALUES (0), (1) ON CONFLICT DO NOTHING;
            INSERT INTO teams VALUES ('a'), ('b'), ('c') ON CONFLICT DO NOTHING"""
VALUES = {
    "body": st.sampled_from(["red fish", "Red fish!", "blue fish fish", "", None]),
    "team": st.sampled_from(["a", "b", "c", None]),
    "ok": st.sampled_from([True, False, None]),
    "weight": st.sampled_from([1.0, 0.1, 2.5]),
    "part": st.integers(0, 2),
    "parent": st.integers(0, 1),
}
ROW = st.tuples(*VALUES.values())
ROWS = st.lists(ROW, min_size=1, max_size=5)
ROW_PLACEHOLDERS = "(%s::int, %s::text, %s::text, %s::bool, %s::float8, %s::int, %s::int)"
WHERE = st.sampled_from(["true", "mod(id, 2) = 0", "mod(id, 3) = 1", "team = 'a'", "part = 1"])


class WriteStateMachine(RuleBasedStateMachine):
    def __init__(self, db, layout):
        super().__init__()
        self.db = db
        self.layout = layout
        self.last_id = 0
        self.transaction_depth = 0
        db.run(f"TRUNCATE t; {INSERT_REFERENCED_ROWS}")

    def teardown(self):
        if self.transaction_depth:
            self.db.run("ROLLBACK")

    def assign_ids(self, rows):
        self.last_id += len(rows)
        return [(self.last_id - index, *row) for index, row in enumerate(rows)]

    def run_with_values(self, statement, rows):
        values = "VALUES " + ", ".join([ROW_PLACEHOLDERS] * len(rows))
        self.db.run(statement.format(values), *(value for row in rows for value in row))

    def get_leaf_table(self, part):
        return "t" if self.layout == "plain" else f"t{part}"

    @rule(rows=ROWS)
    def insert(self, rows):
        self.run_with_values("INSERT INTO t {}", self.assign_ids(rows))

    @rule(row=ROW, repeat_count=st.sampled_from([1, 3, 130]))
    def insert_equal_rows_into_a_partition(self, row, repeat_count):
        self.run_with_values(
            f"INSERT INTO {self.get_leaf_table(row[4])} {{}}", self.assign_ids([row] * repeat_count)
        )

    @rule(rows=ROWS)
    def copy(self, rows):
        statement = f"COPY t (id, {', '.join(VALUES)}) FROM STDIN"
        with self.db.connection.cursor().copy(statement) as copy:
            for row in self.assign_ids(rows):
                copy.write_row(row)

    @rule(data=st.data(), column=st.sampled_from(list(VALUES)), where=WHERE)
    def update(self, data, column, where):
        self.db.run(f"UPDATE t SET {column} = %s WHERE {where}", data.draw(VALUES[column]))

    @rule(where=WHERE, part=st.none() | VALUES["part"])
    def delete(self, where, part):
        self.db.run(
            f"DELETE FROM {'t' if part is None else self.get_leaf_table(part)} WHERE {where}"
        )

    @rule(row=ROW, where=WHERE)
    def upsert(self, row, where):
        self.run_with_values(
            f"""INSERT INTO t SELECT id, 'green fish', team, true, 1, part, 0 FROM t WHERE {where}
                UNION ALL {{}} ON CONFLICT (id, part)
                DO UPDATE SET body = excluded.body, ok = excluded.ok""",
            self.assign_ids([row]),
        )

    @precondition(lambda self: self.db.connection.info.server_version >= 150000)
    @rule(rows=ROWS)
    def merge(self, rows):
        self.last_id = max(0, self.last_id - 3)
        rows = self.assign_ids(rows)
        self.last_id += 3
        self.run_with_values(
            """MERGE INTO t USING ({}) AS s (id, body, team, ok, weight, part, parent)
               ON t.id = s.id WHEN MATCHED AND s.parent = 1 THEN DELETE
               WHEN MATCHED THEN UPDATE SET body = s.body, team = s.team, part = s.part
               WHEN NOT MATCHED THEN
               INSERT VALUES (s.id, s.body, s.team, s.ok, s.weight, s.part, s.parent)""",
            rows,
        )

    @rule(where=WHERE)
    def delete_and_insert_in_one_statement(self, where):
        self.db.run(
            f"""WITH deleted AS (DELETE FROM t WHERE {where} RETURNING *)
                INSERT INTO t SELECT id, body, 'b', ok, weight, part, parent FROM deleted"""
        )

    @rule(
        statement=st.sampled_from(
            [
                "DELETE FROM parents WHERE id = 1",
                "DELETE FROM teams WHERE name = 'b'",
                "DELETE FROM teams WHERE name = 'c'; UPDATE teams SET name = 'c' WHERE name = 'a'",
                "TRUNCATE parents CASCADE",
            ]
        )
    )
    def cascade(self, statement):
        self.db.run(f"{statement}; {INSERT_REFERENCED_ROWS}")

    @rule(part=VALUES["part"])
    def truncate(self, part):
        self.db.run(f"TRUNCATE {self.get_leaf_table(part)}")

    @rule()
    def compact(self):
        self.db.run("SELECT bayes.compact('m')")

    @rule()
    def begin(self):
        self.db.run("SAVEPOINT s" if self.transaction_depth else "BEGIN")
        self.transaction_depth += 1

    @precondition(lambda self: self.transaction_depth)
    @rule(commit=st.booleans())
    def end(self, commit):
        self.transaction_depth -= 1
        if self.transaction_depth:
            self.db.run("RELEASE s" if commit else "ROLLBACK TO s; RELEASE s")
        else:
            self.db.run("COMMIT" if commit else "ROLLBACK")

    @invariant()
    def assert_models_equal_tables(self):
        assert_model_equals_table(self.db)
        assert_model_equals_table(self.db, "SELECT body, team, weight FROM t WHERE ok", "filtered")
        if self.layout == "partitioned":
            assert_model_equals_table(self.db, "SELECT body, team FROM t1", "leaf")


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_any_write_sequence_leaves_model_equal_to_table(db, layout):
    db.run("CREATE TABLE parents (id int PRIMARY KEY); CREATE TABLE teams (name text PRIMARY KEY)")
    create_table(db, layout, COLUMNS)
    attach_table(db, "predict_into => 'suggested'")
    attach_table(db, "only_if => 'ok', weight_column => 'weight'", "filtered")
    if layout == "partitioned":
        attach_table(db, model="leaf", table="t1")
    run_state_machine_as_test(
        lambda: WriteStateMachine(db, layout),
        settings=settings(max_examples=15, stateful_step_count=20),
    )
