"""A rank test of whether groups of values differ."""

import numpy as np

from simstudy.arrays import Array


def share_between(groups: Array) -> float:
    """Give the share of the variance of the values' ranks that lies between the rows. It is 0 if all are equal.

    Times one less than the number of values, it is Kruskal and Wallis's statistic.
    """
    ordered = np.sort(groups, axis=None)
    ranks = np.searchsorted(ordered, groups, "left") + np.searchsorted(ordered, groups, "right")
    return float(ranks.mean(axis=1).var() / ranks.var()) if ranks.var() else 0.0
