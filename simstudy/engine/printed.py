"""A figure as it is printed: with a standard error that can be believed, or with the reason why it has none."""

import math
from typing import NamedTuple

from simstudy.engine.moments import MOST_SKEW, Estimate
from simstudy.engine.outcome import Evidence
from simstudy.measures.base import Average

WITHIN = 4.5  # a printed figure is within so many standard errors of the truth
_FEWEST = 30  # repetitions, below which a standard error is itself too uncertain for that
_LIKELY = 0.1  # the alpha of the rare events that a standard error allows for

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


def figure_of(evidence: Evidence, what: str) -> Printed:
    """Give a figure that is in the units of the loss."""
    sample = evidence.get(what)
    if sample is None:
        return EMPTY
    if not evidence.tail.has_mean:
        value = {"risk": math.inf, "gain": -math.inf}.get(what, math.nan)
        return Printed(value, math.nan, None, evidence.tail.explanation)
    return judged_loss(evidence, sample, context_of(evidence, what))


def judged_loss(evidence: Evidence, sample: Estimate, context: Context) -> Printed:
    """Give a mean loss as `judged` does, but with no standard error if it varies and its variance is infinite."""
    if evidence.tail.has_variance or (context.is_constant and not sample.varies(context.scale)):
        return judged(sample, context)
    return Printed(sample.mean, math.nan, sample, evidence.tail.explanation)


def average_of(evidence: Evidence, measure: Average) -> Printed:
    """Give a measure's mean. That of a share lies between 0 and about 1, whatever the loss does."""
    if not measure.is_share:
        return figure_of(evidence, measure.column())
    sample = evidence.get(measure.column())
    if sample is None:
        return EMPTY
    is_constant = False
    if not sample.varies(0.0):
        is_constant = measure.is_constant(sample.mean, evidence.outcome.scenario.model(), evidence.is_linear)
    exact = evidence.expected.measures.get(measure.column())
    return judged(sample, Context(exact, is_constant, allowance=measure.rare_size))


def risk_of(evidence: Evidence, reduced: bool) -> Printed:
    """Give the risk: if it is to be `reduced`, by the most controls that leave it a standard error to believe."""
    plain = figure_of(evidence, "risk")
    if not reduced or not evidence.tail.has_variance:
        return plain
    context = context_of(evidence, "risk")
    found = [plain]
    for with_sure in (False, True):
        sample = evidence.controlled("risk", with_sure)
        if sample and abs(sample.skew) <= MOST_SKEW and (context.exact is None or _agrees(sample, context.exact)):
            found.append(judged(sample, context))
    return min((figure for figure in found if not figure.reason), key=lambda figure: figure.se, default=plain)


def context_of(evidence: Evidence, what: str, share: int = 1) -> Context:
    """Give the context of a whole loss or, with `share` = n, of one coordinate's."""
    outcome = evidence.outcome
    rarities = evidence.rarities
    if share > 1:
        rarities = rarities._replace(prior=rarities.prior / share)
    allowance = rarities.allowance(evidence.tally.repetitions, outcome.scenario.n // share, _LIKELY, what == "sure")
    return Context(
        exact=_exact(evidence, what),
        is_constant=evidence.is_linear,
        scale=0.0 if what == "risk" else outcome.scale,
        allowance=allowance * outcome.variance,
        unmet=rarities.prior * outcome.variance,
        is_charted=evidence.expected.risk is not None,
    )


def _exact(evidence: Evidence, what: str) -> float | None:
    expected = evidence.expected
    if what == "covariance" and expected.df is not None:
        return expected.df * evidence.outcome.variance
    if what == "gain" and expected.risk is not None:
        return evidence.outcome.scale - expected.risk
    return expected.risk if what in ("risk", "sure") else None


def judged(sample: Estimate, context: Context) -> Printed:
    """Give a sample's mean with its standard error, unless there is reason not to believe that.

    Where theory cannot show what a run has missed, the standard error is at least what unseen events could add.
    """
    is_flat = not sample.varies(context.scale) and not sample.is_explained
    if reason := _doubt(sample, context, is_flat):
        return Printed(sample.mean, math.nan, sample, reason)
    if is_flat:
        return Printed(sample.mean, 0.0, sample)
    least = 0.0 if context.is_charted or context.is_constant else (context.allowance - context.unmet) / WITHIN
    return Printed(sample.mean, max(sample.se, least), sample)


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
