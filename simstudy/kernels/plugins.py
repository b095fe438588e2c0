"""Compiling a user's function, and a loop that calls it on each row of a block."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cloudpickle
import numba
import numpy as np
from numba.core.errors import NumbaError

Function = Callable[..., Any]
_by_content: dict[tuple[str, bytes], Function] = {}
_MOST_KEPT = 64
_LOOP = """
def loop(rows, {parameters}):
    row = 0
    first = function({arguments})
    out = np.empty((rows,) + np.shape(first))
    out[0] = first
    for row in range(1, rows):
        result = function({arguments})
        if np.shape(result) != np.shape(first):
            raise ValueError("the shapes differ")
        out[row] = result
    return out
"""


def is_compiled(function: Function) -> bool:
    return bool(numba.extending.is_jitted(function))


@lru_cache(maxsize=_MOST_KEPT)
def compiled(function: Function, edition: str) -> Function:
    """Give the function compiled, with bounds checks. numba freezes its globals, so each `edition` has its own.

    A worker is sent a new copy with each batch, which is known again by its content.
    """
    try:
        key = edition, hashlib.sha256(cloudpickle.dumps(function)).digest()
    except Exception:
        return _compile(function)
    if key not in _by_content:
        if len(_by_content) == _MOST_KEPT:
            _by_content.clear()
        _by_content[key] = _compile(function)
    return _by_content[key]


def _compile(function: Function) -> Function:
    return numba.njit(function, boundscheck=True, error_model="numpy")  # type: ignore[no-any-return]


@lru_cache(maxsize=_MOST_KEPT)
def loop_over(function: Function, has_x: bool, each: tuple[str, ...], shared: tuple[str, ...]) -> "Loop":
    """`each` names the parameters that have a value for each row, and `shared` the rest."""
    return Loop(function, has_x, each, shared)


class Loop:
    """Calls a compiled function on every row, and stacks what it returns."""

    def __init__(self, function: Function, has_x: bool, each: tuple[str, ...], shared: tuple[str, ...]) -> None:
        forms = (["{}[row]"] if has_x else []) + [f"{name}={{}}[row]" for name in each]
        forms += [f"{name}={{}}" for name in shared]
        parameters = [f"value{position}" for position in range(len(forms))]
        arguments = [form.format(parameter) for form, parameter in zip(forms, parameters, strict=True)]
        names: dict[str, Any] = {"function": function, "np": np}
        self._is_possible = all(name.isidentifier() for name in (*each, *shared))
        if self._is_possible:
            exec(_LOOP.format(parameters=", ".join(parameters), arguments=", ".join(arguments)), names)
            self._loop = numba.njit(names["loop"])

    def __call__(self, rows: int, *values: Any) -> Any:
        """Give the results, or None if the function returns what cannot be stacked, such as a dict."""
        try:
            return self._loop(rows, *values) if self._is_possible else None
        except NumbaError:
            self._is_possible = False
            return None


def why_not_compiled(error: BaseException) -> str | None:
    """Give the cause in a line, if this error is numba's failure to compile."""
    if not isinstance(error, NumbaError | numba.core.errors.UnsupportedBytecodeError):
        return None
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()]
    causes = [line for line in lines if line and not line.startswith("Failed in")]
    places = [line for line in lines if line.startswith('File "')]
    line = re.search(r"line \d+", places[-1]) if places else None
    return " ".join(causes[:2] if causes[0].endswith(":") else causes[:1])[:300] + (f" ({line[0]})" if line else "")
