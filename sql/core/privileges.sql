-- The private functions that run as the caller.
GRANT EXECUTE ON FUNCTION
    bayes._raise_error, bayes._format_doc, bayes._format_canonical_json, bayes._get_base_type,
    bayes._get_element_type,
    bayes._format_subquery, bayes._describe_columns, bayes._check_columns, bayes._plan_examples, bayes._open_cursor,
    bayes._read_batch, bayes._estimate_row_bytes, bayes._get_batch_byte_limit, bayes._execute_statements
TO PUBLIC;
