"""The checks that a config can ask for."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, PlainValidator

from simstudy.arrays import Array
from simstudy.errors import InputError, at, unknown
from simstudy.estimators.base import Estimator, bind
from simstudy.items import SINGLE, AnyCase, Item, NonNegative, as_number, show, table
from simstudy.measures.base import ByCoordinate, Loss, Measure, Subject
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


Claimed = Annotated[float | str, PlainValidator(_number_or_formula, json_schema_input_type=float | str)]


class Subjects(NamedTuple):
    """What a check can speak of."""

    scenarios: Sequence[Scenario]
    estimators: Mapping[str, Estimator]
    loss: Loss
    measures: Mapping[str, Measure]  # by column


class Relation(StrEnum):
    EQUALS = auto()
    AT_LEAST = auto()
    AT_MOST = auto()


@dataclass(frozen=True)
class Claim:
    """A check, for one estimator, with its scenarios picked out and its formula worked out."""

    check: "Check"
    estimator: str
    scenarios: list[int]
    over: str | None = None
    expected: Sequence[float] = ()
    column: str = "risk"
    relation: Relation = Relation.EQUALS

    @property
    def rival(self) -> str | None:
        """The estimator with whose losses it is paired, unless that is the MLE, which is always scored."""
        return None if self.over == "mle" else self.over


class Check(Item):
    role = "check"
    estimator: str
    where: Annotated[dict[str, Any] | None, SINGLE] = None
    expect: Annotated[Literal["pass", "fail"], AnyCase] = "pass"

    def claims_on(self, subjects: Subjects) -> list[Claim]:
        with at("where"):
            chosen = _select(self.where or {}, subjects.scenarios)
        with at("estimator"):
            names = _match(self.estimator, subjects.estimators)
        return self.spelled_out([Claim(self, name, chosen) for name in names], subjects)

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        """Complete the claims, which so far have only their estimators and scenarios."""
        raise NotImplementedError


class Dominates(Check):
    """For each n: the estimator is worse than `over` in no scenario, and better in one. Exact risks decide if known."""

    key = "dominates"
    over: str = "mle"

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        with at("over"):
            others = ["mle"] if self.over == "mle" else _match(self.over, subjects.estimators)
            found = [replace(claim, over=other) for claim in claims for other in others if claim.estimator != other]
            if not found:
                raise InputError("an estimator cannot dominate itself")
        return found


class Risk(Check):
    """The risk equals a formula, or a printed number whose own standard error is `se`. An exact risk decides."""

    key = "risk"
    equals: Claimed
    se: NonNegative = 0.0

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        with at("equals"):
            return [_with_values(claim, self.equals, subjects) for claim in claims]


class MeasureCheck(Check):
    """The measure of this `name` (or `risk`, or `gain`) equals a number or a formula, or is at least or at most one.

    `se` is the standard error of a printed number.
    """

    key = "measure"
    name: Annotated[str, BeforeValidator(show)]
    equals: Claimed | None = None
    at_least: Claimed | None = None
    at_most: Claimed | None = None
    se: NonNegative = 0.0

    def check(self) -> None:
        is_bounded = self.at_least is not None or self.at_most is not None
        if is_bounded == (self.equals is not None):
            raise InputError("needs either 'equals', or one or both of 'at_least' and 'at_most'")

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        with at("name"):
            claims = [replace(claim, column=column) for column in self._columns(subjects) for claim in claims]
            for claim in claims:
                _check_applies(claim, subjects)
        found = []
        for relation in Relation:
            if (claimed := getattr(self, relation)) is not None:
                with at(relation.value):
                    found += [_with_values(replace(claim, relation=relation), claimed, subjects) for claim in claims]
        return found

    def _columns(self, subjects: Subjects) -> list[str]:
        if self.name.lower() in ("risk", "gain"):
            return [self.name.lower()]
        single = {column: each for column, each in subjects.measures.items() if not isinstance(each, ByCoordinate)}
        try:
            return _match(self.name, single)
        except InputError:
            hint = unknown("measure", self.name, ["risk", "gain", *single])
            raise InputError(f"{hint}. A measure must be listed under `measures`") from None


CHECKS: dict[str, type[Check]] = table(Dominates, Risk, MeasureCheck)


def _with_values(claim: Claim, claimed: float | str, subjects: Subjects) -> Claim:
    items = [subjects.estimators[claim.estimator], *filter(None, [subjects.measures.get(claim.column)])]
    return replace(claim, expected=[_value(claimed, subjects.scenarios[index], *items) for index in claim.scenarios])


def _check_applies(claim: Claim, subjects: Subjects) -> None:
    """Raise an InputError if the claim is about a measure that its estimator cannot have."""
    measure = subjects.measures.get(claim.column)
    for index in claim.scenarios if measure else ():
        scenario = subjects.scenarios[index]
        model = scenario.model()
        setting = scenario.setting(model, subjects.loss, needs_estimates=True)
        subject = Subject(bind(subjects.estimators[claim.estimator], setting), model, setting)
        if measure and not measure.applies(subject):
            raise InputError(f"{claim.estimator} has no {claim.column} in the scenario {scenario.name}")


def _match(reference: str, items: Mapping[str, Estimator | Measure]) -> list[str]:
    """Find a full name; else every item with that label, or whose sweep has that name; else every one of that kind."""
    aspects = [
        {name: name for name in items},
        {
            name: item.label or name.partition("(")[0]
            for name, item in items.items()
            if item.label or item.role != "estimator"
        },
        {name: item.key for name, item in items.items()},
    ]
    for fold in (str, _loosely):
        for aspect in aspects:
            if found := [name for name, text in aspect.items() if fold(text) == fold(reference)]:
                return found
    raise InputError(unknown("estimator", reference, items))


def _loosely(name: str) -> str:
    return name.lower().replace(" ", "").replace("[", "(").replace("]", ")")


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


def _value(equals: float | str, scenario: Scenario, rule: Item, measure: Item | None = None) -> float:
    """Work out what is claimed. A formula may name the parameters of the scenario, the rule and the measure."""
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

    reductions: dict[str, Reduction] = {"E": expectation, "sum": total}
    owners = {
        "scenario": scenario.values,
        "estimator": _numbers_of(rule.worked_out(scenario.open_values)),
        "measure": _numbers_of(measure.worked_out(scenario.values)) if measure else {},
    }
    values = _merged(owners, Formula(equals).names)
    try:
        value = float(Formula(equals)(values, reductions))
    except InputError as error:
        raise InputError(f"{error.cause} (in the scenario {scenario.name})") from None
    if not math.isfinite(value):
        raise InputError(f"the formula gives {value} in the scenario {scenario.name}")
    return value


def _numbers_of(item: Item) -> dict[str, float]:
    return {key: value for key, value in item.parameters.items() if type(value) in (int, float)}


def _merged(owners: Mapping[str, Mapping[str, float]], used: Collection[str]) -> dict[str, float]:
    """Give all their values by name. A name that two of them have is also given with the owner's in front."""
    merged = {}
    for key in dict.fromkeys(key for values in owners.values() for key in values):
        found = {f"{owner}_{key}": values[key] for owner, values in owners.items() if key in values}
        if key in used and len(set(found.values())) > 1:
            both = " and the ".join(name.partition("_")[0] for name in found)
            raise InputError(f"both the {both} have {key!r}: write {' or '.join(found)}")
        merged[key] = next(iter(found.values()))
        merged |= found if len(found) > 1 else {}
    return merged
