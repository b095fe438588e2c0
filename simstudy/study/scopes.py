"""Which scenarios pose one question about every mean: those in which the rules and the noise are the same."""

import hashlib
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from simstudy.estimators.base import Estimator
from simstudy.items import show
from simstudy.models.means import LowRank, Mean
from simstudy.study.scenario import Scenario

_OF_GROUP = ("n", "d", "sigma", "observations", "noise")


class Scope(NamedTuple):
    name: str
    scenarios: list[int]


def is_of_means(column: str) -> bool:
    """Say whether a column of the design describes the means, and not the size or the noise."""
    return column.lower() not in _OF_GROUP and not column.lower().startswith("noise_")


def restricts_means(where: Mapping[str, Any] | None) -> bool:
    return any(is_of_means(str(column)) for column in where or ())


def scopes_of(chosen: Mapping[int, Scenario], rules: Sequence[Estimator], names: Collection[str]) -> list[Scope]:
    """Group the scenarios. A formula that `names` a parameter of the means makes a group for each of its values."""
    used = sorted(name for name in {*names, *(name for rule in rules for name in rule.names_used)} if is_of_means(name))
    reads_layout = any(rule.reads_layout for rule in rules)
    groups: dict[tuple[str, Hashable], list[int]] = {}
    for index, scenario in chosen.items():
        values = [f"{name}={show(scenario.columns[name])}" for name in used if name in scenario.columns]
        name = ", ".join([scenario.group, *values])
        groups.setdefault((name, _layout(scenario) if reads_layout else None), []).append(index)
    counts = Counter(name for name, _ in groups)
    return [
        Scope(name if counts[name] == 1 else f"{name}, as in {chosen[indices[0]].name}", indices)
        for (name, _), indices in groups.items()
    ]


def _layout(scenario: Scenario) -> Hashable:
    """Give what the means tell a rule: the rows of their matrix, or their regression's design."""
    truth = scenario.truth.item
    if isinstance(truth, LowRank):
        return truth.rows
    design = truth.design_for(scenario.n) if isinstance(truth, Mean) else None
    return design and hashlib.sha256(design.matrix.tobytes()).digest()
