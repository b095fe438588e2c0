"""Whether one spherical rule dominates another, if that can be proved or refuted."""

import threading
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from flint import ctx

from simstudy.estimators.spherical import Spherical
from simstudy.worst.prover.argument import argument
from simstudy.worst.prover.rational import UnprovedError
from simstudy.worst.prover.rules import shrinkage_of
from simstudy.worst.prover.signs import Ground, decide
from simstudy.worst.prover.stein import Difference

_BITS = 256
_precision = threading.Lock()  # FLINT's is one setting for the whole process


class Conclusion(Enum):
    BETTER = auto()  # at every mean
    EQUAL = auto()  # at every mean
    WORSE = auto()  # at some


class Proof(NamedTuple):
    conclusion: Conclusion
    steps: list[str]
    excess: Callable[[float], float]  # in floats and over sigma^2, from the squared distance of the mean in sigmas


def prove(rules: dict[str, Spherical], dimension: int) -> Proof | None:
    """Hold the first of two bound rules against the second. They shrink so many directions toward one centre."""
    try:
        with _precision, ctx.workprec(_BITS):
            shrinkages = {name: shrinkage_of(rule, dimension) for name, rule in rules.items()}
            first, second = shrinkages.values()
            difference = Difference.of(first, second, dimension)
            decision = decide(difference)
            steps = argument(shrinkages, difference, decision)
    except (UnprovedError, OverflowError):
        return None
    conclusions = {Ground.ZERO: Conclusion.EQUAL, Ground.ENDS_POSITIVE: Conclusion.WORSE}
    return Proof(conclusions.get(decision.ground, Conclusion.BETTER), steps, difference.mean_at)
