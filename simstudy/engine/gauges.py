"""The tail and the rare events of each quantity, from what is known of the rule, the model and the measure."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from simstudy.engine import tails, unseen
from simstudy.engine.poles import Pole
from simstudy.engine.quantities import Column, Over, Score, What
from simstudy.engine.tails import Tail
from simstudy.engine.unseen import SHARE, Gauge, Rarities
from simstudy.measures.base import Average, Growth, Units

if TYPE_CHECKING:
    from simstudy.engine.evidence import Evidence

_UNKNOWN = Growth(2.0, 0.0)  # a measure that could not be tried is taken to have the tail of a squared error


def gauge_of(evidence: "Evidence", what: What) -> Gauge:
    outcome = evidence.outcome
    if isinstance(what, Over):
        both = evidence.gauge(Score.RISK).with_that_of(outcome.of(what.rival).gauge(Score.RISK))
        return _with_what_was_seen(both, evidence, what)
    if outcome.is_squared and what in (Score.GAIN, Score.COVARIANCE):
        return evidence.gauge(Score.RISK)
    if what in (Score.SURE_ERROR, Score.DIVERGENCE_ERROR):
        return evidence.gauge(Score.SURE)
    if what is Score.GAIN:
        return _with_what_was_seen(evidence.gauge(Score.RISK), evidence, what)
    column = what.name if isinstance(what, Column) else "risk" if what is Score.RISK else ""
    measure = outcome.loss if what is Score.RISK else outcome.measures.get(column)
    if measure is None or measure.units is Units.SQUARED or not isinstance(measure, Average):
        return _of_squares(evidence, outcome.scenario.n, of_sure=what is Score.SURE)
    if measure.units is Units.SHARE:
        return SHARE._replace(likely_size=measure.rare_size)
    growth = outcome.growths[column] or evidence.tally.growths.get(evidence.row_of(what)) or _UNKNOWN
    return _with_what_was_seen(_of_growth(evidence, what, growth), evidence, what)


def coordinate_gauge(evidence: "Evidence") -> Gauge:
    """Give the gauge of one coordinate's loss."""
    whole = evidence.gauge(Score.RISK)
    outcome = evidence.outcome
    own = _of_squares(evidence, 1, of_sure=False) if outcome.is_squared else whole
    return own._replace(scale=0.0, unmet=whole.unmet / outcome.scenario.n)


def _of_squares(evidence: "Evidence", n: int, of_sure: bool) -> Gauge:
    repetitions = evidence.repetitions
    return evidence.rarities.gauge(evidence.squared_tail, repetitions, n, evidence.outcome.variance, of_sure)


def _of_growth(evidence: "Evidence", what: What, growth: Growth) -> Gauge:
    """Carry what is known of the errors over to a measure that grows with them in this way."""
    outcome = evidence.outcome
    n = outcome.scenario.n
    repetitions = evidence.repetitions
    tail = _known_tail(evidence, growth.degree, evidence.expected.risk if what is Score.RISK else None)
    if not growth.weight:
        return Gauge(tail, scale=0.0, size=0.0, likely_size=0.0)
    if not growth.degree:  # it is bounded, as a share is
        return Gauge(tail, scale=growth.weight, size=growth.weight, likely_size=0.0, is_bounded=True)
    unit = growth.weight * outcome.variance ** (growth.degree / 2)
    size = unit * evidence.rarities.squared_size(repetitions, n) ** (growth.degree / 2)
    return Gauge(tail, scale=n * unit, size=size, likely_size=size, unmet=_unmet(evidence, what, growth))


def _unmet(evidence: "Evidence", what: What, growth: Growth) -> float:
    """Estimate what the parts of the prior that have not been met add to a measure."""
    outcome = evidence.outcome
    if not evidence.probe.squares:
        return 0.0
    if growth.is_root_of_sum and (sample := evidence.get(what)):
        return math.sqrt(sample.mean**2 + growth.weight**2 * outcome.variance * evidence.rarities.prior) - sample.mean
    n = outcome.scenario.n
    powers = unseen.unmet_risk(outcome.spread_of_prior, evidence.probe, n, evidence.repetitions, growth.degree)
    return growth.weight * powers


def _with_what_was_seen(gauge: Gauge, evidence: "Evidence", what: What) -> Gauge:
    """Widen a gauge by the range and the tail of the values themselves, if those were watched."""
    extremes = evidence.tally.extremes.get(evidence.row_of(what))
    sample = extremes and evidence.get(what)
    if extremes is None or not sample:
        return gauge
    tail = Tail()
    if gauge.tail.has_variance and sample.repetitions > 1 and _may_have_other_tail(evidence, what):
        root_mean_square = math.hypot(sample.mean, sample.se * math.sqrt(sample.repetitions))
        tail = tails.watched_tail(extremes.sizes, sample.repetitions, 5 * root_mean_square)
    spread = extremes.greatest - extremes.least
    if not gauge.size and not sample.varies(0.0):  # nothing shows what it can be, so it is taken for an indicator
        gauge = gauge._replace(size=abs(sample.mean) or 1.0)
    is_bounded = tail.has_variance and spread <= 2 * gauge.size
    return gauge.with_that_of(Gauge(tail, abs(sample.mean), size=spread, likely_size=spread, is_bounded=is_bounded))


def _may_have_other_tail(evidence: "Evidence", what: What) -> bool:
    """Say whether the rule, the model or the measure is one of which too little is known to rule that out."""
    growth = evidence.outcome.growths[what.name if isinstance(what, Column) else "risk"]
    return evidence.expected.position in evidence.tally.tails or growth is None or not growth.weight


def rarities_of(evidence: "Evidence") -> Rarities:
    probe = evidence.probe
    rarities = evidence.expected.rarities
    if probe.jump:
        rarities = rarities.with_those_of(Rarities(jump=probe.jump))
    if not probe.squares:
        return rarities
    outcome = evidence.outcome
    unmet = unseen.unmet_risk(outcome.spread_of_prior, probe, outcome.scenario.n, evidence.repetitions)
    return rarities._replace(prior=unmet / outcome.variance)


def squared_tail(evidence: "Evidence") -> Tail:
    """Give the squared error's heaviest tail that is known; or, if that has a variance, one that the sample shows."""
    outcome = evidence.outcome
    known = _known_tail(evidence, 2.0, evidence.expected.risk if outcome.is_squared else None)
    values = evidence.tally.tails.get(evidence.expected.position)
    if values is None or not known.has_variance:
        return known
    return min(known, tails.watched_tail(values, evidence.repetitions, outcome.scenario.n * outcome.variance))


def _known_tail(evidence: "Evidence", degree: float, exact: float | None) -> Tail:
    """Give the heaviest tail that is known of |error|^degree. `exact` is its mean, if theory knows that."""
    found = list(_known_tails(evidence, degree)) if degree else [Tail()]
    if exact == math.inf:
        found.append(Tail(1.0, "under this model"))
    known = min(found)
    if not known.has_mean and exact is not None and exact < math.inf:
        return known._replace(order=tails.LEAST_FINITE)  # a probe does not overrule a formula
    return known


def _known_tails(evidence: "Evidence", degree: float) -> Iterator[Tail]:
    outcome = evidence.outcome
    yield Tail(outcome.facts.tail_index / degree, "under noise with so heavy a tail")
    if evidence.probe.growth:
        order = outcome.tail_index_of_means / (degree * evidence.probe.growth)
        yield Tail(order, "under a prior with so heavy a tail, since the rule's bias grows with the mean")
    for pole in (*evidence.expected.poles, *evidence.probe.poles):
        yield _tail_near(evidence, pole, degree)


def _tail_near(evidence: "Evidence", pole: Pole, degree: float) -> Tail:
    outcome = evidence.outcome
    order = pole.dimensions / (pole.power * degree / 2)
    if outcome.facts.is_poisson:  # counts come no nearer to a pole than the next whole number, unless they hit it
        return Tail()
    if not outcome.facts.has_sds:  # it is not known that the data can come near it at all
        order = max(order, tails.LEAST_FINITE)
    if order <= 1:
        return Tail(order, "because the rule has a pole: its estimate is unbounded near some x")
    if order > 3 or pole.centre in outcome.sampled_poles:
        return Tail()
    model = outcome.scenario.model()
    if pole.centre is None or not model.is_spherical:
        return Tail(order, "near the rule's pole. Sampling cures only a central one, under plain normal noise")
    reach = 2 * math.log(100 * evidence.repetitions) * model.variance
    if model.is_fixed and model.squared_distance(pole.centre) > reach:
        return Tail()
    return Tail(order, is_watched=True)
