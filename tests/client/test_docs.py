"""The examples in the pages on Python, frameworks and commands print the documented output."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.helpers.commands import COMMAND, ROOT, SAMPLE, run_service


def read_code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert set(re.findall(r"```(\w+)", text)) <= {"pycon", "python", "console", "sh"}
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(autouse=True)
def environment(db, monkeypatch, tmp_path):
    for name, value in conninfo_to_dict(db.dsn).items():
        monkeypatch.setenv("PGDATABASE" if name == "dbname" else f"PG{name.upper()}", value)
    monkeypatch.setenv("PATH", str(Path(COMMAND).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


def test_python_examples_print_documented_output():
    text = "\n".join(read_code_blocks("python.md", "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted > 10
    assert not outcome.failed


def test_framework_examples_print_documented_output(db):
    def run_python(*arguments):
        process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr

    def write_file(block):
        Path(block.split()[1]).write_text(block)

    shutil.copy(SAMPLE, "tickets.csv")
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": db.name}
    settings = f"DATABASES = {{'default': {database}}}\nINSTALLED_APPS = ['support']"
    Path("settings.py").write_text(settings)
    run_python("-m", "django", "startapp", "support")
    models, migration = read_code_blocks("frameworks.md", "python")
    write_file(models)
    run_python("-m", "django", "makemigrations", "--settings", "settings")
    write_file(migration)
    run_python("-m", "django", "migrate", "--settings", "settings")
    Path("examples.txt").write_text("\n".join(read_code_blocks("frameworks.md", "pycon")))
    program = "import doctest; r = doctest.testfile('examples.txt', False); "
    program += "assert r.attempted > 20 and not r.failed"
    run_python("-m", "django", "shell", "--no-imports", "--settings", "settings", "-c", program)


@pytest.mark.parametrize("page", ["command-line.md", "frameworks.md"])
def test_commands_print_documented_output(page):
    shutil.copy(SAMPLE, "tickets.csv")
    steps = "".join(read_code_blocks(page, "console")).split("$ ")[1:]
    assert len(steps) > 1
    with ExitStack() as background:
        port = None
        for command, expected in (step.split("\n", 1) for step in steps):
            if command.endswith("&"):
                port = background.enter_context(run_service(*shlex.split(command)[1:-1]))
                continue
            command = command.replace(":8000/", f":{port}/")
            actual = subprocess.check_output(command, shell=True, text=True).strip()
            is_match = doctest.OutputChecker().check_output(
                expected.strip(), actual, doctest.ELLIPSIS
            )
            assert is_match, actual


@pytest.mark.parametrize("page", ["command-line.md", "frameworks.md"])
def test_install_commands_resolve(page):
    dry_run = {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    (script,) = read_code_blocks(page, "sh")
    process = subprocess.run(
        ["sh", "-ec", script], cwd=ROOT, env=os.environ | dry_run, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "does not provide the extra" not in process.stderr
