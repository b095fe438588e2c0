import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import simstudy
from tests.support import run

HOSTILE = r"=<script>alert(1)</script> $\frac$ & 50%_|"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    estimators = ["james_stein", {"james_stein_plus": {"label": HOSTILE}}, {"mle": {"label": "NA"}}]
    checks = [{"risk": {"estimator": HOSTILE, "equals": 1.26, "se": 0.01, "where": {"norm": 0, "n": 10}}}]
    means = [{"constant": {"norm": [0, 1, 4]}}, {"vector": {"values": [1, 2, 3]}}]
    return folder, run(out=folder, title=HOSTILE, n=[5, 10], means=means, estimators=estimators, checks=checks)


def test_a_result_comes_back_from_disk_exactly(saved):
    folder, result = saved
    loaded = simstudy.load(folder)
    for name in ("summary", "checks", "curves"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(result, name), check_exact=True)
    assert loaded.manifest == result.manifest
    assert list(result.summary)[:8] == ["scenario", "family", "noise", "n", "sigma", "norm", "values", "estimator"]
    assert list(result.checks)[:9] == [
        "check",
        "scenario",
        "estimator",
        "observed",
        "expected",
        "se",
        "detectable",
        "verdict",
        "reason",
    ]


def test_users_text_stays_text(saved):
    folder, _ = saved
    page = (folder / "report.html").read_text()
    assert "<script" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert ",'=<script>" in (folder / "summary.csv").read_text()
    assert r"\$\textbackslash{}frac\$ \& 50\%\_\textbar{}" in (folder / "published.tex").read_text()
    assert r"50%\_\| | simulated | 1." in (folder / "published.md").read_text()
    assert "simstudy replay" in page


def test_the_dominance_plot(saved):
    folder, result = saved
    figure = result.plot()
    assert isinstance(figure, Figure)
    assert [axis.get_title() for axis in figure.axes] == ["constant, n = 5", "constant, n = 10"]
    level, curve, points = figure.axes[1].lines[:3]
    assert set(level.get_ydata()) == {10}
    assert (len(curve.get_xdata()), curve.get_ydata()[0]) == (60, pytest.approx(2))
    assert list(points.get_xdata()) == [0, 1, 4]
    names = {path.name for path in (folder / "figures").iterdir()}
    assert names == {
        f"{name}.{kind}" for name in ("dominance", "risk_by_estimator", "agreement") for kind in ("png", "pdf")
    }
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "<table>" in result._repr_html_()


def bars(axis):
    """The lower and upper ends of the intervals of the first series."""
    return np.array([segment[:, 1] for segment in axis.collections[0].get_segments()])


def test_the_bars_are_95_percent_intervals():
    result = run(means=[{"constant": {"norm": [0, 1, 4]}}], estimators=["james_stein"])
    risk, se = result.summary[["risk", "risk_se"]].to_numpy().T
    np.testing.assert_allclose(bars(result.plot().axes[0]), np.transpose([risk - 1.96 * se, risk + 1.96 * se]))
    single = run(estimators=["james_stein"])
    (ends,) = single.plot().axes[0].collections[0].get_segments()
    np.testing.assert_allclose(ends[:, 0], single.summary.risk[0] + single.summary.risk_se[0] * np.array([-1.96, 1.96]))


def test_an_axis_that_is_relative_to_the_mle_is_divided_by_its_risk():
    result = run(n=[5, 10, 40], sigma=2, means=["zero"], estimators=["james_stein"])
    axis = result.plot().axes[0]
    level, curve, points = (line.get_ydata() for line in axis.lines)
    assert (axis.get_ylabel(), set(level)) == ("Risk / MLE's risk", {1})
    np.testing.assert_allclose(curve, [2 / 5, 2 / 10, 2 / 40])
    np.testing.assert_allclose(points, result.summary.risk / [20, 40, 160])
    np.testing.assert_allclose(np.diff(bars(axis))[:, 0], 2 * 1.96 * result.summary.risk_se / [20, 40, 160])


def test_the_figure_of_agreement_is_in_standard_errors():
    result = run(n=[5, 10, 40], estimators=["james_stein"])
    errors = (result.summary.risk - result.summary.theory) / result.summary.risk_se
    np.testing.assert_allclose(result.plot("agreement").axes[0].lines[1].get_ydata(), errors)


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ({"repetitions": 1}, ["risk_by_estimator", "agreement"]),
        ({"sigma": [0.1, 1, 10]}, ["risk", "agreement"]),
        (
            {"priors": [{"normal": {"variance": [1, 2, 3]}}], "measures": ["coordinate_risk"]},
            ["coordinates", "risk", "agreement"],
        ),
        ({"estimators": [{"linear": {"factor": [0, 0.2, 0.4, 0.6, 1]}}]}, ["path", "agreement"]),
        (
            {"estimators": ["sure_soft"], "measures": ["optimism", "power"]},
            ["optimism", "risk_by_estimator", "power_by_estimator"],  # no exact risk, so nothing to agree with
        ),
        ({"estimators": [lambda x: 1 / 0]}, ["agreement"]),
    ],
)
def test_every_study_gets_figures(changes, names):
    figures = run(**{"repetitions": 200} | changes).figures()
    assert list(figures) == names
    assert all(figure._repr_png_() for figure in figures.values())


def test_thousands_of_scenarios_give_a_short_report(tmp_path):
    result = run(
        out=tmp_path,
        n={"from": 10, "to": 59, "steps": 50},
        means=[{"constant": {"norm": {"from": 0, "to": 9, "steps": 40}}}],
        repetitions=100,
    )
    assert len(repr(result).splitlines()) < 12
    assert len(result.plot().axes) == 12
    assert (tmp_path / "report.html").stat().st_size < 3e6


@pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium on the PATH")
@pytest.mark.parametrize("kind", ["study", "analysis"])
def test_pages_fit_wide_and_narrow_windows(saved, tmp_path, kind):
    """The page goes in frames, since Chromium's own window cannot be as narrow as a phone."""
    folder = saved[0] if kind == "study" else tmp_path / "out"
    if kind == "analysis":
        assert len(simstudy.analyze(example="prostate", out=folder).figures()) == 5
    probe = """onload = () => { document.title = JSON.stringify([0, 1].map(k => frames[k].document).map(page => [
        page.documentElement.scrollWidth <= page.documentElement.clientWidth,
        [...page.images].filter(image => image.naturalWidth > 0).length])) }"""
    frames = "".join(
        f'<iframe width="{width}" src="{(folder / "report.html").as_uri()}"></iframe>' for width in (360, 1400)
    )
    (tmp_path / "probe.html").write_text(f"<title></title>{frames}<script>{probe}</script>")
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "allow-file-access-from-files",
        "dump-dom",
    ]
    flags += [f"user-data-dir={tmp_path / 'profile'}", *["no-sandbox"] * (os.geteuid() == 0)]
    page = subprocess.run(
        ["chromium", *(f"--{flag}" for flag in flags), (tmp_path / "probe.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert json.loads(re.search("<title>(.*)</title>", page)[1]) == [[True, 3 if kind == "study" else 5]] * 2
