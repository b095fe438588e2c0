"""Rules that fit a model to x: penalised regressions, and isotonic regression. The estimate is the fitted mean."""

import math
from typing import Annotated, Any

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators import smoothers
from simstudy.estimators.base import Estimator, Fit, TuningPath
from simstudy.estimators.centres import Toward, as_centre, check_fits, rank_of
from simstudy.estimators.setting import Design, Setting
from simstudy.estimators.spherical import JamesSteinPlus, Linear
from simstudy.items import number_or

MOST_VIOLATION = 1e-7  # of the lasso's conditions of optimality, relatively


class Penalised(Estimator):
    """A rule whose penalty is a number, or is chosen by SURE."""

    penalty: Annotated[float | str, number_or("sure", least=0)] = "sure"
    _context: Any = None  # what `bind` prepared

    @property
    def needs_sigma(self) -> bool:  # type: ignore[override]
        return self.penalty == "sure"

    def grid(self, setting: Setting) -> Array:
        """Penalties that span the useful range."""
        raise NotImplementedError

    def path(self, setting: Setting) -> TuningPath | None:
        if self.penalty != "sure":
            return None
        return TuningPath(
            "penalty", lambda value: self.model_copy(update={"penalty": float(value)}), self.grid(setting)
        )


class Smoothing(Penalised):
    def fit(self, x: Array, sigma: Array) -> Fit:
        return smoothers.smooth(self._context, x, sigma, self.penalty)

    def grid(self, setting: Setting) -> Array:
        low, high = self._context.limits
        return np.geomspace(1e4 * low, 1e-3 * high, 61)


def _design(setting: Setting) -> Design:
    if setting.design is None:
        raise InputError("it needs a design: a `regression` mean in a config, or design=X in Python")
    return setting.design


class Ridge(Smoothing):
    """Minimises |x - X b|^2 + penalty |b|^2, with no intercept. At penalty 0, SURE is Mallows' Cp."""

    key = "ridge"
    words = "Ridge"

    @property
    def reads_layout(self) -> bool:
        return True

    def bind(self, setting: Setting) -> Estimator:
        if self._context:
            return self
        basis, eigenvalues = _design(setting).spectrum
        return self.with_private(_context=smoothers.Diagonal(eigenvalues, basis))

    def cost(self, n: int) -> float:
        return float(n * (5 + 0.1 * self._context.eigenvalues.size) + 5000 * (self.penalty == "sure"))


class SmoothingSpline(Smoothing):
    """Minimises |x - f|^2 + penalty times the integral of f''^2, for values at the points 1, 2, ..., n."""

    key = "smoothing_spline"
    words = "Smoothing spline"

    def bind(self, setting: Setting) -> Estimator:
        if setting.n < 4:
            raise InputError(f"it needs n >= 4, but n is {setting.n}")
        return self if self._context else self.with_private(_context=smoothers.Spline(setting.n))

    def cost(self, n: int) -> float:
        return 100.0 * n + 4000 if self.penalty == "sure" else 30.0 * n


class NormalShrinkage(Smoothing):
    """The Bayes rule for a normal prior of variance 1 / penalty, under unequal variances."""

    unequal_variances = True


class TunedLinear(JamesSteinPlus):
    """Under equal variances SURE is least at g = min(n / S, 1). That is continuous in x, so it has a SURE of its
    own."""

    def report(self, x: Array, divergence: Array, g: Array) -> Fit:
        return Fit(x, divergence, parameter=1 - g, fixed_divergence=x.shape[1] - self.dimension(x.shape[1]) * g)

    def path(self, setting: Setting) -> TuningPath | None:
        return TuningPath("factor", lambda factor: Linear(factor=factor, toward=self.toward), np.linspace(0, 1, 41))


class SureLinear(Estimator):
    """The linear shrinkage that minimises SURE. Under unequal variances, the rule of Xie, Kou and Brown (2012)."""

    key = "sure_linear"
    words = "Linear, tuned by SURE"
    unequal_variances = True
    toward: Toward = "zero"

    def bind(self, setting: Setting) -> Estimator:
        centre = as_centre(self.toward)
        check_fits(centre, setting.n)
        if setting.sds.size > 1:
            return NormalShrinkage().with_private(_context=smoothers.Diagonal(setting.sds**-2, centre=centre))
        return TunedLinear(toward=self.toward, constant=setting.n - rank_of(centre))


class Lasso(Penalised):
    """Minimises |x - X b|^2 / 2 + penalty |b|_1, with no intercept. Its divergence is the size of the active set."""

    key = "lasso"
    words = "Lasso"

    @property
    def reads_layout(self) -> bool:
        return True

    def bind(self, setting: Setting) -> Estimator:
        return self.with_private(_context=_design(setting))

    def fit(self, x: Array, sigma: Array) -> Fit:
        basis, columns = self._context.in_its_span
        is_tuned = self.penalty == "sure"
        variances = np.zeros(len(x)) + sigma[:, 0] ** 2 if is_tuned else np.empty(0)
        fits = np.zeros((len(x), basis.shape[1]))
        summary = np.zeros((len(x), 3))
        kernels.lasso.solve(columns, x @ basis, 0.0 if is_tuned else float(self.penalty), variances, fits, summary)
        penalties, sizes, violations = summary.T.copy()
        estimate = np.matmul(fits, basis.T, out=x)
        failed = np.flatnonzero(~(violations < MOST_VIOLATION))
        estimate[failed] = np.nan
        failures = dict.fromkeys(failed.tolist(), "the lasso's solution does not meet the conditions of optimality")
        if is_tuned:
            return Fit(estimate, parameter=penalties, fixed_divergence=sizes, failures=failures)
        return Fit(estimate, sizes, failures=failures)

    def grid(self, setting: Setting) -> Array:
        matrix = self._context.matrix
        noise = setting.sds[0] * np.linalg.norm(matrix, axis=0).max() * math.sqrt(2 * math.log(2 * matrix.shape[1]))
        return np.asarray(noise * np.geomspace(0.02, 2, 24))

    def cost(self, n: int) -> float:
        columns = self._context.matrix.shape[1]
        rank = min(columns, n)
        return float(500 + rank * (0.2 * n + 100 + rank * columns))


class Isotonic(Estimator):
    """The nearest non-decreasing vector. Its divergence is the number of its levels."""

    key = "isotonic"
    words = "Isotonic regression"
    needs_sigma = False
    compiled = True

    def fit(self, x: Array, sigma: Array) -> Fit:
        levels = np.empty(len(x))
        kernels.monotone.isotonic(x, np.ones(x.shape[1]), levels)
        return Fit(x, levels)
