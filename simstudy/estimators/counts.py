"""Rules for Poisson counts."""

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit
from simstudy.estimators.setting import Setting
from simstudy.items import NonNegative

_LARGEST = 2.0**40  # count: with its row's number, it must fit in a whole number of 64 bits


class OfCounts(Estimator):
    unequal_variances = True  # it never looks at sigma
    needs_sigma = False
    takes_any_sigma = True

    def estimate(self, counts: Array) -> Array:
        raise NotImplementedError

    def bind(self, setting: Setting) -> Estimator:
        if not setting.may_be_counts:
            raise InputError("it needs counts: use `noise: poisson`, or a model that draws them as x")
        return self

    def fit(self, x: Array, sigma: Array) -> Fit:
        is_wrong = np.any((x != np.floor(x)) | (x < 0) | (x > _LARGEST), axis=1)
        x[is_wrong] = 0.0
        fit = Fit(self.estimate(x))
        fit.fail(dict.fromkeys(np.flatnonzero(is_wrong).tolist(), "x must be counts: whole numbers, 0 or more"))
        return fit


class ClevensonZidek(OfCounts):
    """x Z / (Z + constant), where Z is the sum of the counts. By default the constant is n - 1.

    From n = 2 it dominates the MLE under the `normalised` loss (Clevenson and Zidek, 1975).
    """

    key = "clevenson_zidek"
    words = "Clevenson\N{EN DASH}Zidek"
    compiled = True
    constant: NonNegative | None = None

    def estimate(self, counts: Array) -> Array:
        constant = counts.shape[1] - 1 if self.constant is None else self.constant
        totals = np.einsum("ij->i", counts)
        counts *= (totals / np.maximum(totals + constant, 1.0))[:, None]  # a total under 1 is 0
        return counts


class Robbins(OfCounts):
    """Robbins' (1956) rule: (x + 1) N(x + 1) / N(x), where N(k) is the number of counts that equal k."""

    key = "robbins"
    words = "Robbins"
    compiled = True

    def estimate(self, counts: Array) -> Array:
        width = int(counts.max()) + 2
        places = counts.astype(np.int64) + width * np.arange(len(counts))[:, None]  # each row has a range of its own
        if width <= 4 * counts.shape[1]:
            numbers = np.bincount(places.ravel(), minlength=width * len(counts))
            return np.asarray((counts + 1) * numbers[places + 1] / numbers[places])
        seen, slots, numbers = np.unique(places.ravel(), return_inverse=True, return_counts=True)
        next_numbers = np.append(numbers[1:] * (np.diff(seen) == 1), 0)
        return np.asarray((counts + 1) * (next_numbers / numbers)[slots].reshape(counts.shape))

    def cost(self, n: int) -> float:
        return 40.0 * n
