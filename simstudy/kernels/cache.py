"""Compiled kernels on disk. An entry that is damaged is compiled again, and one that cannot be written is done without.

numba's own files have no checksum, so damaged machine code would be run; and its index can name the wrong file.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import Cache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class Entries:
    """One kernel's entries, a file for each signature. It stands in for numba's IndexDataCacheFile."""

    def __init__(self, folder: Path, name: str, source: bytes) -> None:
        self.folder = folder
        self.name = name
        self.source = source

    def serve(self, cache: Any) -> None:
        """Take the place of the files of one of numba's caches."""

        def load_overload(signature: Any, context: Any) -> Any:
            rtsys.initialize(context)  # numba would also import all that it can compile, which takes 0.2 s
            return cache._load_overload(signature, context)

        cache._cache_file = self
        cache.load_overload = load_overload

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(self.source + repr((key, sys.version, numba.__version__)).encode())
        return self.folder / f"{self.name}.{digest.hexdigest()[:24]}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            checksum, content = stored[:32], stored[32:]
            if checksum == hashlib.sha256(content).digest():
                return pickle.loads(content)
        return None

    def save(self, key: Any, data: Any) -> None:
        content = dumps(data)
        temporary = self.folder / f"{uuid.uuid4().hex}.tmp"
        with suppress(OSError):
            try:
                temporary.write_bytes(hashlib.sha256(content).digest() + content)
                os.replace(temporary, self._path(key))
            finally:
                temporary.unlink(missing_ok=True)


@contextmanager
def keyed_on(digest: Callable[[str], str | None]) -> Iterator[None]:
    """Add to the key of what numba caches meanwhile a digest for the function's file, if there is one.

    numba freezes globals and helpers into machine code, and notices a change only to the function's own file.
    """
    usual = Cache._index_key

    def index_key(cache: Any, *arguments: Any) -> Any:
        extra = digest(cache._py_func.__code__.co_filename)
        return usual(cache, *arguments) if extra is None else (*usual(cache, *arguments), extra)

    Cache._index_key = index_key
    try:
        yield
    finally:
        Cache._index_key = usual
