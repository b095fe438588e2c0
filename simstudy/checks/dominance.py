"""Whether a rule is worse than another in none of a study's scenarios, and better in one."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from simstudy.checks.inference import ROUNDING, Doubt, judge_exact
from simstudy.checks.judging import CheckRow, Contrast, row_of
from simstudy.engine.evidence import Evidence
from simstudy.engine.moments import FEWEST, Estimate
from simstudy.engine.outcome import Outcome
from simstudy.engine.quantities import Over, Score
from simstudy.models.means import Mean
from simstudy.storage.verdicts import FAIL, INCONCLUSIVE, PASS
from simstudy.study.scenario import Scenario

# In standard errors. Scenarios share their noise, so a sweep of many gives no more chances to see a loss than one does.
_LOOKS_WORSE = 2.0


class Standing(Enum):
    WORSE = auto()
    BETTER = auto()
    LEVEL = auto()  # as far as can be told
    UNKNOWN = auto()  # it may well be worse


class Contest(NamedTuple):
    """The two rules in one scenario. The row's `observed` is the gain."""

    standing: Standing
    row: CheckRow
    is_exact: bool


def dominance_rows(name: str, over: str, outcomes: Sequence[Outcome], alpha: float) -> Iterator[CheckRow]:
    """Give one verdict for each n, which speaks of these scenarios only."""
    by_n: dict[int, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_n[outcome.scenario.n].append(outcome)
    for n, group in by_n.items():
        contests = [contest_of(outcome.of(name), over, alpha) for outcome in group]
        row = _decide(contests, over)
        detectable = [contest.row.detectable for contest in contests if not math.isnan(contest.row.detectable)]
        reason = f"{row.reason}. {_tried([outcome.scenario for outcome in group])}"
        yield row._replace(scenario=f"n={n}", detectable=max(detectable, default=math.nan), reason=reason)


def _tried(scenarios: list[Scenario]) -> str:
    """Name the range of which a verdict speaks."""
    norms = [scenario.columns["norm"] for scenario in scenarios if isinstance(scenario.truth.item, Mean)]
    drawn = [scenario.truth.item.family for scenario in scenarios if not isinstance(scenario.truth.item, Mean)]
    parts = []
    if norms:
        ends = dict.fromkeys(f"{norm:.4g}" for norm in (min(norms), max(norms)))
        parts.append(f"means of norm {' to '.join(ends)}")
    if drawn:
        parts.append(f"means drawn from {', '.join(dict.fromkeys(drawn))}")
    return f"Only the study's scenarios were tried: {', and '.join(parts)}"


def contest_of(evidence: Evidence, over: str, alpha: float) -> Contest:
    """Compare by the exact risks where those are known, and else by the paired losses."""
    outcome = evidence.outcome
    other = None if over == "mle" else outcome.of(over)  # the MLE is scored whether or not it is listed
    is_void = evidence.is_void or (other is not None and other.is_void)
    risks = evidence.exact_risk, other.exact_risk if other else outcome.mle_risk
    if not is_void and (contest := _exactly(evidence, other, *risks)):
        return contest
    what = Over(over) if other else Score.GAIN
    gain = None if is_void else evidence.get(what)
    controlled = None if is_void else evidence.controlled(what)
    return _by_simulation(Contrast("dominates", evidence, what, 0.0, gain, controlled), gain, alpha)


def _by_simulation(contrast: Contrast, gain: Estimate | None, alpha: float) -> Contest:
    row = row_of(contrast, alpha)
    if row.verdict == FAIL and row.observed < 0:
        return Contest(Standing.WORSE, row, is_exact=False)
    tail = contrast.gauge.tail
    if not tail.has_variance:  # however much better it looks, the tail that was missed may be its own
        return Contest(Standing.UNKNOWN, row._replace(reason=tail.explanation), is_exact=False)
    if row.verdict == PASS and row.observed < -_LOOKS_WORSE * row.se - ROUNDING * contrast.gauge.scale:
        reason = f"it looks worse, by {-row.observed:.3g}, though not surely: run more repetitions"
        return Contest(Standing.UNKNOWN, row._replace(reason=reason), is_exact=False)
    looks_worse = row.reason is Doubt.SUSPECT and row.observed < 0
    if gain is None or looks_worse or gain.repetitions < FEWEST:
        return Contest(Standing.UNKNOWN, row, is_exact=False)
    return Contest(Standing.BETTER if row.verdict == FAIL else Standing.LEVEL, row, is_exact=False)


def _exactly(evidence: Evidence, other: Evidence | None, own: float | None, others: float | None) -> Contest | None:
    """Compare the exact risks. None if they cannot decide: one is not known, or both are infinite."""

    def contest(standing: Standing, gain: float, detectable: float, reason: str) -> Contest:
        scenario = evidence.outcome.scenario.name
        row = CheckRow("dominates", scenario, evidence.name, gain, 0.0, 0.0, detectable, INCONCLUSIVE, reason)
        return Contest(standing, row, is_exact=True)

    if own == others == math.inf:
        return None
    if own == math.inf and (other is None or other.tail.has_variance):
        return contest(Standing.WORSE, -math.inf, 0.0, evidence.tail.explanation)
    if others == math.inf and evidence.tail.has_variance:
        return contest(Standing.BETTER, math.inf, 0.0, "")
    if own is None or others is None:
        return None
    found = judge_exact(own, others, 0.0, 1.0, evidence.gauge(Score.RISK).scale)
    if found.verdict == PASS:
        return contest(Standing.LEVEL, others - own, found.detectable, "the exact risks are equal")
    reason = f"the exact risks are {own:.9g} and {others:.9g}"
    return contest(Standing.WORSE if own > others else Standing.BETTER, others - own, found.detectable, reason)


def _decide(contests: list[Contest], over: str) -> CheckRow:
    """Give the verdict, in the row of the scenario that decides it: where the gain is least, or else greatest."""
    rows: dict[Standing, list[CheckRow]] = defaultdict(list)
    for contest in sorted(contests, key=lambda contest: contest.row.observed):
        rows[contest.standing].append(contest.row)
    if rows[Standing.WORSE]:
        row = rows[Standing.WORSE][0]
        return row._replace(verdict=FAIL, reason=f"worse than {over} at {row.scenario}: {row.reason}")
    if rows[Standing.UNKNOWN]:
        row = rows[Standing.UNKNOWN][0]
        return row._replace(verdict=INCONCLUSIVE, reason=f"against {over} at {row.scenario}: {row.reason}")
    is_exact = all(contest.is_exact for contest in contests)
    if better := rows[Standing.BETTER]:
        rest = "worse in none, by the exact risks" if is_exact else "significantly worse in none"
        reason = f"better than {over} in {len(better)} of {len(contests)} scenarios, and {rest}"
        return better[-1]._replace(verdict=PASS, reason=reason)
    row = contests[0].row
    reason = f"nowhere significantly better or worse than {over}"
    return row._replace(verdict=INCONCLUSIVE, reason=f"{reason}: {row.reason}" if row.reason else reason)
