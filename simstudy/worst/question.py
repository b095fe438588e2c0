"""One question: at which mean of a set is a rule's risk greatest, or greatest beside another's?"""

import math
import uuid
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy import theory
from simstudy.engine.job import Job
from simstudy.estimators.base import Estimator, bind
from simstudy.estimators.setting import Setting
from simstudy.estimators.spherical import MLE
from simstudy.measures.base import Loss, Subject
from simstudy.study.regions import Region
from simstudy.theory.model import Levels, Model

_CHEAP = 10_000  # nanoseconds for a call, roughly
_MOST_NUMBERS = 2 * 10**9  # in all the calls of a default search


class NoExactRiskError(Exception):
    """Theory cannot give a risk that a scan needs."""


@dataclass(frozen=True, eq=False)
class Question:
    """Its value at a mean is the rule's risk there, less that of the other rule if there is one."""

    job: Job  # of any scenario that has its n, its noise and its rules
    name: str
    over: str | None
    region: Region
    given_calls: int | None = None
    bound: float = 0.0  # that the value is claimed to keep to

    @cached_property
    def model(self) -> Model:
        zero = Levels(np.zeros(1), np.array([self.job.scenario.n]))
        return replace(self.job.scenario, moved_to=zero).model()

    @cached_property
    def setting(self) -> Setting:
        return self.job.scenario.setting(self.model, self.job.loss, needs_estimates=False)

    @cached_property
    def loss(self) -> Loss:
        return self.job.loss.worked_out(self.job.scenario.values)

    @cached_property
    def rules(self) -> dict[str, Estimator]:
        """The bound rules by name, with the other one second. The MLE need not be in the study."""
        known = {"mle": MLE(), **self.job.estimators}
        return {name: bind(known[name], self.setting) for name in (self.name, self.over) if name is not None}

    @property
    def n(self) -> int:
        return self.model.n

    @property
    def sd(self) -> float:
        """The root of the noise's mean variance."""
        return math.sqrt(self.model.variance)

    @property
    def unit(self) -> float:
        """The size of the loss in one coordinate, if it is known; and else 0."""
        growth = self.loss.growth(self.job.scenario.model())
        return growth.weight * self.sd**growth.degree if growth else 0.0

    @property
    def plainly_bad(self) -> float:
        """A value that is well beyond both the bound and the MLE's risk."""
        return 2 * max(self.bound, self.loss.of_data(self.model) or 0.0)

    @cached_property
    def calls(self) -> int:
        """The budget of a search. A call gives one x to each of the rules."""
        if self.given_calls:
            return self.given_calls
        is_cheap = all(map(self._is_cheap, self.rules.values())) and self._is_cheap(self.loss)
        return min(10**6 if is_cheap else 10**5, _MOST_NUMBERS // self.n)

    def _is_cheap(self, item: Estimator | Loss) -> bool:
        """Say whether it takes whole blocks, if it is a user's; and else whether it is quick."""
        if item.is_users:
            return bool(getattr(item, "vectorized", True))
        return item.cost(min(self.n, 100)) <= _CHEAP

    def tolerance(self, exact: float) -> float:
        return theory.tolerance(exact, self.n * self.model.variance)

    def model_at(self, mean: Levels) -> Model:
        return replace(self.model, truth=mean)

    def exact_risk(self, rule: Estimator, mean: Levels) -> float:
        risk = self.loss.exact(Subject(rule, self.model_at(mean), self.setting))
        if risk is None or math.isnan(risk):
            raise NoExactRiskError
        return risk

    def exact_value(self, mean: Levels) -> float:
        """Give the value by exact risks. Two that are equal to within their precision differ by 0."""
        own, *others = (self.exact_risk(rule, mean) for rule in self.rules.values())
        if not others:
            return own
        if own == others[0] == math.inf:
            raise NoExactRiskError
        excess = own - others[0]
        return 0.0 if abs(excess) <= self.tolerance(min(own, others[0])) else excess

    def job_at(self, mean: Levels, seed: int) -> Job:
        """Give the job that simulates only these rules, at this mean."""
        estimators = {name: rule for name, rule in self.job.estimators.items() if name in self.rules}
        return replace(
            self.job,
            scenario=replace(self.job.scenario, moved_to=mean),
            estimators=estimators,
            measures={},
            pairs=() if self.over in (None, "mle") else ((self.name, str(self.over)),),
            variance_reduction=False,
            has_sharp_controls=True,
            seed=seed,
            token=uuid.uuid4().hex,
            exact_risks={},
            doubts=[],
        )
