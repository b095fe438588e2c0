"""Rules that read x as a matrix, row by row, and shrink its singular values."""

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit
from simstudy.estimators.regression import Penalised
from simstudy.estimators.setting import Setting
from simstudy.items import Count, Whole


class OfMatrix(Estimator):
    rows: Count | None = None

    @property
    def reads_layout(self) -> bool:
        return True

    def bind(self, setting: Setting) -> Estimator:
        rows = self.rows or setting.rows
        if rows is None:
            raise InputError("it needs the shape of the matrix: a `low_rank` mean, or the parameter `rows`")
        if setting.n % rows:
            raise InputError(f"n = {setting.n} values do not fill {rows} rows")
        return self.model_copy(update={"rows": rows})

    def shape(self, n: int) -> tuple[int, int]:
        return self.rows or 1, n // (self.rows or 1)

    def decompose(self, x: Array) -> tuple[Array, Array, Array]:
        return np.linalg.svd(x.reshape(-1, *self.shape(x.shape[1])), full_matrices=False)

    def cost(self, n: int) -> float:
        return 5000 + n * (100.0 + min(self.shape(n)))


class SingularValueThreshold(OfMatrix, Penalised):
    """Takes `penalty` off each singular value, stopping at zero. `rows` comes from a `low_rank` mean by default."""

    key = "singular_value_threshold"
    words = "Singular value threshold"

    def fit(self, x: Array, sigma: Array) -> Fit:
        left, values, right = self.decompose(x)
        constant, rate = _divergence_terms(values, abs(left.shape[1] - right.shape[2]))
        tuned = self.penalty == "sure"
        each = np.arange(len(x))
        penalties = _minimise_sure(values, constant, rate, sigma**2) if tuned else np.full(len(x), self.penalty)
        kept = np.count_nonzero(values > penalties[:, None], axis=1)
        divergence = constant[each, kept] - penalties * rate[each, kept]
        estimate = ((left * np.maximum(values - penalties[:, None], 0)[:, None]) @ right).reshape(x.shape)
        return Fit(estimate, parameter=penalties, fixed_divergence=divergence) if tuned else Fit(estimate, divergence)

    def grid(self, setting: Setting) -> Array:
        return np.asarray(setting.sds[0] * np.sqrt(self.shape(setting.n)).sum() * np.linspace(0, 1.5, 25))


def _divergence_terms(values: Array, oblong: int) -> tuple[Array, Array]:
    """With k singular values above the penalty, the divergence is constant[k] - penalty * rate[k].

    From Candes, Sing-Long and Trzasko (2013). `oblong` is the difference between the matrix's sides.
    """
    gaps = values[:, :, None] ** 2 - values[:, None, :] ** 2
    tied = np.abs(gaps) <= 1e-10 * values[:, :, None] ** 2  # a tied pair has the limit of its two terms' sum
    inverse = np.sum(1 / np.where(tied, np.inf, gaps), axis=2)
    ties = tied.sum(axis=2) - 1
    constant = 1 + oblong + 2 * values**2 * inverse + ties
    rate = (oblong + ties / 2) / np.where(values > 0, values, np.inf) + 2 * values * inverse
    return np.pad(constant.cumsum(axis=1), ((0, 0), (1, 0))), np.pad(rate.cumsum(axis=1), ((0, 0), (1, 0)))


def _minimise_sure(values: Array, constant: Array, rate: Array, variance: Array) -> Array:
    """Between two singular values, SURE is a parabola in the penalty."""
    kept = np.arange(values.shape[1] + 1)
    lower = np.pad(values, ((0, 0), (0, 1)))
    upper = np.pad(values, ((0, 0), (1, 0)), "edge")
    penalties = np.clip(variance * rate / np.maximum(kept, 1), lower, upper)
    sure = (
        kept * penalties**2
        + np.cumsum(lower[:, ::-1] ** 2, axis=1)[:, ::-1]
        + 2 * variance * (constant - penalties * rate)
    )
    return np.asarray(penalties[np.arange(len(values)), sure.argmin(axis=1)])


class ReducedRank(OfMatrix):
    """The nearest matrix of this rank. Its degrees of freedom are by covariance only."""

    key = "reduced_rank"
    words = "Reduced rank"
    needs_sigma = False
    rank: Whole

    def bind(self, setting: Setting) -> Estimator:
        bound = super().bind(setting)
        rows = self.rows or setting.rows or 1
        if self.rank > min(rows, setting.n // rows):
            raise InputError(f"a {rows} by {setting.n // rows} matrix cannot have rank {self.rank}")
        return bound

    def fit(self, x: Array, sigma: Array) -> Fit:
        left, values, right = self.decompose(x)
        return Fit(((left[:, :, : self.rank] * values[:, None, : self.rank]) @ right[:, : self.rank]).reshape(x.shape))
