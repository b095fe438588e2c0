"""The checks that every study makes, wherever they apply."""

import math
from collections.abc import Iterable, Iterator

from simstudy.checks.inference import FAIL
from simstudy.checks.judging import CheckRow, Contrast
from simstudy.engine.outcome import Evidence
from simstudy.engine.rows import MIXED
from simstudy.engine.spots import UNREPEATABLE


def contrasts(evidence: Evidence) -> Iterator[Contrast]:
    """List what can be compared for one estimator in one scenario. An infinite risk leaves nothing to compare."""
    risk = evidence.get("risk")
    covariance = evidence.get("covariance")
    if risk is None or covariance is None or not evidence.tail.has_mean:
        return
    expected = evidence.expected
    outcome = evidence.outcome
    unit = outcome.scenario.sd**2
    if expected.risk is not None:
        controlled = evidence.controlled("risk")
        error = risk.less(expected.risk)
        yield Contrast("theory", evidence, expected.risk, error, controlled and controlled.less(expected.risk))
    if sure_error := evidence.get("sure error"):
        yield Contrast("sure", evidence, risk.mean, sure_error, evidence.controlled("sure error"))
    if divergence_error := evidence.get("divergence error"):
        yield Contrast("divergence", evidence, covariance.mean, divergence_error, unit=unit)
    if expected.df is not None:
        exact = expected.df * outcome.variance
        yield Contrast("df", evidence, exact, covariance.less(exact), unit=unit)
    for column, exact in expected.measures.items():
        if sample := evidence.get(column):
            yield Contrast(column, evidence, exact, sample.less(exact), is_loss=False)


def faults(everyone: Iterable[Evidence]) -> Iterator[CheckRow]:
    """List the ways in which the estimators' own code went wrong. A fault of the code as a whole is listed once."""
    listed = set()
    for evidence in everyone:
        if evidence.failures:
            repetition, message = evidence.tally.failures[evidence.expected.position][0]
            counts = f"failed in {evidence.failures} of {evidence.tally.repetitions} repetitions"
            row = _failed("failures", evidence, f"{counts}, first in repetition {repetition}: {message}")
            yield row._replace(observed=float(evidence.failures), expected=0.0)
        is_unrepeatable = evidence.name in evidence.outcome.track.unrepeatable
        if (is_unrepeatable or evidence.probe.mixes_rows) and evidence.name not in listed:
            listed.add(evidence.name)
            yield _failed("repeatable", evidence, UNREPEATABLE) if is_unrepeatable else _failed("rows", evidence, MIXED)


def _failed(check: str, evidence: Evidence, reason: str) -> CheckRow:
    scenario = evidence.outcome.scenario.name
    return CheckRow(check, scenario, evidence.name, math.nan, math.nan, math.nan, math.nan, FAIL, reason)
