"""What theory expects of a scenario, beside what was simulated."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from simstudy import theory
from simstudy.arrays import Array
from simstudy.bayes.priors import Prior
from simstudy.engine.plan import Plan, Quantity
from simstudy.engine.runner import Track
from simstudy.engine.sampler import has_heavy_loss
from simstudy.engine.tally import Estimate, Tally, is_heavy_tailed
from simstudy.estimators.base import Estimator, Path
from simstudy.estimators.spherical import Linear
from simstudy.estimators.threshold import HardThreshold, in_sigmas
from simstudy.study.scenario import Scenario
from simstudy.theory.model import Model

_WATCHED = (
    "the loss has a heavy tail, so it has no reliable standard error. If the rule divides by a distance from a point, "
    "declare it with `pole: zero` (or a number, or mean), or take the rule's positive part"
)


@dataclass(frozen=True)
class Expected:
    """For one estimator. None where theory has nothing to say."""

    position: int
    risk: float | None
    df: float | None
    fdr: float | None
    best_fixed_risk: float | None
    coordinates: Array | None
    jump: float  # in sigmas
    heavy: str | None  # why its loss is known to have no standard error

    @classmethod
    def of(cls, plan: Plan, position: int, rule: Estimator) -> "Expected":
        model, measures = plan.model, plan.job.measures
        path = rule.path(plan.setting) if "optimism" in measures and rule.claims("path") else None
        return cls(
            position,
            theory.risk(rule, model),
            theory.degrees_of_freedom(rule, model),
            theory.false_discovery_rate(rule, model),
            _best_fixed_risk(path, model) if path else None,
            theory.coordinate_risks(rule, model) if "coordinate_risk" in measures else None,
            in_sigmas(rule.threshold, model.n) if isinstance(rule, HardThreshold) else 0.0,
            _heavy(plan, rule),
        )


def _best_fixed_risk(path: Path, model: Model) -> float | None:
    risks = np.array([theory.risk(path.rule(value), model) for value in path.grid], np.float64)
    if np.isnan(risks).any():
        return None
    best = int(risks.argmin())
    low, high = path.grid[max(best - 1, 0)], path.grid[min(best + 1, len(risks) - 1)]
    found = scipy.optimize.minimize_scalar(
        lambda u: theory.risk(path.rule(low + u * (high - low)), model), bounds=(0, 1)
    )
    return float(min(found.fun, risks[best]))


def _heavy(plan: Plan, rule: Estimator) -> str | None:
    truth = plan.model.truth
    if plan.job.scenario.noise.item.tail_index <= 4:
        return "under t noise with df <= 4 the loss has infinite variance"
    if not plan.model.is_spherical and has_heavy_loss(rule, plan.model.n, 2):
        return (
            "near the rule's pole the loss has infinite variance, "
            "and the remedy needs independent normal noise of one variance"
        )
    if isinstance(truth, Prior) and truth.tail_index <= 4 and isinstance(rule, Linear) and rule.factor != 1:
        return "under a t prior with df <= 4 a linear rule's loss has infinite variance"
    return None


class Outcome:
    """It keeps no plan, since a plan can hold vectors of length n."""

    def __init__(self, plan: Plan, inputs: str | None) -> None:
        self.track = Track(plan.job, inputs, plan.cost, plan.is_compiled)
        self.scenario: Scenario = plan.job.scenario
        self.method, self.variance = plan.sampler.method, plan.model.variance
        self.expected = {
            name: Expected.of(plan, position, rule) for position, (name, rule) in enumerate(plan.rules.items())
        }
        self.rows: dict[Quantity, int] = {quantity: row for row, quantity in enumerate(plan.quantities)}

    @property
    def tally(self) -> Tally:
        assert self.track.tally is not None
        return self.track.tally

    def get(self, name: str, what: str) -> Estimate | None:
        """None if it was not measured, or has no value because the estimator failed or has no divergence."""
        estimate = self.tally.estimate(self.rows[name, what]) if (name, what) in self.rows else None
        return estimate if estimate and math.isfinite(estimate.mean) else None

    def risk(self, name: str, controlled: str = "controlled") -> Estimate | None:
        """With control variates, if they are on and they help."""
        plain, reduced = self.get(name, "risk"), self.get(name, controlled)
        if not (plain and reduced and reduced.se < plain.se):
            return plain
        # The controls can explain a loss entirely, as they do James-Stein's at its centre. Rounding error remains.
        floor = min(1e-12 * self.scenario.n * self.variance, plain.se)
        return reduced if reduced.se > floor else reduced._replace(se=floor, skew=0.0)

    def heavy(self, name: str) -> str | None:
        """Why this estimator's loss has no standard error, if it has none."""
        expected = self.expected.get(name)
        if expected is None:  # the MLE, when it is not listed
            return None
        tail = self.tally.tails.get(expected.position)
        watched = tail is not None and is_heavy_tailed(tail, self.tally.repetitions, self.scenario.n * self.variance)
        return expected.heavy or (_WATCHED if watched else None)
