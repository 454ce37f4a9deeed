"""Checks of the SQL and engine sources that the installation itself does not make."""

import re
import sys
from types import ModuleType

from pglast.parser import scan

from pg_bayes.installation.engine_source import strip_annotations

# These are keywords, which PostgreSQL never looks up on the search_path.
KEYWORD_TYPES = {"bigint", "boolean", "integer", "numeric"}


def list_variable_types(body):
    """Return the first word of the type of each variable that a PL/pgSQL body declares."""
    words = [body[t.start : t.end + 1].lower() for t in scan(body) if "COMMENT" not in t.name]
    declarations = re.findall(r"(?:^| )declare (.*?) begin ", " ".join(words), re.DOTALL)
    return [
        declaration.replace(" constant ", " ").split()[1]
        for block in declarations
        for declaration in re.sub(r"'(?:[^']|'')*'", "", block).split(" ;")
        if declaration.strip()
    ]


def test_variable_types_are_schema_qualified(db):
    # A variable's type is looked up once for a connection, on the search_path of whoever first
    # compiles the function. A temporary domain named `text` would run inside a definer function.
    assert list_variable_types("DECLARE a text; -- b\n b CONSTANT x.y := ';'; BEGIN END") == [
        "text",
        "x",
    ]
    functions = db.rows(
        """SELECT proname, prosrc FROM pg_proc JOIN pg_language AS l ON l.oid = prolang
           WHERE pronamespace = 'bayes'::regnamespace AND lanname = 'plpgsql'"""
    )
    types = {(name, each) for name, body in functions for each in list_variable_types(body)}
    assert len(types) > 100
    assert [t for t in types if t[1] not in {*KEYWORD_TYPES, "pg_catalog", "bayes"}] == []


def test_function_bodies_are_valid(db):
    definitions = db.rows(
        """SELECT pg_get_functiondef(oid) FROM pg_proc
           WHERE pronamespace = 'bayes'::regnamespace AND prokind <> 'a'"""
    )
    assert db.value("SHOW check_function_bodies") == "on"
    for (definition,) in definitions:
        db.run(definition)
    called = re.findall(r"\bbayes\.(\w+)\(", "".join(row[0] for row in definitions))
    defined = db.rows("SELECT proname FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace")
    assert set(called) <= {name for (name,) in defined}


def test_stripped_dataclass_and_named_tuple_keep_their_fields(monkeypatch):
    source = """
from __future__ import annotations
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
if TYPE_CHECKING:
    from missing import Unknown
@dataclass
class Point:
    x: Unknown
    y: int = 2
class Pair(NamedTuple):
    first: Unknown
    second: int = 4
"""
    module = ModuleType("stripped")
    monkeypatch.setitem(sys.modules, "stripped", module)
    exec(strip_annotations(source), vars(module))
    assert (vars(module.Point(1)), module.Pair(3)) == ({"x": 1, "y": 2}, (3, 4))
