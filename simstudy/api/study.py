"""The steps of a study: config, simulation, summary, verdicts, report."""

import logging
import os
from contextlib import ExitStack, chdir
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from simstudy import assistant, collector, guard
from simstudy.errors import InputError, unknown
from simstudy.storage import folders
from simstudy.storage.folders import MANIFEST
from simstudy.study.config import Source, Study, read_study
from simstudy.study.options import Options

if TYPE_CHECKING:
    from simstudy.api.result import Result
    from simstudy.checks.comparison import Comparison
    from simstudy.engine.replay import Replay
    from simstudy.engine.runner import Progress
    from simstudy.engine.simulation import Simulation
    from simstudy.worst.inquiry import Resources

Folder = str | os.PathLike[str]
PARTIAL = "partial"  # the subfolder for a stopped run's result, where the folder itself holds a finished one
log = logging.getLogger("simstudy")


def run(
    config: Source,
    jobs: int | None = None,
    out: Folder | None = None,
    *,
    scheduler: str | None = None,
    progress: "Progress | None" = None,
) -> "Result":
    """Simulate and check a study, given as a YAML file or as a dict of the same form.

    It uses `jobs` cores (all by default), or the Dask cluster of the `scheduler` or of an active client; the numbers
    are the same in every case. Nothing is written unless `out` names a folder, where work is then also stored and
    resumed. `progress` is called now and then with the work done and the work in all.

    >>> result = run({"n": 10, "means": ["zero"], "estimators": ["james_stein"]})
    >>> result.summary.theory.tolist(), result.passed
    ([2.0], True)
    """
    with collector.making_lasting_objects():
        study = read_study(config)
    jobs = checked_cores(jobs)

    # Imported only now, so that an error in the config does not wait for pandas.
    from simstudy.engine.cluster import connected
    from simstudy.engine.simulation import Simulation
    from simstudy.engine.store import Store
    from simstudy.worst.inquiry import Resources

    with ExitStack() as stack:
        client = stack.enter_context(connected(scheduler))
        store = previous = None
        if out is not None:
            previous = folders.claim(Path(out), MANIFEST)
            _protect_inputs(study, Path(out), previous["files"] if previous else [])
            store = stack.enter_context(Store(Path(out, folders.STORE)))
            folders.sweep_staging(Path(out))
        with collector.making_lasting_objects(), chdir("."):  # and back here, wherever a user's code may go
            simulation = Simulation(study)
        try:
            with chdir("."), guard.noticing_stops():
                computed = simulation.run(store, jobs, client, progress)
                with collector.making_lasting_objects():
                    result = _result(simulation, Resources(store, jobs, client, progress))
        except KeyboardInterrupt:
            assistant.dismiss()  # it may be busy, and a stop must not wait
            if out is not None:
                _save_partial(simulation, Path(out, PARTIAL) if previous and not previous["partial"] else Path(out))
            raise
        if out is not None:
            if (reused := sum(o.tally.repetitions for o in simulation.outcomes) - computed) > 0:
                log.warning("Reused %s stored repetitions", f"{reused:,}")
            log.info("Writing the report")
            result.save(out)
            folders.remove(Path(out, PARTIAL), MANIFEST)
        return result


def _protect_inputs(study: Study, out: Path, replaced: list[str]) -> None:
    """Refuse a study that reads one of the files which its own result would replace."""
    doomed = {(out / name).resolve() for name in replaced}
    for file in sorted(study.data_files) if doomed else ():
        if Path(file).resolve() in doomed:
            raise InputError(f"{file}: the study reads this file, and its result would replace it. Read a copy of it")


def _save_partial(simulation: "Simulation", folder: Path) -> None:
    """Save the result so far, unless its tables are so large that the stop would have to wait for them."""
    size = sum(len(outcome.tally.moments) for outcome in simulation.started)
    if 0 < size <= 15_000:
        _result(simulation, None).save(folder)
        log.warning("The partial result so far is in %s", folder)


def checked_cores(jobs: int | None) -> int | None:
    """Give the cores to use, or None for all of them."""
    if jobs is not None and (type(jobs) is not int or jobs == 0 or not -1 <= jobs <= 1024):
        raise InputError(f"jobs must be a number of cores from 1 to 1024, or -1 for all of them, not {jobs!r}")
    return None if jobs == -1 else jobs


def forecast(config: Source, jobs: int | None = None) -> tuple[list[tuple[str, str, int]], list[str], float]:
    """Each scenario's name, sampler and repetitions; the estimators; and the seconds that a fresh run would take."""
    study = read_study(config)
    jobs = checked_cores(jobs)

    from simstudy.engine.simulation import Simulation

    simulation = Simulation(study)
    counts, seconds = simulation.forecast(jobs)
    rows = [
        (outcome.scenario.name, outcome.method, count)
        for outcome, count in zip(simulation.outcomes, counts, strict=True)
    ]
    return rows, list(study.estimators), seconds


def _result(simulation: "Simulation", resources: "Resources | None") -> "Result":
    """Sum up and judge a study. One that was stopped has no `resources`, and makes no search."""
    from simstudy.api.result import Result
    from simstudy.checks.exhibits import Exhibits
    from simstudy.checks.verdicts import check_table
    from simstudy.engine import curves, manifest, summary

    study = simulation.study
    tables = summary.Tables(study, simulation.started)
    stopped = resources is None
    exhibits = Exhibits()
    checks = check_table(study, simulation.outcomes, resources, exhibits)
    about = manifest.describe(simulation, stopped)
    for outcome in simulation.outcomes:
        outcome.forget_evidence()
    about["proofs"] = exhibits.proofs
    about["counterexamples"] = exhibits.counterexamples
    result = Result(
        tables.summary,
        checks,
        about,
        counterexamples=exhibits.means,
        rays=exhibits.rays,
        coordinates=tables.coordinates,
        withheld=tables.withheld,
        pairs=tables.pairs,
        _make_curves=None if stopped else partial(curves.exact_curves, study),
        _config_folder=study.folder.resolve(),
        _source=study.file and study.file.resolve(),
    )
    for table in (result.summary, result.checks, result.coordinates, result.withheld) if stopped else ():
        if table is not None:
            table["partial"] = True
    return result


def load(folder: Folder) -> "Result":
    """Open the result that a run wrote to a folder."""
    from simstudy.api.result import Result

    result = Result.read(Path(folder))
    places = cast(dict[str, Any], result.manifest)  # which hold only where the result lies
    result._config_folder = Path(folder).resolve() / str(places.pop("config_folder", "."))
    if source := places.pop("source", None):
        result._source = Path(folder).resolve() / str(source)
    return result


def compare(first: "Result | Folder", second: "Result | Folder", alpha: float = 0.001) -> "Comparison":
    """Test whether two results differ by more than Monte Carlo error.

    Each is a Result or its folder. `alpha` is the chance of any false difference.
    """
    from simstudy.checks.comparison import compare_records

    a, b = (load(result) if isinstance(result, str | os.PathLike) else result for result in (first, second))
    return compare_records(a, b, Options(alpha=alpha).alpha)


def replay(folder: Folder, scenario: str | int, repetition: int) -> "Replay":
    """Draw and score one repetition of a stored study again.

    Repetitions count from 0, and `scenario` is a name or a position from 0. Like `run`, it runs any `python:` code that
    the study's config names.
    """
    from simstudy.engine.replay import CHANGED_DRAWS, replay_stored

    result = load(folder)
    names = list(result.manifest["scenarios"])
    name = str(scenario)
    if name.isdecimal() and int(name) < len(names):
        name = names[int(name)]
    if name not in names:
        raise InputError(unknown("scenario", name, names))
    stored = result.manifest["scenarios"][name]
    if not 0 <= repetition < stored["repetitions"]:
        raise InputError(f"this scenario has the repetitions 0 to {stored['repetitions'] - 1}, not {repetition}")
    if stored["inputs"] is None:
        raise InputError(
            "this study had live Python objects in it, which cannot be rebuilt. Name them as file.py:name to replay it"
        )
    if "draws" not in stored:
        raise InputError(CHANGED_DRAWS)
    study = read_study(result.manifest["config"], result._config_folder)
    return replay_stored(study, result.manifest, name, repetition)
