import csv
import json

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import analyze
from simstudy.bayes.fdr import p_values
from tests.support import reference, run


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("simstudy.report.analysis.analysis_figures", lambda analysis: [])


def test_the_articles_numbers():
    path = reference("data/efron_prostz.txt")
    analysis = analyze(path, prior="deconvolution")
    summary, null = analysis.summary, analysis.summary["empirical_null"]
    assert (summary["n"], summary["discoveries"]) == (6033, 60)
    assert (summary["mean"], summary["variance"], summary["james_stein_factor"]) == pytest.approx(
        (0.003, 1.289, 0.224), abs=6e-4
    )
    assert np.count_nonzero(p_values(analysis.z, "right") <= 0.05) == 401
    assert [analyze(path, side=side).summary["discoveries"] for side in ("left", "right")] == [32, 28]
    assert analysis.tail_fdr([3])[0] == pytest.approx(0.166, abs=6e-4)  # printed as 0.164
    assert 0.78 < summary["null_share"] < 0.88
    assert 1.18 < summary["non_null_sd"] < 1.55
    assert 0.73 < analysis.probability(above=2, x=4) < 0.86
    assert (null["mean"], null["sd"], null["null_share"]) == pytest.approx((0.003, 1.087, 0.998), abs=1e-3)


def test_both_nulls_are_shown_when_they_disagree(rng, tmp_path):
    z = rng.normal(0.2, 1.5, 5000)
    summary = analyze(z, out=tmp_path).summary
    assert summary["discoveries"] > 100 > 5 > summary["empirical_null"]["discoveries"]
    assert "contradicts N(0, 1)" in (tmp_path / "report.html").read_text()
    other = analyze(z, null="empirical")
    assert other.summary["discoveries"] == summary["empirical_null"]["discoveries"]
    assert other.summary["theoretical_discoveries"] == summary["discoveries"]
    assert other.estimates.posterior_mean.abs().mean() < 0.2
    assert "contradicts" not in repr(analyze(rng.standard_normal(5000)))


def test_at_and_probability_agree_with_the_rows(rng):
    se = rng.uniform(0.5, 2, 400)
    analysis = analyze(pd.Series(rng.normal(2 * (rng.random(400) < 0.5), se), index=range(400, 0, -1)), se, level=0.9)
    rows = analysis.estimates.iloc[:5]
    pd.testing.assert_frame_equal(analysis.at(rows.x, rows.se), rows)
    first = analysis.estimates.sort_values("local_fdr").iloc[0]
    assert analysis.probability(first.lower, first.upper, x=first.x, se=first.se) == pytest.approx(0.9, abs=0.1)
    total = analysis.probability(above=0) + analysis.probability(below=0) + analysis.estimates.local_fdr
    np.testing.assert_allclose(total, 1)
    with pytest.raises(simstudy.InputError, match="which se"):
        analysis.at([3])


def test_a_spreadsheet_passes_through_as_text(write, tmp_path):
    rows = [
        ["007", "NA", "1,5", "0,5"],
        ["008", "=1+1", "", "1"],
        ["009", "<b>x</b>", "-2,25", "1"],
        ["010", "a;b", "3", "NA"],
        ["011", "-", "0,5", "2"],
        ["012", "@x", "4", "1"],
    ]
    text = "\ufeffTrial results;;;\r\nid;q_value;Effect;SE\r\n;;;\r\n" + "".join(
        ";".join(f'"{cell}"' for cell in row) + "\r\n" for row in rows
    )
    path = write("t.csv", text)
    with pytest.raises(simstudy.InputError, match=r"several columns hold numbers \(Effect, SE\).*--column"):
        analyze(path)
    with pytest.raises(simstudy.InputError, match="If 'SE' goes with them, pass it as --se-column"):
        analyze(path, column="effect")
    assert len(analyze(path, column="effect", kind="effect").estimates) == len(rows)
    analysis = analyze(path, se_column="se", out=tmp_path / "out")
    header, *written = csv.reader((tmp_path / "out" / "estimates.csv").read_text().splitlines())
    assert header[:5] == ["id", "input_q_value", "Effect", "SE", "james_stein"] == list(analysis.estimates)[:5]
    assert [row[:3] for row in written[:3]] == [
        ["007", "NA", "1.5"],
        ["008", "'=1+1", ""],
        ["009", "<b>x</b>", "-2.25"],
    ]
    assert set(written[1][4:]) == set(written[3][4:]) == {""}
    assert float(written[5][6]) == analysis.estimates.posterior_mean[5]
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["missing"] == 2
    assert "<b>x" not in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,se\n1,1\n2,-1\n", "line 3, column 'se': '-1' is negative"),
        ("x,se\n1,1\n\n<0.5,1\n2,1\n", "line 4, column 'x': '<0.5' is not a number"),
        ("x,se\n1,1\nInf,1\n", "line 3.*infinite"),
        ("x,se\n1,NA\n2,NA\n", "no values"),
        ("y,se\n1,1\n", "unknown column 'x'"),
    ],
)
def test_bad_tables(write, text, message):
    with pytest.raises(simstudy.InputError, match=f"t.csv.*{message}"):
        analyze(write("t.csv", text), column="x", se_column="se")


def test_row_numbers_are_never_taken_for_the_values(write):
    with pytest.raises(simstudy.InputError, match="counts the rows"):
        analyze(write("t.csv", "id,z\n1,NA\n2,NA\n3,NA\n"))


def test_identifiers_are_not_taken_for_values_that_have_a_currency_sign(write):
    with pytest.raises(simstudy.InputError, match=r"several columns hold numbers \(id, cost\)"):
        analyze(write("t.csv", "id,cost\n779,$1.5\n678,-$2.5\n754,$0.7\n"))


def test_one_value_gives_what_is_still_sound(tmp_path):
    analysis = analyze([3.0], out=tmp_path)
    assert analysis.estimates.dropna(axis=1).columns.tolist() == ["x", "q_value", "discovery"]
    assert set(analysis.summary["left_out"]) == {"james_stein", "tweedie", "prior", "empirical_null"}


@pytest.mark.parametrize("prior", ["averaged", "deconvolution", "npmle", "point_laplace"])
def test_the_fitted_prior_can_be_studied(tmp_path, prior):
    analysis = analyze(example="prostate", prior=prior, out=tmp_path)
    result = run(
        n=200, priors=[{"fitted": {"file": tmp_path / "prior.csv"}}], estimators=["oracle", {"linear": {"factor": 0}}]
    )
    assert result.summary.theory[0] == pytest.approx(simstudy.exact_risk(simstudy.Oracle(), analysis.fit.prior, n=200))
    assert result.passed
    with pytest.raises(simstudy.InputError, match="replace the input"):
        analyze(tmp_path / "estimates.csv", column="z", out=tmp_path)
