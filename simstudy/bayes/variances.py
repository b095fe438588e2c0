"""Estimated standard errors, moderated toward each other (Smyth, 2004)."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.arrays import Array


class VariancePrior(NamedTuple):
    """The true variances are sd^2 df / chi-square(df).

    Given its estimated standard error, a value's noise is then t about the moderated one. Without this, rows whose
    standard errors are small by chance would look like real effects.
    """

    sd: float
    df: float

    @classmethod
    def of(cls, se: Array, df: Array) -> "VariancePrior":
        """Match the mean and the variance of the logs. It never counts for more than all the rows but one do."""
        if se.size < 3 or np.ptp(se) == 0:  # equal ones were pooled, or stand for a scale that is known
            return cls(1.0, 0.0)
        logs = 2 * np.log(se) - scipy.special.digamma(df / 2) + np.log(df / 2)
        excess = logs.var(ddof=1) - scipy.special.polygamma(1, df / 2).mean()
        half = _inverse_trigamma(max(float(excess), 2 / (se.size - 1)))
        return cls(math.exp((logs.mean() + scipy.special.digamma(half) - math.log(half)) / 2), 2 * half)

    def moderated(self, se: Array, df: Array) -> tuple[Array, Array]:
        """Give the scale and the degrees of freedom of each value's noise. An se of 0 stays so."""
        scale = np.hypot(se * np.sqrt(df), self.sd * math.sqrt(self.df)) / np.sqrt(df + self.df)
        return np.where(se == 0, 0.0, scale), df + self.df


def _inverse_trigamma(value: float) -> float:
    """Solve by Newton's method on the reciprocal, which is nearly straight."""
    found = 0.5 + 1 / value
    for _ in range(30):
        now = scipy.special.polygamma(1, found)
        found += float(now * (1 - now / value) / scipy.special.polygamma(2, found))
    return found
