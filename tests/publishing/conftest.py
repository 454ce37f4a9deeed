"""A database with no extension and no engine, reached as a role that only owns it."""

import pytest

from tests.helpers.publishing import create_remote_database


@pytest.fixture
def remote(db):
    with create_remote_database(db) as session:
        yield session


@pytest.fixture(params=["C", "ICU"])
def localized_remote(db, request):
    if request.param == "ICU" and db.connection.info.server_version < 150000:
        pytest.skip("a database can have an ICU locale from PostgreSQL 15 on")
    # Turkish has its own rules for the case of i.
    options = "LOCALE_PROVIDER icu ICU_LOCALE 'tr'" if request.param == "ICU" else ""
    with create_remote_database(db, options) as session:
        yield session
