"""From a config's sizes, means and noises to its scenarios."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, at
from simstudy.items import Item, annotations
from simstudy.models.joint import JointModel
from simstudy.models.means import Mean
from simstudy.models.noise import Noise
from simstudy.numerics.formula import Formula
from simstudy.study.options import Sizes
from simstudy.study.scenario import Scenario
from simstudy.study.sections import Listed, count_of, entries_of, listed
from simstudy.study.sweeps import Entry, sweep

MAX_SCENARIOS = 100_000
MAX_ROWS = 10**6


def scenarios_of(config: Mapping[str, Any], folder: Path, estimators: int) -> list[Scenario]:
    sizes = _sizes(config)
    truths = listed(config, "means") + listed(config, "priors") + listed(config, "models")
    noises = listed(config, "noise", "normal")
    if not noises:
        raise InputError("`noise` is empty")
    if not truths:
        raise InputError("the config needs `means`, `priors` or `models`, such as means: [zero]")
    _check_count(sizes, truths, noises, estimators)
    scenarios: dict[str, Scenario] = {}
    for noise, truth in product(entries_of(noises, folder, MAX_SCENARIOS), entries_of(truths, folder, MAX_SCENARIOS)):
        for scenario in _at_each_size(truth, noise, sizes):
            first = scenarios.setdefault(scenario.name, scenario)  # overlapping sweeps give the same draws
            if not _draws_alike(first.truth.item, truth.item):
                raise InputError(f"two scenarios are named {scenario.name!r}; give one model a label", truth.place)
    return list(scenarios.values())


def _draws_alike(first: Item, second: Item) -> bool:
    """Say whether two truths whose scenarios have one name are one truth."""
    return type(first) is type(second) and list(map(str, first.code)) == list(map(str, second.code))


def _sizes(config: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Give the values of n, of sigma and of observations."""
    sizes: dict[str, list[Any]] = {"n": [], "sigma": [1.0], "observations": [1]}
    for key in ("n", "d", "sigma", "observations"):
        if key in config:
            name = "n" if key == "d" else key
            with at(key):
                values = [_checked(name, value) for value in sweep(config[key], annotations(Sizes, name))]
            sizes[name] = list(dict.fromkeys(values))
    return sizes


def _checked(name: str, value: Any) -> Any:
    try:
        sizes = Sizes(**{name: value})
        return getattr(sizes.worked_out({}) if name == "n" else sizes, name)
    except InputError as error:
        raise InputError(error.cause) from None


def _check_count(sizes: dict[str, list[Any]], truths: list[Listed], noises: list[Listed], estimators: int) -> None:
    count = math.prod(max(len(values), 1) for values in sizes.values())
    count *= sum(map(count_of, truths)) * sum(map(count_of, noises))
    if count > MAX_SCENARIOS or count * estimators > MAX_ROWS:
        made = f"the sweeps make {count:,} scenarios for {estimators} estimators"
        limits = f"the limits are {MAX_SCENARIOS:,} scenarios and {MAX_ROWS:,} rows"
        raise InputError(f"{made}; {limits}", max(truths, key=count_of).place)


def _at_each_size(truth: Entry[Any], noise: Entry[Noise], sizes: dict[str, list[Any]]) -> Iterator[Scenario]:
    own = truth.item.size if isinstance(truth.item, Mean) else None
    if not own and not sizes["n"]:
        own = noise.item.size
    with at(*truth.place):
        lengths = [_checked("n", own)] if own else sizes["n"]
    if not lengths:
        raise InputError("needs `n`, the number of means, at the top of the config", truth.place)
    for n, sigma, observations in product(lengths, sizes["sigma"], sizes["observations"]):
        derived: tuple[str, ...] = ()
        if isinstance(sigma, Formula) or isinstance(observations, Formula):
            given = Sizes(n=n, sigma=sigma, observations=observations)
            derived = tuple(given.formulas)
            found = given.worked_out({"d": n})
            sigma = found.sigma
            observations = found.observations
        values = {"n": n, "d": n, "sigma": sigma, "observations": observations}
        worked_out = truth.worked_out(values)
        if isinstance(worked_out.item, JointModel):
            worked_out = replace(worked_out, item=worked_out.item.tried(n, sigma / math.sqrt(observations)))
        yield Scenario(n, sigma, observations, worked_out, noise.worked_out(values), derived)
