"""Rank tests of whether groups of values differ."""

import numpy as np

from simstudy.arrays import Array


def share_between(groups: Array) -> float:
    """Give the share of the variance of the values' ranks that lies between the rows. It is 0 if all are equal.

    Times one less than the number of values, it is Kruskal and Wallis's statistic.
    """
    ranks = _ranks(groups)
    return float(ranks.mean(axis=1).var() / ranks.var()) if ranks.var() else 0.0


def rank_sum_score(first: Array, second: Array) -> float:
    """Give Wilcoxon's statistic for two samples, in its own standard deviations. It is 0 if all values are equal."""
    ranks = _ranks(np.concatenate([first, second]))
    variance = ranks.var() * second.size / (first.size * (ranks.size - 1))
    return float((ranks[: first.size].mean() - ranks.mean()) / np.sqrt(variance)) if variance else 0.0


def _ranks(values: Array) -> Array:
    """Rank the values among them all, with ties given their mean rank."""
    ordered = np.sort(values, axis=None)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2
