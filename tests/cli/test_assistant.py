"""The assistant only saves time: with it, without it, or when it dies, the work is done."""

import os
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from matplotlib.image import imread

import simstudy
from simstudy import assistant, kernels
from simstudy.engine.first_use import compiling_on_two_cores
from simstudy.estimators import ESTIMATORS, estimator
from simstudy.kernels.jit import helper
from tests.support import cli, config


def sign(path):
    path.write_text(str(os.getpid()))


def die_unless(pid, path):
    if os.getpid() != pid:
        os._exit(1)
    sign(path)


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(assistant, "_visible_cores", lambda: 2)


def test_it_does_the_work_in_another_process_which_then_ends(two_cores, tmp_path):
    with assistant.hired(str(tmp_path)):
        assistant.prepare(partial(int, "a preparation that fails"))
        with assistant.meanwhile(partial(sign, tmp_path / "who")):
            pass
        pid = int((tmp_path / "who").read_text())
        assert psutil.Process(pid).ppid() == os.getpid()
    assert not psutil.pid_exists(pid)


def test_with_one_core_the_work_is_done_here(monkeypatch, tmp_path):
    monkeypatch.setattr(assistant, "_visible_cores", lambda: 1)
    with assistant.hired(str(tmp_path)), assistant.meanwhile(partial(sign, tmp_path / "who")):
        assistant.prepare(partial(sign, tmp_path / "needless"))
    assert [path.read_text() for path in tmp_path.iterdir()] == [str(os.getpid())]


def test_if_it_dies_the_work_is_done_here(two_cores, tmp_path):
    with assistant.hired(str(tmp_path)), assistant.meanwhile(partial(die_unless, os.getpid(), tmp_path / "who")):
        pass
    assert (tmp_path / "who").read_text() == str(os.getpid())


def test_an_error_in_the_work_is_raised_here(two_cores, tmp_path):
    with (
        pytest.raises(FileNotFoundError),
        assistant.hired(str(tmp_path)),
        assistant.meanwhile(partial(sign, tmp_path / "no" / "x")),
    ):
        pass


def test_a_stop_does_not_wait_for_it(two_cores, tmp_path):
    with assistant.hired(str(tmp_path)):
        with pytest.raises(KeyboardInterrupt), assistant.meanwhile(partial(time.sleep, 1000)):
            raise KeyboardInterrupt
        assert not assistant._hired


def test_slow_rules_are_handed_over_once_and_only_if_something_is_compiled(monkeypatch):
    handed = []
    monkeypatch.setattr(assistant, "prepare", handed.append)
    slow = [name for name, kind in ESTIMATORS.items() if kind.is_slow_to_compile]

    def fresh():
        return 1

    fresh.__module__ = kernels.jit.__name__
    with compiling_on_two_cores(estimator(name) for name in ["mle", *slow]):
        assert not handed
        helper(fresh).compile(())
        helper(fresh).compile(())
    assert [chore.args[0].key for chore in handed] == slow[::-1]
    for chore in handed:
        chore()


def test_a_command_writes_the_same_files_with_it_and_without(tmp_path):
    (tmp_path / "s.yaml").write_text("n: 10\nmeans: [zero]\nestimators: [mle, james_stein]\nrepetitions: 200")
    found = []
    for jobs in (1, 2):
        folder = tmp_path / str(jobs)
        folder.mkdir()
        assert cli("run", "../s.yaml", "--out", "out", "--jobs", jobs, cwd=folder).returncode == 0
        paths = [path for path in Path(folder).rglob("*") if path.suffix in (".csv", ".png", ".html")]
        found.append({path.name: path.read_bytes() for path in paths})
    assert len(found[0]) == 5
    assert found[0] == found[1]


def test_a_stopped_study_saves_its_partial_result_without_it(two_cores, tmp_path, monkeypatch):
    def stop(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr("simstudy.api.result.sys", SimpleNamespace(modules={}))  # matplotlib would dismiss it anyway

    with assistant.hired(str(tmp_path)):
        with pytest.raises(KeyboardInterrupt):
            simstudy.run(config(n=[10, 20]), 1, tmp_path, progress=stop)
        assert not assistant._hired
    assert simstudy.load(tmp_path).is_partial


@pytest.fixture
def run_with(tmp_path):
    """Run a study of one plug-in from the command line, with a folder of its own for temporary files."""

    def run(source, *options):
        (tmp_path / "tmp").mkdir(exist_ok=True)
        (tmp_path / "mine.py").write_text(source)
        study = "n: 5\nmeans: [zero]\nrepetitions: 50\nestimators: [{python: {function: 'mine.py:f'}}]"
        (tmp_path / "s.yaml").write_text(study)
        environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
        return cli("run", "s.yaml", "--out", "out", *options, cwd=tmp_path, env=environment).returncode

    return run


def test_a_plug_ins_open_file_is_flushed_and_its_style_is_used(run_with, tmp_path):
    source = """
import matplotlib
matplotlib.rcParams["savefig.facecolor"] = "red"
log = open("calls.log", "a")
def f(x):
    log.write("call")
    return x / 2
"""
    assert run_with(source) == 0
    assert (tmp_path / "calls.log").read_text().count("call") >= 50
    picture = next((tmp_path / "out" / "figures").glob("*.png"))
    assert imread(picture)[0, 0].tolist() == [1, 0, 0, 1]


def test_a_crash_leaves_no_temporary_files(run_with, tmp_path):
    assert run_with("import os\ndef f(x):\n    os._exit(1)") == 2
    assert not list((tmp_path / "tmp").iterdir())


def test_a_forked_process_does_not_use_its_parents_assistant(two_cores, tmp_path, monkeypatch):
    with assistant.hired(str(tmp_path)), monkeypatch.context() as forked:
        process = assistant._hired.process
        forked.setattr(assistant._hired, "employer", -1)
        with assistant.meanwhile(partial(sign, tmp_path / "who")):
            pass
        assert process.poll() is None
        with process:
            process.kill()
    assert (tmp_path / "who").read_text() == str(os.getpid())
