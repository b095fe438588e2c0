"""A user's Python function as an estimator."""

import inspect
from collections.abc import Callable
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, WithJsonSchema

from simstudy import guard
from simstudy.arrays import Array
from simstudy.errors import InputError, unknown
from simstudy.estimators.base import Centre, Estimator, Fit, Toward, as_centre, as_estimate, blame, describe_error
from simstudy.estimators.setting import Setting
from simstudy.estimators.user_code import UserCode, new_edition
from simstudy.items import SINGLE, Flag, show

Function = Annotated[UserCode | Callable[..., Any] | str, WithJsonSchema({"type": "string"}), SINGLE]
GIVEN = ("sigma", "rng")


class Python(Estimator):
    """Your own function, as `file.py:name` or `module:name`. A config that names it runs that code.

    It takes one vector, or a block of rows if `vectorized`. It gets `sigma` and a seeded `rng` if it has parameters of
    those names, and any other parameters given here. `pole` declares a point (or `mean`) near which it is unbounded.
    `divergence_function` names a function of the same arguments that gives its divergence, and so its SURE.
    With `selects`, a non-zero estimate is a discovery.
    """

    model_config = ConfigDict(extra="allow", arbitrary_types_allowed=True)
    key = "python"
    unequal_variances = True
    function: Function
    vectorized: Flag = False
    pole: Toward | None = None
    divergence_function: Function | None = None
    selects: Flag = False

    def check(self) -> None:
        if isinstance(self.function, str):
            new_edition()
        for name in ("function", "divergence_function"):
            if isinstance(reference := getattr(self, name), str):
                self.__dict__[name] = UserCode.find(reference)
        parameters = _signature(self._load(self.function))
        own = [
            name
            for name, p in list(parameters.items())[1:]
            if name not in GIVEN and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        ]
        takes_any = not parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())
        for name in self.model_extra or {}:
            if name in GIVEN or not (name in own or takes_any):
                raise InputError(unknown("parameter", name, [*own, *type(self).model_fields]), (name,))
        for name in own:
            if parameters[name].default is inspect.Parameter.empty and name not in (self.model_extra or {}):
                raise InputError(f"the function needs the parameter {name!r}")

    @staticmethod
    def _load(function: Any) -> Callable[..., Any]:
        return function.load() if isinstance(function, UserCode) else function  # type: ignore[no-any-return]

    @property
    def code(self) -> list[Any]:
        return [function for function in (self.function, self.divergence_function) if function is not None]

    @cached_property
    def _asks(self) -> list[set[str]]:
        """The names of the function's parameters, and then those of its divergence."""
        return [set(_signature(self._load(function))) for function in self.code]

    def bind(self, setting: Setting) -> Estimator:
        if setting.sds.size > 1 and self.divergence_function is not None:
            raise InputError("a divergence gives SURE only under equal variances")
        return self

    def fit(self, x: Array, sigma: Array) -> Fit:
        return self.attempt(x, sigma, 0)

    def attempt(self, x: Array, sigma: Array, seed: int) -> Fit:
        claimed = None
        if self.divergence_function is not None:
            claimed = self._apply(self.divergence_function, x.copy(), sigma, seed, ())
        fit = self._apply(self.function, x, sigma, seed, x.shape[1:])
        if claimed:
            rows = np.flatnonzero(~np.isfinite(claimed.estimate)).tolist()
            fit.failures = dict.fromkeys(rows, "the divergence is not finite") | claimed.failures | fit.failures
            fit.divergence, fit.estimate[rows] = claimed.estimate, np.nan
        return fit

    def _apply(self, function: Any, x: Array, sigma: Array, seed: int, shape: tuple[int, ...]) -> Fit:
        """Call the function on every row, each of which should give an array of this shape."""
        call = self._load(function)
        options = dict(self.model_extra or {})
        asks = self._asks[0] if function is self.function else self._asks[1]
        if "rng" in asks:
            options["rng"] = np.random.default_rng(seed % 2**64)
        if "sigma" in asks and len(sigma) == 1:
            options["sigma"] = float(sigma[0, 0]) if sigma.size == 1 else sigma[0].copy()
        call, sigmas = (
            partial(call, **options) if options else call,
            sigma.copy() if "sigma" in asks and len(sigma) > 1 else None,
        )
        surround = function.imports.active if isinstance(function, UserCode) else guard.running
        apply = _apply_to_block if self.vectorized else _apply_to_rows
        with surround(self._title):
            return apply(call, x, sigmas, shape)

    @cached_property
    def _title(self) -> str:
        function = show(self.function)
        return f"the estimator {self.label!r} ({function})" if self.label else f"the estimator {function}"

    def pole_in(self, n: int) -> tuple[Centre, float] | None:
        return None if self.pole is None else (as_centre(self.pole), 1.0)

    def cost(self, n: int) -> float:
        return 3.0 * n if self.vectorized else 20_000 + 3.0 * n

    @property
    def takes_blocks(self) -> bool:
        return self.vectorized

    @property
    def is_random(self) -> bool:
        return "rng" in self._asks[0]

    @property
    def is_selective(self) -> bool:
        return self.selects

    @property
    def is_users(self) -> bool:
        return True


def _signature(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return {} if isinstance(function, np.ufunc) else dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # many compiled functions have none
        return {}


def _apply_to_block(call: Callable[..., Any], x: Array, sigmas: Array | None, shape: tuple[int, ...]) -> Fit:
    def apply(rows: slice) -> Array:
        block = x[rows]
        return as_estimate(call(block) if sigmas is None else call(block, sigma=sigmas[rows]), (len(block), *shape))

    try:
        return Fit(apply(slice(None)))
    except (Exception, SystemExit) as error:
        return blame(lambda row: apply(slice(row, row + 1)), (len(x), *shape), error)


def _apply_to_rows(call: Callable[..., Any], x: Array, sigmas: Array | None, shape: tuple[int, ...]) -> Fit:
    out, failures = np.empty((len(x), *shape)), {}
    real = out.dtype
    for row, values in enumerate(x):
        try:
            result = call(values) if sigmas is None else call(values, sigma=float(sigmas[row, 0]))
            plain = type(result) is np.ndarray and result.dtype is real and result.shape == shape
            out[row] = result if plain else as_estimate(result, shape)
        except (Exception, SystemExit) as error:
            out[row], failures[row] = np.nan, describe_error(error)
        if guard.stops:
            guard.raise_if_stopped()
    return Fit(out, failures=failures)
