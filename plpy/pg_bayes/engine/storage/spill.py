"""Keeps what exceeds the cache's memory in a temporary file, as PostgreSQL does past work_mem."""

from __future__ import annotations

import os
import tempfile
from array import array
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import BinaryIO


def create_spill_file() -> BinaryIO:
    """The file has no name, and is in the working directory: a backend's data directory."""
    return tempfile.TemporaryFile(dir=".")


class SpilledPages:
    """The pages of one scope, with the part of a dict's interface that ScopeCounts uses."""

    def __init__(self, bucket_count: int) -> None:
        self._file = create_spill_file()
        self._descriptor = self._file.fileno()
        self._offsets = array("q", [-1]) * bucket_count
        self._lengths = array("i", [0]) * bucket_count
        self._page_count = 0

    def __len__(self) -> int:
        return self._page_count

    def __contains__(self, bucket: int) -> bool:
        return self._offsets[bucket] >= 0

    def __getitem__(self, bucket: int) -> bytes:
        return os.pread(self._descriptor, self._lengths[bucket], self._offsets[bucket])

    def get(self, bucket: int) -> bytes | None:
        offset = self._offsets[bucket]
        return os.pread(self._descriptor, self._lengths[bucket], offset) if offset >= 0 else None

    def update(self, pages: dict[int, bytes]) -> None:
        offset = self._file.tell()
        self._file.write(b"".join(pages.values()))
        self._file.flush()
        for bucket, page in pages.items():
            self._page_count += bucket not in self
            self._offsets[bucket], self._lengths[bucket] = offset, len(page)
            offset += len(page)

    def __del__(self) -> None:
        self._file.close()
