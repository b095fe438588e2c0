"""The greatest risk of a rule over a set of means."""

import math
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy import guard
from simstudy.api.study import checked_cores
from simstudy.arrays import Array
from simstudy.checks.judging import Basis
from simstudy.engine.job import jobs_of
from simstudy.engine.quantities import Over, Score
from simstudy.errors import InputError, at
from simstudy.estimators.base import Estimator
from simstudy.estimators.plugin import Python
from simstudy.study.config import read_study
from simstudy.study.sections import entries_of, listed
from simstudy.worst.inquiry import LARGEST_SEARCH, Inquiry, Resources, Searched
from simstudy.worst.question import NoExactRiskError, Question


@dataclass(frozen=True)
class WorstCase:
    """`value` is the greatest risk, or the greatest excess, and `mu` is a mean that has it.

    After a search the value is that at `mu`, from fresh draws, and so a lower bound. Its `se` is NaN where the loss has
    too heavy a tail for one. A value that grows without bound is infinite, and `mu` is then only a bad mean.
    """

    mu: Array
    value: float
    se: float
    basis: str  # `exact` or `search`; or `proof`, if it is also proved whether an excess is positive anywhere


def worst_case(
    rule: Any,
    n: int,
    over: Any = None,
    within: Any = "all",
    sigma: float = 1.0,
    calls: int | None = None,
    seed: int = 0,
    *,
    vectorized: bool = False,
    loss: Any = "squared",
    noise: Any = "normal",
    jobs: int | None = None,
) -> WorstCase:
    """Find the mean at which a rule's risk is greatest or, with `over`, at which it most exceeds that rule's.

    A rule is an Estimator, a function (which takes blocks if `vectorized`), or an item of a config's `estimators`.
    `within`, `calls`, `loss` and `noise` are as in a config.

    >>> found = worst_case({"soft_threshold": {"threshold": 2}}, n=50, within={"sparse": 5})
    >>> round(found.value, 4), found.basis
    (25.5192, 'exact')
    """
    named = {"rule": rule} if over is None else {"rule": rule, "over": over}
    config = {
        "n": n,
        "sigma": sigma,
        "seed": seed,
        "loss": loss,
        "noise": noise,
        "means": [{"constant": {"value": 1}}],
        "estimators": [_labelled(item, label, vectorized) for label, item in named.items()],
        "checks": [{"worst_risk": {"estimator": "rule", "within": within, "calls": calls, "at_most": 0}}],
    }
    study = read_study(config)
    if len(study.claims) > 1 or len(study.scenarios) > 1:
        raise InputError("worst_case takes one n, sigma, noise and set of means. A study can sweep them")
    (claim,) = study.claims
    assert claim.region is not None
    question = Question(jobs_of(study)[0], "rule", None if over is None else "over", claim.region, claim.calls)
    with chdir("."), guard.noticing_stops():
        return _answer(Inquiry(question, Resources(cores=checked_cores(jobs))))


def _labelled(item: Any, label: str, vectorized: bool) -> Estimator:
    with at(label):
        if callable(item) and not isinstance(item, Estimator | type):
            item = Python(function=item, vectorized=vectorized)
        entries = entries_of(listed({"estimators": item}, "estimators"), Path(), 1000)
        if len(entries) != 1:
            raise InputError("must be one estimator. A study can sweep them")
        rule: Estimator = entries[0].item
        if rule.knows_truth:
            raise InputError("the oracle is another rule at each mean, so it has no worst one")
    return rule.model_copy(update={"label": label})


def _answer(inquiry: Inquiry) -> WorstCase:
    if peak := inquiry.peak:
        is_proved = inquiry.proof is not None and inquiry.question.region.is_all
        return WorstCase(peak.mean.vector(), peak.greatest, 0.0, (Basis.PROOF if is_proved else Basis.EXACT).value)
    if not inquiry.can_search:
        raise InputError(f"there is no exact risk to go by, and a search is limited to n = {LARGEST_SEARCH:,}")
    return _confirmed(inquiry.question, inquiry.search([]))


def _confirmed(question: Question, searched: Searched) -> WorstCase:
    evidence = searched.evidence
    if fault := searched.fault:
        raise InputError(fault)
    try:
        return WorstCase(searched.mean.vector(), question.exact_value(searched.mean), 0.0, Basis.SEARCH.value)
    except NoExactRiskError:
        what = Score.RISK if question.over is None else Over(question.over)
    sign = 1 if question.over is None else -1  # the quantity is the first rule's gain
    estimate = evidence.controlled(what) or evidence.get(what)
    assert estimate is not None
    value = sign * estimate.mean if evidence.tail.has_mean else math.inf
    se = estimate.se if evidence.gauge(what).tail.has_variance else math.nan
    return WorstCase(searched.mean.vector(), value, se, Basis.SEARCH.value)
