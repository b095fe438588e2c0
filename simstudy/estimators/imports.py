"""One import of a user's modules, by Python's own means and under their own names.

They are in `sys.modules` only while their code runs. So each study imports them afresh, two plug-ins can each have a
helper.py, and a program that has imported them too keeps its own copies.
"""

import hashlib
import importlib.util
import os
import sys
import tempfile
import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from simstudy import guard, kernels
from simstudy.estimators.file_watch import digest_of_file, is_users_file, watching

_turn = threading.RLock()
_in_use: "WeakValueDictionary[Hashable, Imports]" = WeakValueDictionary()


class SourceFile(NamedTuple):
    path: Path
    text: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text).hexdigest()


def users_modules(start: int = 0, suffixes: tuple[str, ...] = (".py", ".so", ".pyd")) -> dict[str, ModuleType]:
    """Give the loaded modules that are a user's own, from this position in `sys.modules`, but not the main program."""
    modules = {name: module for name, module in list(sys.modules.items())[start:] if type(module) is ModuleType}
    files = {name: str(vars(module).get("__file__")) for name, module in modules.items() if not name.startswith("__")}
    return {name: modules[name] for name, file in files.items() if file.endswith(suffixes) and is_users_file(file)}


def imports_of(key: Hashable, folders: list[str], sources: dict[str, SourceFile]) -> "Imports":
    """Give the import of this key, so that a function and its divergence share their module."""
    with _turn:
        return _in_use.get(key) or _in_use.setdefault(key, Imports(folders, sources))


class Imports:
    def __init__(self, folders: list[str], sources: dict[str, SourceFile]) -> None:
        self.folders = folders
        self.files = {name: source.path for name, source in sources.items()}
        self.working_folder: str | None = None  # if the code has moved to another
        self._digests = {name: source.digest for name, source in sources.items()}
        self._main: ModuleType | None = None
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()  # of the modules that are swapped for a call
        self._count = 0  # of the modules that were loaded as the current call began
        self._reads: dict[str, str] = {}
        self._pristine: Hashable = None
        if not self._is_on_disk():
            self._copy(sources)

    def _is_on_disk(self) -> bool:
        return all(digest_of_file(str(self.files[name])) == digest for name, digest in self._digests.items())

    def _copy(self, sources: dict[str, SourceFile]) -> None:
        """Write the source to a folder of its own, where the files are missing or are not what the driver read."""
        self._copies = tempfile.TemporaryDirectory(prefix="simstudy-")
        self.folders = [self._copies.name]
        for name, source in sources.items():
            place = Path(self._copies.name, *name.split("."))
            self.files[name] = place / "__init__.py" if source.path.name == "__init__.py" else place.with_suffix(".py")
            self.files[name].parent.mkdir(parents=True, exist_ok=True)
            self.files[name].write_bytes(source.text)

    @property
    def reads(self) -> dict[str, str]:
        """The other files that the code has read in this process, with their digests at the time."""
        with _turn:
            known = self._digests.values()
            return {path: seen for path, seen in self._reads.items() if not (path.endswith(".py") and seen in known)}

    def main(self, name: str, reference: str) -> ModuleType:
        """Give the module that holds the function."""
        with _turn:
            self._main = self._main or self._import_afresh(name, reference)
            return self._main

    def _import_afresh(self, name: str, reference: str) -> ModuleType:
        """Import with all the program's own modules out of the way, since it is not yet known which are needed."""
        rivals = users_modules()
        for file in [*self.files.values(), *(module.__file__ for module in rivals.values())]:
            _drop_outdated_bytecode(str(file))
        self._modules = {}
        self._names = _with_parents([*self.files, *rivals])
        with self.active(f"the import of {reference}"):
            main = self._import(name, reference)
        needed = {own.partition(".")[0] for own in [*self.files, *self._modules]}
        self._names = {other for other in self._names if other.partition(".")[0] in needed}
        self._pristine = self._state()
        return main

    def forget_state(self, name: str, reference: str) -> None:
        """Import again if calls have set a global, or added to one, unless that would not give the same code."""
        with _turn:
            if self._state() == self._pristine or not self._is_on_disk():
                return
            if any(digest_of_file(path) != digest for path, digest in self._reads.items()):
                return
            before = vars(self).copy()
            self.working_folder = None
            try:
                self._main = self._import_afresh(name, reference)
            except (Exception, SystemExit):  # some things can be done only once in a process
                vars(self).update(before)

    def _state(self) -> Hashable:
        values = (value for _, value in _globals(self._modules))
        return tuple((id(value), len(value) if isinstance(value, dict | list | set) else 0) for value in values)

    def _frozen_by_numba(self, file: str) -> str | None:
        """Give a digest of what numba may freeze into a function of this file: the source, and the constants."""
        if not is_users_file(file):
            return None
        modules = {name: sys.modules[name] for name in self._names if name in sys.modules} | users_modules(self._count)
        files = [digest_of_file(str(module.__file__)) for module in modules.values() if vars(module).get("__file__")]
        constants = [(name, _in_full(value)) for name, value in _globals(modules)]
        known = [pair for pair in constants if pair[1] is not None]
        return hashlib.sha256(repr((sorted(files), known)).encode()).hexdigest()

    def _import(self, name: str, reference: str) -> ModuleType:
        if not reference.rpartition(":")[0].endswith(".py"):
            return importlib.import_module(name)
        spec = importlib.util.spec_from_file_location(name, self.files[name])
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    @contextmanager
    def active(self, what: str) -> Iterator[None]:
        """Surround a call of the code."""
        numba_cache = kernels.cache.keyed_on(self._frozen_by_numba)
        with _turn, guard.running(what), self._in_place(), self._in_its_folder(), numba_cache, watching(self._reads):
            yield

    @contextmanager
    def _in_its_folder(self) -> Iterator[None]:
        home = os.getcwd()
        if self.working_folder:
            os.chdir(self.working_folder)
        try:
            yield
        finally:
            folder = os.getcwd()
            self.working_folder = None if folder == home else folder
            if self.working_folder:
                os.chdir(home)

    @contextmanager
    def _in_place(self) -> Iterator[None]:
        others = self._take_out()
        sys.modules.update(self._modules)
        self._count = count = len(sys.modules)
        skips_bytecode = sys.dont_write_bytecode
        sys.dont_write_bytecode = True
        sys.path[:0] = self.folders
        try:
            yield
        finally:
            if len(sys.modules) > count:
                self._names |= _with_parents(users_modules(count))
            self._modules = self._take_out()
            sys.modules.update(others)
            sys.dont_write_bytecode = skips_bytecode
            for folder in self.folders:
                with suppress(ValueError):
                    sys.path.remove(folder)

    def _take_out(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._names if name in sys.modules}


def _with_parents(names: Iterable[str]) -> set[str]:
    return {name.rsplit(".", depth)[0] for name in names for depth in range(name.count(".") + 1)}


def _globals(modules: dict[str, ModuleType]) -> Iterator[tuple[str, Any]]:
    for _, module in sorted(modules.items()):
        yield from ((name, value) for name, value in vars(module).items() if not name.startswith("__"))


def _in_full(value: Any) -> Any:
    """Give a constant in a form whose repr leaves nothing out. None for anything that numba does not freeze."""
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        return [_in_full(part) for part in value]
    return value if isinstance(value, int | float | complex | str | np.generic | Enum) else None


def _drop_outdated_bytecode(source: str) -> None:
    """Delete bytecode that is older than its source. Python misses an edit that keeps the size, within one second."""
    with suppress(OSError):
        bytecode = importlib.util.cache_from_source(source)
        if os.stat(bytecode).st_mtime_ns <= max(os.stat(source).st_mtime_ns, os.stat(source).st_ctime_ns):
            os.unlink(bytecode)
