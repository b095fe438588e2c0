"""The decorators that compile kernels, and the cache that they share.

numba notices a change to a kernel's own file, but not to a file that it imports. So kernels import only from the
`SHARED` files, and the cache folder is named after their contents.
"""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from simstudy.kernels.cache import Entries
from simstudy.kernels.pipeline import HelperCompiler

SHARED = ("jit", "pipeline", "simd", "elementary", "linear", "monotone", "formulas")
Function = TypeVar("Function", bound=Callable[..., Any])
_FOR_ALL = {"error_model": "numpy", "no_cfunc_wrapper": True}
_FOR_KERNELS = _FOR_ALL | {"nogil": True}
_FOR_HELPERS = _FOR_ALL | {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}


def _cache_folder() -> str | None:
    sources = b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in SHARED)
    home = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(home, "simstudy", hashlib.sha256(sources).hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


_CACHE = _cache_folder()


@cache
def _digest_of_source(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


def kernel(function: Function) -> Function:
    """Compile on first use, release the interpreter lock, and cache if the folder is writable."""
    return _cached(function)


def bare_kernel(function: Function) -> Function:
    """A kernel that makes no arrays. It and its helpers then count no references, which can cost more than the work."""
    return _cached(function, _nrt=False)


def _cached(function: Function, **options: bool) -> Function:
    compiled = numba.njit(function, **_FOR_KERNELS, **options)
    if _CACHE is not None:
        users = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = _CACHE  # numba reads this once, here
        try:
            compiled.enable_caching()
            source = _digest_of_source(function.__code__.co_filename)
            Entries(Path(_CACHE), function.__name__, source).serve(compiled._cache)
        except RuntimeError:  # numba found no folder of its own to write to
            pass
        finally:
            numba.config.CACHE_DIR = users
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, numba.njit(function, **_FOR_HELPERS))


def inline(function: Function) -> Function:
    """A helper that is always inlined, so that the loop around it can be vectorised."""
    return cast(Function, numba.njit(function, forceinline=True, **_FOR_HELPERS))


class _Listener(event.Listener):
    """Calls a function whenever one of our kernels starts to compile."""

    def __init__(self, react: Callable[[], None]) -> None:
        self.react = react

    def on_start(self, happening: Any) -> None:
        module = happening.data["dispatcher"].py_func.__module__ or ""
        if module.startswith(__package__ or ""):
            self.react()

    def on_end(self, happening: Any) -> None:
        """Only the start is news."""


def on_compiling(react: Callable[[], None]) -> AbstractContextManager[object]:
    """Call the function whenever one of our kernels starts to compile, within the block."""
    return event.install_listener("numba:compile", _Listener(react))  # type: ignore[no-any-return]


def _announce() -> None:
    logging.getLogger("simstudy").info("Compiling kernels for this machine (first use only)")


event.register("numba:compile", _Listener(_announce))
