"""A user's Python function as an estimator."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit, as_numbers, check_intervals
from simstudy.estimators.calls import OPEN, Function, UsersFunction, shape_of, signature_of
from simstudy.estimators.centres import Centre, Point, as_centre
from simstudy.estimators.given import NOTHING_MORE, Given
from simstudy.estimators.setting import Setting
from simstudy.items import Flag

_REAL = np.dtype(np.float64)
_WITH_INTERVALS = {"estimate", "lower", "upper"}


class Python(UsersFunction, Estimator):
    """Your own function, as `file.py:name` or `module:name`. A config that names it runs that code.

    It takes one vector, or a block of rows if `vectorized`. It also gets what it names of `sigma`, `covariance`, a
    seeded `rng` and a model's covariates, and any other parameters given here. It returns the estimate, or a dict with
    `estimate`, `lower` and `upper`. `pole` declares a point (or `mean`) near which it is unbounded.
    `divergence_function` names a function of the same arguments that gives its divergence, and so its SURE.
    With `jit`, numba compiles it. With `selects`, a non-zero estimate is a discovery.
    """

    model_config = OPEN
    key = "python"
    unequal_variances = True
    needs_sigma = False  # unless its signature does, which `bind` sees to
    takes_any_sigma = True
    positional = 1
    supplied = ("sigma", "rng")
    pole: Point | None = None
    divergence_function: Function | None = None
    selects: Flag = False
    _setting: Setting | None = None  # where that has more to give than sigma

    @property
    def code(self) -> list[Any]:
        return [function for function in (self.function, self.divergence_function) if function is not None]

    @cached_property
    def _divergence_wants(self) -> frozenset[str]:
        if self.divergence_function is None:
            return frozenset()
        return signature_of(self.divergence_function, 1).names - self.options.keys()

    def bind(self, setting: Setting) -> Estimator:
        if setting.sds.size > 1 and self.divergence_function is not None:
            raise InputError("a divergence gives SURE only under equal variances")
        if "mu" in self.wants and "mu" in self.signature.required:
            raise InputError("the function needs the parameter 'mu', but an estimator is never given the true means")
        setting.check_for(self.options, self.wants)
        if setting.example is not None:
            self.require({"rng", *setting.offered})
        is_plain = setting.has_sigma and not setting.sigma_varies and not setting.covariates
        if is_plain and (self.wants | self._divergence_wants) & setting.offered <= {"sigma"}:
            return self
        return self.with_private(_setting=setting)

    def fit(self, x: Array, sigma: Array) -> Fit:
        return self.attempt(x, sigma, 0)

    def attempt(self, x: Array, sigma: Array, seed: int, given: Given = NOTHING_MORE) -> Fit:
        if self.divergence_function is None:
            return self._estimate(x, self._arguments(self.wants, len(x), sigma, seed, given))
        divergence = np.full(len(x), np.nan)

        def keep(where: int | slice, result: Any) -> None:
            divergence[where] = as_numbers(result, shape_of(where))

        arguments = self._arguments(self._divergence_wants, len(x), sigma, seed, given)
        failures = self.call(self.divergence_function, len(x), arguments, keep, x.copy())
        fit = self._estimate(x, self._arguments(self.wants, len(x), sigma, seed, given))
        fit.divergence = divergence
        fit.fail(failures)
        fit.fail(dict.fromkeys(np.flatnonzero(~np.isfinite(divergence)).tolist(), "the divergence is not finite"))
        return fit

    def _arguments(self, names: frozenset[str], rows: int, sigma: Array, seed: int, given: Given) -> Given:
        if not names:
            return NOTHING_MORE
        setting = self._setting or Setting(sigma.shape[1], sigma[0])
        arguments = setting.arguments(names, rows, sigma, given, self.vectorized)
        if "rng" in names:
            return arguments.joined(Given(shared={"rng": np.random.default_rng(seed % 2**64)}))
        return arguments

    def _estimate(self, x: Array, arguments: Given) -> Fit:
        returned = _Returned(x.shape)
        failures = self.call(self.function, len(x), arguments, returned.keep, x)
        fit = returned.fit(failures)
        check_intervals(fit)
        return fit

    def pole_in(self, n: int) -> tuple[Centre, float] | None:
        return None if self.pole is None else (as_centre(self.pole), 1.0)

    @property
    def takes_blocks(self) -> bool:
        return self.vectorized

    @property
    def is_random(self) -> bool:
        return "rng" in self.wants

    @property
    def is_selective(self) -> bool:
        return self.selects


class _Returned:
    """Gathers what a function returns, a row or a block at a time."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.row_shape = shape[1:]
        self.ends: Array | None = None  # lower, then upper; NaN in any row that had none

    @cached_property
    def estimate(self) -> Array:
        return np.empty(self.shape)

    def keep(self, where: int | slice, result: Any) -> None:
        if (
            type(result) is np.ndarray
            and type(where) is int
            and result.shape == self.row_shape
            and result.dtype is _REAL
        ):
            self.estimate[where] = result  # the usual case, which must cost little beside a call
            return
        shape = shape_of(where, self.row_shape)
        if isinstance(result, Mapping) or "estimate" in getattr(result, "columns", ()):
            result = self._without_intervals(where, dict(result.items()), shape)
        if shape == self.shape:
            self.estimate = as_numbers(result, shape)
        else:
            self.estimate[where] = as_numbers(result, shape)

    def _without_intervals(self, where: int | slice, result: Mapping[str, Any], shape: tuple[int, ...]) -> Any:
        if result.keys() == _WITH_INTERVALS:
            if self.ends is None:
                self.ends = np.full((2, *self.shape), np.nan)
            self.ends[0, where] = as_numbers(result["lower"], shape, "lower")
            self.ends[1, where] = as_numbers(result["upper"], shape, "upper")
        elif result.keys() != {"estimate"}:
            raise ValueError(f"returned the keys {list(result)}, not 'estimate' alone or with 'lower' and 'upper'")
        return result["estimate"]

    def fit(self, failures: dict[int, str]) -> Fit:
        fit = Fit(self.estimate)
        if self.ends is not None:
            fit.lower, fit.upper = self.ends
        fit.fail(failures)
        return fit
