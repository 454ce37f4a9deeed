-- The private functions that run as the caller.
GRANT EXECUTE ON FUNCTION
    bayes._get_snapshot_key, bayes._get_replay_key, bayes._is_compaction_allowed
TO PUBLIC;
