"""The checks that every study makes, wherever they apply."""

import math
from collections.abc import Iterable, Iterator

from simstudy.checks.judging import CheckRow, Contrast
from simstudy.engine.evidence import Evidence
from simstudy.engine.quantities import Column, Score
from simstudy.engine.rows import MIXED
from simstudy.engine.spots import UNREPEATABLE
from simstudy.engine.tally import Failures
from simstudy.storage.verdicts import FAIL


def contrasts(evidence: Evidence) -> Iterator[Contrast]:
    """List what can be compared for one estimator in one scenario. An infinite risk leaves nothing to compare."""
    risk = evidence.get(Score.RISK)
    if risk is None or not evidence.tail.has_mean:
        return
    exact = evidence.expected.risk
    if exact is not None:
        controlled = evidence.controlled(Score.RISK)
        yield Contrast("theory", evidence, Score.RISK, exact, risk.less(exact), controlled and controlled.less(exact))
    if error := evidence.get(Score.SURE_ERROR):
        yield Contrast("sure", evidence, Score.SURE_ERROR, risk.mean, error, evidence.controlled(Score.SURE_ERROR))
    yield from _of_covariance(evidence)
    for column, exact in evidence.expected.measures.items():
        if sample := evidence.get(Column(column)):
            yield Contrast(evidence.outcome.measures[column].key, evidence, Column(column), exact, sample.less(exact))


def _of_covariance(evidence: Evidence) -> Iterator[Contrast]:
    covariance = evidence.get(Score.COVARIANCE)
    if covariance is None:
        return
    outcome = evidence.outcome
    unit = outcome.scenario.sd**2
    if error := evidence.get(Score.DIVERGENCE_ERROR):
        yield Contrast("divergence", evidence, Score.DIVERGENCE_ERROR, covariance.mean, error, unit=unit)
    if evidence.expected.df is not None:
        exact = evidence.expected.df * outcome.variance
        yield Contrast("df", evidence, Score.COVARIANCE, exact, covariance.less(exact), unit=unit)


def faults(everyone: Iterable[Evidence]) -> Iterator[CheckRow]:
    """List the ways in which the user's code went wrong. A fault of the code as a whole is listed once."""
    listed = set()
    for evidence in everyone:
        columns = map(Column, evidence.outcome.measures) if evidence.tally.failures else ()
        for what in (Score.RISK, *columns):
            if failures := evidence.failures_of(what):
                yield _failures_row(evidence, failures)._replace(measure=what.name if isinstance(what, Column) else "")
        track = evidence.outcome.track
        if evidence.name in listed:
            continue
        if evidence.name in track.unrepeatable:
            listed.add(evidence.name)
            yield _failed("repeatable", evidence, f"{' or '.join(track.job.suspects(evidence.name))} {UNREPEATABLE}")
        elif evidence.probe.mixes_rows:
            listed.add(evidence.name)
            yield _failed("rows", evidence, MIXED)


def _failures_row(evidence: Evidence, failures: Failures) -> CheckRow:
    repetition, message = failures.first[0]
    counts = f"failed in {failures.number} of {evidence.repetitions} repetitions"
    row = _failed("failures", evidence, f"{counts}, first in repetition {repetition}: {message}")
    return row._replace(observed=float(failures.number), expected=0.0)


def _failed(check: str, evidence: Evidence, reason: str) -> CheckRow:
    scenario = evidence.outcome.scenario.name
    return CheckRow(check, scenario, evidence.name, math.nan, math.nan, math.nan, math.nan, FAIL, reason)
