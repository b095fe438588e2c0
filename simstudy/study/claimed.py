"""The value that a check claims: a number, or a formula that is worked out in each scenario."""

import math
from collections.abc import Collection, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.items import Item, as_number
from simstudy.numerics import landmarks
from simstudy.numerics.formula import Curve, Formula, Reduction
from simstudy.study.scenario import Scenario
from simstudy.theory.model import Levels


def _number_or_formula(value: Any) -> float | str:
    if isinstance(value, str):
        _ = Formula(value).tree
        return value
    return as_number(value)


Claimed = Annotated[float | str, PlainValidator(_number_or_formula, json_schema_input_type=float | str)]


def value_of(equals: float | str, scenario: Scenario, rule: Item, more: Item | None = None) -> float:
    """Work out what is claimed. A formula may name the parameters of the scenario, the rule and `more`."""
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
    }
    if more:
        owners[more.role] = _numbers_of(more.worked_out(scenario.values))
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
