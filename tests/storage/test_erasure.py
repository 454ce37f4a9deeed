"""The tokens of an untrained document are gone from a dump when its transaction commits."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers.attachments import TABLE_LAYOUTS, assert_model_equals_table, attach_example_table

INSERT_SECRET = "INSERT INTO t (id, body, team) VALUES (9, 'cash zanzibar', 'quokka')"
DELETE_SECRET = "DELETE FROM t WHERE id = 9"


def is_in_dump(db, word="zanzibar"):
    command = [db.server.bin_dir / "pg_dump", "--data-only", "--schema=bayes", db.dsn]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return word in dump or word.encode().hex() in dump


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("is_compacted", [False, True])
def test_removed_text_is_erased_at_commit(db, layout, is_compacted):
    attach_example_table(db, layout)
    for removal in (
        DELETE_SECRET,
        f"BEGIN ISOLATION LEVEL REPEATABLE READ; {DELETE_SECRET}; COMMIT",
        f"BEGIN; SET CONSTRAINTS ALL IMMEDIATE; DELETE FROM t WHERE id = 1; {DELETE_SECRET}; END",
        f"BEGIN; {DELETE_SECRET}; INSERT INTO t VALUES (10, 'other', 'ham'); COMMIT",
        "UPDATE t SET body = 'redacted', team = 'ham', id = 11 WHERE id = 9",
        "TRUNCATE t",
    ):
        db.run(INSERT_SECRET)
        if is_compacted:
            db.run("SELECT bayes.compact('m')")
        assert is_in_dump(db)
        db.run(removal)
        assert not is_in_dump(db), removal
        assert not is_in_dump(db, "quokka"), removal
        assert_model_equals_table(db)


def test_manual_untraining_erases_in_each_model(db, small):
    db.run("SELECT bayes.train('small', 'zanzibar', 'ham'), bayes.copy_model('small', 'other')")
    db.run("SELECT bayes.untrain(m, 'zanzibar', 'ham') FROM unnest('{small,other}'::text[]) AS m")
    assert not is_in_dump(db)


def test_relabelling_does_not_compact(db):
    attach_example_table(db)
    db.run("SELECT bayes.compact('m')")
    db.run("UPDATE t SET team = 'ham' WHERE id = 1")
    assert db.value("SELECT pending FROM bayes.models") > 0


@pytest.mark.parametrize("end_command", ["COMMIT", "ROLLBACK"])
def test_delete_does_not_wait_for_compactor_and_is_erased_after_it(db, end_command):
    attach_example_table(db)
    db.run(f"{INSERT_SECRET}; SET lock_timeout = '5s'")
    compactor = db.session()
    compactor.run("BEGIN; SELECT bayes.compact('m')")
    db.run(DELETE_SECRET)
    compactor.run(end_command)
    if end_command == "ROLLBACK":
        db.run("INSERT INTO t VALUES (10, 'other', 'ham')")
        db.run("DELETE FROM t WHERE id = 10")
    assert not is_in_dump(db)
    assert_model_equals_table(db)


def test_concurrent_deletes_and_inserts_stay_exact(db):
    attach_example_table(db)

    def write_rows(client):
        session = db.session()
        for row_id in range(100 * client, 100 * client + 60):
            session.run("INSERT INTO t VALUES (%s, %s, 'ham')", row_id, f"cash w{row_id}")
            if row_id % 3:
                session.run("DELETE FROM t WHERE id = %s", row_id)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_rows, range(1, 5)))
    assert_model_equals_table(db)
