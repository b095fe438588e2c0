"""The checks `dominates` and `worst_risk`, where they speak of every mean in a set."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simstudy.arrays import Array
from simstudy.checks.dominance import Standing, contest_of, dominance_rows
from simstudy.checks.exhibits import Exhibits
from simstudy.checks.inference import FAIL, INCONCLUSIVE, PASS, judge_exact
from simstudy.checks.judging import NO_VALUE, Basis, CheckRow, Contrast
from simstudy.checks.measure import against_bound
from simstudy.engine.evidence import Evidence
from simstudy.engine.outcome import Outcome
from simstudy.engine.quantities import Score
from simstudy.models.means import Mean
from simstudy.study.claims import Claim, Relation
from simstudy.theory.model import Levels
from simstudy.worst.inquiry import LARGEST_SEARCH, Inquiry, Resources, Searched
from simstudy.worst.prover.proof import Finding, Proof
from simstudy.worst.question import PRECISION, Question
from simstudy.worst.scan import Peak

_STARTS = 4  # of the study's own worst means, which a search screens too
_TOO_LARGE = f"there is no exact risk to go by, and a search is limited to n = {LARGEST_SEARCH:,}"


def every_mean_row(
    claim: Claim, outcomes: Sequence[Outcome], alpha: float, resources: Resources, exhibits: Exhibits
) -> CheckRow:
    """Judge a claim on the strongest basis that there is. `outcomes` are those of its scenarios."""
    kind = _Bound if claim.over is None else _Dominance
    return kind(claim, outcomes, alpha, resources, exhibits).row()


class Point(NamedTuple):
    """The claim at one mean. The more `badness` it has, the nearer it is to failing there."""

    evidence: Evidence
    row: CheckRow
    badness: float
    is_broken: bool
    is_in_doubt: bool
    is_better: bool = False  # than the other rule
    is_exact: bool = False

    @property
    def mean(self) -> Levels:
        truth = self.evidence.outcome.scenario.model().truth
        assert isinstance(truth, Levels)
        return truth


class _Judge:
    """The steps that the two checks share."""

    def __init__(
        self, claim: Claim, outcomes: Sequence[Outcome], alpha: float, resources: Resources, exhibits: Exhibits
    ) -> None:
        assert claim.region is not None
        self.claim = claim
        self.outcomes = outcomes
        self.alpha = alpha
        self.exhibits = exhibits
        self.region = claim.region
        question = Question(outcomes[0].track.job, claim.estimator, claim.over, claim.region, claim.calls)
        self.inquiry = Inquiry(question, resources)
        points = [self.point(outcome.of(claim.estimator)) for outcome in outcomes if self._is_inside(outcome)]
        self.points = sorted(points, key=lambda point: -point.badness)  # the study's own, with the worst first

    def point(self, evidence: Evidence) -> Point:
        raise NotImplementedError

    def by_theory(self) -> CheckRow | None:
        """Give the verdict of a proof or of the exact risks, if there is one."""
        raise NotImplementedError

    def broken_at(self, point: Point) -> str:
        """Say how the claim fails at this point, and keep the counterexample."""
        raise NotImplementedError

    def unbroken(self, point: Point, searched: Searched) -> CheckRow:
        """Give the verdict of a search that found nothing."""
        calls = self.inquiry.question.calls
        among = self.region.words and f", among the means{self.region.words}"
        return self.restated(point, Basis.SEARCH, PASS, f"no counterexample in {calls:,} calls{among}")

    def without_inquiry(self, reason: str) -> CheckRow:
        return self.new_row(Basis.SCENARIOS, INCONCLUSIVE, reason, math.nan, math.nan)._replace(se=math.nan)

    def row(self) -> CheckRow:
        names = [name for name in (self.claim.estimator, self.claim.rival) if name]
        if any(outcome.of(name).is_void for outcome in self.outcomes for name in names):
            return self.without_inquiry(NO_VALUE)
        if found := self.by_theory():
            return found
        return self._by_search() if self.inquiry.can_search else self.without_inquiry(_TOO_LARGE)

    def _by_search(self) -> CheckRow:
        starts: list[Array] = [point.mean.vector() for point in self.points[:_STARTS]]
        searched = self.inquiry.search(starts)
        confirmed = self.point(searched.evidence)
        for point in (confirmed, *self.points):
            if point.is_broken:
                return self.restated(point, Basis.SEARCH, FAIL, self.broken_at(point))
        if fault := searched.fault:
            advice = "Mend that, or claim less with `within`"
            return self.restated(confirmed, Basis.SEARCH, INCONCLUSIVE, f"in the search, {fault}. {advice}")
        if confirmed.is_in_doubt:
            reason = f"at the worst mean that a search found, of norm {searched.mean.norm:.4g}: {confirmed.row.reason}"
            reason = reason.replace("run more repetitions", "run more").replace("run more", "raise `calls`")
            return self.restated(confirmed, Basis.SEARCH, INCONCLUSIVE, reason)
        return self.unbroken(confirmed, searched)

    def _is_inside(self, outcome: Outcome) -> bool:
        truth = outcome.scenario.truth.item
        if not isinstance(truth, Mean):
            return False
        return self.region.is_all or self.region.holds(truth.levels(outcome.scenario.n))

    def restated(self, point: Point, basis: Basis, verdict: str, reason: str) -> CheckRow:
        return point.row._replace(scenario=self.claim.scope, basis=basis.value, verdict=verdict, reason=reason)

    def new_row(self, basis: Basis, verdict: str, reason: str, observed: float, detectable: float) -> CheckRow:
        claim = self.claim
        return CheckRow(
            check=claim.check.key,
            scenario=claim.scope,
            estimator=claim.estimator,
            observed=observed + 0.0,
            expected=claim.expected[0] if claim.expected else 0.0,
            se=0.0,
            detectable=detectable,
            verdict=verdict,
            reason=reason,
            basis=basis.value,
        )

    def where(self, mean: Levels) -> str:
        return self.exhibits.add_counterexample(self.claim, self.inquiry, mean)


def _scanned(peak: Peak) -> str:
    tolerance = f"within {peak.slack:.2g}" if peak.slack > PRECISION * abs(peak.value) else "to 8 digits"
    return f"by the exact risks ({peak.covers}; {tolerance})"


class _Dominance(_Judge):
    """A row's `observed` is the gain where the claim fails, or where a search found it least."""

    @property
    def over(self) -> str:
        return str(self.claim.over)

    def point(self, evidence: Evidence) -> Point:
        standing, row, is_exact = contest_of(evidence, self.over, self.alpha)
        return Point(
            evidence=evidence,
            row=row,
            badness=-math.inf if math.isnan(row.observed) else -row.observed,
            is_broken=standing is Standing.WORSE,
            is_in_doubt=standing is Standing.UNKNOWN,
            is_better=standing is Standing.BETTER,
            is_exact=is_exact,
        )

    def by_theory(self) -> CheckRow | None:
        proof = self.inquiry.proof
        if proof and (proof.finding is not Finding.WORSE or self.region.is_all):
            self.exhibits.add_proof(self.claim, proof.steps)
            return self._by_proof(proof)
        peak = self.inquiry.peak
        return self._by_scan(peak) if peak else None

    def _by_proof(self, proof: Proof) -> CheckRow:
        if proof.finding is Finding.EQUAL:
            reason = f"its risk is proved equal to that of {self.over} at every mean, which is not dominance"
            return self.new_row(Basis.PROOF, INCONCLUSIVE, reason, 0.0, 0.0)
        if proof.finding is Finding.BETTER:
            gain = self.points[-1].row.observed if self.points else math.nan
            return self.new_row(Basis.PROOF, PASS, f"proved better than {self.over} at every mean", gain, 0.0)
        reason = f"proved worse than {self.over} at every large mean"
        peak = self.inquiry.peak
        if peak is None or peak.value <= 0:
            return self.new_row(Basis.PROOF, FAIL, reason, math.nan, 0.0)
        return self.new_row(Basis.PROOF, FAIL, f"{reason}, and {self._worse_at(peak)}", -peak.greatest, 0.0)

    def _worse_at(self, peak: Peak) -> str:
        beyond = ", and by ever more further out" if peak.is_unbounded else ""
        return f"by {peak.value:.6g} {self.where(peak.mean)}{beyond}"

    def _by_scan(self, peak: Peak) -> CheckRow | None:
        """Give the verdict, unless the scan's slack leaves it open."""
        question = self.inquiry.question
        detectable = peak.slack + PRECISION * (question.loss.of_data(question.model) or 0.0)
        if peak.value > 0:
            reason = f"worse than {self.over} {self._worse_at(peak)}, by the exact risks"
            return self.new_row(Basis.EXACT, FAIL, reason, -peak.greatest, detectable)
        for point in self.points:
            if point.is_exact and point.is_broken:
                return self.restated(point, Basis.EXACT, FAIL, self.broken_at(point))
        if peak.value + peak.slack > 0:
            return None
        if peak.least < 0:
            reason = f"worse than {self.over} at no mean{self.region.words}, and better at some, {_scanned(peak)}"
            return self.new_row(Basis.EXACT, PASS, reason, -peak.least, detectable)
        reason = f"nowhere better or worse than {self.over}, {_scanned(peak)}"
        return self.new_row(Basis.EXACT, INCONCLUSIVE, reason, 0.0, detectable)

    def broken_at(self, point: Point) -> str:
        row = point.row
        if not math.isfinite(row.observed):
            return f"worse than {self.over} {self.where(point.mean)}: {row.reason}"
        error = f" (se {row.se:.2g})" if row.se > 0 else ""
        return f"worse than {self.over} by {-row.observed:.4g}{error} {self.where(point.mean)}"

    def unbroken(self, point: Point, searched: Searched) -> CheckRow:
        row = super().unbroken(point, searched)
        if searched.found.gains or any(each.is_better for each in (point, *self.points)):
            return row._replace(reason=f"over {self.over}: {row.reason}")
        reason = f"nowhere significantly better than {self.over}; {row.reason}"
        return row._replace(verdict=INCONCLUSIVE, reason=reason)

    def without_inquiry(self, reason: str) -> CheckRow:
        """Fall back on the study's own scenarios within the set."""
        if not self.points:
            return super().without_inquiry(reason)
        inside = [point.evidence.outcome for point in self.points]
        (row,) = dominance_rows(self.claim.estimator, self.over, inside, self.alpha)
        because = "" if reason == NO_VALUE else f", since {reason}"
        return row._replace(scenario=self.claim.scope, reason=row.reason + because)


class _Bound(_Judge):
    """A row's `observed` is the greatest risk."""

    @property
    def bound(self) -> float:
        return self.claim.expected[0]

    def point(self, evidence: Evidence) -> Point:
        exact = None if evidence.is_void else evidence.exact_risk
        row = self._simulated(evidence) if exact is None else self._against(exact, exact, evidence.tail.explanation)
        return Point(
            evidence=evidence,
            row=row,
            badness=-math.inf if math.isnan(row.observed) else row.observed,
            is_broken=row.verdict == FAIL,
            is_in_doubt=row.verdict == INCONCLUSIVE,
        )

    def _simulated(self, evidence: Evidence) -> CheckRow:
        risk = evidence.get(Score.RISK)
        contrast = Contrast("worst_risk", evidence, Score.RISK, self.bound, risk and risk.less(self.bound))
        return against_bound(contrast, Relation.AT_MOST, self.alpha)

    def _against(self, least: float, most: float, reason: str) -> CheckRow:
        """Hold an exact risk, which lies between two values, to the bound."""
        question = self.inquiry.question
        rounding = judge_exact(self.bound, self.bound, 0.0, 1.0, question.n * question.model.variance).detectable / 2
        verdict = FAIL if least > self.bound + rounding else PASS if most <= self.bound + rounding else INCONCLUSIVE
        slack = most - least if most > least else 0.0
        return self.new_row(Basis.EXACT, verdict, reason, least, slack + 2 * rounding)

    def by_theory(self) -> CheckRow | None:
        peak = self.inquiry.peak
        if peak is None:
            return None
        reason = f"the greatest risk of any mean{self.region.words} is {peak.value:.8g}, {_scanned(peak)}"
        row = self._against(peak.greatest, peak.greatest + peak.slack, reason)
        if row.verdict != FAIL:
            return row
        if peak.is_unbounded:
            peak = self.inquiry.beyond(peak, self.bound)
        beyond = ", and grows without bound" if peak.is_unbounded else ""
        return row._replace(reason=f"the exact risk is {peak.value:.8g} {self.where(peak.mean)}{beyond}")

    def broken_at(self, point: Point) -> str:
        row = point.row
        error = f" (se {row.se:.2g})" if row.se > 0 else ""
        return f"the risk is {row.observed:.6g}{error} {self.where(point.mean)}"
