"""Rules that treat each coordinate by whether it passes a threshold."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes import fdr
from simstudy.errors import InputError
from simstudy.estimators.base import DIVERGENCE, Estimator, Fit, TuningPath
from simstudy.estimators.draws import Draws
from simstudy.estimators.forms import Form, ThresholdForm
from simstudy.estimators.setting import Setting
from simstudy.items import AnyCase, NonNegative, Rate, number_or

Threshold = Annotated[float | str, number_or("universal", least=0)]


def in_sigmas(threshold: float | str, n: int) -> float:
    """The universal threshold is sqrt(2 log n)."""
    return math.sqrt(2 * math.log(n)) if threshold == "universal" else float(threshold)


class Cut(NamedTuple):
    """The arguments of `kernels.threshold`."""

    thresholds: Array
    sds: Array | None
    inner: float
    outer: float

    @classmethod
    def of(cls, sigmas: Array | float, sigma: Array, inner: float, outer: float) -> "Cut":
        """For a threshold of so many sigmas: one number, or one for each row."""
        if sigma.shape[1] == 1:
            return cls(sigmas * sigma[:, 0], None, inner, outer)
        typical = np.sqrt(np.mean(sigma**2, axis=1))
        return cls(sigmas * typical, sigma / typical, inner, outer)

    def apply(self, x: Array) -> tuple[Array, Array]:
        divergence = np.empty(len(x))
        kernels.threshold.apply(x, *self, x, divergence)
        return x, divergence


class Thresholding(Estimator):
    compiled = True

    def cost(self, n: int) -> float:
        return 2.0 * n

    @property
    def is_selective(self) -> bool:
        return True


class FixedThreshold(Thresholding):
    """A threshold that does not depend on the data."""

    unequal_variances = True

    def cut(self, n: int, sigma: Array) -> Cut:
        raise NotImplementedError

    def form(self, n: int, sigma: float) -> Form | None:
        cut = self.cut(n, np.array([[sigma]]))
        return ThresholdForm(float(cut.thresholds[0]), cut.inner, cut.outer)

    def fit(self, x: Array, sigma: Array) -> Fit:
        cut = self.cut(x.shape[1], sigma)
        estimate, divergence = cut.apply(x)
        return Fit(estimate, divergence if cut.inner == cut.outer else None)

    def shortcut(self, draws: Draws, out: Array) -> Fit | None:
        cut = self.cut(draws.n, draws.sigma)
        assert draws.layout is not None
        mu, z, interleaved = draws.layout
        kernels.threshold.score(mu, z, interleaved, *cut, out)
        if cut.inner != cut.outer:
            out[DIVERGENCE] = np.nan
        return None

    def cost(self, n: int) -> float:
        return 0.2 * n + 4


class SoftThreshold(FixedThreshold):
    """Move each value toward zero by `threshold` sigmas, stopping at zero. `universal` is sqrt(2 log n)."""

    key = "soft_threshold"
    words = "Soft threshold"
    threshold: Threshold = "universal"

    def cut(self, n: int, sigma: Array) -> Cut:
        return Cut.of(in_sigmas(self.threshold, n), sigma, 1.0, 1.0)


class HardThreshold(FixedThreshold):
    """Keep the values beyond `threshold` sigmas, and set the rest to zero. It jumps, so it has no SURE."""

    key = "hard_threshold"
    words = "Hard threshold"
    threshold: Threshold = "universal"

    def cut(self, n: int, sigma: Array) -> Cut:
        return Cut.of(in_sigmas(self.threshold, n), sigma, 1.0, 0.0)

    def jump(self, n: int) -> float:
        return in_sigmas(self.threshold, n)


class LimitedTranslation(FixedThreshold):
    """Efron and Morris's rule: the Bayes estimate under N(0, variance), but never more than `limit` sigmas from x."""

    key = "limited_translation"
    words = "Limited translation"
    unequal_variances = False
    binds_sigma = True
    variance: NonNegative = 1.0
    limit: NonNegative = 1.0

    def bind(self, setting: Setting) -> Estimator:
        if setting.variance_df:
            raise InputError("it needs a known sigma")
        return self

    def cut(self, n: int, sigma: Array) -> Cut:
        shrinkage = 1 / (1 + self.variance / float(sigma[0, 0]) ** 2)
        return Cut.of(self.limit / shrinkage, sigma, shrinkage, shrinkage)

    @property
    def is_selective(self) -> bool:
        return False


class SureSoft(Thresholding):
    """The soft threshold that minimises SURE, between 0 and sqrt(2 log n) sigmas. The choice jumps, so it has no
    SURE."""

    key = "sure_soft"
    words = "Soft threshold, tuned by SURE"

    def choose(self, x: Array, sigma: Array) -> Array:
        thresholds = np.zeros(len(x))
        search = kernels.threshold.minimise_sure if x.shape[1] > 80 else kernels.threshold.minimise_sure_directly
        search(x, sigma[:, 0].copy(), in_sigmas("universal", x.shape[1]), thresholds)
        return thresholds

    def fit(self, x: Array, sigma: Array) -> Fit:
        thresholds = self.choose(x, sigma)
        estimate, divergence = Cut(thresholds, None, 1.0, 1.0).apply(x)
        return Fit(estimate, parameter=thresholds / sigma[:, 0], fixed_divergence=divergence)

    def path(self, setting: Setting) -> TuningPath | None:
        return TuningPath(
            "threshold", lambda t: SoftThreshold(threshold=t), np.linspace(0, in_sigmas("universal", setting.n), 41)
        )


class SureHybrid(SureSoft):
    """Donoho and Johnstone's SureShrink: the universal threshold if the data look sparse, else `sure_soft`."""

    key = "sure_hybrid"
    words = "SureShrink"

    def switch(self, n: int) -> float:
        return math.sqrt(n + math.sqrt(n) * math.log2(n) ** 1.5)

    def choose(self, x: Array, sigma: Array) -> Array:
        n = x.shape[1]
        squares = np.empty(len(x))
        sds = np.broadcast_to(sigma, (len(x), 1))
        kernels.sums.squared_lengths(x, squares)
        dense = squares > (self.switch(n) * sds[:, 0]) ** 2
        thresholds = in_sigmas("universal", n) * sds[:, 0]
        thresholds[dense] = super().choose(x if dense.all() else x[dense], sds[dense])
        return thresholds


class FdrThreshold(Thresholding):
    """Keep the discoveries of Benjamini and Hochberg's rule at level q / null_share, and set the rest to zero.

    `null_share` is a number, or `estimate` for Storey's estimate.
    """

    key = "fdr_threshold"
    words = "FDR threshold"
    unequal_variances = True
    q: Rate = 0.1
    side: Annotated[fdr.Side, AnyCase] = "both"
    null_share: Annotated[float | str, number_or("estimate")] = 1.0

    def check(self) -> None:
        if isinstance(self.null_share, float) and not 0 < self.null_share <= 1:
            raise InputError("must be above 0 and at most 1", ("null_share",))

    def jump(self, n: int) -> float:
        return max(float(fdr.critical_values(1, self.q / n, self.side)[0]), 0.0)

    def fit(self, x: Array, sigma: Array) -> Fit:
        z = x if (sigma == 1).all() else x / sigma
        statistics = fdr.statistics(z, self.side)
        if isinstance(self.null_share, str):
            cuts = self._storey_cuts(statistics, fdr.storey_null_share(z, self.side))
        else:
            cuts = np.empty(len(x))
            critical = fdr.critical_values(x.shape[1], self.q / self.null_share, self.side)
            kernels.threshold.step_up(statistics, critical, cuts)
        x *= statistics >= cuts[:, None]
        return Fit(x)

    def _storey_cuts(self, statistics: Array, shares: Array) -> Array:
        """Give each row's cut at its own null share. Storey's rule rejects no p-value that went into its estimate."""
        median = fdr.critical_values(1, 0.5, self.side)
        cuts = np.empty(len(statistics))
        for share in np.unique(shares):
            rows = shares == share
            critical = np.maximum(fdr.critical_values(statistics.shape[1], self.q / share, self.side), median)
            found = np.empty(rows.sum())
            kernels.threshold.step_up(statistics[rows], critical, found)
            cuts[rows] = found
        return cuts
