"""What the client adds to SQL: connections, transactions, batches and Python's types."""

import inspect
from decimal import Decimal
from enum import Enum

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.rows import dict_row

import pg_bayes
from pg_bayes import Bayes, Model
from pg_bayes.client import batches
from tests.helpers.database import assert_sqlstate
from tests.helpers.reference import approximate_value
from tests.helpers.servers import run_pooler


def test_owned_connection_autocommits_and_closes(db):
    with Bayes.connect(db.dsn) as bayes:
        bayes.create_model("m").train("a", "x")
        assert db.contents("m") == ([("x", 1)], [("a", "x", 1)])
    assert bayes.connection.closed


def test_calls_join_callers_transaction(db, small):
    before = db.contents("small")
    with psycopg.connect(db.dsn, row_factory=dict_row) as connection:
        with Bayes(connection) as bayes:
            model = bayes.model("small")
            model.train_many([("zebra", "ham")])
            model.train("yak", "ham")
            assert model.classify_many(["zebra", "yak"]) == ["ham", "ham"]
        assert db.contents("small") == before
        connection.rollback()
        assert model.classify("zebra") is None


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "_MAX_BATCH_SIZE", 1_000_000)


@pytest.mark.usefixtures("small_batches")
def test_train_many_streams_and_skips_missing_values(bayes):
    model = bayes.create_model("m")
    assert model.train_many((f"w{n % 9}", n % 2) for n in range(10_002)) == 10_002
    assert model.train_many([(None, 0), ("a", None), (("a", "b"), 0), ("100% 'a' \\", 1)]) == 2
    assert model.labels() == {"0": 5002, "1": 5002}


def test_train_many_is_atomic(db, small):
    before = db.contents("small")
    with assert_sqlstate("22023"):
        small.train_many([("a", "x"), (["b"], "")])
    with pytest.raises(TypeError):
        small.train_many([("a", "x"), (["b"], "x"), (3, "x")])
    assert db.contents("small") == before


@pytest.mark.usefixtures("small_batches")
def test_classify_many_keeps_order(small):
    docs = ["cash", None, ["lunch"], [], "zebra", ("cash",)] + ["lunch", "cash"] * 5001
    expected = ["spam", None, "ham", None, None, "spam"] + ["ham", "spam"] * 5001
    assert small.classify_many(iter(docs)) == expected
    assert small.classify_many([]) == []
    assert small.classify_many(["cash", "cash cash"], min_probability=0.8) == [None, "spam"]
    assert small.classify_many(["cash"], among=["ham"]) == ["ham"]


def test_python_labels_are_stored_as_sql_text(bayes):
    model = bayes.create_model("m")
    for label in (True, 7, Enum("Mood", "glad").glad):
        model.train("a", label)
        assert model.probability("a", label) == approximate_value(1 / len(model.labels()))
    assert set(model.labels()) == {"true", "7", "glad"}
    with pytest.raises(TypeError):
        model.train("a", 1.5)
    with pytest.raises(TypeError):
        model.classify("a", among="glad")


def test_unknown_model_raises_on_empty_input(bayes):
    model = bayes.model("absent")
    empty = (lambda: model.train_many([]), lambda: model.classify_many([]))
    for call in (model.labels, model.tokens, model.describe, model.grants, *empty):
        with assert_sqlstate("42704"):
            call()


def test_every_public_function_has_method_with_same_parameters(db):
    functions = db.rows(
        """SELECT proname::text, coalesce(proargnames[:pronargs], '{}'), pronargs - pronargdefaults
           FROM pg_proc
           WHERE pronamespace = 'bayes'::regnamespace AND proname !~ '^_'"""
    )
    assert len(functions) > 35
    for name, arguments, required in functions:
        takes_model = arguments[:1] == ["model"] and name != "create_model"
        method = getattr(Model if takes_model else Bayes, name)
        # A Model's self stands for the argument model.
        parameters = list(inspect.signature(method).parameters.values())[not takes_model :]
        assert [parameter.name for parameter in parameters][takes_model:] == arguments[
            takes_model:
        ], name
        assert all(parameter.default is None for parameter in parameters[required:]), name
    for (view,) in db.rows("SELECT viewname FROM pg_views WHERE schemaname = 'bayes'"):
        assert view.startswith("_") or hasattr(Model, view) or hasattr(Bayes, view)


def test_errors_have_classes_and_sqlstates(db, bayes, small):
    unprivileged = Bayes(db.session(db.role()).connection).model("small")
    for error_class, sqlstate, call in (
        (pg_bayes.NotFound, "42704", lambda: bayes.model("absent").classify("a")),
        (pg_bayes.AlreadyExists, "42710", lambda: bayes.create_model("small")),
        (pg_bayes.BadArgument, "22023", lambda: small.train("a", "")),
        (pg_bayes.NotAllowed, "42501", lambda: unprivileged.classify("a")),
        (pg_bayes.PastLimit, "54000", lambda: small.train("a", "x" * 201)),
        (pg_bayes.WrongState, "55000", small.evaluate),
        (pg_bayes.NeverTrained, "P0002", lambda: small.untrain("a", "spam")),
    ):
        with pytest.raises(error_class) as caught:
            call()
        assert caught.value.sqlstate == sqlstate


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
DOCS = st.one_of(TEXT, st.lists(TEXT, max_size=3), st.sampled_from(["NULL", "{a}", "%s", "null"]))


def test_batch_calls_equal_single_calls(db, bayes):
    @settings(max_examples=25)
    @given(st.lists(st.tuples(DOCS, st.lists(TEXT.filter(bool), max_size=2)), max_size=6))
    def check(pairs):
        with db.connection.transaction(force_rollback=True):
            many, single = (bayes.create_model(name, multilabel=True) for name in "ab")
            assert many.train_many(pairs) == len(pairs)
            for pair in pairs:
                single.train(*pair)
            assert db.contents("a") == db.contents("b")
            docs = [doc for doc, _ in pairs]
            assert many.classify_many(docs) == list(map(single.classify, docs))

    check()


def test_train_many_needs_only_train_privilege_and_allows_nested_queries(db, small):
    role = db.role()
    db.run(f"REVOKE TEMPORARY ON DATABASE {db.name} FROM PUBLIC")
    small.grant_model(role, "train")
    session = db.session(role)
    pairs = ((session.value("SELECT 'yak'"), "ham") for _ in range(3))
    assert Bayes(session.connection).model("small").train_many(pairs) == 3
    assert [(row["role"], row["privilege"]) for row in small.grants()] == [(role, "train")]
    small.revoke_model(role, "train")
    assert small.grants() == []


def test_models_are_managed_by_name_or_reference(db, bayes, small):
    bayes.copy_model("small", "copy")
    copy = bayes.model("copy")
    copy.rename_model("twice")
    copy.merge_model("small")
    assert copy.labels() == {"ham": 4, "spam": 4}
    copy.decay(0.25)
    assert copy.labels() == {"ham": approximate_value(1), "spam": approximate_value(1)}
    assert copy.prune(2) == 6
    bayes.replace_model(model="twice", source="small")
    db.run("CREATE TABLE kept AS SELECT unnest(%s::jsonb[])", list(copy.export_model()))
    bayes.import_model("back", "TABLE kept")
    assert db.contents("back") == db.contents("small")
    copy.drop_model()
    assert [row["model"] for row in bayes.models()] == ["back", "small"]


def test_evaluation_calls_return_sql_rows(bayes, small):
    query = "VALUES ('cash', 'spam'), ('lunch', 'ham'), ('lunch menu', 'spam')"
    assert small.evaluate(query)["accuracy"] == approximate_value(2 / 3)
    assert [row["doc"] for row in small.suspects(query, top=1)] == ["lunch menu"]
    assert small.calibrate(query)["documents"] == 3
    for name in ("label_report", "confusion_matrix", "thresholds", "reliability"):
        expected = bayes.rows(f"SELECT * FROM bayes.{name}('small', %s)", [query])
        assert getattr(small, name)(query) == expected


def test_conditional_probability_takes_two_columns(bayes):
    result = bayes.conditional_probability([True, False, True, None], [True, True, False, True])
    assert (result["probability"], result["matches"], result["total"]) == (0.5, 1, 2)


def test_single_doc_is_rejected_as_collection(small):
    for call in (small.classify_many, small.recommend):
        for doc in ("refund", {"note": "refund"}):
            with pytest.raises(TypeError, match="takes a list"):
                call(doc)


@pytest.mark.parametrize("doc", [1.5, {"cash"}, b"cash", ["cash", 1.5]])
def test_invalid_doc_raises_type_error(small, doc):
    for call in (small.classify, lambda doc: small.classify_many([doc])):
        with pytest.raises(TypeError):
            call(doc)


def test_nan_is_missing_field(db, bayes):
    fields = {"a": "number", "b": "category", "c": "text"}
    nans, nulls = (bayes.create_model(name, fields=fields) for name in ("nans", "nulls"))
    for missing in (float("nan"), Decimal("nan")):
        for model, value in ((nans, missing), (nulls, None)):
            doc = {"a": value, "b": value, "c": "NaN é"}
            model.train(doc, "x")
            model.train_many([(doc, "y")])
    assert db.contents("nans") == db.contents("nulls")


def test_calls_work_behind_transaction_pooler(db, small):
    with (
        run_pooler(db) as dsn,
        Bayes.connect(dsn) as owned,
        psycopg.connect(dsn, autocommit=True) as connection,
    ):
        # Two open transactions make the pooler open both of its connections.
        with owned.connection.transaction(), connection.transaction():
            assert owned.rows("SELECT 1") == Bayes(connection).rows("SELECT 1")
        for model in [owned.model("small"), Bayes(connection).model("small")] * 12:
            assert model.train_many([("cash", "spam"), ("lunch", "ham")]) == 2
            assert model.classify("cash") == "spam"
            assert model.classify_many(["lunch"]) == ["ham"]


def test_repeated_call_is_prepared_on_direct_connection(db, small):
    for _ in range(6):
        small.classify("cash")
    assert db.value("SELECT count(*) FROM pg_prepared_statements WHERE statement ~ 'classify'") == 1


def test_query_scoring_calls_return_dicts(bayes, small):
    rows = small.classify_from("VALUES ('cash'), ('lunch')", among=["spam", "ham"])
    assert [(row["id"], row["label"]) for row in rows] == [("1", "spam"), ("2", "ham")]
    topics = bayes.create_model("topics", multilabel=True)
    topics.train_many([("a", ["x", "y"]), ("b", [])])
    assert topics.tags_from("SELECT 'a', 7 AS id", max_tags=1) == [{"id": "7", "tags": ["x"]}]


def test_refresh_engine_reports_current_bytecode(bayes):
    assert bayes.refresh_engine() is False


def test_query_scoring_methods_reject_docs(small):
    for method in small.classify_from, small.tags_from:
        with pytest.raises(TypeError, match="classify_many"):
            method(["cash"])
