"""The checks of a study. They share one family-wise alpha, by Bonferroni's bound, which holds however they depend."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, get_type_hints

import pandas as pd

from simstudy.bayes.priors import Prior
from simstudy.checks.inference import (
    FAIL,
    INCONCLUSIVE,
    PASS,
    SUSPECT,
    Verdict,
    judge,
    skewed_against,
    unseen,
    with_error_of,
)
from simstudy.engine.outcome import Outcome
from simstudy.engine.tally import Estimate
from simstudy.study.claims import Claim, Risk
from simstudy.study.config import Study

CHECKS = {
    "dominates": "The estimator is nowhere significantly worse than the other, and somewhere significantly better",
    "risk": "The simulated risk equals the config's formula or printed number",
    "theory": "The simulated risk equals the exact risk",
    "sure": "The mean of SURE equals the risk",
    "divergence": "The mean divergence equals the covariance degrees of freedom (Stein's lemma)",
    "df": "The covariance degrees of freedom equal their exact value, jumps included",
    "shrinkage_factor": "1 \N{MINUS SIGN} (n \N{MINUS SIGN} 2)/S is unbiased for A/(A + 1)",
    "fdr": "The false discovery rate equals the true null share times q / null_share",
    "failures": "The estimator gave a finite estimate in every repetition",
}


class Row(NamedTuple):
    check: str
    scenario: str
    estimator: str
    observed: float
    expected: float
    se: float
    detectable: float
    verdict: str
    reason: str
    requested: bool = False  # by the config
    printed_se: float = math.nan  # of an expected value that is a printed number


class _Comparison(NamedTuple):
    check: str
    outcome: Outcome
    estimator: str
    expected: float
    error: Estimate | None  # of observed - expected
    unit: float = 1.0  # that they are reported in
    is_loss: bool = True
    other: str | None = None  # the estimator that it is paired with


def check_table(study: Study, outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Scenarios that a stopped run never reached are left out."""
    started = [outcome for outcome in outcomes if outcome.track.tally]
    automatic = [
        comparison for outcome in started for name in outcome.expected for comparison in _automatic(outcome, name)
    ]
    asked = [(claim, list(_asked(claim, outcomes))) for claim in study.claims]
    judged = _Judge(study.options.alpha / max(len(automatic) + sum(len(comparisons) for _, comparisons in asked), 1))
    rows = [row for outcome in started for row in _failures(outcome)]
    for claim, comparisons in asked:
        if isinstance(claim.check, Risk):
            printed = math.nan if isinstance(claim.check.equals, str) else claim.check.se
            found = [judged(comparison)._replace(printed_se=printed) for comparison in comparisons]
        else:
            found = list(_dominance(claim, [(comparison, judged(comparison)) for comparison in comparisons]))
        rows += [(_negated(row) if claim.check.expect == "fail" else row)._replace(requested=True) for row in found]
    rows += map(judged, automatic)
    table = pd.DataFrame(rows, columns=list(Row._fields))
    return table if rows else table.astype(get_type_hints(Row))


def _against(estimate: Estimate | None, expected: float) -> Estimate | None:
    return estimate and estimate._replace(mean=estimate.mean - expected)


def _automatic(outcome: Outcome, name: str) -> Iterator[_Comparison]:
    expected, plain, covariance = outcome.expected[name], outcome.get(name, "risk"), outcome.get(name, "covariance")
    if plain is None or covariance is None:
        return
    unit = outcome.scenario.sd**2
    if expected.risk is not None:
        yield _Comparison(
            "theory", outcome, name, expected.risk, _against(outcome.risk(name, "checked"), expected.risk)
        )
    if error := outcome.get(name, "sure error"):
        yield _Comparison("sure", outcome, name, plain.mean, error)
    if error := outcome.get(name, "divergence error"):
        yield _Comparison("divergence", outcome, name, covariance.mean, error, unit)
    if expected.df is not None:
        yield _Comparison("df", outcome, name, df := expected.df * outcome.variance, _against(covariance, df), unit)
    if expected.fdr is not None:
        yield _Comparison(
            "fdr", outcome, name, expected.fdr, _against(outcome.get(name, "fdr"), expected.fdr), is_loss=False
        )
    if factor := outcome.get(name, "factor"):
        bayes = outcome.scenario.columns["variance"] / (outcome.scenario.columns["variance"] + outcome.variance)
        yield _Comparison("shrinkage_factor", outcome, name, bayes, _against(factor, bayes), is_loss=False)


def _asked(claim: Claim, outcomes: Sequence[Outcome]) -> Iterator[_Comparison]:
    for position, index in enumerate(claim.scenarios):
        outcome, name = outcomes[index], claim.estimator
        if not outcome.track.tally:
            continue
        if isinstance(claim.check, Risk):
            risk, expected = outcome.risk(name, "checked"), claim.expected[position]
            yield _Comparison(
                "risk",
                outcome,
                name,
                expected,
                risk and with_error_of(risk, Estimate(risk.repetitions, expected, claim.check.se, 0.0)),
            )
        else:
            gain = outcome.get(name, "gain" if claim.over == "mle" else f"over {claim.over}")
            yield _Comparison("dominates", outcome, name, 0.0, gain, other=claim.over)


def _rare_loss(outcome: Outcome) -> float:
    is_random = isinstance(outcome.scenario.truth.item, Prior)
    return outcome.scenario.model().rare_loss(outcome.tally.repetitions) if is_random else 0.0


class _Judge:
    def __init__(self, alpha: float) -> None:
        self.alpha, self._rare_loss = alpha, cache(_rare_loss)

    def _slack(self, outcome: Outcome, *names: str | None) -> float:
        jump = max(outcome.expected[name].jump for name in names if name in outcome.expected)
        events = unseen(outcome.tally.repetitions, outcome.scenario.n, self.alpha, jump)
        return outcome.variance * events + self._rare_loss(outcome)

    def __call__(self, comparison: _Comparison) -> Row:
        check, outcome, name, expected, error, unit, is_loss, other = comparison
        heavy = is_loss and (outcome.heavy(name) or (other and outcome.heavy(other)))
        if error is None or heavy:
            found = Verdict(INCONCLUSIVE, math.nan, heavy or "the estimator failed in some repetitions")
        else:
            # A risk is a sum of squares, good to its own size. The others are differences of terms of size n sigma^2.
            floor = (
                outcome.scenario.n * outcome.variance * (1e-15 if check in ("theory", "risk") else 1e-3)
                if is_loss
                else 1.0
            )
            slack = self._slack(outcome, name, other) if is_loss else math.log(2 / self.alpha) / error.repetitions
            if (df := outcome.scenario.noise.item.tail_index) <= 6:  # the skewness is infinite, whatever the sample's
                error = skewed_against(error, error.repetitions ** (1 - df / 4))
            found = judge(error, self.alpha, abs(expected) + floor, slack)
        mean, se = (math.nan, math.nan) if error is None else (error.mean, math.nan if heavy else error.se)
        observed = (expected + mean) / unit if math.isfinite(expected) else math.nan
        return Row(
            check,
            outcome.scenario.name,
            name,
            observed,
            expected / unit,
            se / unit,
            found.detectable / unit,
            *found[::2],
        )


def _failures(outcome: Outcome) -> Iterator[Row]:
    for name, expected in outcome.expected.items():
        if count := outcome.tally.events[expected.position, 1]:
            repetition, message = outcome.tally.failures[expected.position][0]
            reason = (
                f"failed in {count:.0f} of {outcome.tally.repetitions} repetitions, first in repetition {repetition}: "
                f"{message}"
            )
            yield Row("failures", outcome.scenario.name, name, count, 0.0, math.nan, math.nan, FAIL, reason)


def _dominance(claim: Claim, judged: list[tuple[_Comparison, Row]]) -> Iterator[Row]:
    """One verdict for each n. `observed` is the gain where it is least if that is significant, and else where it is
    greatest."""
    by_n: dict[int, list[Row]] = defaultdict(list)
    for comparison, row in judged:
        by_n[comparison.outcome.scenario.n].append(row)
    for n, rows in by_n.items():
        significant = sorted((row for row in rows if row.verdict == FAIL), key=lambda row: row.observed)
        unknown = [row for row in rows if math.isnan(row.se) or (row.reason == SUSPECT and row.observed < 0)]
        if significant and significant[0].observed < 0:
            shown, verdict, reason = significant[0], FAIL, f"worse than {claim.over} at {significant[0].scenario}"
        elif unknown:
            shown, verdict, reason = (
                unknown[0],
                INCONCLUSIVE,
                f"against {claim.over} at {unknown[0].scenario}: {unknown[0].reason}",
            )
        elif significant:
            shown, verdict = significant[-1], PASS
            reason = (
                f"better than {claim.over} in {len(significant)} of {len(rows)} scenarios, "
                "and significantly worse in none"
            )
        else:
            shown, verdict = rows[0], INCONCLUSIVE
            reason = f"nowhere significantly better or worse than {claim.over}" + (
                f": {shown.reason}" if shown.reason else ""
            )
        detectable = max((row.detectable for row in rows if row.detectable >= 0), default=math.nan)
        yield shown._replace(scenario=f"n={n}", detectable=detectable, verdict=verdict, reason=reason)


def _negated(row: Row) -> Row:
    if row.verdict == FAIL:
        return row._replace(verdict=PASS, reason=f"failed, as expected: {row.reason}")
    if row.verdict == PASS:
        return row._replace(verdict=FAIL, reason=f"was expected to fail, but held{': ' * bool(row.reason)}{row.reason}")
    return row
