"""What a model returned for some repetitions, checked and put into arrays."""

import copy
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.arrays import Array, Mask
from simstudy.estimators.base import as_numbers
from simstudy.estimators.given import Given

OWN_KEYS = ("mu", "sigma", "x")
_TAKEN = ("estimate", "lower", "upper", "rng")  # by what else a function can name
Values = dict[str, NDArray[Any]]


@dataclass
class Lot:
    """Some repetitions of a model. Any that failed hold other values, which are harmless and are never scored.

    Its arrays may be the model's own, so they are never changed, and are valid until it next draws.
    """

    mu: Array
    sigma: Array | None  # a column, or a row for each repetition
    x: Array | None
    covariates: Given
    failures: dict[int, str] = field(default_factory=dict)

    @classmethod
    def failed(cls, n: int, failures: dict[int, str]) -> "Lot":
        return cls(np.ones((len(failures), n)), None, None, Given(), failures)

    @property
    def outline(self) -> str:
        """What it holds, in words. Every lot of a scenario must have the same."""
        return outline_of({"mu": 0, "x": self.x, **dict.fromkeys(self.covariates.names, 0)}, self.sigma)

    @property
    def width(self) -> int:
        """The most numbers that one repetition has under one key."""
        return max(values.size // len(values) for values in (self.mu, *self.covariates.each.values()))

    def doubt_about(self, sigma: float) -> str:
        """Say why this sigma, which stands in for one that the model did not give, plainly does not suit its x."""
        if self.x is None or self.sigma is not None:
            return ""
        if self.x.min() >= 0 and not np.any(self.x % 1):
            return "the model draws counts, and gives none"
        errors = np.abs(self.x - self.mu)
        if errors.max() < sigma / 2 or np.quantile(errors, 0.25) > 2 * sigma:  # of 60 or more values
            return f"the model gives none, and its noise is far from the default of {sigma:g}"
        return ""

    def find_faults(self) -> None:
        """Record each repetition with a value that cannot be, and put a harmless one in its place."""
        self.mu = self._finite("mu", self.mu)
        if self.x is not None:
            self.x = self._finite("x", self.x)
        if self.sigma is not None:
            self.sigma = self._finite("sigma", self.sigma)
            if self.sigma.min() <= 0:
                self.sigma = self._without(self.sigma, self.sigma <= 0, "its sigma is not above 0")
        each = {name: self._finite(name, values) for name, values in self.covariates.each.items()}
        self.covariates = Given(each, self.covariates.shared)

    def _finite(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind != "f" or math.isfinite(np.einsum("i->", values.reshape(-1))):
            return values
        return self._without(values, ~np.isfinite(values), f"its {name} is not finite (NaN or infinite)")

    def _without(self, values: Array, is_wrong: Mask, cause: str) -> Array:
        rows = np.flatnonzero(is_wrong.reshape(len(values), -1).any(axis=1))
        self.failures = dict.fromkeys(rows.tolist(), cause) | self.failures
        return np.where(is_wrong, 1.0, values)


def outline_of(values: Mapping[str, Any], sigma: Array | None) -> str:
    names = sorted(name for name, value in values.items() if value is not None and name != "sigma")
    if sigma is not None:
        names.append("one sigma" if sigma.shape[-1] == 1 else "a sigma for each mean")
    return ", ".join(names)


def as_mapping(result: Any) -> dict[str, Any]:
    """Give what a model returned by key, without any that is None. Means that are returned alone need no key."""
    values = dict(result.items()) if hasattr(result, "columns") or isinstance(result, Mapping) else {"mu": result}
    if "mu" not in values:
        raise ValueError(f"returned the keys {list(values)}, without 'mu'")
    for key in values:
        if not isinstance(key, str) or key in _TAKEN:
            raise ValueError(f"returned the key {key!r}, which cannot name a covariate")
    return {key: value for key, value in values.items() if value is not None or key == "mu"}


def _as_covariate(value: Any) -> Any:
    """Give a copy: as an array if it is numbers, and else as it is."""
    is_array_like = isinstance(value, np.ndarray | np.generic | int | float) or hasattr(value, "to_numpy")
    is_numbers = isinstance(value, list) and all(isinstance(part, int | float | np.number) for part in value)
    if is_numbers or (is_array_like and not hasattr(value, "columns")):
        return np.array(value)
    return copy.deepcopy(value)


def read_repetition(result: Any, n: int) -> Values:
    """Check and copy what a model returned for one repetition. Raises if it is of the wrong form."""
    values = {}
    for key, value in as_mapping(result).items():
        if key == "sigma":
            values[key] = as_numbers(value, np.shape(value) if np.size(value) == 1 else (n,), key).reshape(-1).copy()
        else:
            values[key] = as_numbers(value, (n,), key).copy() if key in OWN_KEYS else _as_covariate(value)
    return values


def lot_of_repetitions(repetitions: Mapping[int, Values], failures: dict[int, str], n: int) -> Lot:
    """Stack the repetitions that `read_repetition` gave, by row. Those unlike the first fail too."""
    if not repetitions:
        return Lot.failed(n, failures)
    first = next(iter(repetitions.values()))
    rows = [repetitions.get(row, first) for row in range(len(repetitions) + len(failures))]
    for row, values in enumerate(rows):
        if values.keys() != first.keys() or len(values.get("sigma", ())) != len(first.get("sigma", ())):
            failures[row] = unlike(*(outline_of(each, each.get("sigma")) for each in (values, first)))
            rows[row] = first
    stacked = {key: _stack([values[key] for values in rows]) for key in first}
    covariates = {key: values for key, values in stacked.items() if key not in OWN_KEYS}
    return Lot(stacked["mu"], stacked.get("sigma"), stacked.get("x"), Given(covariates), failures)


def unlike(outline: str, earlier: str) -> str:
    return f"it returned {outline}, but in another repetition {earlier}"


def _stack(values: list[Any]) -> NDArray[Any]:
    if all(isinstance(value, np.ndarray) and value.shape == values[0].shape for value in values):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def read_block(result: Any, rows: int, n: int, shared: Collection[str]) -> Lot:
    """Check what a model returned for a block. The `shared` keys have one value for all rows. Raises if it is wrong."""
    values = as_mapping(result)
    if "mu" in shared and np.shape(values["mu"]) == (n,):
        values["mu"] = np.broadcast_to(values["mu"], (rows, n))
    own = {key: as_numbers(values[key], (rows, n), key) for key in ("mu", "x") if key in values}
    sigma = _block_sigma(values["sigma"], rows, n, "sigma" in shared) if "sigma" in values else None
    others = {key: value for key, value in values.items() if key not in OWN_KEYS}
    each = {key: np.asarray(value) for key, value in others.items() if key not in shared}
    for key, column in each.items():
        if column.shape[:1] != (rows,):
            raise ValueError(f"returned shape {column.shape} for {key}, where {rows} rows were due")
    once = {key: value for key, value in others.items() if key in shared}
    return Lot(own["mu"], sigma, own.get("x"), Given(each, once))


def _block_sigma(value: Any, rows: int, n: int, is_shared: bool) -> Array:
    shape = np.shape(value)
    allowed = [(), (1,), (1, 1), (n,), (1, n)] if is_shared else [(rows,), (rows, 1), (rows, n)]
    sigma = as_numbers(value, shape if shape in allowed else (rows, n), "sigma")
    return np.repeat(sigma.reshape(1, -1), rows, axis=0) if is_shared else sigma.reshape(rows, -1)
