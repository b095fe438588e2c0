"""Compiling a user's function, and a loop that calls it on each row of a block."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numba
import numpy as np
from numba.core.errors import NumbaError

Function = Callable[..., Any]
_by_content: dict[tuple[CodeType, bytes], Function] = {}
_MOST_KEPT = 64
_LOOP = """
def loop(rows, {parameters}):
    row = 0  # an argument can be value0[row]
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


def is_jitted(function: Function) -> bool:
    return bool(numba.extending.is_jitted(function))


def compiled(function: Function) -> Function:
    """Give the function compiled, with bounds checks. That is done again if anything that numba froze has changed."""
    try:
        key = function.__code__, hashlib.sha256(cloudpickle.dumps(_frozen(function))).digest()
    except Exception:  # numba could not freeze it either, and will say so
        return _compile(function)
    if key not in _by_content:
        if len(_by_content) == _MOST_KEPT:
            _by_content.clear()
        _by_content[key] = _compile(function)
    return _by_content[key]


def _frozen(function: Function) -> list[Any]:
    """List its defaults, and the values that it reads from outside: directly, or as attributes of modules."""
    names = sorted(_names_in(function.__code__))
    waiting = [cell.cell_contents for cell in function.__closure__ or ()]
    waiting += [function.__globals__.get(name) for name in names]
    found = [function.__defaults__]
    modules = set()
    for value in waiting:
        if not isinstance(value, ModuleType):
            found.append(value)
        elif value not in modules:
            modules.add(value)
            waiting += [vars(value).get(name) for name in names]
    return found


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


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


def in_a_line(error: BaseException) -> str:
    """Give the cause of an error of numba's, whose own message runs to many lines."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()]
    causes = [line for line in lines if line and not line.startswith("Failed in")]
    places = [line for line in lines if line.startswith('File "')]
    if not causes:
        return type(error).__name__
    line = re.search(r"line \d+", places[-1]) if places else None
    return " ".join(causes[:2] if causes[0].endswith(":") else causes[:1])[:300] + (f" ({line[0]})" if line else "")
