"""Dumping and restoring attached tables."""

import pytest

from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    collect_warnings,
    list_problems,
    list_triggers,
)
from tests.helpers.installation import INSTALL_METHODS, create_empty_database, dump_and_restore


@pytest.fixture(params=INSTALL_METHODS)
def database_pair(request, extension_server):
    """A database with pg_bayes, and an empty one."""
    with (
        create_empty_database(extension_server) as source,
        create_empty_database(extension_server) as target,
    ):
        INSTALL_METHODS[request.param](source)
        yield source, target


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("dump_format", ["-Fp", "-Fc"])
def test_restored_table_still_trains_and_counts_no_row_twice(
    database_pair, layout, dump_format, tmp_path
):
    source, target = database_pair
    attach_example_table(source, layout, "predict_into => 'suggested'")
    source.run("ALTER TABLE t ADD PRIMARY KEY (id, part); CREATE INDEX ON t (suggested)")
    dump_and_restore(source, target, tmp_path / "dump", dump_format)
    assert list_triggers(target) == list_triggers(source)
    assert target.contents("m") == source.contents("m")
    assert target.value("INSERT INTO t VALUES (9, 'cash', 'new') RETURNING suggested") == "spam"
    target.run("UPDATE t SET team = 'ham' WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert_model_equals_table(target)
    target.run("ALTER TABLE t RENAME body TO words; TRUNCATE t")
    assert target.contents("m") == ([], [])


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_writes_after_schema_only_restore_warn_until_reattached(database_pair, layout, tmp_path):
    source, target = database_pair
    attach_example_table(source, layout, "predict_into => 'suggested'")
    dump_and_restore(source, target, tmp_path / "dump", "--schema-only")
    warnings = collect_warnings(target)
    for statement in (INSERT_EXAMPLES, "UPDATE t SET body = 'x'", "DELETE FROM t", "TRUNCATE t"):
        target.run(statement)
        assert 'model "m" is missing' in warnings[0]
        warnings.clear()
    attach_table(target)
    target.run(INSERT_EXAMPLES)
    assert warnings == []
    assert_model_equals_table(target)


@pytest.mark.parametrize(
    ("layout", "options"),
    [("plain", "-Fp"), ("partitioned", "-Fc"), ("plain", "--disable-triggers")],
)
def test_data_only_restore_counts_no_row_twice(database_pair, layout, options, tmp_path):
    source, target = database_pair
    attach_example_table(source, layout, "predict_into => 'suggested'")
    dump_and_restore(source, target, tmp_path / "schema", "--schema-only")
    dump_and_restore(source, target, tmp_path / "data", "--data-only", options)
    assert target.rows("TABLE t ORDER BY id") == source.rows("TABLE t ORDER BY id")
    assert_model_equals_table(target)
    # A later restore of the table's rows alone is an ordinary write.
    dump_and_restore(source, target, tmp_path / "rows", "--data-only", "--schema=public")
    target.run(f"SET session_replication_role = replica; {INSERT_EXAMPLES}")
    assert target.value("SELECT documents FROM bayes.models") == 12
    assert_model_equals_table(target)


def test_restore_without_one_table_loses_only_its_attachment(database_pair, tmp_path):
    source, target = database_pair
    attach_example_table(source, "partitioned")
    source.run("CREATE TABLE u AS SELECT 'other text' AS body, 'ham' AS team")
    attach_table(source, table="u")
    attach_table(source, model="other")
    dump_and_restore(source, target, tmp_path / "dump", "--exclude-table=u")
    assert target.rows("SELECT model, source FROM bayes.attachments") == [
        ("m", "t"),
        ("other", "t"),
    ]
    assert list_problems(target) == ["attached table public.u is missing"]
    target.run("DELETE FROM t WHERE id = 1; CREATE TABLE u AS SELECT body, team FROM t")
    assert_model_equals_table(target, model="other")
    attach_table(target, table="u")
    assert_model_equals_table(target, "SELECT body, team FROM t UNION ALL TABLE u")


def test_restore_finds_renamed_and_moved_tables(database_pair, tmp_path):
    source, target = database_pair
    attach_example_table(source, "partitioned")
    source.run(
        """CREATE SCHEMA first; ALTER TABLE t SET SCHEMA first; ALTER TABLE t1 RENAME TO "T 1";
           ALTER INDEX first.t RENAME TO u; ALTER SCHEMA first RENAME TO second"""
    )
    dump_and_restore(source, target, tmp_path / "dump")
    target.run('TRUNCATE "T 1"; DELETE FROM second.u WHERE id = 1')
    assert_model_equals_table(target, "SELECT body, team FROM second.u")


def test_warning_names_renamed_model(database_pair, tmp_path):
    source, target = database_pair
    attach_example_table(source, "partitioned")
    source.run("SELECT bayes.rename_model('m', 'it''s renamed')")
    dump_and_restore(source, target, tmp_path / "dump", "--schema-only")
    warnings = collect_warnings(target)
    target.run(INSERT_EXAMPLES)
    assert """model "it's renamed" is missing""" in warnings[0]
