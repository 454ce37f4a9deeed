"""Which rows an attached model trains on, for each column type and kind of write."""

import pytest

from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    collect_warnings,
    create_table,
    train_from_scratch,
)
from tests.helpers.private_objects import (
    assert_function_source_contains,
)

CREATE_TYPES = """CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad', 'glad');
           CREATE DOMAIN words AS text CHECK (VALUE <> 'no'); CREATE DOMAIN flag AS boolean;
           CREATE DOMAIN list AS varchar[]"""


@pytest.mark.parametrize(
    ("column", "column_type", "first_value", "second_value"),
    [
        ("team", "boolean", "true", "false"),
        ("team", "flag", "true", "false"),
        ("team", "bigint", "-1", "9000000000"),
        ("team", "mood", "sad", "glad"),
        ("team", "citext", "Spam", "spam"),
        ("team", "char(8)", "spam", "ham"),
        ("body", "citext", "Red fish", "blue fish"),
        ("body", "words", "red fish", "blue fish"),
        ("body", "text[]", '{Red,"a,b",NULL,"NULL","",Red}', "{}"),
        ("body", "list", "{" + "x" * 300 + "}", "[5:6]={a,b}"),
        ("body", "char(4)[]", "{a,b}", "{c}"),
        ("weight", "real", "0.1", "3"),
        ("weight", "numeric", "0.1234567890123456789", "1e12"),
    ],
)
def test_column_is_read_as_train_from_reads_it(db, column, column_type, first_value, second_value):
    db.run(CREATE_TYPES)
    db.run("CREATE TABLE t (id int, body text, team text, weight int)")
    db.run(f"ALTER TABLE t ALTER {column} TYPE {column_type} USING NULL")
    row = {"body": "fish", "team": "a", "weight": "1"}
    insert = "INSERT INTO t VALUES (%s, %s, %s, %s)"
    query = "SELECT body, team, weight FROM t"
    db.run(insert, 1, *{**row, column: first_value}.values())
    attach_table(db, "weight_column => 'weight'")
    db.run(insert, 2, *{**row, column: second_value}.values())
    assert_model_equals_table(db, query)
    db.run(f"UPDATE t SET {column} = %s WHERE id = 1", second_value)
    assert_model_equals_table(db, query)
    db.run("DELETE FROM t")
    assert db.contents("m") == ([], [])


def test_only_if_accepts_generated_column(db):
    create_table(db)
    db.run("ALTER TABLE t ADD even boolean GENERATED ALWAYS AS (mod(id, 2) = 0) STORED")
    attach_table(db, "only_if => 'even'")
    db.run(INSERT_EXAMPLES)
    db.run("UPDATE t SET id = id + 1 WHERE id < 3")
    assert_model_equals_table(db, "SELECT body, team FROM t WHERE even")


def test_truncate_untrains_only_that_tables_rows(db):
    attach_example_table(db)
    db.run("CREATE TABLE u AS TABLE t; SELECT bayes.train('m', 'cash prize', 'spam', 3)")
    attach_table(db, table="u")
    db.run("TRUNCATE t")
    assert_model_equals_table(
        db, "SELECT body, team, weight FROM u UNION ALL SELECT 'cash prize', 'spam', 3"
    )


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_update_of_unrelated_column_trains_nothing(db, layout):
    attach_example_table(db, layout)
    before = db.rows("SELECT id FROM bayes._ledger ORDER BY id")
    db.run("UPDATE t SET note = 'seen', body = body, team = team")
    assert db.rows("SELECT id FROM bayes._ledger ORDER BY id") == before


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("name", ["a_first", "z_last"])
@pytest.mark.parametrize(
    ("when", "action"),
    [
        ("BEFORE", "new.team := 'changed'"),
        ("AFTER", "UPDATE t SET team = 'changed', body = body || ' too' WHERE id = new.id"),
        ("AFTER", "DELETE FROM t WHERE id > new.id"),
        ("AFTER", "UPDATE t SET part = 1, team = team || '+' WHERE id >= new.id"),
    ],
)
def test_other_triggers_may_modify_rows_being_written(db, layout, name, when, action):
    attach_example_table(db, layout)
    db.run(
        f"""CREATE FUNCTION modify_rows() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF pg_trigger_depth() = 1 THEN {action}; END IF; RETURN new; END $$;
            CREATE TRIGGER {name} {when} INSERT OR UPDATE ON t
            FOR EACH ROW EXECUTE FUNCTION modify_rows()"""
    )
    db.run(INSERT_EXAMPLES)
    assert_model_equals_table(db)
    db.run("INSERT INTO t (id, body, team) SELECT n, 'equal', 'x' FROM generate_series(5, 8) n")
    assert_model_equals_table(db)
    db.run("UPDATE t SET body = 'edited'")
    assert_model_equals_table(db)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_function_may_update_row_in_statement_that_inserts_it(db, layout):
    attach_example_table(db, layout)
    db.run(
        """CREATE FUNCTION route(ticket int) RETURNS void LANGUAGE sql
           AS $$ UPDATE t SET team = 'routed' WHERE id = ticket $$"""
    )
    db.run(
        """WITH new AS (INSERT INTO t VALUES (9, 'fresh', 'inbox') RETURNING id)
           SELECT route(id) FROM new"""
    )
    assert db.value("SELECT team FROM t WHERE id = 9") == "routed"
    assert_model_equals_table(db)


def test_another_trigger_may_modify_rows_before_truncate(db):
    attach_example_table(db)
    db.run(
        """CREATE FUNCTION close_all() RETURNS trigger LANGUAGE plpgsql
               AS $$ BEGIN UPDATE t SET team = 'closed'; RETURN NULL; END $$;
           CREATE TRIGGER close_all BEFORE TRUNCATE ON t EXECUTE FUNCTION close_all();
           TRUNCATE t"""
    )
    assert db.contents("m") == ([], [])


@pytest.mark.parametrize("removal", ["DELETE FROM t", "TRUNCATE t"])
def test_reinserting_never_trained_rows_trains_them(db, removal):
    create_table(db)
    db.run(INSERT_EXAMPLES)
    attach_table(db, "backfill => false")
    assert db.contents("m") == ([], [])
    db.run(f"{removal}; {INSERT_EXAMPLES}")
    assert_model_equals_table(db)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_invalid_rows_are_skipped_with_warning(db, layout):
    attach_example_table(db, layout, "weight_column => 'weight', predict_into => 'suggested'")
    before = db.contents("m")
    warnings = collect_warnings(db)
    weights = (None, "0", "-1", "NaN", "Infinity", "1e13", "1e-320")
    invalid_rows = [("", "1"), ("x" * 201, "1"), *(("spam", weight) for weight in weights)]
    for count, (label, weight) in enumerate(invalid_rows, 1):
        db.run("INSERT INTO t (id, body, team, weight) VALUES (9, 'odd', %s, %s)", label, weight)
        assert len(warnings) == count
    assert db.contents("m") == before
    db.run("INSERT INTO t SELECT * FROM t")
    assert_model_equals_table(db, "SELECT body, team FROM t WHERE id < 9")
    db.run("UPDATE t SET team = 'ham', weight = 1 WHERE team = ''; DELETE FROM t WHERE weight <> 1")
    db.run("DELETE FROM t WHERE weight IS NULL OR length(team) > 200")
    assert_model_equals_table(db)


def test_label_over_limit_is_skipped_and_other_rows_are_trained(db):
    create_table(db)
    attach_table(db)
    db.run("INSERT INTO t (body, team) SELECT 'w' || n, n FROM generate_series(1, 10000) n")
    warnings = collect_warnings(db)
    db.run("INSERT INTO t (body, team) VALUES ('one', 'too many'), ('two', '7')")
    assert len(warnings) == 1
    assert db.contents("m") == train_from_scratch(
        db, "SELECT body, team FROM t WHERE body <> 'one'"
    )


@pytest.mark.parametrize("doc", ["repeat('x', 10000)", "'é ' || repeat('.', 17000000) || ' cut'"])
def test_oversized_word_or_document_can_be_inserted_and_deleted(db, doc):
    attach_example_table(db, options="predict_into => 'suggested'")
    db.run(f"INSERT INTO t (id, body, team) VALUES (9, {doc}, 'huge')")
    labels, tokens = db.contents("m")
    assert ("huge", 1) in labels
    assert ("cut", "huge", 1) not in tokens
    db.run("DELETE FROM t WHERE id = 9")
    assert_model_equals_table(db)


def test_many_labels_over_limit_are_skipped_with_one_warning(db):
    attach_example_table(db)
    warnings = collect_warnings(db)
    db.run(
        "INSERT INTO t (body, team) SELECT 'text', generate_series(1, 12000); " + INSERT_EXAMPLES
    )
    assert len(warnings) == 1
    assert "2002 rows" in warnings[0]
    assert db.value("SELECT documents FROM bayes.models") == 9998 + 8


def test_temporary_table_cannot_shadow_transition_table(db):
    attach_example_table(db)
    assert_function_source_contains(db, "_bayes_rows")
    db.run("CREATE TEMP TABLE _bayes_rows AS SELECT 'injected' AS body, 'x' AS team")
    db.run(INSERT_EXAMPLES)
    assert_model_equals_table(db)


@pytest.mark.parametrize(
    "workload",
    [
        "FOR n IN 1 .. {} LOOP INSERT INTO t (body, team) VALUES ('same', 'a'); END LOOP",
        """INSERT INTO t (body, team) SELECT 'same', 'a' FROM generate_series(1, {});
           DELETE FROM t WHERE body = 'same'""",
        """INSERT INTO t (body, team) SELECT 'same', n * 2 / {0} FROM generate_series(1, {0}) AS n;
           DELETE FROM t WHERE body = 'same'""",
        """INSERT INTO t (body, team, weight) SELECT 'same', 'a', generate_series(1, {});
           DELETE FROM t WHERE body = 'same'""",
        """PERFORM bayes.train_from('m', q), bayes.untrain_from('m', q)
           FROM concat('SELECT ''same'', n * 2 / {0} FROM generate_series(1, {0}) AS n') AS q""",
    ],
    ids=["single inserts", "bulk delete", "two labels", "many weights", "untrain_from"],
)
def test_cost_of_duplicate_rows_in_one_transaction_is_linear(db, workload):
    attach_example_table(db, options="weight_column => 'weight'")
    access_count_query = """SELECT sum(pg_stat_get_xact_blocks_fetched(oid)
                            + pg_stat_get_xact_tuples_returned(oid))
                 FROM pg_class WHERE relnamespace = 'bayes'::regnamespace"""

    def count_accesses(row_count):
        with db.connection.transaction():
            before = db.value(access_count_query)
            db.run(f"DO $$ BEGIN {workload.format(row_count)}; END $$")
            return db.value(access_count_query) - before

    baseline_count = count_accesses(500)
    assert baseline_count < count_accesses(5000) < baseline_count * 20
    assert_model_equals_table(db)


@pytest.mark.parametrize("maintenance", ["compact('m')", "decay('m', 0.5)", "prune('m', 3)"])
def test_single_row_writes_of_default_model_equal_bulk_writes(db, maintenance):
    create_table(db)
    db.run("CREATE TABLE u (LIKE t)")
    for model, table in (("m", "t"), ("bulk", "u")):
        db.run("SELECT bayes.create_model(%s)", model)
        attach_table(db, "weight_column => 'weight'", model, table)
    rows = [(1, "win cash cash", "a", 0.3), (2, "", "a", 1), (3, "lunch menu", "b", 7)]
    insert = "INSERT INTO t (id, body, team, weight) VALUES (%s, %s, %s, %s)"
    db.connection.cursor().executemany(insert, rows)
    db.run("INSERT INTO u TABLE t")
    assert db.contents("m") == db.contents("bulk")
    db.run(f"SELECT bayes.{maintenance}, bayes.{maintenance.replace("'m'", "'bulk'")}")
    db.run("DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id = 2; DELETE FROM u WHERE id < 3")
    assert db.contents("m") == db.contents("bulk")
