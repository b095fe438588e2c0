"""Running batches on this machine's threads or processes, through joblib."""

import os
import signal
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from simstudy import guard
from simstudy.engine.batch import Batch, Done, Parcel
from simstudy.errors import InputError
from simstudy.estimators.imports import users_modules

IDLE = 300  # seconds after which a worker process ends


def cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def on_threads(batches: Iterator[Batch], count: int) -> Iterator[Done]:
    import joblib

    parallel = joblib.Parallel(count, "threading", return_as="generator", batch_size=1, pre_dispatch="3 * n_jobs")
    yield from parallel(joblib.delayed(batch)() for batch in batches)


def in_flight(futures: Iterator[Any], workers: Callable[[], int]) -> Iterator[Any]:
    """Give the futures in order, having started about three for each worker."""
    started: deque[Any] = deque()
    while True:
        started.extend(islice(futures, max(3 * workers() - len(started), 0)))
        if not started:
            return
        yield started.popleft()


def on_processes(parcels: Iterator[Parcel], count: int, suspects: str) -> Generator[Done, None, None]:
    """Run the parcels in order. `suspects` are named if a worker dies and it is not known in whose code."""
    pool, boards = _pool(count, guard.is_main_thread(), _surroundings())
    processes: dict[int, Any] = {}
    try:
        for future in in_flight((pool.submit(parcel) for parcel in parcels), lambda: count):
            processes |= pool._processes
            yield future.result()
    except BrokenExecutor:
        _pool.cache_clear()
        dead = [pid for pid, process in processes.items() if process.exitcode not in (None, -9)]  # it kills the others
        culprits = {guard.read_board(boards.name, pid) for pid in dead} - {""}
        raise InputError(died("a worker process", " or ".join(sorted(culprits)) or suspects)) from None
    except BaseException:
        _pool.cache_clear()
        for pid in list(pool._processes):  # loky's own way to do this trips over work that is still queued
            guard.kill_below(pid, itself=True)
        raise


def died(who: str, suspects: str) -> str:
    cause = f"while running {suspects}, which may have crashed, exited or used up the memory"
    return f"{who} died {cause if suspects else 'and may have run out of memory'}. Finished work is kept"


def _surroundings() -> Hashable:
    """Give what a worker takes from the driver as it starts, or imports by name. If it changes, new workers start."""
    stamps = {}
    for name, module in users_modules().items():
        with suppress(OSError):
            stamps[name] = os.stat(str(module.__file__)).st_mtime_ns, id(module.__spec__)  # a reload makes a new one
    return os.getcwd(), tuple(sys.path), frozenset(os.environ.items()), frozenset(stamps.items())


@lru_cache(maxsize=1)
def _pool(count: int, from_main_thread: bool, surroundings: Hashable) -> tuple[Any, "tempfile.TemporaryDirectory[str]"]:
    """Start workers, which later runs may share, with a folder for their boards."""
    from joblib.externals.loky import ProcessPoolExecutor

    boards = tempfile.TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True)
    arguments = os.getpid(), from_main_thread, boards.name
    return ProcessPoolExecutor(count, timeout=IDLE, initializer=_begin, initargs=arguments), boards


def _begin(driver: int, from_main_thread: bool, boards: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver stops its workers
    guard.end_with(driver, from_main_thread)
    guard.open_board(boards)
