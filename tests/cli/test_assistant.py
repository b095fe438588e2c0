"""The assistant only saves time: with it, without it, or when it dies, the work is done."""

import os
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import simstudy
from simstudy import assistant, kernels
from simstudy.engine.compiling import sharing_compiling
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
    monkeypatch.setattr(assistant, "_cores", lambda: 2)


def test_it_does_the_work_in_another_process_which_then_ends(two_cores, tmp_path):
    with assistant.hired():
        assistant.prepare(partial(int, "a preparation that fails"))
        with assistant.meanwhile(partial(sign, tmp_path / "who")):
            pass
        pid = int((tmp_path / "who").read_text())
        assert psutil.Process(pid).ppid() == os.getpid()
    assert not psutil.pid_exists(pid)


def test_with_one_core_the_work_is_done_here(monkeypatch, tmp_path):
    monkeypatch.setattr(assistant, "_cores", lambda: 1)
    with assistant.hired(), assistant.meanwhile(partial(sign, tmp_path / "who")):
        assistant.prepare(partial(sign, tmp_path / "needless"))
    assert [path.read_text() for path in tmp_path.iterdir()] == [str(os.getpid())]


def test_if_it_dies_the_work_is_done_here(two_cores, tmp_path):
    with assistant.hired(), assistant.meanwhile(partial(die_unless, os.getpid(), tmp_path / "who")):
        pass
    assert (tmp_path / "who").read_text() == str(os.getpid())


def test_an_error_in_the_work_is_raised_here(two_cores, tmp_path):
    with pytest.raises(FileNotFoundError), assistant.hired(), assistant.meanwhile(partial(sign, tmp_path / "no" / "x")):
        pass


def test_a_stop_does_not_wait_for_it(two_cores):
    with assistant.hired():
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
    with sharing_compiling(estimator(name) for name in ["mle", *slow]):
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


def test_a_stopped_study_saves_its_partial_result_without_it(two_cores, tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    with assistant.hired():
        with pytest.raises(KeyboardInterrupt):
            simstudy.run(config(n=[10, 20]), 1, tmp_path, progress=stop)
        assert not assistant._hired
    assert simstudy.load(tmp_path).is_partial
