"""`train_from`, `evaluate` and `tune`, against scikit-learn on the same table."""

from collections.abc import Iterator
from functools import partial

from psycopg.rows import dict_row
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import Pipeline

from ..baselines.scikit_learn import build_baseline, build_estimator, build_vectorizer
from ..harness.context import Connection, Context
from ..harness.database import build_call, load_table, reset_model, train_model
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import Cost, measure_client, measure_costs, measure_statement, time_call
from ..harness.workloads import Workload, select_workloads

FOLDS = KFold(5, shuffle=True, random_state=0)


def build_comparison_row(row_count: int, baseline_cost: Cost, cost: Cost) -> Row:
    return {
        "Rows": row_count,
        "scikit-learn, s": baseline_cost.seconds,
        "pg_bayes, s": cost.seconds,
        "Speedup": format_ratio(baseline_cost.seconds, cost.seconds),
        "scikit-learn, MB": baseline_cost.megabytes,
        "pg_bayes, MB": cost.megabytes,
    }


def measure_training(context: Context, workload: Workload) -> Cost:
    """Measure `train_from` of the table `training` into an empty model."""
    reset_model(context, workload.settings)
    return measure_statement(context, build_call("train_from", workload), ["VACUUM", "CHECKPOINT"])


def measure_train_from(context: Context, workload: Workload) -> Iterator[Row]:
    """`train_from` on a large table. The baseline fetches and fits, and stores nothing."""
    row_count = context.scale_count(workload.row_count)
    load_table(context, "training", workload, workload.generate_rows(context, row_count))
    costs = measure_costs(
        context.repeat_count,
        lambda: measure_client(context, build_baseline(workload, workload.settings).fit_table),
        partial(measure_training, context, workload),
    )
    yield build_comparison_row(row_count, *costs)


def measure_evaluate(context: Context, workload: Workload) -> Iterator[Row]:
    """`evaluate` on the training split, against fetching it for 5-fold `cross_val_predict`."""
    examples = workload.sample_split(context, "train")
    baseline = build_baseline(workload, train_model(context, workload, examples))
    pipeline = Pipeline([("vectorizer", baseline.vectorizer), ("estimator", baseline.estimator)])

    def cross_validate(connection: Connection) -> None:
        docs, labels = baseline.fetch_columns(connection, "training", "label")
        cross_val_predict(pipeline, docs, labels, cv=FOLDS)

    costs = measure_costs(
        context.repeat_count,
        partial(measure_client, context, cross_validate),
        partial(measure_statement, context, build_call("evaluate", workload)),
    )
    yield build_comparison_row(len(examples), *costs)


def measure_tune(context: Context, workload: Workload) -> Iterator[Row]:
    """`tune` against 5-fold `GridSearchCV` over the equivalents of its trials, timed once."""
    train_model(context, workload, workload.sample_split(context, "train"))
    with context.connect() as connection:
        cursor = connection.cursor(row_factory=dict_row)
        seconds = time_call(lambda: cursor.execute(build_call("tune", workload)))
        grid = [
            {
                "vectorizer": [build_vectorizer(workload, trial)],
                "estimator": [build_estimator(trial)],
            }
            for trial in cursor
        ]
        pipeline = Pipeline([(name, values[0]) for name, values in grid[0].items()])
        search = GridSearchCV(pipeline, grid, cv=FOLDS, error_score="raise")
        fetch_columns = build_baseline(workload, {}).fetch_columns
        baseline_seconds = time_call(
            lambda: search.fit(*fetch_columns(connection, "training", "label"))
        )
    yield {
        "Trials": len(grid),
        "`GridSearchCV`, s": baseline_seconds,
        "`tune`, s": seconds,
        "Speedup": format_ratio(baseline_seconds, seconds),
    }


TRAIN_FROM = Part(
    measure_train_from,
    select_workloads("sms_spam banking77 20newsgroups zh_thucnews banking77_pairs adult_rows"),
)
EVALUATE = Part(
    measure_evaluate,
    select_workloads("sms_spam rt_polarity banking77 20newsgroups zh_thucnews banking77_pairs"),
)
TUNE = Part(measure_tune, select_workloads("youtube_spam"))
