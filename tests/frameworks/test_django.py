"""A real Django project, driven through `django-admin`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pg_bayes import Bayes
from pg_bayes.django import Attach, CreateModel
from tests.helpers.database import Database

HAS_SCHEMA = "SELECT to_regnamespace('bayes') IS NOT NULL"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).with_name("django_project"), tmp_path / "project")


@pytest.fixture
def run_admin(db, project):
    def run(*arguments, **variables):
        variables = {"TICKETS_DSN": db.dsn, "DJANGO_SETTINGS_MODULE": "settings"} | variables
        process = subprocess.run(
            [sys.executable, "-m", "django", *arguments],
            cwd=project,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert process.returncode == 0, process.stdout
        return process.stdout

    return run


@pytest.mark.parametrize("variables", [{}, {"TICKETS_SERVER_SIDE_BINDING": "1"}])
def test_project_tests_pass(run_admin, variables):
    assert "Ran 11 tests" in run_admin("test", **variables)


def test_role_with_only_createdb_tests_from_template(db, run_admin):
    role, template = db.role(), f"{db.name}_template"
    db.run(f"ALTER ROLE {role} CREATEDB")
    db.run(f"CREATE DATABASE {template} IS_TEMPLATE true")
    with Database(db.server, template) as database:
        Bayes(database.connection).install()
    dsn = db.server.dsn(db.name, role)
    assert "Ran 11 tests" in run_admin("test", TICKETS_DSN=dsn, TICKETS_TEST_TEMPLATE=template)


def test_migrations_run_forwards_and_backwards(db, bayes, run_admin):
    bayes.uninstall()
    run_admin("makemigrations", "--check")
    assert "Attach Bayes model topics" in run_admin("sqlmigrate", "tickets", "0001")
    assert not db.value(HAS_SCHEMA)
    insert = """INSERT INTO tickets_ticket ("Body text", topic, details) VALUES (%s, %s, '{}')"""
    model = bayes.model("topics")
    run_admin("migrate", "tickets", "0001")
    db.run(insert, "short", "x")
    # The second migration widens the text column.
    run_admin("migrate")
    db.run(insert, "long " * 100, "y")
    assert (model.labels(), model.check_model()) == ({"x": 1, "y": 1}, [])
    db.run("DELETE FROM tickets_ticket WHERE topic = 'y'")
    run_admin("migrate", "tickets", "0001")
    assert (model.labels(), model.check_model()) == ({"x": 1}, [])
    run_admin("migrate", "tickets", "zero")
    run_admin("migrate", "routing", "zero")
    assert not db.value(HAS_SCHEMA)


def test_reverse_install_keeps_other_models(bayes, small, run_admin):
    run_admin("migrate", "tickets")
    run_admin("migrate", "tickets", "zero")
    assert [row["model"] for row in bayes.models()] == ["small"]


def test_squashed_migration_keeps_arguments(bayes, project, run_admin):
    run_admin("squashmigrations", "tickets", "0002", "--no-input")
    assert "squashed" in run_admin("migrate")
    model = bayes.model("topics")
    assert (model.describe()["algorithm"], model.describe()["alpha"]) == ("multinomial", 1)
    assert model.attachments()[0]["probability_into"] == "confidence"


def test_unknown_argument_is_rejected_at_once():
    with pytest.raises(TypeError, match="algoritm"):
        CreateModel("m", algoritm="multinomial")
    with pytest.raises(TypeError, match="source"):
        Attach("m")
