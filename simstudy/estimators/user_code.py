"""A user's function, named as file.py:name or module:name, with the source of the user's modules that it imports.

The source is part of the store's key, and goes with the work to workers that may share no disk.
"""

import ast
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.estimators.file_watch import is_users_file
from simstudy.estimators.imports import Imports, SourceFile, imports_of

_edition = [""]


def new_edition() -> None:
    """Have code that is named from now on imported afresh, so that it reads again whatever it reads on import."""
    _edition[0] = uuid.uuid4().hex


@dataclass
class UserCode:
    reference: str  # as the user wrote it
    module: str
    folders: list[str] = field(repr=False)  # in which its imports are looked for first
    sources: dict[str, SourceFile] = field(repr=False, default_factory=dict)  # by module
    libraries: set[str] = field(repr=False, default_factory=set)  # what identifies each package that it imports
    edition: str = field(repr=False, default_factory=lambda: _edition[0])

    def __str__(self) -> str:
        return self.reference

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "imports"}

    @classmethod
    def find(cls, reference: str, folder: Path = Path()) -> "UserCode":
        place, _, name = reference.rpartition(":")
        if not place or not name:
            raise InputError(f"{reference!r} must be file.py:name or module:name")
        importlib.invalidate_caches()
        if place.endswith(".py"):
            file = (folder / place).absolute()
            stem = file.stem.replace(".", "_")
            code = cls(reference, f"{stem}_" if stem in sys.stdlib_module_names else stem, [str(file.parent)])
            code._gather(code.module, file)
        else:
            code = cls(reference, place, [str(folder.absolute()), os.getcwd()])
            code._follow(place)
        return code

    @cached_property
    def digest(self) -> str:
        texts = [(name, importlib.util.decode_source(source.text)) for name, source in sorted(self.sources.items())]
        return hashlib.sha256(repr((self.module, texts, tuple(sorted(self.libraries)))).encode()).hexdigest()

    @cached_property
    def imports(self) -> Imports:
        return imports_of((self.edition, self.digest, *self.folders), self.folders, self.sources)

    def load(self) -> Callable[..., Any]:
        try:
            module = self.imports.main(self.module, self.reference)
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot import {self.reference}: {type(error).__name__}: {error}") from None
        name = self.reference.rpartition(":")[2]
        function: Any = module
        for part in name.split("."):
            function = getattr(function, part, None)
        if callable(function):
            return function  # type: ignore[no-any-return]
        functions = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"{self.reference}: {unknown('function', name, functions)}")

    def _follow(self, name: str) -> None:
        """Gather a module and its parents if they are the user's own, and else note the installed package."""
        parts = name.split(".")
        search = [*self.folders, *sys.path]
        for depth in range(1, len(parts) + 1) if parts[0] not in ("", "simstudy", *sys.builtin_module_names) else ():
            spec = importlib.machinery.PathFinder.find_spec(parts[depth - 1], search)
            if spec is None and depth == 1:  # an editable install may have a finder of its own
                spec = next(filter(None, (finder.find_spec(parts[0], None) for finder in sys.meta_path)), None)
            if spec is None:
                return
            search = list(spec.submodule_search_locations or [])
            if spec.origin and spec.origin.endswith(".py") and is_users_file(spec.origin):
                self._gather(".".join(parts[:depth]), Path(spec.origin))
            elif spec.origin:
                if spec.has_location and parts[0] not in sys.stdlib_module_names:
                    self.libraries.add(f"{spec.name} {os.stat(spec.origin).st_mtime_ns}")  # any install changes this
                return

    def _gather(self, name: str, file: Path) -> None:
        if name in self.sources:
            return
        try:
            self.sources[name] = SourceFile(file, file.read_bytes())
            tree = ast.parse(self.sources[name].text, file)
        except OSError as error:
            raise InputError(f"{file}: cannot be read: {error.strerror}") from None
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{file}, line {getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}") from None
        for imported in _imported(tree, name if file.name == "__init__.py" else name.rpartition(".")[0]):
            self._follow(imported)


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    """List every module that the import statements may name, also inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
