"""docs/sql.md has exactly the catalog's public signatures, view columns and type attributes."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs/sql.md").read_text("utf-8")
# Maps the name in each "### `name`" heading to the text below it.
SECTIONS = dict(re.findall(r"^### `(\w+)`[^\n]*\n(.*?)(?=^##|\Z)", PAGE, re.DOTALL | re.MULTILINE))
TYPE_ALIASES = {"double precision": "float8", "timestamp with time zone": "timestamptz"}


def normalize_sql(text):
    """Remove casts, identifier quotes and line breaks, and use the short type names."""
    for name, alias in TYPE_ALIASES.items():
        text = text.replace(name, alias)
    text = " ".join(re.sub(r'::[\w.]+(\[\])?|"', "", text).split())
    return text.replace("( ", "(").replace(" )", ")")


def list_documented_signatures():
    return {
        (name, normalize_sql(signature))
        for name, section in SECTIONS.items()
        for block in re.findall(r"```text\n(.*?)```", section, re.DOTALL)
        for signature in re.split(r"\n(?=\w)", block)
    }


def test_reference_has_every_public_signature(db):
    routines = db.rows(
        """SELECT proname, concat(
                  CASE prokind WHEN 'p' THEN 'CALL ' END, proname,
                  '(', replace(pg_get_function_arguments(oid), 'IN ', ''), ')',
                  ' RETURNS ' || pg_get_function_result(oid))
           FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace AND proname !~ '^_'"""
    )
    expected = {(name, normalize_sql(signature)) for name, signature in routines}
    assert "classify" in dict(expected)
    assert list_documented_signatures() == expected


def test_reference_states_privilege_of_every_routine():
    names = {name for name, _ in list_documented_signatures()}
    assert names
    assert [name for name in names if "Privilege: " not in SECTIONS[name]] == []


def test_reference_has_every_public_column(db):
    columns = db.rows(
        """SELECT relname, attname, format_type(atttypid, NULL)
           FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
           WHERE relnamespace = 'bayes'::regnamespace AND relname !~ '^_'
             AND relkind IN ('r', 'v', 'c') AND attnum > 0 AND NOT attisdropped"""
    )
    expected = {(name, column, normalize_sql(type_name)) for name, column, type_name in columns}
    documented = {
        (name, *column)
        for name, section in SECTIONS.items()
        for column in re.findall(r"^\| `(\w+)` \| `([^`]+)` \|", section, re.MULTILINE)
    }
    assert ("models", "model", "text") in expected
    assert documented == expected
