"""One real server for each test process, and a new database with pg_bayes for each test."""

import itertools
import signal

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from pytest_postgresql import factories
from pytest_postgresql.janitor import DatabaseJanitor

from pg_bayes import Bayes
from pg_bayes.installation.installer import install
from pg_bayes.server import SUPERUSER, find_bin_dir, run_temporary_server
from tests.helpers.database import Database
from tests.helpers.installation import create_empty_database
from tests.helpers.servers import run_server_with_extension

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and the subprocesses of tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_database_numbers = itertools.count()


def _install_template(**address):
    address.pop("autocommit", None)
    with psycopg.connect(**address) as connection:
        install(connection)


@pytest.fixture(scope="session")
def server(pytestconfig):
    # pytest-postgresql cannot start a server as root, so it is pointed at ours.
    with run_temporary_server({"fsync": "off", "max_prepared_transactions": "4"}) as running_server:
        pytestconfig.option.postgresql_host = str(running_server.directory)
        yield running_server


template = factories.postgresql_noproc(port=5432, user=SUPERUSER, load=[_install_template])


@pytest.fixture
def db(server, request):
    """A new database with pg_bayes. Roles are server-wide, so create them with `db.role`."""
    template_database = request.getfixturevalue("template")
    name = f"test_{next(_database_numbers)}"
    janitor = DatabaseJanitor(
        user=template_database.user,
        host=template_database.host,
        port=template_database.port,
        dbname=name,
        template_dbname=template_database.template_dbname,
    )
    with janitor, Database(server, name) as database:
        yield database


@pytest.fixture(scope="session")
def extension_installation():
    with run_server_with_extension(find_bin_dir()) as server_and_directory:
        yield server_and_directory


@pytest.fixture
def extension_server(extension_installation):
    """A second server, which has the files for CREATE EXTENSION."""
    return extension_installation[0]


@pytest.fixture
def extension_directory(extension_installation):
    """The extension files of `extension_server`. A test that changes them must restore them."""
    return extension_installation[1]


@pytest.fixture
def empty_db(extension_server):
    """A new database on `extension_server`, without pg_bayes."""
    with create_empty_database(extension_server) as database:
        yield database


@pytest.fixture
def bayes(db):
    return Bayes(db.connection)


@pytest.fixture
def small(bayes):
    """A multinomial model named `small`, in which P(spam | cash) is 0.75."""
    model = bayes.create_model("small", "multinomial")
    for doc in ("win cash now", "cash prize"):
        model.train(doc, "spam")
    for doc in ("team lunch today", "lunch menu"):
        model.train(doc, "ham")
    return model
