"""Argument validation: what calls accept, and that a rejected call changes nothing."""

import psycopg
import pytest

from tests.helpers.database import assert_sqlstate
from tests.helpers.reference import approximate_value

OVERSIZED_DOC = "repeat('é', 8 * 1024 * 1024 + 1)"
INVALID_WEIGHTS = ["0", "'NaN'", "'Infinity'", "'-Infinity'", "NULL"]
INVALID_DOCS = ["42", "true", "now()", "ARRAY[1]", "'a'::bytea", "ARRAY[['a'], ['b']]"]
INVALID_SETTINGS = [
    "algorithm => 'magic'",
    "algorithm => NULL",
    "prior => 'flat'",
    *[f"alpha => {alpha}" for alpha in ("0", "-1", "'NaN'", "'Infinity'")],
    *[
        f"tokenizer => '{tokenizer}'"
        for tokenizer in (
            "wrods",
            "",
            "{",
            "[]",
            '{"type": ["words"]}',
            '{"type": "words", "colour": 1}',
            '{"type": "words", "min_length": "2"}',
            '{"type": "words", "stop_words": "the"}',
            r'{"type": "words", "stop_words": ["\u0000"]}',
            r'{"type": "words", "stop_words": ["\ud800"]}',
            r'{"type": "\u0000"}',
        )
    ],
]
INVALID_QUERIES = [
    "",
    "DELETE FROM tickets",
    "tickets",
    "SELECT",
    "SELECT 'a'",
    "SELECT 1, 'x'",
    "SELECT 'a', 1.5",
    "SELECT 'a', 'x', 2",
    "SELECT 'a', 'x', 2 AS wieght",
    "SELECT 'a', 'x', 2 AS weight, 3 AS weight",
    "SELECT 'a', 'x', 'heavy' AS weight",
    "VALUES ('a', 'x'), ('b', '')",
    "SELECT 'a', 'x', n AS weight FROM generate_series(300, 0, -1) AS n",
]
INVALID_CALLS_BY_SQLSTATE = {
    "22023": [
        *[f"train('small', 'a', 'x', {weight})" for weight in INVALID_WEIGHTS],
        *[f"train('small', {doc}, 'x')" for doc in [*INVALID_DOCS, "NULL"]],
        *[f"{call}('small', {doc})" for doc in INVALID_DOCS for call in ("classify", "tokenize")],
        *[f"train('small', 'a', {label})" for label in ("''", "NULL", "1.5", "now()")],
        *[f"create_model('new', {setting})" for setting in INVALID_SETTINGS],
        *[f"train_from('small', $${query}$$)" for query in INVALID_QUERIES],
        "train_from('small', NULL)",
        "retrain('small', 'cash prize', 'ham', 0)",
        "retrain('small', 'cash prize', '')",
        "create_model('')",
        "create_model(NULL)",
        "classify(NULL, 'cash')",
        "classify('small', 'cash', 1.5)",
        "classify('small', 'cash', 'NaN')",
        "scores('small', 'cash', top => -1)",
    ],
    "42704": [
        "probability('small', 'cash', 'spma')",
        "classify('small', 'cash', among => '{spam,eggs}')",
        "scores('small', 'cash', among => '{spam,NULL}')",
    ],
    "42710": ["create_model('small')"],
    "54000": [
        "create_model(repeat('m', 201))",
        "train('small', 'a', repeat('x', 201))",
        f"train('small', {OVERSIZED_DOC}, 'x')",
        f"classify('small', {OVERSIZED_DOC})",
        "train_from('small', 'SELECT ''a'', n FROM generate_series(1, 10001) AS n')",
    ],
    "P0002": ["untrain_from('small', $$VALUES ('cash prize', 'spam'), ('cash prize', 'spam')$$)"],
}


@pytest.mark.parametrize("sqlstate", INVALID_CALLS_BY_SQLSTATE)
def test_invalid_arguments_are_rejected_and_change_nothing(db, small, sqlstate):
    before = db.contents("small"), db.rows("TABLE bayes.models")
    failures = {}
    for call in INVALID_CALLS_BY_SQLSTATE[sqlstate]:
        # A warm cache must reject what a cold one does.
        assert small.classify_many(["cash", "cash"]) == ["spam", "spam"]
        try:
            with assert_sqlstate(sqlstate):
                db.run(f"SELECT bayes.{call}")
        except (AssertionError, pytest.fail.Exception) as failure:
            failures[call] = str(failure)[:200]
    assert not failures
    assert (db.contents("small"), db.rows("TABLE bayes.models")) == before


def test_negative_weight_error_suggests_untrain(small):
    with assert_sqlstate("22023", "negative", "untrain"):
        small.train("cash", "spam", -1)


def test_invalid_cache_size_error_names_setting(db, small):
    db.run("SET bayes.cache_size = 'plenty'")
    with assert_sqlstate("22023", "bayes.cache_size"):
        db.run("SELECT bayes.classify('small', 'cash')")


def test_input_at_limits_is_accepted(db, bayes):
    model = bayes.create_model("é" * 200)
    db.run("SELECT bayes.train(%s, repeat('x', 16 * 1024 * 1024), repeat('é', 200))", model.name)
    model.train_from("SELECT 'w' || n, n FROM generate_series(1, 9999) AS n")
    model.retrain("w77", 77)
    assert model.classify_many(["w77", "w78"]) == ["77", "78"]
    with assert_sqlstate("54000", "labels"):
        model.train("a", "one too many")


def test_pending_labels_count_toward_limit(db, bayes):
    model = bayes.create_model("m")
    db.run("SET default_transaction_isolation = serializable")
    model.train_from("SELECT 'a', n FROM generate_series(1, 7000) AS n")
    with assert_sqlstate("54000", "labels"):
        model.train_from("SELECT 'a', -n FROM generate_series(1, 7000) AS n")


def test_every_text_type_is_accepted_as_document(db, small):
    db.run("CREATE EXTENSION citext")
    db.run("CREATE DOMAIN body AS text; CREATE DOMAIN bag AS text[]")
    before = db.contents("small")
    texts = [f"'Cash!'{cast}" for cast in ("", "::varchar(9)", "::char(9)", "::citext", "::body")]
    for doc in [*texts, "ARRAY['cash']", "'{cash,NULL}'::varchar[]", "'{cash}'::bag"]:
        query = f"SELECT bayes.classify('small', {doc}) FROM generate_series(1, 3)"
        assert db.rows(query) == [("spam",)] * 3
        assert db.value(f"SELECT bayes.probability('small', {doc}, 'spam')") == approximate_value(
            0.75
        )
        db.run(f"SELECT bayes.train('small', {doc}, 'ham')")
        db.run("SELECT bayes.train_from('small', %s)", f"SELECT {doc}, 'ham'")
        assert small.untrain_from("VALUES ('cash', 'ham'), ('cash', 'ham')") == 2
    assert db.contents("small") == before


def test_untyped_parameters_are_text(db, small):
    db.run("PREPARE train_document AS SELECT bayes.train($1, $2, $3)")
    db.run("PREPARE classify_document AS SELECT bayes.classify($1, $2)")
    db.run("EXECUTE train_document('small', 'zebra zebra', 'ham')")
    assert [db.value("EXECUTE classify_document('small', 'Zebra!')") for _ in range(7)] == [
        "ham"
    ] * 7


def test_integers_booleans_and_enums_are_accepted_as_labels(db, bayes):
    db.run("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN stars AS integer")
    model = bayes.create_model("m")
    labels_by_expression = {
        "7": "7",
        "8::int8": "8",
        "3::stars": "3",
        "true": "true",
        "'glad'::mood": "glad",
    }
    for label, stored in {**labels_by_expression, "'v'::varchar": "v"}.items():
        db.run(f"SELECT bayes.retrain('m', 'a', {label})")
        model.train_from(f"SELECT 'a', {label}")
        assert model.labels() == {stored: 2}
        assert db.value(f"SELECT bayes.probability('m', 'a', {label})") == 1
        db.run(f"SELECT bayes.untrain('m', 'a', {label})")
        assert model.labels() == {stored: 1}


@pytest.mark.parametrize(
    ("query", "documents", "labels"),
    [
        ("VALUES ('a', 'x'), (NULL, 'x'), ('b', NULL);\n", 1, {"x": 1}),
        ("-- why\n/* so */ (select 'a', 'x') -- done", 1, {"x": 1}),
        ("WITH w AS (SELECT 'a' AS label, '100%' AS doc) TABLE w", 1, {"100%": 1}),
        ("SELECT 'a', 'x', 9 AS id, 2.5 AS weight", 1, {"x": 2.5}),
        ("SELECT 'a' AS weight, 'x' AS id", 1, {"x": 1}),
        ("SELECT 'a', 'x' WHERE false", 0, {}),
        ("SELECT repeat('a', 999), 'x' FROM generate_series(1, 11000)", 11_000, {"x": 11_000}),
    ],
)
def test_train_from_accepts_query_forms(bayes, query, documents, labels):
    model = bayes.create_model("m")
    assert (model.train_from(query), model.labels()) == (documents, labels)


def test_query_runs_once(db, bayes):
    db.run("CREATE SEQUENCE calls")
    bayes.create_model("m").train_from("SELECT 'a', nextval('calls') FROM generate_series(1, 3)")
    assert db.value("SELECT currval('calls')") == 3


def test_query_that_fails_midway_trains_nothing(db, small):
    before = db.contents("small")
    with pytest.raises(psycopg.errors.DivisionByZero):
        small.train_from(
            "SELECT repeat('a', 999), 1 / (11000 - n) FROM generate_series(1, 11000) n"
        )
    assert db.contents("small") == before
