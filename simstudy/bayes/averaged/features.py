"""What an effect may depend on: its standard error, and a user's covariates."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array, Places

_MOST = 2.5  # the size at which a feature that scales the effects is clipped
_WIDEST = 7.0  # the most that the log of se over its median is let be


class Traits(NamedTuple):
    """What is known of some rows, beside their values."""

    se: Array  # the scale of the noise, which is t on `df`. A fit that knows only normal noise is given a wider one
    covariates: Array  # a row for each
    df: Array

    @classmethod
    def of(cls, se: Array, covariates: Array | None = None, df: Array | None = None) -> "Traits":
        """By default there are no covariates, and the noise is normal."""
        none = np.empty((0, se.size))
        return cls(se, none if covariates is None else covariates, np.full(se.size, np.inf) if df is None else df)

    def pick(self, rows: Places) -> "Traits":
        return Traits(self.se[rows], self.covariates[:, rows], self.df[rows])


@dataclass(frozen=True)
class Features:
    """Turns traits into features: first those that shift the effects, and then those that scale them."""

    usual_se: float
    se_range: tuple[float, float]  # beyond those of the data, no trend is carried on
    spread_of_se: float  # the sd of its log
    uses_se: bool = False
    centres: Array = field(default_factory=lambda: np.empty(0))  # of the covariates
    spreads: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, traits: Traits) -> "Features":
        usual = float(np.median(traits.se))
        logs = np.clip(np.log(traits.se / usual), -_WIDEST, _WIDEST)
        spreads = traits.covariates.std(axis=1)
        return cls(
            usual_se=usual,
            se_range=(float(traits.se.min()), float(traits.se.max())),
            spread_of_se=float(logs.std()),
            centres=traits.covariates.mean(axis=1),
            spreads=np.where(spreads > 0, spreads, np.inf),
        )

    def with_se(self) -> "Features":
        return replace(self, uses_se=True)

    @property
    def shifters(self) -> int:
        return self.centres.size + 2 * self.uses_se

    def __call__(self, traits: Traits) -> Array:
        """Give a row for each feature. A standard error of 0 or infinity says nothing, and counts as the usual one."""
        shifters = list((traits.covariates[: self.centres.size] - self.centres[:, None]) / self.spreads[:, None])
        # Together they may scale the effects as much as one may. More freedom would make some intervals too short.
        scalers = [np.clip(values, -_MOST, _MOST) / len(shifters) for values in shifters]
        if self.uses_se:
            se = np.where((traits.se > 0) & (traits.se < np.inf), traits.se, self.usual_se)
            most = min(max(4 * self.spread_of_se, _MOST), _WIDEST)
            logs = np.clip(np.log(np.clip(se, *self.se_range) / self.usual_se), -most, most)
            shifters += [logs, np.expm1(logs) / 2]  # a trend may be straight in log se, or in se itself
            scalers.append(logs)
        return np.array(shifters + scalers).reshape(-1, traits.se.size)
