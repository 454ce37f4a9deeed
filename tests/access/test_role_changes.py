"""Owners and grants follow their roles through renames, reassignment, and dump and restore."""

import pytest

from tests.access.test_grants import create_owner_and_manager, list_effective_privileges
from tests.helpers.database import assert_sqlstate
from tests.helpers.installation import INSTALL_METHODS, create_empty_database, dump_and_restore
from tests.helpers.maintenance import call_function

ALL_PRIVILEGES = ["score", "read", "train", "manage"]
ACCESS_QUERY = "SELECT owner, role FROM bayes.models LEFT JOIN bayes.grants USING (model)"


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_restore_gives_access_to_renamed_roles_only(empty_db, install_method, tmp_path):
    INSTALL_METHODS[install_method](empty_db)
    roles = create_owner_and_manager(empty_db)
    for role in roles:
        empty_db.run(f'ALTER ROLE {role} RENAME TO "New {role}"; CREATE ROLE {role}')
    with create_empty_database(empty_db.server) as restored:
        restored.run(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {roles[0]}")
        dump_and_restore(empty_db, restored, tmp_path / "dump", "-Fc")
        assert restored.rows(ACCESS_QUERY) == [tuple(f"New {role}" for role in roles)]
        for role in roles:
            assert list_effective_privileges(restored, role) == []
            assert list_effective_privileges(restored, f"New {role}") == ALL_PRIVILEGES


def test_restore_without_owners_and_privileges_gives_model_to_restoring_role(empty_db, tmp_path):
    INSTALL_METHODS["extension"](empty_db)
    roles = create_owner_and_manager(empty_db)
    with create_empty_database(empty_db.server) as restored:
        dump_and_restore(empty_db, restored, tmp_path / "dump", "--no-owner", "--no-acl")
        assert restored.rows(ACCESS_QUERY) == [("postgres", None)]
        assert [list_effective_privileges(restored, role) for role in roles] == [[], []]
        restored.run("DROP EXTENSION pg_bayes")
        assert restored.value("SELECT to_regnamespace('bayes') IS NULL")


def test_reassign_owned_moves_models_and_not_grants(db):
    (owner, manager), successor, administrator = create_owner_and_manager(db), db.role(), db.role()
    warm_session = db.session(owner)
    warm_session.run("SELECT bayes.classify('small', 'cash') FROM generate_series(1, 3)")
    db.run(f"GRANT {owner}, {manager}, {successor} TO {administrator}")
    db.session(administrator).run(f"REASSIGN OWNED BY {owner}, {manager} TO {successor}")
    assert db.rows(ACCESS_QUERY) == [(successor, manager)]
    assert list_effective_privileges(db, successor) == ALL_PRIVILEGES
    with assert_sqlstate("42501"):
        call_function(warm_session, "classify", "small", "cash")
    call_function(warm_session, "create_model", "later")
    assert db.value("SELECT owner FROM bayes.models WHERE model = 'later'") == owner


def test_role_can_be_dropped_once_it_has_no_model_or_grant(db):
    owner, manager = create_owner_and_manager(db)
    db.run(f"SET ROLE {owner}; SELECT bayes.create_model('other'); RESET ROLE")
    call_function(db, "grant_model", "other", manager, "score")
    call_function(db, "revoke_model", "small", manager, "score")
    call_function(db, "drop_model", "small")
    assert db.rows(ACCESS_QUERY) == [(owner, manager)]
    call_function(db, "drop_model", "other")
    db.run(f"REVOKE ALL ON DATABASE {db.name} FROM {owner}")
    db.run(f"REVOKE ALL ON SCHEMA public FROM {owner}; DROP ROLE {owner}, {manager}")


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("is_drop_first", [False, True])
def test_model_created_while_owners_last_is_dropped_keeps_its_owner(db, level, is_drop_first):
    owner, _ = create_owner_and_manager(db)
    creator = db.session(owner)
    creator.run(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    steps = [(creator, "create_model", "other"), (db, "drop_model", "small")]
    for step in reversed(steps) if is_drop_first else steps:
        call_function(*step)
    creator.run("COMMIT")
    assert db.rows(ACCESS_QUERY) == [(owner, None)]


def test_score_privilege_shows_no_token(db, small):
    role = db.role(may_create=True)
    call_function(db, "grant_model", "small", role, "score")
    session = db.session(role)
    assert [call_function(session, "classify", "small", "cash") for _ in range(3)] == ["spam"] * 3
    for view in ("models", "labels", "tokens", "attachments", "grants"):
        assert session.rows(f"TABLE bayes.{view}") == []
    for sql_call in ("explain('small', 'cash')", "export_model('small')"):
        with assert_sqlstate("42501", hint="read privilege"):
            session.run(f"SELECT bayes.classify('small', 'cash'), bayes.{sql_call}")
    with assert_sqlstate("42704", hint='Did you mean "small"'):
        call_function(session, "classify", "smal", "cash")
