"""What theory expects of a scenario, beside what was simulated."""

import math
from collections.abc import Iterator
from functools import cached_property

from simstudy.engine import tails, unseen
from simstudy.engine.expected import Expected
from simstudy.engine.moments import Estimate
from simstudy.engine.plan import Plan, Quantity
from simstudy.engine.poles import Pole
from simstudy.engine.probes import NOTHING
from simstudy.engine.tails import Tail
from simstudy.engine.tally import FAILURES, Tally
from simstudy.engine.track import Track
from simstudy.engine.unseen import Rarities
from simstudy.study.scenario import Scenario
from simstudy.theory.model import Levels, Spread


class Outcome:
    """One scenario. It keeps no plan or model, since they can hold vectors of length n."""

    def __init__(self, plan: Plan, inputs: str | None) -> None:
        self.track = Track(plan.job, inputs, plan.cost, plan.is_compiled)
        self.scenario: Scenario = plan.job.scenario
        self.method = plan.sampler.method
        self.sampled_poles = plan.sampler.poles
        self.variance = plan.model.variance
        self.scale = plan.model.n * self.variance  # of a loss
        self.facts = plan.model.facts
        self.mle_risk = self.scale if self.facts.has_sds else None
        self.controls = plan.controls
        self.expected = {name: Expected.of(plan, position, name) for position, name in enumerate(plan.rules)}
        self.rows: dict[Quantity, int] = plan.moment_rows
        self.unsound: frozenset[str] = frozenset()  # the estimators found, in any scenario, to mix rows or not repeat
        self._evidence: dict[str, Evidence] = {}

    @property
    def tally(self) -> Tally:
        assert self.track.tally is not None
        return self.track.tally

    @cached_property
    def spread_of_prior(self) -> Spread:
        return self.scenario.model().spread_of_prior

    def distrust(self, unsound: frozenset[str]) -> None:
        """Give no figures for these estimators. The fault is in their code, whichever scenario showed it."""
        if unsound != self.unsound:
            self.unsound = unsound
            self._evidence.clear()

    def of(self, name: str) -> "Evidence":
        """Give what the repetitions so far say of this estimator."""
        if name not in self._evidence or self._evidence[name].tally is not self.tally:
            self._evidence[name] = Evidence(self, name)
        return self._evidence[name]


class Evidence:
    """One estimator in one scenario."""

    def __init__(self, outcome: Outcome, name: str) -> None:
        self.outcome = outcome
        self.name = name
        self.tally = outcome.tally
        self.expected = outcome.expected[name]
        self.probe = self.tally.probes.get(self.expected.position) or NOTHING
        self.failures = int(self.tally.events[self.expected.position, FAILURES])
        self.is_unsound = self.probe.mixes_rows or name in outcome.unsound
        self.is_void = bool(self.failures) or self.is_unsound  # none of its figures means anything
        self.is_linear = self.expected.is_linear or self.probe.is_trivial
        self.tail = self._tail()
        self.rarities = self._rarities()

    @property
    def exact_risk(self) -> float | None:
        """The exact risk, which may be infinite. None if it is not known."""
        if self.is_unsound:
            return None
        return self.expected.risk if self.tail.has_mean else math.inf

    def get(self, what: str) -> Estimate | None:
        """Give a plain mean. None if it was not measured, or the estimator failed or has no divergence."""
        row = self.outcome.rows.get((self.name, what))
        if row is None or self.is_void:
            return None
        count, mean, squares, cubes = self.tally.moments[row].tolist()
        return Estimate.of(count, mean, squares, cubes) if math.isfinite(mean) else None

    def controlled(self, what: str, with_sure: bool = False) -> Estimate | None:
        """Give the mean with control variates. None if it has none, or they do not help."""
        if not self.tally.comoments:
            return None
        if what == "gain":  # the MLE's loss is one of the controls
            risk = self.controlled("risk")
            found = risk.taken_from(self.outcome.scale) if risk else None
        else:
            found = self._regressed(what, with_sure)
        plain = self.get(what)
        return found if found and plain and found.se < plain.se else None

    def _regressed(self, what: str, with_sure: bool) -> Estimate | None:
        comoments = self.tally.comoments.get(self.outcome.rows.get((self.name, what), -1))
        if comoments is None:
            return None
        return comoments.controlled(comoments.controls if with_sure else len(self.outcome.controls))

    def _rarities(self) -> Rarities:
        rarities = self.expected.rarities
        if self.probe.jump:
            rarities = rarities.with_those_of(Rarities(jump=self.probe.jump))
        if not self.probe.squares:
            return rarities
        outcome = self.outcome
        unmet = unseen.unmet_risk(outcome.spread_of_prior, self.probe, outcome.scenario.n, self.tally.repetitions)
        return rarities._replace(prior=unmet / outcome.variance)

    def _tail(self) -> Tail:
        """Give the heaviest tail that is known; or, if that has a variance, one that the sample shows."""
        known = min(self._known_tails())
        if not known.has_mean and self.expected.risk is not None and self.expected.risk < math.inf:
            return known._replace(order=tails.LEAST_FINITE)  # a probe does not overrule a formula
        values = self.tally.tails.get(self.expected.position)
        if values is None or not known.has_variance:
            return known
        return min(known, tails.watched_tail(values, self.tally.repetitions, self.outcome.scale))

    def _known_tails(self) -> Iterator[Tail]:
        outcome = self.outcome
        yield Tail(outcome.facts.tail_index / 2, "under noise with so heavy a tail")
        if self.probe.growth:
            order = outcome.scenario.truth.item.tail_index / (2 * self.probe.growth)
            yield Tail(order, "under a prior with so heavy a tail, since the rule's bias grows with the mean")
        for pole in (*self.expected.poles, *self.probe.poles):
            yield self._tail_near(pole)
        if self.expected.risk == math.inf:
            yield Tail(1.0, "under this model")

    def _tail_near(self, pole: Pole) -> Tail:
        order = pole.dimensions / pole.power
        if order <= 1:
            return Tail(order, "because the rule has a pole: its estimate is unbounded near some x")
        if order > 3 or pole.centre in self.outcome.sampled_poles:
            return Tail()
        model = self.outcome.scenario.model()
        if pole.centre is None or not model.is_spherical:
            return Tail(order, "near the rule's pole. Sampling cures only a central one, under plain normal noise")
        reach = 2 * math.log(100 * self.tally.repetitions) * model.variance
        if isinstance(model.truth, Levels) and model.squared_distance(pole.centre) > reach:
            return Tail()
        return Tail(order, tails.WATCHED)
