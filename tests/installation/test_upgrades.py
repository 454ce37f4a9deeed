"""Upgrading pg_bayes and PostgreSQL, backups by a non-superuser, and uninstalling."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import psycopg
import pytest

from pg_bayes.errors import SetupError
from pg_bayes.installation import bundle
from pg_bayes.installation.installer import install, uninstall, write_extension
from pg_bayes.server import SUPERUSER, find_bin_dir, pg_config
from tests.helpers.attachments import (
    assert_model_equals_table,
    attach_example_table,
    list_problems,
    list_triggers,
    wait_until,
)
from tests.helpers.database import Database, assert_sqlstate
from tests.helpers.installation import (
    INSTALL_METHODS,
    create_empty_database,
    dump_and_restore,
    read_catalog,
)
from tests.helpers.maintenance import call_function
from tests.helpers.reference import approximate_value
from tests.helpers.servers import (
    create_sibling_server,
    run_server_program,
    run_server_with_extension,
)

EXTRA_MIGRATION = """
from alembic import op

revision, down_revision, release = "extra", {head!r}, "99.0"

def upgrade():
    op.execute("ALTER TABLE bayes._models ADD note text DEFAULT 'migrated'")
    op.execute("ALTER TABLE bayes._attachments ADD note text")
    op.execute("CREATE TABLE bayes._extra (id integer)")
"""


def patch_in_later_package(monkeypatch, directory):
    """Patch in a copy of the package with an extra migration and a changed hint in the engine."""
    shutil.copytree(bundle.PACKAGE, directory)
    migration = EXTRA_MIGRATION.format(head=[*bundle.list_revisions()][-1])
    (directory / "migrations" / "versions" / "extra.py").write_text(migration)
    errors = directory / "engine" / "errors.py"
    errors.write_text(errors.read_text().replace("Did you mean", "Perhaps"))
    monkeypatch.setattr(bundle, "PACKAGE", directory)


def create_model_with_dependents(db, layout="plain"):
    """Attach `m` and create a view on it. Return a role that may read it."""
    attach_example_table(db, layout, "predict_into => 'suggested'")
    db.run(
        """CREATE VIEW user_view AS SELECT bayes.classify('m', 'cash'), s.probability, m.labels
           FROM bayes.scores('m', 'cash', top => 1) AS s, bayes.models AS m WHERE m.model = 'm'"""
    )
    reader = db.role()
    call_function(db, "grant_model", "m", reader, "read")
    return reader


def assert_dependents_work(db, reader):
    assert db.rows("TABLE user_view") == [("spam", approximate_value(0.75), 2)]
    assert call_function(db.session(reader), "classify", "m", "cash") == "spam"
    assert db.value("INSERT INTO t VALUES (9, 'cash', 'new') RETURNING suggested") == "spam"
    db.run("DELETE FROM t WHERE id = 1; ALTER TABLE t RENAME note TO remark")
    assert_model_equals_table(db)


def test_latest_revision_names_this_release():
    assert [*bundle.list_revisions().values()][-1] == version("pg_bayes")


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_upgrade_keeps_models_views_and_triggers(
    extension_server, extension_directory, empty_db, install_method, monkeypatch, tmp_path
):
    INSTALL_METHODS[install_method](empty_db)
    reader, before = create_model_with_dependents(empty_db), list_triggers(empty_db)
    empty_db.run("UPDATE t SET body = body || ' !'; TABLE user_view")
    with assert_sqlstate("42704", hint="Did you mean"):
        call_function(empty_db, "classify", "mm", "cash")
    try:
        with monkeypatch.context() as patch, create_empty_database(extension_server) as fresh:
            patch_in_later_package(patch, tmp_path / "later")
            write_extension(extension_directory)
            if install_method == "extension":
                empty_db.session().run("ALTER EXTENSION pg_bayes UPDATE")
                is_dumped_query = (
                    "SELECT 'bayes._extra'::regclass = ANY (extconfig) FROM pg_extension"
                )
                assert (True,) in empty_db.rows(is_dumped_query)
            else:
                install(empty_db.session().connection)
            INSTALL_METHODS[install_method](fresh)
            assert read_catalog(empty_db) == read_catalog(fresh)
    finally:
        for path in extension_directory.glob("pg_bayes--*99.0.sql"):
            path.unlink()
        write_extension(extension_directory)
    assert empty_db.value("SELECT note FROM bayes._models") == "migrated"
    assert list_triggers(empty_db) == before
    with assert_sqlstate("42704", hint="Perhaps"):
        call_function(empty_db, "classify", "mm", "cash")
    assert_dependents_work(empty_db, reader)
    if install_method == "extension":
        with pytest.raises(psycopg.Error, match="no update path"):
            empty_db.run("ALTER EXTENSION pg_bayes UPDATE")
    else:
        with pytest.raises(SetupError, match="newer"):
            install(empty_db.connection)


def test_upgrade_waits_for_locks_without_deadlock(db):
    reader = create_model_with_dependents(db)
    user, installer = db.session(), db.session()
    user.run("BEGIN; TABLE bayes.grants; INSERT INTO t VALUES (7, 'unlabelled')")
    installer.run("SET lock_timeout = '1ms'")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        install(installer.connection)
    installer.run("RESET lock_timeout")
    with ThreadPoolExecutor(1) as pool:
        upgrade = pool.submit(install, installer.connection)
        wait_until(db, "pg_blocking_pids(%s) <> '{}'", installer.connection.info.backend_pid)
        user.run("TABLE bayes.attachments; TABLE user_view; COMMIT")
        upgrade.result()
    assert_dependents_work(db, reader)


def test_reinstall_keeps_views_that_use_private_types(db):
    types = db.rows(
        """SELECT oid::regclass::text FROM pg_class
           WHERE relnamespace = 'bayes'::regnamespace AND relkind = 'c'"""
    )
    columns = ", ".join(f"NULL::{name} AS c{index}" for index, (name,) in enumerate(types))
    db.run(f"CREATE VIEW user_view AS SELECT {columns}")
    install(db.connection)
    assert db.rows("TABLE user_view") == [(None,) * len(types)]


def test_pg_upgrade_keeps_models_grants_and_attachments():
    new_bin_dir, old_config = find_bin_dir(), os.environ.get("OLD_PG_CONFIG")
    old_bin_dir = Path(pg_config(old_config, "--bindir")) if old_config else new_bin_dir
    with (
        run_server_with_extension(old_bin_dir) as (old_server, _),
        create_sibling_server(old_server, new_bin_dir) as new_server,
    ):
        readers = {}
        for install_database in INSTALL_METHODS.values():
            with create_empty_database(old_server) as db:
                install_database(db)
                readers[db.name] = create_model_with_dependents(db, "partitioned")
                checksums = db.value("SHOW data_checksums") == "on"
        old_server.stop()
        major = int(pg_config(new_bin_dir / "pg_config", "--version").split()[1][:2])
        # Both clusters' checksum settings must match, and PostgreSQL 18 changed the default.
        options = ["--no-data-checksums"] if major >= 18 and not checksums else []
        options += ["-U", SUPERUSER, "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        run_server_program(new_server, "initdb", new_server.data, *options)
        clusters = [
            "-b",
            old_bin_dir,
            "-B",
            new_bin_dir,
            "-d",
            old_server.data,
            "-D",
            new_server.data,
        ]
        speed_options = ["--link", "-o", "-F", "-O", "-F", *(["--no-sync"] if major >= 15 else [])]
        run_server_program(new_server, "pg_upgrade", *clusters, "-U", SUPERUSER, *speed_options)
        new_server.start()
        for name, reader in readers.items():
            with Database(new_server, name) as db:
                assert_dependents_work(db, reader)


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_backup_role_can_dump_and_data_restores_separately(
    extension_server, empty_db, install_method, tmp_path
):
    INSTALL_METHODS[install_method](empty_db)
    reader, backup = create_model_with_dependents(empty_db), empty_db.role()
    call_function(empty_db, "copy_model", "m", "pruned")
    call_function(empty_db, "prune", "pruned", 2)
    dump = [extension_server.bin_dir / "pg_dump", "-Fc", "-f", tmp_path / "data", "--data-only"]
    dump.append(extension_server.dsn(empty_db.name, backup))
    assert b"permission denied" in subprocess.run(dump, capture_output=True).stderr
    empty_db.run(f"GRANT pg_read_all_data TO {backup}")
    subprocess.run(dump, check=True)
    with create_empty_database(extension_server) as target:
        dump_and_restore(empty_db, target, tmp_path / "schema", "--schema-only")
        options = ["--disable-triggers", "-d", target.dsn, tmp_path / "data"]
        subprocess.run([extension_server.bin_dir / "pg_restore", *options], check=True)
        assert_dependents_work(target, reader)
        call_function(target, "untrain", "pruned", "cash prize", "spam")
        assert target.contents("pruned")[1] == [("cash", "spam", 1), ("lunch", "ham", 2)]
        assert list_problems(target, "pruned") == []


def test_database_restored_from_schema_only_dump_can_be_upgraded(db, empty_db, tmp_path):
    dump_and_restore(db, empty_db, tmp_path / "schema", "--schema-only")
    install(empty_db.connection)
    assert empty_db.rows("TABLE bayes._version") == db.rows("TABLE bayes._version")


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_uninstall_requires_drop_models_and_never_drops_user_objects(empty_db, install_method):
    INSTALL_METHODS[install_method](empty_db)
    reader = create_model_with_dependents(empty_db, "partitioned")
    with pytest.raises(SetupError, match="superuser"):
        uninstall(empty_db.session(reader).connection, drop_models=True)
    with pytest.raises(SetupError, match="these models: m"):
        uninstall(empty_db.connection)
    with pytest.raises(SetupError, match=r"view public\.user_view"):
        uninstall(empty_db.connection, drop_models=True)
    assert_dependents_work(empty_db, reader)
    empty_db.run("DROP VIEW user_view; CREATE TABLE bayes.user_table (id serial)")
    with pytest.raises(SetupError, match=r"table bayes\.user_table"):
        uninstall(empty_db.connection, drop_models=True)
    empty_db.run("DROP TABLE bayes.user_table")
    uninstall(empty_db.connection, drop_models=True)
    assert empty_db.rows("SELECT FROM pg_trigger UNION ALL SELECT FROM pg_event_trigger") == []
    assert empty_db.value("SELECT to_regnamespace('bayes') IS NULL")
    assert empty_db.run("UPDATE t SET body = 'still writable'").rowcount == 4
    with pytest.raises(SetupError, match="not installed"):
        uninstall(empty_db.connection)
    INSTALL_METHODS[install_method](empty_db)
    empty_db.run("SELECT bayes.create_model('m'), bayes.train('m', 'cash', 'spam')")
    assert empty_db.contents("m") == ([("spam", 1)], [("cash", "spam", 1)])


def test_every_public_object_has_comment(db):
    assert not db.rows(
        """SELECT o.identity FROM pg_depend AS d, pg_identify_object(d.classid, d.objid, 0) AS o
           WHERE d.refobjid = 'bayes'::regnamespace AND o.identity !~ '^bayes[.]_'
             AND obj_description(d.objid, d.classid::regclass::name) IS NULL
           UNION ALL
           SELECT 'bayes' WHERE obj_description('bayes'::regnamespace, 'pg_namespace') IS NULL"""
    )
