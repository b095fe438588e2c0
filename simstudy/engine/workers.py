"""Where batches of units run: here, on threads, on processes or on a Dask cluster. This is the only joblib import."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from simstudy.engine.block import simulate
from simstudy.engine.fingerprint import code_digest
from simstudy.engine.plan import Job
from simstudy.engine.tally import Tally
from simstudy.errors import InputError

_MISMATCH = "runs another version of simstudy, or of numpy, scipy or numba. Install the same versions everywhere"


@dataclass
class Batch:
    """Units of one or more scenarios. It is opaque to joblib, which would otherwise scatter its parts to one Dask
    worker, and lose them with that worker."""

    parts: list[tuple[int, Job, list[tuple[int, int]]]]  # the scenario's index, its job, its units
    cost: float
    code: str | None = None  # the driver's digest, where the batch goes to another process

    def __call__(self) -> "Done":
        if self.code is not None:
            _prepare_worker(self.code)
        began = time.perf_counter()
        tallies = [(index, simulate(job, units)) for index, job, units in self.parts]
        return Done(tallies, self.cost, time.perf_counter() - began)


@dataclass
class Done:
    tallies: list[tuple[int, list[Tally]]]
    cost: float
    seconds: float


def one_blas_thread() -> Any:
    """Its thread count changes the last bits. Only libraries that are already loaded can be limited."""
    _ = scipy.linalg, np.linalg
    return threadpool_limits(1)


@cache
def _prepare_worker(code: str) -> None:
    if code != code_digest():
        raise InputError(f"a worker {_MISMATCH}")
    one_blas_thread()


def cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def can_send(job: Job) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(job)
    except Exception:
        return False
    return True


def in_order(batches: Iterator[Batch], backend: str, workers: int) -> Iterator[Done]:
    """`backend` is joblib's: threading, loky or dask. One call serves them all, as each call costs over 10 ms."""
    import joblib

    def tasks() -> Iterator[Any]:
        for batch in batches:
            batch.code = None if backend == "threading" else code_digest()
            yield joblib.delayed(_run)(batch)

    options = {"max_nbytes": None, "initializer": _die_with, "initargs": (os.getpid(),)} if backend == "loky" else {}
    try:
        with joblib.parallel_config(backend=backend, **options) as config:
            if backend == "dask":
                # joblib would work in this process if the cluster had one thread now, and workers may yet join.
                threads = sum(config["backend"].client.nthreads().values())
                config["backend"].effective_n_jobs = lambda n_jobs: max(threads, 8)
            results = joblib.Parallel(workers, return_as="generator", batch_size=1, pre_dispatch="3 * n_jobs")(tasks())
            yield from _while_connected(results, config["backend"].client) if backend == "dask" else results
    except BrokenExecutor:
        raise InputError(
            "a worker process died: a plug-in may have crashed it, or used up the memory. Finished work is kept"
        ) from None


def _while_connected(results: Iterator[Done], client: Any) -> Iterator[Done]:
    """joblib waits for ever if the scheduler goes away. So a thread does the waiting, and this watches the client."""
    arrivals: queue.Queue[Done | BaseException | None] = queue.Queue()
    is_wanted = True

    def collect() -> None:
        try:
            for result in results:
                if not is_wanted:
                    break
                arrivals.put(result)
            arrivals.put(None)
        except BaseException as error:
            arrivals.put(error)

    threading.Thread(target=collect, daemon=True).start()
    try:
        while client.status == "running":
            with suppress(queue.Empty):
                if (arrival := arrivals.get(timeout=0.5)) is None:
                    return
                if not isinstance(arrival, BaseException):
                    yield arrival
                elif client.status == "running":
                    raise arrival
        raise InputError("the Dask scheduler was lost. Finished work is kept: run again to resume")
    finally:
        is_wanted = False


def _run(batch: Batch) -> Done:
    return batch()


def _die_with(driver: int) -> None:
    """joblib's worker processes would outlive a driver that is killed."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str | None) -> Iterator[bool]:
    """Connect to the scheduler at this address, or else find an active Dask client. Says whether there is a cluster."""
    if address is None and "distributed" not in sys.modules:
        yield False
        return
    try:
        import distributed
    except ImportError:
        raise InputError(
            'a scheduler needs Dask: install simstudy with the extra, as in pip install ".[dask]"'
        ) from None
    with ExitStack() as stack:
        try:
            client = (
                stack.enter_context(distributed.Client(address, timeout=10))
                if address
                else distributed.Client.current()
            )
        except (OSError, ValueError) as error:
            if address:
                raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
            client = None
        if client and not client.nthreads():
            logging.getLogger("simstudy").warning("Waiting for a worker to join the cluster")
            client.wait_for_workers(1)
        for worker, digest in client.run(code_digest, on_error="return").items() if client else ():
            if digest != code_digest():
                raise InputError(f"the worker at {worker} {_MISMATCH}")
        yield client is not None
