"""A user's Python function as a measure, or as the loss."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.base import as_numbers
from simstudy.estimators.calls import OPEN, UsersFunction, shape_of
from simstudy.estimators.given import Given
from simstudy.estimators.setting import Setting
from simstudy.measures.base import Average, Growth, Loss, Measured, Scored, Subject
from simstudy.measures.intervals import LEVEL, Coverage, ends_of
from simstudy.theory.model import Model

_OF_ESTIMATES = ("estimate", "lower", "upper")
_MOVES = np.array([1e3, -1e3, 1e6, -1e6])  # of every estimate, in sds of the noise, at which its growth is measured


class UsersAverage(UsersFunction, Average):
    model_config = OPEN
    supplied = (*_OF_ESTIMATES, "mu", "x", "sigma")
    _level: Any = LEVEL  # a number, or a formula for one

    @property
    def column(self) -> str:
        return self.known_as

    @property
    def title(self) -> str:
        return self.known_as

    @property
    def _needs_intervals(self) -> bool:
        return bool(self.wants & {"lower", "upper"})

    def at_level(self, level: float) -> Self:
        copy = self.model_copy()
        copy._level = level
        return copy

    def worked_out(self, values: Mapping[str, float]) -> Self:
        measure = super().worked_out(values)
        coverage = Coverage(level=self._level).worked_out(values)
        return measure.at_level(coverage.level or LEVEL)

    def check_in(self, model: Model, setting: Setting, loss: Loss) -> None:
        offered = {*_OF_ESTIMATES, "mu", "x", "n", *setting.offered}
        setting.check_for(self.options, self.wants)
        if setting.example is None:
            return
        self.require(offered)
        if not self.wants & offered:
            raise InputError(f"the function must name some of {', '.join(sorted(offered))}")

    def applies(self, subject: Subject) -> bool:
        return subject.rule.may_give_intervals or not self._needs_intervals

    def attempt(self, scored: Scored) -> Measured:
        arguments = self._arguments(scored)
        if arguments is None:
            return Measured(None, {})
        values, failures = self._values(arguments, scored.draws.rows)
        return Measured(values, {row: f"{self.mention} failed: {cause}" for row, cause in failures.items()})

    def _arguments(self, scored: Scored) -> Given | None:
        """Give what the function names. None if that includes intervals, and the rule has none."""
        draws = scored.draws
        estimate = scored.fit.estimate
        own = {"estimate": estimate, "mu": np.broadcast_to(draws.mu, estimate.shape)}
        if "x" in self.wants:
            own["x"] = draws.data
        if self._needs_intervals:
            ends = ends_of(scored, self._level)
            if ends is None:
                return None
            own["lower"], own["upper"] = ends
        others = scored.setting.arguments(self.wants, draws.rows, draws.sigma, draws.given, self.vectorized)
        return Given(own, {"n": draws.n}).only(self.wants).joined(others)

    def _values(self, arguments: Given, rows: int) -> tuple[Array, dict[int, str]]:
        values = np.empty(rows)

        def keep(where: int | slice, result: Any) -> None:
            is_plain = isinstance(result, float) and type(where) is int
            values[where] = result if is_plain else as_numbers(result, shape_of(where))

        failures = self.call(self.function, rows, arguments, keep)
        values[list(failures)] = np.nan
        return values, failures

    def mixes_rows(self, scored: Scored, values: Array) -> bool:
        """Say whether the last rows get other values when they are a block by themselves."""
        arguments = self._arguments(scored)
        if not self.vectorized or arguments is None or len(values) < 4 or not np.isfinite(values).all():
            return False
        last = arguments.pick(slice(-2, None))
        alone, _ = self._values(last, 2)
        if np.allclose(alone, values[-2:], rtol=1e-4, atol=1e-5 * np.abs(values).mean()):
            return False
        again, _ = self._values(last, 2)
        return np.array_equal(alone, again, equal_nan=True)  # else it is random, which the spot checks report

    def probed_growth(self, scored: Scored) -> Growth | None:
        arguments = self._arguments(scored)
        sd = math.sqrt(scored.draws.noise_squares.mean() / scored.draws.n)
        if arguments is None or not sd:
            return None
        moves = sd * np.append(0.0, _MOVES)[:, None]
        first = arguments.repeated(len(moves))
        moved = {name: values + moves for name, values in first.each.items() if name in _OF_ESTIMATES}
        values, _ = self._values(first.joined(Given(moved)), len(moves))
        changes = np.abs(values[1:] - values[0])
        near = np.fmax.reduce(changes[:2])
        far = np.fmax.reduce(changes[2:])
        if not (near < math.inf and far < math.inf):
            return None
        degree = max(round(2 * math.log(far / near, 1e3)) / 2, 0.0) if near and far else 0.0
        if not degree:
            return Growth(0.0, float(max(near, far)))
        return Growth(degree, float(near / (1e3 * sd) ** degree / scored.draws.n))


class PythonMeasure(UsersAverage):
    """Your own function, which returns one number for a repetition, or one for each row if `vectorized`.

    It gets what it names of `estimate`, `lower`, `upper`, `mu`, `x`, `sigma`, `covariance`, `n` and a model's
    covariates, and any other parameters given here.
    """

    key = "python"


class PythonLoss(UsersAverage, Loss):
    """Your own function, of the same form as a `python` measure."""

    model_config = OPEN
    key = "python"
    role = "loss"

    def attempt(self, scored: Scored) -> Measured:
        measured = super().attempt(scored)
        if measured.values is not None:
            return measured
        rows = scored.draws.rows
        cause = f"{self.mention} needs intervals, and the rule gave none"
        return Measured(np.full(rows, np.nan), dict.fromkeys(range(rows), cause))
