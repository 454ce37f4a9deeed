"""Creates remote databases, and compares a published model with the engine's."""

import time
from contextlib import contextmanager

import pytest

from pg_bayes import Bayes
from pg_bayes.client.values import to_doc
from tests.helpers.database import Session


@contextmanager
def create_remote_database(db, options=""):
    """Yield a session of a new database's owner, with the attributes `dsn`, `name` and `bayes`."""
    owner = db.role()
    name = f"remote_{owner}"
    db.run(f"CREATE DATABASE {name} OWNER {owner} TEMPLATE template0 {options}")
    session = Session(db.server.dsn(name, owner))
    session.dsn, session.name, session.owner = db.server.dsn(name, owner), name, owner
    session.bayes = Bayes(session.connection)
    try:
        yield session
    finally:
        session.connection.close()
        db.run(f"DROP DATABASE {name} WITH (FORCE)")


def assert_same_results(model, published, doc):
    """Assert that the published model has the engine's tokens, scores and explanation for `doc`."""
    assert published.tokenize(doc) == model.tokenize(doc), ascii(doc)
    expected, actual = (
        {row[0]: row[1:] for row in each.bayes.call("scores", each.name, to_doc(doc))}
        for each in (model, published)
    )
    assert actual == {label: pytest.approx(row, abs=1e-5) for label, row in expected.items()}
    scores = sorted([log_score for _, log_score in expected.values()], reverse=True)
    if len(scores) < 2 or not scores[0] - scores[1] < 1e-5:
        assert published.classify(doc) == model.classify(doc)
        assert published.classify(doc, 0.61) == model.classify(doc, 0.61)
    else:
        assert (published.classify(doc) is None) == (model.classify(doc) is None)
    pair = [*expected, None, None][:2]
    assert dict(published.explain(doc, *pair)) == pytest.approx(
        dict(model.explain(doc, *pair)), abs=1e-5
    )


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met within the timeout"
        time.sleep(0.05)
