"""The check `measure`: whether a measure equals a value, or is on the right side of a bound."""

import math

import scipy

from simstudy.checks.inference import Verdict, with_error_of
from simstudy.checks.judging import CheckRow, Contrast, row_of
from simstudy.engine.evidence import Evidence
from simstudy.engine.moments import Estimate
from simstudy.engine.quantities import Column, Score, What
from simstudy.engine.summary import of_errors
from simstudy.measures.base import OfErrors
from simstudy.measures.bias import GROUPS
from simstudy.storage.verdicts import FAIL, PASS
from simstudy.study.claims import Claim, MeasureCheck, Relation

_SCORES = {"risk": Score.RISK, "gain": Score.GAIN}


def measure_row(claim: Claim, evidence: Evidence, claimed: float, alpha: float) -> CheckRow:
    """Judge a claim in one scenario. A bound fails only if it is significantly broken, as an equation does."""
    check = claim.check
    assert isinstance(check, MeasureCheck)
    what = _SCORES.get(claim.column) or Column(claim.column)
    sample = _sample(evidence, what, alpha)
    error = sample and with_error_of(sample, Estimate(sample.repetitions, claimed, check.se, 0.0))
    contrast = Contrast("measure", evidence, what, claimed, error)
    if claim.relation is Relation.EQUALS:
        row = row_of(contrast, alpha)
        printed_se = math.nan if isinstance(check.equals, str) else check.se
        return row._replace(measure=claim.column, printed_se=printed_se)
    return against_bound(contrast, claim.relation, alpha)._replace(measure=claim.column)


def _sample(evidence: Evidence, what: What, alpha: float) -> Estimate | None:
    measure = evidence.outcome.measures.get(what.name) if isinstance(what, Column) else None
    if not isinstance(measure, OfErrors):
        return evidence.get(what)
    sample = of_errors(evidence, measure).sample
    if sample is None:
        return None
    # Its standard error is from few groups, and where there is no bias it is as skewed as a chi-square on n.
    widening = scipy.special.stdtrit(GROUPS - 1, alpha / 2) / scipy.special.ndtri(alpha / 2)
    skewness = 1 + abs(scipy.special.ndtri(alpha / 2)) * math.sqrt(8 / evidence.outcome.scenario.n) / 6
    return sample._replace(se=float(sample.se * widening * skewness))


def against_bound(contrast: Contrast, relation: Relation, alpha: float) -> CheckRow:
    """Spend all of alpha on the wrong side of the bound."""
    row = row_of(contrast, min(2 * alpha, 0.5))
    error = contrast.error
    words = relation.value.replace("_", " ")
    is_kept = error is not None and (error.mean >= 0 if relation is Relation.AT_LEAST else error.mean <= 0)
    if error is None or not is_kept:
        return row._replace(reason=f"it is not {words} that: {row.reason}") if row.verdict == FAIL else row
    if row.verdict == FAIL:
        return row.with_verdict(Verdict(PASS, row.detectable, f"it is {words} that, with room to spare"))
    on_the_bound = row_of(contrast._replace(error=error._replace(mean=0.0)), min(2 * alpha, 0.5))
    return row.with_verdict(Verdict(on_the_bound.verdict, on_the_bound.detectable, on_the_bound.reason))
