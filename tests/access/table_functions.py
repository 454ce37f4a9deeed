"""The privilege matrix's entries for the functions that read attached tables or rewrite a model."""

FUNCTIONS_BY_PRIVILEGE = {
    # These iterate over scans, or over the attachments that the role may see.
    # `_fit_staging_model` reports a failure of the definer function that it calls as a warning.
    "none": """_open_table_scans _open_training_tables _open_rebuild_sources _apply_table_scans
        _apply_table_changes _fit_staging_model""",
    "read": """_detect_drift _check_integrity _summarize_training_records _summarize_rows
        _summarize_counts _read_training_sample""",
    "train": """_train_staging_model""",
    "manage": """attach detach _create_attachment _remove_attachment _begin_rebuild _rebuild_model
        _finish_rebuild _check_lossless_rebuild _fingerprint_examples _swap_staging_model
        _prune_model _run_prune _begin_prune _copy_pruned_training _begin_load _load_export
        _load_model _load_line _get_table_query _apply_table_batch _scan_attached_table
        _untrain_unreadable_table _build_changes_query _catch_up _try_lock_writers
        _begin_reconciliation _end_reconciliation _reconcile_table _count_table_records
        _check_dropped_partitions _calibrate_model _check_tuning _run_trials""",
}
ARGUMENT_OVERRIDES = {
    **{name: {"source": "'open'"} for name in ("merge_model", "replace_model")},
    **{name: {"action": "'replace_model'"} for name in ("_begin_load", "_load_export")},
    "_load_model": {"action": "'merge_model'", "source": "'open'"},
    "_catch_up": {"trained_model": "'m'", "scans": "'{}'"},
    "_finish_rebuild": {"staging_name": "'m'", "scans": "'{}'"},
    "_train_staging_model": {"rows": "'lines'"},
    **{name: {"scans": "'{}'"} for name in ("_apply_table_scans", "_apply_table_changes")},
    "_open_table_scans": {"previous_scans": "'{}'"},
}
