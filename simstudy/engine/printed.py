"""A figure as it is printed: with a standard error that can be believed, or with the reason why it has none."""

import math
from typing import NamedTuple

from simstudy.engine.evidence import Evidence
from simstudy.engine.moments import MOST_SKEW, WITHIN, Estimate
from simstudy.engine.quantities import Column, Score, What
from simstudy.engine.tails import LIGHT, Tail
from simstudy.engine.unseen import Gauge, unseen_chance
from simstudy.measures.base import Average, RuleTraits, Units

_FEWEST = 30  # repetitions, below which a standard error is itself too uncertain for that
_FEWEST_CONTROLLED = 1000  # with no exact risk. What controls leave is more skewed, which fewer would not show
_WITHIN_CONTROLLED = 2.0  # for unseen events. They may be all that controls leave, and are then no rare cause of error
_CROSSING = 1 / 15  # of the allowance for unseen events: about what one crossing of a threshold adds to a mean
_MANY = 10.0  # crossings in a run, from which their number is nearly normal
_LIKE_THOSE_SEEN = 3.0  # standard errors of a plain mean: the most that is added where a few crossings dominate it
_LIKELY = 0.1  # the alpha of the rare events that a standard error allows for
_UNSEEN = 13.0  # events beyond WITHIN times the root of the number seen, that a run may have been short of

TOO_FEW = "there are too few repetitions"
NO_VARIATION = "it was the same in every repetition, but events too rare to have been seen may change it"
SKEWED = "a few repetitions dominate it, so rarer ones may have been missed: run more"
UNMET = "a rare part of the prior has been drawn too seldom: run more repetitions"
MISSED = "it is too far from its exact value, so the run has missed rare events: run more repetitions"


class Printed(NamedTuple):
    """`sample` is the mean as it was simulated. `se` is NaN where it is withheld, and `reason` then says why."""

    value: float
    se: float
    sample: Estimate | None = None
    reason: str = ""


EMPTY = Printed(math.nan, math.nan)


class Context(NamedTuple):
    """What a sample is held against, to decide whether its standard error can be believed."""

    exact: float | None = None
    is_constant: bool = False  # by construction, if it is seen not to vary
    scale: float = 0.0  # of the terms whose rounding error it has
    allowance: float = 0.0  # for all unseen events
    unmet: float = 0.0  # the part of that which is the prior's
    is_charted: bool = True  # theory knows the rule's risk, and so its rare events
    tail: Tail = LIGHT
    bound: float = 0.0  # on the difference between two values, if there is one
    crossings: float = 0.0  # the times that the rule is expected to take the less usual of its forms in the run
    within: float = WITHIN  # standard errors, in which unseen events must lie if it is not charted


def figure_of(evidence: Evidence, what: What) -> Printed:
    """Give the mean of a quantity."""
    sample = evidence.get(what)
    if sample is None:
        return EMPTY
    context = context_of(evidence, what, evidence.gauge(what))
    if not context.tail.has_mean:
        value = math.inf if what is Score.RISK else -math.inf if what is Score.GAIN else math.nan
        return Printed(value, math.nan, None, context.tail.explanation)
    if isinstance(what, Column) and not sample.varies(context.scale):
        context = context._replace(is_constant=is_constant(evidence, what, sample.mean))
    return judged(sample, context)


def is_constant(evidence: Evidence, what: Column, seen: float) -> bool:
    """Say whether a measure that had this value in every repetition always has it."""
    measure = evidence.outcome.measures.get(what.name)
    if not isinstance(measure, Average):
        return evidence.is_linear
    traits = RuleTraits(evidence.expected.is_linear, evidence.probe.is_trivial, evidence.probe.has_fixed_widths)
    return measure.is_constant(seen, evidence.outcome.scenario.model(), traits)


def risk_of(evidence: Evidence, reduced: bool) -> Printed:
    """Give the risk, with control variates if it is to be `reduced`."""
    plain = figure_of(evidence, Score.RISK)
    return sharpened(evidence, plain) if reduced else plain


def sharpened(evidence: Evidence, plain: Printed) -> Printed:
    """Give the risk by the most controls that leave it a standard error to believe, or else its plain mean."""
    if not evidence.tail.has_variance:
        return plain
    context = context_of(evidence, Score.RISK, evidence.gauge(Score.RISK))
    is_doubtful = bool(plain.reason) or evidence.repetitions < _FEWEST_CONTROLLED
    if context.exact is None and is_doubtful:  # controls can hide skewness, and nothing else would show the error
        return plain
    context = _under_controls(evidence, context)
    found = [plain]
    for with_own in (True, False):  # of two that are held to one least standard error, the sharper comes first
        sample = evidence.controlled(Score.RISK, with_own)
        if sample and abs(sample.skew) <= MOST_SKEW and (context.exact is None or _agrees(sample, context.exact)):
            found.append(judged(sample, context))
    return min((figure for figure in found if not figure.reason), key=lambda figure: figure.se, default=plain)


def _under_controls(evidence: Evidence, context: Context) -> Context:
    """Allow for more unseen events. A plain mean's own noise hides a rare change of every coordinate; this has none."""
    fallback = evidence.expected.fallback_size * evidence.gauge(Score.RISK).scale
    allowance = context.allowance + fallback * unseen_chance(evidence.repetitions, _LIKELY)
    return context._replace(allowance=allowance, within=_WITHIN_CONTROLLED)


def context_of(evidence: Evidence, what: What, gauge: Gauge) -> Context:
    measure = evidence.outcome.measures.get(what.name) if isinstance(what, Column) else None
    units = measure.units if measure else Units.SQUARED
    # The rare events of a user's loss or measure are its own, whatever is known of the rule's.
    is_charted = units is Units.SHARE or (units is Units.SQUARED and evidence.expected.risk is not None)
    is_own_baseline = what is Score.GAIN and evidence.expected.is_identity
    is_foreseen = not (evidence.outcome.loss.is_users or evidence.outcome.track.job.users_sources)
    return Context(
        exact=_exact(evidence, what),
        is_constant=is_own_baseline or (evidence.is_linear and units is Units.SQUARED and is_foreseen),
        scale=0.0 if what is Score.RISK or units is Units.SHARE else gauge.scale,
        allowance=gauge.likely_size * unseen_chance(evidence.repetitions, _LIKELY) + gauge.unmet,
        unmet=gauge.unmet,
        is_charted=is_charted,
        tail=gauge.tail,
        bound=gauge.size if gauge.is_bounded else 0.0,
        crossings=evidence.expected.crossings * evidence.repetitions,
    )


def _exact(evidence: Evidence, what: What) -> float | None:
    expected = evidence.expected
    outcome = evidence.outcome
    if isinstance(what, Column):
        return expected.measures.get(what.name)
    if what is Score.COVARIANCE and expected.df is not None:
        return expected.df * outcome.variance
    if what is Score.GAIN and expected.risk is not None and outcome.mle_risk is not None:
        return outcome.mle_risk - expected.risk
    is_risk = what in (Score.RISK, Score.SURE) or (what is Score.SQUARED_ERROR and outcome.is_squared)
    return expected.risk if is_risk else None


def judged(sample: Estimate, context: Context) -> Printed:
    """Give a sample's mean with its standard error, unless there is reason not to believe that."""
    is_flat = not sample.varies(context.scale) and not sample.is_explained
    if not context.tail.has_variance and not (is_flat and context.is_constant):
        return Printed(sample.mean, math.nan, sample, context.tail.explanation)
    reason = _doubt(sample, context, is_flat)
    if reason is SKEWED and context.bound:  # a few events were seen, and it is known how much more of them could add
        return Printed(sample.mean, sample.se + _UNSEEN * context.bound / sample.repetitions / WITHIN, sample)
    if reason:
        return Printed(sample.mean, math.nan, sample, reason)
    if is_flat:
        return Printed(sample.mean, 0.0, sample)
    return Printed(sample.mean, _with_unseen_events(sample, context), sample)


def _with_unseen_events(sample: Estimate, context: Context) -> float:
    """Give the standard error, widened for rare events that the run may have been short of.

    An exact risk shows when a run has missed many, but not when it has missed one or two crossings of a threshold.
    Those matter only where they may be most of the variation: under controls, and where a few repetitions dominate.
    """
    if context.is_constant:
        return sample.se
    unseen = context.allowance - context.unmet
    if not context.is_charted:
        return max(sample.se, unseen / context.within)
    if not context.crossings:
        return sample.se
    if sample.controls or sample.is_reduced:
        added = min(context.crossings, 1.0, _MANY / context.crossings)
        return math.hypot(sample.se, math.sqrt(added) * _CROSSING * unseen)
    if abs(sample.skew) > MOST_SKEW:
        return math.hypot(sample.se, min(_CROSSING * unseen, _LIKE_THOSE_SEEN * sample.se))
    return sample.se


def _doubt(sample: Estimate, context: Context, is_flat: bool) -> str:
    if not math.isfinite(sample.se + sample.skew):
        return TOO_FEW if sample.repetitions < 2 else "the losses are so large that their moments overflow"
    if is_flat and not context.is_constant:
        return NO_VARIATION
    if context.exact is not None:
        if _agrees(sample, context.exact, context.scale) or _refutes(sample, context):
            return ""
        return TOO_FEW if sample.repetitions < _FEWEST else MISSED
    if context.unmet > 2 * sample.se:
        return UNMET
    if is_flat:
        return ""
    if sample.repetitions < _FEWEST:
        return TOO_FEW
    return SKEWED if abs(sample.skew) > MOST_SKEW else ""


def _agrees(sample: Estimate, exact: float, scale: float = 0.0) -> bool:
    return abs(sample.mean - exact) <= WITHIN * sample.se + 1e-13 * (abs(exact) + scale)


def _refutes(sample: Estimate, context: Context) -> bool:
    """Say whether it is the exact value that is in doubt, and not the standard error. A check then fails."""
    assert context.exact is not None
    is_sound = sample.repetitions >= _FEWEST and abs(sample.skew) <= MOST_SKEW
    return is_sound and abs(sample.mean - context.exact) > 2 * WITHIN * sample.se + 4 * context.allowance
