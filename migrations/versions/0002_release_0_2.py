"""Release 0.2: renames the private tables and columns, and removes the functions of 0.1."""

from pathlib import Path

from alembic import op

revision = "0002"
down_revision = "0001"
release = "0.2.0"

# The trigger functions are not listed: users' triggers depend on them, so they are replaced in place.
PRIVATE_FUNCTIONS = """
    _acts_as _add_model _add_tallies _after_ddl _after_drop _all_rows _all_scopes _alter_model
    _answer_for _append _append_contents _apply _apply_in_parts _as_array _as_object _ask _attach
    _attachment_of _base_type _batch_bytes _begin_load _begin_rebuild _best_label _cache_limit
    _cached_answer _cached_label _cached_ranking _calibrate _calibration_bytes _canonical_label
    _change_grant _changed_settings _check_column _check_columns _check_doc_type _check_examples
    _check_export _check_judged_types _check_label_type _check_labels_type _check_manager
    _check_mergeable _check_neighbours _check_record_type _check_self_train _check_source
    _check_targets _check_tuning _check_types _checked_attachment _checked_batch _checked_label_sets
    _checked_settings _checksum _column _column_text _column_types _compact _count_event
    _count_known _create_model _cut _cut_fields _deactivate _decay _decayed_unit _detach _doc
    _doc_columns _doc_text _drift _drop_model _element_type _engine_add_entry _engine_add_judging
    _engine_answer _engine_begin_fold _engine_check_settings _engine_compile _engine_compiled
    _engine_compiled_judging _engine_contents _engine_counts_repeats _engine_did_you_mean
    _engine_digests _engine_end_job _engine_exported _engine_fold_entry _engine_folder_mark
    _engine_imported _engine_keep_tokens _engine_labels _engine_labels_past _engine_labels_with
    _engine_lesson _engine_new_pages _engine_note_withdrawal _engine_note_write _engine_open
    _engine_part_count _engine_prepare_single _engine_ranking _engine_receive _engine_single_lesson
    _engine_size _engine_spent_ids _engine_start _engine_start_job _engine_step _engine_tenants
    _engine_token_digests _engine_tokenize _engine_tokens _engine_type _engine_usefulness
    _engine_wanted _engine_written_at _entries _erase_counts _erase_training _example_columns
    _example_problem _export _export_version _exported_lines _exported_settings _fail _faults _feed
    _field_json _filled _findings _fingerprint _fingerprints _first_own_id _fold _fold_after_bulk
    _fold_at_commit _fold_state _follow _follow_all _forget _forget_unreadable _fresh_answer
    _fresh_ranking _full_batch _grantee _guess _has_changed_rows _has_fields _hold _imported_line
    _imported_settings _in_context _is_batch _is_built_in _is_calibration _is_convertible _is_folder
    _is_labelled _is_mature _is_nested_write _is_of_kind _is_own _is_plain_type _is_readable _joined
    _json_in_utc _judge_batch _key_text _kind _label_limit_problem _label_totals _leaderboard _learn
    _learn_plain_row _leaves _ledger_id_gap _ledger_sums _list_labels _list_tokens _listed_scopes
    _load _load_engine _load_judging _load_ledger _load_line _load_model _lock_model
    _manual_documents _many_labels _matches _matches_row _may _may_fold _may_truncate _model_size
    _model_to_write _most_labels _name_now _name_problem _needed_triggers _next_batch
    _next_ledger_id _note_debts _note_own_id _note_write _open_attachment _open_examples _open_model
    _open_to_rewrite _open_to_write _open_truncation _open_with_tables _options_fault _parts
    _plan_query _prediction _prune _rank _ranking _readable_attachments _readable_grants
    _readable_models _realign _refresh_role_names _refuse_batch _refuse_export
    _refuse_to_lose_training _refuse_unknown_model _release _rename_model _report _report_unattached
    _require_fresh_snapshot _require_read_committed _reset _rewound _rewrite_counts _role_name
    _row_doc _row_fingerprint _row_label _row_problem _rows_from _rows_query _run_all _run_job
    _sample _sampled _save_attachment _scale_down _scope_size _scope_tokens _settings _settle_debts
    _sources _stamp _stamp_lasts _start_afresh _statement _step_with_survivors _step_with_trainings
    _subquery _subtract _surviving _sync _table_examples _table_query _take _take_between
    _take_contended _take_fold _take_unspent _target_columns _target_fault _teach _teach_batch
    _teach_batches _teach_one _teach_query _teach_rows _teach_table _teach_tables _teachers
    _token_list _tokenize _too_many_labels _training_problem _tree _trigger_changes _triggers_on
    _uncount_event _unfolded _usefulness _warn_skipped _weight _weight_problem _when_changed _wilson
    _with_names_now _write_pages _xid
"""
PRIVATE_TYPES = "_answer _batch _lesson _ranking _single_lesson _step _wanted"
# Public functions whose parameters or result columns change.
REPLACED_FUNCTIONS = "calibrate create_model evaluate rebuild replace_model tune"

# A function that a view or the aggregate depends on cannot be dropped until the new definitions
# have replaced it there, so it is only renamed. Users' views are saved as text, to be parsed again.
REMOVE_FUNCTIONS = f"""
DO $$
DECLARE
    names CONSTANT pg_catalog.name[] := '{{{",".join((PRIVATE_FUNCTIONS + REPLACED_FUNCTIONS).split())}}}';
    routine pg_catalog.regprocedure;
BEGIN
    PERFORM set_config('bayes._dependent_views', coalesce(json_object_agg(c.oid, pg_get_viewdef(c.oid)), '{{}}')::text, true)
    FROM pg_class AS c WHERE c.relkind = 'v' AND c.oid IN (
        SELECT r.ev_class FROM pg_rewrite AS r
        JOIN pg_depend AS d ON (d.classid, d.objid, d.refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_proc'::regclass)
        JOIN pg_proc AS p ON p.oid = d.refobjid
        WHERE p.pronamespace = 'bayes'::regnamespace AND p.proname = ANY (names) AND p.proname !~ '^_');
    FOR routine IN SELECT p.oid FROM pg_proc AS p WHERE p.pronamespace = 'bayes'::regnamespace AND p.proname = ANY (names)
    LOOP
        IF EXISTS (SELECT FROM pg_depend AS d WHERE (d.refclassid, d.refobjid) = ('pg_proc'::regclass, routine::oid)) THEN
            EXECUTE format('ALTER FUNCTION %s RENAME TO %I', routine, '_obsolete_' || routine::oid);
        ELSE
            EXECUTE format('DROP FUNCTION %s', routine);
        END IF;
    END LOOP;
END
$$
"""

# Runs after the definitions. CREATE OR REPLACE VIEW would reset a view's options, and an
# extension's script may not use it on a user's view.
cleanup = """
DO $$
DECLARE
    saved pg_catalog.record;
    routine pg_catalog.regprocedure;
BEGIN
    FOR saved IN SELECT * FROM json_each_text(current_setting('bayes._dependent_views')::json) LOOP
        EXECUTE format('CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO %s DO INSTEAD %s', saved.key::oid::regclass, saved.value);
    END LOOP;
    FOR routine IN
        SELECT p.oid FROM pg_proc AS p WHERE p.pronamespace = 'bayes'::regnamespace AND p.proname = '_obsolete_' || p.oid
    LOOP
        EXECUTE format('DROP FUNCTION %s', routine);
    END LOOP;
    UPDATE bayes._models SET owner_handle = bayes._acquire_role_handle('owner', owner_handle::text::oid)
    WHERE owner_handle <> '';
    UPDATE bayes._grants SET grantee_handle = bayes._acquire_role_handle('grantee', grantee_handle::text::oid);
END
$$;
"""

TABLE_NAMES = {
    "_folds": "_compaction_state",
    "_debts": "_tombstones",
    "_survivors": "_retained_tokens",
}
COLUMN_NAMES = {
    "_compaction_state": {
        "next_lane": "snapshot_xmax",
        "open_lanes": "in_progress_xids",
        "folder": "compactor_xid",
        "folded_at": "compacted_at",
        "streak": "xact_compaction_count",
        "most_labels": "peak_label_count",
    },
    "_ledger": {"guess": "is_pseudo_label", "unit": "weight_scale", "prunes": "prune_count"},
    "_models": {"unit": "weight_scale"},
    "_pending": {"lane": "writer_key", "entry": "delta"},
    "_retained_tokens": {"prunes": "prune_count"},
}

# The settings become one object, so that a new one needs no column. SQL tests two of them often.
MOVE_SETTINGS = (
    "ALTER TABLE bayes._models ADD settings jsonb",
    "SET LOCAL extra_float_digits = 1",
    """
    UPDATE bayes._models SET settings = jsonb_build_object(
        'algorithm', algorithm, 'tokenizer', tokenizer, 'fields', fields, 'multilabel', multilabel,
        'alpha', alpha, 'prior', prior, 'tfidf', tfidf)
    """,
    """
    ALTER TABLE bayes._models
        ALTER settings SET NOT NULL,
        DROP algorithm, DROP tokenizer, DROP fields, DROP multilabel, DROP alpha, DROP prior, DROP tfidf
    """,
    """
    ALTER TABLE bayes._models
        ADD fields jsonb GENERATED ALWAYS AS (nullif(settings -> 'fields', 'null')) STORED,
        ADD multilabel boolean GENERATED ALWAYS AS ((settings -> 'multilabel')::boolean) STORED
    """,
)


def upgrade() -> None:
    op.execute("DROP TRIGGER IF EXISTS fold_at_commit ON bayes._folds")
    op.execute(REMOVE_FUNCTIONS)
    for name in PRIVATE_TYPES.split():
        op.execute(f"DROP TYPE IF EXISTS bayes.{name}")
    for old_name, new_name in TABLE_NAMES.items():
        op.rename_table(old_name, new_name, schema="bayes")
        op.execute(f"ALTER INDEX bayes.{old_name}_pkey RENAME TO {new_name}_pkey")
    for table, columns in COLUMN_NAMES.items():
        for old_name, new_name in columns.items():
            op.alter_column(table, old_name, new_column_name=new_name, schema="bayes")
    for statement in MOVE_SETTINGS:
        op.execute(statement)
    # Each subject's further steps, in name order. `op.execute` would read `:name` as a parameter.
    for path in sorted(Path(__file__).with_name("0002").glob("*.sql")):
        op.get_context().impl.static_output(path.read_text("utf-8"))
