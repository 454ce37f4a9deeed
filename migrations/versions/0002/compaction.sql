-- Compaction works in slices, and a delete erases at its commit.
ALTER TABLE bayes._compaction_state
    ADD overdue_bytes bigint NOT NULL DEFAULT 0,
    ADD remainder_key bigint;
ALTER TABLE bayes._pending ADD is_erasure boolean NOT NULL DEFAULT false;
