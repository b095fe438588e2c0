"""Having numba compile a user's function, without changing what it gives."""

import copy
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.errors import InputError

_ADVICE = "Write it in the NumPy that numba knows, with njit on any helper, or leave out `jit`"


def is_jitted(function: Any) -> bool:
    return "numba" in sys.modules and kernels.plugins.is_jitted(function)


def as_constants(options: Mapping[str, Any]) -> dict[str, Any]:
    """Give a function's own parameters, with lists as arrays that it cannot change."""
    arrays = {name: np.array(value) for name, value in options.items() if isinstance(value, list | np.ndarray)}
    for array in arrays.values():
        array.flags.writeable = False
    return {**options, **arrays}


def compiled_as_python(
    function: Any, mention: str, x: Array | None, named: dict[str, Any], options: Mapping[str, Any]
) -> Any:
    """Give the function compiled. Raises InputError unless it gives what it does in Python, for these arguments."""
    compiled = kernels.plugins.compiled(function)
    positional = () if x is None else (x,)
    try:
        expected = function(*copy.deepcopy(positional), **copy.deepcopy(named))
    except Exception:  # which is the repetition's own failure
        return compiled
    try:
        found = compiled(*copy.deepcopy(positional), **copy.deepcopy(named) | as_constants(options))
    except Exception as error:
        raise InputError(f"numba cannot compile {mention}: {kernels.plugins.in_a_line(error)}. {_ADVICE}") from None
    if not _is_close(found, expected):
        causes = "It may draw without `rng`, or take an integer to a negative power, which in numba is 0"
        raise InputError(f"{mention} gives other values when numba compiles it. {causes}. {_ADVICE}")
    return compiled


def _is_close(found: Any, expected: Any) -> bool:
    if isinstance(expected, Mapping):
        return all(_is_close(found[key], value) for key, value in expected.items())
    if expected is None or np.shape(found) != np.shape(expected):
        return found is expected
    size = np.abs(np.nan_to_num(np.asarray(expected, np.float64), posinf=0.0, neginf=0.0)).max(initial=0.0)
    return bool(np.allclose(found, expected, rtol=1e-5, atol=1e-6 * size, equal_nan=True))
