"""The greatest risk of a rule over a set of means."""

import math
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy import guard
from simstudy.api.study import checked_cores
from simstudy.arrays import Array
from simstudy.checks.judging import Basis
from simstudy.engine.evidence import Evidence
from simstudy.engine.job import jobs_of
from simstudy.engine.quantities import Over, Score
from simstudy.errors import InputError, at
from simstudy.estimators.base import Estimator
from simstudy.estimators.plugin import Python
from simstudy.items import ConfigItem
from simstudy.study.claims import NO_WORST_MEAN, OfEveryMean
from simstudy.study.config import read_study
from simstudy.study.regions import Region
from simstudy.study.sections import entries_of, listed
from simstudy.worst.inquiry import TOO_LARGE, Confirmed, Inquiry, Resources
from simstudy.worst.prover.proof import Conclusion
from simstudy.worst.question import NoExactRiskError, Question


@dataclass(frozen=True)
class WorstCase:
    """What `worst_case` found: the greatest risk or excess as `value`, and a mean `mu` that has it.

    After a search the value is that at `mu`, from fresh draws, and so a lower bound. Its `se` is NaN where the loss has
    too heavy a tail for one. A value that grows without bound is infinite, and `mu` is then only a bad mean.
    """

    mu: Array
    value: float
    se: float
    basis: str  # `exact` or `search`; or `proof`, if it is also proved whether an excess is positive anywhere
    reach: str  # the range and the tolerance of a scan, or the size of a search


def worst_case(
    rule: Estimator | Callable[..., Any] | ConfigItem,
    n: int,
    over: Estimator | Callable[..., Any] | ConfigItem | None = None,
    within: ConfigItem = "all",
    sigma: float = 1.0,
    calls: int | None = None,
    seed: int = 0,
    *,
    vectorized: bool = False,
    loss: ConfigItem = "squared",
    noise: ConfigItem = "normal",
    jobs: int | None = None,
) -> WorstCase:
    """Find the mean at which a rule's risk is greatest or, with `over`, at which it most exceeds that rule's.

    A rule is an Estimator, a function (which takes blocks if `vectorized`), or an item of a config's `estimators`.
    `within`, `calls`, `loss` and `noise` are as in a config.

    >>> found = worst_case({"soft_threshold": {"threshold": 2}}, n=50, within={"sparse": 5})
    >>> round(found.value, 4), found.basis
    (25.5192, 'exact')
    """
    keys: dict[str, Any] = {"within": within, "calls": calls}
    asked = OfEveryMean(estimator="rule", **keys)
    if not isinstance(asked.within, Region):
        raise InputError("there are no scenarios here: give all, or a set such as {'ball': 8}", ("within",))
    named = {"rule": rule} if over is None else {"rule": rule, "over": over}
    if vectorized and not any(map(_is_function, named.values())):
        raise InputError("it is for a plain function. An item takes it beside `function`", ("vectorized",))
    rules = [_labelled(item, label, vectorized) for label, item in named.items()]
    means = {"constant": {"value": 1}}  # any that the loss allows
    study = read_study(
        {"n": n, "sigma": sigma, "seed": seed, "loss": loss, "noise": noise, "means": means, "estimators": rules}
    )
    job, *others = jobs_of(study)
    if others:
        raise InputError("worst_case takes one n, sigma and noise. A study can sweep them")
    if not job.scenario.has_plain_normal_noise:
        raise InputError("it must be normal", ("noise",))
    with at("within"):
        region = asked.within.worked_out(job.scenario.values)
    question = Question(job, "rule", None if over is None else "over", region, asked.calls)
    with chdir("."), guard.noticing_stops():
        return _answer(Inquiry(question, Resources(cores=checked_cores(jobs))))


def _is_function(item: Any) -> bool:
    return callable(item) and not isinstance(item, Estimator | type)


def _labelled(item: Any, label: str, vectorized: bool) -> Estimator:
    try:
        item = Python(function=item, vectorized=vectorized) if _is_function(item) else item
        entries = entries_of(listed({"estimators": item}, "estimators"), Path(), 1000)
    except InputError as error:
        raise InputError(error.cause, (label, *error.place[2:])) from None
    if len(entries) != 1:
        raise InputError("must be one estimator. A study can sweep them", (label,))
    rule: Estimator = entries[0].item
    if rule.knows_truth:
        raise InputError(NO_WORST_MEAN, (label,))
    return rule.model_copy(update={"label": label})


def _answer(inquiry: Inquiry) -> WorstCase:
    peak = inquiry.peak
    if peak is None and not inquiry.can_search:
        raise InputError(TOO_LARGE)
    if peak is None:
        return _of_search(inquiry.question, inquiry.search([]))
    proof = inquiry.proof if inquiry.question.region.is_all else None
    is_proved = proof is not None and (proof.conclusion is Conclusion.WORSE) == (peak.value > 0)
    basis = Basis.PROOF if is_proved else Basis.EXACT
    return WorstCase(peak.mean.vector(), peak.greatest, 0.0, basis.value, peak.reach)


def _of_search(question: Question, searched: Confirmed) -> WorstCase:
    if fault := searched.fault:
        raise InputError(fault)
    try:
        value = question.exact_value(searched.mean)
        se = 0.0
    except NoExactRiskError:
        value, se = _simulated(question, searched.evidence)
    return WorstCase(searched.mean.vector(), value, se, Basis.SEARCH.value, f"{question.calls:,} calls")


def _simulated(question: Question, evidence: Evidence) -> tuple[float, float]:
    """Give the value and its standard error. The difference of two infinite risks is NaN."""
    own, *others = (0.0 if evidence.outcome.of(name).tail.has_mean else math.inf for name in question.rules)
    if math.inf in (own, *others):
        return own - sum(others), math.nan
    what = Score.RISK if question.over is None else Over(question.over)
    estimate = evidence.controlled(what) or evidence.get(what)
    assert estimate is not None
    value = estimate.mean if question.over is None else -estimate.mean  # `Over` is the first rule's gain
    return value, estimate.se if evidence.gauge(what).tail.has_variance else math.nan
