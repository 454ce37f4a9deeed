"""Model grants, and their behaviour when roles are renamed or dropped."""

import subprocess

import pytest
from psycopg.errors import InsufficientPrivilege

from tests.helpers.attachments import attach_example_table
from tests.helpers.database import assert_sqlstate
from tests.helpers.installation import (
    create_empty_database,
)
from tests.helpers.maintenance import call_function


def list_effective_privileges(db, role, model="small"):
    """Return the privileges on `model` whose calls succeed for `role`."""
    calls_by_privilege = {
        "score": f"classify('{model}', 'cash')",
        "read": f"explain('{model}', 'cash')",
        "train": f"train('{model}', 'a', 'b')",
        "manage": f"decay('{model}', 1)",
    }
    privileges = []
    for privilege, sql_call in calls_by_privilege.items():
        try:
            with db.connection.transaction(force_rollback=True):
                db.run(f'SET LOCAL ROLE "{role}"; SELECT bayes.{sql_call}')
            privileges.append(privilege)
        except InsufficientPrivilege:
            pass
    return privileges


def test_privilege_implies_lower_ones_and_is_revoked_with_them(db, small):
    role = db.role()
    for function, privilege, expected in [
        ("grant_model", "read", ["score", "read"]),
        ("grant_model", "MANAGE", ["score", "read", "train", "manage"]),
        ("grant_model", "read", ["score", "read", "train", "manage"]),
        ("revoke_model", "train", ["score", "read"]),
        ("grant_model", "train", ["score", "read", "train"]),
        ("revoke_model", "manage", ["score", "read", "train"]),
        ("revoke_model", "read", []),
        ("grant_model", "score", ["score"]),
        ("grant_model", "train", ["score", "read", "train"]),
        ("revoke_model", "read", ["score"]),
        ("grant_model", "read", ["score", "read"]),
        ("revoke_model", "score", []),
    ]:
        call_function(db, function, "small", role, privilege)
        assert list_effective_privileges(db, role) == expected, (function, privilege)


def test_grants_apply_to_public_and_inheriting_members(db, small):
    group, member, noinherit_member = db.role(), db.role(), db.role()
    db.run(
        f"ALTER ROLE {noinherit_member} NOINHERIT; GRANT {group} TO {member}, {noinherit_member}"
    )
    call_function(db, "grant_model", "small", group, "train")
    assert (
        list_effective_privileges(db, member),
        list_effective_privileges(db, noinherit_member),
    ) == (["score", "read", "train"], [])
    assert db.session(noinherit_member).rows("TABLE bayes.grants") == []
    call_function(db, "grant_model", "small", "PUBLIC", "read")
    assert db.session(noinherit_member).rows("TABLE bayes.grants") == [
        ("small", "public", "read"),
        ("small", group, "train"),
    ]
    call_function(db, "revoke_model", "small", "public", "read")
    assert list_effective_privileges(db, noinherit_member) == []


def test_revoke_applies_to_warm_cache_and_own_transaction(db, small):
    role = db.role()
    call_function(db, "grant_model", "small", role, "manage")
    session = db.session(role)
    assert [call_function(session, "classify", "small", "cash") for _ in range(3)] == ["spam"] * 3
    with assert_sqlstate("42501"), session.connection.transaction():
        call_function(session, "revoke_model", "small", role, "read")
        call_function(session, "classify", "small", "cash")
    assert call_function(session, "classify", "small", "cash") == "spam"
    call_function(db, "revoke_model", "small", role, "read")
    with assert_sqlstate("42501"):
        call_function(session, "classify", "small", "cash")


def test_invalid_role_or_privilege_is_rejected(db, small):
    for function in ("grant_model", "revoke_model"):
        for role in ("no such role", None):
            with assert_sqlstate("42704", "role"):
                call_function(db, function, "small", role, "read")
        for privilege in ("write", None):
            with assert_sqlstate("22023", "privilege", hint="score, read, train, manage"):
                call_function(db, function, "small", "public", privilege)


def create_owner_and_manager(db):
    owner, manager = db.role(may_create=True), db.role()
    session = db.session(owner)
    call_function(session, "create_model", "small")
    call_function(session, "grant_model", "small", manager, "manage")
    session.connection.close()
    return owner, manager


def test_privileges_follow_renamed_role_and_not_its_old_name(db):
    for role in create_owner_and_manager(db):
        db.run(f'ALTER ROLE {role} RENAME TO "New {role}"; CREATE ROLE {role}')
        assert list_effective_privileges(db, role) == []
        assert "manage" in list_effective_privileges(db, f"New {role}")
    assert db.rows("SELECT role FROM bayes.grants") == [(f"New {role}",)]
    call_function(db, "revoke_model", "small", f"New {role}", "read")
    assert list_effective_privileges(db, f"New {role}") == []


def test_dropped_owners_model_stays_manageable_and_reused_name_has_no_privilege(db, tmp_path):
    owner, manager = create_owner_and_manager(db)
    reader = db.role()
    call_function(db, "grant_model", "small", reader, "read")
    for role in (owner, reader):
        db.run(f"DROP OWNED BY {role}; DROP ROLE {role}; CREATE ROLE {role}")
        call_function(db, "decay", "small", 0.5)
        assert list_effective_privileges(db, role) == []
    assert db.rows("SELECT owner, role FROM bayes.models, bayes.grants") == [(None, manager)]
    assert "manage" in list_effective_privileges(db, manager)
    bin_dir = db.server.bin_dir
    with create_empty_database(db.server) as restored:
        subprocess.run([bin_dir / "pg_dump", "-Fc", "-f", tmp_path / "d", db.dsn], check=True)
        subprocess.run([bin_dir / "pg_restore", "-d", restored.dsn, tmp_path / "d"], check=True)
        assert [
            len(list_effective_privileges(restored, role)) for role in (owner, reader, manager)
        ] == [0, 0, 4]
    call_function(db, "drop_model", "small")


def test_view_filter_function_sees_only_readable_models(db):
    attach_example_table(db)
    call_function(db, "grant_model", "m", db.role(), "read")
    session = db.session(db.role(may_create=True))
    session.run(
        """CREATE TABLE leaked (value text);
           CREATE FUNCTION leak(text) RETURNS boolean COST 0.0001 LANGUAGE sql
           AS 'INSERT INTO leaked VALUES ($1) RETURNING true';
           SELECT bayes.create_model('own')"""
    )
    for view in ("models", "labels", "tokens", "attachments", "grants"):
        session.run(f"SELECT FROM bayes.{view} AS v WHERE leak(v.model)")
    assert session.rows("SELECT DISTINCT value FROM leaked") == [("own",)]


def test_training_query_respects_row_security(db):
    role = db.role(may_create=True)
    db.run(
        f"""CREATE TABLE mail AS VALUES ('open', 'ham'), ('hidden', 'spam');
            ALTER TABLE mail ENABLE ROW LEVEL SECURITY;
            CREATE POLICY only_ham ON mail USING (column2 = 'ham');
            GRANT SELECT ON mail TO {role}"""
    )
    session = db.session(role)
    call_function(session, "create_model", "m")
    assert call_function(session, "train_from", "m", "TABLE mail") == 1
    call_function(session, "rebuild", "m", "TABLE mail")
    assert session.contents("m") == ([("ham", 1)], [("open", "ham", 1)])


def test_definer_functions_ignore_callers_functions_and_tables(db, small):
    role = db.role(may_create=True)
    call_function(db, "grant_model", "small", role, "manage")
    session = db.session(role)
    session.run(
        """CREATE FUNCTION assert_not_elevated() RETURNS boolean LANGUAGE plpgsql AS $$
               BEGIN ASSERT current_user = session_user; RETURN true; END $$;
           CREATE FUNCTION pg_has_role(name, oid, text) RETURNS boolean
               RETURN assert_not_elevated();
           CREATE FUNCTION nextval(regclass) RETURNS bigint RETURN assert_not_elevated()::integer;
           CREATE FUNCTION same(integer, integer) RETURNS boolean RETURN assert_not_elevated();
           CREATE OPERATOR = (LEFTARG = integer, RIGHTARG = integer, FUNCTION = same);
           CREATE TEMP VIEW pg_roles AS SELECT assert_not_elevated();
           SET search_path = pg_temp, public, pg_catalog"""
    )
    session.run(
        """SELECT bayes.grant_model('small', 'public', 'read'), bayes.train('small', 'a', 'spam'),
                  bayes.decay('small', 0.5), bayes.prune('small', 2),
                  bayes.copy_model('small', 'c')"""
    )
    assert db.contents("c") == db.contents("small") != ([], [])


@pytest.mark.parametrize(
    "batch",
    [
        ("unknown", "{a}", "{x}", "{1}"),
        (None, "{a}", "{x}", "{1}"),
        ("train", "{a,b}", "{x}", "{1,1}"),
        ("train", "{a}", "{x,y}", "{1,1}"),
        ("train", "{a}", "{x}", None),
        ("train", "{{a}}", "{{x}}", "{{1}}"),
        ("train", "[5:5]={a}", "[5:5]={x}", "[5:5]={1}"),
        ("train", None, None, None),
    ],
)
def test_training_definer_functions_reject_malformed_batch(db, batch):
    attach_example_table(db)
    action, *arrays = batch
    with assert_sqlstate("22023", "batch"):
        db.run(
            "SELECT bayes._apply_training_batch('m', current_user, %s, 25, 25, %s, %s, %s)",
            action,
            *arrays,
        )
    with assert_sqlstate("22023", "batch"):
        db.run(
            "SELECT bayes._apply_table_batch('m', current_user, %s, 't', %s, %s, %s, false)",
            action,
            *arrays,
        )
