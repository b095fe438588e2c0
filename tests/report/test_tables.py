import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.report.published import printed_table
from simstudy.report.source import Source
from simstudy.report.tables import decimals_for
from tests.support import ROOT, block, python, run, run_plain

SPARSE = [{"spike_slab": {"null_share": 0.7, "variance": 9}}]
HOSTILE = r"[=a_b & 50% {x} #1 ~^\ <|> $ * μ"


@pytest.fixture(scope="module")
def result():
    rules = ["mle", "james_stein", "james_stein_plus", {"soft_threshold": {"threshold": 1, "label": HOSTILE}}]
    return run_plain(n=[5, 20], means=[{"constant": {"norm": [0, 30]}}], estimators=rules, repetitions=2000)


def test_a_table_holds_the_summarys_numbers(result):
    table = result.table(columns=["n", "norm"])
    expected = result.summary.pivot(index="estimator", columns=["n", "norm"], values="risk")
    pd.testing.assert_frame_equal(
        table.values, expected.loc[table.values.index, table.values.columns], check_names=False
    )
    assert table.values.columns.tolist() == [(5, 0), (5, 30), (20, 0), (20, 30)]
    rounded = pd.read_csv(io.StringIO(table.to_csv()), index_col=0)
    assert np.abs(rounded["n = 5, ‖μ‖ = 0"].to_numpy() - table.values[5, 0].to_numpy()).max() <= 0.005
    assert rounded.index[-1] == HOSTILE


def test_what_is_not_named_becomes_outer_rows(result):
    assert result.table(columns="n").values.index.names == ["norm", "estimator"]
    turned = result.table(rows="n", columns="estimator", value=["risk", "df"], where={"norm": 0})
    assert turned.values.shape == (2, 8)


@pytest.mark.parametrize(
    ("value", "se", "decimals"), [(5.0, 0.043, 2), (5.0, 0.012, 3), (4321.0, 57.0, -1), (2.0, 1e-9, 4), (7.0, 0.0, 0)]
)
def test_rounding_suits_the_standard_errors(value, se, decimals):
    assert decimals_for(pd.Series([value]), pd.Series([se])) == decimals


def test_the_best_is_marked_with_those_that_cannot_be_told_from_it(result):
    """Far from 0 the two James-Steins are the same rule. Only pairing tells two near linear rules apart."""
    best = result.table(columns=["n", "norm"], where={"estimator": ["mle", "james_stein", "james_stein_plus"]}).best
    assert best[20, 0].tolist() == [False, False, True]
    assert best[20, 30].tolist() == [False, True, True]
    close = run_plain(estimators=[{"linear": {"factor": [0.5, 0.503]}}])
    assert abs(close.summary.risk.diff()[1]) < close.summary.risk_se[0]
    assert close.table().best.iloc[:, 0].tolist() == [True, False]
    assert close.table(bold="greatest").best.iloc[:, 0].tolist() == [False, True]


def test_a_reference_competes_for_bold_and_the_oracle_does_not():
    result = run(priors=SPARSE, estimators=["mle", "james_stein_plus", "oracle"])
    table = result.table(relative_to="james_stein_plus")
    assert table.best.iloc[:, 0].tolist() == [False, True, False]
    assert "the oracle aside" in table.caption


def test_a_rule_of_ones_own_that_is_labelled_mle_is_the_reference():
    result = run(estimators=["james_stein", block(lambda x: x.clip(0), "MLE")])
    assert result.table(relative_to="MLE").values.iloc[1, 0] == 1


def test_a_measure_is_relative_to_the_mles_own_value_of_it():
    result = run(sigma=3, loss="absolute", estimators=["mle", "james_stein_plus"], measures=["variance"])
    variances = result.summary.estimate_variance
    table = result.table(value="estimate_variance", relative_to="mle")
    assert table.values.iloc[:, 0].tolist() == pytest.approx((variances / variances[0]).tolist())


@pytest.mark.parametrize("first", [{"hard_threshold": {"threshold": 2}}, block(lambda x: x * (abs(x) > 2))])
def test_a_ratio_of_rules_that_never_differed_has_no_standard_error(first):
    rules = [first, {"hard_threshold": {"threshold": 1, "label": "low"}}]
    table = run_plain(means=[{"constant": {"value": 6.5}}], estimators=rules, repetitions=300).table(relative_to="low")
    assert table.values.iloc[0, 0] == 1
    assert np.isnan(table.se.iloc[0, 0])


def test_a_sure_gain_takes_the_mle_out_of_bold():
    result = run(means=[{"constant": {"norm": 20}}], estimators=["mle", "james_stein"], repetitions=1000)
    assert abs(result.summary.risk.diff()[1]) < 1.96 * result.summary.risk_se[0]
    assert result.table().best.iloc[:, 0].tolist() == [False, True]


def test_the_caption_says_where_bold_could_not_be_judged():
    heavy = run(noise={"student_t": {"df": 3}}, estimators=["mle", {"linear": {"factor": 0.8}}]).table()
    assert not heavy.best.any(axis=None)
    assert "Nothing is in bold" in heavy.caption
    close = run_plain(estimators=[{"linear": {"factor": [0.5, 0.503]}}])
    assert "upper bounds" in close.table(value="gain", bold="greatest").caption
    assert "upper bounds" not in close.table().caption


def test_nothing_is_bold_beside_a_reference_that_is_zero_or_negative():
    rules = ["james_stein", {"soft_threshold": {"threshold": 1}}, "oracle"]
    result = run(means=[{"constant": {"norm": [0, 8]}}], estimators=rules)
    zero = result.table(relative_to="oracle", where={"norm": 0})
    assert "no ratio where the reference is 0" in zero.caption
    negative = result.table(value="gain", bold="greatest", relative_to="soft_threshold", where={"norm": 8})
    assert not zero.best.any(axis=None)
    assert not negative.best.any(axis=None)


def test_scenarios_of_other_sizes_have_their_own_decimals():
    table = run(sigma=[0.001, 1, 1000], estimators=["mle", "james_stein"]).table(rows=["sigma", "estimator"])
    rounded = pd.read_csv(io.StringIO(table.to_csv()))
    assert rounded["Risk"].tolist() == pytest.approx(table.values.iloc[:, 0].tolist(), rel=0.01)


def test_swept_parameters_may_have_the_names_of_other_columns(tmp_path):
    rules = [block(lambda x, df, rule: x / df, df=[1, 2], rule=[3, 4])]
    models = [python(lambda n, position: np.zeros(n), "model", position=[1, 2])]
    tables = [{"rows": ["rule", "estimator_df", "estimator_rule"], "columns": "model_position"}]
    result = run(out=tmp_path, means=None, models=models, estimators=rules, tables=tables, repetitions=200)
    assert result.table().values.shape == (4, 2)


def test_mathematics_is_spelt_out_where_it_cannot_be_set(result):
    text = result.table(labels={"mle": r"$\|\hat\theta\|^2$", "james_stein": r"$\frac{1}{2}$"}).to_csv()
    assert "\n‖θ\N{COMBINING CIRCUMFLEX ACCENT}‖^2," in text
    assert r"\frac{1}{2}" in text


def test_each_value_has_its_own_best(result):
    keys = {"value": ["risk", "gain"], "where": {"n": 20, "norm": 0}}
    assert result.table(**keys).best.sum().tolist() == [1, 0]
    best = result.table(**keys, bold=["least", "greatest"]).best
    assert best.risk.tolist() == best.gain.tolist() == [False, False, True, False]
    with pytest.raises(simstudy.InputError, match="one for each of the 2 values"):
        result.table(**keys, bold=["least"] * 3)


@pytest.mark.parametrize("study", [{}, {"priors": SPARSE}], ids=["fused", "by blocks"])
def test_a_ratios_standard_error_is_that_of_the_delta_method(tmp_path, study, no_figures):
    result = run_plain(out=tmp_path, estimators=["james_stein", "soft_threshold"], repetitions=150, **study)
    losses = pd.DataFrame([simstudy.replay(tmp_path, "0", k).losses for k in range(150)])
    ratio = losses.james_stein.mean() / losses.soft_threshold.mean()
    expected = (losses.james_stein - ratio * losses.soft_threshold).sem() / losses.soft_threshold.mean()
    table = result.table(relative_to="soft_threshold")
    assert [*table.values.iloc[:, 0], *table.se.iloc[:, 0]] == pytest.approx([ratio, 1, expected, 0])
    assert "allow for the pairing." in table.caption


@pytest.mark.parametrize(
    ("study", "value"),
    [
        ({"estimators": [{"soft_threshold": {"threshold": [1, 1.1]}}]}, "risk"),
        ({"priors": SPARSE, "n": 40, "estimators": ["sure_soft", "sure_hybrid", "james_stein_plus"]}, "risk"),
        ({"priors": SPARSE, "estimators": [{"fdr_threshold": {"q": [0.1, 0.12]}}], "measures": ["power"]}, "power"),
    ],
    ids=["reduced", "regressed", "a measure"],
)
def test_paired_standard_errors_match_the_spread_over_seeds(study, value):
    found = []
    for seed in range(40):
        result = run(seed=seed, repetitions=1500, **study)
        table = result.table(value=value, relative_to=result.summary.estimator.iloc[-1])
        found.append([table.values.iloc[0, 0], table.se.iloc[0, 0]])
    ratios, errors = np.transpose(found)
    assert 0.7 < ratios.std(ddof=1) / errors.mean() < 1.3


def test_covariances_do_not_depend_on_how_the_work_was_cut(tmp_path, no_figures):
    study = {"priors": SPARSE, "n": 40, "estimators": ["sure_soft", block(np.tanh)], "variance_reduction": False}
    whole = run(repetitions=30_000, **study)
    risks = whole.summary.set_index("estimator")
    run(out=tmp_path, repetitions=9000, **study)
    assert run(out=tmp_path, repetitions=30_000, **study).pairs.equals(whole.pairs)
    with_mle = run(repetitions=30_000, **study | {"estimators": ["mle", "sure_soft"]})
    squares = np.square([with_mle.summary.risk_se[0], risks.risk_se["sure_soft"], risks.gain_se["sure_soft"]])
    assert with_mle.pairs.covariance[0] == pytest.approx(squares @ [0.5, 0.5, -0.5])


def test_the_formats(result):
    table = result.table(columns=["n", "norm"], labels={"james_stein_plus": "JS$^+$"})
    latex = table.to_latex()
    assert all(part in latex for part in (r"\toprule", r"\multicolumn{2}{c}{20}", "JS$^+$ & 1.", "James--Stein"))
    assert "| JS$^+$" in table.to_markdown()
    assert r"\<\|\> \$ \*" in table.to_markdown()
    assert "&lt;|&gt;" in table.to_html()
    blocks = result.table(rows=["n", "estimator"], relative_to="james_stein").to_latex()
    assert (blocks.count(r"\addlinespace"), blocks.count(r"\phantom")) == (1, 6)
    assert r"$n$ &  & $\Vert\mu\Vert$ = 0 & $\Vert\mu\Vert$ = 30" in blocks
    assert "\n'=x," in result.table(labels={"mle": "=x"}).to_csv()


def test_a_precise_entry_is_not_rounded_to_tens_with_its_neighbours():
    means = [{"sparse": {"count": 5, "value": 7}}]
    result = run(n=1000, repetitions=1000, means=means, estimators=["mle", "james_stein_plus", "oracle"])
    *others, oracle = result.table(relative_to="oracle").to_csv().splitlines()
    assert oracle.startswith("Oracle,1,")
    assert others[1].split(",")[1].endswith("0")


def test_each_value_is_said_to_be_divided_by_what_it_was():
    result = run(estimators=["mle", "sure_soft"], measures=["rmse"], repetitions=2000)
    caption = result.table(value=["sure", "rmse"], relative_to="mle").caption
    assert "SURE: divided by the MLE's exact risk." in caption
    assert "divided by that of MLE, on the same draws. The standard errors allow for the pairing." in caption
    assert "no ratio" not in caption


def test_a_rule_whose_gain_is_plainly_negative_is_not_in_bold_beside_the_mle():
    rules = ["mle", {"james_stein": {"constant": 20}}]
    result = run(seed=0, n=10, repetitions=10_000, means=[{"constant": {"norm": 30}}], estimators=rules)
    assert result.table().best.to_numpy().ravel().tolist() == [True, False]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it needs pdflatex, with booktabs")
def test_the_latex_compiles(result, tmp_path):
    published = printed_table(Source(simstudy.load(ROOT / "results" / "reference" / "johnstone_silverman")))
    tables = [published, result.table(), result.table(rows=["n", "norm"], columns="estimator", value=["gain", "df"])]
    tables.append(result.table(rows=["n", "estimator"], relative_to="james_stein", labels={"mle": "Δ ≈ ∞ ≤"}))
    tables.append(result.table(labels={"mle": "JS⁺⁻ μ₁ √n ≠ x̂ θ̂ ℓ₂ n² aⁿ ™ ª", "james_stein": "Šidák"}))
    body = "\n\n".join(table.to_latex() for table in tables)
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "t.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-800:]
