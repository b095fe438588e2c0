"""Rules that fit a model to x: penalised regressions, and isotonic regression. The estimate is the fitted mean."""

import math
import warnings
from importlib.util import find_spec
from typing import Annotated, Any

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators import smoothers
from simstudy.estimators.base import Estimator, Fit, Path, Toward, as_centre
from simstudy.estimators.setting import Design, Setting
from simstudy.estimators.spherical import JamesSteinPlus, Linear
from simstudy.items import number_or


class Penalised(Estimator):
    """A rule whose penalty is a number, or is chosen by SURE."""

    penalty: Annotated[float | str, number_or("sure", least=0)] = "sure"
    _context: Any = None  # what `bind` prepared

    def grid(self, setting: Setting) -> Array:
        """Penalties that span the useful range."""
        raise NotImplementedError

    def path(self, setting: Setting) -> Path | None:
        if self.penalty != "sure":
            return None
        return Path("penalty", lambda value: self.model_copy(update={"penalty": float(value)}), self.grid(setting))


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

    def path(self, setting: Setting) -> Path | None:
        return Path("factor", lambda factor: Linear(factor=factor, toward=self.toward), np.linspace(0, 1, 41))


class SureLinear(Estimator):
    """The linear shrinkage that minimises SURE. Under unequal variances, the rule of Xie, Kou and Brown (2012)."""

    key = "sure_linear"
    unequal_variances = True
    toward: Toward = "zero"

    def bind(self, setting: Setting) -> Estimator:
        centre = as_centre(self.toward)
        if setting.sds.size > 1:
            return NormalShrinkage().with_private(_context=smoothers.Diagonal(setting.sds**-2, centre=centre))
        return TunedLinear(toward=self.toward, constant=setting.n - (centre == "mean"))


class Lasso(Penalised):
    """Minimises |x - X b|^2 / 2 + penalty |b|_1, with no intercept. Its divergence is the size of the active set."""

    key = "lasso"

    def bind(self, setting: Setting) -> Estimator:
        if not find_spec("sklearn"):
            raise InputError('it needs scikit-learn: install simstudy with the extra, as in pip install ".[lasso]"')
        return self.with_private(_context=_design(setting))

    def fit(self, x: Array, sigma: Array) -> Fit:
        from sklearn import config_context

        design: Design = self._context
        sigmas = np.broadcast_to(sigma[:, 0], len(x))
        with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
            if self.penalty == "sure":
                penalties, coefficients = map(np.array, zip(*map(self._best_knot, x, sigmas), strict=True))
            else:
                columns = np.asfortranarray(design.matrix)
                coefficients = np.array([self._descend(columns, *pair) for pair in zip(x, x @ columns, strict=True)])
        estimate, sizes = coefficients @ design.matrix.T, self._sizes(coefficients)
        return (
            Fit(estimate, parameter=penalties, fixed_divergence=sizes)
            if self.penalty == "sure"
            else Fit(estimate, sizes)
        )

    def _sizes(self, coefficients: Array) -> Array:
        if self._context.is_collinear:
            return np.array(
                [
                    np.linalg.matrix_rank(self._context.matrix[:, row != 0]) if row.any() else 0.0
                    for row in coefficients
                ],
                float,
            )
        return np.asarray(np.minimum(np.count_nonzero(coefficients, axis=1), len(self._context.matrix)), np.float64)

    def _descend(self, columns: Array, y: Array, products: Array) -> Array:
        """By coordinate descent; where that stalls, as it does near penalty 0, by least angle regression."""
        from sklearn.linear_model import enet_path

        penalty, gram, most = float(self.penalty), self._context.gram, 20_000
        if penalty == 0:
            return np.asarray(np.linalg.lstsq(columns, y, rcond=None)[0])
        options = {"precompute": False} if gram is None else {"precompute": gram, "Xy": products}
        _, coefficients, _, (steps,) = enet_path(
            columns, y, l1_ratio=1.0, alphas=np.array([penalty / y.size]), tol=1e-11, max_iter=most,
            check_input=False, return_n_iter=True, **options,
        )  # fmt: skip
        return np.asarray(coefficients[:, 0] if steps < most else self._knots(y, penalty)[1][-1])

    def _knots(self, y: Array, least: float) -> tuple[Array, Array]:
        """The penalties at which the active set changes, down to `least`, and the coefficients there."""
        from sklearn.linear_model import lars_path

        matrix, gram = self._context.matrix, self._context.gram
        unit = np.abs(y @ matrix).max() / (1e3 * y.size) or 1.0  # its stopping rule is absolute
        alphas, _, path = lars_path(
            matrix,
            y / unit,
            Gram=gram,
            method="lasso",
            alpha_min=least / (unit * y.size),
            max_iter=20 * matrix.shape[1],
        )
        path[np.abs(path) < 1e-13 * np.abs(path).max(axis=0)] = 0.0  # a coefficient that leaves keeps a rounding error
        return alphas * y.size * unit, path.T * unit

    def _best_knot(self, y: Array, sigma: float) -> tuple[float, Array]:
        """Between knots the residual grows with the penalty and the size is fixed, so SURE is least at a knot."""
        penalties, path = self._knots(y, 0.0)
        best = np.argmin(np.sum((y - path @ self._context.matrix.T) ** 2, axis=1) + 2 * sigma**2 * self._sizes(path))
        return penalties[best], path[best]

    def grid(self, setting: Setting) -> Array:
        matrix = self._context.matrix
        noise = setting.sds[0] * np.linalg.norm(matrix, axis=0).max() * math.sqrt(2 * math.log(2 * matrix.shape[1]))
        return np.asarray(noise * np.geomspace(0.02, 2, 24))

    def cost(self, n: int) -> float:
        columns = self._context.matrix.shape[1]
        return float((1e5 + 5 * n * columns) * (min(columns, n) if self.penalty == "sure" else 1))


class Isotonic(Estimator):
    """The nearest non-decreasing vector. Its divergence is the number of its levels."""

    key = "isotonic"
    compiled = True

    def fit(self, x: Array, sigma: Array) -> Fit:
        levels = np.empty(len(x))
        kernels.monotone.isotonic(x, np.ones(x.shape[1]), levels)
        return Fit(x, levels)
