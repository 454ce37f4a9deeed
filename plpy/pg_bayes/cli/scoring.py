"""The commands classify and explain."""

import sys
from pathlib import Path

import click

from ..client import Model
from . import output, sources
from .options import INPUT_FILE, OUTPUT_FILE, add_file_options, format_examples
from .session import Session
lazy from ..files.options import FileOptions
lazy from .predictions import write_predictions


@click.command(
    epilog=format_examples(
        'classify tickets "I was charged twice"',
        "classify tickets --scores < message.txt",
        "classify tickets --file new.csv -o sorted.csv",
    )
)
@click.argument("name", metavar="MODEL")
@click.argument("doc", required=False, metavar="[TEXT]")
@click.option("--min-probability", type=click.FloatRange(0, 1), help="Give no label below this.")
@click.option("--scores", is_flag=True, help="Show each label's probability.")
@click.option("--tags", is_flag=True, help="Give all labels that apply, from a multi-label model.")
@click.option("--file", type=INPUT_FILE, help="Classify each row of a file; - is standard input.")
@click.option("-o", "--output", "output_path", type=OUTPUT_FILE, help="The output for --file.")
@add_file_options(has_label=False)
@click.pass_obj
def classify(
    session: Session,
    name: str,
    doc: str | None,
    min_probability: float | None,
    scores: bool,
    tags: bool,
    file: Path | None,
    output_path: Path | None,
    file_options: FileOptions,
) -> None:
    """Classify one document, or each row of a file.

    Without TEXT, the document is standard input. For a model with fields, it is a JSON object.
    A file's rows are written again, with the columns predicted and probability.
    """
    if file and (doc is not None or scores):
        raise click.UsageError("--file cannot be combined with TEXT or --scores.")
    if not file and (output_path or file_options.text):
        raise click.UsageError("--output and --text need --file.")
    if not file:
        doc = sources.read_doc(doc, file_options.encoding)
        _print_prediction(session.bayes.model(name), doc, min_probability, scores, tags)
        return
    sources.check_distinct_files(file, output_path)
    model = session.bayes.model(name)
    # A progress bar would overwrite rows that are printed to the same terminal.
    show_progress = bool(output_path) or not sys.stdout.isatty()
    with (
        output.open_output(output_path) as output_file,
        sources.open_input_table(
            file, file_options, model.get_fields(), has_label=False, show_progress=show_progress
        ) as table,
    ):
        write_predictions(model, table, output_file, min_probability, tags)


def _print_prediction(
    model: Model, doc: str, min_probability: float | None, scores: bool, tags: bool
) -> None:
    """Print the label or the `tags` of `doc`, or with `scores` each label's probability."""
    prediction = model.tags(doc, min_probability) if tags else model.classify(doc, min_probability)
    if output.is_json_requested():
        output.print_record({"tags" if tags else "label": prediction, "scores": model.scores(doc)})
    elif scores:
        rows = [{"label": label, "probability": p} for label, p in model.scores(doc).items()]
        output.print_table(rows)
    elif prediction:
        labels = [prediction] if isinstance(prediction, str) else prediction
        click.echo("\n".join(map(output.format_cell, labels)))
    else:
        output.print_notice("No label: no token is known, or the probability is too low.")


@click.command(epilog=format_examples('explain tickets "I was charged twice" --versus shipping'))
@click.argument("name", metavar="MODEL")
@click.argument("doc", required=False, metavar="[TEXT]")
@click.option("--label", help="The label to explain. Default: the best.")
@click.option("--versus", help="The label to compare it with. Default: the second best.")
@click.option("--formula", is_flag=True, help="Print the computation as JavaScript instead.")
@click.pass_obj
def explain(
    session: Session,
    name: str,
    doc: str | None,
    label: str | None,
    versus: str | None,
    formula: bool,
) -> None:
    """Show each token's evidence for or against a label."""
    doc = sources.read_doc(doc)
    model = session.bayes.model(name)
    if formula:
        code = model.explain_formula(doc)
        output.print_result({"formula": code}, code or "")
        return
    rows = model.explain(doc, label, versus)
    if rows and not output.is_json_requested():
        top_labels = list(model.scores(doc, top=2))
        label = label or top_labels[0]
        versus = versus or next((other for other in top_labels if other != label), "")
        output.print_notice(f'Evidence for "{label}" against "{versus}":')
    prior = None if output.is_json_requested() else "(prior)"
    output.print_table([{"token": token or prior, "evidence": value} for token, value in rows])
