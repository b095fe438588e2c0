"""Noting which files a user's code reads, so that its stored work is reused only while they are unchanged."""

import hashlib
import importlib.util
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

PLACE = ""  # among the files read, the entry for where the code ran: a copy elsewhere may read other files
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]) + os.sep, "/proc/", "/sys/", "/dev/")
_watch = threading.local()


def is_users_file(path: str) -> bool:
    return not path.startswith(_LIBRARIES) and "-packages" + os.sep not in path + os.sep


def digest_of_file(path: str) -> str:
    """Of a file's contents, or of the names in a folder."""
    try:
        if os.path.isdir(path):
            return hashlib.sha256(repr(sorted(os.listdir(path))).encode()).hexdigest()
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


@contextmanager
def watching(reads: dict[str, str]) -> Iterator[None]:
    """Meanwhile, each file that this thread reads is entered in `reads`, with its digest."""
    _install()
    before, _watch.reads = getattr(_watch, "reads", None), reads
    try:
        yield
    finally:
        _watch.reads = before


@cache
def _install() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.scandir") or (reads := getattr(_watch, "reads", None)) is None:
        return
    if isinstance(arguments[0], int) or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT)):
        return
    path = os.path.abspath(os.fsdecode(arguments[0] or "."))
    if path.endswith(".pyc") and "__pycache__" in path:
        path = importlib.util.source_from_cache(path)
    is_stream = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    if path not in reads and is_users_file(path) and not is_stream:
        reads[path] = ""  # taking the digest opens the file again
        reads[path] = digest_of_file(path)
