"""Reading a config. The whole study is validated here, before any work starts."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field

from simstudy.bayes.priors import PRIORS, Prior
from simstudy.errors import InputError, at
from simstudy.estimators import ESTIMATORS
from simstudy.estimators.base import Estimator, bind
from simstudy.estimators.plugin import Python
from simstudy.estimators.user_code import new_edition
from simstudy.items import Flag, Item, Kind, Positive, Rate, annotations, as_integer, as_number, named, show
from simstudy.measures import LOSSES, MEASURES
from simstudy.measures.base import Loss, Measure
from simstudy.models.means import MEANS, Mean
from simstudy.models.noise import NOISES, Noise
from simstudy.study.claims import CHECKS, Check, Claim, resolve
from simstudy.study.document import Document, read_document
from simstudy.study.scenario import Scenario
from simstudy.study.sweeps import Entry, Sweep, fold_keys, is_list, sweep

MAX_N = 10**7
MAX_SCENARIOS = 100_000
MAX_ESTIMATORS = 1000
MAX_ROWS = 10**6
Repetitions = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(as_integer)]
Source = str | os.PathLike[str] | Mapping[str, Any]

SECTIONS: dict[str, tuple[str, Mapping[str, type[Any]]]] = {
    "means": ("mean", MEANS),
    "priors": ("prior", PRIORS),
    "noise": ("noise", NOISES),
    "estimators": ("estimator", ESTIMATORS),
    "checks": ("check", CHECKS),
    "measures": ("measure", MEASURES),
}
_BASES: dict[str, type[Item]] = {
    "means": Mean,
    "priors": Prior,
    "noise": Noise,
    "estimators": Estimator,
    "checks": Check,
    "measures": Measure,
}


class Precision(Item):
    """Run each scenario until every risk's standard error is within `se`, or within `relative_se` of the risk."""

    relative_se: Positive | None = None
    se: Positive | None = None
    max_repetitions: Repetitions = 10**7

    def check(self) -> None:
        if (self.relative_se is None) == (self.se is None):
            raise InputError("needs either 'relative_se' or 'se', and not both")


class Options(Item):
    """The keys that hold for the whole study."""

    title: Annotated[str, BeforeValidator(lambda value: show(value or ""))] = "Simulation study"
    seed: Annotated[int, BeforeValidator(as_integer)] = 0
    repetitions: Repetitions = 10_000
    alpha: Rate = 0.001
    variance_reduction: Flag = False


class Sizes(Item):
    """The keys that sweep."""

    n: Annotated[int, Field(ge=1, le=MAX_N), BeforeValidator(as_integer)] = 1
    sigma: Annotated[float, Field(gt=0), BeforeValidator(as_number)] = 1.0
    observations: Repetitions = 1

    def check(self) -> None:
        if not 1e-30 <= self.sigma <= 1e30:
            raise InputError("must be between 1e-30 and 1e30", ("sigma",))


KEYS = (*Options.model_fields, *Sizes.model_fields, "d", *SECTIONS, "precision")


@dataclass(frozen=True)
class Study:
    options: Options
    precision: Precision | None
    scenarios: list[Scenario]
    estimators: dict[str, Entry[Estimator]]
    loss: Loss
    measures: dict[str, Measure]  # by column
    claims: list[Claim]
    config: dict[str, Any]  # with its defaults filled in; reading it again gives the same study
    folder: Path  # that its paths are relative to
    file: Path | None = None


def read_study(source: Source, folder: Path | None = None) -> Study:
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(f"a config is a path or a dict, not {source!r:.60}")
    new_edition()
    document = Document(source) if isinstance(source, Mapping) else read_document(Path(source))
    try:
        study = _build(document.data, folder or (document.path.parent if document.path else Path()))
    except InputError as error:
        raise document.locate(error) from None
    return replace(study, file=document.path)


def _build(data: Any, folder: Path) -> Study:
    if not isinstance(data, Mapping):
        raise InputError(
            "the config must be keys with values, such as `n: 10`. `simstudy init` writes one to start from"
        )
    config = {
        key: value
        for key, value in fold_keys(data, KEYS).items()
        if value is not None or key in (*Options.model_fields, *Sizes.model_fields)
    }
    for first, second in (("n", "d"), ("repetitions", "precision")):
        if first in config and second in config:
            raise InputError(f"give {first} or {second}, not both", (second,))
    options = Options(**{key: config[key] for key in Options.model_fields if key in config})
    with at("precision"):
        precision = (
            Precision(**fold_keys(config["precision"], Precision.model_fields)) if "precision" in config else None
        )
    loss = LOSSES["squared"]()
    measures = _measures(config, folder)
    estimators = _estimators(config, folder)
    scenarios = _scenarios(config, folder, len(estimators))
    claims = []
    for entry in _entries(_sweeps(config, "checks"), folder, MAX_SCENARIOS):
        with at(*entry.place):
            claims += resolve(entry.item, scenarios, {name: rule.item for name, rule in estimators.items()})
    for scenario in scenarios:
        _validate(scenario, estimators, loss, measures)
    defaults = {key: value for key, value in options.parameters.items() if not (precision and key == "repetitions")}
    config = {"sigma": 1, "observations": 1, "noise": "normal"} | config | defaults
    return Study(options, precision, scenarios, estimators, loss, measures, claims, config, folder)


def _measures(config: Mapping[str, Any], folder: Path) -> dict[str, Measure]:
    """Give each measure once, in the order of their table, so that the order of typing changes nothing."""
    found = {entry.item.key: entry.item for entry in _entries(_sweeps(config, "measures"), folder, MAX_ESTIMATORS)}
    return {found[key].column: found[key] for key in dict.fromkeys([*MEASURES, *found]) if key in found}


def _sweeps(config: Mapping[str, Any], section: str, default: Any = ()) -> list[Sweep[Any] | Entry[Any]]:
    """From Python, an item may also be the object itself, and an estimator may be a function."""
    raw, (what, kinds) = config.get(section, default), SECTIONS[section]
    found: list[Sweep[Any] | Entry[Any]] = []
    for index, item in enumerate(raw if is_list(raw) else [raw]):
        place = (section, index) if is_list(raw) else (section,)
        if section == "estimators" and callable(item) and not isinstance(item, Item):
            with at(*place):
                item = (
                    item()
                    if isinstance(item, type)
                    else Python(function=item, label=getattr(item, "__name__", "function"))
                )
        if isinstance(item, _BASES[section]):
            found.append(Entry(item, item.given_parameters, (), place))
        else:
            found.append(Sweep.read(item, what, kinds, place))
    return found


def _entries(sweeps: list[Sweep[Kind] | Entry[Kind]], folder: Path, limit: int) -> list[Entry[Kind]]:
    count = 0
    for found in sweeps:
        if (count := count + _size(found)) > limit:
            raise InputError(f"the sweeps make more than the limit of {limit:,} of these", found.place)
    return [entry for found in sweeps for entry in (found.entries(folder) if isinstance(found, Sweep) else [found])]


def _size(found: Sweep[Kind] | Entry[Kind]) -> int:
    return len(found) if isinstance(found, Sweep) else 1


def _estimators(config: Mapping[str, Any], folder: Path) -> dict[str, Entry[Estimator]]:
    estimators: dict[str, Entry[Estimator]] = {}
    for entry in _entries(_sweeps(config, "estimators"), folder, MAX_ESTIMATORS):
        rule = entry.item
        keys = entry.swept if rule.label else [key for key in entry.given if key in rule.parameters and key != "label"]
        name = named(rule.label or rule.key, [(key, rule.parameters.get(key)) for key in keys])
        if name in estimators:
            raise InputError(f"two estimators are named {name!r}; give one a label", entry.place)
        if name == "mle" and type(rule) is not ESTIMATORS["mle"]:
            raise InputError("'mle' is the name of the MLE, which every gain is measured from", (*entry.place, "label"))
        estimators[name] = entry
    if not estimators:
        raise InputError("the config needs `estimators`, such as [mle, james_stein]")
    return estimators


def _scenarios(config: Mapping[str, Any], folder: Path, estimators: int) -> list[Scenario]:
    sizes: dict[str, list[Any]] = {"n": [], "sigma": [1.0], "observations": [1]}
    for key in (key for key in (*sizes, "d") if key in config):
        name = "n" if key == "d" else key
        with at(key):
            sizes[name] = list(
                dict.fromkeys(_checked(name, value) for value in sweep(config[key], annotations(Sizes, name)))
            )
    truths, noises = _sweeps(config, "means") + _sweeps(config, "priors"), _sweeps(config, "noise", "normal")
    if not truths or not noises:
        raise InputError(
            "the config needs `means` or `priors`, such as means: [zero]" if noises else "`noise` is empty"
        )
    count = (
        max(len(sizes["n"]), 1)
        * len(sizes["sigma"])
        * len(sizes["observations"])
        * sum(map(_size, truths))
        * sum(map(_size, noises))
    )
    if count > MAX_SCENARIOS or count * estimators > MAX_ROWS:
        limits = f"the limits are {MAX_SCENARIOS:,} scenarios and {MAX_ROWS:,} rows"
        raise InputError(
            f"the sweeps make {count:,} scenarios for {estimators} estimators; {limits}", max(truths, key=_size).place
        )
    scenarios: dict[str, Scenario] = {}
    for noise, truth in product(*(_entries(found, folder, MAX_SCENARIOS) for found in (noises, truths))):
        own = getattr(truth.item, "size", None) or (None if sizes["n"] else noise.item.size)
        if not own and not sizes["n"]:
            raise InputError("needs `n`, the number of means, at the top of the config", truth.place)
        for n, sigma, observations in product([own] if own else sizes["n"], sizes["sigma"], sizes["observations"]):
            with at(*truth.place):
                scenario = Scenario(_checked("n", n) if own else n, sigma, observations, truth, noise)
            scenarios.setdefault(scenario.name, scenario)  # overlapping sweeps give the same draws, so once is enough
    for scenario in scenarios.values():
        scenario.model()
    return list(scenarios.values())


def _checked(name: str, value: Any) -> Any:
    try:
        return getattr(Sizes(**{name: value}), name)
    except InputError as error:
        raise InputError(error.cause) from None


def _validate(
    scenario: Scenario, estimators: Mapping[str, Entry[Estimator]], loss: Loss, measures: Mapping[str, Measure]
) -> None:
    model = scenario.model()
    for measure in measures.values():
        with at("measures"):
            measure.check_in(model, loss)
    setting = scenario.setting(model, loss, needs_estimates=True)
    for entry in estimators.values():
        try:
            bind(entry.item, setting)
        except InputError as error:
            raise InputError(f"{error.cause} (in the scenario {scenario.name})", entry.place) from None


def read_noise(item: Any) -> Noise:
    """One item of the section `noise`."""
    entries = _entries(_sweeps({"noise": item}, "noise"), Path(), 1)
    return cast(Noise, entries[0].item)
