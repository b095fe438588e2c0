"""Tweedie's formula, with the marginal density estimated (Lindsey's method) or known (the oracle)."""

from functools import cache, cached_property
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.priors import Normal, Prior
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit
from simstudy.estimators.setting import Setting
from simstudy.estimators.spherical import Linear
from simstudy.items import Flag, Numbers, as_integer
from simstudy.numerics.quadrature import gauss_legendre

BINS, NODES = 97, 192


@cache
def _basis(degree: int, bins: int | None) -> tuple[Array, Array]:
    """Legendre polynomials and their slopes, at the bins' centres or else at the quadrature's nodes."""
    u = np.linspace(-1, 1, bins) if bins else gauss_legendre(NODES)[0]
    values, slopes = np.empty((2, degree + 1, u.size))
    kernels.lindsey.legendre(u, values, slopes)
    return values, slopes


class Tweedie(Estimator):
    """x + sigma^2 (log f)'(x), with log f a polynomial fitted to the histogram of x: 97 bins, or those with these
    centres.

    Safeguards keep it near or below the MLE's risk at any n. Without them it is the textbook rule, whose risk can be
    hundreds of times the MLE's; with no `centres`, that is fitted without bins, and has a SURE.
    """

    key = "tweedie"
    words = "Tweedie's formula"
    is_slow_to_compile = True
    compiled = True
    degree: Annotated[int, Field(ge=2, le=12), BeforeValidator(as_integer)] = 5
    centres: Numbers | None = None
    safeguards: Flag = True

    def check(self) -> None:
        if self.centres is not None:
            steps = np.diff(self.centres)
            if steps.size <= self.degree or steps.min() <= 0 or np.ptp(steps) > 1e-6 * steps.min():
                raise InputError(f"must be more than {self.degree + 1} numbers that rise in equal steps", ("centres",))

    def bind(self, setting: Setting) -> Estimator:
        if not self.safeguards and setting.n < self.degree:
            raise InputError(f"without safeguards it needs n >= degree = {self.degree}, but n is {setting.n}")
        return self

    def fit(self, x: Array, sigma: Array) -> Fit:
        sigmas = sigma[:, 0].copy()
        ends = np.array([self.centres[0], self.centres[-1]] if self.centres else [])
        bins = len(self.centres) if self.centres else BINS
        if self.safeguards:
            fallbacks = np.empty(len(x))
            kernels.lindsey.guarded(x, sigmas, *_basis(self.degree, bins), ends, x, fallbacks)
            return Fit(x, fallbacks=fallbacks)
        basis = _basis(self.degree, bins if self.centres else None)[0]
        divergences = np.empty(len(x))
        kernels.lindsey.textbook(x, sigmas, basis, gauss_legendre(NODES)[1], ends, x, divergences)
        return Fit(x, None if self.centres else divergences)

    def cost(self, n: int) -> float:
        return 3000 + 3.0 * n

    @property
    def may_fall_back(self) -> bool:
        return True

    @property
    def is_erratic(self) -> bool:
        return not self.safeguards or self.is_users


class Oracle(Estimator):
    """Each coordinate's posterior mean under the true prior and sigma, or under absolute loss its posterior median.

    For a fixed mu, the prior is the distribution of its coordinates. It treats each as if its noise were independent
    and normal, so under `ar1`, `equicorrelated` or `student_t` noise other rules can do better.
    """

    key = "oracle"
    words = "Oracle"
    knows_truth = True
    unequal_variances = True

    def bind(self, setting: Setting) -> Estimator:
        if setting.truth is None:
            raise InputError("the oracle needs the true prior: pass prior=")
        prior = setting.truth()
        if not prior.is_described:
            raise InputError(f"the oracle needs the true prior, and {prior.why_not_described}")
        if setting.best_summary is None:
            raise InputError(
                "the oracle is known only under the squared, weighted and absolute losses, and not under a `covariance`"
            )
        if type(prior) is Normal and setting.sds.size == 1 and not setting.needs_estimates:
            return Linear(factor=prior.variance / (prior.variance + setting.sds[0] ** 2), toward=prior.mean)
        prior.components(setting.sds.min())  # raises if the prior is beyond the limits
        is_mean = setting.best_summary == "mean" or type(prior) is Normal
        return (PosteriorMean if is_mean else PosteriorMedian)(prior=prior, sds=tuple(setting.sds))


class PosteriorMean(Estimator):
    """The oracle, once it knows its prior. The slope of a posterior mean is the posterior variance over sigma^2."""

    unequal_variances = True
    compiled = True
    prior: Prior
    sds: tuple[float, ...]

    def _exactly(self, x: Array, sds: Array) -> tuple[Array, Array]:
        posterior = self.prior.posterior(x, sds)
        return posterior.mean, posterior.variance / sds**2

    @cached_property
    def _table(self) -> tuple[float, float, Array]:
        """The rule every sigma / 64 over the prior's bulk, for cubic interpolation."""
        sd = self.sds[0]
        weights, means, variances = self.prior.components(sd)
        reach = 9 * np.sqrt(sd**2 + variances * (weights > 1e-4))
        middle = means[weights.argmax()]
        step = sd / 64
        low = max((means - reach).min(), middle - 2**16 * step)
        high = min((means + reach).max(), middle + 2**16 * step)
        points = low + step * np.arange((high - low) // step + 2)
        return low, step, np.array(self._exactly(points, np.array([sd])))

    def fit(self, x: Array, sigma: Array) -> Fit:
        sds = np.array(self.sds)
        if sds.size > 1:
            estimate, divergence = self._in_full(x, sds)
        else:
            estimate = np.empty(x.shape)
            divergence = np.empty(len(x))
            beyond = kernels.posterior.interpolate(*self._table, x, estimate, divergence)
            if beyond:
                self._mend(x, estimate, divergence)
        return Fit(estimate, divergence, priors=[self.prior], known_sigma=sds)

    def _in_full(self, x: Array, sds: Array) -> tuple[Array, Array]:
        """Give the estimates and the divergences without the table."""
        estimate, slopes = self._exactly(x.reshape(-1), np.broadcast_to(sds, x.shape).reshape(-1))
        weighted = slopes.reshape(x.shape) * (sds**2 / np.mean(sds**2))
        return estimate.reshape(x.shape), weighted.sum(axis=1)

    def _mend(self, x: Array, estimate: Array, divergence: Array) -> None:
        """Fill in the values that lie beyond the table, and add their slopes to the divergences."""
        rows, columns = np.nonzero(np.isnan(estimate))
        estimate[rows, columns], slopes = self._exactly(x[rows, columns], np.array(self.sds))
        np.add.at(divergence, rows, slopes)

    def cost(self, n: int) -> float:
        return n * (3.0 if len(self.sds) == 1 else 200.0)

    @property
    def may_give_intervals(self) -> bool:
        return True


class PosteriorMedian(PosteriorMean):
    """The oracle under absolute loss."""

    def fit(self, x: Array, sigma: Array) -> Fit:
        sds = np.array(self.sds)
        posterior = self.prior.posterior(x.reshape(-1), np.broadcast_to(sds, x.shape).reshape(-1))
        return Fit(posterior.quantile(0.5).reshape(x.shape), priors=[self.prior], known_sigma=sds)

    def cost(self, n: int) -> float:
        return 1000.0 * n
