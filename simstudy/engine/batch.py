"""The work that a thread or a worker is given at one time, and what comes back."""

import pickle
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from simstudy import guard
from simstudy.engine.block import repeat, simulate
from simstudy.engine.fingerprint import code_digest
from simstudy.engine.job import Job, Unit
from simstudy.engine.spots import Spot
from simstudy.engine.tally import Tally
from simstudy.errors import InputError
from simstudy.estimators.imports import users_modules

OTHER_VERSION = "runs another version of simstudy, or of numpy, scipy or numba. Install the same versions everywhere"


class WorkerError(InputError):
    """Workers cannot run the user's code as this process does."""

    tainted: tuple[str, ...] = ()  # the estimators for which their results have already been taken


class Piece(NamedTuple):
    """What to do for one scenario, or for several with one recipe."""

    tracks: tuple[int, ...]  # their positions in the study
    jobs: list[Job]
    units: list[Unit]
    repeats: list[Unit]  # to compute again, for a spot check


class Part(NamedTuple):
    """The result of a piece, for one scenario."""

    track: int
    tallies: list[Tally]
    spots: list[Spot]


class Done(NamedTuple):
    parts: list[Part]
    cost: float
    seconds: float
    proof: Spot | None = None  # a worker's own result for the trial unit


@dataclass
class Batch:
    pieces: list[Piece] = field(default_factory=list)
    cost: float = 0.0

    def __call__(self) -> Done:
        began = time.perf_counter()
        parts = []
        for tracks, jobs, units, repeats in self.pieces:
            tallies = simulate(jobs, units)
            spots = repeat(jobs[0], repeats) if repeats else []
            parts += [Part(track, own, spots) for track, own in zip(tracks, tallies, strict=True)]
        return Done(parts, self.cost, time.perf_counter() - began)


class Trial(NamedTuple):
    """The unit that every worker computes once, so that it can be held to the driver's result."""

    job: Job
    unit: Unit


@lru_cache(maxsize=4)
def spot_of(trial: Trial) -> Spot | None:
    return repeat(trial.job, [trial.unit])[0] if trial.job.has_users_code else None


class Packer:
    """Packs batches for other processes.

    Pickle would name a user's function and let the worker import whatever is in its file by then. So a user's modules
    go by value, as the driver has them now, wherever they can.
    """

    def __init__(self, trial: Trial, has_live_code: bool) -> None:
        self.trial = trial
        self.modules = list(users_modules(suffixes=(".py",)).values()) if has_live_code else []

    def __call__(self, batch: Batch) -> "Parcel":
        import cloudpickle

        content = batch, self.trial
        with suppress(Exception), ExitStack() as stack:
            for module in self.modules:
                if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                    with suppress(ValueError):  # it is not loaded under that name
                        cloudpickle.register_pickle_by_value(module)
                        stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return Parcel(cloudpickle.dumps(content), code_digest())
        try:
            return Parcel(cloudpickle.dumps(content), code_digest())
        except Exception as error:
            raise WorkerError(f"your code cannot be sent to a worker: {error}") from None


@dataclass(repr=False)
class Parcel:
    content: bytes
    code: str  # the driver's digest

    def __call__(self) -> Done:
        if self.code != code_digest():
            raise InputError(f"a worker {OTHER_VERSION}")
        try:
            batch, trial = pickle.loads(self.content)
            _prepare(trial)
        except Exception as error:
            raise WorkerError(f"a worker cannot load your code: {error}") from None
        try:
            done: Done = batch()
            return done._replace(proof=spot_of(trial))
        except BaseException as error:
            if guard.posted and not isinstance(error, Exception):
                raise InputError(guard.ended_by(error)) from None
            raise


@lru_cache(maxsize=4)
def _prepare(trial: Trial) -> None:
    trial.job.load_code()
    one_blas_thread()


def one_blas_thread() -> Any:
    """Limit BLAS, whose thread count changes the last bits. Only libraries that are already loaded can be limited."""
    _ = scipy.linalg, np.linalg
    return threadpool_limits(1)
