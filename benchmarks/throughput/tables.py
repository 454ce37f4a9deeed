"""Classifying every row of a table, with the results stored in a new table."""

from collections.abc import Callable, Iterator
from functools import partial

from ..baselines.fast_text import FastTextBaseline
from ..baselines.scikit_learn import fit_batch_baseline
from ..harness.context import Connection, Context
from ..harness.database import (
    DROP_OUTPUT,
    build_batch_statement,
    build_classify_statement,
    load_unlabelled,
    train_model,
)
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import NO_WORKERS, Cost, measure_client, measure_costs, measure_statement
from ..harness.workloads import WORKLOADS, Workload, select_workloads

LABEL_CALL = "classify('default', {doc})"
THRESHOLD_CALL = "classify('default', {doc}, min_probability => 0.8)"


def measure_baseline_table(context: Context, classify: Callable[[Connection], None]) -> Cost:
    context.execute(DROP_OUTPUT)
    return measure_client(context, classify)


def measure_table(context: Context, statement: str, *setup: str) -> Cost:
    return measure_statement(context, statement, [DROP_OUTPUT, *setup])


def measure_classify_from(context: Context, workload: Workload) -> Iterator[Row]:
    """`classify_from` or `tags_from` on a large table in one process, against two baselines."""
    settings = train_model(context, workload)
    row_count = load_unlabelled(context, workload)
    baseline = fit_batch_baseline(context, workload, settings)
    # Only prediction is timed, and the epochs affect that only through the number of tags.
    fasttext = FastTextBaseline(workload, settings, epoch_count=5 if workload.is_multilabel else 1)
    with context.connect() as connection:
        fasttext.fit_table(connection)
    baseline_cost, fasttext_cost, cost = measure_costs(
        context.repeat_count,
        partial(measure_baseline_table, context, baseline.classify_table),
        partial(measure_baseline_table, context, fasttext.classify_table),
        partial(measure_table, context, build_batch_statement(workload), NO_WORKERS),
    )
    if (output_count := context.execute("SELECT count(*) FROM labelled")) != row_count:
        raise RuntimeError(f"expected {row_count} output rows, found {output_count}")
    yield {
        "Rows": row_count,
        "scikit-learn, µs/row": baseline_cost.seconds / row_count * 1e6,
        "fastText, µs/row": fasttext_cost.seconds / row_count * 1e6,
        "pg_bayes, µs/row": cost.seconds / row_count * 1e6,
        "Speedup over scikit-learn": format_ratio(baseline_cost.seconds, cost.seconds),
        "Speedup over fastText": format_ratio(fasttext_cost.seconds, cost.seconds),
        "scikit-learn, MB": baseline_cost.megabytes,
        "pg_bayes, MB": cost.megabytes,
    }


def measure_classify(context: Context, case: tuple[Workload, str]) -> Iterator[Row]:
    """A scoring function in the select list of a large table, with and without parallel workers."""
    workload, call = case
    baseline = fit_batch_baseline(context, workload, train_model(context, workload))
    row_count = load_unlabelled(context, workload)
    statement = build_classify_statement(workload, call)
    baseline_cost, cost, serial_cost = measure_costs(
        context.repeat_count,
        partial(measure_baseline_table, context, baseline.classify_table),
        partial(measure_table, context, statement),
        partial(measure_table, context, statement, NO_WORKERS),
    )
    yield {
        "Rows": row_count,
        "scikit-learn, µs/row": baseline_cost.seconds / row_count * 1e6,
        "pg_bayes, µs/row": cost.seconds / row_count * 1e6,
        "Speedup": format_ratio(baseline_cost.seconds, cost.seconds),
        "No workers, µs/row": serial_cost.seconds / row_count * 1e6,
        "No workers, speedup": format_ratio(baseline_cost.seconds, serial_cost.seconds),
        "No workers, MB": serial_cost.megabytes,
    }


def measure_small_tables(context: Context, workload: Workload) -> Iterator[Row]:
    """Tables of 1,000 and 10,000 rows on a new connection, against a warm scikit-learn."""
    baseline = fit_batch_baseline(context, workload, train_model(context, workload))
    for row_count in (1000, 10_000):
        load_unlabelled(context, workload, row_count)
        baseline_cost, row_cost, batch_cost = measure_costs(
            context.repeat_count,
            partial(measure_baseline_table, context, baseline.classify_table),
            partial(measure_table, context, build_classify_statement(workload)),
            partial(measure_table, context, build_batch_statement(workload)),
        )
        yield {
            "Rows": row_count,
            "scikit-learn, ms": baseline_cost.seconds * 1e3,
            "`classify`, ms": row_cost.seconds * 1e3,
            "`classify`, speedup": format_ratio(baseline_cost.seconds, row_cost.seconds),
            "`classify_from`, ms": batch_cost.seconds * 1e3,
            "`classify_from`, speedup": format_ratio(baseline_cost.seconds, batch_cost.seconds),
        }


CLASSIFY_FROM = Part(
    measure_classify_from,
    select_workloads(
        """sms_spam banking77 20newsgroups zh_thucnews accents 1000_labels banking77_tfidf
           20newsgroups_pairs bernoulli complement adult_rows reuters_tags sms_spam_tuned
           banking77_tuned"""
    ),
)
CLASSIFY = Part(
    measure_classify,
    {
        name: (workload, LABEL_CALL)
        for name, workload in select_workloads(
            """sms_spam banking77 20newsgroups zh_thucnews 20newsgroups_tfidf banking77_pairs
               adult_rows banking77_tuned"""
        ).items()
    }
    | {
        "sms_spam_min_probability": (WORKLOADS["sms_spam"], THRESHOLD_CALL),
        "banking77_min_probability": (WORKLOADS["banking77"], THRESHOLD_CALL),
        "sms_spam_probability": (WORKLOADS["sms_spam"], "probability('default', {doc}, 'spam')"),
    },
)
SMALL_TABLES = Part(measure_small_tables, select_workloads("rt_polarity banking77 20newsgroups"))
