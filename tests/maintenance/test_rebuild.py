"""`rebuild` and `check_model`."""

import pytest

from tests.helpers.attachments import (
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    create_table,
    list_problems,
)
from tests.helpers.database import assert_sqlstate
from tests.helpers.evaluation import generate_topic_corpus
from tests.helpers.reference import approximate_value

SETTINGS = "SELECT algorithm, alpha, prior FROM bayes.models"
WITH_MANUAL_QUERY = "SELECT body, team FROM t UNION ALL SELECT 'by hand', 'ham'"


def test_rebuild_changes_only_given_settings(db):
    attach_example_table(db)
    db.run("SELECT bayes.rebuild('m', alpha => 0.5)")
    db.run("SELECT bayes.rebuild('m', prior => 'uniform')")
    assert db.rows(SETTINGS) == [("multinomial", 0.5, "uniform")]
    db.run("DELETE FROM t WHERE id = 1")
    assert_model_equals_table(db)
    db.run("SELECT bayes.rebuild('m', algorithm => 'weighted')")
    db.run("DELETE FROM t WHERE id = 2; SELECT bayes.create_model('f')")
    db.run("SELECT bayes.train_from('f', 'SELECT body, team FROM t')")
    assert db.contents("m") == db.contents("f")


def test_rebuild_requires_force_to_discard_manual_training(db):
    attach_example_table(db)
    db.run("SELECT bayes.train('m', 'by hand', 'ham')")
    for query in (None, "SELECT body, team FROM t"):
        with assert_sqlstate("55000", "would lose 1 ", "force"):
            db.run("SELECT bayes.rebuild('m', %s)", query)
    db.run("SELECT bayes.rebuild('m', %s)", WITH_MANUAL_QUERY)
    db.run("DELETE FROM t WHERE id = 1")
    assert_model_equals_table(db, WITH_MANUAL_QUERY)
    db.run("SELECT bayes.rebuild('m', force => true)")
    assert_model_equals_table(db)


def test_rebuild_requires_force_to_discard_manual_weights(db):
    db.run("SELECT bayes.create_model('m'), bayes.train('m', 'cash', 'spam', 0.3)")
    with assert_sqlstate("55000", "would lose 1 ", "weights"):
        db.run("SELECT bayes.rebuild('m', %s)", "SELECT 'cash', 'spam'")
    db.run("SELECT bayes.rebuild('m', %s)", "SELECT 'cash', 'spam', 0.3 AS weight")
    assert db.value("SELECT documents FROM bayes.models") == approximate_value(0.3)


@pytest.mark.parametrize(
    "condition", ["bayes.classify('m', body) IS NOT NULL", "nextval('calls') <= 4"]
)
def test_query_runs_once_and_sees_old_model(db, condition):
    attach_example_table(db)
    db.run("SELECT bayes.detach('m', 't'); CREATE SEQUENCE calls")
    before = db.contents("m")
    db.run("SELECT bayes.rebuild('m', %s)", f"SELECT body, team FROM t WHERE {condition}")
    assert db.contents("m") == before


def test_detached_training_stays_manual_under_prediction_only_attachment(db):
    attach_example_table(db)
    db.run("SELECT bayes.detach('m', 't'), bayes.attach('m', 't', 'body', predict_into => 'note')")
    with assert_sqlstate("55000", "would lose 4 "):
        db.run("SELECT bayes.rebuild('m')")
    db.run("SELECT bayes.untrain('m', 'cash prize', 'spam')")


def test_readers_see_old_model_until_rebuild_commits(db):
    attach_example_table(db)
    reader = db.session()
    reader.run("SET lock_timeout = '1ms'")
    query = "SELECT bayes.probability('m', 'cash', 'spam') FROM t LIMIT 1"
    db.run("BEGIN; SELECT bayes.rebuild('m', alpha => 2)")
    assert reader.value(query) == approximate_value(0.75)
    assert list_problems(reader) == []
    db.run("COMMIT")
    assert reader.value(query) == approximate_value(2 / 3)


@pytest.mark.parametrize(
    ("corrupting_statement", "problem"),
    [
        ("ALTER TABLE t2 DISABLE TRIGGER bayes_1_update", "on public.t2 is missing or disabled"),
        ("DROP TRIGGER zz_bayes_1_truncate ON t0", "on public.t0 is missing or disabled"),
        ("SELECT bayes.compact('m'); DELETE FROM bayes._counts", "do not match the ledger"),
    ],
)
def test_check_model_reports_corruption(db, corrupting_statement, problem):
    attach_example_table(db, "partitioned")
    db.run(corrupting_statement)
    assert problem in list_problems(db.session())[0]


@pytest.mark.parametrize("call", ["rebuild('m'", "tune('m'", "replace_model('m', 'source'"])
@pytest.mark.parametrize(
    ("setup", "message"),
    [("decay('m', 0.5)", "its decay"), ("train('m', 'a', 'b')", "1 documents")],
)
def test_decay_and_manual_training_are_lost_only_with_force(db, call, setup, message):
    attach_topic_table(db)
    db.run(f"SELECT bayes.create_model('source'), bayes.{setup}")
    before = db.contents("m")
    with assert_sqlstate("55000", message, "force"):
        db.run(f"SELECT bayes.{call})")
    assert db.contents("m") == before
    db.run(f"SELECT bayes.{call}, force => true)")
    assert db.value("SELECT documents FROM bayes.models WHERE model = 'm'") == 200
    assert list_problems(db) == []


def attach_topic_table(db):
    create_table(db)
    insert = "INSERT INTO t (body, team) VALUES (%s, %s)"
    db.connection.cursor().executemany(insert, generate_topic_corpus(1, 200))
    attach_table(db)


def test_rebuild_keeps_calibration_or_refits_it_for_new_settings(db):
    attach_topic_table(db)
    probability_query = "SELECT bayes.probability('m', 'art1 law2', 'art')"
    uncalibrated = db.value(probability_query)
    db.run("SELECT bayes.calibrate('m')")
    calibrated = db.value(probability_query)
    db.run("SELECT bayes.rebuild('m')")
    assert db.value(probability_query) == calibrated != uncalibrated
    db.run("SELECT bayes.rebuild('m', algorithm => 'complement')")
    assert db.value("SELECT calibrated FROM bayes.models")
    assert db.value("SELECT log_loss_before = log_loss_after FROM bayes.calibrate('m')")


def test_tune_without_apply_only_reports(db):
    attach_topic_table(db)
    db.run("SELECT bayes.train('m', 'manual text', 'art')")
    before = db.rows("TABLE bayes.models")
    db.run("SET default_transaction_read_only = on")
    assert (
        db.value("SELECT count(*) FILTER (WHERE chosen) FROM bayes.tune('m', apply => false)") == 1
    )
    assert db.rows("TABLE bayes.models") == before
