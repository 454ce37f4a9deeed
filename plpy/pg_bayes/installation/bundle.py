"""Builds the script that installs pg_bayes: the migrations, then every function and view."""

import hashlib
import io
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import Script, ScriptDirectory

from .engine_source import read_engine_sources

PACKAGE = Path(__file__).parents[1]
# The directories of sql/, in order of installation.
SUBSYSTEMS = (
    "core",
    "access",
    "storage",
    "training",
    "scoring",
    "attachments",
    "models",
    "maintenance",
    "evaluation",
    "publishing",
)
# They would run old functions on half-migrated tables. The definitions create them again.
DROP_EVENT_TRIGGERS = """
DROP EVENT TRIGGER IF EXISTS bayes_follows_drops_as_caller, bayes_follows_drops,
    bayes_follows_ddl_as_caller, bayes_follows_ddl, bayes_follows_rewrites, bayes_follows_types;
"""


def list_sql_files() -> list[Path]:
    """Return each subsystem's files with types.sql first and public.sql last, then the grants."""
    directory, order = PACKAGE / "sql", {"types.sql": 0, "public.sql": 2}
    paths = [
        path
        for subsystem in SUBSYSTEMS
        for path in sorted(
            (directory / subsystem).glob("*.sql"),
            key=lambda path: (order.get(path.name, 1), path.name),
        )
    ]
    grants = [path for path in paths if path.name == "privileges.sql"]
    return [*(path for path in paths if path not in grants), directory / "finalize.sql", *grants]


def build_definitions() -> str:
    """Return the current functions, views and privileges, with the engine embedded."""
    sources = read_engine_sources(PACKAGE / "engine")
    # The name depends on the source, so that open connections load the new engine after an upgrade.
    name = "pg_bayes_" + hashlib.sha256(repr(sources).encode()).hexdigest()[:12]
    script = "\n".join(path.read_text("utf-8") for path in list_sql_files())
    return script.replace("@engine@", name).replace("@sources@", ascii(sources))


def _build_alembic_config(output: io.StringIO | None = None) -> Config:
    config = Config(output_buffer=output)
    config.set_main_option("script_location", str(PACKAGE / "migrations").replace("%", "%%"))
    return config


def _list_migrations(installed_revision: str | None = None) -> list[Script]:
    """Return the migrations after `installed_revision`, oldest first."""
    directory = ScriptDirectory.from_config(_build_alembic_config())
    return list(directory.iterate_revisions("head", installed_revision))[::-1]


def list_revisions() -> dict[str, str | None]:
    """Return the revisions of the tables, oldest first, each with the release that ended on it."""
    return {step.revision: getattr(step.module, "release", None) for step in _list_migrations()}


def build_script(installed_revision: str | None = None) -> str:
    """Return the SQL that brings a database from `installed_revision`, or from nothing, up to date.

    A migration's attribute `cleanup` is SQL that has to follow the definitions.
    """
    output = io.StringIO()
    output.write("SET LOCAL search_path = pg_catalog, pg_temp;\n")
    # Functions may then be defined before those that they call. A test validates their bodies.
    output.write("SET LOCAL check_function_bodies = off;\n")
    if installed_revision:
        output.write((PACKAGE / "migrations" / "before_upgrade.sql").read_text("utf-8"))
        output.write(DROP_EVENT_TRIGGERS)
    else:
        output.write("CREATE SCHEMA bayes;\n")
    target = f"{installed_revision}:head" if installed_revision else "head"
    command.upgrade(_build_alembic_config(output), target, sql=True)
    # A schema-only restore leaves the version table empty, but keeps its default.
    head = [*list_revisions()][-1]
    output.write(f"ALTER TABLE bayes._version ALTER version_num SET DEFAULT '{head}';\n")
    output.write(build_definitions())
    for migration in _list_migrations(installed_revision):
        output.write(getattr(migration.module, "cleanup", ""))
    return output.getvalue()
