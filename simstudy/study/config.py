"""Reading a config. The whole study is validated here, before any work starts."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, Place, at
from simstudy.estimators.base import Estimator, bind
from simstudy.estimators.calls import UsersFunction
from simstudy.estimators.user_code import new_edition
from simstudy.items import named
from simstudy.measures.base import Loss, Measure, Subject
from simstudy.models.joint import JointModel
from simstudy.study import showing
from simstudy.study.claims import Claim, Subjects
from simstudy.study.columns import check_columns, loss_and_measures
from simstudy.study.design import MAX_SCENARIOS, scenarios_of
from simstudy.study.document import Document, read_document
from simstudy.study.options import Options, Precision, Sizes
from simstudy.study.scenario import Scenario
from simstudy.study.sections import SECTIONS, entries_of, listed
from simstudy.study.sweeps import Entry, fold_keys

MAX_ESTIMATORS = 1000
KEYS = (*Options.model_fields, *Sizes.model_fields, "d", *SECTIONS, "precision", *showing.KEYS)
Source = str | os.PathLike[str] | Mapping[str, Any]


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

    @property
    def data_files(self) -> set[str]:
        entries = [entry for scenario in self.scenarios for entry in (scenario.truth, scenario.noise)]
        items = {id(entry.item): entry.item for entry in (*entries, *self.estimators.values())}
        return {file for item in (*items.values(), self.loss) for file in item.files}


def read_study(source: Source, folder: Path | None = None) -> Study:
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(f"a config is a path or a dict, not {source!r:.60}")
    new_edition()
    document = Document(source) if isinstance(source, Mapping) else read_document(Path(source))
    try:
        study = _build(_keys(document.data), folder or (document.path.parent if document.path else Path()))
    except InputError as error:
        raise document.locate(error) from None
    return replace(study, file=document.path)


def _keys(data: Any) -> dict[str, Any]:
    """Give the config's keys as they are spelled here, without any section that is left empty."""
    if not isinstance(data, Mapping):
        raise InputError(
            "the config must be keys with values, such as `n: 10`. `simstudy init` writes one to start from"
        )
    needs_value = (*Options.model_fields, *Sizes.model_fields)
    config = {key: value for key, value in fold_keys(data, KEYS).items() if value is not None or key in needs_value}
    for first, second in (("n", "d"), ("repetitions", "precision")):
        if first in config and second in config:
            raise InputError(f"give {first} or {second}, not both", (second,))
    return config


def _build(config: dict[str, Any], folder: Path) -> Study:
    options = Options(**{key: config[key] for key in Options.model_fields if key in config})
    precision = None
    if "precision" in config:
        with at("precision"):
            precision = Precision(**fold_keys(config["precision"], Precision.model_fields))
    loss, measure_entries = loss_and_measures(config, folder)
    if "variance_reduction" not in config and any(entry.item.splits_risk for entry in measure_entries.values()):
        options = options.model_copy(update={"variance_reduction": False})
    estimators = _estimators(config, folder)
    scenarios = scenarios_of(config, folder, len(estimators))
    for scenario in scenarios:
        _validate(scenario, estimators, loss, measure_entries)
    check_columns(measure_entries, scenarios)
    measures = {column: entry.item for column, entry in measure_entries.items()}
    rules = {name: entry.item for name, entry in estimators.items()}
    _warn_of_models(scenarios, [*rules.values(), loss.item, *measures.values()])
    subjects = Subjects(scenarios, rules, loss.item, measures)
    claims = []
    for entry in entries_of(listed(config, "checks"), folder, MAX_SCENARIOS):
        with at(*entry.place):
            claims += entry.item.claims_on(subjects)
    showing.check_views(config, scenarios, estimators, measures, loss.item)
    defaults = {key: value for key, value in options.parameters.items() if not (precision and key == "repetitions")}
    config = {"sigma": 1, "observations": 1, "noise": "normal", "loss": "squared"} | config | defaults
    return Study(options, precision, scenarios, estimators, loss.item, measures, claims, config, folder)


def _estimators(config: Mapping[str, Any], folder: Path) -> dict[str, Entry[Estimator]]:
    estimators: dict[str, Entry[Estimator]] = {}
    for entry in entries_of(listed(config, "estimators"), folder, MAX_ESTIMATORS):
        rule = entry.item
        keys = entry.swept if rule.label else [key for key in entry.given if key in rule.parameters and key != "label"]
        name = named(rule.label or rule.key, [(key, rule.parameters.get(key)) for key in keys])
        if name in estimators:
            raise InputError(f"two estimators are named {name!r}; give one a label", entry.place)
        if name == "mle" and not rule.is_identity:
            raise InputError("'mle' is the name of the MLE, which every gain is measured from", (*entry.place, "label"))
        estimators[name] = entry
    if not estimators:
        raise InputError("the config needs `estimators`, such as [mle, james_stein]")
    return estimators


def _validate(
    scenario: Scenario,
    estimators: Mapping[str, Entry[Estimator]],
    loss: Entry[Loss],
    measures: Mapping[str, Entry[Measure]],
) -> None:
    model = scenario.model()
    setting = scenario.setting(model, loss.item, needs_estimates=True)
    measured: list[Entry[Any]] = [loss, *measures.values()]
    for entry in measured:
        with _in(scenario, entry.place):
            entry.item.worked_out(scenario.values).check_in(model, setting, loss.item)
    for rule in estimators.values():
        with _in(scenario, rule.place):
            if not loss.item.applies(Subject(bind(rule.item, setting), model, setting)):
                raise InputError("the loss needs intervals, and this rule gives none")


def _warn_of_models(scenarios: list[Scenario], readers: list[Any]) -> None:
    """Say at once if a model cannot draw, or returns a key that nothing reads, which may be a slip for x or sigma."""
    read = {name for item in readers if isinstance(item, UsersFunction) for name in item.wants}
    warnings = []
    for model in (scenario.truth.item for scenario in scenarios):
        if not isinstance(model, JointModel):
            continue
        if model.form.example is None:
            warnings.append(f"This run will fail, since {model.mention} failed when it was tried: {model.form.fault}")
        elif unread := sorted(model.form.example.covariates.names - read):
            warnings.append(
                f"Nothing reads {unread[0]!r}, which {model.mention} returns. The data are x, and their sds sigma"
            )
    for warning in list(dict.fromkeys(warnings))[:5]:
        logging.getLogger("simstudy").warning("%s", warning)


@contextmanager
def _in(scenario: Scenario, place: Place) -> Iterator[None]:
    """Errors raised meanwhile are about the item at this place, in this scenario."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error.cause} (in the scenario {scenario.name})", (*place, *error.place)) from None
