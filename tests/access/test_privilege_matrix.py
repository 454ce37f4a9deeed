"""Calls every function that PUBLIC may execute, as a role with each privilege level."""

import subprocess
import sys

import pglast
import psycopg
import pytest
from psycopg.rows import namedtuple_row

from pg_bayes.installation import bundle
from tests.access import table_functions
from tests.helpers.attachments import attach_example_table
from tests.helpers.maintenance import call_function

PRIVILEGES = ["none", "score", "read", "train", "manage"]
# The privilege that each function requires on its model. Every function that PUBLIC may execute
# and that takes `model` or `model_id` must be listed.
FUNCTIONS_BY_PRIVILEGE = {
    # `_authorize_truncation` is for triggers, and requires an attached table instead of a grant.
    # `*_cached` return NULL instead of an error unless the role has passed a check for `score`.
    # `_scan_training_tables` iterates over the attachments that the role may see.
    "none": """create_model import_model _create_model _classify_cached _get_probability_cached
        _rank_labels_cached""",
    "score": """classify classify_from classify_many tags_from scores probability tags recommend
        _score_batch _score_query _select_best_label _rank_labels_uncached _rank_labels
        _score_candidate _get_fields _plan_fill _predict_rows _fill_rows""",
    "read": """explain explain_formula tokenize check_model export_model copy_model evaluate
        label_report confusion_matrix thresholds reliability suspects precision_recall
        _tokenize_document _list_labels _list_tokens
        _measure_model _export_model _check_example_types _run_reports _evaluate_batch
        _open_examples _read_sample _build_examples_query _explain_document _read_examples
        _count_duplicates _count_batch_duplicates
        _check_publishable _list_published_parts _read_published_part""",
    "train": """train untrain retrain train_from untrain_from compact _apply_training_batch
        _apply_document _apply_query _compact_model""",
    "manage": """alter_model drop_model rename_model replace_model merge_model grant_model
        revoke_model rebuild decay prune calibrate tune _alter_model _drop_model _rename_model
        rename_label drop_label _change_label
        refine drop_refinement _refine_model _drop_refinement
        _change_grant _decay_model _dispatch_batch _stream_batches _check_manage_privilege""",
}
MATRIX_ENTRIES = [*FUNCTIONS_BY_PRIVILEGE.items(), *table_functions.FUNCTIONS_BY_PRIVILEGE.items()]
REQUIRED_LEVELS = {
    name: PRIVILEGES.index(privilege)
    for privilege, names in MATRIX_ENTRIES
    for name in names.split()
}
# Arguments by parameter name. Other parameters keep their defaults, or are NULL.
ARGUMENTS = {
    "model": "'m'",
    "caller": "current_user",
    "trigger_key": "1",
    "doc": "'cash'::text",
    "docs": "'{cash}'",
    "label": "'ham'::text",
    "labels": "'{ham}'",
    "weight": "1",
    "weights": "'{1}'",
    "action": "'train'",
    "snapshot_key": "bayes._get_snapshot_key()",
    "doc_type": "'text'::regtype",
    "label_type": "'text'::regtype",
    "query": "$$SELECT 'cash', 'ham'$$",
    "candidates": "ARRAY['cash']",
    "source": "'t'",
    "relation": "'t'",
    "new_name": "'new'",
    "role": "'public'",
    "privilege": "'manage'",
    "is_grant": "true",
    "factor": "0.5",
    "max_tokens": "1",
    "cascade": "true",
    "force": "true",
    "header": "(SELECT bayes.export_model('open') LIMIT 1)",
    "line": "(SELECT bayes.export_model('open') OFFSET 1 LIMIT 1)",
    "lines": "'lines'",
}
ARGUMENT_OVERRIDES = {
    "classify_many": {"docs": "'{cash}'::text"},
    **{
        name: {"query": "$$SELECT 'cash'$$"}
        for name in ("classify_from", "tags_from", "_score_query")
    },
    "_score_candidate": {"candidate": "'cash'::text"},
    **table_functions.ARGUMENT_OVERRIDES,
}
FUNCTIONS_QUERY = """
SELECT proname AS name,
       coalesce(proargnames[:pronargs], array_fill(''::text, ARRAY[pronargs])) AS parameters,
       pronargs - pronargdefaults AS required_count
FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace AND prokind = 'f'
  AND has_function_privilege('public', oid, 'EXECUTE') ORDER BY oid"""
TRAINING_TABLES = ["_counts", "_pending", "_ledger", "_compaction_state"]
METADATA_TABLES = ["_grants", "_attachments", "_retained_tokens"]


def list_executable_functions(db):
    return db.connection.cursor(row_factory=namedtuple_row).execute(FUNCTIONS_QUERY).fetchall()


def build_call(function):
    expressions = ARGUMENTS | ARGUMENT_OVERRIDES.get(function.name, {})
    arguments = [
        f'"{name}" => {expressions.get(name, "NULL")}' if name else "NULL"
        for index, name in enumerate(function.parameters)
        if index < function.required_count or name in expressions
    ]
    return f"SELECT bayes.{function.name}({', '.join(arguments)})::text"


def read_stored_rows(db):
    """Return the stored rows of the model `m`: its training, and its metadata."""
    model_rows = db.rows("SELECT m::text FROM bayes._models AS m WHERE id = 1")
    query = "SELECT r::text FROM bayes.{} AS r WHERE model_id = 1"
    training_rows, metadata_rows = (
        db.rows(" UNION ALL ".join(map(query.format, tables)) + " ORDER BY 1")
        for tables in (TRAINING_TABLES, METADATA_TABLES)
    )
    return training_rows, model_rows + metadata_rows


def run_as_role(db, role, query):
    """Run `query` as `role` with a warm cache. Return the output, SQLSTATE and stored rows."""
    with db.connection.transaction(force_rollback=True):
        db.run("SELECT bayes.classify('m', d) FROM unnest('{cash,cash}'::text[]) AS d")
        try:
            with db.connection.transaction():
                db.run(f"SET LOCAL ROLE {role}")
                db.run("DECLARE lines CURSOR FOR SELECT bayes.export_model('open')")
                output, sqlstate = str(db.rows(query)), None
                db.run("RESET ROLE")
        except psycopg.Error as error:
            output, sqlstate = str(error), error.sqlstate
        return output, sqlstate, read_stored_rows(db)


def test_every_public_function_is_executable(db):
    assert not db.rows(
        """SELECT proname FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace
           AND proname !~ '^_' AND NOT has_function_privilege('public', oid, 'EXECUTE')"""
    )


def test_matrix_lists_exactly_the_executable_functions_that_take_a_model(db):
    assert sum(len(names.split()) for _, names in MATRIX_ENTRIES) == len(REQUIRED_LEVELS)
    assert set(REQUIRED_LEVELS) == {
        function.name
        for function in list_executable_functions(db)
        if {"model", "model_id"} & set(function.parameters)
    }


def test_every_listed_argument_matches_a_parameter(db):
    functions = list_executable_functions(db)
    assert set(ARGUMENTS) <= {name for function in functions for name in function.parameters}
    parameters = {(function.name, name) for function in functions for name in function.parameters}
    for function_name, overrides in ARGUMENT_OVERRIDES.items():
        assert {(function_name, name) for name in overrides} <= parameters


@pytest.mark.parametrize("level", range(len(PRIVILEGES)), ids=PRIVILEGES)
def test_no_function_exceeds_the_callers_privilege(db, level):
    attach_example_table(db)
    db.run("UPDATE t SET team = 'secret', body = body || ' confidential' WHERE team = 'spam'")
    call_function(db, "copy_model", "m", "open")
    call_function(db, "untrain_from", "open", "SELECT body, team FROM t WHERE team = 'secret'")
    call_function(db, "grant_model", "open", "public", "read")
    role = db.role(may_create=True)
    db.run(f"GRANT SELECT ON t TO {role}")
    if level:
        call_function(db, "grant_model", "m", role, PRIVILEGES[level])
    training_before, metadata_before = read_stored_rows(db)
    for function in list_executable_functions(db):
        output, sqlstate, (training, metadata) = run_as_role(db, role, build_call(function))
        context = function.name, output
        is_public, takes_model = not function.name.startswith("_"), "model" in function.parameters
        # 42883 is undefined_function: the call itself, or an expression in ARGUMENTS, is stale.
        assert sqlstate != "42883" or not (is_public or takes_model), context
        if takes_model and level < REQUIRED_LEVELS[function.name]:
            assert sqlstate == "42501", context
        elif is_public:
            assert "permission denied" not in output, context
            assert sqlstate != "42725", context
        assert level >= 1 or "secret" not in output, context
        assert level >= 2 or "confidential" not in output, context
        assert level >= 3 or training == training_before, context
        assert level >= 4 or metadata == metadata_before, context


def run_pgspot(statements):
    # pgspot cannot parse PL/pgSQL that uses our row types. Its checks of a body only concern names
    # that a fixed search_path makes safe, and it still checks that each function sets one.
    command = [sys.executable, "-m", "pgspot", "--ignore-lang=plpython3u", "--no-plpgsql"]
    process = subprocess.run(command, input=";\n".join(statements), capture_output=True, text=True)
    return process.returncode, process.stdout.strip() + process.stderr


def test_pgspot_accepts_code_that_runs_with_installer_privileges(db):
    """Functions that use their caller's privileges and search_path are excluded."""
    invoker_prefixes = {
        f"CREATE OR REPLACE {kind} bayes.{name}("
        for kind in ("FUNCTION", "PROCEDURE")
        for (name,) in db.rows(
            """SELECT proname FROM pg_proc WHERE pronamespace = 'bayes'::regnamespace
               AND NOT prosecdef AND (proconfig::text ~ 'search_path') IS NOT TRUE"""
        )
    }
    statements = [
        text
        for text in pglast.split(bundle.build_script())
        if not any(f"\n{prefix}" in f"\n{text}" for prefix in invoker_prefixes)
    ]
    assert sum("SECURITY DEFINER" in text for text in statements) > 30
    assert run_pgspot(statements) == (0, "Errors: 0 Warnings: 0 Unknown: 0")
