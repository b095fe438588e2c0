"""Exact risks, chosen by the estimator's type.

The closed forms read a rule's parameters but never call its code, so that theory and simulation cannot share a mistake.
A subclass is another rule, so only an exact type counts.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from simstudy.arrays import Array, as_vector
from simstudy.bayes.priors import Prior
from simstudy.errors import InputError
from simstudy.estimators import normal_prior, regression, spherical, threshold, tweedie
from simstudy.estimators.base import Estimator, bind, setting_of
from simstudy.estimators.centres import Flat, as_flat, rank_of
from simstudy.estimators.correlated import Berger, Bock
from simstudy.numerics.quadrature import DivergenceError
from simstudy.theory import bayes, coordinatewise, correlated, counts, linear, radial
from simstudy.theory.model import INDEPENDENT_NORMAL, Levels, Model

PRECISION = 1e-8
RISKS: dict[type, Callable[[Any, Model], float | None]] = {
    spherical.Spherical: radial.any_rule,
    spherical.MLE: linear.mle,
    spherical.Linear: linear.linear,
    regression.Ridge: linear.ridge,
    regression.SmoothingSpline: linear.spline,
    spherical.JamesStein: radial.james_stein,
    spherical.JamesSteinPlus: radial.positive_part,
    regression.TunedLinear: radial.positive_part,
    normal_prior.EqualNormalPrior: radial.positive_part,
    Berger: correlated.berger,
    Bock: correlated.bock,
    spherical.Strawderman: radial.strawderman,
    threshold.SoftThreshold: coordinatewise.risk,
    threshold.HardThreshold: coordinatewise.risk,
    threshold.LimitedTranslation: coordinatewise.risk,
    tweedie.PosteriorMean: bayes.oracle,
}


def tolerance(exact: float, scale: float) -> float:
    """Give the error that is allowed for in an exact risk. `scale` is the MLE's risk.

    It is good to nine digits, except where it is a small difference of terms as large as the MLE's.
    """
    return PRECISION * abs(exact) + 1e-12 * scale


def risk(rule: Estimator, model: Model) -> float | None:
    """Give the mean squared error of a bound rule, in all, or None where it is not known."""
    if model.facts.is_poisson:
        return weighted_risk(rule, model, np.ones(model.n))
    if not model.is_described:
        return None
    formula = RISKS.get(spherical.Spherical if type(rule) not in RISKS and spherical.is_spherical(rule) else type(rule))
    try:
        value = None if formula is None else formula(rule, model)
    except Exception as error:  # a user's rule may fail at values of S that the data never reach
        if not (rule.is_users or isinstance(error, DivergenceError)):
            raise
        return None
    return None if value is None else float(value)


def weighted_risk(rule: Estimator, model: Model, weights: Array) -> float | None:
    """Give the mean of the weighted sum of its squared errors, or None where that is not known."""
    if type(rule) is Berger and model.is_described:
        return correlated.berger(rule, model, weights)
    risks = coordinate_risks(rule, model)
    if risks is not None:
        return float(np.sum(weights[weights > 0] * risks[weights > 0]))
    is_exchangeable = not model.is_fixed and model.is_spherical and not isinstance(getattr(rule, "centre", 0), Flat)
    if model.facts.is_poisson or not (is_exchangeable or weights.min() == weights.max()):
        return None
    total = risk(rule, model)
    return None if total is None else total * float(weights.mean())


def coordinate_risks(rule: Estimator, model: Model) -> Array | None:
    if model.facts.is_poisson and model.has_known_means:
        return counts.coordinate_risks(rule, model)
    if not model.is_described:
        return None
    if type(rule) is Bock:
        return correlated.bock_coordinates(rule, model)
    if type(rule) is spherical.Linear and model.is_fixed and not rank_of(rule.centre):
        bias = (1 - rule.factor) * (model.fixed_means - as_flat(rule.centre, model.n).offset)
        return bias**2 + (rule.factor * model.sds) ** 2
    if type(rule) is spherical.MLE:
        return np.zeros(model.n) + model.sds**2
    if type(rule) is spherical.JamesStein:
        return radial.james_stein_coordinates(rule, model)
    return coordinatewise.coordinate_risks(rule, model) if RISKS.get(type(rule)) is coordinatewise.risk else None


def is_linear(rule: Estimator, model: Model) -> bool:
    """Say whether a bound rule is a linear function of x by construction. It then has no rare events of its own."""
    kind = type(rule)
    if kind in (spherical.MLE, spherical.Linear):
        return True
    if rule.is_users:
        return False
    if isinstance(rule, regression.Ridge | regression.SmoothingSpline):
        return rule.penalty != "sure"
    if isinstance(rule, spherical.JamesStein):
        return rule.constant_in(rule.dimension(model.n)) == 0
    if isinstance(rule, spherical.Shrink):
        return not rule.depends_on_s
    if isinstance(rule, threshold.SoftThreshold | threshold.HardThreshold):
        return threshold.in_sigmas(rule.threshold, model.n) == 0
    if isinstance(rule, Berger | Bock):
        return rule.constant == 0
    return isinstance(rule, tweedie.PosteriorMean) and rule.prior.components().weights.size == 1


def crossings(rule: Estimator, model: Model) -> float:
    """Give how often, in one repetition, a rule is expected to take the less usual of its two forms.

    A threshold has two for each coordinate, and a positive part for the whole of x. It is 0 for any other rule.
    """
    formula = RISKS.get(type(rule)) if model.is_described else None
    if formula is coordinatewise.risk:
        return coordinatewise.crossings(rule, model)
    return radial.crossings(cast(spherical.JamesStein, rule), model) if formula is radial.positive_part else 0.0


def degrees_of_freedom(rule: Estimator, model: Model) -> float | None:
    """In units of the mean variance, for the rule whose divergence cannot give them."""
    if type(rule) is not threshold.HardThreshold or not model.is_described:
        return None
    return coordinatewise.degrees_of_freedom(rule, model)


def false_discovery_rate(rule: Estimator, model: Model) -> float | None:
    """Benjamini and Hochberg's theorem: the true null share times the level."""
    if type(rule) is not threshold.FdrThreshold or rule.side != "both" or isinstance(rule.null_share, str):
        return None
    if not (model.is_described and model.is_independent_normal):
        return None
    return model.null_share() * min(rule.q / rule.null_share, 1.0)


def exact_risk(
    rule: Estimator,
    mu: ArrayLike | Prior,
    sigma: ArrayLike = 1.0,
    n: int | None = None,
    *,
    design: ArrayLike | None = None,
    rows: int | None = None,
    covariance: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """Give E|estimate - mu|^2 for x ~ N(mu, sigma^2). With a prior and n in place of the vector mu, the Bayes risk.

    With `covariance`, x has that matrix times sigma^2. With `weights`, each squared error has its own.

    >>> from simstudy import estimator
    >>> exact_risk(estimator("james_stein"), [0.0] * 10)
    2.0
    """
    if not isinstance(rule, Estimator):
        raise InputError(f"the rule must come from simstudy.estimator(...) or be an Estimator, not {rule!r:.60}")
    truth = mu if isinstance(mu, Prior) else Levels.of(as_vector(mu, "mu"))
    if (size := n if isinstance(truth, Prior) else truth.values.size) is None:
        raise InputError("a Bayes risk needs n")
    setting = setting_of(size, sigma, design, rows, covariance=covariance, weights=weights)
    facts = replace(INDEPENDENT_NORMAL, is_uncorrelated=setting.correlation is None)
    model = Model(size, setting.sds, truth, facts, design=setting.design, correlation=setting.correlation)
    bound = bind(rule, replace(setting, truth=partial(model.prior, setting.weights), may_be_counts=False))
    value = risk(bound, model) if setting.weights is None else weighted_risk(bound, model, setting.weights)
    if value is None:
        raise InputError(f"no exact risk is known for {rule.key} here: simulate it with simstudy.run")
    return value
