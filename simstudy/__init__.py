"""Monte Carlo studies of shrinkage and empirical Bayes estimators, checked against exact theory.

The public names are listed in `__init__.pyi`, which editors and type checkers read. Each is imported when it is first
used, so that `import simstudy` costs nothing.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.1.0"
_IMPORTS = re.findall(r"^from (\S+) import (\w+)", Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8"), re.M)
_MODULES = {name: module for module, name in _IMPORTS}
__all__ = sorted(_MODULES)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'simstudy' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
