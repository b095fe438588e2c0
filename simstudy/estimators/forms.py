"""The forms of rule that a sweep can score in one compiled pass. A rule that has one is defined by it."""

import math
from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array


class Capped(NamedTuple):
    """g = min(constant / S, cap) + offset."""

    constant: float = 0.0
    cap: float = math.inf
    offset: float = 0.0

    def shrinkage(self, s: Array) -> Array:
        return self._at(s, wants_decay=False)

    def decay(self, s: Array) -> Array:
        """Give -S g'(S)."""
        return self._at(s, wants_decay=True)

    def _at(self, s: Array, wants_decay: bool) -> Array:
        values = np.require(s, np.float64, ["C", "W"]).reshape(-1)
        return kernels.sums.capped(values, float(self.constant), self.cap, float(self.offset), wants_decay).reshape(
            np.shape(s)
        )


class SphericalForm(NamedTuple):
    centre: float  # along the unit diagonal
    shrunk: float  # 1 if that direction shrinks too, and 0 if the centre is the whole diagonal
    dimension: int
    g: Capped


class ThresholdForm(NamedTuple):
    """Within t of zero, `inner` times x is taken off x. Beyond, `outer` times t is."""

    t: float
    inner: float
    outer: float


Form = SphericalForm | ThresholdForm
