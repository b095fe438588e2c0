"""Adaptive quadrature of vectorised functions, and expectations over the noncentral chi-square."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.errors import InputError

Function = Callable[[Array], Array]
_MOST_PANELS = 200_000
_MOST_PLAIN = 200  # the count up to which a Poisson probability loses under three digits in its plain form
_THIN = 2e-12  # in log S
_NO_MASS = 1e-290  # a density under which the function may itself have underflowed, to 0 / 0


class DivergenceError(InputError):
    """An integral that is infinite, or that quadrature cannot resolve."""


class InfiniteError(DivergenceError):
    """An integral that is certainly infinite."""


@cache
def gauss_legendre(count: int) -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(count)


@cache
def _lobatto() -> tuple[Array, Array]:
    """Twelve nodes on [0, 1]. They include both ends, so that no kink can hide between the last node and the edge."""
    polynomial = np.polynomial.Legendre.basis(11)
    nodes = np.concatenate([[-1.0], np.sort(polynomial.deriv().roots().real), [1.0]])
    weights = 1 / polynomial(nodes) ** 2
    return (nodes + 1) / 2, weights / weights.sum()


def integrate(function: Function, edges: Array, tolerance: float = 1e-12, floor: float = 0.0) -> float:
    """The integral from edges[0] to edges[-1], halving each panel until that changes nothing.

    It calls `function` once for all the panels of a round; scipy.integrate.quad, which calls it for each point, takes
    fifty times as long. The error is near `tolerance` times the integral of the absolute value, plus `floor`.
    """
    nodes, weights = _lobatto()

    def panels(starts: Array, widths: Array) -> Array:
        values = _defined(function, (starts[:, None] + widths[:, None] * nodes).ravel())
        return np.asarray((values.reshape(-1, nodes.size) * weights).sum(axis=1) * widths)

    starts = edges[:-1]
    widths = np.diff(edges)
    coarse = panels(starts, widths)
    result = 0.0
    size = 0.0
    most = min(8 * starts.size + 2000, _MOST_PANELS)
    for _ in range(48):
        starts = np.concatenate([starts, starts + widths / 2])
        widths = np.tile(widths / 2, 2)
        fine = panels(starts, widths)
        errors = np.abs(fine.reshape(2, -1).sum(axis=0) - coarse)
        rough = np.tile(errors > tolerance * (size + np.abs(fine).sum()) + floor, 2)
        result = result + fine[~rough].sum()
        size = size + np.abs(fine[~rough]).sum()
        starts = starts[rough]
        widths = widths[rough]
        coarse = fine[rough]
        if not starts.size:
            return float(result)
        if starts.size > most:
            break
    if np.abs(coarse).sum() < 1e-8 * size:  # what is left is a jump's own width in floating point
        return float(result + coarse.sum())
    raise DivergenceError("the integral does not converge")


def _defined(function: Function, points: Array) -> Array:
    """Evaluate the function, stepping aside from any single point where it has no value, such as 0 / 0 at a jump."""
    with np.errstate(all="ignore"):
        values = function(points)
        undefined = ~np.isfinite(values)
        if not undefined.any():
            return values
        values = values.copy()
        values[undefined] = function(points[undefined] + 1e-13 * (1 + np.abs(points[undefined])))
    if not np.isfinite(values).all():
        raise DivergenceError("the integrand is infinite or undefined")
    return values


def log_poisson(k: Array, mean: Array | float) -> Array:
    """log(mean^k exp(-mean) / k!), for real k > -1. For large k, in a form whose terms do not cancel (Loader, 2000)."""
    plain = np.asarray(scipy.special.xlogy(k, mean) - mean - scipy.special.gammaln(k + 1))
    if k.max() < _MOST_PLAIN:
        return plain
    large = np.maximum(k, 30.0)
    excess = (mean - large) / large
    inverse = 1 / large**2
    stirling = (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse / 1680))) / large
    with np.errstate(divide="ignore"):
        log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(mean / large))
    saddle = large * (log_ratio - excess) - 0.5 * np.log(2 * math.pi * large) - stirling
    return np.asarray(np.where(k >= 30, saddle, plain))


def power_at_zero(function: Function, unit: float = 1.0) -> float:
    """The p for which function(s) behaves as s^-p when s is tiny; 0 if it is bounded."""
    with np.errstate(all="ignore"):
        near, nearer = np.abs(function(np.array([1e-18, 1e-24]) * unit))
        decades = 6
        if not np.isfinite(near):  # a strong pole, or only a cancellation such as 1 / (exp(s) - 1)
            near, nearer = np.abs(function(np.array([1e-3, 1e-6]) * unit))
            decades = 3
        if np.isinf(nearer):
            return math.inf
        return max(round(float(np.log10(nearer / near)) / decades, 2), 0.0) if near > 0 and nearer > 0 else 0.0


def _outgrows_exponentials(function: Function, unit: float) -> bool:
    """Whether log(function(s)) / s is still rising where the function overflows, however far out that is."""
    s = unit * 2.0 ** np.arange(60)
    with np.errstate(all="ignore"):
        logs = np.log(np.abs(function(s)))
    k = int(np.argmax(logs == np.inf))
    return bool(k > 1 and logs[k - 1] > 2.2 * logs[k - 2] > 0)


@lru_cache(maxsize=8)
def _poisson(mean: float) -> tuple[Array, Array]:
    """Give values and their weights. A wide law is sampled every quarter sd, which is exact to rounding."""
    if mean == 0:
        return np.zeros(1), np.ones(1)
    sd = math.sqrt(mean)
    counts = np.arange(max((mean - 12 * sd - 40) // 1, 0.0), mean + 12 * sd + 40, max(sd // 4, 1.0))
    weights = np.exp(log_poisson(counts, mean))
    is_kept = weights > 1e-30
    return counts[is_kept], weights[is_kept] / weights.sum()


@dataclass(frozen=True)
class ChiSquare:
    """The law of S = scale * chi-square(df, noncentrality): a mixture of central ones, with df + 2K and K Poisson."""

    df: int
    noncentrality: float
    scale: float = 1.0

    @property
    def mixture(self) -> tuple[Array, Array]:
        """Values of K and their weights."""
        return _poisson(self.noncentrality / 2)

    def noise_products(self, s: Array) -> Array:
        """Give the mean of x . (x - mu) given S, in sigmas. It is that of S / scale - 2K, in which nothing cancels."""
        counts, weights = self.mixture
        unscaled = s[:, None] / self.scale
        if counts.size == 1:
            return np.asarray(unscaled[:, 0] - 2 * counts[0])
        shapes = self.df / 2 + counts
        logs = log_poisson(shapes, unscaled / 2) + np.log(shapes * weights)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(np.sum(shares * (unscaled - 2 * counts), axis=1) / shares.sum(axis=1))

    def density(self, s: Array) -> Array:
        counts, weights = self.mixture
        shapes = self.df / 2 + counts
        terms = np.exp(log_poisson(shapes, s[:, None] / (2 * self.scale)))
        return np.asarray((terms * (shapes * weights)).sum(axis=1) / s)

    def expect(
        self, function: Function, breaks: Sequence[float] = (), tolerance: float = 1e-12, floor: float = 0.0
    ) -> float:
        """Give E[function(S)], where the function may jump or bend at the `breaks`. Raises DivergenceError.

        An error below `floor` does not matter, however small the result is.
        """
        if power_at_zero(function, self.scale) >= self.df / 2:
            raise InfiniteError("the expectation diverges near S = 0")
        if _outgrows_exponentials(function, self.scale):
            raise InfiniteError("the expectation diverges as S grows")
        mean = self.df + self.noncentrality
        sd = math.sqrt(2 * self.df + 4 * self.noncentrality)

        def density(t: Array) -> Array:  # of t = log(S / E[S])
            s = self.scale * mean * np.exp(t)
            return np.asarray(s * self.density(s))

        def integrand(t: Array) -> Array:
            mass = density(t)
            return np.where(mass > _NO_MASS, function(self.scale * mean * np.exp(t)) * mass, 0.0)

        bulk = np.log1p(
            np.array([k * sd / mean for k in (-39, -12, -6, -3, -1.5, 0, 1.5, 3, 6, 12, 39) if k * sd > -0.9 * mean])
        )
        below = bulk[0] - np.array([150.0, 75, 35, 16, 8, 4, 2, 1] if mean < 50 * sd else [])
        edges = np.concatenate([below, bulk, [math.log1p((39 * sd + 1200) / mean)]])
        # A node on a jump itself may take the value of the wrong side, so each break has a thin panel of its own.
        extra = np.add.outer(np.log(np.array(breaks) / self.scale / mean), [-_THIN, _THIN]).ravel()
        edges = np.union1d(edges, extra[(edges[0] < extra) & (extra < edges[-1])])
        tolerance = max(tolerance, 1e-15 * mean / sd)  # the rounding of S itself, in sds
        result = integrate(integrand, edges, tolerance, floor)
        ends = np.abs(_defined(integrand, edges[[0, -1]])).max()
        peak = np.abs(_defined(integrand, bulk)).max()
        if not ends * sd / mean <= 1e-10 * (abs(result) + peak * sd / mean) + floor:
            raise DivergenceError("the expectation diverges, or converges too slowly to compute")
        return result / integrate(density, edges, tolerance) if mean > 1e8 else result
