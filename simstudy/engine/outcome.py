"""What theory expects of a scenario, beside what was simulated."""

import math
from functools import cached_property

from simstudy.engine.evidence import Evidence
from simstudy.engine.expected import Expected
from simstudy.engine.fingerprint import Digests, draws_digest
from simstudy.engine.moments import Estimate
from simstudy.engine.plan import Plan
from simstudy.engine.quantities import Quantity, Score
from simstudy.engine.tally import Tally
from simstudy.engine.track import Track
from simstudy.measures.base import Average
from simstudy.study.scenario import Scenario
from simstudy.theory.model import Spread


class Outcome:
    """One scenario. It keeps no plan or model, since they can hold vectors of length n."""

    def __init__(self, plan: Plan, digests: Digests) -> None:
        model = plan.model
        self.track = Track(plan.job, digests.inputs, plan.cost, plan.is_compiled, plan.recipe)
        self.scenario: Scenario = plan.job.scenario
        self.method = plan.sampler.method
        self.draws = draws_digest(digests, plan.sampler)
        self.sampled_poles = plan.sampler.poles
        self.facts = model.facts
        self.tail_index_of_means = model.tail_index_of_means
        self.has_df = model.has_known_variance  # they are in units of sigma^2
        self.loss = plan.loss
        self.is_squared = plan.is_squared
        self.mle_risk = plan.loss.of_data(model)
        self.measures = {
            column: each for entrant in plan.entrants.values() for column, each in entrant.measures.items()
        }
        averages = {"risk": plan.loss, **self.measures}
        self.growths = {column: each.growth(model) for column, each in averages.items() if isinstance(each, Average)}
        self.controls = plan.controls
        self.joint = plan.joint
        self.expected = {name: Expected.of(plan, entrant) for name, entrant in plan.entrants.items()}
        self.rows: dict[Quantity, int] = plan.moment_rows
        self.unsound: frozenset[str] = frozenset()  # the estimators found, in any scenario, to mix rows or not repeat
        self._stated_variance = model.variance
        self._evidence: dict[str, Evidence] = {}

    @property
    def tally(self) -> Tally:
        assert self.track.tally is not None
        return self.track.tally

    @property
    def variance(self) -> float:
        """The mean variance of the noise: as the model states it, or else as it was simulated."""
        row = self.rows.get((next(iter(self.expected)), Score.NOISE))
        if row is None or self.track.tally is None:
            return self._stated_variance
        seen = Estimate.of(*self.tally.moments[row].tolist()).mean / self.scenario.n
        if not 0 < seen < math.inf:
            return self._stated_variance
        return max(seen, 1.0) if self.facts.is_poisson else seen  # however small its mean, a count moves by 1

    @cached_property
    def spread_of_prior(self) -> Spread:
        return self.scenario.model().spread_of_prior

    def distrust(self, unsound: frozenset[str]) -> None:
        """Give no figures for these estimators. The fault is in their code, whichever scenario showed it."""
        if unsound != self.unsound:
            self.unsound = unsound
            self.forget_evidence()

    def forget_evidence(self) -> None:
        """Free what has been worked out from the tally. It is worked out again if it is asked for."""
        self._evidence.clear()

    def of(self, name: str) -> Evidence:
        """Give what the repetitions so far say of this estimator."""
        if name not in self._evidence or self._evidence[name].tally is not self.tally:
            self._evidence[name] = Evidence(self, name)
        return self._evidence[name]
