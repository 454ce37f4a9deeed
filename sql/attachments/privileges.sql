-- The private functions that run as the caller. A table's owner creates its triggers,
-- and so does PostgreSQL for a new partition.
GRANT EXECUTE ON FUNCTION
    bayes._on_statement, bayes._on_row, bayes._on_prediction, bayes._on_verification, bayes._on_truncate,
    bayes._format_field_json, bayes._is_built_in_type, bayes._parse_weight, bayes._scan_attached_table,
    bayes._list_prediction_checks, bayes._has_referenced_row, bayes._is_trusted_reference, bayes._verify_prediction,
    bayes._fetch_row_versions, bayes._build_changes_query, bayes._open_table_scans, bayes._open_training_tables,
    bayes._apply_table_scans, bayes._apply_table_changes, bayes._close_table_scans, bayes._catch_up,
    bayes._reconcile_table, bayes._check_dropped_partitions, bayes._get_example_error, bayes._get_name_error,
    bayes._get_weight_error, bayes._fits_type, bayes._write_predictions, bayes._fill_rows,
    bayes._format_fill_condition, bayes._format_fill_scan
TO PUBLIC;
