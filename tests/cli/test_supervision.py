"""Whatever a plug-in does, the command says what happened, keeps what was finished, and can be stopped."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import simstudy
from tests.support import COMMAND, cli, config, process, python, run, same, wait_for

HEAD = "import atexit, ctypes, os, sys, threading, time\n"


@pytest.fixture
def project(write, tmp_path):
    def project(source, **changes):
        write("rules.py", HEAD + source)
        study = {"means": ["zero"], "estimators": [python("rules.py:rule")], "repetitions": 200}
        return write("c.yaml", json.dumps(config(**study | changes)))

    return project


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("deed", ["os._exit(0)", "ctypes.string_at(0)", "raise KeyboardInterrupt"])
def test_a_function_that_ends_the_process_is_named_and_other_work_is_kept(project, tmp_path, computed, deed):
    path = project(
        f"def rule(x):\n    if x.size == 11 and 'FATAL' in os.environ:\n        {deed}\n    return x\n", n=[10, 11]
    )
    done = cli("run", "c.yaml", cwd=tmp_path, env=os.environ | {"FATAL": "1"})
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert "the estimator 'mine' (rules.py:rule)" in done.stderr
    simstudy.run(path, out=tmp_path / "results" / "c")
    assert computed() == 200


def test_a_file_that_ends_the_process_on_import_is_named(project, tmp_path):
    project("import subprocess\nsubprocess.Popen(['sleep', '999'])\nos._exit(1)")  # it would hold the output open
    done = cli("run", "c.yaml", "--dry-run", cwd=tmp_path)
    assert (done.returncode, "in the import of rules.py:rule" in done.stderr) == (2, True)


def test_prints_folders_and_last_words_change_nothing(project, write, tmp_path):
    write("sub/k", "0.5")
    project(
        "print('noise')\nos.chdir('sub')\natexit.register(print, 'noise at exit')\n"
        "def rule(x):\n    os.write(1, b'noise')\n    k = float(open(os.path.join(HERE, 'k')).read())\n"
        "    os.chdir('/')\n    return k * x\nHERE = os.getcwd()\n"
    )
    done = cli("run", "c.yaml", cwd=tmp_path)
    assert (done.returncode, "noise" in done.stdout, "noise at exit" in done.stderr) == (0, False, True)
    assert (tmp_path / done.stdout.split("Report: ")[1].split()[0]).is_file()
    replayed = cli("replay", "results/c", "--scenario", 0, "--repetition", 0, cwd=tmp_path)
    assert replayed.stdout.startswith("mu,x,mine\n") and replayed.stdout.count("\n") == 11


def test_code_that_moves_stays_there_and_nothing_else_does(project, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("sub/k", "0")
    for source in (
        "os.chdir('sub')\nrule = lambda x:",
        "rule = lambda x: os.path.exists('sub') and os.chdir('sub') or",
    ):
        assert simstudy.run(project(f"{source} x * float(open('k').read())")).summary.risk[0] == 0

    class Wanderer(simstudy.Estimator):
        def fit(self, x, sigma):
            os.chdir("/")
            return simstudy.Fit(x)

    run(estimators=[Wanderer()])
    assert os.getcwd() == str(tmp_path)


def test_a_function_may_have_a_pool_of_its_own_and_close_its_output(project, tmp_path):
    source = "import multiprocessing\ndef rule(x):\n    sys.stdout.close()\n    with multiprocessing.Pool(1) as pool:\n"
    project(source + "        return pool.apply(abs, [x])\n", repetitions=4)
    done = cli("run", "c.yaml", cwd=tmp_path)
    assert (done.returncode, "Verdict" in done.stdout, "Traceback" in done.stderr) == (0, True, False)


HANGS = {
    "in compiled code": "import numba\n@numba.njit('f8(f8)')\ndef spin(s):\n"
    "    while s > 0:\n        s = s * 0.5 + 1\n    return s\n"
    "def rule(x):\n    open('started', 'w').close()\n    spin(1.0)\n",
    "deaf": "def rule(x):\n    open('started', 'w').close()\n    while True:\n        try:\n            time.sleep(9)\n"
    "        except BaseException:\n            pass\n",
}


@pytest.mark.parametrize(("hang", "number"), [("in compiled code", signal.SIGINT), ("deaf", signal.SIGTERM)])
def test_a_hang_is_stopped_and_named(project, tmp_path, hang, number):
    project(HANGS[hang])
    with process(*COMMAND, "run", "c.yaml", cwd=tmp_path, stderr=subprocess.PIPE) as running:
        wait_for((tmp_path / "started").exists)
        time.sleep(0.1)
        running.send_signal(number)
        errors = running.communicate(timeout=20)[1]
    assert (running.returncode, "by force, in the estimator 'mine'" in errors) == (128 + number, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can end a process that holds the interpreter lock")
def test_a_hung_command_ends_with_its_supervisor(project, tmp_path):
    project(HANGS["in compiled code"])
    with process(*COMMAND, "run", "c.yaml", cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}) as running:
        wait_for((tmp_path / "started").exists)
        (child,) = psutil.Process(running.pid).children()
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_a_worker_ends_with_its_parent_where_getppid_never_changes():
    with process(sys.executable, "-c", "input()", stdin=subprocess.PIPE) as parent:
        program = (
            f"import os, psutil, sys, time; from simstudy import guard; os.getppid = lambda: {parent.pid}; "
            f"sys.platform = 'win32'; guard.end_with({parent.pid}, True); print(flush=True); time.sleep(60)"
        )
        with process(sys.executable, "-c", program, stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(1)
            parent.kill()
            assert worker.wait(20) == 2


SWALLOWS = """calls = iter(range(10**9))
def rule(x):
    try:
        if next(calls) == 100 and 'SIGNAL' in os.environ:
            os.kill(os.getpid(), int(os.environ['SIGNAL']))
            time.sleep(9)
        return x / 2
    except:
        return 99 * x
"""


@pytest.mark.usefixtures("no_figures")
def test_a_swallowed_stop_stores_no_fallback(project, tmp_path, monkeypatch):
    path = project(SWALLOWS)
    assert cli("run", path, "--out", "a", cwd=tmp_path, env=os.environ | {"SIGNAL": "15"}).returncode == 143
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("SIGNAL", "2")
        simstudy.run(path, out=tmp_path / "b")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    for folder in "ab":
        same(simstudy.run(path, out=tmp_path / folder), simstudy.run(path))


def test_a_function_is_not_called_again_after_it_swallows_a_stop():
    calls = []

    def deaf(x):
        calls.append(x)
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return x

    with pytest.raises(KeyboardInterrupt):
        run(estimators=[deaf])
    assert len(calls) == 1


def test_a_subclass_cannot_swallow_a_stop():
    class Deaf(simstudy.Estimator):
        def fit(self, x, sigma):
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            return simstudy.Fit(x)

    with pytest.raises(KeyboardInterrupt):
        run(estimators=[Deaf()], repetitions=10**10)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
@pytest.mark.parametrize("arguments", [["run", "c.yaml", "--dry-run"], ["list"], ["--version"], ["--help"]])
def test_standard_output_on_a_full_disk(project, tmp_path, arguments):
    project("rule = lambda x: x")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, *arguments], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: standard output cannot be written: No space left on device\n")
