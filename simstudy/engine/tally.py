"""What is kept of a run of repetitions. Its size does not grow with their number, and two that are adjacent merge."""

from dataclasses import dataclass, field

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.engine.moments import CoMoments
from simstudy.engine.probes import Probe
from simstudy.engine.spots import Spot
from simstudy.engine.tails import largest

MESSAGES = 5  # failures are kept with their messages, for each estimator
FALLBACKS, FAILURES = 0, 1  # the columns of `events`


@dataclass(frozen=True)
class Tally:
    """Estimators are numbered in the order of the study."""

    moments: Array  # a row for each quantity of the plan: count, mean, sums of squared and of cubed deviations
    events: Array  # a row for each estimator: fallbacks, failures
    worst: Array  # a row for each estimator: its greatest loss, and that repetition
    tails: dict[int, Array] = field(default_factory=dict)  # the largest values of what is watched, in rising order
    groups: dict[int, Array] = field(default_factory=dict)  # see measures.bias.group_sums
    failures: dict[int, list[tuple[int, str]]] = field(default_factory=dict)  # the first: repetition, message
    comoments: dict[int, CoMoments] = field(default_factory=dict)  # by the row of the quantity
    probes: dict[int, Probe] = field(default_factory=dict)  # made with the first unit
    reads: dict[str, str] = field(default_factory=dict)  # files that users' code has read, and their digests
    spots: tuple[Spot, ...] = ()  # of its first and its last unit, if it has users' code
    unrepeatable: frozenset[str] = frozenset()  # of one unit: the estimators that at once gave other estimates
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
        failures = {
            k: (self.failures.get(k, []) + later.failures.get(k, []))[:MESSAGES] for k in self.failures | later.failures
        }
        changed = {path: "changed" for path, digest in later.reads.items() if self.reads.get(path, digest) != digest}
        return Tally(
            moments=kernels.moments.merge(self.moments, later.moments),
            events=self.events + later.events,
            worst=np.where(later.worst[:, :1] > self.worst[:, :1], later.worst, self.worst),
            tails={k: largest(np.concatenate([values, later.tails[k]])) for k, values in self.tails.items()},
            groups={k: sums + later.groups[k] for k, sums in self.groups.items()},
            failures=failures,
            comoments={k: own.then(later.comoments[k]) for k, own in self.comoments.items() if k in later.comoments},
            probes=self.probes,
            reads=self.reads | later.reads | changed,
            spots=self.spots[:1] + later.spots[-1:],
            is_whole=later.is_whole,
        )
