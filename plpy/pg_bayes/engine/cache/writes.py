"""Tracks a connection's own writes, which its snapshots do not reflect."""

from __future__ import annotations

# A shorter run of deletions leaves too few dead rows to matter.
_MIN_RUN_LENGTH = 32
_MAX_RUN_COUNT = 100_000


class WriteTracker:
    def __init__(self) -> None:
        self.write_sequence = 0
        self.xid = ""
        self.statement_time = 0.0
        # By record filter: how many matching training records this transaction has deleted, and a
        # range of ids that has no match left.
        self.deletion_runs: dict[str, tuple[int, int, int]] = {}

    def record_write(self, xid: str, statement_time: float, stored_sequence: str | None) -> str:
        """Return the new write sequence. SQL keeps it in a local setting, so that it rolls back."""
        if stored_sequence != str(self.write_sequence) or xid != self.xid:
            self.deletion_runs.clear()
        self.write_sequence += 1
        self.xid, self.statement_time = xid, statement_time
        return str(self.write_sequence)

    def get_last_write_time(self, xid: str | None) -> float | None:
        """Return the start time of the statement that made the transaction's latest write."""
        return self.statement_time if xid == self.xid else None

    def get_exhausted_id_range(self, record_filter: str) -> list[int] | None:
        length, low_id, high_id = self.deletion_runs.get(record_filter, (0, 0, 0))
        return [low_id, high_id] if length >= _MIN_RUN_LENGTH else None

    def record_deletion(self, record_filter: str, low_id: int, high_id: int) -> None:
        runs = self.deletion_runs
        if len(runs) >= _MAX_RUN_COUNT:
            for key in [key for key, run in runs.items() if run[0] < _MIN_RUN_LENGTH]:
                del runs[key]
        runs[record_filter] = runs.get(record_filter, (0, 0, 0))[0] + 1, low_id, high_id
