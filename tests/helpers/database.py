"""Database sessions for the tests, and an assertion on SQL errors."""

import itertools
from contextlib import contextmanager

import psycopg
import pytest

from pg_bayes.server import SUPERUSER

_role_numbers = itertools.count()


class Session:
    """A connection in autocommit mode."""

    def __init__(self, dsn):
        self.connection = psycopg.connect(dsn, autocommit=True, client_encoding="UTF8")

    def run(self, query, *arguments):
        return self.connection.execute(query, arguments or None)

    def rows(self, query, *arguments):
        return self.run(query, *arguments).fetchall()

    def value(self, query, *arguments):
        return self.rows(query, *arguments)[0][0]

    def contents(self, model):
        """Return the labels and counts of `model`. They are exact, so compare them with `==`."""
        return (
            sorted(self.rows("SELECT label, documents FROM bayes.labels WHERE model = %s", model)),
            sorted(
                self.rows("SELECT token, label, count FROM bayes.tokens WHERE model = %s", model)
            ),
        )


class Database(Session):
    """A superuser's session, which opens others and closes them all at the end."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.dsn = server.dsn(name)
        super().__init__(self.dsn)
        self.sessions = [self]

    def session(self, user=SUPERUSER):
        self.sessions.append(Session(self.server.dsn(self.name, user)))
        return self.sessions[-1]

    def role(self, may_create=False):
        """Create a role that can log in, and return its name."""
        name = f"role_{next(_role_numbers)}"
        self.run(f"CREATE ROLE {name} LOGIN")
        if may_create:
            self.run(f"GRANT CREATE ON DATABASE {self.name} TO {name}")
            self.run(f"GRANT CREATE ON SCHEMA public TO {name}")
        return name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for session in self.sessions:
            session.connection.close()


@contextmanager
def assert_sqlstate(sqlstate, message="", hint=""):
    """The block must raise this SQLSTATE, with a hint and without a Python traceback."""
    with pytest.raises(psycopg.Error) as exception_info:
        yield
    diagnostics = exception_info.value.diag
    assert diagnostics.sqlstate == sqlstate, str(exception_info.value)
    assert message in diagnostics.message_primary
    assert diagnostics.message_hint
    assert hint in diagnostics.message_hint
    assert "Traceback" not in str(exception_info.value)
