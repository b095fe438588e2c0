"""The checks `dominates` and `worst_risk`, where they speak of every mean in a set."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simstudy.arrays import Array
from simstudy.checks.dominance import Standing, contest_of, dominance_rows
from simstudy.checks.exhibits import Exhibits
from simstudy.checks.judging import NO_VALUE, Basis, CheckRow, Contrast
from simstudy.checks.measure import against_bound
from simstudy.engine.evidence import Evidence
from simstudy.engine.outcome import Outcome
from simstudy.engine.quantities import Score
from simstudy.models.means import Mean
from simstudy.storage.verdicts import FAIL, INCONCLUSIVE, PASS
from simstudy.study.claims import Claim, Relation
from simstudy.theory.model import Levels
from simstudy.worst.inquiry import TOO_LARGE, Confirmed, Inquiry, Resources
from simstudy.worst.prover.proof import Conclusion, Proof
from simstudy.worst.question import Question
from simstudy.worst.scan import Peak

_STARTS = 4  # of the study's own worst means, which a search screens too


def every_mean_row(
    claim: Claim, outcomes: Sequence[Outcome], alpha: float, resources: Resources, exhibits: Exhibits
) -> CheckRow:
    """Judge a claim on the strongest basis that there is. `outcomes` are those of its scenarios."""
    kind = _Bound if claim.over is None else _Dominance
    return kind(claim, outcomes, alpha, resources, exhibits).row()


def undecided_row(claim: Claim, reason: str) -> CheckRow:
    nothing = math.nan
    return CheckRow(
        claim.check.key, claim.scope, claim.estimator, nothing, claim.bound, nothing, nothing, INCONCLUSIVE, reason
    )


class Reading(NamedTuple):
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
        return self.evidence.outcome.scenario.fixed_means()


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
        question = Question(outcomes[0].track.job, claim.estimator, claim.over, claim.region, claim.calls, claim.bound)
        self.inquiry = Inquiry(question, resources)
        readings = [self.reading(outcome.of(claim.estimator)) for outcome in outcomes if self._is_inside(outcome)]
        self.readings = sorted(readings, key=lambda reading: -reading.badness)  # the study's own, with the worst first

    def reading(self, evidence: Evidence) -> Reading:
        raise NotImplementedError

    def by_theory(self) -> CheckRow | None:
        """Give the verdict of a proof or of the exact risks, if there is one."""
        raise NotImplementedError

    def broken_at(self, reading: Reading) -> str:
        """Say how the claim fails here, and keep the counterexample."""
        raise NotImplementedError

    def unbroken(self, reading: Reading, searched: Confirmed) -> CheckRow:
        """Give the verdict of a search that found nothing."""
        calls = self.inquiry.question.calls
        among = "" if self.region.is_all else f", among {self.region.in_words}"
        return self.restated(reading, Basis.SEARCH, PASS, f"no counterexample in {calls:,} calls{among}")

    def too_large(self) -> CheckRow:
        return undecided_row(self.claim, TOO_LARGE)

    def row(self) -> CheckRow:
        names = [name for name in (self.claim.estimator, self.claim.rival) if name]
        if any(outcome.of(name).is_void for outcome in self.outcomes for name in names):
            return undecided_row(self.claim, NO_VALUE)
        if found := self.by_theory():
            return found if found.basis == Basis.PROOF or found.verdict == FAIL else self._unless_refuted(found)
        return self._by_search() if self.inquiry.can_search else self.too_large()

    def _unless_refuted(self, row: CheckRow) -> CheckRow:
        """Give a scan's verdict, unless the exact risks fail the claim at one of the study's own means."""
        for reading in self.readings:
            if reading.is_exact and reading.is_broken:
                return self.restated(reading, Basis.EXACT, FAIL, self.broken_at(reading))
        return row

    def _by_search(self) -> CheckRow:
        starts: list[Array] = [reading.mean.vector() for reading in self.readings[:_STARTS]]
        searched = self.inquiry.search(starts)
        confirmed = self.reading(searched.evidence)
        for reading in (confirmed, *self.readings):
            if reading.is_broken:
                return self.restated(reading, Basis.SEARCH, FAIL, self.broken_at(reading))
        if fault := searched.fault:
            advice = "Mend that, or claim less with `within`"
            return self.restated(confirmed, Basis.SEARCH, INCONCLUSIVE, f"in the search, {fault}. {advice}")
        if confirmed.is_in_doubt:
            reason = f"at the worst mean that a search found, of norm {searched.mean.norm:.4g}: {confirmed.row.reason}"
            return self.restated(confirmed, Basis.SEARCH, INCONCLUSIVE, f"{reason}. `calls` sets the repetitions there")
        return self.unbroken(confirmed, searched)

    def _is_inside(self, outcome: Outcome) -> bool:
        truth = outcome.scenario.truth.item
        if not isinstance(truth, Mean):
            return False
        return self.region.is_all or self.region.holds(truth.levels(outcome.scenario.n))

    def restated(self, reading: Reading, basis: Basis, verdict: str, reason: str) -> CheckRow:
        return reading.row._replace(scenario=self.claim.scope, basis=basis.value, verdict=verdict, reason=reason)

    def new_row(self, basis: Basis, verdict: str, reason: str, observed: float, detectable: float) -> CheckRow:
        row = undecided_row(self.claim, reason)
        return row._replace(observed=observed + 0.0, se=0.0, detectable=detectable, verdict=verdict, basis=basis.value)

    def where(self, mean: Levels) -> str:
        return self.exhibits.add_counterexample(self.claim, self.inquiry, mean)


def _scanned(peak: Peak) -> str:
    return f"by the exact risks ({peak.reach})"


class _Dominance(_Judge):
    """A row's `observed` is the gain where the claim fails, or where a search found it least."""

    @property
    def over(self) -> str:
        return str(self.claim.over)

    def reading(self, evidence: Evidence) -> Reading:
        standing, row, is_exact = contest_of(evidence, self.over, self.alpha)
        return Reading(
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
        if proof and (proof.conclusion is not Conclusion.WORSE or self.region.is_all):
            self.exhibits.add_proof(self.claim, proof.steps)
            return self._by_proof(proof)
        peak = self.inquiry.peak
        return self._by_scan(peak) if peak else None

    def _by_proof(self, proof: Proof) -> CheckRow:
        if proof.conclusion is Conclusion.EQUAL:
            reason = f"its risk is proved equal to that of {self.over} at every mean, which is not dominance"
            return self.new_row(Basis.PROOF, INCONCLUSIVE, reason, 0.0, 0.0)
        if proof.conclusion is Conclusion.BETTER:
            gain = self.readings[-1].row.observed if self.readings else math.nan
            return self.new_row(Basis.PROOF, PASS, f"proved better than {self.over} at every mean", gain, 0.0)
        reason = f"proved worse than {self.over} at every large mean"
        peak = self.inquiry.peak
        if peak is None or peak.value <= 0:
            return self.new_row(Basis.PROOF, FAIL, reason, math.nan, 0.0)
        return self.new_row(Basis.PROOF, FAIL, f"{reason}, and {self._worse_at(peak)}", -peak.greatest, 0.0)

    def _worse_at(self, peak: Peak) -> str:
        beyond = ", and by ever more further out" if peak.is_unbounded else ""
        return f"by {peak.value:.6g} {self.where(self.inquiry.to_type(peak))}{beyond}"

    def _by_scan(self, peak: Peak) -> CheckRow | None:
        """Give the verdict, unless the scan's slack leaves it open."""
        question = self.inquiry.question
        detectable = peak.slack + question.tolerance(question.loss.of_data(question.model) or 0.0)
        if peak.value > 0:
            reason = f"worse than {self.over} {self._worse_at(peak)}, {_scanned(peak)}"
            return self.new_row(Basis.EXACT, FAIL, reason, -peak.greatest, detectable)
        if peak.value + peak.slack > 0:
            return None
        if peak.least < 0:
            reason = f"among {self.region.in_words} it is nowhere worse than {self.over}, and somewhere better"
            reason = f"{reason}, {_scanned(peak)}"
            return self.new_row(Basis.EXACT, PASS, reason, -peak.least, detectable)
        reason = f"nowhere better or worse than {self.over}, {_scanned(peak)}"
        return self.new_row(Basis.EXACT, INCONCLUSIVE, reason, 0.0, detectable)

    def broken_at(self, reading: Reading) -> str:
        row = reading.row
        if not math.isfinite(row.observed):
            return f"worse than {self.over} {self.where(reading.mean)}: {row.reason}"
        error = f" (se {row.se:.2g})" if row.se > 0 else ""
        return f"worse than {self.over} by {-row.observed:.4g}{error} {self.where(reading.mean)}"

    def unbroken(self, reading: Reading, searched: Confirmed) -> CheckRow:
        row = super().unbroken(reading, searched)
        if searched.found.gains or any(each.is_better for each in (reading, *self.readings)):
            return row._replace(reason=f"over {self.over}: {row.reason}")
        reason = f"nowhere significantly better than {self.over}; {row.reason}"
        return row._replace(verdict=INCONCLUSIVE, reason=reason)

    def too_large(self) -> CheckRow:
        """Fall back on the study's own scenarios within the set."""
        if not self.readings:
            return super().too_large()
        inside = [reading.evidence.outcome for reading in self.readings]
        (row,) = dominance_rows(self.claim.estimator, self.over, inside, self.alpha)
        return row._replace(scenario=self.claim.scope, reason=f"{row.reason}, since {TOO_LARGE}")


class _Bound(_Judge):
    """A row's `observed` is the greatest risk."""

    def reading(self, evidence: Evidence) -> Reading:
        exact = None if evidence.is_void else evidence.exact_risk
        row = self._simulated(evidence) if exact is None else self._against(exact, exact, evidence.tail.explanation)
        return Reading(
            evidence=evidence,
            row=row,
            badness=-math.inf if math.isnan(row.observed) else row.observed,
            is_broken=row.verdict == FAIL,
            is_in_doubt=row.verdict == INCONCLUSIVE,
            is_exact=exact is not None,
        )

    def _simulated(self, evidence: Evidence) -> CheckRow:
        risk = evidence.get(Score.RISK)
        contrast = Contrast("worst_risk", evidence, Score.RISK, self.claim.bound, risk and risk.less(self.claim.bound))
        return against_bound(contrast, Relation.AT_MOST, self.alpha)

    def _against(self, least: float, most: float, reason: str) -> CheckRow:
        """Hold an exact risk, which lies between two values, to the bound."""
        rounding = self.inquiry.question.tolerance(self.claim.bound)
        limit = self.claim.bound + rounding
        if least > limit:
            return self.new_row(Basis.EXACT, FAIL, reason, least, 2 * rounding)
        verdict = PASS if most <= limit else INCONCLUSIVE
        return self.new_row(Basis.EXACT, verdict, reason, least, most - least + 2 * rounding)

    def by_theory(self) -> CheckRow | None:
        peak = self.inquiry.peak
        if peak is None:
            return None
        growth = ", and still grows where the scan ends" if peak.is_unbounded else ""
        reason = f"the greatest risk of {self.region.in_words} is {peak.value:.8g}{growth}, {_scanned(peak)}"
        row = self._against(peak.value, peak.greatest + peak.slack, reason)
        if row.verdict != FAIL:
            return row
        where = self.where(self.inquiry.to_type(peak))
        return row._replace(
            observed=peak.greatest, reason=f"the risk is {peak.value:.6g} {where}{growth}, {_scanned(peak)}"
        )

    def unbroken(self, reading: Reading, searched: Confirmed) -> CheckRow:
        row = super().unbroken(reading, searched)
        return row._replace(reason=f"{row.reason}. What was observed is the risk at the worst mean that was found")

    def broken_at(self, reading: Reading) -> str:
        row = reading.row
        error = f" (se {row.se:.2g})" if row.se > 0 else ""
        return f"the risk is {row.observed:.6g}{error} {self.where(reading.mean)}"
