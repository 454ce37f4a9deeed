"""The batch calls return what the row path returns."""

import psycopg
import pytest

from tests.helpers.database import assert_sqlstate
from tests.helpers.evaluation import create_trained_model, generate_topic_corpus, load_examples
from tests.helpers.model_configs import MODEL_CONFIGS

BATCH = "SELECT * FROM bayes.classify_from('m', 'SELECT doc, id FROM examples ORDER BY id', %s, %s)"
ROWS = """
SELECT id::text, bayes.classify('m', doc, %s, %s), (
    SELECT probability FROM bayes.scores('m', doc, %s, 1)
    WHERE bayes.classify('m', doc, among => %s) IS NOT NULL
) FROM examples ORDER BY examples.id"""
USES_ARRAYS = """
CREATE FUNCTION uses_arrays() RETURNS boolean LANGUAGE plpython3u AS $$
return any(model.batch_scorers for api in GD.values() for model in api.session.models.values())$$"""


def import_numpy(session):
    """A small batch uses arrays only once the connection has paid for the import."""
    session.run("DO LANGUAGE plpython3u $$ import numpy $$")


def assert_batch_equals_rows(session, min_probability=None, among=None):
    actual = session.rows(BATCH, min_probability, among)
    expected = session.rows(ROWS, min_probability, among, among, among)
    assert [row[:2] for row in actual] == [row[:2] for row in expected]
    assert [row[2] for row in actual] == pytest.approx([row[2] for row in expected], abs=1e-6)


@pytest.mark.parametrize("config", MODEL_CONFIGS, ids=str)
def test_batch_equals_rows_with_pending_deltas_and_tiny_cache(db, bayes, config):
    model, examples = config.create(bayes), config.examples(1, 90)
    model.train_many(examples[:70])
    model.compact()
    model.train_many(examples[70:])
    model.untrain(*examples[0])
    load_examples(db, config.examples(2, 150))
    db.run("INSERT INTO examples (id) VALUES (-1), (1000)")
    import_numpy(db)
    assert_batch_equals_rows(db)
    db.run(USES_ARRAYS)
    assert db.value("SELECT uses_arrays()")
    assert_batch_equals_rows(db, 0.5, ["c", "a"])
    if config.settings.get("multilabel"):
        for limits in (0.5, 0, None), (0.2, 0, 2), (0.99, 1, None):
            query = "SELECT doc, id FROM examples ORDER BY id"
            actual = db.rows("SELECT * FROM bayes.tags_from('m', %s, %s, %s, %s)", query, *limits)
            expected = (
                "SELECT id::text, bayes.tags('m', doc, %s, %s, %s) FROM examples e ORDER BY e.id"
            )
            assert actual == db.rows(expected, *limits)
    expected = db.rows(BATCH, None, None)
    db.run("SET bayes.cache_size = '1kB'")
    actual = db.rows(BATCH, None, None)
    assert [row[:2] for row in actual] == [row[:2] for row in expected]
    assert [row[2] for row in actual] == pytest.approx([row[2] for row in expected], abs=1e-6)


def test_ties_and_exact_thresholds_follow_classify(db, bayes):
    model = bayes.create_model("m", "multinomial")
    model.train_many([("win cash now", "spam"), ("cash prize", "spam")])
    model.train_many([("team lunch today", "ham"), ("lunch menu", "ham")])
    load_examples(db, [(doc, "ham") for doc in ("cash", "cash lunch", "lunch cash win team")] * 30)
    import_numpy(db)
    for min_probability in None, 0.5, 0.75, model.probability("cash", "spam"):
        assert_batch_equals_rows(db, min_probability)


def test_model_larger_than_cache_spills_and_gives_same_results(db, bayes):
    db.run(
        """CREATE TABLE examples AS
           SELECT n / 40 AS id, string_agg(md5(n::text), ' ') AS doc, (n / 40 % 7)::text AS label
           FROM generate_series(1, 80000) AS n GROUP BY n / 40"""
    )
    bayes.create_model("m").train_from("SELECT doc, label FROM examples")
    session = db.session()
    session.run("SET bayes.cache_size = '3MB'; SET max_parallel_workers_per_gather = 0")
    import_numpy(session)
    for _ in range(2):
        assert_batch_equals_rows(session)
    assert session.rows("SELECT label FROM examples ORDER BY id") == [
        row[1:2] for row in session.rows(BATCH, None, None)
    ]
    session.run("""DO LANGUAGE plpython3u $$
(model,) = [model for api in GD.values() for model in api.session.models.values()]
assert model.batch_scorers[""].formula.arrays.is_spilled
assert not isinstance(model.scopes[""].pages, dict)$$""")


def test_ids_default_to_row_numbers_across_batches(db, small):
    query = "SELECT repeat('cash ', 100) FROM generate_series(1, 15000)"
    rows = db.rows("SELECT id, label FROM bayes.classify_from('small', %s)", query)
    assert rows == [(str(number), "spam") for number in range(1, 15001)]
    id_first = "SELECT 7 AS id, 'lunch' AS body"
    assert db.rows("SELECT id, label FROM bayes.classify_from('small', %s)", id_first) == [
        ("7", "ham")
    ]


def test_null_documents_and_empty_input(db, small):
    many = "SELECT * FROM bayes.classify_many('small', %s::text[], %s)"
    assert db.rows(many, ["cash", None, "zebra"], 0.8) == [
        (1, None, pytest.approx(0.75)),
        (2, None, None),
        (3, None, None),
    ]
    assert db.rows(many, [], None) == db.rows(many, None, None) == []
    assert db.rows("SELECT * FROM bayes.classify_from('small', 'SELECT ''x'' WHERE false')") == []
    assert db.rows("SELECT label FROM bayes.classify_many('small', '{cash,lunch}')") == [
        ("spam",),
        ("ham",),
    ]


def test_classify_many_takes_rows_and_json(db, bayes):
    model = bayes.create_model("m", fields={"note": "text"})
    model.train_many([({"note": "cash"}, "spam"), ({"note": "lunch"}, "ham")])
    db.run("CREATE TABLE t AS SELECT unnest(ARRAY['lunch', 'cash']) AS note")
    for element in "t", "to_jsonb(t)":
        query = f"SELECT label FROM bayes.classify_many('m', (SELECT array_agg({element}) FROM t))"
        assert db.rows(query) == [("ham",), ("spam",)]


@pytest.mark.parametrize(
    ("call", "sqlstate", "message"),
    [
        ("classify_from('smal', 'SELECT ''a''')", "42704", "does not exist"),
        ("classify_from('small', 'SELECT 1')", "22023", "cannot be of type integer"),
        ("classify_from('small', 'SELECT ''a'' AS a, 1 AS b')", "22023", "columns (a, b)"),
        ("classify_from('small', 'DELETE FROM t')", "22023", "not a SELECT"),
        ("classify_from('small', 'SELECT ''a''', 2)", "22023", "min_probability"),
        ("classify_from('small', 'SELECT ''a''', among => '{eggs}')", "42704", "no label"),
        ("classify_from('small', 'SELECT repeat(''a'', 17000000)')", "54000", "16 MB"),
        ("tags_from('small', 'SELECT ''a''')", "22023", "multi-label"),
        ("classify_many('small', ARRAY[['a']])", "22023", "several dimensions"),
    ],
)
def test_invalid_arguments_are_rejected(db, small, call, sqlstate, message):
    with assert_sqlstate(sqlstate, message):
        db.run(f"SELECT * FROM bayes.{call}")


def test_classify_from_only_reads_and_can_be_cancelled(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 200))
    expected = db.rows(BATCH, None, None)
    db.run("SET default_transaction_read_only = on; SET statement_timeout = 400")
    endless = "SELECT 'w1 art' || generate_series(1, 1e9)"
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.run("SELECT count(*) FROM bayes.classify_from('m', %s)", endless)
    db.run("RESET statement_timeout")
    assert [row[:2] for row in db.rows(BATCH, None, None)] == [row[:2] for row in expected]


def test_batch_path_starts_no_threads(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 50))
    db.run("SELECT bayes.evaluate('m', 'SELECT doc, label FROM examples')")
    db.run("""DO LANGUAGE plpython3u $$
import os, sys
assert "numpy" in sys.modules
assert not os.path.exists("/proc/self/task") or len(os.listdir("/proc/self/task")) == 1$$""")
