"""Clocks for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import simstudy

SPHERICAL = ["mle", "james_stein", "james_stein_plus"]
FOUR = [*SPHERICAL, {"soft_threshold": {"threshold": 1.5}}]


def best(work: Callable[[], object], tries: int = 3, clock: Callable[[], float] = time.process_time) -> float:
    """The least of several times. Another process can only ever add to one."""
    times = []
    for _ in range(tries):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def each(work: Callable[[int], object], seconds: float = 0.25) -> float:
    """CPU seconds for one repetition, warm, from as many as fill the time. Whatever a call costs is included."""
    work(1)
    count, seconds = 1, max(seconds, min(10 * best(lambda: work(1), 1), 1.0))  # enough to outweigh any setting up
    while True:
        spent = best(partial(work, count), 1)
        if seconds / 1.5 <= spent < 1.5:  # perhaps only a slow spell of the machine
            spent = min(spent, best(partial(work, count), 2))
        if spent >= seconds / 1.5:
            return spent / count
        count *= 3


def study(jobs: int = 1, out: Any = None, **config: Any) -> Callable[[int], object]:
    truth = {} if config.keys() & {"priors", "models"} else {"means": [{"constant": {"norm": 2}}]}
    return lambda repetitions: simstudy.run({**truth, **config, "repetitions": repetitions}, jobs=jobs, out=out)


class Usage(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, of all the processes
    peak: float  # megabytes, of the largest


def command(*arguments: object, environment: dict[str, str] | None = None, folder: Any = None) -> Usage:
    """Measure `simstudy`. A small process starts it, since a child's peak includes its parent's."""
    script = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); "
        "status = subprocess.run([sys.executable, '-m', 'simstudy', *sys.argv[1:]], capture_output=True).returncode; "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(status, time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, *map(str, arguments)], env=os.environ | (environment or {}), cwd=folder
    )
    status, wall, cpu, peak = map(float, output.split())
    if status and "bad" not in str(arguments):
        raise RuntimeError(f"simstudy {arguments} exited with {status}")
    return Usage(wall, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10))


def duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]), (1e-9, "ns"))
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def times(ratio: float) -> str:
    return (
        f"{ratio:.1f}\N{MULTIPLICATION SIGN}" if ratio < 30 else f"{float(f'{ratio:.2g}'):,.0f}\N{MULTIPLICATION SIGN}"
    )
