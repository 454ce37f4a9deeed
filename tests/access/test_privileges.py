"""A role without a grant can neither read nor change a model."""

from contextlib import suppress

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from pg_bayes import Bayes
from tests.helpers.database import assert_sqlstate

CALLS = [
    "classify('small', 'cash')",
    "classify('small', NULL)",
    "scores('small', 'cash')",
    "probability('small', 'cash', 'spam')",
    "tokenize('small', 'cash')",
    "train('small', 'cash', 'ham')",
    "untrain('small', 'cash prize', 'spam')",
    "retrain('small', 'cash prize', 'ham')",
    "train_from('small', $$SELECT 'a', 'b'$$)",
    "untrain_from('small', $$SELECT 'a', 'b'$$)",
    "compact('small')",
    "drop_model('small', if_exists => true)",
]
WARM_UP = "SELECT bayes.classify('small', d) FROM unnest('{cash,cash}'::text[]) AS d"


def test_unprivileged_role_is_denied_every_call(db, small):
    unprivileged = db.session(db.role(may_create=True))
    for call in CALLS:
        with assert_sqlstate("42501", '"small"'):
            unprivileged.run(f"SELECT bayes.{call}")


def test_views_and_hints_hide_models_from_unprivileged_role(db, small):
    unprivileged = db.session(db.role())
    for view in ("models", "labels", "tokens"):
        assert unprivileged.rows(f"TABLE bayes.{view}") == []
    with pytest.raises(psycopg.errors.UndefinedObject) as exception_info:
        unprivileged.run("SELECT bayes.classify('smal', 'cash')")
    assert "small" not in str(exception_info.value)


def test_create_model_requires_create_on_database(db):
    with assert_sqlstate("42501", hint="CREATE"):
        db.session(db.role()).run("SELECT bayes.create_model('m')")


def test_owner_and_its_members_have_all_privileges(db):
    owner, member = db.role(may_create=True), db.role()
    db.session(owner).run("SELECT bayes.create_model('small')")
    db.run(f"GRANT {owner} TO {member}")
    session = db.session(member)
    model = Bayes(session.connection).model("small")
    model.train_many([("cash prize", "spam"), ("lunch", "ham")] * 200)
    assert model.classify("cash") == "spam"
    assert model.labels() == {"ham": 200, "spam": 200}
    db.run(f"REVOKE {owner} FROM {member}")
    with assert_sqlstate("42501"):
        model.classify("cash")
    db.run(f"GRANT {owner} TO {member}")
    for call in CALLS:
        session.run(f"SELECT bayes.{call}")
    assert db.rows("TABLE bayes.models") == []


def test_set_role_does_not_inherit_cached_access(db, small):
    role = db.role()
    for call in CALLS[:4]:
        db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        db.run(WARM_UP)
        db.run(f"SET LOCAL ROLE {role}")
        with assert_sqlstate("42501"):
            db.run(f"SELECT bayes.{call}")
        db.run("ROLLBACK")


def test_definer_function_leaves_no_cached_access_for_its_caller(db, small):
    db.run(
        f"""CREATE FUNCTION classify_as_owner() RETURNS SETOF text SECURITY DEFINER
            LANGUAGE sql AS $${WARM_UP}$$"""
    )
    unprivileged = db.session(db.role())
    unprivileged.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert unprivileged.value("SELECT classify_as_owner()") == "spam"
    with assert_sqlstate("42501"):
        unprivileged.run(WARM_UP)


def test_private_tables_and_sequences_are_unreadable(db):
    unprivileged = db.session(db.role())
    relations = db.rows(
        """SELECT oid::regclass::text FROM pg_class
           WHERE relnamespace = 'bayes'::regnamespace AND relkind IN ('r', 'S')"""
    )
    assert relations
    for (relation,) in relations:
        with pytest.raises(InsufficientPrivilege):
            unprivileged.run(f"SELECT * FROM {relation}")


def test_definer_functions_have_fixed_search_path(db):
    settings = db.rows(
        "SELECT proconfig FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace AND prosecdef"
    )
    assert settings
    assert all("search_path=pg_catalog, pg_temp" in config for (config,) in settings)


@pytest.mark.parametrize(
    "caller", ["current_user", "'postgres'", "NULL", "(SELECT NULL::bayes._caller WHERE false)"]
)
def test_private_functions_leak_nothing_to_unprivileged_role(db, small, caller):
    role = db.role()
    functions = db.rows(
        """SELECT oid::regproc::text, proargnames, proargtypes::regtype[]::text[] FROM pg_proc
           WHERE pronamespace = 'bayes'::regnamespace AND proname ~ '^_'
             AND has_function_privilege(%s, oid, 'EXECUTE')""",
        role,
    )
    assert functions
    expressions = {
        **{"model": "'small'", "doc": "'cash'", "docs": "'{cash}'", "caller": caller},
        **{
            "labels": "'{ham}'",
            "weights": "'{1}'",
            "action": "'train'",
            "snapshot_key": "bayes._get_snapshot_key()",
        },
        **dict.fromkeys(["doc_type", "label_type"], "'text'::regtype"),
    }
    # Errors are tolerated below, so check first that each name and expression is still valid.
    assert set(expressions) <= {
        name for _, names, types in functions for name in (names or [])[: len(types)]
    }
    db.run(f"SELECT {', '.join(expressions.values())}")
    before = db.contents("small")
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    for function, names, types in functions:
        db.run(WARM_UP)
        arguments = [expressions.get(name, "NULL") for name in (names or [])[: len(types)]]
        db.run(f"SET ROLE {role}")
        try:
            with db.connection.transaction():
                output = str(db.rows(f"SELECT {function}({', '.join(arguments)})::text"))
        except psycopg.Error as error:
            output = str(error)
        assert "spam" not in output, function
        db.run("RESET ROLE")
    assert db.contents("small") == before


def test_caller_type_cannot_be_stored(db):
    with pytest.raises(InsufficientPrivilege):
        db.session(db.role(may_create=True)).run("CREATE TABLE stored (caller bayes._caller)")


def test_query_and_its_casts_run_with_callers_privileges(db):
    db.run("CREATE TABLE secrets AS SELECT 'a' AS doc, 'x' AS label")
    role = db.role(may_create=True)
    session = db.session(role)
    model = Bayes(session.connection).create_model("m")
    with pytest.raises(InsufficientPrivilege):
        model.train_from("TABLE secrets")
    session.run(
        """CREATE TYPE mood AS ENUM ('glad');
           CREATE FUNCTION get_current_user(mood) RETURNS text LANGUAGE sql
               AS 'SELECT current_user::text';
           CREATE CAST (mood AS text) WITH FUNCTION get_current_user"""
    )
    model.train_from("SELECT 'a', current_user")
    model.train_from("SELECT 'a', 'glad'::mood")
    session.run("SELECT bayes.train('m', 'a', 'glad'::mood)")
    assert model.labels() == {role: 3}


def test_user_types_cannot_shadow_built_in_types_in_definer_functions(db):
    role = db.role(may_create=True)
    session = db.session(role)
    # PL/pgSQL resolves variable types at a connection's first call, on that search_path.
    for name in ("oid", "text", "regtype", "name", "bytea", "float8"):
        session.run(
            f"CREATE DOMAIN pg_temp.{name} AS pg_catalog.{name} CHECK (current_user = session_user)"
        )
    for oid, function, arguments in db.rows(
        """SELECT oid, oid::regproc::text, pronargs FROM pg_proc
           WHERE pronamespace = 'bayes'::regnamespace AND proname ~ '^_'"""
    ):
        # The validator resolves them too, and does not apply the function's own search_path.
        with suppress(psycopg.Error):
            session.run(f"SELECT plpgsql_validator({oid})")
        with suppress(psycopg.Error):
            session.run(f"SELECT {function}({', '.join(['NULL'] * arguments)})")
    session.run("SELECT bayes.create_model('m')")
    session.run("SELECT bayes.train('m', 'a'::varchar, 1), bayes.train('m', ARRAY['b'], 2)")
    session.run("SELECT bayes.compact('m')")
    assert session.value("SELECT bayes.classify('m', 'a'::varchar)") == "1"
