"""The check `risk`: whether a risk equals a formula, or a printed number."""

import math

from simstudy.checks.inference import Verdict, judge_exact, with_error_of
from simstudy.checks.judging import CheckRow, Contrast, row_of
from simstudy.engine.evidence import Evidence
from simstudy.engine.moments import Estimate
from simstudy.engine.printed import NO_VARIATION
from simstudy.engine.quantities import Score
from simstudy.storage.verdicts import FAIL, INCONCLUSIVE, PASS
from simstudy.study.claims import Risk


def risk_row(check: Risk, evidence: Evidence, claimed: float, alpha: float) -> CheckRow:
    """Hold the claimed value against the simulation and, where there is one, against the exact risk."""
    exact = None if evidence.is_void else evidence.exact_risk
    if exact is None:
        row = _simulated(check, evidence, claimed, alpha)
    else:
        row = _simulated(check, evidence, claimed, alpha / 2)
        found = _against_exact(check, evidence, claimed, exact, alpha / 2)
        if row.verdict != FAIL:
            row = row.with_verdict(found)
        elif found.verdict == FAIL:
            row = row.with_verdict(found._replace(reason=f"{found.reason}. The simulation is {row.reason}"))
    return row._replace(printed_se=math.nan if isinstance(check.equals, str) else check.se)


def _simulated(check: Risk, evidence: Evidence, claimed: float, alpha: float) -> CheckRow:
    def error(risk: Estimate | None) -> Estimate | None:
        if risk is None or not check.se:
            return risk and risk.less(claimed)
        return with_error_of(risk, Estimate(risk.repetitions, claimed, check.se, 0.0))

    plain = evidence.get(Score.RISK)
    controlled = evidence.controlled(Score.RISK)
    row = row_of(Contrast("risk", evidence, Score.RISK, claimed, error(plain), error(controlled)), alpha)
    if row.verdict == PASS and plain and not plain.varies(0.0) and not evidence.is_linear:
        return row.with_verdict(Verdict(INCONCLUSIVE, math.nan, NO_VARIATION))
    return row


def _against_exact(check: Risk, evidence: Evidence, claimed: float, exact: float, alpha: float) -> Verdict:
    if exact == math.inf:
        return Verdict(FAIL, 0.0, evidence.tail.explanation)
    found = judge_exact(exact, claimed, check.se, alpha, evidence.gauge(Score.RISK).scale)
    if found.verdict == PASS:
        return found._replace(reason=f"it agrees with the exact risk, {exact:.9g}")
    is_rounded = not isinstance(check.equals, str) and not check.se
    advice = ". A number that is rounded or simulated needs its `se`" if is_rounded else ""
    return found._replace(reason=f"the exact risk is {exact:.9g}: {found.reason}{advice}")
