-- The private functions that run as the caller.
GRANT EXECUTE ON FUNCTION
    bayes._apply_document, bayes._apply_query, bayes._stream_batches, bayes._dispatch_batch
TO PUBLIC;
