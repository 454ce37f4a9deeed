"""Compaction keeps counts exact under long transactions, growth and concurrent training."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.helpers.reference import (
    ALGORITHMS,
    ReferenceModel,
    create_examples_table,
    generate_corpus,
)

PROBE_DOCS = [doc for doc, _ in generate_corpus(5, seed=9)]
ISOLATION_LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]


def count_pending_deltas(db):
    return db.value("SELECT pending FROM bayes.models WHERE model = 'm'")


@pytest.mark.parametrize("level", ISOLATION_LEVELS)
def test_thousands_of_training_calls_in_one_statement(db, bayes, level):
    examples = generate_corpus(2000)
    create_examples_table(db, "examples", examples)
    bayes.create_model("m")
    other = db.session()
    db.run(f"BEGIN ISOLATION LEVEL {level}")
    db.run("SELECT bayes.train('m', doc, label) FROM examples")
    ReferenceModel(examples).assert_matches(db, "m", PROBE_DOCS)
    db.run("SAVEPOINT s")
    db.run("SELECT bayes.untrain('m', doc, label) FROM examples WHERE id > 1500")
    ReferenceModel(examples[:1500]).assert_matches(db, "m", PROBE_DOCS)
    db.run("ROLLBACK TO s")
    ReferenceModel([]).assert_matches(other, "m", PROBE_DOCS)
    db.run("COMMIT")
    for session in (db, other):
        ReferenceModel(examples).assert_matches(session, "m", PROBE_DOCS)
    assert count_pending_deltas(db) == (2000 if level == "SERIALIZABLE" else 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_counts_stay_exact_as_model_grows_and_shrinks(db, bayes, algorithm):
    model = bayes.create_model("m", algorithm)
    examples = generate_corpus(1200, labels=5, words=20_000)
    create_examples_table(db, "examples", examples)
    size = 0
    for target_size in (3, 20, 25, 90, 1200, 40, 0, 60):
        change = model.train_from if target_size > size else model.untrain_from
        low, high = sorted((size, target_size))
        change(f"SELECT doc, label FROM examples WHERE id > {low} AND id <= {high}")
        size, expected = target_size, ReferenceModel(examples[:target_size], algorithm)
        for _ in ("pending", "compacted"):
            expected.assert_matches(db, "m", PROBE_DOCS)
            assert db.value("SELECT tokens FROM bayes.models") == len(expected.counts)
            model.compact()
        assert count_pending_deltas(db) == 0


def test_duplicate_documents_are_untrained_latest_first(db, bayes):
    model = bayes.create_model("m", "multinomial")
    db.run("BEGIN")
    db.run("SELECT bayes.train('m', 'a', 'x', n) FROM generate_series(1, 200) AS n")
    untrain = "SELECT bayes.untrain('m', 'a', 'x') FROM generate_series(1, 50)"
    db.run(f"{untrain}; SAVEPOINT s; {untrain}; ROLLBACK TO s; {untrain}")
    assert model.labels() == {"x": sum(range(101))}
    for weight in (1000, 2000):
        model.train("a", "x", weight)
    db.run(untrain)
    assert model.labels() == {"x": sum(range(53))}


def test_training_committed_after_compaction_is_not_lost(db, bayes):
    model, late_session = bayes.create_model("m"), db.session()
    late_session.run("BEGIN; SELECT bayes.train('m', 'w1', 'x')")
    for _ in range(2):
        model.train("w2", "y")
        assert model.compact() == 1
    late_session.run("SELECT bayes.train('m', 'w3', 'x'); COMMIT")
    assert model.compact() == 2
    ReferenceModel([("w1", "x"), ("w3", "x"), ("w2", "y"), ("w2", "y")]).assert_matches(
        db, "m", ["w1 w2"]
    )


@pytest.mark.parametrize("level", ISOLATION_LEVELS)
def test_overlapping_training_transactions_neither_block_nor_fail(db, bayes, level):
    bayes.create_model("m")
    examples = generate_corpus(600)
    create_examples_table(db, "examples", examples)
    sessions = [db.session(), db.session()]
    for session in sessions:
        session.run(f"SET lock_timeout = '5s'; BEGIN ISOLATION LEVEL {level}")
    for iteration in range(4):
        sessions[iteration % 2].run(
            f"SELECT bayes.train('m', doc, label) FROM examples WHERE id % 4 = {iteration}"
        )
    for session in sessions:
        session.run("COMMIT")
    ReferenceModel(examples).assert_matches(db, "m", PROBE_DOCS)


def test_concurrent_training_equals_committed_examples(db, bayes):
    bayes.create_model("m", "multinomial")

    def train_in_session(seed):
        session, committed = db.session(), []
        for index, example in enumerate(generate_corpus(150, words=2000, seed=seed)):
            session.run(f"BEGIN ISOLATION LEVEL {ISOLATION_LEVELS[seed % 2]}")
            session.run("SELECT bayes.train('m', %s, %s)", *example)
            if index % 11 == 0:
                session.run("SELECT bayes.compact('m'), bayes.classify('m', 'w1')")
            session.run("COMMIT" if index % 7 else "ROLLBACK")
            committed += [example] if index % 7 else []
        return committed

    with ThreadPoolExecutor(4) as pool:
        committed = [
            example
            for session_examples in pool.map(train_in_session, range(4))
            for example in session_examples
        ]
    ReferenceModel(committed, "multinomial").assert_matches(db, "m", PROBE_DOCS)


def test_training_model_dropped_since_snapshot_fails(db, bayes, small):
    late_session = db.session()
    late_session.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    bayes.drop_model("small")
    assert late_session.value("SELECT bayes.classify('small', 'cash')") == "spam"
    with pytest.raises(psycopg.errors.SerializationFailure):
        late_session.run("SELECT bayes.train('small', 'cash', 'ham')")
