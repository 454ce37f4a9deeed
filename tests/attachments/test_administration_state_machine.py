"""After any writes and administration, a model equals its table, or a step was refused whole."""

import itertools

import psycopg
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.helpers.attachments import assert_model_equals_table, attach_table, list_triggers
from tests.helpers.installation import create_empty_database, dump_and_restore

COLUMNS = "body text, team team_type, part integer"
PARTS = st.integers(0, 2)
BODIES = st.sampled_from(["red fish", "Red fish!", "blue fish fish", "green", "", None])
LABEL_INDICES = st.integers(1, 3)
LABEL = "(enum_range(NULL::team_type))[%s]"
WHERE = st.sampled_from(["true", "part = 1", "body ~ 'red'", "team = enum_first(team)"])


class AdministrationStateMachine(RuleBasedStateMachine):
    def __init__(self, db, dump_path):
        super().__init__()
        self.db, self.original_db, self.dump_path = db, db, dump_path
        self.is_attached = True
        self.manual_count = 0
        self.names = (f"name_{number}" for number in itertools.count())
        db.run(
            """SELECT bayes.drop_model('m', true, true); DROP SCHEMA public CASCADE;
               CREATE SCHEMA public; CREATE TYPE team_type AS ENUM ('a', 'b', 'c')"""
        )
        self.create_table("t")
        self.insert([("red fish", 1, 0), ("green", 2, 1), ("blue fish", 3, 2)])
        attach_table(db)

    def teardown(self):
        if self.db is not self.original_db:
            self.db.connection.close()

    def create_table(self, name):
        self.db.run(f"CREATE TABLE {name} ({COLUMNS}) PARTITION BY LIST (part)")
        self.partitions = [next(self.names) for _ in range(3)]
        for part, partition in enumerate(self.partitions):
            self.db.run(f"CREATE TABLE {partition} PARTITION OF {name} FOR VALUES IN ({part})")

    def read_state(self):
        rows = self.db.rows("SELECT t::text FROM t ORDER BY 1")
        return rows, self.db.contents("m"), list_triggers(self.db)

    def try_run(self, statement):
        """Return whether `statement` ran. If it is refused, it has a hint and changes nothing."""
        before = self.read_state()
        try:
            self.db.run(statement)
        except psycopg.errors.ObjectNotInPrerequisiteState as error:
            hint = error.diag.message_hint
        else:
            return True
        assert hint
        assert self.read_state() == before
        return False

    @rule(rows=st.lists(st.tuples(BODIES, LABEL_INDICES, PARTS), min_size=1, max_size=4))
    def insert(self, rows):
        for row in rows:
            self.db.run(f"INSERT INTO t VALUES (%s, {LABEL}, %s)", *row)

    @rule(body=BODIES, where=WHERE)
    def edit(self, body, where):
        self.db.run(f"UPDATE t SET body = %s WHERE {where}", body)

    @rule(index=st.integers(1, 4), where=WHERE)
    def relabel(self, index, where):
        self.db.run(f"UPDATE t SET team = {LABEL} WHERE {where}", index)

    @rule(where=WHERE)
    def delete(self, where):
        self.db.run(f"DELETE FROM t WHERE {where}")

    @rule()
    def toggle_manual_training(self):
        function = "untrain" if self.manual_count else "train"
        self.db.run(f"SELECT bayes.{function}('m', 'manual text', 'manual')")
        self.manual_count = 1 - self.manual_count

    @precondition(lambda self: self.is_attached)
    @rule(forget=st.booleans())
    def detach(self, forget):
        self.db.run("SELECT bayes.detach('m', 't', %s)", forget)
        self.is_attached = False

    @precondition(lambda self: not self.is_attached)
    @rule()
    def attach(self):
        self.is_attached = self.try_run("SELECT bayes.attach('m', 't', 'body', 'team')")
        assert self.is_attached or self.manual_count

    @rule(part=PARTS, body=BODIES, suffix=st.sampled_from(["", "CONCURRENTLY"]))
    def edit_detached_partition(self, part, body, suffix):
        partition = self.partitions[part]
        self.db.run(f"ALTER TABLE t DETACH PARTITION {partition} {suffix}")
        self.assert_model_equals_table()
        self.db.run(f"INSERT INTO {partition} VALUES (%s, {LABEL}, %s)", body, 1, part)
        self.db.run(f"ALTER TABLE t ATTACH PARTITION {partition} FOR VALUES IN ({part})")

    @rule(part=PARTS, truncates=st.booleans())
    def replace_partition(self, part, truncates):
        partition = self.partitions[part]
        if truncates:
            self.db.run(f"TRUNCATE {partition}")
        if self.try_run(f"DROP TABLE {partition}"):
            self.db.run(f"CREATE TABLE {partition} PARTITION OF t FOR VALUES IN ({part})")
        else:
            assert not truncates

    @rule(index=LABEL_INDICES)
    def rename_enum_value(self, index):
        value = self.db.value(f"SELECT {LABEL}::text", index)
        self.db.run(f"ALTER TYPE team_type RENAME VALUE '{value}' TO '{next(self.names)}'")

    @rule(expression=st.sampled_from(["body", "upper(body)", "body || ' more'"]))
    def rewrite_column(self, expression):
        statement = f"ALTER TABLE t ALTER body TYPE varchar(999) USING {expression}"
        assert self.try_run(statement) or self.manual_count

    @precondition(lambda self: self.is_attached)
    @rule()
    def replace_with_copy(self):
        self.db.run(
            """SELECT bayes.copy_model('m', 'copy'); SELECT bayes.drop_model('m', cascade => true);
               SELECT bayes.rename_model('copy', 'm')"""
        )
        attach_table(self.db)

    @rule(where=WHERE)
    def swap_table(self, where):
        self.create_table("new_t")
        self.db.run(
            f"""INSERT INTO new_t SELECT * FROM t WHERE {where}; ALTER TABLE t RENAME TO old_t;
                ALTER TABLE new_t RENAME TO t; DROP TABLE old_t"""
        )
        self.is_attached = False
        self.attach()

    @precondition(lambda self: self.is_attached)
    @rule()
    def rebuild(self):
        assert self.try_run("SELECT bayes.rebuild('m')") != bool(self.manual_count)

    @precondition(lambda self: self.db is self.original_db)
    @rule()
    def restore_dump(self):
        self.db = create_empty_database(self.db.server)
        dump_and_restore(self.original_db, self.db, self.dump_path)

    @invariant()
    def assert_model_equals_table(self):
        if self.is_attached:
            query = f"""SELECT body, team::text FROM t UNION ALL
                SELECT 'manual text', 'manual' FROM generate_series(1, {self.manual_count})"""
            assert_model_equals_table(self.db, query)


def test_any_administration_leaves_model_equal_to_table(db, tmp_path):
    run_state_machine_as_test(
        lambda: AdministrationStateMachine(db, tmp_path / "dump"),
        settings=settings(max_examples=12, stateful_step_count=20, phases=["generate"]),
    )
