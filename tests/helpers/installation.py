"""Installation methods, empty databases, catalog snapshots, and dump and restore."""

import itertools
import subprocess

from pg_bayes.installation.installer import install
from tests.helpers.database import Database

INSTALL_METHODS = {
    "connection": lambda db: install(db.connection),
    "extension": lambda db: db.run("CREATE EXTENSION pg_bayes CASCADE"),
}
CATALOG_QUERIES = {
    # Marshalled bytecode differs from one compilation to the next, so its definition is skipped.
    "functions": """
        SELECT oid::regprocedure::text, obj_description(oid),
               ARRAY(SELECT unnest(coalesce(proacl, acldefault('f', proowner)))::text ORDER BY 1),
               CASE WHEN proname !~ '^_get_engine_bytecode' AND prokind <> 'a'
                    THEN pg_get_functiondef(oid) END
        FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace""",
    # A restore leaves an ACL NULL if it equals the default, and omits dropped columns.
    # Materialized views are role handles, which depend on the models.
    "relations": """
        SELECT relname, relkind, reloptions, obj_description(oid),
               ARRAY(SELECT unnest(coalesce(relacl, acldefault(
                         CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)))::text
                     ORDER BY 1),
               pg_get_viewdef(oid), pg_get_indexdef(oid),
               ARRAY(SELECT concat_ws(' ', attname, atttypid::regtype, attnotnull, attstorage,
                                      pg_get_expr(adbin, adrelid))
                     FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                     WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
               ARRAY(SELECT pg_get_triggerdef(t.oid) FROM pg_trigger AS t
                     WHERE tgrelid = c.oid AND NOT tgisinternal ORDER BY 1)
        FROM pg_class AS c WHERE relnamespace = 'bayes'::regnamespace AND relkind <> 'm'""",
    "constraints": """
        SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
        WHERE connamespace = 'bayes'::regnamespace""",
    "types": """
        SELECT typname, typacl::text FROM pg_type
        WHERE typnamespace = 'bayes'::regnamespace AND typname !~ '^_+(owner|grantee)_'""",
    "event_triggers": """
        SELECT evtname, evtevent, evtfoid::regproc::text, evtenabled, evttags
        FROM pg_event_trigger""",
    "schema": "SELECT nspacl::text FROM pg_namespace WHERE nspname = 'bayes'",
}
_database_numbers = itertools.count()


def create_empty_database(server):
    """Create a database without pg_bayes on `server`, and return a superuser's session in it."""
    name = f"empty_{next(_database_numbers)}"
    with Database(server, "postgres") as admin:
        admin.run(f"CREATE DATABASE {name}")
    return Database(server, name)


def read_catalog(db):
    """Return the definitions and privileges of pg_bayes's objects, by object type."""
    return {name: sorted(db.rows(query), key=str) for name, query in CATALOG_QUERIES.items()}


def run_psql_script(db, script):
    """Run `script` (bytes) in `db` with psql, and fail at its first error."""
    command = [db.server.bin_dir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", db.dsn]
    subprocess.run(command, input=script, stdout=subprocess.DEVNULL, check=True)


def dump_and_restore(source, target, dump_path, *options):
    """Dump `source` to `dump_path` with the pg_dump `options`, and restore it into `target`."""
    bin_dir = source.server.bin_dir
    subprocess.run([bin_dir / "pg_dump", *options, "-f", dump_path, source.dsn], check=True)
    if "-Fc" in options:
        subprocess.run([bin_dir / "pg_restore", "-j3", "-d", target.dsn, dump_path], check=True)
    else:
        run_psql_script(target, dump_path.read_bytes())
