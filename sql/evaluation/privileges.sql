-- The private functions that run as the caller.
GRANT EXECUTE ON FUNCTION
    bayes._build_sample_query, bayes._open_examples, bayes._read_examples, bayes._read_sample, bayes._run_reports,
    bayes._get_calibration_sample_bytes, bayes._get_refinement_sample_bytes, bayes._count_duplicates
TO PUBLIC;
