import io
import json
import os

import pandas as pd
import pytest

import simstudy
from simstudy.api.catalogue import shipped_configs
from simstudy.study.config import read_study
from simstudy.study.document import read_document
from tests.support import DATA, ROOT, cli, config


def test_init_run_report_compare_and_replay(command, tmp_path):
    assert command("init", "formula")[0] == 0
    assert command("init", "formula")[0] == 2
    status, out, _ = command("run", "formula.yaml", "--dry-run")
    assert (status, "8 scenarios" in out, "Estimated time" in out, (tmp_path / "results").exists()) == (
        0,
        True,
        True,
        False,
    )
    status, out, _ = command("run", "formula.yaml")
    assert (status, out.splitlines()[-1][:13]) == (0, "Verdict: PASS")
    page = tmp_path / "results" / "formula" / "report.html"
    before = page.read_text()
    page.unlink()
    assert command("report", "results/formula")[0] == 0
    assert page.read_text() == before
    assert command("compare", "results/formula", "results/formula")[0] == 0
    status, out, err = command(
        "replay", "results/formula", "--scenario", "constant(norm=2), n=10", "--repetition", 99_999
    )
    table = pd.read_csv(io.StringIO(out))
    assert (status, list(table), "smoothed: loss" in err) == (0, ["mu", "x", "james_stein", "smoothed"], True)
    assert table.james_stein.to_numpy() == pytest.approx(simstudy.estimator("james_stein")(table.x))


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"repetitions": 5}, 0),
        ({"checks": [{"risk": {"estimator": "mle", "equals": 11}}]}, 1),
        ({"n": 2}, 2),
        ({"checks": [{"risk": {"estimator": "mle", "equals": 10}}], "repetitions": 5}, 0),
        ({"estimators": ["tweedie"], "checks": [{"risk": {"estimator": "tweedie", "equals": 4}}], "repetitions": 5}, 3),
    ],
)
def test_exit_status(command, write, changes, status):
    assert command("run", write("c.yaml", json.dumps(config(**changes))))[0] == status


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "absent.yaml"],
        ["run", "."],
        ["run", ROOT / "configs" / "formula.yaml", "--jobs", 0],
        ["report", "."],
        ["compare", ".", "absent"],
        ["init", "dominanse"],
        ["analyze"],
        ["analyze", "--example", "prostate", "--q", 2],
        ["analyze", "--example", "prostate", "--prior", "npml"],
    ],
)
def test_bad_input_is_one_line_on_standard_error(command, arguments):
    status, out, err = command(*arguments)
    assert (status, out, err[:7], err.count("\n")) == (2, "", "Error: ", 1)


def test_analyze_and_list(command, tmp_path):
    status, out, _ = command("analyze", "--example", "prostate")
    assert (status, "59 of 6,033" in out, "Singh" in out) == (0, True, True)
    assert len(pd.read_csv(tmp_path / "results" / "prostate" / "estimates.csv")) == 6033
    assert "james_stein {toward=zero, [constant]}" in command("list")[1]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy"}), (["run", "bad.yaml", "--jobs", "1"], {"numba", "matplotlib", "pandas"})],
)
def test_small_jobs_do_not_import_the_large_libraries(write, arguments, unwanted):
    folder = write("bad.yaml", json.dumps(config(n=2))).parent
    err = cli(*arguments, cwd=folder, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


@pytest.mark.parametrize("name", shipped_configs())
def test_shipped_configs_pass_and_agree_with_their_reference_results(name, monkeypatch):
    study = read_document(shipped_configs()[name]).data
    if name in ("johnstone_silverman", "koenker_mizera"):  # `make reference` runs them in full
        study["repetitions"] = 250
    monkeypatch.chdir(shipped_configs()[name].parent)
    result = simstudy.run(study, jobs=1)
    result.assert_passed()
    comparison = simstudy.compare(ROOT / "results" / "reference" / name, result)
    assert comparison.passed
    assert comparison.only_first.empty
    assert comparison.only_second.empty


def test_the_configs_check_every_published_cell():
    studies = [read_study(shipped_configs()[name]) for name in ("johnstone_silverman", "koenker_mizera")]
    cells = [
        (c.estimator, c.check.where["count"], c.check.where["value"], c.check.equals, c.check.se)
        for study in studies
        for c in study.claims
    ]
    assert cells == list(
        pd.read_csv(DATA / "published_risks.csv")[["method", "count", "value", "risk", "se"]].itertuples(
            index=False, name=None
        )
    )


@pytest.mark.parametrize(("error", "status"), [(EOFError, 4), (ZeroDivisionError, 4), (PermissionError, 2)])
def test_only_a_failed_check_gives_status_1(command, monkeypatch, error, status):
    def broken(*arguments):
        raise error("odd")

    monkeypatch.setattr("simstudy.api.verification.verify", broken)
    found, _, err = command("verify")
    assert (found, "odd" in err, "fault in simstudy" in err) == (status, True, status == 4)


def test_init_copies_a_configs_python_too_and_overwrites_neither(command, write, tmp_path):
    mine = write("confidence_ball.py", "mine")
    assert (command("init", "confidence_ball")[0], mine.read_text(), len(list(tmp_path.iterdir()))) == (2, "mine", 1)
    mine.unlink()
    assert command("init", "confidence_ball")[0] == command("run", "confidence_ball.yaml", "--dry-run")[0] == 0
