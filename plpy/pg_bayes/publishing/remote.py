"""Connects to the database that receives published models, and creates and drops its schema."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import namedtuple_row

from ..client.steps import Connection
from ..errors import RemoteConnectionError, SetupError
from .definitions import build_definitions, get_schema_comment, list_object_names

OLDEST_SERVER = 14
# Without these, a connection that the network drops would block for many minutes.
_TIMEOUTS = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
_DATABASE_STATE = """
SELECT n.oid IS NOT NULL AS has_schema, obj_description(n.oid, 'pg_namespace') AS comment,
       pg_get_userbyid(n.nspowner) AS owner, pg_has_role(n.nspowner, 'USAGE') AS is_owner,
       ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = n.oid) AS relations,
       EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid) AS has_functions,
       getdatabaseencoding() AS encoding
FROM (SELECT) AS one LEFT JOIN pg_namespace AS n ON n.nspname = 'bayes'
"""
_REVOKE_FROM_PUBLIC = """
REVOKE ALL ON SCHEMA bayes FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA bayes FROM PUBLIC;
REVOKE ALL ON ALL ROUTINES IN SCHEMA bayes FROM PUBLIC;
REVOKE ALL ON TYPE bayes._ranking, bayes._document, bayes._document_scores FROM PUBLIC
"""
# A routine that an upgrade adds gets the grants of those that were there.
_GRANT_NEW_ROUTINES = """
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('REVOKE ALL ON ROUTINE %1$s FROM PUBLIC; GRANT ALL ON ROUTINE %1$s TO %2$s',
                      p.oid::regprocedure, g.grantees)
        FROM pg_proc AS p, (
            SELECT string_agg(coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'), ', ')
            FROM pg_proc AS s, aclexplode(s.proacl) AS a
            WHERE s.oid = 'bayes._score_document'::regproc
        ) AS g (grantees)
        WHERE p.pronamespace = 'bayes'::regnamespace AND p.proacl IS NULL
          AND p.xmin = pg_current_xact_id()::xid
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$
"""
# With no CASCADE, so that a user's view or trigger is never dropped.
_DROP_STATEMENTS = """
SELECT format('DROP %s %s', o.kind, string_agg(o.name, ', ')) FROM (
    SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'r' THEN 'TABLE' ELSE 'TYPE' END,
           oid::regclass::text
    FROM pg_class WHERE relnamespace = 'bayes'::regnamespace AND relkind IN ('v', 'r', 'c')
      AND relname = ANY (%(names)s)
    UNION ALL
    SELECT 'ROUTINE', oid::regprocedure::text
    FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace AND proname = ANY (%(names)s)
) AS o (kind, name)
GROUP BY o.kind ORDER BY array_position('{VIEW,ROUTINE,TABLE,TYPE}', o.kind)
""".replace("%s", "%%s")


def resolve_dsn(dsn: str) -> str:
    """Return `dsn` with the values of libpq's environment variables, which --local hides later.

    libpq's message about a malformed string quotes it, password included, so it is not passed on.
    """
    try:
        given = conninfo_to_dict(dsn)
    except psycopg.ProgrammingError:
        given = None
    # In a URL, an unescaped @ or / moves the rest of the password into one of these.
    is_url = dsn.startswith(("postgresql://", "postgres://"))
    if given is None or (
        is_url
        and (
            "@" in f"{given.get('host')}{given.get('dbname')}"
            or str(given.get("port", "")).strip("0123456789,")
        )
    ):
        raise SetupError(
            "The remote connection string is malformed. In a URL, percent-encode any special "
            "character of the password."
        )
    # A service file takes precedence over the environment.
    has_service = "service" in given or "PGSERVICE" in os.environ
    inherited = {
        option.keyword.decode(): os.environ[option.envvar.decode()]
        for option in psycopg.pq.Conninfo.get_defaults()
        if option.envvar
        and option.envvar.decode() in os.environ
        and (not has_service or option.keyword in (b"service", b"password", b"passfile"))
    }
    return make_conninfo("", **_TIMEOUTS | inherited | given)


def connect_remote(dsn: str) -> Connection:
    """Open a connection in autocommit mode, with no prepared statement that a pooler could lose."""
    try:
        return psycopg.connect(
            resolve_dsn(dsn),
            autocommit=True,
            prepare_threshold=None,
            client_encoding="UTF8",
            fallback_application_name="pg-bayes",
        )
    except psycopg.OperationalError as error:
        # The original holds the connection's parameters, password included.
        raise RemoteConnectionError(f"cannot connect to the remote database: {error}") from None


def inspect_remote(remote: Connection) -> Any:
    """Return the state of the schema `bayes`, or raise SetupError if models cannot go there."""
    state: Any = remote.cursor(row_factory=namedtuple_row).execute(_DATABASE_STATE).fetchone()
    if "_version" in state.relations:
        raise SetupError(
            "The remote database has the full pg_bayes, so it takes no published models. "
            "Copy a model there with pg-bayes export and import."
        )
    if "_published_models" not in state.relations and (state.relations or state.has_functions):
        raise SetupError('The remote database has another schema named "bayes". Rename it.')
    if state.has_schema and not state.is_owner:
        raise SetupError(f'The remote schema "bayes" belongs to "{state.owner}". Connect as it.')
    if remote.info.server_version < OLDEST_SERVER * 10000:
        raise SetupError(f"Published models need PostgreSQL {OLDEST_SERVER} or later.")
    if state.encoding != "UTF8":
        raise SetupError(f"Published models need a database in UTF8, not {state.encoding}.")
    return state


@contextmanager
def lock_remote(remote: Connection) -> Iterator[Any]:
    """Yield the result of `inspect_remote`, in a transaction that excludes other publishers."""
    with remote.transaction():
        remote.execute(
            """SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
               SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL client_min_messages = warning;
               SELECT pg_advisory_xact_lock(hashtext('pg_bayes publish'))"""
        )
        yield inspect_remote(remote)


def prepare_schema(remote: Connection, state: Any) -> None:
    """Create the schema, or bring it up to date. Grants to other roles are kept."""
    if state.comment != get_schema_comment():
        if not state.has_schema:
            remote.execute("CREATE SCHEMA bayes")
        remote.execute("SET LOCAL check_function_bodies = off")
        remote.execute(build_definitions().encode())
        remote.execute(_GRANT_NEW_ROUTINES if state.relations else _REVOKE_FROM_PUBLIC)
        remote.execute(sql.SQL("COMMENT ON SCHEMA bayes IS {}").format(get_schema_comment()))


def drop_schema(remote: Connection) -> bool:
    """Drop the schema, unless a user's object is in it or depends on it. Return whether it did."""
    try:
        with remote.transaction():
            names = {"names": list_object_names()}
            for (statement,) in remote.execute(_DROP_STATEMENTS, names).fetchall():
                remote.execute(statement)
            remote.execute("DROP SCHEMA bayes")
    except psycopg.errors.DependentObjectsStillExist:
        return False
    return True
