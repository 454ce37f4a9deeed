"""The cache stays current although a snapshot does not identify its own transaction's writes."""

import pytest

from tests.helpers.database import assert_sqlstate

# Rows after the first are scored from the cache alone.
CLASSIFY_QUERY = """SELECT array_agg(DISTINCT bayes.classify('small', doc))
         FROM unnest(ARRAY['cash', 'cash', 'cash']) AS doc"""
TRAIN_AS_HAM = "bayes.train('small', 'cash', 'ham', 50)"

pytestmark = pytest.mark.usefixtures("small")


def classify_cash(session):
    (label,) = session.value(CLASSIFY_QUERY)
    return label


def test_other_connection_sees_training_after_commit(db):
    other = db.session()
    for end_command, label in (("ROLLBACK", "spam"), ("COMMIT", "ham")):
        db.run(f"BEGIN; SELECT {TRAIN_AS_HAM}")
        assert (classify_cash(db), classify_cash(other)) == ("ham", "spam")
        db.run(end_command)
        assert (classify_cash(db), classify_cash(other)) == (label, label)


def test_other_connection_sees_dropped_and_recreated_model(db, bayes):
    other = db.session()
    for end_command, label in (("ROLLBACK", "spam"), ("COMMIT", "money")):
        db.run("BEGIN")
        bayes.drop_model("small")
        bayes.create_model("small").train_many([("cash", "money"), ("lunch", "food")])
        assert (classify_cash(db), classify_cash(other)) == ("money", "spam")
        db.run(end_command)
        assert (classify_cash(db), classify_cash(other)) == (label, label)
    bayes.drop_model("small")
    with assert_sqlstate("42704"):
        classify_cash(other)


def test_reset_all_does_not_hide_writes(db):
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT s")
    assert classify_cash(db) == "spam"
    db.run(f"SELECT {TRAIN_AS_HAM}; RESET ALL")
    assert classify_cash(db) == "ham"
    db.run("ROLLBACK TO s")
    assert classify_cash(db) == "spam"


def test_statements_in_one_query_string_see_earlier_writes(db):
    cursor = db.run(
        f"""BEGIN; {CLASSIFY_QUERY}; SAVEPOINT s; SELECT {TRAIN_AS_HAM}; {CLASSIFY_QUERY};
            ROLLBACK TO s; {CLASSIFY_QUERY}; END"""
    )
    results = []
    while cursor.nextset():
        results += cursor.fetchall() if cursor.description else []
    assert results == [(["spam"],), ("",), (["ham"],), (["spam"],)]


def test_statement_does_not_see_its_own_training(db):
    rows = db.rows(
        f"SELECT {TRAIN_AS_HAM}, bayes.classify('small', 'cash') FROM generate_series(1, 300)"
    )
    assert {label for _, label in rows} == {"spam"}
    assert classify_cash(db) == "ham"


def test_procedure_sees_its_own_commits_and_rollbacks(db):
    db.run(
        f"""CREATE PROCEDURE train_as_ham(INOUT results text[]) LANGUAGE plpgsql AS $$
            BEGIN
                FOR iteration IN 1..2 LOOP
                    results := results || bayes.classify('small', 'cash');
                    PERFORM {TRAIN_AS_HAM};
                    results := results || bayes.classify('small', 'cash');
                    IF iteration = 1 THEN ROLLBACK; ELSE COMMIT; END IF;
                    results := results || bayes.classify('small', 'cash');
                END LOOP;
            END $$"""
    )
    assert db.value("CALL train_as_ham('{}')") == ["spam", "ham", "spam", "spam", "ham", "ham"]


def test_held_cursor_keeps_snapshot_after_commit(db):
    db.run("BEGIN")
    db.run(
        """DECLARE old CURSOR WITH HOLD FOR
           SELECT bayes.classify('small', 'cash ' || n) FROM generate_series(1, 6) AS n"""
    )
    assert db.rows("FETCH 2 old") == [("spam",)] * 2
    db.run(f"SELECT {TRAIN_AS_HAM}, bayes.compact('small')")
    assert (classify_cash(db), db.value("FETCH old"), classify_cash(db)) == ("ham", "spam", "ham")
    db.run("COMMIT")
    assert db.rows("FETCH ALL old") == [("spam",)] * 3
    assert classify_cash(db) == "ham"


def test_one_query_string_reads_old_cursor_and_new_training(db):
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    db.run(
        """DECLARE old CURSOR FOR
           SELECT bayes.classify('small', 'cash ' || n) FROM generate_series(1, 6) AS n"""
    )
    db.run(f"SELECT {TRAIN_AS_HAM}")
    cursor = db.run(f"FETCH old; {CLASSIFY_QUERY}; FETCH old; {CLASSIFY_QUERY}")
    results = [cursor.fetchone()[0]]
    while cursor.nextset():
        results.append(cursor.fetchone()[0])
    assert results == ["spam", ["ham"], "spam", ["ham"]]


def test_prepared_transaction_is_visible_after_commit(db, small):
    db.run(f"BEGIN; SELECT {TRAIN_AS_HAM}")
    assert classify_cash(db) == "ham"
    db.run("PREPARE TRANSACTION 'train_as_ham'")
    try:
        assert classify_cash(db) == "spam"
        small.compact()
    finally:
        db.session().run("COMMIT PREPARED 'train_as_ham'")
    assert classify_cash(db) == "ham"
