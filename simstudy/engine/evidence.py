"""What the repetitions of one scenario say of one estimator."""

import math
from typing import TYPE_CHECKING

from simstudy.engine import gauges
from simstudy.engine.moments import FEWEST, RESOLUTION, Estimate
from simstudy.engine.probes import NOTHING
from simstudy.engine.quantities import Score, What
from simstudy.engine.tally import Failures
from simstudy.engine.unseen import Gauge

if TYPE_CHECKING:
    from simstudy.engine.outcome import Outcome


class Evidence:
    def __init__(self, outcome: "Outcome", name: str) -> None:
        self.outcome = outcome
        self.name = name
        self.tally = outcome.tally
        self.repetitions = self.tally.repetitions
        self.expected = outcome.expected[name]
        self.probe = self.tally.probes.get(self.expected.position) or NOTHING
        self.failures = self.failures_of(Score.RISK)
        self.is_unsound = self.probe.mixes_rows or name in outcome.unsound
        self.is_void = self.failures is not None or self.is_unsound  # none of its figures means anything
        self.is_linear = self.expected.is_linear or self.probe.is_trivial
        self.rarities = gauges.rarities_of(self)
        self.squared_tail = gauges.squared_tail(self)
        self._samples: dict[What, Estimate | None] = {}
        self._gauges: dict[What, Gauge] = {}
        self.tail = self.gauge(Score.RISK).tail  # of the loss

    @property
    def exact_risk(self) -> float | None:
        """The exact risk, which may be infinite. None if it is not known."""
        if self.is_unsound:
            return None
        return self.expected.risk if self.tail.has_mean else math.inf

    def row_of(self, what: What) -> int:
        """Give a quantity's place in the tally, or -1 if it was not measured."""
        return self.outcome.rows.get((self.name, what), -1)

    def failures_of(self, what: What) -> Failures | None:
        return self.tally.failures.get(self.row_of(what))

    def gauge(self, what: What) -> Gauge:
        if what not in self._gauges:
            self._gauges[what] = gauges.gauge_of(self, what)
        return self._gauges[what]

    def get(self, what: What) -> Estimate | None:
        """Give a plain mean. None if it was not measured, or the estimator failed or has no divergence."""
        if what not in self._samples:
            self._samples[what] = self._sample_in(self.row_of(what))
        return self._samples[what]

    def _sample_in(self, row: int) -> Estimate | None:
        if row < 0 or self.is_void:
            return None
        count, mean, squares, cubes = self.tally.moments[row].tolist()
        return Estimate.of(count, mean, squares, cubes) if math.isfinite(mean) else None

    def controlled(self, what: What, with_own: bool = False) -> Estimate | None:
        """Give the mean with control variates. None if it has none, or they do not help."""
        if with_own and what is Score.RISK and (reduced := self._reduced()):
            return reduced
        if not self.tally.comoments:
            return None
        if what is Score.GAIN:
            risk = self.controlled(Score.RISK)
            baseline = self.outcome.mle_risk
            found = risk.taken_from(baseline) if risk and baseline is not None else None
        else:
            found = self._regressed(what, with_own)
        plain = self.get(what)
        return found if found and plain and found.se < plain.se else None

    def _reduced(self) -> Estimate | None:
        """Give the mean of the reduced loss, if there is one. What it leaves may be only rounding."""
        reduced = self.get(Score.REDUCED)
        plain = self.get(Score.RISK)
        if reduced is None or plain is None or reduced.repetitions < FEWEST or not reduced.se < plain.se:
            return None
        least = math.sqrt(RESOLUTION) * plain.se
        if reduced.se > least:
            return reduced._replace(is_reduced=True)
        return reduced._replace(se=least, skew=0.0, is_explained=True, is_reduced=True)

    def _regressed(self, what: What, with_own: bool) -> Estimate | None:
        comoments = self.tally.comoments.get(self.row_of(what))
        if comoments is None:
            return None
        return comoments.controlled(comoments.controls if with_own else len(self.outcome.controls))
