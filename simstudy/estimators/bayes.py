"""Empirical Bayes rules: fit a prior to x, then summarise each posterior."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from simstudy import kernels
from simstudy.arrays import Array, one_if_equal
from simstudy.bayes import deconvolution, mixing, point_slab
from simstudy.bayes.averaged.draws import FEWEST_STEPS, MOST_STEPS
from simstudy.bayes.averaged.features import Traits
from simstudy.bayes.averaged.fit import AveragedFit, Averaging, usual_steps
from simstudy.bayes.fit import FitError, Fits, PriorFit
from simstudy.bayes.posterior import MANY_ATOMS, Posterior
from simstudy.bayes.priors import Normal, as_observations
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit
from simstudy.estimators.threshold import Threshold, in_sigmas
from simstudy.items import AnyCase, Numbers, Positive, as_integer, look_up, table


class EmpiricalBayes(Estimator):
    unequal_variances = True
    takes_any_sigma = True
    is_slow_to_compile = True
    summary: Annotated[Literal["mean", "median"], AnyCase] = "mean"

    def fit_rows(self, x: Array, se: Array) -> Fits:
        """Fit a prior to each row. `se` broadcasts against x, and is positive and finite."""
        raise NotImplementedError

    def fit_to(self, x: Array, se: Array) -> PriorFit:
        """Fit a prior to one vector."""
        return self.fit_rows(x[None], se[None]).of_only_row(x, se)

    def _summary_of(self, posterior: Posterior) -> Array:
        return posterior.mean if self.summary == "mean" else posterior.quantile(0.5)

    def fit(self, x: Array, sigma: Array) -> Fit:
        fits = self.fit_rows(x, sigma)
        if self._is_in_kernels(fits):
            assert fits.mixtures is not None
            kernels.posterior.means_of_rows(*fits.mixtures, x, np.ascontiguousarray(sigma))
        else:
            for row, prior in enumerate(fits):
                x[row] = self._summary_of(prior.posterior(x[row], sigma[row % len(sigma)]))
        fit = Fit(x, priors=fits)
        fit.fail(fits.failures)
        return fit

    def _is_in_kernels(self, fits: Fits) -> bool:
        """Say whether one call can give all the estimates. Of very many atoms, `Posterior` looks only at the near."""
        if fits.mixtures is None or fits.failures or self.summary != "mean":
            return False
        return bool(np.diff(fits.mixtures.offsets).max() <= MANY_ATOMS)

    def cost(self, n: int) -> float:
        return 6e4 + 150.0 * n

    @property
    def is_compiled(self) -> bool:
        return self.summary == "mean" and not self.is_users

    @property
    def is_selective(self) -> bool:
        return self.summary == "median"

    @property
    def may_give_intervals(self) -> bool:
        return True


class Averaged(EmpiricalBayes):
    """Posteriors averaged over the prior, so that they carry its uncertainty: the default of `simstudy analyze`.

    The prior may follow the standard errors. `steps` shortens the Markov chain, which is quicker and noisier.
    """

    key = "averaged"
    words = "Averaged over the prior"
    steps: Annotated[int, Field(ge=FEWEST_STEPS, le=MOST_STEPS), BeforeValidator(as_integer)] | None = None

    def fit_to(self, x: Array, se: Array) -> PriorFit:
        return AveragedFit.of(x, se, steps=self.steps)

    def fit(self, x: Array, sigma: Array) -> Fit:
        priors = []
        for values, sds in zip(x, np.broadcast_to(sigma, x.shape).copy(), strict=True):
            priors.append(Averaging(values, Traits.of(sds), self.steps))
            values[:] = self._summary_of(priors[-1].posterior(values, sds))
        return Fit(x, priors=priors)

    def cost(self, n: int) -> float:
        return 250.0 * (self.steps or usual_steps(n, n)) + 2000.0 * n


class Deconvolution(EmpiricalBayes):
    """Efron's Bayesian deconvolution: an atom at zero plus a natural spline with `df` degrees of freedom, penalised.

    `points` puts the prior on those atoms in place of a smooth support, and `edges` bins the data.
    """

    key = "deconvolution"
    words = "Deconvolution"
    df: Annotated[int, Field(ge=1, le=30), BeforeValidator(as_integer)] = 4
    penalty: Positive = 0.1
    points: Numbers | None = None
    edges: Numbers | None = None

    def check(self) -> None:
        for name in ("points", "edges"):
            values = getattr(self, name)
            if values and not (self.df + 2 <= len(values) <= 2000 and np.diff(values).min() > 0):
                raise InputError(f"must be {self.df + 2} to 2000 rising numbers", (name,))

    def fit_rows(self, x: Array, se: Array) -> Fits:
        if self.edges and np.ptp(se, axis=1).any():
            return Fits(
                len(x), lambda row: Normal(), failures=dict.fromkeys(range(len(x)), "bins need equal standard errors")
            )
        points, edges = (np.array(values) if values else None for values in (self.points, self.edges))
        return deconvolution.deconvolve(x, se, self.df, self.penalty, points, edges)


class NPMLE(EmpiricalBayes):
    """Kiefer and Wolfowitz's nonparametric maximum likelihood prior, to an optimality gap of 1e-6."""

    key = "npmle"
    words = "NPMLE"

    def fit_rows(self, x: Array, se: Array) -> Fits:
        return mixing.npmle(x, se)

    @property
    def is_selective(self) -> bool:
        return False  # it has no atom at exactly zero


class ScaleMixture(EmpiricalBayes):
    """An atom at zero plus a mixture of normals centred there: any symmetric, bell-shaped prior."""

    key = "scale_mixture"
    words = "Scale mixture"

    def fit_rows(self, x: Array, se: Array) -> Fits:
        return mixing.scale_mixture(x, se)


class PointNormal(EmpiricalBayes):
    """An atom at zero plus one normal, by marginal likelihood."""

    key = "point_normal"
    words = "Point-normal prior"

    def fit_rows(self, x: Array, se: Array) -> Fits:
        return point_slab.point_normal(x, se)


class PointLaplace(EmpiricalBayes):
    """An atom at zero plus a Laplace density, by marginal likelihood (Johnstone and Silverman, 2004).

    `max_threshold` bounds the slab's weight below, so that no value beyond that many sigmas has posterior median 0.
    """

    key = "point_laplace"
    words = "Point-Laplace prior"
    max_threshold: Threshold | None = None

    def fit_rows(self, x: Array, se: Array) -> Fits:
        return point_slab.point_laplace(
            x, se, None if self.max_threshold is None else min(in_sigmas(self.max_threshold, x.shape[1]), 30.0)
        )

    @property
    def is_compiled(self) -> bool:
        return False  # its posterior is NumPy's work


FITS: dict[str, type[EmpiricalBayes]] = table(Averaged, Deconvolution, NPMLE, ScaleMixture, PointNormal, PointLaplace)


def fit_prior(name: str, x: ArrayLike, se: ArrayLike = 1.0, **parameters: Any) -> PriorFit:
    """Fit a prior to x ~ N(mu, se^2). Values whose standard error is 0 or infinite take no part in the fit.

    >>> fit = fit_prior("npmle", [-0.5, 0.5, 19.5, 20.5])
    >>> fit.posterior_mean([1.0, 19.0]).round(2) + 0.0
    array([ 0., 20.])
    """
    rule = look_up("prior", name, FITS)(**parameters)
    values, sds = as_observations(x, se)
    if sds.min() == 0 or sds.max() == np.inf:
        usable = (sds > 0) & (sds < np.inf)
        if not usable.any():
            raise FitError("no value has a standard error that is above 0 and finite")
        return fit_prior(name, values[usable], sds[usable], **parameters)
    return rule.fit_to(values, one_if_equal(sds))
