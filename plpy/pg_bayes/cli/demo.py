"""`pg-bayes demo`: runs example queries on a temporary server, and prints their results."""

import time
from pathlib import Path

from rich.console import Console
from rich.syntax import Syntax

from ..client import Bayes, Row
from ..files.options import FileOptions
from ..server import run_temporary_server
from . import output, sources

SAMPLE = Path(__file__).parents[1] / "sample.csv"
_MAX_CELL_LENGTH = 44

# Ordering by a hash holds out a pseudorandom fifth of the labels, however the file is sorted.
_CREATE_TABLE = """
CREATE TABLE messages AS
SELECT id, body, CASE WHEN ntile(5) OVER (ORDER BY md5(id::text)) < 5 THEN label END AS label,
       label AS truth
FROM (SELECT row_number() OVER (ORDER BY id) AS id, doc AS body, label FROM pg_bayes_file) AS r
"""

# Each step is a caption and a query.
_STEPS = (
    ("Create a model.", "SELECT bayes.create_model('default');"),
    (
        "Attach it. It trains on the labelled rows, and on every later change.",
        "SELECT bayes.attach('default', 'messages',\n"
        "                    doc_column => 'body', label_column => 'label');",
    ),
    (
        "List its labels.",
        "SELECT label, documents FROM bayes.labels\nORDER BY documents DESC, label LIMIT 5;",
    ),
    (
        "Classify rows that it was not trained on.",
        "SELECT body, bayes.classify(body), truth FROM messages\n"
        "WHERE label IS NULL ORDER BY md5(body) LIMIT 6;",
    ),
    (
        "Label those rows. A plain UPDATE trains the model.",
        "UPDATE messages SET label = truth WHERE label IS NULL;",
    ),
    (
        "Evaluate it. Each row is scored with its own training left out.",
        "SELECT documents, accuracy, macro_f1 FROM bayes.evaluate('default');",
    ),
    (
        'Why is "{body}" classified as {label}?',
        "SELECT token, evidence\n"
        "FROM bayes.explain('default', (SELECT body FROM messages WHERE id = 1)) LIMIT 5;",
    ),
)


def run_demo(path: Path | None, options: FileOptions) -> None:
    """Run the steps on the examples in `path`, or on `SAMPLE` if that is None."""
    console = Console(highlight=False, markup=False, quiet=output.is_json_requested())
    with run_temporary_server({"fsync": "off"}) as server, Bayes.connect(server.dsn()) as bayes:
        with bayes.connection.transaction():
            settings = {"fields": None, "multilabel": False}
            staged = sources.stage_examples(bayes, path or SAMPLE, options, settings)
            bayes.connection.execute(_CREATE_TABLE)
        bayes.install()
        console.print(
            f"The table messages (id, body, label, truth) has {staged.row_count:,} rows. "
            "A fifth of them have their label hidden."
        )
        results = [
            _run_step(console, bayes, _format_caption(bayes, caption), query)
            for caption, query in _STEPS
        ]
    if output.is_json_requested():
        output.print_table(results)


def _format_caption(bayes: Bayes, caption: str) -> str:
    """Replace {body} and {label} in `caption` with the first row's text and prediction."""
    if "{" not in caption:
        return caption
    (row,) = bayes.rows("SELECT body, bayes.classify(body) AS label FROM messages WHERE id = 1")
    return caption.format(body=_truncate_cell(row["body"]), label=_truncate_cell(row["label"]))


def _run_step(console: Console, bayes: Bayes, caption: str, query: str) -> Row:
    """Run `query`, print it with `caption` and its rows, and return the query and rows."""
    console.print(f"\n-- {caption}", style="bold")
    console.print(Syntax(query, "postgresql", background_color="default", word_wrap=True))
    start_time = time.perf_counter()
    cursor = bayes.connection.execute(query)
    milliseconds = (time.perf_counter() - start_time) * 1000
    columns = [column.name for column in cursor.description or ()]
    # A function that returns void gives one empty cell.
    rows = [row for row in cursor if row != ("",)] if columns else []
    if rows:
        console.line()
        cells = [list(map(_truncate_cell, row)) for row in rows]
        console.print(output.build_rich_table(columns, cells))
    console.print(f"({milliseconds:,.0f} ms)", style="dim")
    return {"query": query, "rows": [dict(zip(columns, row, strict=True)) for row in rows]}


def _truncate_cell(value: object) -> str:
    text = "NULL" if value is None else " ".join(output.format_cell(value)[:200].split())
    return text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 1] + "…"
