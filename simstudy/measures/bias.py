"""The two parts of the mean squared error at a fixed mu."""

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.base import OfErrors, Scored, Subject

GROUPS = 32  # repetitions are dealt into groups, for the jackknife
_SQUARES, _LOSS, _COUNT = -3, -2, -1  # the columns of a group that follow its n errors


class PartOfError(OfErrors):
    def applies(self, subject: Subject) -> bool:
        return subject.model.is_fixed

    def sums(self, scored: Scored, start: int) -> Array:
        """Sum in each group the weighted errors, their squared lengths, the weighted squared error, and 1."""
        draws = scored.draws
        weights = np.ones(draws.rows) if draws.weights is None else draws.weights
        errors = scored.errors
        sums = np.zeros((GROUPS, draws.n + 3))
        for row in range(min(GROUPS, draws.rows)):
            own = weights[row::GROUPS]
            squared_error = scored.squared_error[row::GROUPS]
            group = sums[(start + row) % GROUPS]
            group[:_SQUARES] = np.einsum("i,ij->j", own, errors[row::GROUPS])
            group[_SQUARES] = np.sum(own * own * squared_error)
            group[_LOSS] = np.sum(own * squared_error)
            group[_COUNT] = own.size
        return sums


class SquaredBias(PartOfError):
    """|E estimate - mu|^2, for a fixed mu."""

    key = "squared_bias"
    words = "Squared bias"

    def estimate(self, groups: Array) -> tuple[float, float]:
        biases, variances = _leaving_out_each(groups)
        # With no bias it has at least this sd, which the jackknife can miss by far in few dimensions.
        with np.errstate(all="ignore"):
            least = np.sqrt(2 / (groups.shape[1] - 3)) * variances[0] / groups[:, _COUNT].sum()
        return float(biases[0]), float(np.maximum(_jackknife_se(biases), least))


class Variance(PartOfError):
    """The mean squared error less the squared bias, as the column estimate_variance."""

    key = "variance"
    words = "Variance"

    @property
    def column(self) -> str:
        return "estimate_variance"  # a prior's parameter has the plain name

    def estimate(self, groups: Array) -> tuple[float, float]:
        _, variances = _leaving_out_each(groups)
        return float(variances[0]), _jackknife_se(variances)


def _leaving_out_each(groups: Array) -> tuple[Array, Array]:
    """Give unbiased estimates of the squared bias and of the variance: from all the groups, then without each in turn.

    The squared length of the mean error overstates the squared bias; the mean product of two different errors does not.
    """
    groups = groups[groups[:, _COUNT] > 0]
    total = groups.sum(axis=0)
    sums = np.vstack([total, total - groups])
    count = sums[:, _COUNT]
    with np.errstate(all="ignore"):
        biases = (np.sum(sums[:, :_SQUARES] ** 2, axis=1) - sums[:, _SQUARES]) / (count * (count - 1))
        return biases, sums[:, _LOSS] / count - biases


def _jackknife_se(estimates: Array) -> float:
    left_out = estimates[1:]
    with np.errstate(all="ignore"):
        return float(left_out.std() * np.sqrt(len(left_out) - 1))
