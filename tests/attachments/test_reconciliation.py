"""A model equals its table after it is attached again, copied, or given changed values by DDL."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    collect_warnings,
    create_table,
    list_problems,
    list_triggers,
)
from tests.helpers.database import assert_sqlstate
from tests.helpers.maintenance import export_lines, import_lines

TRAIN_FROM_TABLE = "SELECT bayes.train_from('m', 'SELECT body, team FROM t')"
TRAIN_MANUALLY = "SELECT bayes.train('m', 'manual text', 'ham')"
WITH_MANUAL_QUERY = "SELECT body, team::text FROM t UNION ALL SELECT 'manual text', 'ham'"
DETACH = "SELECT bayes.detach('m', 't')"
ENUM_COLUMNS = "id int, body text, team team_type, part int DEFAULT 0, suggested team_type"


def assert_model_follows_table(db, model="m"):
    assert_model_equals_table(db, model=model)
    db.run("DELETE FROM t")
    assert db.contents(model) == ([], [])


def attach_enum_table(db, layout):
    db.run("CREATE TYPE team_type AS ENUM ('spam', 'ham')")
    create_table(db, layout, ENUM_COLUMNS)
    db.run(INSERT_EXAMPLES)
    attach_table(db, "predict_into => 'suggested'")


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_attach_after_train_from_counts_each_row_once(db, layout):
    create_table(db, layout)
    db.run(f"{INSERT_EXAMPLES}; SELECT bayes.create_model('m', 'multinomial'); {TRAIN_FROM_TABLE}")
    db.run(f"{INSERT_EXAMPLES}; {TRAIN_MANUALLY}")
    attach_table(db)
    assert_model_equals_table(db, WITH_MANUAL_QUERY)
    db.run("DELETE FROM t; SELECT bayes.untrain('m', 'manual text', 'ham')")
    assert db.contents("m") == ([], [])


@pytest.mark.parametrize("method", ["copy", "import"])
def test_attaching_copy_counts_each_row_once(db, method):
    attach_example_table(db)
    if method == "copy":
        db.run("SELECT bayes.copy_model('m', 'other')")
    else:
        import_lines(db, "other", export_lines(db, "m"))
    attach_table(db, model="other")
    assert_model_follows_table(db, "other")


@pytest.mark.parametrize("condition", ["true", "id <> 2"])
def test_attach_after_table_swap_equals_new_table(db, condition):
    attach_example_table(db)
    db.run(
        f"""CREATE TABLE new_t (LIKE t); INSERT INTO new_t SELECT * FROM t WHERE {condition};
            ALTER TABLE t RENAME TO old_t; ALTER TABLE new_t RENAME TO t; DROP TABLE old_t"""
    )
    attach_table(db)
    assert_model_follows_table(db)


def test_dropped_table_stays_trained_when_another_is_attached(db):
    attach_example_table(db)
    db.run("CREATE TABLE u AS SELECT 'manual text' AS body, 'ham' AS team")
    db.run("CREATE TABLE backup AS TABLE t; DROP TABLE t")
    attach_table(db, table="u")
    assert_model_equals_table(db, "SELECT body, team FROM backup UNION ALL TABLE u")


def test_attach_after_clean_restore_of_table_equals_table(db, tmp_path):
    attach_example_table(db)
    bin_dir, dump_path = db.server.bin_dir, tmp_path / "dump"
    subprocess.run([bin_dir / "pg_dump", "-Fc", "-f", dump_path, db.dsn], check=True)
    db.run("UPDATE t SET body = 'edited' WHERE id = 1")
    subprocess.run(
        [bin_dir / "pg_restore", "--clean", "-t", "t", "-d", db.dsn, dump_path], check=True
    )
    attach_table(db)
    assert_model_follows_table(db)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("options", ["", "backfill => false"])
@pytest.mark.parametrize(
    "change",
    ["DELETE FROM t WHERE id = 1", "UPDATE t SET body = 'edited'", "UPDATE t SET team = id"],
)
def test_rows_changed_while_detached_are_forgotten(db, layout, options, change):
    attach_example_table(db, layout)
    db.run(f"{DETACH}; {change}")
    attach_table(db, options)
    assert_model_follows_table(db)


def test_rebuild_by_attach_keeps_other_attached_tables(db):
    attach_example_table(db)
    db.run("CREATE TABLE u AS SELECT 'manual text' AS body, 'ham' AS team")
    attach_table(db, table="u")
    db.run(f"{DETACH}; DELETE FROM t WHERE id = 1")
    attach_table(db)
    assert_model_equals_table(db, WITH_MANUAL_QUERY)
    db.run("DELETE FROM u")
    assert_model_follows_table(db)


@pytest.mark.parametrize(
    ("setup", "message"),
    [(TRAIN_MANUALLY, "manual training"), ("SELECT bayes.decay('m', 0.5)", "decay")],
)
def test_attach_is_refused_if_forgetting_would_lose_other_training(db, setup, message):
    attach_example_table(db)
    db.run(f"{setup}; {DETACH}; DELETE FROM t WHERE id = 1")
    before = db.contents("m")
    with assert_sqlstate("55000", message, "rebuild"):
        attach_table(db)
    assert (db.contents("m"), list_triggers(db)) == (before, [])
    db.run("SELECT bayes.rebuild('m', $$SELECT 'manual text', 'ham'$$, force => true)")
    attach_table(db)
    assert_model_equals_table(db, WITH_MANUAL_QUERY)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_renamed_enum_value_is_followed(db, layout):
    attach_enum_table(db, layout)
    db.run(TRAIN_MANUALLY)
    db.run("ALTER TYPE team_type ADD VALUE 'unused'")
    db.run("ALTER TYPE team_type RENAME VALUE 'spam' TO 'junk'")
    assert_model_equals_table(db, WITH_MANUAL_QUERY)
    assert db.value("INSERT INTO t (body) VALUES ('cash') RETURNING suggested::text") == "junk"
    db.run("SELECT bayes.untrain('m', 'manual text', 'ham')")
    assert_model_follows_table(db)


def test_renamed_enum_value_keeps_decay_and_pruning(db):
    attach_enum_table(db, "plain")
    db.run("SELECT bayes.decay('m', 0.5), bayes.prune('m', 3)")
    db.run("ALTER TYPE team_type RENAME VALUE 'spam' TO 'junk'")
    assert db.contents("m")[0] == [("ham", 1), ("junk", 1)]
    db.run("DELETE FROM t")
    assert db.contents("m") == ([], [])


def test_renamed_enum_value_in_field_is_followed(db):
    db.run(
        """CREATE TYPE mood AS ENUM ('calm', 'cross'); CREATE TABLE t (moods mood[], team text);
           INSERT INTO t VALUES ('{calm}', 'a'), ('{calm,cross}', 'b');
           SELECT bayes.create_model(n, fields => '{"moods": "category"}')
           FROM unnest('{m,fresh}'::text[]) AS n;
           SELECT bayes.attach('m', 't', label_column => 'team');
           ALTER TYPE mood RENAME VALUE 'calm' TO 'serene';
           SELECT bayes.train_from('fresh', 'SELECT t, team FROM t')"""
    )
    assert db.contents("m") == db.contents("fresh")


def test_enum_owner_that_cannot_read_table_is_refused(db):
    attach_enum_table(db, "plain")
    role = db.role()
    db.run(f"ALTER TYPE team_type OWNER TO {role}")
    with assert_sqlstate("42501", "must read all rows"):
        db.session(role).run("ALTER TYPE team_type RENAME VALUE 'spam' TO 'junk'")


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_changed_generation_expression_is_followed(db, layout):
    if db.connection.info.server_version < 170000:
        pytest.skip("SET EXPRESSION needs PostgreSQL 17")
    columns = "id int, note text, team text, part int, body text GENERATED ALWAYS AS (note) STORED"
    create_table(db, layout, columns)
    db.run(INSERT_EXAMPLES.replace("body", "note"))
    attach_table(db)
    db.run("ALTER TABLE t ALTER body SET EXPRESSION AS (reverse(note))")
    assert_model_follows_table(db)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE t ALTER COLUMN body TYPE varchar(1000)",
        'alter table if exists "public" . "t" /* ; */ alter "team" set data type char(9)',
        "ALTER TABLE t ALTER team TYPE boolean USING team = 'spam', ALTER suggested TYPE varchar",
        "ALTER TABLE t ALTER body TYPE text USING body || ' too'",
        "ALTER TABLE t ALTER body TYPE text[] USING string_to_array(body, ' ')",
        "DO $$ BEGIN EXECUTE format('ALTER TABLE %I ALTER team %s varchar', 't', 'TYPE'); END $$",
        "ALTER TABLE t ADD a int; ALTER TABLE t ALTER team TYPE int USING id; ALTER TABLE t DROP a",
    ],
)
def test_column_type_can_change(db, layout, statement):
    attach_example_table(db, layout, "predict_into => 'suggested'")
    triggers = list_triggers(db)
    db.run(statement)
    assert list_triggers(db) == triggers
    assert_model_equals_table(db)
    db.run("UPDATE t SET team = (SELECT team FROM t WHERE id = 1), suggested = NULL WHERE id = 4")
    assert db.value("SELECT count(suggested) FROM t") == 1
    assert_model_follows_table(db)


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE ONLY (t) ALTER team TYPE varchar(60)",
        "ALTER TABLE t ALTER team SET DEFAULT 'a;b', ALTER team TYPE varchar(50)",
        "ALTER TABLE t ALTER team SET DEFAULT '--', ALTER team TYPE varchar(50)",
    ],
)
def test_type_change_is_found_in_unusual_command(db, statement):
    attach_example_table(db)
    db.run(statement)
    assert_model_follows_table(db)


def test_type_change_locks_parent_before_partitions(db):
    db.run(
        """CREATE TABLE t (body text, team text, part int) PARTITION BY LIST (part);
           CREATE TABLE p1 PARTITION OF t FOR VALUES IN (1);
           CREATE TABLE p0 PARTITION OF t FOR VALUES IN (0)"""
    )
    attach_table(db)
    writer, migration = db.session(), db.session()
    writer.run("BEGIN; INSERT INTO t VALUES ('a', 'ham', 0)")
    with ThreadPoolExecutor() as executor:
        altered = executor.submit(migration.run, "ALTER TABLE t ALTER team TYPE varchar(30)")
        while not (altered.done() or db.value("SELECT count(*) FROM pg_locks WHERE NOT granted")):
            time.sleep(0.01)
        writer.run("INSERT INTO t VALUES ('b', 'spam', 1); COMMIT")
        altered.result()
    assert_model_follows_table(db)


def test_table_owner_can_change_label_type_without_privilege_on_model(db):
    attach_example_table(db)
    role = db.role(may_create=True)
    db.run(f"ALTER TABLE t OWNER TO {role}")
    owner = db.session(role)
    owner.run("ALTER TABLE t ALTER team TYPE text USING upper(team)")
    assert_model_equals_table(db)
    with assert_sqlstate("55000", "manage", "detach"):
        owner.run("ALTER TABLE t ALTER body TYPE text USING 'edited'")
    assert_model_follows_table(db)


def test_unsupported_column_type_is_refused(db):
    attach_example_table(db)
    with assert_sqlstate("22023", "cannot be of type"):
        db.run("ALTER TABLE t ALTER body TYPE int USING id")
    assert_model_follows_table(db)


def test_type_change_keeps_pseudo_labels_and_skipped_backfill(db):
    create_table(db)
    db.run("INSERT INTO t (body, team) VALUES ('old row', 'skipped')")
    attach_table(db, """backfill => false, self_train => '{"spam": {"above": 0.5, "weight": 1}}'""")
    for _ in range(25):
        db.run(INSERT_EXAMPLES)
    db.run("INSERT INTO t (body) VALUES ('cash now')")
    before = db.contents("m")
    assert before[0] == [("ham", 50), ("spam", 51)]
    db.run("ALTER TABLE t ALTER body TYPE varchar(99)")
    assert db.contents("m") == before


@pytest.mark.parametrize("suffix", ["", " CONCURRENTLY"])
def test_detached_and_attached_partitions_are_followed(db, suffix):
    attach_example_table(db, "partitioned")
    db.run(TRAIN_MANUALLY)
    db.run(f"ALTER TABLE t DETACH PARTITION nest{suffix}")
    assert_model_equals_table(db, WITH_MANUAL_QUERY)
    db.run("UPDATE nest SET body = 'edited'")
    db.run("ALTER TABLE t ATTACH PARTITION nest FOR VALUES IN (1, 2)")
    assert_model_equals_table(db, WITH_MANUAL_QUERY)


def test_partition_that_is_being_detached_is_still_followed(db):
    attach_example_table(db, "partitioned")
    reader = db.session()
    reader.run("BEGIN; TABLE t")
    db.run("SET statement_timeout = '200ms'")
    with pytest.raises(Exception, match="statement timeout"):
        db.run("ALTER TABLE t DETACH PARTITION t0 CONCURRENTLY")
    reader.run("COMMIT")
    db.run("RESET statement_timeout; UPDATE t0 SET body = 'edited'")
    db.run("ALTER TABLE t DETACH PARTITION t0 FINALIZE")
    assert_model_follows_table(db)


@pytest.mark.parametrize("preparation", ["TRUNCATE t1", "ALTER TABLE nest DETACH PARTITION t1"])
def test_partition_can_be_dropped_only_without_trained_rows(db, preparation):
    attach_example_table(db, "partitioned")
    db.run("INSERT INTO t (body, team) VALUES ('invalid label', '')")
    with assert_sqlstate("55000", "cannot forget 1 rows", "DETACH or TRUNCATE"):
        db.run("DROP TABLE t1")
    db.run(f"{preparation}; DROP TABLE t1")
    assert_model_equals_table(db, "SELECT body, team FROM t WHERE team <> ''")


def test_partition_ddl_with_rows_requires_read_committed(db):
    attach_example_table(db, "partitioned")
    db.run("SET default_transaction_isolation = 'repeatable read'")
    db.run("CREATE TABLE t3 PARTITION OF t FOR VALUES IN (3)")
    with assert_sqlstate("55000", "READ COMMITTED"):
        db.run("ALTER TABLE t DETACH PARTITION t0")


def test_disabling_triggers_warns_and_enabling_restores_their_modes(db):
    attach_example_table(db)
    warnings = collect_warnings(db)
    db.run("ALTER TABLE t DISABLE TRIGGER ALL; DELETE FROM t WHERE id = 1")
    db.run("ALTER TABLE t ENABLE TRIGGER ALL")
    assert warnings == ["a model does not follow table public.t while its triggers are disabled"]
    assert list_problems(db) == ["drift: the table has 3 labelled rows, and the model has learnt 4"]
    db.run(f"SELECT bayes.rebuild('m'); {INSERT_EXAMPLES}")
    db.run(f"SET session_replication_role = replica; {INSERT_EXAMPLES}; UPDATE t SET team = id")
    assert_model_follows_table(db)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        (TRAIN_FROM_TABLE, "double counting: 4 "),
        ("CREATE TABLE child () INHERITS (t); INSERT INTO child TABLE t", "inheritance child"),
        (
            """SELECT bayes.compact('m'); UPDATE bayes._counts
               SET page = decode(replace(encode(page, 'escape'), 'menu', 'item'), 'escape')""",
            "token counts differ",
        ),
    ],
)
def test_check_model_reports_differences_that_row_counts_hide(db, statement, problem):
    attach_example_table(db)
    db.run(statement)
    (actual,) = list_problems(db.session())
    assert problem in actual


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize(
    "body",
    [
        f"DELETE FROM t; {INSERT_EXAMPLES}",
        "WITH deleted AS (DELETE FROM t RETURNING *) INSERT INTO t TABLE deleted",
        f"PERFORM delete_rows(); {INSERT_EXAMPLES}",
        "UPDATE t SET body = upper(body)",
    ],
)
def test_never_trained_rows_written_again_in_do_block_are_trained(db, layout, body):
    create_table(db, layout)
    db.run(INSERT_EXAMPLES)
    db.run("CREATE FUNCTION delete_rows() RETURNS void LANGUAGE sql AS 'DELETE FROM t'")
    attach_table(db, "backfill => false")
    db.run(f"DO $$ BEGIN {body}; END $$")
    assert_model_equals_table(db)


def test_swapped_table_is_attached_only_after_old_one_is_detached(db):
    attach_example_table(db)
    db.run("ALTER TABLE t RENAME TO old_t; CREATE TABLE t AS SELECT * FROM old_t WHERE id > 1")
    with assert_sqlstate("55000", "still learns from table public.old_t", "Detach"):
        attach_table(db)
    db.run("SELECT bayes.detach('m', 'old_t')")
    attach_table(db)
    assert_model_follows_table(db)


def test_attach_without_backfill_takes_over_manual_training(db):
    create_table(db)
    db.run(f"{INSERT_EXAMPLES}; SELECT bayes.create_model('m', 'multinomial'); {TRAIN_FROM_TABLE}")
    attach_table(db, "backfill => false")
    assert_model_follows_table(db)


def test_field_type_change_without_rewrite_is_followed(db):
    db.run(
        """SET TimeZone = 'UTC'; CREATE TABLE t AS SELECT now()::timestamp AS sent, 'a' AS team;
           SELECT bayes.create_model('m', fields => '{"sent": "category"}');
           SELECT bayes.attach('m', 't', label_column => 'team')"""
    )
    db.run("ALTER TABLE t ALTER sent TYPE timestamptz; DELETE FROM t")
    assert db.contents("m") == ([], [])
