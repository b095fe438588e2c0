"""Noise that follows Student's t, as a mixture of normals; and the density that is kept for outliers."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array

NORMAL_DF = 300.0  # from which t noise is taken to be normal
_NODES = np.arange(-7.0, 3.0)[:, None]  # of the log of a precision, in steps
_SURE_OUTLIER = 0.01  # the chance that noise alone puts any row so far out
_ROWS_FAR_OUT = 0.02


def as_normals(se: Array, df: Array) -> tuple[Array, Array]:
    """Give the sds and the chances of the normals whose mixture is se times t on df. Each has a row for each normal.

    The precision of t is a gamma variable, and the trapezoid rule in its log is good to about one per cent.
    """
    if df.min() >= NORMAL_DF:
        return np.array(se[None]), np.ones((1, se.size))
    df = np.minimum(df, 1e6)
    logs = _NODES * 1.9 / np.sqrt(df + 0.8)
    chances = np.exp(df / 2 * (logs - np.expm1(logs)))
    return se * np.exp(-logs / 2), chances / chances.sum(axis=0)


def normals_in(df: Array) -> int:
    return 1 if df.min() >= NORMAL_DF else _NODES.size


class Outliers(NamedTuple):
    """A density that every prior has beside its components. It is flat near each row, whose posterior it leaves raw."""

    expected: float  # rows from it, in a range of one spread of the data
    rows: int
    centre: float = 0.0
    spread: float = 1.0

    def density(self, x: Array, se: Array) -> Array:
        """Give it at each row.

        It fades for a row that is vaguer than the data are spread, or else that row's own noise would outweigh the
        prior. But it does not for one that lies farther out than noise could put any row of the table.
        """
        scale = np.hypot(se, self.spread)
        near = self.expected / self.spread * np.minimum(self.spread / se, 1.0) ** 2
        beyond = ((x - self.centre) / scale) ** 2 - 2 * math.log(self.rows / _SURE_OUTLIER)
        far = _ROWS_FAR_OUT / scale * np.clip(1 + beyond / 3, 0.0, 1.0) ** 2
        return np.asarray((near + far) / self.rows)
