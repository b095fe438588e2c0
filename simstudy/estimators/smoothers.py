"""Linear smoothers with one penalty, and the search for the penalty that minimises SURE.

Each works in a basis that makes it (nearly) diagonal, so that SURE for many rows and penalties is one matrix product.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import scipy

from simstudy.arrays import Array, Indices
from simstudy.estimators.base import Fit
from simstudy.estimators.centres import Centre, leverages, nearest

Product = Callable[[Array, Array], Array]
STEP = 0.4  # of the grid, in the log of the penalty
_CLOSE = STEP / 30
_MOST_WEIGHTS = 2**18  # that are worked out at once


def _crossed(rows: Array, weights: Array) -> Array:
    """Every row of data with every penalty."""
    return rows @ weights.T


def _paired(rows: Array, weights: Array) -> Array:
    """Each row of data with its own penalty."""
    return np.asarray(np.einsum("...j,...j->...", rows, weights))


class Smoother(Protocol):
    """`penalties` is a column. The trace is weighted as `Fit.divergence` is."""

    limits: tuple[float, float]  # below the first penalty nothing is smoothed, and above the second everything is

    def transform(self, x: Array) -> Array: ...

    def coarsen(self, coefficients: Array) -> tuple["Smoother", Array]:
        """A smoother and coefficients with nearly the same SURE curve, and cheaper if that is possible."""

    def residuals(self, coefficients: Array, penalties: Array, product: Product) -> tuple[Array, Array]:
        """The residual sum of squares and the trace, each up to a constant."""

    def smooth(self, x: Array, coefficients: Array, penalties: Array) -> tuple[Array, Array]:
        """The estimates and the trace."""


def smooth(smoother: Smoother, x: Array, sigma: Array, penalty: float | str) -> Fit:
    coefficients = smoother.transform(x)
    if not isinstance(penalty, str):
        return Fit(*smoother.smooth(x, coefficients, np.full((1, 1), penalty)))
    penalties = _minimise_sure(smoother, coefficients, np.mean(sigma**2, axis=1))
    estimate, trace = smoother.smooth(x, coefficients, penalties[:, None])
    return Fit(estimate, parameter=penalties, fixed_divergence=trace)  # SURE can have two dips, so the choice can jump


def _minimise_sure(smoother: Smoother, coefficients: Array, variances: Array) -> Array:
    """Find each row's penalty: on a grid, then on a cubic through its neighbours, then on a parabola close by."""
    least, greatest = smoother.limits
    grid = np.arange(math.log(least), math.log(greatest), STEP)
    curves = _sure_on_grid(smoother, coefficients, variances, grid)
    best = curves.argmin(axis=1)
    inner = best.clip(2, grid.size - 3)
    guess = grid[inner] + STEP * _lowest_of_cubic(curves, inner)

    def sure_at(logs: Array) -> Array:
        squares, trace = smoother.residuals(coefficients, np.exp(logs)[:, None], _paired)
        return squares + 2 * variances * trace

    guess += _CLOSE * _vertex(sure_at(guess - _CLOSE), sure_at(guess), sure_at(guess + _CLOSE))
    logs = np.where(best == inner, guess, grid[best])
    return np.where(best == 0, 0.0, np.exp(logs))


def _sure_on_grid(smoother: Smoother, coefficients: Array, variances: Array, grid: Array) -> Array:
    """Give each row's SURE at these logs of the penalty, up to a constant."""
    coarse, pooled = smoother.coarsen(coefficients)
    pieces = min(grid.size, 1 + grid.size * pooled.shape[1] // _MOST_WEIGHTS)
    curves = []
    for piece in np.array_split(grid, pieces):
        curve, traces = coarse.residuals(pooled, np.exp(piece)[:, None], _crossed)
        curve += 2 * variances[:, None] * traces
        curves.append(curve)
    return curves[0] if pieces == 1 else np.concatenate(curves, axis=-1)


def _lowest_of_cubic(curves: Array, places: Indices) -> Array:
    """Give the steps from each curve's place to the lowest point of a cubic through it and its four neighbours."""
    rows = np.arange(len(curves))
    far_left, left, middle, right, far_right = (curves[rows, places + k] for k in range(-2, 3))
    first = _vertex(left, middle, right)
    lean = (far_right - far_left) / 2 - (right - left)
    shift = lean * (first * first / 2 - 1 / 6)  # in the slope there, from the third difference
    return _vertex(left - shift, middle, right + shift).clip(-1, 1)


def _vertex(left: Array, middle: Array, right: Array) -> Array:
    """Give the steps from the middle of three points to the lowest point of their parabola, or 0 if it has none."""
    bend = left - 2 * middle + right
    return np.asarray(np.clip((left - right) / (2 * np.where(bend > 0, bend, np.inf)), -4, 4))


class Diagonal:
    """Takes the share penalty / (eigenvalue + penalty) off each coefficient.

    With a `basis` this is ridge regression. Without one, the coefficients are x - centre, and it is the Bayes rule for
    a normal prior of variance 1 / penalty, with the precisions of x as eigenvalues.
    """

    def __init__(self, eigenvalues: Array, basis: Array | None = None, centre: Centre = 0.0) -> None:
        self.eigenvalues = eigenvalues
        self.basis = basis
        self.centre = centre
        self.limits = 1e-7 * eigenvalues.min(), 1e7 * eigenvalues.max()
        weights = np.ones(eigenvalues.size) if basis is not None else 1 / eigenvalues / np.mean(1 / eigenvalues)
        self._weights = weights * (1 - leverages(centre, eigenvalues.size))

    def transform(self, x: Array) -> Array:
        if self.basis is not None:
            return x @ self.basis
        return x - nearest(self.centre, x)

    def coarsen(self, coefficients: Array) -> tuple[Smoother, Array]:
        if self.eigenvalues.size <= 2000:
            return self, coefficients
        slots, pooled = self._pooled
        return pooled, np.sqrt([np.bincount(slots, row * row) for row in coefficients])

    @cached_property
    def _pooled(self) -> tuple[Indices, "Diagonal"]:
        """Eigenvalues within half a percent of each other count as one."""
        slots = np.round(200 * np.log(self.eigenvalues / self.eigenvalues.min())).astype(np.int64)
        pooled = Diagonal(self.eigenvalues.min() * np.exp(np.arange(slots.max() + 1) / 200))
        pooled._weights = np.bincount(slots, self._weights).astype(np.float64)
        return slots, pooled

    def _shares(self, penalties: Array) -> tuple[Array, Array]:
        shares = penalties / (self.eigenvalues + penalties)
        return shares, self.eigenvalues.size - shares @ self._weights

    def residuals(self, coefficients: Array, penalties: Array, product: Product) -> tuple[Array, Array]:
        shares, trace = self._shares(penalties)
        return product(coefficients * coefficients, shares * shares), trace

    def smooth(self, x: Array, coefficients: Array, penalties: Array) -> tuple[Array, Array]:
        shares, trace = self._shares(penalties)
        if self.basis is not None:
            return np.matmul((1 - shares) * coefficients, self.basis.T, out=x), trace
        return np.subtract(x, shares * coefficients, out=x), trace


class _Half(NamedTuple):
    """The terms of a spline's odd frequencies, or of its even ones."""

    b: Array
    w: Array
    pull: Array  # penalty t / D
    kappa: Array
    trace: Array  # their part of it


class Spline:
    """The cubic smoothing spline on the points 1 to n, in O(n log n).

    Reinsch's form is fit = x - penalty Q gamma with (R + penalty Q'Q) gamma = Q'x, where Q takes second differences. In
    the sine basis R is diagonal (r), and Q'Q is diagonal (t^2) plus w w' within the odd and within the even
    frequencies. So Sherman and Morrison's formula gives gamma = (b - kappa w) / D, with b = Q'x and D = r + penalty
    t^2.
    """

    def __init__(self, n: int) -> None:
        angles = np.arange(1, n - 1) * math.pi / (n - 1)
        self.n = n
        self.limits = (1e-8, 1e4 * (n / math.pi) ** 4)
        self._t = 4 * np.sin(angles / 2) ** 2
        self._r = (2 + np.cos(angles)) / 3
        self._w = 2 / math.sqrt(n - 1) * np.sin(angles)

    def transform(self, x: Array) -> Array:
        line = x[:, :1] + (x[:, -1:] - x[:, :1]) * np.linspace(0, 1, self.n)[1:-1]  # which Q takes to 0
        return np.asarray(-self._t * scipy.fft.dst(x[:, 1:-1] - line, type=1, norm="ortho", overwrite_x=True))

    def coarsen(self, coefficients: Array) -> tuple[Smoother, Array]:
        return self, coefficients

    def _half(self, parity: int, coefficients: Array, penalties: Array, product: Product) -> _Half:
        b = np.ascontiguousarray(coefficients[:, parity::2])
        t = self._t[parity::2]
        r = self._r[parity::2]
        w = self._w[parity::2]
        inverse = 1 / (r + penalties * (t * t))
        spread = w * inverse
        gain = penalties[:, 0] / (1 + penalties[:, 0] * (spread @ w))
        trace = inverse @ r - gain * ((spread * spread) @ r)
        return _Half(b, w, pull=penalties * t * inverse, kappa=gain * product(b, spread), trace=trace)

    def residuals(self, coefficients: Array, penalties: Array, product: Product) -> tuple[Array, Array]:
        squares = np.zeros(1)
        trace = np.full(1, 2.0)
        for parity in (0, 1):
            half = self._half(parity, coefficients, penalties, product)
            weights = np.square(half.pull, out=half.pull)
            squares = squares + product(half.b * half.b, weights)
            squares = squares - 2 * half.kappa * product(half.b * half.w, weights)
            squares = squares + half.kappa**2 * (weights @ (half.w * half.w) + 1)
            trace = trace + half.trace
        return squares, trace

    def smooth(self, x: Array, coefficients: Array, penalties: Array) -> tuple[Array, Array]:
        trace = np.full(1, 2.0)
        for parity in (0, 1):
            half = self._half(parity, coefficients, penalties, _paired)
            coefficients[:, parity::2] = half.pull * (half.b - half.kappa[:, None] * half.w)
            x[:, 0] -= half.kappa / math.sqrt(2)
            x[:, -1] -= half.kappa / math.sqrt(2) * (-1) ** parity
            trace = trace + half.trace
        x[:, 1:-1] += scipy.fft.dst(coefficients, type=1, norm="ortho", overwrite_x=True)
        return x, trace
