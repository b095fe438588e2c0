"""What a result says of how it was made."""

import math
import os
import platform
from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.engine.fingerprint import LIBRARIES, version_of
from simstudy.engine.simulation import Simulation
from simstudy.engine.summary import design_columns
from simstudy.estimators.file_watch import PLACE
from simstudy.items import Item, named, show

MOST_FAILURES = 50


def describe(simulation: Simulation, partial: bool) -> dict[str, Any]:
    study, started = simulation.study, simulation.started
    worst, failures = {}, []
    for position, name in enumerate(study.estimators):
        sound = [
            outcome
            for outcome in started
            if math.isfinite(outcome.tally.worst[position, 0]) and not outcome.tally.events[position, 1]
        ]
        if top := max(sound, key=lambda o: o.tally.worst[position, 0] / (o.scenario.n * o.variance), default=None):
            loss, repetition = top.tally.worst[position].tolist()
            worst[name] = {"scenario": top.scenario.name, "repetition": int(repetition), "loss": loss}
        failures += [
            {"estimator": name, "scenario": outcome.scenario.name, "repetition": repetition, "message": message}
            for outcome in started
            for repetition, message in outcome.tally.failures.get(position, ())
        ][:MOST_FAILURES]
    estimators = {
        name: {
            "kind": entry.item.key,
            "parameters": plain(entry.item.parameters),
            "swept": list(entry.swept),
            "group": named(
                entry.item.label or entry.item.key,
                [] if entry.item.label else [(k, v) for k, v in entry.given.items() if k not in entry.swept],
            ),
        }
        for name, entry in study.estimators.items()
    }
    scenarios = {
        outcome.scenario.name: {
            "method": outcome.method,
            "repetitions": outcome.track.tally.repetitions if outcome.track.tally else 0,
            "mle_risk": outcome.scenario.n * outcome.variance,
            "inputs": outcome.track.inputs and outcome.track.inputs[:16],
        }
        for outcome in simulation.outcomes
    }
    return {
        "title": study.options.title,
        "partial": partial,
        "config": plain(study.config),
        "versions": {
            "python": platform.python_version(),
            **{name: version_of(name) for name in ("simstudy", *LIBRARIES, "pandas", "joblib")},
        },
        "design_columns": design_columns(study)[1:],
        "estimators": estimators,
        "scenarios": scenarios,
        "files_read": sorted({digest for outcome in started for digest in file_digests(outcome.tally.reads)}),
        "worst": worst,
        "failures": failures,
    }


def file_digests(reads: Mapping[str, str]) -> list[str]:
    """Of the files that plug-ins read, without their paths."""
    return [digest[:16] for path, digest in reads.items() if path != PLACE]


def plain(value: Any) -> Any:
    """As JSON can hold it. A live Python object is only named."""
    if isinstance(value, Item):
        return {value.key: plain(value.given_parameters)}
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(part) for part in value]
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.tolist() if array.dtype.kind in "fiub" and np.isfinite(array).all() else plain(array.tolist())
    if value is None or isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return os.fspath(value) if isinstance(value, os.PathLike) else show(value)
