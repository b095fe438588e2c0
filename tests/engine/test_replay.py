"""Scenarios share their noise, and a replay shows the draws that were scored or none."""

import shutil

import numpy as np
import pytest

import simstudy
from simstudy.streams import EDITION
from tests.support import DATA, run, run_plain

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.mark.parametrize("estimators", [["mle"], ["mle", "soft_threshold"]])
def test_scenarios_that_differ_only_in_their_means_share_their_noise(estimators):
    summary = run(n=[10, 40], means=["zero", {"sparse": {"count": 2, "value": [3, 5]}}], estimators=estimators).summary
    risks = summary[summary.estimator == "mle"].groupby("n").risk
    np.testing.assert_allclose(risks.min(), risks.max(), rtol=1e-12)
    assert risks.min()[40] != 4 * risks.min()[10]


def test_the_edition_rises_when_the_draws_change():
    studies = [{}, {"estimators": ["soft_threshold"]}, {"n": 3}, {"priors": ["laplace"]}]
    risks = [run_plain(repetitions=100, **study).summary.risk.iloc[-1] for study in studies]
    assert (EDITION, risks) == (2, pytest.approx([3.97610859, 3.88239029, 3.40706105, 7.08397381]))


def test_draws_of_an_earlier_edition_are_never_replaced_by_others(command, tmp_path, monkeypatch):
    old = shutil.copytree(DATA / "format_1", tmp_path / "old")
    status, out, err = command("replay", old, "--scenario", 0, "--repetition", 603)
    assert (status, out, "can no longer be made" in err) == (2, "", True)
    run(out=tmp_path / "new")
    assert len(simstudy.replay(tmp_path / "new", "0", 5).table) == 10
    monkeypatch.setattr("simstudy.engine.fingerprint.EDITION", EDITION + 1)
    with pytest.raises(simstudy.InputError, match="can no longer be made"):
        simstudy.replay(tmp_path / "new", "0", 5)


@pytest.mark.parametrize("edited", ["1\n2\n4\n", "1\n2\n3\n4\n"])
def test_means_from_a_file_that_has_changed_are_not_replayed(write, tmp_path, edited):
    run(out=tmp_path / "out", means=[{"vector": {"file": str(write("mu.csv", "1\n2\n3\n"))}}])
    write("mu.csv", edited)
    with pytest.raises(simstudy.InputError, match="can no longer be made"):
        simstudy.replay(tmp_path / "out", "0", 5)
