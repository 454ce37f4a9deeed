"""Foreign keys, expressions and foreign tables never make a write to an attached table fail."""

import psycopg
import pytest

from pg_bayes.installation.installer import install
from pg_bayes.server import SUPERUSER
from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    collect_warnings,
    create_table,
    run_until_blocked,
)
from tests.helpers.database import Database, assert_sqlstate

OPTIONS = "predict_into => 'suggested', probability_into => 'confidence'"
ADD_FOREIGN_KEY = """CREATE TABLE teams (name varchar PRIMARY KEY);
    INSERT INTO teams VALUES ('spam');
    ALTER TABLE t ADD FOREIGN KEY (suggested) REFERENCES teams ON DELETE SET NULL"""
CREATE_SERVER = """CREATE FOREIGN DATA WRAPPER no_handler;
    CREATE SERVER remote FOREIGN DATA WRAPPER no_handler"""


def predict(session, doc):
    return session.value("INSERT INTO t (body) VALUES (%s) RETURNING suggested", doc)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("is_superuser", [True, False])
def test_label_without_referenced_row_is_written_as_null(db, layout, is_superuser):
    owner = db if is_superuser else db.session(db.role(may_create=True))
    create_table(owner, layout)
    owner.run(f"{INSERT_EXAMPLES}; {ADD_FOREIGN_KEY}")
    attach_table(owner, OPTIONS)
    assert (predict(owner, "cash"), predict(owner, "lunch")) == ("spam", None)
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        owner.run("UPDATE t SET suggested = 'ham'")
    owner.run("DELETE FROM teams")
    assert owner.value("SELECT count(suggested) FROM t") == 0


def test_referenced_row_deleted_concurrently_does_not_fail_write(db):
    attach_example_table(db, options=OPTIONS)
    db.run(ADD_FOREIGN_KEY)
    deleter = db.session()
    deleter.run("BEGIN; DELETE FROM teams")
    with run_until_blocked(db, "INSERT INTO t (body) VALUES ('cash')") as (_, future):
        deleter.run("COMMIT")
        future.result()
    assert db.value("SELECT count(suggested) FROM t") == 0


def test_writer_needs_select_on_referenced_table_unless_superuser_owns_it(db):
    attach_example_table(db, options=OPTIONS)
    role = db.role()
    db.run(f"{ADD_FOREIGN_KEY}; GRANT SELECT, INSERT ON t TO {role}")
    writer = db.session(role)
    warnings = collect_warnings(writer)
    assert predict(writer, "cash") == "spam"
    db.run(f"ALTER TABLE teams OWNER TO {db.role()}")
    assert predict(writer, "cash") is None
    assert "cannot read table public.teams" in warnings[0]
    db.run(f"GRANT SELECT ON teams TO {role}")
    assert (predict(writer, "cash"), predict(writer, "lunch")) == ("spam", None)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize(
    "statement",
    [
        "CREATE INDEX ON t ((suggested::int))",
        "CREATE INDEX ON t (id) WHERE suggested::int > 0",
        "ALTER TABLE t ADD number int GENERATED ALWAYS AS (suggested::int) STORED",
    ],
)
def test_label_that_expression_rejects_is_written_as_null(db, layout, statement):
    attach_example_table(db, layout, OPTIONS)
    db.run(f"UPDATE t SET team = '7' WHERE team = 'spam'; {statement}")
    assert (predict(db, "cash"), predict(db, "lunch")) == ("7", None)


def test_foreign_partition_is_refused(db):
    attach_example_table(db, "partitioned")
    db.run(f"{CREATE_SERVER}; CREATE TABLE other (LIKE t) PARTITION BY LIST (part)")
    db.run("CREATE FOREIGN TABLE f PARTITION OF other FOR VALUES IN (3) SERVER remote")
    for statement in (
        "CREATE FOREIGN TABLE g PARTITION OF t FOR VALUES IN (4) SERVER remote",
        "ALTER TABLE t ATTACH PARTITION other FOR VALUES IN (3)",
    ):
        with assert_sqlstate("22023", "foreign partition"):
            db.run(statement)


def test_foreign_child_does_not_fail_writes(db):
    attach_example_table(db)
    db.run(
        f"""CREATE EXTENSION postgres_fdw; CREATE TABLE remote_rows AS TABLE t;
            CREATE SERVER own FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '{db.server.directory}', port '5432', dbname '{db.name}');
            CREATE USER MAPPING FOR CURRENT_USER SERVER own OPTIONS (user '{SUPERUSER}')"""
    )
    db.run("CREATE FOREIGN TABLE f () INHERITS (t) SERVER own OPTIONS (table_name 'remote_rows')")
    db.run("DELETE FROM t WHERE id = 1; UPDATE t SET team = 'other' WHERE id = 2")
    assert_model_equals_table(db, "SELECT body, team FROM ONLY t")


def test_attach_works_while_table_has_deferred_events(db):
    create_table(db)
    db.run("ALTER TABLE t ADD UNIQUE (id), ADD parent int REFERENCES t (id) INITIALLY DEFERRED")
    with db.connection.transaction():
        db.run(INSERT_EXAMPLES)
        attach_table(db)
    db.run("DELETE FROM t WHERE id = 1")
    assert_model_equals_table(db)


def test_long_tokens_can_be_written_in_sql_ascii(db):
    name = f"{db.name}_ascii"
    db.run(f"CREATE DATABASE {name} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    with Database(db.server, name) as ascii_db:
        install(ascii_db.connection)
        ascii_db.run("CREATE TABLE t (body text[], team text, suggested text)")
        attach_table(ascii_db, "predict_into => 'suggested'")
        tokens = ["x" + "é" * 60, "x" + "語" * 300, "😀" * 101]
        ascii_db.run("INSERT INTO t VALUES (%s, 'a')", tokens)
        assert_model_equals_table(ascii_db)
        ascii_db.run("DELETE FROM t")
        assert ascii_db.contents("m") == ([], [])
