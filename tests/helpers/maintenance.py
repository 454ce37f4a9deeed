"""Helpers for the tests of exports, copies, decay and pruning."""

from tests.helpers.model_configs import read_model_state


def call_function(db, function, *arguments):
    return db.value(f"SELECT bayes.{function}({', '.join(['%s'] * len(arguments))})", *arguments)


def export_lines(db, model):
    return [line for (line,) in db.rows("SELECT bayes.export_model(%s)::text", model)]


def import_lines(db, model, lines):
    db.run("DROP TABLE IF EXISTS pg_temp.lines; CREATE TEMP TABLE lines (line text)")
    db.run("INSERT INTO lines SELECT unnest(%s::text[])", lines)
    call_function(db, "import_model", model, "TABLE lines")


def untrain_all(model, examples):
    for example in examples:
        model.untrain(*example)


def is_empty(db, model):
    return read_model_state(db, model, []) == ([[], [], [(0, 0, 0)]], [])
