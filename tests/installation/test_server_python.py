"""What both installation methods require of the server's Python, and the stored bytecode."""

import psycopg
import pytest

from pg_bayes.errors import SetupError
from tests.helpers.database import assert_sqlstate
from tests.helpers.installation import INSTALL_METHODS
from tests.helpers.private_objects import replace_private_function

# Each statement changes one connection's interpreter.
DEFECTS = {
    "cannot import it": "sys.modules['numpy'] = None",
    "has 1.20.3": "import numpy; numpy.__version__ = '1.20.3'",
    "Python 3.9 or later, and": "sys.version_info = (3, 8, 10)",
}


@pytest.mark.parametrize("message", DEFECTS)
@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_unsuitable_python_is_reported_and_nothing_is_installed(empty_db, install_method, message):
    empty_db.run("CREATE EXTENSION plpython3u")
    empty_db.run(f"DO LANGUAGE plpython3u $$import sys; {DEFECTS[message]}$$")
    expected_error = SetupError if install_method == "connection" else psycopg.NotSupportedError
    with pytest.raises(expected_error, match=f"(?s){message}.*python3-numpy") as exception_info:
        INSTALL_METHODS[install_method](empty_db)
    assert "Traceback" not in str(exception_info.value)
    assert empty_db.value("SELECT to_regnamespace('bayes') IS NULL")


def test_unloadable_plpython_library_is_reported(extension_directory, empty_db):
    script = extension_directory / "plpython3u--1.0.sql"
    target, text = script.readlink(), script.read_text()
    script.unlink()
    try:
        script.write_text(text.replace("MODULE_PATHNAME", "$libdir/missing_python"))
        script.chmod(0o644)
        with pytest.raises(SetupError, match=r"cannot start Python: .*missing_python"):
            INSTALL_METHODS["connection"](empty_db)
    finally:
        script.unlink()
        script.symlink_to(target)


@pytest.mark.parametrize("install_method", INSTALL_METHODS)
def test_bytecode_for_another_python_is_ignored_until_refreshed(empty_db, install_method):
    INSTALL_METHODS[install_method](empty_db)
    empty_db.run("SELECT bayes.create_model('m')")
    replace_private_function(empty_db, "_get_engine_bytecode()", "SELECT '|610d0d0a|loader=|'")
    load_stored_bytecode = "SELECT bayes._engine_start(bayes._get_engine_bytecode())"
    assert not empty_db.session().value(load_stored_bytecode)
    assert empty_db.session().value("SELECT bayes.tokenize('m', 'Cash')") == ["cash"]
    with assert_sqlstate("42501", "superuser"):
        empty_db.session(empty_db.role()).run("SELECT bayes.refresh_engine()")
    assert [empty_db.value("SELECT bayes.refresh_engine()") for _ in range(2)] == [True, False]
    assert empty_db.session().value(load_stored_bytecode)
