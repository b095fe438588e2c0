"""The ways to answer one question, from the strongest down. Each is worked out only when it is asked for."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simstudy import guard
from simstudy.arrays import Array
from simstudy.engine.batch import one_blas_thread
from simstudy.engine.cluster import Client
from simstudy.engine.dispatch import Dispatcher
from simstudy.engine.evidence import Evidence
from simstudy.engine.fingerprint import Digests, digest_if_known, digests_of
from simstudy.engine.outcome import Outcome
from simstudy.engine.plan import plan_of
from simstudy.engine.poles import Pole, declared_pole, find_poles
from simstudy.engine.runner import Progress, Runner
from simstudy.engine.store import Store
from simstudy.estimators.centres import rank_of
from simstudy.estimators.spherical import Spherical, is_spherical
from simstudy.numerics.quadrature import DivergenceError
from simstudy.streams import key_of
from simstudy.theory.model import Levels
from simstudy.worst.prover.proof import Proof, prove
from simstudy.worst.question import NoExactRiskError, Question
from simstudy.worst.radial import centres_of, radial_peak, spherical_rules
from simstudy.worst.rays import RayPoint, exact_ray, simulated_ray
from simstudy.worst.sampling import Trials, failed_at
from simstudy.worst.scan import Peak
from simstudy.worst.search import Choice, Search, rounded
from simstudy.worst.separable import separable_peak

LARGEST_SEARCH = 10**5  # n
TOO_LARGE = f"there is no exact risk to go by, and a search is limited to n = {LARGEST_SEARCH:,}"
log = logging.getLogger("simstudy")


class Resources(NamedTuple):
    """Where a search's work is done, kept and shown."""

    store: Store | None = None
    cores: int | None = None
    client: Client | None = None
    progress: Progress | None = None


class Confirmed(NamedTuple):
    """A search's mean, and the fresh draws there."""

    found: Choice
    mean: Levels
    evidence: Evidence
    is_from_store: bool  # those draws, all of them

    @property
    def fault(self) -> str:
        """What went wrong in a rule or the loss, if anything did."""
        outcome = self.evidence.outcome
        for evidence in map(outcome.of, outcome.expected):
            if evidence.failures:
                _, cause = evidence.failures.first[0]
                return failed_at(evidence.name, self.mean.vector(), cause)
            if evidence.is_unsound:
                return f"{evidence.name} mixes the rows of a block, or does not give the same values twice"
        return self.found.failure


class Inquiry:
    def __init__(self, question: Question, resources: Resources) -> None:
        self.question = question
        self.resources = resources
        self._is_current = not question.job.has_users_code  # whether what is stored of the rules can be trusted

    @cached_property
    def _spherical(self) -> dict[str, Spherical] | None:
        return spherical_rules(self.question)

    @cached_property
    def proof(self) -> Proof | None:
        """What can be proved of the two rules, over all means."""
        question = self.question
        if self._spherical is None or question.over is None or question.model.variance_df:
            return None
        centre, *others = centres_of(self._spherical)
        dimension = question.n - rank_of(centre)
        return None if others or not dimension else prove(self._spherical, dimension)

    @cached_property
    def peak(self) -> Peak | None:
        """The worst mean by exact risks."""
        try:
            with np.errstate(all="ignore"):
                return radial_peak(self.question, self._exact_value) or separable_peak(self.question)
        except NoExactRiskError:
            return None

    def _exact_value(self, mean: Levels) -> float:
        """Give the value. Where the risks are too close to tell apart, the psi of a proof still can."""
        variance = self.question.model.variance
        value = self.question.exact_value(mean)
        if value or not self.proof:
            return value
        assert self._spherical is not None
        try:
            return variance * self.proof.excess(mean.squared_distance(centres_of(self._spherical)[0]) / variance)
        except (DivergenceError, OverflowError):
            return value

    def to_type(self, peak: Peak) -> Levels:
        """Round a peak's mean, to the fewest digits that keep its value and keep that above the bound."""
        for digits in range(4, 16):
            mean = rounded(peak.mean, self.question.sd, digits)
            with np.errstate(all="ignore"):
                value = self._exact_value(mean)
            if value > self.question.bound and math.isclose(value, peak.value, rel_tol=1e-6):
                return mean
        return peak.mean

    @property
    def can_search(self) -> bool:
        return self.question.n <= LARGEST_SEARCH

    def search(self, starts: list[Array]) -> Confirmed:
        """Find a mean, beginning also from these, and simulate there on a stream that the search never saw.

        A stored search of a user's code stands only if the draws that confirmed it still do.
        """
        inputs = self._inputs("search", starts)
        if stored := self._recall(inputs):
            searched = self._confirm(Choice(**stored))
            self._is_current = self._is_current or searched.is_from_store
            if self._is_current:
                return searched
        where = self.question.job.scenario.group
        log.info("Searching for the worst mean of %s, at %s", self.question.name, where, extra={"lasts": True})
        with one_blas_thread(), np.errstate(all="ignore"):
            found = Search(self.question, self._trials("search", self._show)).run(starts)
        if not found.failure:
            self._keep(inputs, found._asdict())
        return self._confirm(found)

    def ray(self, through: Levels) -> list[RayPoint]:
        with one_blas_thread(), np.errstate(all="ignore"):
            if exact := exact_ray(self.question, through):
                return exact
            inputs = self._inputs("ray", through)
            if self._is_current and (stored := self._recall(inputs)):
                return [RayPoint(**point) for point in stored]
            points = simulated_ray(self.question, through, self._trials("ray", lambda calls: None))
        self._keep(inputs, [point._asdict() for point in points])
        return points

    @cached_property
    def _poles(self) -> list[Pole]:
        """Those that the rules declare, and those that a probe finds in a user's rule."""
        model = self.question.model
        rules = self.question.rules.values()
        declared = [pole for rule in rules if (pole := declared_pole(rule, model.n))]
        with np.errstate(all="ignore"):
            probed = [find_poles(rule, model) for rule in rules if rule.is_users and not is_spherical(rule)]
        return declared + [pole for poles in probed for pole in poles]

    def _key(self, purpose: str) -> int:
        job = self.question.job
        return key_of(job.seed, job.scenario.group, purpose)

    def _trials(self, purpose: str, on_calls: Callable[[int], None]) -> Trials:
        return Trials(self.question, self._poles, self._key(purpose), on_calls)

    def _show(self, calls: float) -> None:
        guard.raise_if_stopped()
        if self.resources.progress:
            self.resources.progress(calls, self.question.calls)

    def _confirm(self, found: Choice) -> Confirmed:
        """Spend the calls that are left as a study would, on its workers and with its probes and spot checks."""
        store, cores, client, _ = self.resources
        mean = Levels.of(np.array(found.mu))
        job = replace(self.question.job_at(mean, self._key("confirm")), poles=tuple(self._poles))
        outcome = Outcome(plan_of(job), Digests(self._inputs("confirm", mean), None))
        left = self.question.calls - found.calls

        def show(done: float, total: float) -> None:
            self._show(found.calls + left * done / total)

        runner = Runner([outcome.track], store, Dispatcher(cores, client), show)
        runner.advance([left])
        outcome.distrust(frozenset(outcome.track.unrepeatable))
        return Confirmed(found, mean, outcome.of(self.question.name), is_from_store=runner.computed == 0)

    @cached_property
    def _digest(self) -> str | None:
        """That of the question. None if the rules have none."""
        question = self.question
        assert isinstance(question.model.truth, Levels)
        (digests,) = digests_of([question.job_at(question.model.truth, question.job.seed)])
        return digests.inputs and digest_if_known(
            [digests.inputs, list(question.rules), question.region, question.calls]
        )

    def _inputs(self, purpose: str, means: object) -> str | None:
        """Give a digest of the question, and of what is done at these means."""
        return self._digest and digest_if_known([self._digest, purpose, means])

    def _recall(self, inputs: str | None) -> Any:
        store = self.resources.store
        return store.recall(inputs) if store and inputs else None

    def _keep(self, inputs: str | None, value: object) -> None:
        if self.resources.store and inputs:
            self.resources.store.keep(inputs, value)
