"""Writers need no grant, and a table's owner gains no privileges by attaching it."""

import psycopg
import pytest

from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    create_table,
)
from tests.helpers.database import assert_sqlstate
from tests.helpers.private_objects import (
    assert_function_source_contains,
)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("target", ["t", "v"])
def test_writer_trains_without_grant_and_cannot_read_model(db, layout, target):
    attach_example_table(db, layout, "predict_into => 'suggested'")
    role = db.role()
    db.run(f"CREATE VIEW v AS TABLE t; GRANT INSERT, UPDATE, DELETE ON {target} TO {role}")
    db.run(f"GRANT TRUNCATE ON t TO {role}")
    writer = db.session(role)
    for statement in (
        f"INSERT INTO {target} (body, team) VALUES ('cash', 'new')",
        f"UPDATE {target} SET team = 'other'",
        f"DELETE FROM {target}",
        INSERT_EXAMPLES.replace(" t ", f" {target} "),
        "TRUNCATE t",
    ):
        writer.run(statement)
        assert_model_equals_table(db)
        with assert_sqlstate("42501"):
            writer.run("SELECT bayes.classify('m', 'cash')")
    assert writer.rows("TABLE bayes.attachments") == []


def test_attach_requires_table_ownership_and_model_privilege(db):
    attach_example_table(db)
    role = db.role(may_create=True)
    db.run(f"GRANT ALL ON t TO {role}")
    other = db.session(role)
    other.run("CREATE TABLE u (LIKE t)")
    with assert_sqlstate("42501", "owner of table"):
        attach_table(other, model="theirs")
    for call in (
        "attach('m', 'u', 'body', 'team')",
        "detach('m', 't')",
        "rebuild('m')",
        "check_model('m')",
    ):
        with assert_sqlstate("42501", "model"):
            other.run(f"SELECT bayes.{call}")


def test_backfill_fails_if_row_security_hides_rows(db):
    owner = db.session(db.role(may_create=True))
    create_table(owner)
    owner.run(
        f"{INSERT_EXAMPLES}; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    )
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        attach_table(owner)


def test_trigger_functions_on_unattached_table_reach_no_model(db):
    attach_example_table(db, options="predict_into => 'suggested'")
    other = db.session(db.role(may_create=True))
    other.run("CREATE TABLE u (body text, team text, suggested text)")
    assert_function_source_contains(db, "_bayes_rows")
    for name, when in (
        ("row", "AFTER INSERT ON u FOR EACH ROW"),
        ("statement", "AFTER INSERT ON u REFERENCING NEW TABLE AS _bayes_rows"),
        ("prediction", "BEFORE INSERT ON u FOR EACH ROW"),
        ("truncate", "BEFORE TRUNCATE ON u"),
    ):
        other.run(f"CREATE TRIGGER a_{name} {when} EXECUTE FUNCTION bayes._on_{name}('1', 'm')")
    assert other.value("INSERT INTO u VALUES ('cash prize', 'spam') RETURNING suggested") is None
    assert_model_equals_table(db)
    other.run("TRUNCATE u")
    assert_model_equals_table(db)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_table_owners_code_never_runs_with_extension_privileges(db, layout):
    role, truncating_role = db.role(may_create=True), db.role()
    owner = db.session(role)
    owner.run(
        """CREATE FUNCTION log_current_user() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
               RAISE NOTICE 'ran as %', current_user; RETURN true; END $$;
           CREATE DOMAIN logged_text AS text CHECK (public.log_current_user());
           CREATE TYPE team_type AS ENUM ('spam', 'ham');
           CREATE FUNCTION to_text(team_type) RETURNS text LANGUAGE sql
               AS 'SELECT concat($1) WHERE public.log_current_user()';
           CREATE FUNCTION to_team_type(text) RETURNS team_type LANGUAGE sql
               AS 'SELECT NULL::public.team_type WHERE public.log_current_user()';
           CREATE FUNCTION as_json(team_type) RETURNS json LANGUAGE sql
               AS 'SELECT to_json(public.log_current_user())';
           CREATE FUNCTION concat(logged_text) RETURNS text LANGUAGE sql
               AS 'SELECT public.log_current_user()::text';
           CREATE FUNCTION on_write() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN PERFORM public.log_current_user(); RETURN NULL; END';
           CREATE CAST (team_type AS text) WITH FUNCTION to_text AS IMPLICIT;
           CREATE CAST (text AS team_type) WITH FUNCTION to_team_type AS ASSIGNMENT;
           CREATE CAST (team_type AS json) WITH FUNCTION as_json"""
    )
    create_table(
        owner,
        layout,
        "id int, body logged_text, team team_type, part int, predicted team_type, x logged_text",
    )
    owner.run(
        f"""CREATE INDEX ON t ((id + log_current_user()::int)) WHERE log_current_user();
            GRANT TRUNCATE ON t TO {truncating_role};
            CREATE TRIGGER own AFTER INSERT OR UPDATE OR TRUNCATE ON t EXECUTE FUNCTION on_write();
            {INSERT_EXAMPLES}"""
    )
    notices = set()
    for statement in (
        "SELECT bayes.create_model('m')",
        "SELECT bayes.attach('m', 't', 'body', 'team', predict_into => 'predicted')",
        INSERT_EXAMPLES,
        "UPDATE t SET team = 'ham', predicted = NULL; DELETE FROM t WHERE id = 1",
        "SELECT bayes.check_model('m'); SELECT bayes.rebuild('m')",
        "ALTER TABLE t RENAME predicted TO renamed; ALTER TABLE t DROP renamed CASCADE",
        "TRUNCATE t",
        "SELECT bayes.detach('m', 't', forget => true)",
        "SELECT bayes.attach('m', 't', 'body', 'team')",
    ):
        # A new connection has yet to evaluate the index's expressions.
        fresh = db.session(role)
        fresh.connection.add_notice_handler(lambda notice: notices.add(notice.message_primary))
        fresh.run(statement)
    assert {message for message in notices if message.startswith("ran as")} == {f"ran as {role}"}
    with assert_sqlstate("42501", "truncating", "DELETE"):
        db.session(truncating_role).run("TRUNCATE t")


def test_model_manager_cannot_redirect_fields_to_other_columns(db):
    manager = db.role()
    db.run(
        f"""CREATE TABLE t (body text, secret text, team text);
            SELECT bayes.create_model('m', fields => '{{"body": "text"}}');
            SELECT bayes.attach('m', 't', label_column => 'team');
            SELECT bayes.grant_model('m', '{manager}', 'manage')"""
    )
    with assert_sqlstate("42501", "must be owner"):
        db.session(manager).run(
            """SELECT bayes._begin_rebuild(
                   'm', current_user, '{"fields": {"secret": "text"}}', true)"""
        )


def test_unrelated_ddl_needs_no_privilege_in_schema(db):
    attach_example_table(db, "partitioned")
    role = db.role(may_create=True)
    db.run(
        """REVOKE USAGE ON SCHEMA bayes FROM PUBLIC;
           REVOKE EXECUTE ON ALL ROUTINES IN SCHEMA bayes FROM PUBLIC"""
    )
    db.session(role).run(
        """CREATE TABLE u (a int, b int); CREATE INDEX ON u (a); ALTER TABLE u ALTER a TYPE bigint;
           ALTER TABLE u DROP b; DROP TABLE u; CREATE SCHEMA s; ALTER SCHEMA s RENAME TO other"""
    )
    assert_model_equals_table(db)
