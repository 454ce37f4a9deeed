"""Decompresses a file, and decodes it into lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from ..errors import FileError
from .table import MAX_DOC_BYTES, RowError

# Each file suffix, with the pattern of the format's first bytes and the function that opens it.
COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open),
    ".xz": (rb"\xfd7zXZ\x00", lzma.open),
    ".zst": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", zstd.open),
}
_MAX_LINE_LENGTH = 4 * MAX_DOC_BYTES


@contextmanager
def open_decompressed(file: IO[bytes], name: str) -> Iterator[Any]:
    """Yield the decompressed bytes of `file`. A FileError from the block is given its `name`."""
    stream: Any = io.BufferedReader(file)
    signature = stream.peek(10)
    opener = next((f for pattern, f in COMPRESSIONS.values() if re.match(pattern, signature)), None)
    try:
        yield opener(stream) if opener else stream
    except RowError as error:
        raise FileError(f"{name}: line {error.number}: {error}") from None
    except (FileError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise FileError(f"{name}: {error}") from None
    except OSError as error:
        # gzip and bz2 report corrupt data as an OSError with no error number.
        if opener and error.errno is None:
            raise FileError(f"{name}: {error}") from None
        raise


@contextmanager
def open_lines(file: IO[bytes], name: str) -> Iterator[Iterator[str]]:
    """Yield the lines of the UTF-8 `file`, which may be compressed. `name` is for messages."""
    with open_decompressed(file, name) as stream:
        yield limit_line_length(decode_lines(stream, "utf-8"))


def decode_lines(stream: IO[bytes], encoding: str) -> Iterator[str]:
    """Yield the lines of `stream`. An overlong line comes in several parts."""
    encoding = codecs.lookup(encoding).name
    text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    hint = "Save the file as CSV UTF-8, or give its --encoding, such as cp1252 or utf-16."
    number = 0
    try:
        for number, line in enumerate(iter(partial(text.readline, _MAX_LINE_LENGTH), ""), 1):
            if "\0" in line:
                raise RowError(number, f"it has a NUL, which PostgreSQL cannot store. {hint}")
            # Each of several concatenated files may start with a byte-order mark.
            yield line.removeprefix("\ufeff") or "\n"
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            # The decoder is one block ahead of the last line that was read.
            number += len(error.object[: error.start + 1].splitlines()) - 1
        raise RowError(number + 1, f"it is not {encoding.upper()} text. {hint}") from None


def limit_line_length(lines: Iterable[str]) -> Iterator[str]:
    """Yield `lines`, and raise at the first that `decode_lines` had to split."""
    for number, line in enumerate(lines, 1):
        if len(line) >= _MAX_LINE_LENGTH - 1:
            raise RowError(number, "it is longer than 64 MB")
        yield line
