"""What is known of one estimator in one scenario before anything is simulated."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from simstudy import theory
from simstudy.arrays import Array
from simstudy.engine.plan import Entrant, Plan
from simstudy.engine.poles import Pole, declared_pole
from simstudy.engine.unseen import Rarities
from simstudy.estimators.base import Estimator, TuningPath
from simstudy.estimators.centres import Centre
from simstudy.estimators.spherical import Spherical, is_spherical
from simstudy.measures.base import Average, ByCoordinate
from simstudy.theory.model import Model

_MOST_SIGNAL = 4.0  # |mu|^2 over the MLE's risk. No rule is expected to take a stronger one for none


@dataclass(frozen=True)
class Expected:
    """Each exact value is None where theory has nothing to say."""

    position: int  # among the study's estimators
    risk: float | None
    df: float | None
    measures: dict[str, float]  # by column, those that theory knows
    best_fixed_risk: float | None
    coordinates: Array | None
    is_linear: bool  # so that a score which did not vary in a run never does
    is_identity: bool
    fallback_size: float  # the most that turning into another rule may add to its loss, over the MLE's. 0 if it cannot
    crossings: float  # how often in one repetition it takes the less usual of its two forms, if it has two
    rarities: Rarities
    poles: list[Pole]

    @classmethod
    def of(cls, plan: Plan, entrant: Entrant) -> "Expected":
        rule = entrant.rule
        model = plan.model
        subject = entrant.subject
        averages = {}
        coordinates = None
        for column, measure in entrant.measures.items():
            if isinstance(measure, Average):
                averages[column] = measure.exact(subject)
            elif isinstance(measure, ByCoordinate):
                coordinates = measure.exact(subject, plan.loss)
        return cls(
            position=entrant.position,
            risk=plan.job.exact_risks[entrant.name],
            df=theory.degrees_of_freedom(rule, model),
            measures={column: value for column, value in averages.items() if value is not None},
            best_fixed_risk=_best_fixed_risk(entrant.path, model) if entrant.path else None,
            coordinates=coordinates,
            is_linear=theory.is_linear(rule, model),
            is_identity=rule.is_identity,
            fallback_size=_fallback_size(model) if rule.may_fall_back else 0.0,
            crossings=theory.crossings(rule, model),
            rarities=_rarities(rule, model),
            poles=_known_poles(rule, model.n),
        )


def _best_fixed_risk(path: TuningPath, model: Model) -> float | None:
    risks = np.array([theory.risk(path.rule(value), model) for value in path.grid], np.float64)
    if np.isnan(risks).any():
        return None
    best = int(risks.argmin())
    if np.isinf(risks).any():  # under a prior of infinite variance, only the rule that leaves x alone is finite
        return float(risks[best])
    low = path.grid[max(best - 1, 0)]
    high = path.grid[min(best + 1, len(risks) - 1)]

    def risk_between(share: float) -> float:
        risk = theory.risk(path.rule(low + share * (high - low)), model)
        return math.inf if risk is None else risk

    found = scipy.optimize.minimize_scalar(risk_between, bounds=(0, 1))
    return float(min(found.fun, risks[best]))


def _fallback_size(model: Model) -> float:
    """Give the risks of x and of 0 together, over that of x. They are what a rule most often falls back on."""
    signal = model.squared_distance(0.0) / (model.n * model.variance) if model.is_described else _MOST_SIGNAL
    return 1 + min(signal, _MOST_SIGNAL)


def _rarities(rule: Estimator, model: Model) -> Rarities:
    """Give the rule's jump, its switch and, for a spherical rule, the steps that the data could reach."""
    found = Rarities(jump=rule.jump(model.n))
    switch = rule.switch(model.n)
    if switch is not None and _may_have_length(switch, model):
        found = found.with_those_of(Rarities(jump=switch))
    for step in rule.landmarks:
        assert isinstance(rule, Spherical)
        if not step.power and _is_within_reach(math.sqrt(step.at), rule, model):
            jump = math.sqrt(step.at) * float(step.changes.max())
            found = found.with_those_of(Rarities(jump, spike=0.0 if step.is_jump else 4 * step.steepness))
    return found


def _usual_length(model: Model, centre: Centre) -> float:
    """Give the root mean square distance of x from a centre, in sigmas."""
    return math.sqrt(model.n + model.squared_distance(centre) / model.variance)


def _may_have_length(length: float, model: Model) -> bool:
    """Say whether |x| may be this, in sigmas."""
    if not (model.is_described and model.is_independent_normal):
        return True
    usual = _usual_length(model, 0.0)
    return usual < math.inf and abs(length - usual) < 6 * model.sd_of_length


def _is_within_reach(length: float, rule: Spherical, model: Model) -> bool:
    """Say whether x may lie at this distance from the rule's centre, in sigmas."""
    if not model.is_described:
        return True
    usual = _usual_length(model, rule.centre)
    if model.is_fixed and model.is_independent_normal:
        return abs(length - usual) < 8
    return length < 4 * usual + 8


def _known_poles(rule: Estimator, n: int) -> list[Pole]:
    poles = [Pole(None, 1, 2 * landmark.power) for landmark in rule.landmarks if landmark.power]
    pole = declared_pole(rule, n)
    # A user's word is enough to distrust a standard error. To call the risk infinite, a probe must confirm it.
    if pole and (pole.dimensions > pole.power or is_spherical(rule)):
        poles.append(pole)
    return poles
