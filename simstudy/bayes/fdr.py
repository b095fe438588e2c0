"""False discovery rates of z-values: Benjamini and Hochberg's rule, and Efron's tail curves."""

from functools import lru_cache
from typing import Literal

import numpy as np
import scipy

from simstudy.arrays import Array

Side = Literal["both", "left", "right"]


def statistics(z: Array, side: Side) -> Array:
    """z turned so that large values are significant."""
    return np.abs(z) if side == "both" else -z if side == "left" else z


def p_values(z: Array, side: Side) -> Array:
    return np.asarray(scipy.special.ndtr(-statistics(z, side)) * (2 if side == "both" else 1))


@lru_cache(maxsize=8)
def critical_values(n: int, q: float, side: Side) -> Array:
    """The statistic whose p-value is q k / n, for k = 1 to n."""
    return np.asarray(-scipy.special.ndtri(np.minimum(q * np.arange(1, n + 1) / n, 1) / (2 if side == "both" else 1)))


def tail_fdr(at: Array, z: Array, side: Side) -> Array:
    """Efron's Fdr with a null share of 1: the null's tail beyond `at` over the data's. Beyond the data, one value
    counts."""
    beyond = z.size - np.searchsorted(np.sort(statistics(z, side)), statistics(at, side))
    return np.asarray(np.minimum(p_values(at, side) * z.size / np.maximum(beyond, 1), 1.0))


def q_values(at: Array, z: Array, side: Side) -> Array:
    """The least level at which the step-up rule on z would take in `at`: the least Fdr of any cut-off that includes
    it."""
    turned = statistics(z, side)
    order = np.argsort(turned)
    least = np.append(1.0, np.minimum.accumulate(tail_fdr(z[order], z, side)))
    asked = np.argsort(statistics(at, side))  # a search in order stays in the cache
    included = np.searchsorted(turned[order], statistics(at[asked], side), side="right")
    found = np.empty(at.size)
    found[asked] = np.minimum(least[included], tail_fdr(at[asked], z, side))
    return found


def storey_null_share(z: Array, side: Side) -> Array:
    """Storey's estimate from the p-values above 1/2, along the last axis. The added 1 keeps the rule's control
    exact."""
    median = critical_values(1, 0.5, side)[0]
    return np.asarray(np.minimum(2 * (1 + (statistics(z, side) < median).sum(axis=-1)) / z.shape[-1], 1.0))


def t_to_z(t: Array, df: Array | float) -> Array:
    """The z with the same tail probability. It works from the log of the smaller tail, so that z stays finite."""
    size = np.abs(t)
    with np.errstate(all="ignore"):
        log_tail = np.log(scipy.special.stdtr(df, -size))
        log_density = -scipy.special.betaln(0.5, df / 2) - 0.5 * np.log(df) - (df + 1) / 2 * np.log1p(size**2 / df)
        far = (
            log_density + np.log((df + size**2) / (df * size)) - df / ((df + 2) * size**2)
        )  # where the tail underflows
    return np.asarray(np.sign(t) * np.abs(scipy.special.ndtri_exp(np.where(log_tail < -680, far, log_tail))))
