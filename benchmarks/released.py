"""Running the first release beside this checkout, in processes of their own."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

RELEASE = "15cc7de"
ROOT = Path(__file__).parents[1]
_SERVER = """
import json, sys, time, simstudy
for line in sys.stdin:
    began = time.process_time()
    summary = simstudy.run(json.loads(line), jobs=1).summary
    print(time.process_time() - began, summary.risk_se.max() ** 2, flush=True)
"""


class Timing(NamedTuple):
    """Of one repetition."""

    seconds: float
    variance: float


def unpacked(scratch: Path) -> Path:
    """Give a folder that holds the release, from git."""
    folder = scratch / RELEASE
    if not folder.exists():
        folder.mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASE, "simstudy", "configs"], cwd=ROOT)
        subprocess.run(["tar", "xf", "-", "-C", folder], input=archive, check=True)
    return folder


def side_by_side(config: dict[str, object], scratch: Path, seconds: float = 1.0, rounds: int = 3) -> list[Timing]:
    """Time a study in the release, and here. They take turns, so that a slow spell of the machine falls on both."""
    with ExitStack() as stack:
        servers = [stack.enter_context(_server(package, scratch)) for package in (unpacked(scratch), ROOT)]
        counts = {server: _filling(server, config, seconds) for server in servers}
        found = [[_timing(server, config, count) for server, count in counts.items()] for _ in range(rounds)]
    return [min(timings) for timings in zip(*found, strict=True)]


def _server(package: Path, folder: Path) -> "subprocess.Popen[str]":
    environment = os.environ | {"PYTHONPATH": str(package)}
    pipe = subprocess.PIPE
    command = [sys.executable, "-c", _SERVER]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder, env=environment, text=True)


def _filling(server: "subprocess.Popen[str]", config: dict[str, object], seconds: float) -> int:
    """Give the repetitions that take about so long, and at least 1000."""
    count = 250
    _timing(server, config, count)
    while (spent := count * _timing(server, config, count).seconds) < seconds / 4:
        count *= 4
    return max(int(count * seconds / spent), 1000)


def _timing(server: "subprocess.Popen[str]", config: dict[str, object], count: int) -> Timing:
    print(json.dumps(config | {"repetitions": count}), file=server.stdin, flush=True)
    seconds, variance = map(float, server.stdout.readline().split())
    return Timing(seconds / count, variance * count)
