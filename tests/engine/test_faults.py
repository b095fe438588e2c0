"""Real processes, stopped, killed and spread over a cluster on the loopback interface."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import distributed
import pandas as pd
import pytest

import simstudy
from tests.support import COMMAND, cli, config

pytestmark = pytest.mark.usefixtures("no_figures")
SLOW = "import time\ndef rule(x):\n    open('started', 'w').close()\n    time.sleep(0.02)\n    return x\n"


@contextmanager
def process(*arguments, **options):
    with subprocess.Popen(list(map(str, arguments)), text=True, **options) as running:
        try:
            yield running
        finally:
            running.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_sigkill_at_twenty_random_moments(tmp_path):
    """Commits are made a hundred times as often as usual, so that kills also land inside them."""
    study = config(n=[3, 12, 100], estimators=["mle", "james_stein", "soft_threshold"], repetitions=6 * 10**6)
    expected, moments = simstudy.run(study), random.Random(0)
    script = (
        "import simstudy, simstudy.engine.store as store; store.INTERVAL = 0.01; "
        f"simstudy.run({study}, 2, {str(tmp_path)!r}, progress=lambda done, total: print(total, flush=True))"
    )
    left = []
    for kill in range(20):
        with process(sys.executable, "-c", script, stdout=subprocess.PIPE) as running:
            left.append(float(running.stdout.readline() or 0))
            time.sleep(moments.uniform(0, 0.15))
        if kill % 5 == 4:
            pd.testing.assert_frame_equal(simstudy.run(study, out=tmp_path).summary, expected.summary, check_exact=True)
            (tmp_path / "store.sqlite").unlink()
    assert len(set(left)) > 5  # the kills fell on runs that had resumed from many different points


@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_a_signal_stops_the_run_and_a_second_run_is_refused(write, number, jobs):
    folder = write("rules.py", SLOW).parent
    write("c.yaml", json.dumps(config(estimators=[{"python": {"function": "rules.py:rule"}}], repetitions=10**6)))
    with process(*COMMAND, "run", "c.yaml", "--jobs", jobs, cwd=folder, stderr=subprocess.PIPE) as running:
        wait_for((folder / "started").exists)
        second = cli("run", "c.yaml", cwd=folder)
        assert (second.returncode, "another run" in second.stderr) == (2, True)
        time.sleep(2)
        running.send_signal(number)
        errors = running.communicate(timeout=20)[1]
    assert running.returncode == 128 + number
    assert "same command again" in errors
    assert "Traceback" not in errors
    assert "Warning" not in errors
    assert simstudy.load(folder / "results" / "c").is_partial


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes, which run in a folder of their own."""
    (home := tmp_path / "workers").mkdir()
    quiet = {"cwd": home, "stderr": subprocess.DEVNULL, "env": os.environ | {"DASK_TEMPORARY_DIRECTORY": str(home)}}
    with ExitStack() as stack:
        shared = [
            "--host",
            "127.0.0.1",
            "--scheduler-file",
            "scheduler.json",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        stack.enter_context(
            process(sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", 0, *shared, **quiet)
        )
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", "--nthreads", 1, "--no-nanny", *shared]
        workers = [stack.enter_context(process(*worker, **quiet)) for _ in range(2)]
        client = stack.enter_context(
            distributed.Client(scheduler_file=home / "scheduler.json", set_as_default=False, timeout=120)
        )
        client.wait_for_workers(2, timeout=120)
        yield client, workers


def test_a_cluster_gives_the_same_bits_and_survives_a_lost_worker(cluster, write):
    client, workers = cluster
    files = [
        write("lab/mu.csv", "\n".join(map(str, range(12)))),
        write("lab/helper.py", "FACTOR = 0.5\n"),
        write("lab/rules.py", "import helper\ndef rule(x, rng):\n    return x * helper.FACTOR * rng.random()\n"),
    ]
    estimators = ["james_stein", "smoothing_spline", {"python": {"function": "rules.py:rule"}}]
    path = write(
        "lab/c.yaml",
        json.dumps(config(means=["zero", {"vector": {"file": "mu.csv"}}], estimators=estimators, repetitions=60_000)),
    )
    expected, calls = simstudy.run(path, jobs=1), []

    def sabotage(done, total):
        calls.append(done / total)
        for file in files:  # the workers must not need them
            file.unlink(missing_ok=True)
        if len(calls) == 3:
            workers[0].kill()

    found = simstudy.run(path, scheduler=client.scheduler.address, progress=sabotage)
    pd.testing.assert_frame_equal(found.summary, expected.summary, check_exact=True)
    assert calls[2] < 1
    assert workers[0].poll() is not None

    plain = config(repetitions=10**6)
    with client.as_current(), pytest.raises(simstudy.InputError, match="worker gives other estimates for '<lambda>'"):
        simstudy.run(plain | {"estimators": [lambda x: x * 0 + os.getpid()], "repetitions": 8})
    client.run(exec, "import simstudy.engine.fingerprint as f; f.LIBRARIES = (); f.code_digest.cache_clear()", {})
    with pytest.raises(simstudy.InputError, match="another version"):
        simstudy.run(plain, scheduler=client.scheduler.address)


def test_a_lost_scheduler_is_an_error_and_work_is_kept(cluster, tmp_path):
    client, _ = cluster
    pid = client.run_on_scheduler(os.getpid)

    def sabotage(done, total):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    with pytest.raises(simstudy.InputError, match="scheduler was lost"):
        simstudy.run(
            config(repetitions=10**11), out=tmp_path / "out", scheduler=client.scheduler.address, progress=sabotage
        )
    with closing(sqlite3.connect(tmp_path / "out" / "store.sqlite")) as store:
        assert store.execute("SELECT max(repetitions) FROM tallies").fetchone()[0] > 0
