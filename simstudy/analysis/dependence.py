"""Whether the effects depend on their standard errors, or on a covariate."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from simstudy.analysis.covariates import Term
from simstudy.arrays import Array
from simstudy.bayes.averaged.features import Traits
from simstudy.bayes.averaged.fit import Averaging

SE = "se"  # what a dependence is on, if not on a covariate
_SURE = 0.975  # the share of the draws that must agree on a direction
_LEAST_SHIFT = 0.1  # in spreads of the data
_LEAST_FACTOR = 1.2


class Dependence(NamedTuple):
    """From where a trait is `low` to where it is `high`, the effects shift, or their spread is multiplied."""

    on: str
    is_covariate: bool
    low: float | str
    high: float | str
    aspect: Literal["mean", "spread"]
    change: float


class _Contrast(NamedTuple):
    on: str
    is_covariate: bool
    low: float | str
    high: float | str
    traits: Traits  # of two rows that differ in nothing else

    def found(self, aspect: Literal["mean", "spread"], change: float) -> Dependence:
        return Dependence(self.on, self.is_covariate, self.low, self.high, aspect, change)


def dependences(averaging: Averaging, terms: list[Term]) -> Iterator[Dependence]:
    """List those that are both sure and large enough to matter."""
    for contrast in _contrasts(averaging, terms):
        shifts, scales = averaging.all_sparse.tilts(contrast.traits)
        rises = shifts[:, 1] - shifts[:, 0]
        if _is_clear(rises, _LEAST_SHIFT * averaging.units.spread):
            yield contrast.found("mean", float(np.median(rises)))
        growths = np.log(scales[:, 1] / scales[:, 0])
        if _is_clear(growths, math.log(_LEAST_FACTOR)):
            yield contrast.found("spread", math.exp(np.median(growths)))


def _is_clear(changes: Array, least: float) -> bool:
    middle = float(np.median(changes))
    return abs(middle) > least and bool(np.mean(changes * np.sign(middle) > 0) >= _SURE)


def _contrasts(averaging: Averaging, terms: list[Term]) -> Iterator[_Contrast]:
    se, covariates, _ = averaging.traits
    usual = Traits.of(np.full(2, np.median(se)), covariates.mean(axis=1, keepdims=True) + np.zeros(2))
    if averaging.all_sparse.features.uses_se:
        low, high = _ends(se)
        yield _Contrast(SE, False, low, high, usual._replace(se=np.array([low, high])))
    for row, term in enumerate(terms if averaging.uses_covariates else []):
        values = usual.covariates.copy()
        values[row] = _ends(covariates[row]) if term.level is None else (0.0, 1.0)
        ends = (term.baseline, term.level) if term.level and term.baseline else tuple(values[row].tolist())
        yield _Contrast(term.name, True, ends[0], ends[1], usual._replace(covariates=values))


def _ends(values: Array) -> tuple[float, float]:
    """Give a low and a high value that both occur."""
    low, high = np.quantile(values, [0.1, 0.9], method="nearest").tolist()
    return (low, high) if low < high else (float(values.min()), float(values.max()))
