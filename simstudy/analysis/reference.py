"""What effects are measured from: a centre, and a null. Rows are put into those terms before anything is fitted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.analysis.observations import Observations
from simstudy.arrays import Array, Mask, Places
from simstudy.bayes import fdr
from simstudy.bayes.averaged.features import Traits
from simstudy.bayes.empirical_null import EmpiricalNull
from simstudy.bayes.variances import VariancePrior


class Centred(NamedTuple):
    """x ~ N(mu, se^2), in which mu is 0 for no effect, and z is N(0, 1) then. A missing row has NaN for all three."""

    x: Array
    se: Array
    z: Array
    traits: Traits

    @property
    def is_usable(self) -> Mask:
        """Whether each can take part in the fits."""
        return (self.se > 0) & (self.se < np.inf)

    @property
    def has_posterior(self) -> Mask:
        return self.se > 0

    def pick(self, rows: Places) -> "Centred":
        return Centred(self.x[rows], self.se[rows], self.z[rows], self.traits.pick(rows))

    def against(self, null: EmpiricalNull) -> "Centred":
        x = self.x - null.mean * np.where(np.isinf(self.se), 0.0, self.se)
        traits = self.traits._replace(se=self.traits.se * null.sd)
        return Centred(x, self.se * null.sd, (self.z - null.mean) / null.sd, traits)


class PooledMean(NamedTuple):
    """The mean of the effects, in which each value has a weight of 1 / (se^2 + `spread`^2)."""

    value: float
    spread: float  # the sd of the effects
    noise: float  # the sd that the values' own noise gives it
    total: float  # the sum of the weights, times noise^2

    @classmethod
    def of(cls, x: Array, se: Array) -> "PooledMean":
        """Estimate the spread by the moments of DerSimonian and Laird (1986)."""
        unit = float(np.median(se))
        variances = (se / unit) ** 2
        weights = 1 / variances
        excess = np.sum(weights * ((x - np.average(x, weights=weights)) / unit) ** 2) - (x.size - 1)
        spread = max(float(excess / (weights.sum() - np.sum(weights**2) / weights.sum())), 0.0) if excess > 0 else 0.0
        weights = 1 / (variances + spread)
        noise = float(np.sum(weights**2 * variances) / weights.sum() ** 2)
        return cls(float(np.average(x, weights=weights)), unit * spread**0.5, unit * noise**0.5, weights.sum() * noise)

    def widened(self, se: Array) -> Array:
        """Give the standard error of each value less this mean, where that is above its own.

        If a value has a share w of the weights, the variance of that difference is se^2 (1 - 2w) + noise^2.
        """
        shares = 1 / (self.total * ((se / self.noise) ** 2 + (self.spread / self.noise) ** 2))
        return np.maximum(se, np.hypot(se * np.sqrt(np.maximum(1 - 2 * shares, 0.0)), self.noise))


@dataclass(frozen=True)
class Reference:
    centre: float = 0.0  # on the scale of the analysis
    mean: PooledMean | None = None  # if that is the centre
    variances: VariancePrior | None = None  # if the standard errors are estimates, with degrees of freedom
    typical: float | None = None  # the value from which t noise is measured, if the centre is far from the data

    def rows_of(self, data: Observations, is_unknown: Mask | bool = False) -> Centred:
        """Give the rows against the theoretical null. Those that are unknown get an infinite standard error."""
        is_present = data.is_present
        stated = np.where(is_present, np.where(is_unknown, np.inf, data.sds), np.nan)
        values = np.where(is_present, normal_values(data), np.nan)
        x = values - self.centre
        se = stated
        traits = Traits.of(stated, data.covariates.values)
        with np.errstate(all="ignore"):
            z = x / (self.mean.widened(se) if self.mean else se)
            if data.df is not None and self.variances:
                z = fdr.t_to_z(z, data.df)
                scale, df = self.variances.moderated(stated, data.df)
                traits = Traits(scale, traits.covariates, df)
                se = _widened_for_t(x if self.typical is None else values - self.typical, se, data.df)
        z[~((se > 0) & (se < np.inf))] = np.nan
        return Centred(x, se, z, traits)


def normal_values(data: Observations) -> Array:
    """Give the values, of which t statistics with no standard error are turned into z."""
    if data.df is None or data.se is not None:
        return data.x
    return fdr.t_to_z(data.x, data.df)


def _widened_for_t(x: Array, se: Array, df: Array) -> Array:
    """Widen each standard error until x over it is the z that has the t statistic's p-value."""
    t = np.maximum(np.abs(x / se), 1e-6)
    return np.where(np.isfinite(t), se * t / fdr.t_to_z(t, df), se)


def with_alternate_signs(rows: Centred) -> Centred:
    """Give every other value in order of size a minus sign, so that values that have none are spread about 0."""
    signs = np.ones(rows.x.size)
    signs[np.argsort(-rows.x, kind="stable")[1::2]] = -1.0
    return rows._replace(x=signs * rows.x, z=signs * rows.z)
