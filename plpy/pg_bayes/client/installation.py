"""Installs and uninstalls pg_bayes on a client's connection, as a migration needs it."""

from functools import partial

lazy import alembic.context
lazy import alembic.op

from .steps import BlockingCall, Connection, Query, Steps, fetch_tuples
lazy from ..installation import bundle, installer

# The installed revision, if this role could not reinstall it. Any role can read the default of
# the version column, which is that revision.
_READ_ONLY_REVISION = """
SELECT pg_catalog.pg_get_expr(d.adbin, d.adrelid)
FROM pg_catalog.pg_attrdef AS d
JOIN pg_catalog.pg_class AS c ON c.oid = d.adrelid
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE n.nspname = 'bayes' AND c.relname = '_version' AND (
    pg_catalog.current_setting('is_superuser') = 'off'
    OR EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'pg_bayes'))
"""


def build_install_steps() -> Steps[None]:
    # This also begins the caller's transaction, which the installer would otherwise commit.
    defaults = yield from fetch_tuples(_READ_ONLY_REVISION)
    *_, latest_revision = bundle.list_revisions()
    if not any(default.startswith(f"'{latest_revision}'") for (default,) in defaults):
        yield BlockingCall(_install_preserving_alembic_state)


def build_uninstall_steps(drop_models: bool) -> Steps[None]:
    # This begins the caller's transaction, which the installer would otherwise commit.
    yield Query("SELECT")
    yield BlockingCall(partial(installer.uninstall, drop_models=drop_models))


def _install_preserving_alembic_state(connection: Connection) -> None:
    """Install on `connection`, possibly from within one of the application's Alembic migrations.

    The installer runs Alembic too, which clears the globals behind `op` and `context` when it ends.
    """
    saved_globals = [(module, vars(module).copy()) for module in (alembic.op, alembic.context)]
    try:
        installer.install(connection)
    finally:
        for module, values in saved_globals:
            vars(module).update(values)
