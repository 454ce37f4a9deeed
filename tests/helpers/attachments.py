"""Helpers for the tests of attached tables."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

COLUMNS = """id integer, body text, team text, part integer DEFAULT 0, ok boolean DEFAULT true,
             weight float8 DEFAULT 1, suggested text, confidence float8, note text"""
TABLE_LAYOUTS = ("plain", "partitioned")
INSERT_EXAMPLES = """INSERT INTO t (id, body, team, part) VALUES
    (1, 'win cash now', 'spam', 0), (2, 'cash prize', 'spam', 1),
    (3, 'team lunch today', 'ham', 2), (4, 'lunch menu', 'ham', 0)"""


def create_table(session, layout="plain", columns=COLUMNS):
    """Create the table `t`. If partitioned, `part` 0, 1 and 2 go to t0, and to nested t1 and t2."""
    if layout == "plain":
        session.run(f"CREATE TABLE t ({columns})")
        return
    session.run(
        f"""CREATE TABLE t ({columns}) PARTITION BY LIST (part);
            CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0);
            CREATE TABLE nest PARTITION OF t FOR VALUES IN (1, 2) PARTITION BY LIST (part);
            CREATE TABLE t1 PARTITION OF nest FOR VALUES IN (1);
            CREATE TABLE t2 PARTITION OF nest FOR VALUES IN (2)"""
    )


def attach_table(session, options="", model="m", table="t"):
    session.run("SELECT bayes.create_model(%s, 'multinomial', if_not_exists => true)", model)
    session.run(
        f"SELECT bayes.attach(%s, %s, 'body', 'team' {options and ','} {options})", model, table
    )


def attach_example_table(session, layout="plain", options=""):
    """Attach the model `m` to a new table `t` of four rows, so that P(spam | cash) is 0.75."""
    create_table(session, layout)
    session.run(INSERT_EXAMPLES)
    attach_table(session, options)


def train_from_scratch(session, query):
    with session.connection.transaction(force_rollback=True):
        session.run("SELECT bayes.create_model('from_scratch', 'multinomial')")
        session.run("SELECT bayes.train_from('from_scratch', %s)", query)
        return session.contents("from_scratch")


def list_problems(session, model="m"):
    return [row[0] for row in session.rows("SELECT problem FROM bayes.check_model(%s)", model)]


def assert_model_equals_table(session, query="SELECT body, team FROM t", model="m"):
    actual, expected = session.contents(model), train_from_scratch(session, query)
    assert actual == expected, f"{model} has {actual}, and not {expected}"
    assert not list_problems(session, model), list_problems(session, model)


def list_triggers(session):
    return session.rows(
        """SELECT t.tgrelid::regclass::text, t.tgname FROM pg_trigger AS t
           JOIN pg_proc AS p ON p.oid = t.tgfoid JOIN pg_class AS c ON c.oid = t.tgrelid
           WHERE p.pronamespace = 'bayes'::regnamespace AND c.relnamespace <> p.pronamespace
           ORDER BY 1, 2"""
    )


def collect_warnings(session):
    """Return a list to which the message of each later warning in `session` is appended."""
    warnings = []

    def record_warning(notice):
        if notice.severity_nonlocalized == "WARNING":
            warnings.append(notice.message_primary)

    session.connection.add_notice_handler(record_warning)
    return warnings


def wait_until(session, condition, *arguments):
    deadline = time.monotonic() + 30
    while not session.value(f"SELECT {condition}", *arguments):
        assert time.monotonic() < deadline, f"timed out waiting for: {condition}"
        time.sleep(0.005)


@contextmanager
def run_until_blocked(db, statement):
    """Run `statement` in a new session. Yield its pid and future once it waits for a lock."""
    session = db.session()
    session.run("SET statement_timeout = '30s'")
    pid = session.connection.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(session.run, statement)
        wait_until(db, "pg_blocking_pids(%s) <> '{}'", pid)
        yield pid, future
