"""Builds the script that prepares a database for published models.

It has the files of sql/publishing/remote. The engine's own scoring functions, and the private ones
that any of these call, are added unless those files redefine them. Each other public routine and
view raises an error that says it needs the engine.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

_SQL_DIRECTORY = Path(__file__).parents[1] / "sql"
_ROUTINE = re.compile(
    r"^(?P<header>CREATE OR REPLACE (?:FUNCTION|PROCEDURE) bayes\.(?P<name>\w+)"
    r"(?P<parameters>\([^)]*\)).*?)\bLANGUAGE\b.*?(?P<quote>\$\w*\$).*?(?P=quote);",
    re.MULTILINE | re.DOTALL,
)
_CALL = re.compile(r"\bbayes\.(_\w+)\(")
_SCORING_FUNCTIONS = {
    *("classify", "classify_many", "classify_from", "scores", "probability", "tags", "tags_from"),
    *("explain", "tokenize", "recommend"),
}
_ENGINE_VIEWS = ("tokens", "attachments", "grants")


def _format_stub(routine: re.Match[str]) -> str:
    body = f"BEGIN PERFORM bayes._raise_engine_required('bayes.{routine['name']}'); END"
    return f"{routine['header']}LANGUAGE plpgsql AS $${body}$$;"


def _get_signature(routine: re.Match[str]) -> tuple[str, ...]:
    """Return a public function's name and parameters, or the name alone of a private one."""
    return routine["name"], *([] if routine["name"][0] == "_" else routine["parameters"].split())


@cache
def build_definitions() -> str:
    remote_paths = sorted((_SQL_DIRECTORY / "publishing" / "remote").glob("*.sql"))
    statements = [path.read_text("utf-8") for path in remote_paths]
    redefined = set(map(_get_signature, _ROUTINE.finditer("\n".join(statements))))
    routines = [
        routine
        for path in sorted(_SQL_DIRECTORY.glob("*/*.sql"))
        for routine in _ROUTINE.finditer(path.read_text("utf-8"))
        if _get_signature(routine) not in redefined
    ]
    for routine in routines:
        if not routine["name"].startswith("_"):
            is_scoring = routine["name"] in _SCORING_FUNCTIONS
            statements.append(routine[0] if is_scoring else _format_stub(routine))
    statements += [
        f"CREATE OR REPLACE VIEW bayes.{view} AS "
        f"SELECT * FROM bayes._raise_engine_required('bayes.{view}') AS model;"
        for view in _ENGINE_VIEWS
    ]
    private = {routine["name"]: routine[0] for routine in routines}
    # The loop also visits the statements that it appends.
    for statement in statements:
        statements += [private.pop(name) for name in _CALL.findall(statement) if name in private]
    return "\n".join(statements)


def get_schema_comment() -> str:
    """Return the comment of a schema that has the current definitions."""
    version = hashlib.sha256(build_definitions().encode()).hexdigest()[:12]
    return f"pg_bayes: published models. Names that start with _ are private. Version {version}."


def list_object_names() -> list[str]:
    """Return the names of the objects that the definitions create."""
    return re.findall(r"CREATE [A-Z ]+ bayes\.(\w+)", build_definitions())
