"""What users' code gave in one unit of work, kept so that computing the unit again shows whether it still does."""

import platform
from dataclasses import dataclass
from functools import cache

import numpy as np

from simstudy.streams import key_of

UNREPEATABLE = (
    "gave other values when the same repetitions were computed again. Draw random numbers only from a parameter "
    "named `rng`, not from np.random or random, and keep no state between calls"
)
_HERE = 1e-12  # a library's sums may depend on where an array lies in memory
ELSEWHERE = 1e-6  # other processors round differently, perhaps in single precision


@cache
def _this_machine() -> str:
    return f"{key_of(platform.node()):x}"


@dataclass(frozen=True)
class Spot:
    start: int
    stop: int
    sums: dict[str, list[float]]  # by estimator: of its losses, and of its other scores and its measures
    draws: float  # a sum over the data, if a user's code drew them
    machine: str

    @classmethod
    def made_here(cls, start: int, stop: int, sums: dict[str, list[float]], draws: float) -> "Spot":
        return cls(start, stop, sums, draws, _this_machine())

    @property
    def unit(self) -> tuple[int, int]:
        return self.start, self.stop

    def loss_of(self, name: str) -> float:
        """Give the sum of one estimator's losses."""
        return self.sums[name][0]

    def differing(self, other: "Spot", to_the_bit: bool = False) -> set[str]:
        """Name the estimators whose sums differ, by more than rounding unless one machine is held to the bit."""
        share = ELSEWHERE if self.machine != other.machine else 0.0 if to_the_bit else _HERE
        if not _agree([self.draws], [other.draws], share):
            return set(self.sums)
        return {name for name, sums in self.sums.items() if not _agree(sums, other.sums[name], share)}


def _agree(first: list[float], second: list[float], share: float) -> bool:
    if first == second:
        return True
    size = np.abs(np.nan_to_num(first, posinf=0, neginf=0)).max()
    return bool(np.allclose(first, second, rtol=0, atol=share * size, equal_nan=True))
