"""The checks of a study. They share one family-wise alpha, by Bonferroni's bound, which holds however they depend."""

from collections.abc import Iterator, Sequence
from typing import get_type_hints

import pandas as pd

from simstudy.checks import automatic
from simstudy.checks.dominance import dominance_rows
from simstudy.checks.every_mean import every_mean_row, undecided_row
from simstudy.checks.exhibits import Exhibits
from simstudy.checks.judging import CheckRow, row_of
from simstudy.checks.measure import measure_row
from simstudy.checks.risk import risk_row
from simstudy.engine.outcome import Outcome
from simstudy.storage.verdicts import FAIL, PASS
from simstudy.study.claims import Claim, Risk
from simstudy.study.config import Study
from simstudy.worst.inquiry import Resources


def check_table(
    study: Study, outcomes: Sequence[Outcome], resources: Resources | None, exhibits: Exhibits
) -> pd.DataFrame:
    """Judge every check, and add to the exhibits.

    A stopped run has no `resources`. It is judged only in the scenarios that it reached.
    """
    everyone = [outcome.of(name) for outcome in outcomes if outcome.track.tally for name in outcome.expected]
    contrasts = [contrast for evidence in everyone for contrast in automatic.contrasts(evidence)]
    count = len(contrasts) + sum(len(claim.scenarios) + (claim.region is not None) for claim in study.claims)
    alpha = study.options.alpha / max(count, 1)
    rows = list(automatic.faults(everyone))
    for claim in study.claims:
        chosen = [outcomes[index] for index in claim.scenarios]
        if claim.region is None:
            claimed = list(_in_scenarios(claim, chosen, alpha))
        elif resources is None:
            claimed = [undecided_row(claim, "the run was stopped before this was settled")]
        else:
            claimed = [every_mean_row(claim, chosen, alpha, resources, exhibits)]
        for row in claimed:
            turned = _negated(row) if claim.check.expect == FAIL else row
            rows.append(turned._replace(requested=True))
    rows += [row_of(contrast, alpha) for contrast in contrasts]
    table = pd.DataFrame(rows, columns=list(CheckRow._fields))
    table["reason"] = [str(row.reason) for row in rows]
    return table if rows else table.astype(get_type_hints(CheckRow))


def _in_scenarios(claim: Claim, outcomes: Sequence[Outcome], alpha: float) -> Iterator[CheckRow]:
    if claim.over is not None:
        started = [outcome for outcome in outcomes if outcome.track.tally]
        yield from dominance_rows(claim.estimator, claim.over, started, alpha)
        return
    for outcome, value in zip(outcomes, claim.expected, strict=True):
        if not outcome.track.tally:
            continue
        evidence = outcome.of(claim.estimator)
        if isinstance(claim.check, Risk):
            yield risk_row(claim.check, evidence, value, alpha)
        else:
            yield measure_row(claim, evidence, value, alpha)


def _negated(row: CheckRow) -> CheckRow:
    if row.verdict == FAIL:
        return row._replace(verdict=PASS, reason=f"failed, as expected: {row.reason}")
    if row.verdict == PASS:
        reason = "was expected to fail, but held"
        return row._replace(verdict=FAIL, reason=f"{reason}: {row.reason}" if row.reason else reason)
    return row
