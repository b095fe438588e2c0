"""What a result says of how it was made."""

import math
import os
import platform
from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from simstudy.engine.evidence import Evidence
from simstudy.engine.fingerprint import LIBRARIES, shortened, version_of
from simstudy.engine.job import PLACE
from simstudy.engine.outcome import Outcome
from simstudy.engine.quantities import Column, Score, What
from simstudy.engine.simulation import Simulation
from simstudy.engine.summary import design_columns
from simstudy.engine.tally import Failures
from simstudy.estimators.base import Estimator
from simstudy.items import Item, as_columns, show
from simstudy.measures.base import Units
from simstudy.storage.folders import FORMAT
from simstudy.storage.manifest import Failure, Manifest, OfEstimator, OfScenario, Worst, about
from simstudy.study.showing import rule_of
from simstudy.study.sweeps import Entry

MOST_FAILURES = 50


def describe(simulation: Simulation, partial: bool) -> Manifest:
    study = simulation.study
    started = simulation.started
    libraries = {name: version_of(name) for name in ("simstudy", *LIBRARIES, "pandas", "joblib")}
    return Manifest(
        format=FORMAT,
        title=study.options.title,
        partial=partial,
        config=plain(study.config),
        versions={"python": platform.python_version(), **libraries},
        design_columns=design_columns(study)[1:],
        derived_columns=sorted({column for scenario in study.scenarios for column in scenario.derived}),
        loss=about(study.loss),
        measures={column: about(measure, column) for column, measure in study.measures.items()},
        estimators={name: _of_estimator(entry) for name, entry in study.estimators.items()},
        scenarios={outcome.scenario.name: _of_scenario(outcome) for outcome in simulation.outcomes},
        files_read=sorted({digest for outcome in started for digest in file_digests(outcome.tally.reads)}),
        worst={name: worst for name in study.estimators if (worst := _worst(started, name))},
        failures=_failures(started),
    )


def _of_estimator(entry: Entry[Estimator]) -> OfEstimator:
    rule = entry.item
    return OfEstimator(
        kind=rule.key,
        parameters=plain(rule.parameters),
        swept=list(entry.swept),
        group=rule_of(entry),
    )


def _of_scenario(outcome: Outcome) -> OfScenario:
    tally = outcome.track.tally
    everyone = [outcome.of(name) for name in outcome.expected] if tally else []
    spot = tally.spots[0] if tally and tally.spots else None  # by which a replay can tell a change
    losses = {name: spot.loss_of(name) for name in spot.sums} if spot else {}
    return OfScenario(
        truth=outcome.scenario.truth.item.role,
        method=outcome.method,
        repetitions=tally.repetitions if tally else 0,
        mle_risk=outcome.mle_risk,
        variance=outcome.variance,
        rarities={each.name: _finite(each.rarities._asdict()) for each in everyone if any(each.rarities)},
        gauges={each.name: gauges for each in everyone if (gauges := _gauges(each))},
        inputs=outcome.track.inputs and shortened(outcome.track.inputs),
        draws=outcome.draws,
        first_draws=spot.draws if spot and math.isfinite(spot.draws) else 0.0,
        first_losses={name: loss for name, loss in losses.items() if math.isfinite(loss)},
    )


def _gauges(evidence: Evidence) -> dict[str, dict[str, float]]:
    """Give what `compare` needs to allow for rare events as the study does, in figures that are not squared errors."""
    outcome = evidence.outcome
    wanted: dict[str, What] = {} if outcome.is_squared else {"risk": Score.RISK, "gain": Score.GAIN}
    wanted |= {column: Column(column) for column, each in outcome.measures.items() if each.units is Units.OTHER}
    gauges = {column: evidence.gauge(what) for column, what in wanted.items()}
    return {
        column: _finite({"scale": gauge.scale, "size": gauge.size, "unmet": gauge.unmet})
        for column, gauge in gauges.items()
    }


def _finite(sizes: dict[str, float]) -> dict[str, float]:
    return {key: size if size < 1e300 else 1e300 for key, size in sizes.items()}


def _worst(outcomes: list[Outcome], name: str) -> Worst | None:
    """Find the repetition in which this estimator's loss was greatest, relative to the usual size of a loss."""
    candidates = []
    for outcome in outcomes:
        evidence = outcome.of(name)
        loss, repetition = outcome.tally.worst[evidence.expected.position].tolist()
        if math.isfinite(loss) and not evidence.is_void:
            usual = outcome.mle_risk or evidence.gauge(Score.RISK).scale or 1.0
            entry = Worst(scenario=outcome.scenario.name, repetition=int(repetition), loss=loss)
            candidates.append((loss / usual, entry))
    return max(candidates, key=itemgetter(0))[1] if candidates else None


def _failures(outcomes: list[Outcome]) -> list[Failure]:
    """List the first failures of each estimator, and of the measures of it."""
    found = defaultdict(list)
    for outcome in outcomes:
        for (name, _), row in outcome.rows.items() if outcome.tally.failures else ():
            for repetition, message in outcome.tally.failures.get(row, Failures(0, [])).first:
                entry = Failure(estimator=name, scenario=outcome.scenario.name, repetition=repetition, message=message)
                found[name].append(entry)
    return [entry for entries in found.values() for entry in entries[:MOST_FAILURES]]


def file_digests(reads: Mapping[str, str]) -> list[str]:
    """List the digests of the files that plug-ins read, without their paths."""
    return [shortened(digest) for path, digest in reads.items() if path != PLACE]


def plain(value: Any) -> Any:
    """Give a value as JSON can hold it. A live Python object is only named."""
    if isinstance(value, Item):
        parameters = plain(value.given_parameters)
        return {value.key: parameters} if value.key else parameters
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
