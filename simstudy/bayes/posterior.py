"""What can be said of each mu, given x ~ N(mu, se^2) and a prior."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from simstudy import kernels
from simstudy.arrays import Array, Mask, Places

MANY_ATOMS = 256
_RUN = 2**15  # components of posteriors
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Components(NamedTuple):
    """A mixture of normals. Variance 0 makes an atom."""

    weights: Array
    means: Array
    variances: Array


class Posterior:
    """One posterior for each value of x. With se 0 it is the value itself, and with an infinite se it is the prior."""

    def __init__(self, x: Array, se: Array, prior_width: float) -> None:
        self._exact = se == 0
        self._given = x
        vague = np.isinf(se)
        self._x = np.where(vague, 0.0, x)
        self._se = np.where(vague | self._exact, 1e9 * prior_width or 1.0, se)  # so wide that it moves nothing

    def _moments(self) -> Array:
        """The rows: log marginal density, mean, variance."""
        raise NotImplementedError

    def _sides(self, t: Array) -> Array:
        raise NotImplementedError

    def _quantile(self, p: float) -> Array:
        raise NotImplementedError

    @cached_property
    def _rows(self) -> Array:
        return self._moments()

    @property
    def log_marginal(self) -> Array:
        return np.asarray(self._rows[0])

    @property
    def mean(self) -> Array:
        """E[mu | x]."""
        return np.where(self._exact, self._given, self._rows[1])

    @property
    def variance(self) -> Array:
        return np.where(self._exact, 0.0, self._rows[2])

    @property
    def sd(self) -> Array:
        """The standard deviation of mu given x."""
        return np.sqrt(self.variance)

    def sides(self, t: Array | float) -> Array:
        """The rows: Pr(mu < t), Pr(mu = t), Pr(mu > t)."""
        at = np.full_like(self._x, t)
        sides = np.minimum(found := self._sides(at), 1.0, out=found)
        if self._exact.any():
            given = self._given[self._exact]
            at = at[self._exact]
            sides[:, self._exact] = given < at, given == at, given > at
        return sides

    def quantile(self, p: float) -> Array:
        """Give the least value that mu is at or below with this probability."""
        return np.where(self._exact, self._given, self._quantile(p))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Give the equal-tailed interval, ends included."""
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def stretched(self, lower: Array, upper: Array, level: float) -> tuple[Array, Array]:
        """Stretch intervals from elsewhere to hold this posterior's mean, and 0 wherever it doubts the sign."""
        held = np.where(self.false_sign_rate > (1 - level) / 2, 0.0, self.mean)
        return np.min([lower, self.mean, held], axis=0), np.max([upper, self.mean, held], axis=0)

    def covers(self, mu: Array, level: float) -> Array:
        """Whether `interval` holds mu, found without solving for its ends."""
        below, at, above = self.sides(mu)
        return np.asarray(np.minimum(below, above) + at >= (1 - level) / 2)

    @cached_property
    def _signs(self) -> Array:
        return self.sides(0.0)

    @property
    def local_fdr(self) -> Array:
        """The local false discovery rate, Pr(mu = 0 | x)."""
        return np.asarray(self._signs[1])

    @property
    def false_sign_rate(self) -> Array:
        """The smaller of Pr(mu <= 0) and Pr(mu >= 0)."""
        below, at, above = self._signs
        return np.asarray(np.minimum(np.minimum(below, above) + at, 1.0))


class PosteriorInParts(Posterior):
    """Each posterior is a mixture of normals, as `kernels.parts` takes them. A few are made at a time."""

    def _runs(self) -> Iterator[tuple[Places, Array]]:
        """Give the places of some values, and their parts, until all have been given."""
        raise NotImplementedError

    def _sides(self, t: Array) -> Array:
        found = np.empty((3, t.size))
        for rows, parts in self._runs():
            found[:, rows] = kernels.parts.sides(parts, t[rows])
        return found

    def _quantile(self, p: float) -> Array:
        found = np.empty(self._x.size)
        for rows, parts in self._runs():
            mean, variance = kernels.parts.moments(parts)
            guess = mean + scipy.special.ndtri(p) * np.sqrt(variance)
            kernels.parts.quantiles(parts, float(p), guess)
            found[rows] = guess
        return found


def runs_of(count: int, components: int) -> Iterator[slice]:
    """Split so many values into runs whose parts stay in the cache."""
    size = max(_RUN // components // 32, 1) * 32
    return (slice(start, start + size) for start in range(0, count, size))


class MixturePosterior(PosteriorInParts):
    def __init__(self, prior: Components, x: Array, se: Array) -> None:
        super().__init__(x, se, float(np.max(np.abs(prior.means) + np.sqrt(prior.variances))))
        order = np.argsort(prior.means, kind="stable")
        self._prior = np.array([np.log(prior.weights[order]), prior.means[order], prior.variances[order]])

    def _priors(self) -> Iterator[tuple[Places, Array]]:
        """Give runs of the values, each with its prior. Of many atoms, a run sees only those within its reach."""
        atoms = self._prior[1]
        if atoms.size <= MANY_ATOMS or self._prior[2].any():
            yield from ((rows, self._prior) for rows in runs_of(self._x.size, atoms.size))
            return
        order = np.argsort(self._x)
        for rows in np.split(order, range(128, order.size, 128)):
            x = self._x[rows]
            reach = 14 * self._se[rows].max()
            first, last = np.searchsorted(atoms, [x[0] - reach, x[-1] + reach])
            ends = atoms[max(first - 1, 0)] - reach, atoms[min(last, atoms.size - 1)] + reach
            yield rows, np.ascontiguousarray(self._prior[:, slice(*np.searchsorted(atoms, ends))])

    def _runs(self) -> Iterator[tuple[Places, Array]]:
        for rows, prior in self._priors():
            yield rows, kernels.posterior.parts_of(prior, self._x[rows], self._se[rows])

    def _moments(self) -> Array:
        found = np.empty((3, self._x.size))
        for rows, prior in self._priors():
            found[:, rows] = kernels.posterior.moments(prior, self._x[rows], self._se[rows])
        return found


def log_mills(a: Array) -> Array:
    """Give log(Phi(-a) / phi(a)) for arrays. The kernels have their own, for one number."""
    near = np.log(scipy.special.erfcx(np.maximum(a, -20.0) / math.sqrt(2))) + 0.5 * math.log(math.pi / 2)
    return np.where(a > -20, near, a * a / 2 + _LOG_ROOT_TWO_PI)


def laplace_halves(x: Array, se: Array, scale: Array | float) -> tuple[Array, Array]:
    """For the negative and the positive half of a Laplace prior: a, where |mu| / se + a is a standard normal beyond a
    in the posterior; and the log of the half's marginal density over that of mu = 0."""
    cuts = np.array([se / scale + x / se, se / scale - x / se])
    return cuts, log_mills(cuts) + np.log(se / (2 * scale))


class LaplacePosterior(Posterior):
    """An atom at zero, and a truncated normal on each side of it."""

    def __init__(self, null_share: float, scale: float, x: Array, se: Array) -> None:
        super().__init__(x, se, scale)
        self._cuts, log_ratios = laplace_halves(self._x, self._se, scale)
        with np.errstate(divide="ignore"):
            log_null = np.log(null_share)
            log_halves = np.log1p(-null_share) + log_ratios
        self._log_ratio = np.logaddexp(np.logaddexp(*log_halves), log_null)
        self._null, self._halves = np.exp(log_null - self._log_ratio), np.exp(log_halves - self._log_ratio)

    def _moments(self) -> Array:
        a = self._cuts
        hazard = np.exp(-log_mills(a))
        excess = hazard - a
        variance = 1 - hazard * excess
        if (far := a > 8).any():  # there the differences above cancel: use the continued fraction for Mills' ratio
            tail = np.zeros(far.sum())
            for k in range(24, 1, -1):
                tail = k / (a[far] + tail)
            excess[far] = 1 / (a[far] + tail)
            variance[far] = excess[far] * (tail - excess[far])
        excess[0] *= -1
        mean = (self._halves * excess).sum(axis=0)
        spread = (self._halves * (variance + (excess - mean) ** 2)).sum(axis=0) + self._null * mean**2
        log_null_density = -0.5 * (self._x / self._se) ** 2 - np.log(self._se) - _LOG_ROOT_TWO_PI
        return np.array([self._log_ratio + log_null_density, mean * self._se, spread * self._se**2])

    def _half(self, positive: Mask) -> tuple[Array, Array]:
        return np.where(positive, self._cuts[1], self._cuts[0]), np.where(positive, self._halves[1], self._halves[0])

    def _sides(self, t: Array) -> Array:
        a, share = self._half(t >= 0)
        u = np.abs(t) / self._se
        plain = scipy.special.log_ndtr(-a - u) - scipy.special.log_ndtr(-a)
        beyond = share * np.exp(np.where(a > 0, log_mills(a + u) - log_mills(a) - u * (a + u / 2), plain))
        at = self._null * (t == 0)
        within = np.where(t == 0, self._halves[0], np.maximum(1 - beyond, 0.0))
        return np.where(t >= 0, [within, at, beyond], [beyond, at, within])

    def _quantile(self, p: float) -> Array:
        positive = self._halves[1] > 1 - p
        a, share = self._half(positive)
        with np.errstate(divide="ignore", over="ignore"):
            log_beyond = np.log(np.minimum(np.where(positive, 1 - p, p) / share, 1.0))
        normal = -scipy.special.ndtri_exp(log_beyond + scipy.special.log_ndtr(-a)) - a
        u = np.where(a < 1e4, normal, -log_beyond / np.maximum(a, 1e4))  # far out, the tail is exponential
        return np.where(log_beyond < 0, np.where(positive, u, -u) * self._se, 0.0)
