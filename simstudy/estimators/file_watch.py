"""Noting which files a user's code reads, so that its stored work is reused only while they are unchanged."""

import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]) + os.sep, "/proc/", "/sys/", "/dev/")
_watchers: list[dict[str, str]] = []


def is_users_file(path: str) -> bool:
    return not path.startswith(_LIBRARIES) and {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def digest_of_file(path: str) -> str:
    """Give the digest of a file's contents, or of the names in a folder."""
    try:
        if os.path.isdir(path):
            return hashlib.sha256(repr(sorted(os.listdir(path))).encode()).hexdigest()
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


@contextmanager
def watching(reads: dict[str, str]) -> Iterator[None]:
    """Enter in `reads` each file that Python opens meanwhile, with its digest."""
    _install()
    _watchers.append(reads)
    try:
        yield
    finally:
        _watchers.pop()


@cache
def _install() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.scandir", "os.listdir") or isinstance(arguments[0], int):
        return
    reads = next(reversed(_watchers), None)
    if reads is None:
        return
    path = os.path.abspath(os.fsdecode(arguments[0] or "."))
    with suppress(ValueError):  # unless it is bytecode, which stands for its source
        path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
    is_pythons = event == "os.listdir" and "importlib" in sys._getframe(1).f_code.co_filename
    is_numbas = "__pycache__" in path or path.endswith((".nbi", ".nbc"))
    is_stream = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    if path not in reads and is_users_file(path) and not (is_written or is_pythons or is_numbas or is_stream):
        reads[path] = ""  # taking the digest opens the file again
        reads[path] = digest_of_file(path)
