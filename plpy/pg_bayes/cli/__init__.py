"""The `pg-bayes` command. Slow imports are lazy, so that a command loads only what it needs."""

from pathlib import Path

import click

from . import evaluation, installation, models, publishing, scoring, serving, training
from .errors import ErrorReportingGroup
from .options import json_option
from .session import Session

_EPILOG = """\b
Examples:
  pg-bayes demo
  pg-bayes --local db train tickets tickets.csv --create
  pg-bayes --local db classify tickets "I was charged twice"

\b
Exit codes: 0 success, 1 failure, 2 usage error, 3 invalid file,
4 no connection, 130 interrupted.
"""


@click.group(
    cls=ErrorReportingGroup,
    epilog=_EPILOG,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="pg_bayes")
@click.option("--dsn", help="A connection string or URL. By default, the PG* variables apply.")
@click.option(
    "--local",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Use a private server that is stored in DIR.",
)
@json_option
@click.pass_context
def main(context: click.Context, dsn: str | None, local: Path | None) -> None:
    """Naive Bayes inside PostgreSQL."""
    if dsn is not None and local:
        raise click.UsageError("Give --dsn or --local, not both.")
    context.obj = Session(context, dsn or "", local)


for command in (
    *(installation.install, installation.uninstall, installation.extension, installation.demo),
    *(training.train, training.untrain, scoring.classify, scoring.explain, serving.serve),
    *(evaluation.evaluate, evaluation.tune, evaluation.refine, evaluation.report),
    *(publishing.publish, publishing.unpublish, publishing.sync),
    *(models.models, models.export, models.import_, models.drop),
):
    main.add_command(json_option(command))
