"""Databases and exports that 0.1.0 wrote behave the same in this release.

tests/fixtures/README.md describes the data.
"""

import pytest

from pg_bayes.installation import bundle
from pg_bayes.installation.installer import install
from pg_bayes.server import find_bin_dir
from tests.helpers import released
from tests.helpers.attachments import list_problems
from tests.helpers.database import Database
from tests.helpers.installation import (
    INSTALL_METHODS,
    create_empty_database,
    read_catalog,
    run_psql_script,
)
from tests.helpers.maintenance import import_lines
from tests.helpers.servers import run_server_with_extension

EXPECTED = released.read_json_fixture("expected.json")
MODELS = EXPECTED["models"]
ATTACHED_MODELS = [model for model, description in MODELS.items() if "table" in description]


def approximate_floats(value, tolerance=1e-9):
    """Return the JSON `value` with each float replaced by a matcher with absolute `tolerance`."""
    match value:
        case dict():
            return {key: approximate_floats(item, tolerance) for key, item in value.items()}
        case list():
            return [approximate_floats(item, tolerance) for item in value]
        case float():
            return pytest.approx(value, abs=tolerance)
    return value


def assert_state_is_unchanged(session, model):
    state = released.observe_model(session, model, MODELS[model]["docs"])
    assert state == approximate_floats(MODELS[model]["state"]), model


def assert_untraining_empties_model(session, model, examples):
    for doc, label in examples:
        released.call_model_function(session, "untrain", model, doc, label)
    assert session.contents(model) == ([], []), model
    session.run("SELECT bayes.compact(%s)", model)
    sizes = session.rows(
        "SELECT labels, documents, tokens FROM bayes.models WHERE model = %s", model
    )
    assert sizes == [(0, 0, 0)], model


@pytest.fixture(scope="module")
def upgrade_server():
    """A server of this module's own, because the fixtures need roles with fixed names."""
    with run_server_with_extension(find_bin_dir()) as (server, _):
        with Database(server, "postgres") as admin:
            released.create_roles(admin)
        yield server


@pytest.fixture(scope="module", params=INSTALL_METHODS)
def install_method(request):
    return request.param


@pytest.fixture(scope="module")
def warm_db(upgrade_server, install_method):
    """The upgraded database, through a connection that used a model before the upgrade."""
    server = upgrade_server
    with create_empty_database(server) as database:
        if install_method == "extension":
            database.run("CREATE EXTENSION pg_bayes VERSION '0.1.0' CASCADE")
        run_psql_script(database, released.read_fixture(f"{install_method}.sql"))
        assert database.rows("TABLE bayes._version") == [("0001",)]
        assert_state_is_unchanged(database, "plain")
        if install_method == "extension":
            database.session().run("ALTER EXTENSION pg_bayes UPDATE")
        else:
            install(database.session().connection)
        yield database


@pytest.fixture
def upgraded_db(warm_db):
    """A new connection to the upgraded database, in a transaction that is rolled back."""
    with (
        Database(warm_db.server, warm_db.name) as database,
        database.connection.transaction(force_rollback=True),
    ):
        yield database


def test_upgrade_reaches_latest_revision(upgraded_db, install_method):
    revision, release = [*bundle.list_revisions().items()][-1]
    assert upgraded_db.rows("TABLE bayes._version") == [(revision,)]
    versions = upgraded_db.rows("SELECT extversion FROM pg_extension WHERE extname = 'pg_bayes'")
    assert versions == ([(release,)] if install_method == "extension" else [])


def test_upgraded_catalog_equals_fresh_catalog(upgraded_db, install_method):
    with create_empty_database(upgraded_db.server) as fresh_db:
        INSTALL_METHODS[install_method](fresh_db)
        expected = read_catalog(fresh_db)
    for object_type, rows in read_catalog(upgraded_db).items():
        assert rows == expected[object_type], object_type


def test_models_keep_scores_tokens_and_counts_before_and_after_compaction(upgraded_db):
    for model in MODELS:
        assert_state_is_unchanged(upgraded_db, model)
        assert list_problems(upgraded_db, model) == [], model
        upgraded_db.run("SELECT bayes.compact(%s)", model)
        assert_state_is_unchanged(upgraded_db, model)


def test_connection_opened_before_upgrade_keeps_working(warm_db):
    assert_state_is_unchanged(warm_db, "plain")
    with warm_db.connection.transaction(force_rollback=True):
        warm_db.run("DELETE FROM plain_mail")
        assert_untraining_empties_model(warm_db, "plain", MODELS["plain"]["manual_examples"])


def test_deleting_rows_and_untraining_manual_documents_leaves_no_token(upgraded_db):
    for model, description in MODELS.items():
        if "table" in description:
            upgraded_db.run(f"DELETE FROM {description['table']}")
        assert_untraining_empties_model(upgraded_db, model, description["manual_examples"])


def test_owners_and_grants_are_preserved(upgraded_db):
    assert released.observe_access(upgraded_db) == EXPECTED["access"]


def test_attachment_settings_are_preserved(upgraded_db):
    assert released.observe_attachments(upgraded_db) == EXPECTED["attachments"]


@pytest.mark.parametrize("model", ATTACHED_MODELS)
def test_writes_ddl_and_rebuild_have_same_effect_as_in_0_1(upgraded_db, model):
    description = MODELS[model]
    upgraded_db.run("SET LOCAL ROLE app_owner")
    observations = released.observe_statements(
        upgraded_db, description["statements"], model, description["docs"]
    )
    for statement, actual, expected in zip(
        description["statements"], observations, description["observations"], strict=True
    ):
        assert actual == approximate_floats(expected), statement


def test_reattaching_detached_table_counts_no_row_twice(upgraded_db):
    upgraded_db.run("SELECT bayes.attach('detached', 'detached_mail', 'body', 'label')")
    assert_state_is_unchanged(upgraded_db, "detached")
    upgraded_db.run("DELETE FROM detached_mail")
    assert upgraded_db.contents("detached") == ([], [])


def test_user_views_keep_columns_privileges_and_rows(upgraded_db):
    expected = approximate_floats(EXPECTED["user_views"], tolerance=1e-6)
    # The table has repeated texts. 0.1 left out one copy at a time, so only its counts still hold.
    ((*metrics, _skipped),) = upgraded_db.rows("SELECT * FROM bayes.evaluate('filtered')")
    expected["rows"]["evaluation"][0][2:] = metrics[2:]
    assert released.observe_user_views(upgraded_db) == expected


def test_user_view_over_tune_still_tunes(upgraded_db):
    ((algorithm, accuracy),) = upgraded_db.rows("TABLE chosen_trial")
    assert accuracy > 0.5
    query = "SELECT algorithm FROM bayes.models WHERE model = 'filtered'"
    assert upgraded_db.rows(query) == [(algorithm,)]


def test_user_views_over_create_model_and_replace_model_still_run(upgraded_db):
    upgraded_db.run("TABLE model_creation")
    query = "SELECT algorithm, alpha FROM bayes.models WHERE model = 'from_view'"
    assert upgraded_db.rows(query) == [("bernoulli", 2)]
    upgraded_db.run("TABLE model_replacement")
    assert upgraded_db.contents("from_view") == upgraded_db.contents("detached") != ([], [])


def test_format_1_exports_import_with_same_scores_and_can_be_untrained(db):
    exports = released.read_json_fixture("exports.json")
    for model, description in MODELS.items():
        import_lines(db, model, exports[model])
        assert_state_is_unchanged(db, model)
        examples = description["manual_examples"] + description["table_examples"]
        assert_untraining_empties_model(db, model, examples)
