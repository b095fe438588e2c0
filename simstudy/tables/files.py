"""A user's file, or standard input, as bytes or as text."""

import gzip
import math
import sys
import zlib
from functools import cache
from pathlib import Path
from typing import BinaryIO

import charset_normalizer

from simstudy.errors import InputError

MAX_BYTES = 2**30
STANDARD_INPUT = Path("-")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise ValueError(f"unpacked, it is larger than the limit of {limit // 2**20} MiB")


@cache
def _drained(stream: BinaryIO, limit: int) -> bytes:
    """Read a stream once, however many items of a config name it."""
    return stream.read(limit + 1)


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Give a file's contents, unpacked if its name ends in .gz."""
    try:
        if path == STANDARD_INPUT:
            data = _drained(sys.stdin.buffer, limit) if sys.stdin else b""
        elif path.exists() and not path.is_file():
            raise ValueError("this is not a regular file. For standard input, write -")
        else:
            check_size(path.stat().st_size, limit)
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                data = file.read(limit + 1)
        check_size(len(data), limit)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"{name_of(path)}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    return data


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Give a file's text, with plain line ends."""
    readings = charset_normalizer.from_bytes(read_bytes(path, limit), cp_isolation=_ENCODINGS, threshold=math.inf)
    # Its own ranking takes one short UTF-8 table in 25 for Windows-1252.
    text = str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default="\0"))
    if "\0" in text:
        raise InputError(f"{name_of(path)}: this is not text in UTF-8, UTF-16 or Windows-1252")
    return text.replace("\r\n", "\n").replace("\r", "\n")
