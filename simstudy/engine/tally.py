"""What is kept of a run of repetitions. Its size does not grow with their number, and two that are adjacent merge."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.engine.moments import CoMoments
from simstudy.engine.probes import Probe
from simstudy.engine.spots import Spot
from simstudy.engine.tails import Extremes, largest
from simstudy.measures.base import Growth

MESSAGES = 5  # failures are kept with their messages, for each quantity
Part = TypeVar("Part")


class Failures(NamedTuple):
    """The repetitions in which an estimator, or a measure of it, had no value."""

    number: int
    first: list[tuple[int, str]]  # the repetition, and what went wrong

    @classmethod
    def of(cls, causes: dict[int, str]) -> "Failures":
        return cls(len(causes), list(islice(causes.items(), MESSAGES)))

    def then(self, later: "Failures") -> "Failures":
        return Failures(self.number + later.number, (self.first + later.first)[:MESSAGES])


@dataclass(frozen=True)
class Tally:
    """Estimators are numbered in the order of the study, and quantities in that of the plan."""

    moments: Array  # a row for each quantity: count, mean, sums of squared and of cubed deviations
    fallbacks: Array  # a count for each estimator
    worst: Array  # a row for each estimator: its greatest loss, and that repetition
    joint: Array  # for the variables of the plan's Joint: a row of means, and then their sums of products about those
    tails: dict[int, Array] = field(default_factory=dict)  # by estimator: the largest squared errors, in rising order
    groups: dict[int, Array] = field(default_factory=dict)  # by estimator: see OfErrors.sums
    probes: dict[int, Probe] = field(default_factory=dict)  # by estimator; made with the first unit
    failures: dict[int, Failures] = field(default_factory=dict)  # by quantity; an estimator's own are its risk's
    comoments: dict[int, CoMoments] = field(default_factory=dict)  # by quantity
    extremes: dict[int, Extremes] = field(default_factory=dict)  # by quantity
    growths: dict[int, Growth] = field(default_factory=dict)  # by quantity; found with the first unit
    reads: dict[str, str] = field(default_factory=dict)  # files that users' code has read, and their digests
    spots: tuple[Spot, ...] = ()  # of its first and its last unit, if it has users' code
    unrepeatable: frozenset[str] = frozenset()  # of one unit: the estimators that at once gave other figures
    is_whole: bool = True  # it ends between two units, so a run can go on from it

    @property
    def repetitions(self) -> int:
        return int(self.moments[0, 0])

    @property
    def is_sound(self) -> bool:
        """Whether nothing failed in it. A failure may have been a passing one, so it is never stored."""
        return not self.failures and not any(probe.mixes_rows for probe in self.probes.values())

    def then(self, later: "Tally") -> "Tally":
        """Merge with the tally of the repetitions that come next."""
        changed = {path: "changed" for path, digest in later.reads.items() if self.reads.get(path, digest) != digest}
        return Tally(
            moments=kernels.moments.merge(self.moments, later.moments),
            fallbacks=self.fallbacks + later.fallbacks,
            worst=kernels.moments.greater_rows(self.worst, later.worst),
            joint=kernels.moments.merge_products(self.joint, later.joint, self.moments[0, 0], later.moments[0, 0]),
            tails=_in_both(self.tails, later.tails, lambda *values: largest(np.concatenate(values))),
            groups=_in_both(self.groups, later.groups, np.add),
            probes=self.probes,
            failures=self.failures | later.failures | _in_both(self.failures, later.failures, Failures.then),
            comoments=_in_both(self.comoments, later.comoments, CoMoments.then),
            extremes=_in_both(self.extremes, later.extremes, Extremes.then),
            growths=self.growths,
            reads=self.reads | later.reads | changed,
            spots=self.spots[:1] + later.spots[-1:],
            is_whole=later.is_whole,
        )


def _in_both(first: dict[int, Part], second: dict[int, Part], merge: Callable[[Part, Part], Part]) -> dict[int, Part]:
    if not first:  # as is usual. A cluster's driver spends most of its time in merging
        return first
    return {key: merge(part, second[key]) for key, part in first.items() if key in second}
