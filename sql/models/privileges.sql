-- The private functions that run as the caller.
GRANT EXECUTE ON FUNCTION
    bayes._open_rebuild_sources, bayes._train_staging_model, bayes._read_training_sample, bayes._finish_rebuild,
    bayes._fit_staging_model,
    bayes._rebuild_model, bayes._update_checksum, bayes._get_export_version,
    bayes._parse_export_line, bayes._check_export, bayes._raise_invalid_export, bayes._load_export, bayes._load_model
TO PUBLIC;
