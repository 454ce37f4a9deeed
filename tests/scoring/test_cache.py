"""Scores do not depend on the cache's state or size, and its memory is bounded."""

from pathlib import Path

import psycopg
import pytest

from tests.helpers.reference import (
    ALGORITHMS,
    ReferenceModel,
    approximate_value,
    create_examples_table,
    generate_corpus,
)

SCORING_QUERY = """SELECT id, bayes.classify('m', doc), bayes.probability('m', doc, 'label0')
             FROM unseen"""
EXAMPLES = generate_corpus(1500, words=5000)


@pytest.fixture(params=ALGORITHMS)
def expected_rows(request, db, bayes):
    """The rows of SCORING_QUERY with a warm cache, for a model with pages and pending deltas."""
    model = bayes.create_model("m", request.param)
    model.train_many(EXAMPLES[:-20])
    model.train_many(EXAMPLES[-20:])
    unseen = generate_corpus(200, words=6000, seed=1)
    create_examples_table(db, "unseen", unseen)
    rows = sorted(db.rows(SCORING_QUERY))
    expected = ReferenceModel(EXAMPLES, request.param)
    assert [row[2] for row in rows] == approximate_value(
        [expected.scores(doc)["label0"] for doc, _ in unseen]
    )
    return rows


def force_parallel_plan(session):
    session.run("ALTER TABLE unseen SET (parallel_workers = 2)")
    for setting in ("setup_cost", "tuple_cost", "leader_participation"):
        session.run(f"SET parallel_{setting} = 0")
    plan = session.value("EXPLAIN (ANALYZE, FORMAT JSON) " + SCORING_QUERY)[0]["Plan"]
    assert plan["Workers Launched"] > 0


def test_parallel_workers_return_same_results(db, expected_rows):
    force_parallel_plan(db)
    assert sorted(db.rows(SCORING_QUERY)) == expected_rows


def test_parallel_workers_see_training_of_their_transaction(db, expected_rows):
    db.run("BEGIN")
    db.run("SELECT bayes.train('m', doc, 'label0') FROM unseen")
    serial = sorted(db.rows(SCORING_QUERY))
    force_parallel_plan(db)
    assert sorted(db.rows(SCORING_QUERY)) == serial != expected_rows


def test_cold_read_only_transaction_returns_same_results(db, expected_rows):
    cold_session = db.session()
    cold_session.run("BEGIN READ ONLY")
    assert sorted(cold_session.rows(SCORING_QUERY)) == expected_rows


def test_cache_smaller_than_model_returns_same_results(db, expected_rows):
    contents = db.contents("m")
    for size in ("0", "20kB", "150kB"):
        session = db.session()
        session.run(f"SET bayes.cache_size = '{size}'")
        assert sorted(session.rows(SCORING_QUERY)) == expected_rows
        assert session.contents("m") == contents


def test_models_that_evict_each_other_return_same_results(db, bayes):
    for n in range(8):
        bayes.create_model(f"m{n}").train_many([("cash", f"yes{n}"), ("lunch", "no")])
    db.run("SET bayes.cache_size = '60kB'")
    rows = db.rows("SELECT bayes.classify('m' || n % 8, 'cash') FROM generate_series(0, 79) AS n")
    assert rows == [(f"yes{n % 8}",) for n in range(80)]


def test_statement_cancelled_during_fetch_leaves_cache_consistent(db, expected_rows):
    session = db.session()
    session.run("SELECT bayes.classify('m', 'w1'); SET lock_timeout = '50ms'")
    # Simulates VACUUM FULL: the statement blocks when it fetches more pages.
    db.run("BEGIN; LOCK bayes._counts")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        session.run(SCORING_QUERY)
    db.run("ROLLBACK")
    assert session.contents("m") == db.contents("m")
    assert sorted(session.rows(SCORING_QUERY)) == expected_rows


needs_proc = pytest.mark.skipif(
    not Path("/proc/self/status").exists(), reason="needs Linux's /proc"
)


def read_rss_megabytes(session):
    status = Path(f"/proc/{session.connection.info.backend_pid}/status")
    return int(status.read_text().split("RssAnon:")[1].split()[0]) / 1024


@needs_proc
def test_evicted_models_release_memory(db):
    names = "FROM generate_series(1, %s) AS n, concat('m', n) AS name"
    doc = "(SELECT string_agg(md5(w::text), ' ') FROM generate_series(1, 5000) AS w)"
    db.run(f"SELECT bayes.create_model(name), bayes.train(name, {doc}, 'a') {names}", 40)
    session = db.session()
    session.run("SET bayes.cache_size = '4MB'")
    sizes = []
    for model_count in (4, 40):
        session.run(f"SELECT bayes.classify(name, 'word') {names}", model_count)
        sizes.append(read_rss_megabytes(session))
    assert sizes[1] - sizes[0] < 8


@needs_proc
def test_connection_memory_stays_near_cache_size(db, bayes):
    db.run(
        """CREATE TABLE wide AS
           SELECT string_agg(md5(n::text), ' ') AS doc, (n / 50 % 5)::text AS label
           FROM generate_series(1, 150000) AS n GROUP BY n / 50"""
    )
    bayes.create_model("m").train_from("TABLE wide")

    def measure_growth_megabytes(cache_size):
        session = db.session()
        session.run(f"SET bayes.cache_size = '{cache_size}'")
        session.run("SET max_parallel_workers_per_gather = 0; SET jit = off")
        sizes = []
        for rows in (2, 3001):
            query = f"""SELECT bool_and(bayes.classify('m', doc) IS NOT DISTINCT FROM label)
                        FROM (TABLE wide LIMIT {rows}) AS w"""
            assert session.value(query)
            sizes.append(read_rss_megabytes(session))
        return sizes[1] - sizes[0]

    assert measure_growth_megabytes("4MB") < 6
    assert measure_growth_megabytes("1GB") > 12
