"""The checks that a config can ask for."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PlainValidator

from simstudy.arrays import Array
from simstudy.errors import InputError, at, unknown
from simstudy.estimators.base import Estimator
from simstudy.items import SINGLE, AnyCase, Item, NonNegative, as_number, show, table
from simstudy.numerics import landmarks
from simstudy.numerics.formula import Curve, Formula, Reduction
from simstudy.study.scenario import Scenario
from simstudy.study.sweeps import fold_keys, is_list, sweep
from simstudy.theory.model import Levels


def _number_or_formula(value: Any) -> float | str:
    if isinstance(value, str):
        _ = Formula(value).tree
        return value
    return as_number(value)


class Check(Item):
    role = "check"
    estimator: str
    where: Annotated[dict[str, Any] | None, SINGLE] = None
    expect: Annotated[Literal["pass", "fail"], AnyCase] = "pass"


class Dominates(Check):
    """For each n: the estimator is worse than `over` in no scenario, and better in one. Exact risks decide if known."""

    key = "dominates"
    over: str = "mle"


class Risk(Check):
    """The risk equals a formula, or a printed number whose own standard error is `se`. An exact risk decides."""

    key = "risk"
    equals: Annotated[float | str, PlainValidator(_number_or_formula, json_schema_input_type=float | str)]
    se: NonNegative = 0.0


CHECKS: dict[str, type[Check]] = table(Dominates, Risk)


@dataclass(frozen=True)
class Claim:
    """A check, for one estimator, with its scenarios picked out and its formula worked out."""

    check: Check
    estimator: str
    scenarios: list[int]
    over: str | None = None
    expected: Sequence[float] = ()

    @property
    def rival(self) -> str | None:
        """The estimator with whose losses it is paired, unless that is the MLE, which is always scored."""
        return None if self.over == "mle" else self.over


def resolve(check: Check, scenarios: Sequence[Scenario], estimators: Mapping[str, Estimator]) -> list[Claim]:
    with at("where"):
        chosen = _select(check.where or {}, scenarios)
    with at("estimator"):
        names = _match(check.estimator, estimators)
    if isinstance(check, Risk):
        with at("equals"):
            return [
                Claim(check, name, chosen, None, [_value(check.equals, scenarios[k], estimators[name]) for k in chosen])
                for name in names
            ]
    assert isinstance(check, Dominates)
    with at("over"):
        others = ["mle"] if check.over == "mle" else _match(check.over, estimators)  # the MLE is always scored
        if names == others and len(names) == 1:
            raise InputError("an estimator cannot dominate itself")
    return [Claim(check, name, chosen, other) for name in names for other in others if name != other]


def _match(reference: str, estimators: Mapping[str, Estimator]) -> list[str]:
    """A full name; else every estimator with that label; else every one of that kind."""
    for fold in (str, lambda text: text.lower().replace(" ", "").replace("[", "(").replace("]", ")")):
        for aspect in (lambda name, _: name, lambda _, rule: rule.label or "", lambda _, rule: rule.key):
            if found := [name for name, rule in estimators.items() if fold(aspect(name, rule)) == fold(reference)]:
                return found
    raise InputError(unknown("estimator", reference, estimators))


def _select(where: Mapping[str, Any], scenarios: Sequence[Scenario]) -> list[int]:
    chosen = list(range(len(scenarios)))
    known = {"d", *(key for scenario in scenarios for key in scenario.columns)} if where else set()
    for key, wanted in fold_keys(where, sorted(known)).items():
        with at(key):
            cells = [scenarios[k].columns.get("n" if key == "d" else key) for k in chosen]
            if isinstance(wanted, Mapping) and "steps" not in wanted:
                ends = fold_keys(wanted, ("from", "to"))
                try:
                    low, high = as_number(ends.get("from", -1e100)), as_number(ends.get("to", 1e100))
                except ValueError as error:
                    raise InputError(str(error)) from None
                keep = [isinstance(cell, int | float) and low <= cell <= high for cell in cells]
            else:
                options = {
                    _rounded(value) for value in [*sweep(wanted, (float,)), *([wanted] if is_list(wanted) else [])]
                }
                keep = [_rounded(cell) in options for cell in cells]
            chosen = [k for k, kept in zip(chosen, keep, strict=True) if kept]
            if not chosen:
                raise InputError(f"no scenario matches {key} = {show(wanted)}, so nothing would be checked")
    return chosen


def _rounded(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, int | float) else show(value).lower()


def _value(equals: float | str, scenario: Scenario, rule: Estimator) -> float:
    if not isinstance(equals, str):
        return equals
    model = scenario.model()

    def expectation(function: Curve) -> float:
        if (law := model.law(0.0)) is None:
            raise InputError(
                "E(...) needs normal noise that is independent with equal variances, and a fixed mu or a normal prior"
            )
        breaks = landmarks.zeros(lambda s: function.parts(s * model.variance), model.n)
        return law.expect(lambda s: function(s * model.variance), breaks.tolist())

    def total(function: Curve) -> float:
        if not isinstance(model.truth, Levels):
            raise InputError("sum(...) needs a fixed mu")
        terms: Array = function(model.truth.values)
        return float(np.sum(terms * model.truth.counts))

    parameters = rule.worked_out(scenario.open_values).parameters
    own = {key: value for key, value in parameters.items() if type(value) in (int, float)}
    reductions: dict[str, Reduction] = {"E": expectation, "sum": total}
    values = own | scenario.values
    for key in (key for key in own if own[key] != values[key]):
        if re.search(rf"\b{re.escape(key)}\b", equals):
            raise InputError(
                f"both the scenario and the estimator have {key!r}: write scenario_{key} or estimator_{key}"
            )
    for key in own.keys() & scenario.values.keys():
        values |= {f"scenario_{key}": values[key], f"estimator_{key}": own[key]}
    try:
        value = float(Formula(equals)(values, reductions))
    except InputError as error:
        raise InputError(f"{error.cause} (in the scenario {scenario.name})") from None
    if not math.isfinite(value):
        raise InputError(f"the formula gives {value} in the scenario {scenario.name}")
    return value
