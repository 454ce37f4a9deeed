"""Loading tables and training the model `default`, which all parts use."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pg_bayes import Bayes

from .context import Context
from .timing import MEGABYTE
from .workloads import Example, Workload

CLASSIFY_DOCUMENT = "SELECT bayes.classify('default', %s)"
DROP_OUTPUT = "DROP TABLE IF EXISTS labelled"


def load_table(
    context: Context,
    table: str,
    workload: Workload,
    examples: Sequence[Example],
    has_labels: bool = True,
) -> None:
    """Create `table` with an `id` from 0, the workload's fields or `body`, and `label`."""
    columns = {"id": "integer"} | (
        {name: "integer" if kind == "number" else "text" for name, kind in workload.fields.items()}
        or {"body": "text"}
    )
    if has_labels:
        columns["label"] = "text[]" if workload.is_multilabel else "text"
    definitions = ", ".join(f'"{name}" {type_name}' for name, type_name in columns.items())
    with context.connect() as connection:
        connection.execute(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({definitions})")
        with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for index, (doc, label) in enumerate(examples):
                values = [doc[name] for name in workload.fields] or [doc]
                copy.write_row([index, *values, label][: len(columns)])
        connection.execute(f"VACUUM ANALYZE {table}")
        connection.execute("CHECKPOINT")


def load_unlabelled(context: Context, workload: Workload, row_count: int | None = None) -> int:
    """Create the table `unlabelled`, by default a large table. Return its row count."""
    row_count = row_count or context.scale_count(workload.row_count)
    examples = workload.generate_rows(context, row_count)
    load_table(context, "unlabelled", workload, examples, has_labels=False)
    return row_count


def reset_model(context: Context, settings: Mapping[str, Any] | None = None) -> None:
    """Replace the model with an empty one."""
    with Bayes.connect(context.dsn) as bayes:
        bayes.drop_model("default", if_exists=True, cascade=True)
        bayes.create_model("default", **(settings or {}))


def build_call(function: str, workload: Workload) -> str:
    """Return a statement that calls `function` on the model and the table `training`."""
    return f"SELECT * FROM bayes.{function}('default', '{workload.training_query}')"


def build_classify_statement(workload: Workload, call: str = "classify('default', {doc})") -> str:
    """Return a statement that stores the result of `call` for each row of `unlabelled`."""
    expression = call.format(doc=workload.doc_expression)
    return f"CREATE TABLE labelled AS SELECT id, bayes.{expression} FROM unlabelled AS t"


def build_batch_statement(workload: Workload) -> str:
    """Return a statement that stores `classify_from` or `tags_from` of the table `unlabelled`."""
    function = "tags_from" if workload.is_multilabel else "classify_from"
    query = f"SELECT {workload.doc_expression}, id FROM unlabelled AS t"
    return f"CREATE TABLE labelled AS SELECT * FROM bayes.{function}('default', '{query}')"


def get_tuned_settings(context: Context, workload: Workload) -> dict[str, Any]:
    """Return the settings that `tune` chooses on the table `training`, cached by corpus."""
    path = context.tune_cache_directory / f"{workload.corpus}.json"
    if not path.exists():
        reset_model(context, workload.settings)
        context.execute(build_call("tune", workload))
        cache_tuned_settings(context, workload)
    return dict(json.loads(path.read_text("utf-8")))


def cache_tuned_settings(context: Context, workload: Workload) -> None:
    """Save the model's current settings for `get_tuned_settings`."""
    settings = context.execute(
        """SELECT to_jsonb(s)::text
           FROM (SELECT algorithm, tokenizer, alpha, tfidf FROM bayes.models) AS s"""
    )
    context.tune_cache_directory.mkdir(parents=True, exist_ok=True)
    (context.tune_cache_directory / f"{workload.corpus}.json").write_text(settings, "utf-8")


def train_model(
    context: Context, workload: Workload, examples: Sequence[Example] | None = None
) -> Mapping[str, Any]:
    """Load `examples` (by default the training split) as `training`, and train a new model on it.

    Returns the model's settings.
    """
    load_table(context, "training", workload, examples or workload.read_split(context, "train"))
    settings = get_tuned_settings(context, workload) if workload.is_tuned else workload.settings
    reset_model(context, settings)
    context.execute(build_call("train_from", workload))
    if workload.is_tuned:
        context.execute(build_call("calibrate", workload))
    return settings


def get_model_megabytes(context: Context) -> float:
    """Return the stored size of the model's counts."""
    size = context.execute("SELECT bytes FROM bayes.models WHERE model = 'default'")
    return float(size / MEGABYTE)


def get_schema_bytes(context: Context) -> float:
    """Return the size of all tables and indexes in the schema `bayes`."""
    return float(
        context.execute(
            """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
               WHERE relnamespace = 'bayes'::regnamespace AND relkind = 'r'"""
        )
    )
