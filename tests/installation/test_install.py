"""Both installation methods, reinstallation, and dumps."""

import subprocess

import psycopg
import pytest

from pg_bayes import Bayes
from pg_bayes.errors import SetupError
from pg_bayes.installation.installer import install
from tests.helpers.installation import (
    INSTALL_METHODS,
    create_empty_database,
    read_catalog,
)
from tests.helpers.reference import ReferenceModel, approximate_value, generate_corpus

EXAMPLES = generate_corpus(400)
PROBE_DOCS = [doc for doc, _ in generate_corpus(5, seed=1)]


def has_nothing_installed(db):
    return db.value(
        """SELECT to_regnamespace('bayes') IS NULL
              AND NOT EXISTS (SELECT FROM pg_extension WHERE extname <> 'plpgsql')"""
    )


def test_both_install_methods_give_same_catalog(db, empty_db):
    INSTALL_METHODS["extension"](empty_db)
    assert read_catalog(empty_db) == read_catalog(db)
    with pytest.raises(SetupError, match="CREATE EXTENSION"):
        install(empty_db.connection)
    empty_db.run("DROP EXTENSION pg_bayes, plpython3u")
    assert has_nothing_installed(empty_db)


def test_reinstall_keeps_models_views_and_open_connections(db, small):
    db.run(
        """CREATE VIEW user_view AS
           SELECT bayes.classify('small', 'cash'), count(*) FROM bayes.labels"""
    )
    before, warm_session = read_catalog(db), db.session()
    model = Bayes(warm_session.connection).model("small")
    model.train("zebra", "ham")
    scores = model.scores("cash")
    install(db.connection)
    assert read_catalog(db) == before
    assert warm_session.rows("TABLE user_view") == db.rows("TABLE user_view") == [("spam", 2)]
    assert model.scores("cash") == scores
    model.untrain("zebra", "ham")
    assert model.probability("cash", "spam") == approximate_value(0.75)


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_dump_restores_on_another_server_and_training_continues(
    extension_server, server, install_method, tmp_path
):
    # Transaction ids are meaningless on another server. Only `extension_server` has the extension.
    target_server = server if install_method == "connection" else extension_server
    with (
        create_empty_database(extension_server) as source,
        create_empty_database(target_server) as target,
    ):
        INSTALL_METHODS[install_method](source)
        model = Bayes(source.connection).create_model("m")
        model.train_many(EXAMPLES[:200])
        model.train_many(EXAMPLES[200:220])
        dump_path = tmp_path / "dump"
        subprocess.run([server.bin_dir / "pg_dump", "-Fc", "-f", dump_path, source.dsn], check=True)
        subprocess.run(
            [server.bin_dir / "pg_restore", "-j2", "-d", target.dsn, dump_path], check=True
        )
        restored = Bayes(target.connection)
        assert restored.model("m").scores(PROBE_DOCS[0]) == model.scores(PROBE_DOCS[0])
        assert target.contents("m") == source.contents("m")
        assert read_catalog(target)["functions"] == read_catalog(source)["functions"]
        assert read_catalog(target)["types"] == read_catalog(source)["types"]
        restored.create_model("next")
        restored.model("m").untrain(*EXAMPLES[0])
        ReferenceModel(EXAMPLES[1:220]).assert_matches(target, "m", PROBE_DOCS)
        restored.model("m").train_many(EXAMPLES[220:])
        ReferenceModel(EXAMPLES[1:]).assert_matches(target, "m", PROBE_DOCS)


def test_missing_plpython_error_names_package_to_install(extension_directory, empty_db):
    control = extension_directory / "plpython3u.control"
    hidden = control.rename(control.with_suffix(".hidden"))
    try:
        with pytest.raises(SetupError, match="Install postgresql-plpython3-"):
            install(empty_db.connection)
        with pytest.raises(psycopg.Error, match="plpython3u"):
            INSTALL_METHODS["extension"](empty_db)
    finally:
        hidden.rename(control)
    assert has_nothing_installed(empty_db)


def test_non_superuser_error_refers_to_administrator(empty_db):
    with pytest.raises(SetupError, match="administrator"):
        install(empty_db.session(empty_db.role(may_create=True)).connection)
    assert has_nothing_installed(empty_db)


def test_existing_foreign_schema_is_not_modified(empty_db):
    empty_db.run("CREATE SCHEMA bayes")
    with pytest.raises(SetupError, match="in the way"):
        install(empty_db.connection)
    with pytest.raises(psycopg.errors.DuplicateSchema):
        INSTALL_METHODS["extension"](empty_db)


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_default_privileges_do_not_apply_to_installed_objects(db, empty_db, install_method):
    role = empty_db.role()
    for object_type in ("TABLES", "SEQUENCES", "FUNCTIONS"):
        empty_db.run(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {object_type} TO {role}")
    INSTALL_METHODS[install_method](empty_db)
    assert role not in str(read_catalog(empty_db))
