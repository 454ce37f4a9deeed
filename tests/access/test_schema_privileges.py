"""SQL privileges on the schema `bayes` and its objects, as an administrator may change them."""

import subprocess

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from pg_bayes.installation.installer import install
from pg_bayes.server import find_bin_dir
from tests.helpers import released
from tests.helpers.attachments import attach_example_table
from tests.helpers.commands import Commands, run_command
from tests.helpers.database import Database
from tests.helpers.installation import (
    INSTALL_METHODS,
    create_empty_database,
    dump_and_restore,
    run_psql_script,
)
from tests.helpers.servers import run_server_with_extension

PRIVILEGES_QUERY = """
SELECT has_table_privilege(r, 'bayes.tokens', 'SELECT'), has_table_privilege(r, 'bayes.labels', 'SELECT'),
       has_function_privilege(r, 'bayes.tune'::regproc, 'EXECUTE'),
       has_function_privilege(r, 'bayes.prune'::regproc, 'EXECUTE'),
       has_function_privilege(r, 'bayes.rebuild'::regproc, 'EXECUTE')
FROM unnest('{app_reader,app_manager}'::name[]) AS r"""  # noqa: E501


@pytest.fixture(scope="module")
def upgrade_server():
    with run_server_with_extension(find_bin_dir()) as (server, _):
        with Database(server, "postgres") as admin:
            released.create_roles(admin)
        yield server


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_grants_and_revocations_survive_upgrade_and_dump(upgrade_server, install_method, tmp_path):
    with (
        create_empty_database(upgrade_server) as db,
        create_empty_database(upgrade_server) as restored,
    ):
        if install_method == "extension":
            db.run("CREATE EXTENSION pg_bayes VERSION '0.1.0' CASCADE")
        run_psql_script(db, released.read_fixture(f"{install_method}.sql"))
        db.run(
            """REVOKE SELECT ON bayes.tokens FROM PUBLIC;
               GRANT SELECT ON bayes.tokens TO app_manager;
               REVOKE EXECUTE ON FUNCTION bayes.tune, bayes.prune FROM PUBLIC;
               GRANT EXECUTE ON FUNCTION bayes.tune TO app_manager;
               ALTER ROLE app_owner RENAME TO renamed_owner"""
        )
        try:
            expected = db.rows(PRIVILEGES_QUERY), db.rows("TABLE bayes.grants")
            if install_method == "extension":
                db.run("ALTER EXTENSION pg_bayes UPDATE")
            else:
                install(db.connection)
            dump_and_restore(db, restored, tmp_path / "dump", "-Fc")
            for each in (db, restored):
                assert (each.rows(PRIVILEGES_QUERY), each.rows("TABLE bayes.grants")) == expected
                owner = each.value("SELECT owner FROM bayes.models WHERE model = 'plain'")
                assert owner == "renamed_owner"
        finally:
            db.run("ALTER ROLE renamed_owner RENAME TO app_owner")


@pytest.mark.parametrize("target", ["SCHEMA bayes", "ALL ROUTINES IN SCHEMA bayes"])
def test_revoked_schema_or_routines_stay_revoked_and_new_routines_follow(db, small, target):
    allowed, denied = db.role(), db.role()
    db.run("SELECT bayes.grant_model('small', 'public', 'score')")
    db.run(f"REVOKE ALL ON {target} FROM PUBLIC; GRANT ALL ON {target} TO {allowed}")
    db.run("DROP FUNCTION bayes.recommend(text, anyarray, text, text, integer)")
    install(db.connection)
    for sql_call in ("classify('small', 'cash')", "recommend('small', ARRAY['a'], NULL, 'spam')"):
        query = f"SELECT bayes.{sql_call}"
        assert db.session(allowed).rows(query)
        with pytest.raises(InsufficientPrivilege):
            db.session(denied).run(query)


def test_database_owner_is_named_and_can_dump_with_dump_role(db, tmp_path):
    attach_example_table(db)
    owner = db.role()
    db.run(f"ALTER DATABASE {db.name} OWNER TO {owner}; ALTER TABLE t OWNER TO {owner}")
    dump = [db.server.bin_dir / "pg_dump", "-f", tmp_path / "dump", db.server.dsn(db.name, owner)]
    assert f"--dump-role {owner}" in run_command("--dsn", db.dsn, "install").stderr
    assert b"permission denied" in subprocess.run(dump, capture_output=True).stderr
    assert "does not exist" in Commands(db.dsn).assert_failure(1, "install", "--dump-role", "a b")
    for options in (["--dump-role", owner], []):
        assert run_command("--dsn", db.dsn, "install", *options).stderr == ""
        subprocess.run(dump, check=True)
    with create_empty_database(db.server) as restored:
        run_psql_script(restored, (tmp_path / "dump").read_bytes())
        assert restored.contents("m") == db.contents("m")


def test_ordinary_role_can_set_cache_size_in_documented_ways(db):
    role, query = db.role(), "SHOW bayes.cache_size"
    with psycopg.connect(db.server.dsn(db.name, role), options="-c bayes.cache_size=3MB") as client:
        assert client.execute(query).fetchone() == ("3MB",)
    db.run(f"ALTER ROLE {role} SET bayes.cache_size = '4MB'")
    assert db.session(role).value(query) == "4MB"
    if db.connection.info.server_version >= 150000:
        db.run(f"GRANT SET ON PARAMETER bayes.cache_size, bayes.default_model TO {role}")
        db.session(role).run(f"ALTER ROLE {role} SET bayes.cache_size = '5MB'")
        assert db.session(role).value(query) == "5MB"
