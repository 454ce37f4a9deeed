"""The options of `pg-bayes serve`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    dsn: str
    token: str | None
    max_bytes: int
    max_candidates: int
    connections: int

    @property
    def max_body_bytes(self) -> int:
        """The largest body that can be within the limits: a JSON escape has up to six bytes."""
        return 6 * self.max_bytes + 16 * self.max_candidates + 4096
