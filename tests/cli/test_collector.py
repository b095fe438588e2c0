"""A command spares itself the cycle collector. Other programs, and users' code, keep it."""

import gc

import pytest

import simstudy
from simstudy import collector, guard


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr(collector, "_is_ours", True)
    yield
    gc.unfreeze()


def test_a_command_passes_over_what_lasts_and_then_collects_again(command):
    with collector.making_lasting_objects():
        assert not gc.isenabled()
    assert gc.isenabled()
    assert gc.get_freeze_count() > 1000


def test_nothing_is_passed_over_once_users_code_has_run(command):
    with collector.making_lasting_objects(), guard.running("a plug-in"):
        assert gc.isenabled()
    assert gc.isenabled()
    assert gc.get_freeze_count() < 1000  # Python 3.12 begins with a few


def test_a_program_that_imports_simstudy_keeps_its_collector():
    before = gc.get_threshold(), gc.get_freeze_count()
    simstudy.run({"n": 5, "means": ["zero"], "estimators": ["mle"], "repetitions": 100})
    assert gc.isenabled()
    assert (gc.get_threshold(), gc.get_freeze_count()) == before
