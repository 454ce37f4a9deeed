-- The private functions that run as the caller.
GRANT EXECUTE ON FUNCTION
    bayes._detect_drift, bayes._run_prune, bayes._prune_model
TO PUBLIC;
