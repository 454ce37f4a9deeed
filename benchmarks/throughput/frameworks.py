"""The Python interfaces against the same work in hand-written SQL, all on warm connections."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import django
import pandas
import sqlalchemy
from django.conf import settings
from django.db import connection as django_connection
from django.db import models
from psycopg import AsyncConnection
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from pg_bayes import AsyncBayes, Bayes
from pg_bayes.django import Classify, PredictedLabelField
from pg_bayes.sklearn import BayesClassifier
from pg_bayes.sqlalchemy import classify

from ..harness.context import Connection, Context
from ..harness.database import CLASSIFY_DOCUMENT, load_unlabelled, train_model
from ..harness.results import Row, build_part
from ..harness.timing import time_call
from .clients import CLASSIFY_QUERY, WORKLOAD, compare_with_sql

ROW_COUNT, CALL_COUNT = 30_000, 1_000
CREATE_INBOX = """
    CREATE TABLE inbox (id serial PRIMARY KEY, body text, label text, predicted text);
    SELECT bayes.attach('default', 'inbox', 'body', 'label', predict_into => 'predicted')"""
INSERT = "INSERT INTO inbox (body) VALUES (%s) RETURNING id, predicted"
SELECT = "SELECT id, bayes.classify('default', body) FROM unlabelled"
SCORES_QUERY = "SELECT s.label, s.probability FROM incoming, bayes.scores('default', text) AS s"
EVALUATE_QUERY = "SELECT * FROM bayes.evaluate('default', 'TABLE incoming')"
FIT_QUERY = """
    SELECT bayes.drop_model('fitted', if_exists => true); SELECT bayes.create_model('fitted');
    SELECT bayes.train_from('fitted', 'TABLE incoming')"""


def compare(
    context: Context, run_sql: Callable[[], object], calls: dict[str, Callable[[], object]]
) -> Iterator[Row]:
    """Time `calls` against `run_sql`, after one untimed run of each."""
    for function in (run_sql, *calls.values()):
        function()
    timers: dict[str, Callable[[], float]] = {n: partial(time_call, f) for n, f in calls.items()}
    return compare_with_sql(context, partial(time_call, run_sql), timers)


def load_frame(context: Context) -> Any:
    """Train the model, and return a DataFrame of other rows."""
    train_model(context, WORKLOAD)
    examples = WORKLOAD.generate_rows(context, context.scale_count(ROW_COUNT))
    return pandas.DataFrame(examples, columns=["text", "label"])


def build_sql_call(connection: Connection, frame: Any, query: str) -> Callable[[], object]:
    """Return a function that copies `frame` to the table `incoming`, and fetches `query`."""
    rows = list(frame.itertuples(index=False, name=None))

    def run_query() -> object:
        with connection.transaction(), connection.cursor() as cursor:
            cursor.execute("CREATE TEMP TABLE incoming (text text, label text) ON COMMIT DROP")
            with cursor.copy(f"COPY incoming ({', '.join(frame)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return cursor.execute(query, prepare=False).fetchall()

    return run_query


def run_for_each(function: Callable[[str], object], docs: Sequence[str]) -> Callable[[], object]:
    return lambda: [function(doc) for doc in docs]


def measure_single_calls(context: Context) -> Iterator[Row]:
    """One call for each document, beside psycopg's `execute`, which prepares the statement."""
    docs = list(load_frame(context).text[:CALL_COUNT])
    with context.connect() as connection, Bayes.connect(context.dsn) as bayes:
        yield from compare(
            context,
            run_for_each(lambda x: connection.execute(CLASSIFY_DOCUMENT, [x]).fetchone(), docs),
            {"`classify`": run_for_each(bayes.model("default").classify, docs)},
        )

    async def run_sql() -> None:
        for doc in docs:
            await (await async_connection.execute(CLASSIFY_DOCUMENT, [doc])).fetchone()

    async def run_client() -> None:
        for doc in docs:
            await model.classify(doc)

    with asyncio.Runner() as runner:
        async_connection = runner.run(AsyncConnection.connect(context.dsn, autocommit=True))
        model = runner.run(AsyncBayes.connect(context.dsn)).model("default")
        yield from compare(
            context,
            lambda: runner.run(run_sql()),
            {"`classify`, async": lambda: runner.run(run_client())},
        )
        runner.run(async_connection.close())
        runner.run(model.bayes.close())


def measure_labels(context: Context) -> Iterator[Row]:
    """The best label of each doc in a Series."""
    frame = load_frame(context)
    texts, labels = zip(*WORKLOAD.read_split(context, "train"), strict=True)
    classifier = BayesClassifier(context.dsn).fit(texts, labels)
    with context.connect() as connection, Bayes.connect(context.dsn) as bayes:
        yield from compare(
            context,
            build_sql_call(connection, frame[["text"]], CLASSIFY_QUERY),
            {
                "`classify_many`": partial(bayes.model("default").classify_many, frame.text),
                "`predict`": partial(classifier.predict, frame.text),
            },
        )


def measure_data_frames(context: Context) -> Iterator[Row]:
    """Probabilities, evaluation and training, from a DataFrame."""
    frame = load_frame(context)
    texts, labels = zip(*WORKLOAD.read_split(context, "train"), strict=True)
    classifier = BayesClassifier(context.dsn).fit(texts, labels)
    with context.connect() as connection, Bayes.connect(context.dsn) as bayes:
        model = bayes.model("default")
        yield from compare(
            context,
            build_sql_call(connection, frame[["text"]], SCORES_QUERY),
            {
                "`scores_many`": partial(model.scores_many, frame.text),
                "`predict_proba`": partial(classifier.predict_proba, frame.text),
            },
        )
        yield from compare(
            context,
            build_sql_call(connection, frame, EVALUATE_QUERY),
            {"`evaluate` on pairs": partial(model.evaluate, frame)},
        )
        yield from compare(
            context,
            build_sql_call(connection, frame, FIT_QUERY),
            {"`fit`": partial(classifier.fit, frame.text, frame.label)},
        )


def compare_orm(
    context: Context, name: str, select: Callable[[], object], insert: Callable[[str], object]
) -> Iterator[Row]:
    """Time an ORM's query of a table's labels, and its inserts that return a prediction."""
    docs = list(load_frame(context).text[:CALL_COUNT])
    load_unlabelled(context, WORKLOAD, context.scale_count(ROW_COUNT))
    with context.connect() as connection:
        connection.execute(CREATE_INBOX)
        yield from compare(
            context, lambda: connection.execute(SELECT).fetchall(), {f"{name}, query": select}
        )
        yield from compare(
            context,
            run_for_each(lambda doc: connection.execute(INSERT, [doc]).fetchone(), docs),
            {f"{name}, insert": run_for_each(insert, docs)},
        )


def measure_django(context: Context) -> Iterator[Row]:
    """`Classify` and `create`."""
    parameters = conninfo_to_dict(context.dsn)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": parameters.pop("dbname")}
    settings.configure(DATABASES={"default": database | {"OPTIONS": parameters}})
    django.setup()

    def define_model(table: str, **fields: Any) -> Any:
        meta = type("Meta", (), {"app_label": "benchmarks", "db_table": table})
        attributes = {"__module__": __name__, "Meta": meta, "body": models.TextField(), **fields}
        return type(table, (models.Model,), attributes)

    unlabelled, inbox = (
        define_model("unlabelled"),
        define_model("inbox", predicted=PredictedLabelField()),
    )
    yield from compare_orm(
        context,
        "Django",
        lambda: list(unlabelled.objects.values_list("id", Classify("default", "body"))),
        lambda doc: inbox.objects.create(body=doc).predicted,
    )
    django_connection.close()


class Base(DeclarativeBase):
    pass


class InboxRow(Base):
    __tablename__ = "inbox"

    id: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[str]
    predicted: Mapped[str | None] = mapped_column(server_default=sqlalchemy.FetchedValue())


def measure_sqlalchemy(context: Context) -> Iterator[Row]:
    """`classify`, and a flush of one object."""
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=context.connect, isolation_level="AUTOCOMMIT"
    )
    table = sqlalchemy.table("unlabelled", sqlalchemy.column("id"), sqlalchemy.column("body"))
    query = sqlalchemy.select(table.c.id, classify("default", table.c.body))
    with Session(engine) as session:

        def insert(doc: str) -> str | None:
            session.add(row := InboxRow(body=doc))
            session.flush()
            return row.predicted

        yield from compare_orm(context, "SQLAlchemy", lambda: session.execute(query).all(), insert)
    engine.dispose()


FRAMEWORKS = build_part(
    "asyncio, pandas, scikit-learn, Django and SQLAlchemy against plain SQL, on sms_spam.",
    single_calls=measure_single_calls,
    labels=measure_labels,
    data_frames=measure_data_frames,
    django=measure_django,
    sqlalchemy=measure_sqlalchemy,
)
