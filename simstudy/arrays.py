"""The array type, and the checks on numbers that users pass to Python functions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.errors import InputError

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Places = slice | Indices | Mask  # of some of a vector's values


def as_floats(values: ArrayLike, name: str, finite: bool = True) -> Array:
    """A new C-ordered array of floats, which is the only kind that kernels are compiled for."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        array = np.array(np.ma.filled(values, np.nan) if np.ma.is_masked(values) else values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers: {error}") from None
    if finite and not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds {array[~np.isfinite(array)].flat[0]}")
    return array


def as_vector(values: ArrayLike, name: str, finite: bool = True) -> Array:
    vector = np.atleast_1d(as_floats(values, name, finite))
    if vector.ndim != 1 or not vector.size:
        raise InputError(f"{name} must be a vector with at least one value, but has shape {vector.shape}")
    return vector


def as_sds(values: ArrayLike, name: str, n: int) -> Array:
    """Positive standard deviations: a vector of length 1 if they are all equal, else of length n."""
    sds = as_vector(values, name)
    if sds.size not in (1, n):
        raise InputError(f"{name} must be one number, or one for each of the {n} values, but has {sds.size}")
    if sds.min() <= 0:
        raise InputError(f"{name} must be greater than 0")
    return one_if_equal(sds)


def one_if_equal(values: Array) -> Array:
    """Give a vector of length 1 if all its values are the same."""
    return values[:1] if values.strides == (0,) or values.min() == values.max() else values


def check_aligned(x: object, se: object) -> None:
    """Two pandas Series are paired by position, which is what is meant only if their indexes agree."""
    first = getattr(x, "index", None)
    second = getattr(se, "index", None)
    if hasattr(first, "equals") and hasattr(second, "equals") and not first.equals(second):  # type: ignore[union-attr]
        raise InputError("x and se have different indexes, so it is not clear which se belongs to which value")
