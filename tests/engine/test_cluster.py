"""A real scheduler and workers, on the loopback interface."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import dask
import distributed
import numpy as np
import pandas as pd
import pytest

import simstudy
from tests.support import config, process, python

pytestmark = pytest.mark.usefixtures("no_figures")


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
    with client.as_current(), pytest.raises(simstudy.InputError, match="worker gives other values for '<lambda>'"):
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


def test_workers_run_the_code_that_the_driver_has_now(cluster, write, monkeypatch):
    client, _ = cluster
    source = "import pathlib\nK = float(pathlib.Path(__file__).with_name('k').read_text())\nrule = lambda x: K * x\n"
    study = config(means=["zero"], estimators=[python(f"{write('lab/rules.py', source)}:rule")], repetitions=1000)
    for factor in (0.5, 0.9):
        write("lab/k", str(factor))
        found = simstudy.run(study, scheduler=client.scheduler.address).summary.risk[0]
        assert found == pytest.approx(10 * factor**2, rel=0.05)

    file = write("lab/env.py", "import os\nrule = lambda x: float(os.environ.get('FACTOR', 0.5)) * x\n")
    monkeypatch.setenv("FACTOR", "0.9")
    with pytest.raises(simstudy.InputError, match="a worker gives other values for 'mine'"):
        simstudy.run(study | {"estimators": [python(f"{file}:rule")]}, scheduler=client.scheduler.address)
    with client.as_current():
        random = simstudy.run(study | {"estimators": [python(lambda x: x * np.random.rand())]})
    assert random.checks.check.tolist() == ["repeatable"]


def test_a_function_that_kills_every_worker_fails_the_run(cluster, write, monkeypatch):
    monkeypatch.setattr("simstudy.engine.cluster.PATIENCE", 0.5)
    file = write("rules.py", "import ctypes\ndef rule(x):\n    ctypes.string_at(0)\n")
    with pytest.raises(simstudy.InputError, match="every Dask worker died while running 'mine'"):
        simstudy.run(config(estimators=[python(f"{file}:rule")]), scheduler=cluster[0].scheduler.address)


def test_a_function_that_kills_workers_as_they_restart_fails_the_run(write, tmp_path):
    file = write("rules.py", "import os\ndef rule(x):\n    os._exit(0)\n")
    settings = {"distributed.scheduler.allowed-failures": 0, "temporary-directory": str(tmp_path)}
    with (
        dask.config.set(settings),
        distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50),
        pytest.raises(simstudy.InputError, match="one Dask worker after another died while running 'mine'"),
    ):
        simstudy.run(config(estimators=[python(f"{file}:rule")]))


def test_workers_that_join_late_are_given_work(tmp_path, monkeypatch):
    """A worker with many threads stands for many workers. It gets more tasks than the first one had waiting."""
    monkeypatch.setattr("simstudy.engine.cluster.LONGEST_BATCH", 0.0)
    monkeypatch.setattr("simstudy.engine.dispatch.SHORTEST_BATCH", 0.0)
    monkeypatch.setattr("simstudy.engine.cluster.RECOUNT", 0.0)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50, "protocol": "tcp"}
    waiting = []
    with (
        dask.config.set({"temporary-directory": str(tmp_path)}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
        distributed.Client(cluster) as client,
    ):

        def join(done, total):
            waiting.append(len(client.futures))
            if len(waiting) == 2:
                cluster.new_spec["options"]["nthreads"] = 12
                cluster.scale(2)
                client.wait_for_workers(2)

        simstudy.run(config(sigma=list(range(1, 61)), repetitions=100), progress=join)
        executed = [worker.state.executed_count for worker in cluster.workers.values()]
    assert waiting[0] <= 7
    assert max(waiting) >= 3 * 13
    assert min(executed) > 0
