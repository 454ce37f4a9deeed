"""Installs over a connection, uninstalls, and writes the files for CREATE EXTENSION."""

import lzma
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql
from psycopg.rows import namedtuple_row, scalar_row

from ..errors import SetupError
from . import bundle

OLDEST_SERVER = 14

_DATABASE_STATE = """
SELECT current_setting('is_superuser') = 'on' AS superuser, current_user AS role,
       EXISTS (SELECT FROM pg_available_extensions WHERE name = 'plpython3u') AS has_python,
       EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_bayes') AS is_extension,
       EXISTS (SELECT FROM pg_namespace WHERE nspname = 'bayes') AS has_schema,
       EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('bayes', '_published_models'))
           AS has_published_models,
       EXISTS (SELECT FROM pg_tables JOIN pg_roles ON rolname = tableowner
               WHERE (schemaname, tablename) = ('bayes', '_version') AND rolsuper) AS is_installed
"""

# The script changes these for the rest of its transaction, which may be the caller's.
_SCRIPT_SETTINGS = """
SELECT name, setting FROM pg_catalog.pg_settings
WHERE name IN ('search_path', 'check_function_bodies', 'extra_float_digits')
"""

_CONTROL = """\
comment = 'Naive Bayes text classification'
default_version = '{version}'
requires = 'plpython3u'
encoding = 'UTF8'
# The script makes the schema bayes itself, so that no other role can own it.
schema = 'pg_catalog'
relocatable = false
superuser = true
"""

# Each call updates the extension's row, which one statement may do only once.
_REGISTER_DUMPED_TABLES = """
DO $$
DECLARE
    relation oid;
BEGIN
    FOR relation IN
        SELECT c.oid FROM pg_catalog.pg_class AS c
        WHERE c.relnamespace = 'bayes'::regnamespace AND c.relkind IN ('r', 'S')
          AND c.relname <> '_version'
    LOOP
        PERFORM pg_catalog.pg_extension_config_dump(relation, '');
    END LOOP;
END
$$;
"""

_GRANT_DUMP_PRIVILEGES = """
GRANT USAGE ON SCHEMA bayes TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA bayes TO {role};
GRANT SELECT ON ALL SEQUENCES IN SCHEMA bayes TO {role}
"""

_BLOCKED_DUMP_ROLES = """
SELECT r.rolname FROM pg_catalog.pg_roles AS r, pg_catalog.pg_database AS d
WHERE d.datname = pg_catalog.current_database() AND pg_catalog.pg_has_role(r.oid, d.datdba, 'USAGE')
  AND r.rolcanlogin AND NOT pg_catalog.has_table_privilege(r.oid, 'bayes._ledger', 'SELECT')
ORDER BY 1
"""

# Users' objects that depend on pg_bayes, apart from the triggers that attach creates.
_DEPENDENTS = r"""
SELECT DISTINCT pg_describe_object(d.classid, d.objid, d.objsubid)
FROM pg_depend AS d
WHERE d.deptype = 'n' AND (pg_identify_object(d.refclassid, d.refobjid, 0)).schema = 'bayes'
  AND (pg_identify_object_as_address(d.classid, d.objid, 0)).object_names[1] !~ '^bayes(\.|$)'
  AND NOT (d.classid IN ('pg_trigger'::regclass, 'pg_event_trigger'::regclass)
           AND d.refobjid IN (SELECT oid FROM pg_proc WHERE prorettype::regtype::text ~ 'trigger$'))
ORDER BY 1
"""

_SCHEMA_OBJECTS = """
SELECT pg_describe_object(d.classid, d.objid, 0),
       (pg_identify_object_as_address(d.classid, d.objid, 0)).object_names
FROM pg_depend AS d
WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = 'bayes'::regnamespace
  AND d.deptype = 'n'
ORDER BY 1
"""


@contextmanager
def _inspect_database(
    connection: psycopg.Connection[Any],
) -> Iterator[tuple[psycopg.Cursor[Any], Any]]:
    """Yield a cursor and the database's state, in a transaction that excludes other installers."""
    with connection.transaction(), connection.cursor(row_factory=namedtuple_row) as cursor:
        settings = cursor.execute(_SCRIPT_SETTINGS).fetchall()
        cursor.execute("SET LOCAL search_path = pg_catalog, pg_temp")
        # Installers are serialized, so the second sees what the first created.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('pg_bayes install'))")
        yield cursor, next(cursor.execute(_DATABASE_STATE))
        cursor.executemany("SELECT set_config(%s, %s, true)", settings)


def install(connection: psycopg.Connection[Any], dump_roles: Iterable[str] = ()) -> None:
    """Install pg_bayes, or bring it up to date, all or nothing.

    Each of `dump_roles` may then read the private tables, as pg_dump needs to.
    """
    with _inspect_database(connection) as (cursor, state):
        _check_prerequisites(state, connection.info.server_version // 10000)
        installed = _get_revision(cursor) if state.is_installed else None
        if installed and installed not in bundle.list_revisions():
            raise SetupError("This database has a newer pg_bayes. Upgrade the package first.")
        _start_python(cursor)
        try:
            cursor.execute(bundle.build_script(installed))
        except psycopg.errors.FeatureNotSupported as error:
            message, hint = error.diag.message_primary, error.diag.message_hint or ""
            raise SetupError(f"{message}. {hint}") from error
        for role in dump_roles:
            if not cursor.execute("SELECT FROM pg_roles WHERE rolname = %s", [role]).rowcount:
                raise SetupError(f'The dump role "{role}" does not exist.')
            cursor.execute(sql.SQL(_GRANT_DUMP_PRIVILEGES).format(role=sql.Identifier(role)))


def _start_python(cursor: psycopg.Cursor[Any]) -> None:
    try:
        cursor.execute("CREATE EXTENSION IF NOT EXISTS plpython3u; DO LANGUAGE plpython3u 'pass'")
    except psycopg.OperationalError as error:
        raise SetupError(
            f"The server cannot start Python: {error.diag.message_primary or error}. "
            "Install the Python that its plpython3u was built with, and python3-numpy."
        ) from error


def list_blocked_dump_roles(connection: psycopg.Connection[Any]) -> list[str]:
    """Return the roles that own the database, and that pg_dump would deny the private tables."""
    with connection.cursor(row_factory=scalar_row) as cursor:
        return cursor.execute(_BLOCKED_DUMP_ROLES).fetchall()


def _get_revision(cursor: psycopg.Cursor[Any]) -> str:
    restore = "INSERT INTO bayes._version DEFAULT VALUES RETURNING *"
    row = cursor.execute("TABLE bayes._version").fetchone() or next(cursor.execute(restore))
    return str(row[0])


def uninstall(connection: psycopg.Connection[Any], drop_models: bool = False) -> None:
    """Remove pg_bayes and its triggers, however it was installed, and nothing of the users'."""
    with _inspect_database(connection) as (cursor, state):
        if not state.is_installed:
            raise SetupError("pg_bayes is not installed in this database.")
        if not state.superuser:
            raise SetupError(f'Uninstalling needs a superuser, and "{state.role}" is not one.')
        # No model can be created between this check and the drop.
        cursor.execute("LOCK TABLE bayes._models IN SHARE ROW EXCLUSIVE MODE")
        models = [name for (name,) in cursor.execute("SELECT name FROM bayes._models ORDER BY 1")]
        if models and not drop_models:
            raise SetupError(
                f"Uninstalling would drop these models: {', '.join(models)}. "
                "Export those that you need, then drop them or pass --drop-models."
            )
        if dependents := _list_dependents(cursor):
            raise SetupError(
                f"These depend on pg_bayes, so drop them first: {'; '.join(dependents)}."
            )
        if state.is_extension:
            cursor.execute("DROP EXTENSION pg_bayes CASCADE")
        else:
            cursor.execute(bundle.DROP_EVENT_TRIGGERS + "DROP SCHEMA bayes CASCADE")


def _list_dependents(cursor: psycopg.Cursor[Any]) -> list[str]:
    """With bayes on the search_path, users' own objects can be created in that schema too."""
    own_names = re.findall(r"CREATE (?:OR REPLACE )?\w+ bayes\.(\w+)", bundle.build_definitions())
    foreign_objects = [
        described
        for described, names in cursor.execute(_SCHEMA_OBJECTS).fetchall()
        if (name := names[-1].removeprefix("bayes.")) not in own_names and not name.startswith("_")
    ]
    return foreign_objects + [described for (described,) in cursor.execute(_DEPENDENTS)]


def _check_prerequisites(state: Any, major: int) -> None:
    if major < OLDEST_SERVER:
        raise SetupError(f"pg_bayes needs PostgreSQL {OLDEST_SERVER} or later, not {major}.")
    if not state.has_python:
        raise SetupError(
            f"The server lacks plpython3u. Install postgresql-plpython3-{major} (Debian, Ubuntu) "
            f"or postgresql{major}-plpython3 (RHEL) on it. Most managed services do not offer it: "
            "use pg-bayes sync for those."
        )
    if not state.superuser:
        raise SetupError(
            f'Installing needs a superuser, as plpython3u does, and "{state.role}" is not one. '
            "Ask your database administrator to run pg-bayes install."
        )
    if state.is_extension:
        raise SetupError(
            "pg_bayes is already in this database, from CREATE EXTENSION. To upgrade it, run "
            "pg-bayes extension on the server, and then ALTER EXTENSION pg_bayes UPDATE."
        )
    if state.has_published_models:
        raise SetupError("This database has published models. Run pg-bayes unpublish for each.")
    if state.has_schema and not state.is_installed:
        raise SetupError('A schema named "bayes" is in the way. Rename it, then install again.')


def write_extension(directory: Path) -> list[Path]:
    """Write the files for CREATE EXTENSION and ALTER EXTENSION UPDATE, and return their paths."""
    *earlier, (_, release) = bundle.list_revisions().items()
    guard = '\\echo Use "CREATE EXTENSION pg_bayes CASCADE" to load this file. \\quit\n'
    starts = {
        f"{release}": None,
        **{f"{old}--{release}": revision for revision, old in earlier if old},
    }
    files = {
        directory / f"pg_bayes--{versions}.sql": guard
        + bundle.build_script(start)
        + _REGISTER_DUMPED_TABLES
        for versions, start in starts.items()
    }
    # A dump does not name the extension's version, so restoring an older one needs its script.
    for archive in sorted((bundle.PACKAGE / "migrations" / "releases").glob("*.xz")):
        files[directory / archive.stem] = lzma.decompress(archive.read_bytes()).decode()
    files[directory / "pg_bayes.control"] = _CONTROL.format(version=release)
    directory.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_text(text, "utf-8")
        path.chmod(0o644)
    return list(files)
