"""What a result says of how it was made."""

import math
import os
import platform
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from simstudy.engine.fingerprint import LIBRARIES, version_of
from simstudy.engine.outcome import Outcome
from simstudy.engine.plan import PLACE
from simstudy.engine.simulation import Simulation
from simstudy.engine.summary import design_columns
from simstudy.items import Item, as_columns, named, show

MOST_FAILURES = 50


def describe(simulation: Simulation, partial: bool) -> dict[str, Any]:
    study, started = simulation.study, simulation.started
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
            "mle_risk": outcome.mle_risk,
            "rarities": _rarities(outcome),
            "inputs": outcome.track.inputs and outcome.track.inputs[:16],
            "first_losses": _first_losses(outcome),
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
        "worst": {name: worst for name in study.estimators if (worst := _worst(started, name))},
        "failures": [entry for name in study.estimators for entry in _failures(started, name)],
    }


def _first_losses(outcome: Outcome) -> dict[str, float]:
    """Give what each of the user's estimators lost in the first unit, by which a replay can tell a change."""
    spots = outcome.track.tally.spots if outcome.track.tally else ()
    return {name: sums[0] for spot in spots[:1] for name, sums in spot.sums.items() if math.isfinite(sums[0])}


def _rarities(outcome: Outcome) -> dict[str, dict[str, float]]:
    """Give what `compare` needs to allow for rare events as the study does, for the estimators that have any."""
    found = {name: outcome.of(name).rarities for name in outcome.expected} if outcome.track.tally else {}
    return {
        name: {key: min(size, 1e300) for key, size in each._asdict().items()}
        for name, each in found.items()
        if any(each)
    }


def _worst(outcomes: list[Outcome], name: str) -> dict[str, Any] | None:
    """Find the repetition in which this estimator's loss was greatest, relative to the MLE's risk."""
    candidates = []
    for outcome in outcomes:
        loss, repetition = outcome.tally.worst[outcome.expected[name].position].tolist()
        if math.isfinite(loss) and not outcome.of(name).is_void:
            entry = {"scenario": outcome.scenario.name, "repetition": int(repetition), "loss": loss}
            candidates.append((loss / outcome.scale, entry))
    return max(candidates, key=itemgetter(0))[1] if candidates else None


def _failures(outcomes: list[Outcome], name: str) -> list[dict[str, Any]]:
    return [
        {"estimator": name, "scenario": outcome.scenario.name, "repetition": repetition, "message": message}
        for outcome in outcomes
        for repetition, message in outcome.tally.failures.get(outcome.expected[name].position, ())
    ][:MOST_FAILURES]


def file_digests(reads: Mapping[str, str]) -> list[str]:
    """Of the files that plug-ins read, without their paths."""
    return [digest[:16] for path, digest in reads.items() if path != PLACE]


def plain(value: Any) -> Any:
    """As JSON can hold it. A live Python object is only named."""
    if isinstance(value, Item):
        return {value.key: plain(value.given_parameters)}
    value = as_columns(value)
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
