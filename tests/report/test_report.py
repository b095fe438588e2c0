import json
import os
import re
import shutil
import subprocess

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
    assert r"50%\_\| | simulated |" in (folder / "published.md").read_text()
    assert "simstudy replay" in page


def test_the_page_shows_how_to_change_each_figure(saved):
    folder, result = saved
    names = {path.name for path in (folder / "figures").iterdir()}
    assert names == {
        f"{name}.{kind}" for name in ("dominance", "risk_by_estimator", "agreement") for kind in ("png", "pdf")
    }
    assert (
        "- {name: dominance, x: norm, y: [risk, gain], by: estimator, panels: n" in (folder / "report.html").read_text()
    )
    assert isinstance(result.plot(), Figure)
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
    assert "<table>" in result._repr_html_()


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
