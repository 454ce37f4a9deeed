-- The private functions that run as the caller.
GRANT EXECUTE ON FUNCTION
    bayes._rank_labels, bayes._select_best_label, bayes._parse_object, bayes._parse_array, bayes._score_candidate,
    bayes._check_min_probability, bayes._check_tag_limits, bayes._score_query,
    bayes._add_event, bayes._remove_event, bayes._combine_event_counts, bayes._compute_wilson_interval
TO PUBLIC;
