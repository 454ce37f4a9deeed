"""The package works when it is installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import requires

import pytest

from pg_bayes.installation.bundle import PACKAGE
from pg_bayes.installation.engine_source import read_engine_sources
from pg_bayes.installation.installer import write_extension
from tests.helpers.commands import ROOT, SAMPLE, run_command
from tests.helpers.database import Database


def run_process(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The source types that pip accepts: a wheel, an sdist, and a repository."""
    checkout = tmp_path_factory.mktemp("checkout")
    for name in ("plpy", "sql", "migrations"):
        shutil.copytree(ROOT / name, checkout / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, checkout)
    git_options = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init"], ["add", "."], ["commit", "--message", "All"]):
        run_process("git", *git_options, *step, cwd=checkout)
    run_process(sys.executable, "-m", "hatchling", "build", cwd=checkout)
    (wheel,), (sdist,) = checkout.glob("dist/*.whl"), checkout.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{checkout.as_uri()}"}


@pytest.mark.parametrize("source_type", ["wheel", "sdist", "git"])
def test_installed_package_has_all_its_files(db, sources, tmp_path, source_type):
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    run_process(
        sys.executable, "-m", "pip", "install", *offline, "--target", site, sources[source_type]
    )
    process_options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run_process(
        sys.executable, "-c", "import pg_bayes; print(pg_bayes)", **process_options
    )
    for name in ("py.typed", "report/page.html", SAMPLE.name):
        assert (site / "pg_bayes" / name).is_file()

    run_process(site / "bin/pg-bayes", "extension", "--into", "actual", **process_options)
    for expected_path in write_extension(tmp_path / "ours"):
        assert (tmp_path / "actual" / expected_path.name).read_bytes() == expected_path.read_bytes()
    db.run(f"CREATE DATABASE {db.name}_new")
    with Database(db.server, f"{db.name}_new") as new:
        run_process(site / "bin/pg-bayes", "--dsn", new.dsn, "install", **process_options)
        assert new.rows("TABLE bayes.models") == []
    if source_type != "sdist":
        extras = (
            "django",
            "sqlalchemy",
            "sklearn",
            "files.xlsx",
            "files.parquet",
            "report",
            "service",
        )
        program = "; ".join(f"import pg_bayes.{module}" for module in extras)
        run_process(sys.executable, "-c", program, **process_options)
        assert "evidence" in run_process(site / "bin/pg-bayes", "demo", **process_options)


def test_web_and_plotting_libraries_are_extras(db, monkeypatch, tmp_path):
    base_requirements = " ".join(line for line in requires("pg_bayes") if "extra ==" not in line)
    for name, module, library, arguments in (
        ("serve", "service", "uvicorn", ["--port", 0]),
        ("report", "report", "jinja2", ["m", "-o", tmp_path / "page"]),
    ):
        assert library not in base_requirements
        monkeypatch.delitem(sys.modules, f"pg_bayes.{module}", raising=False)
        monkeypatch.delattr(f"pg_bayes.{module}", raising=False)
        monkeypatch.setitem(sys.modules, library, None)
        assert f'pip install ".[{name}]"' in run_command("--dsn", db.dsn, name, *arguments).stderr
    assert "litestar" not in base_requirements
    assert "matplotlib" not in base_requirements


def test_embedded_engine_is_valid_for_oldest_server_python(tmp_path):
    # `ast.unparse` targets this Python, and may nest f-string quotes, which fails before 3.12.
    for module, source in read_engine_sources(PACKAGE / "engine").items():
        (tmp_path / f"engine.{module}.py").write_text(source)
    check = [sys.executable, "-m", "ruff", "check", "--isolated", "--target-version", "py39"]
    assert "All checks passed" in run_process(*check, "--select", "F821", tmp_path)
