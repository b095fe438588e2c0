"""A user's function, held as the text of its file and of the user's own modules that it imports.

The text is what runs, here and on workers that share no disk, and it is what the store's key is made from. So neither
Python's module cache nor an edit during a run can put old code under a new name.
"""

import ast
import builtins
import hashlib
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import threading
import tokenize
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.estimators.file_watch import is_users_file, watching

_lock = threading.RLock()
_reads: dict[
    str, dict[str, str]
] = {}  # for each loaded package of user code: the files that it has read, and their digests


@dataclass(frozen=True)
class UserCode:
    reference: str  # as the user wrote it
    module: str
    sources: tuple[tuple[str, str, str], ...] = field(repr=False)  # module name, file, text
    libraries: tuple[str, ...] = field(repr=False)  # what identifies each installed package that it imports

    def __str__(self) -> str:
        return self.reference

    @classmethod
    def find(cls, reference: str, folder: Path = Path()) -> "UserCode":
        place, _, name = reference.rpartition(":")
        if not place or not name:
            raise InputError(f"{reference!r} must be file.py:name or module:name")
        sources: dict[str, tuple[str, str]] = {}
        libraries: set[str] = set()
        importlib.invalidate_caches()
        if place.endswith(".py"):
            file = (folder / place).absolute()
            place = file.stem.replace(".", "_")
            _gather(place, str(file), [str(file.parent)], sources, libraries)
        else:
            _follow(place, [str(folder.absolute()), os.getcwd()], sources, libraries)
        return cls(
            reference, place, tuple((key, *value) for key, value in sorted(sources.items())), tuple(sorted(libraries))
        )

    @cached_property
    def digest(self) -> str:
        texts = [(name, text) for name, _, text in self.sources]
        return hashlib.sha256(repr((self.module, texts, self.libraries)).encode()).hexdigest()

    @cached_property
    def _package(self) -> str:
        """Its modules live under this name, apart from any others of the same names."""
        return f"_simstudy_{hashlib.sha256(repr(self.sources).encode() + self.module.encode()).hexdigest()[:16]}"

    @property
    def reads(self) -> dict[str, str]:
        """The files that the code has read in this process, with their digests at the time."""
        return dict(_reads.get(self._package, {}))

    def refresh(self) -> None:
        """Forget the loaded modules, so that whatever they read is read again."""
        with _lock:
            for name in [name for name in sys.modules if name.partition(".")[0] == self._package]:
                del sys.modules[name]
            _reads.pop(self._package, None)

    def load(self) -> Callable[..., Any]:
        own = {name for name, _, _ in self.sources}
        with _lock:
            if self._package not in sys.modules:
                sys.modules[self._package] = root = ModuleType(self._package)
                root.__path__ = []
                _importer().code[self._package] = self
            try:
                with self.watching():
                    module = importlib.import_module(
                        f"{self._package}.{self.module}" if self.module in own else self.module
                    )
            except (Exception, SystemExit) as error:
                raise InputError(
                    f"cannot import {self.reference}: {type(error).__name__}: {error}".replace(f"{self._package}.", "")
                ) from None
        name = self.reference.rpartition(":")[2]
        function = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)  # type: ignore[arg-type, return-value]
        if not callable(function):
            raise InputError(
                f"{self.reference}: {unknown('function', name, [k for k, v in vars(module).items() if callable(v)])}"
            )
        return function

    def watching(self) -> AbstractContextManager[None]:
        return watching(_reads.setdefault(self._package, {}))


def _follow(name: str, folders: list[str], sources: dict[str, tuple[str, str]], libraries: set[str]) -> None:
    """Gather a module and its parents if they are the user's own, and else note the installed package."""
    parts, search = name.split("."), [*folders, *sys.path]
    if parts[0] == "simstudy" or parts[0] in sys.builtin_module_names or not parts[0]:
        return
    for depth in range(1, len(parts) + 1):
        prefix = ".".join(parts[:depth])
        spec = importlib.machinery.PathFinder.find_spec(parts[depth - 1], search)
        if spec is None and depth == 1:  # an editable install may have a finder of its own
            spec = next(filter(None, (finder.find_spec(prefix, None) for finder in sys.meta_path)), None)
        if spec is None:
            return
        search = list(spec.submodule_search_locations or [])
        origin = spec.origin or search[0]
        if not is_users_file(origin) or not (origin.endswith(".py") or spec.origin is None):
            if os.path.exists(origin) and parts[0] not in sys.stdlib_module_names:
                libraries.add(f"{prefix} {os.stat(origin).st_mtime_ns}")  # any new install changes this
            return
        if prefix not in sources:
            _gather(
                prefix,
                spec.origin or os.path.join(origin, "__init__.py"),
                folders,
                sources,
                libraries,
                spec.origin is None,
            )


def _gather(
    name: str,
    file: str,
    folders: list[str],
    sources: dict[str, tuple[str, str]],
    libraries: set[str],
    empty: bool = False,
) -> None:
    try:
        with open(os.devnull) if empty else tokenize.open(file) as stream:
            sources[name] = file, stream.read()
        tree = ast.parse(sources[name][1], file)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file}, line {getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}") from None
    package = name.split(".")[: None if file.endswith("__init__.py") else -1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = []
            if isinstance(node, ast.ImportFrom):
                base = (package[: len(package) + 1 - node.level] if node.level else []) + [node.module or ""]
            for alias in node.names:
                _follow(".".join(filter(None, [*base, alias.name])), folders, sources, libraries)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the modules of each UserCode from its text."""

    def __init__(self) -> None:
        self.code: dict[str, UserCode] = {}

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        package, _, name = fullname.partition(".")
        for own, file, text in self.code[package].sources if package in self.code else ():
            if own == name:
                spec = importlib.util.spec_from_file_location(fullname, file, loader=self)
                assert spec is not None
                spec.loader_state = text
                spec.submodule_search_locations = [os.path.dirname(file)] if file.endswith("__init__.py") else None
                return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        package = module.__name__.partition(".")[0]
        own = {name for name, _, _ in self.code[package].sources}

        def import_own_first(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if level or (top := name.partition(".")[0]) not in own:
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist, 0)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_own_first}
        exec(compile(module.__spec__.loader_state, module.__file__ or "", "exec"), vars(module))


@cache
def _importer() -> _Importer:
    sys.meta_path.insert(0, importer := _Importer())
    return importer
