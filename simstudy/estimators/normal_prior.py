"""The posterior mean under one normal prior, fitted by marginal likelihood."""

from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.base import Estimator, Fit
from simstudy.estimators.centres import Flat, Toward, as_centre, as_flat, check_fits, nearest
from simstudy.estimators.setting import Setting
from simstudy.estimators.spherical import JamesSteinPlus

_GRID = 16  # prior variances that are tried, since the likelihood can have two peaks
_HALVINGS = 3  # of the interval around the best
_SECANTS = 6  # steps that follow, each of which gains about two digits
_NUMBERS = 2**15  # that are worked on at a time, so that they stay in cache


class NormalPrior(Estimator):
    """The posterior mean under one normal prior, whose variance is fitted by marginal likelihood.

    Toward the mean or a design, so is the prior's centre.
    """

    key = "normal_prior"
    words = "Fitted normal prior"
    unequal_variances = True
    takes_any_sigma = True
    toward: Toward = "zero"

    def bind(self, setting: Setting) -> Estimator:
        check_fits(as_centre(self.toward), setting.n)
        if setting.sds.size == 1:
            return EqualNormalPrior(toward=self.toward, constant=setting.n)
        return self

    def fit(self, x: Array, sigma: Array) -> Fit:
        flat = as_flat(as_centre(self.toward), x.shape[1])
        variances = np.broadcast_to(sigma**2, x.shape)
        kept = np.empty(x.shape)
        step = max(_NUMBERS // x.shape[1], 1)
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            best = _Likelihood(x[rows], variances[rows], flat).peak()
            shrinkage = variances[rows] * best.precisions
            x[rows] -= shrinkage * best.residuals
            kept[rows] = np.maximum(1 - shrinkage, 0.0)
        return Fit(x, kept_variance=kept)

    def cost(self, n: int) -> float:
        return 200.0 * n

    @property
    def may_give_intervals(self) -> bool:
        return True


class EqualNormalPrior(JamesSteinPlus):
    """Under equal variances the likelihood is greatest at g = min(n / S, 1), wherever the centre is."""

    def report(self, x: Array, divergence: Array, g: Array) -> Fit:
        return Fit(x, divergence, kept_variance=(1 - g)[:, None])

    @property
    def may_give_intervals(self) -> bool:
        return True


class _Point(NamedTuple):
    """The marginal law of x at one prior variance for each row, with the centre that fits best there."""

    precisions: Array
    residuals: Array

    @property
    def deviance(self) -> Array:
        return np.asarray(np.einsum("ij->i", self.precisions * self.residuals**2 - np.log(self.precisions)))

    @property
    def slope(self) -> Array:
        """Of the log-likelihood in the prior's variance, times a positive number that makes it nearly straight."""
        pulls = self.precisions * self.residuals
        excess = np.einsum("ij,ij->i", pulls, pulls) - np.einsum("ij->i", self.precisions)
        return np.asarray(excess / np.einsum("ij,ij->i", self.precisions, self.precisions))


class _Likelihood:
    def __init__(self, x: Array, variances: Array, flat: Flat) -> None:
        self.plain_residuals = x - nearest(flat, x)
        self.variances = variances
        self.basis = flat.basis
        self.products = (flat.basis[:, None] * flat.basis).reshape(-1, x.shape[1])

    def at(self, prior_variances: Array) -> _Point:
        precisions = 1 / (self.variances + prior_variances[:, None])
        rank = len(self.basis)
        if not rank:
            return _Point(precisions, self.plain_residuals)
        information = (precisions @ self.products.T).reshape(-1, rank, rank)
        pulls = (precisions * self.plain_residuals) @ self.basis.T
        coefficients = np.linalg.solve(information, pulls[:, :, None])[:, :, 0]
        return _Point(precisions, self.plain_residuals - coefficients @ self.basis)

    def peak(self) -> _Point:
        """Find the best of a grid, and then the place beside it where the slope is 0."""
        least = self.variances.min(axis=1)
        most = np.maximum(self.variances.max(axis=1), 2 * np.mean(self.plain_residuals**2, axis=1))  # it falls beyond
        grid = least * np.expm1(np.linspace(0, 1, _GRID)[:, None] * np.log1p(most / least))
        best = np.argmin([self.at(variances).deviance for variances in grid], axis=0)
        each = np.arange(len(least))
        rises = self.at(grid[best, each]).slope > 0
        low = grid[np.maximum(best - ~rises, 0), each]
        high = grid[np.minimum(best + rises, _GRID - 1), each]
        return self.at(self._root(low, high))

    def _root(self, low: Array, high: Array) -> Array:
        """Narrow each interval, in which the slope falls through 0, by halving it and then by false position."""
        below = self.at(low).slope
        above = self.at(high).slope
        for step in range(_HALVINGS + _SECANTS):
            drop = below - above
            share = 0.5 if step < _HALVINGS else np.clip(below / np.where(drop > 0, drop, np.inf), 0, 1)
            middle = low + share * (high - low)
            slope = self.at(middle).slope
            rises = slope > 0
            low = np.where(rises, middle, low)
            below = np.where(rises, slope, below)
            high = np.where(rises, high, middle)
            above = np.where(rises, above, slope)
        return middle
