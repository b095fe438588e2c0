"""Columns as people have them: read rightly when they are named for what they are, and refused when they are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests

from simstudy import InputError, analyze
from simstudy.analysis import shapes
from simstudy.analysis.origin import Origin
from tests.support import DATA

pytestmark = pytest.mark.usefixtures("short_chains")
INPUTS = DATA / "inputs"
ESTIMATES = ["james_stein", "posterior_mean", "lower", "upper"]


@pytest.fixture
def trials(rng):
    se = rng.uniform(0.1, 0.5, 25)
    x = rng.normal(0.6 * (rng.random(25) < 0.5), se)
    reach = stats.norm.ppf(0.975) * se
    return pd.DataFrame({"x": x, "se": se, "vi": se**2, "low": x - reach, "high": x + reach})


@pytest.mark.parametrize(
    ("file", "wrong", "message", "right", "discoveries"),
    [
        ("variances.csv", {"se_column": "vi"}, "--variance-column", {"variance_column": "vi"}, 4),
        ("odds_ratios.csv", {"se_column": "SE"}, "--kind ratio", {"se_column": "SE", "kind": "ratio"}, 1),
        ("p_values.csv", {}, "--kind p", {"kind": "p"}, 40),
        ("only_significant.csv", {}, "only the significant rows.*--kind effect", {"kind": "effect"}, 988),
    ],
)
def test_a_column_of_another_kind_is_refused_with_its_option(file, wrong, message, right, discoveries):
    with pytest.raises(InputError, match=f"{file}, column .*{message}"):
        analyze(INPUTS / file, **wrong)
    assert analyze(INPUTS / file, **right).summary["discoveries"] == discoveries


def test_z_values_may_stand_beside_their_standard_errors(rng):
    table = pd.DataFrame({"beta": rng.normal(size=30) / 10, "Std. error": 0.1})
    table["z"] = table.beta / table["Std. error"]
    assert len(analyze(table, column="z").estimates) == 30
    with pytest.raises(InputError, match=r"If 'Std\. error' goes with them"):
        analyze(table, column="beta")


def test_ratios_that_shrink_toward_one_say_so_and_give_their_mean():
    words = repr(analyze([0.8, 0.8, 0.8, 0.8], [0.2] * 4, kind="ratio")).replace("\n", " ")
    assert "pulled toward 1 and toward the others" in words
    assert "weighted mean is 0.80. " in words


def test_their_shape_shows_their_kind_without_a_name(rng):
    z = rng.standard_normal(400)
    se = rng.uniform(0.05, 0.2, 400)
    wrong = {
        "--kind p": (rng.random(30),),
        "--kind ratio": (np.exp(z * se), se),
        "folded": (np.abs(z),),
        "one sign": (-np.abs(z * se), se),
        "only the significant": (z[z > 1.64] * 3, 3),
    }
    for message, arguments in wrong.items():
        with pytest.raises(InputError, match=message):
            analyze(*arguments)
    with pytest.raises(InputError, match="only the significant"):
        analyze(0.05 * rng.random(60), kind="p")


@pytest.mark.parametrize("n", [15, 60, 5000])
def test_whole_data_are_not_taken_for_selected(rng, n):
    for _ in range(60):
        mean, sd = rng.choice([0, 2, 3, 5, 7]), rng.choice([0, 1, 3])
        z = rng.normal(mean + sd * rng.exponential(size=n))
        for values in (z, z.round(1), z.round()):
            shapes.check_whole(values, False, "effect", Origin())
    with pytest.raises(InputError):
        shapes.check_whole(stats.norm.isf(0.025 * rng.random(n)), False, "effect", Origin())


def test_variances_and_limits_give_what_standard_errors_do(trials):
    plain = analyze(trials, column="x", se_column="se").own_columns
    for errors in ({"variance_column": "vi"}, {"lower_column": "low", "upper_column": "high"}):
        pd.testing.assert_frame_equal(analyze(trials, column="x", **errors).own_columns, plain)


def test_limits_with_degrees_of_freedom_are_those_of_t(trials):
    reach = stats.t.ppf(0.975, 6) * trials.se
    table = trials.assign(low=trials.x - reach, high=trials.x + reach)
    found = analyze(table, column="x", lower_column="low", upper_column="high", t_df=6).estimates
    np.testing.assert_allclose(found.z, stats.norm.ppf(stats.t.cdf(trials.x / trials.se, 6)))


def test_ratios_are_analysed_as_logs_and_reported_as_ratios(trials):
    logs = analyze(trials, column="x", se_column="se", centre=np.log(1.2))
    limits = {"column": "x", "lower_column": "low", "upper_column": "high"}
    with pytest.raises(InputError, match="--kind ratio"):
        analyze(np.exp(trials + 3), **limits)
    ratios = analyze(np.exp(trials), **limits, kind="ratio", centre=1.2)
    np.testing.assert_allclose(ratios.own_columns[ESTIMATES], np.exp(logs.own_columns[ESTIMATES]))
    np.testing.assert_allclose(ratios.probability(above=1.5), logs.probability(above=np.log(1.5)))
    assert ratios.summary["centre"] == pytest.approx(1.2)


def test_p_values_give_tests_and_no_sizes():
    rows = analyze(INPUTS / "p_values.csv", kind="p").estimates.sort_values("pvalue")
    np.testing.assert_allclose(rows.q_value, multipletests(rows.pvalue, method="fdr_bh")[1])
    np.testing.assert_allclose(rows.z, stats.norm.isf(rows.pvalue / 2))
    assert rows[[*ESTIMATES, "false_sign_rate"]].isna().all().all()
    assert rows.local_fdr.iloc[0] < 0.01 < 0.8 < rows.local_fdr.iloc[-1]
    assert analyze([0.0, 1.0, 0.512, 0.2], kind="p").estimates.discovery.tolist() == [True, False, False, False]


def test_degrees_of_freedom_for_each_row():
    analysis = analyze(INPUTS / "df_by_row.csv", se_column="se", t_df="df")
    assert analysis.estimates.z[1] == pytest.approx(1.7895, abs=1e-4)
    assert analysis.summary["discoveries"] == 0
    assert analysis.at([2.70406], t_df=3).z[0] == analysis.estimates.z[1]


@pytest.mark.parametrize("spread_of_sigma", [0, 1])
def test_estimated_standard_errors_cost_little(rng, spread_of_sigma):
    mu = rng.normal(10, 6, 400)
    sigma = np.exp(spread_of_sigma * rng.normal(-0.5, 0.6, 400))
    x = rng.normal(mu, sigma)
    rows = analyze(x, sigma * np.sqrt(rng.chisquare(4, 400) / 4), t_df=4).estimates
    assert np.sum((rows.posterior_mean - mu) ** 2) < 1.05 * np.sum((x - mu) ** 2)
    assert np.mean((rows.lower <= mu) & (mu <= rows.upper)) > 0.92


@pytest.mark.parametrize("spread_of_sigma", [0, 1])
def test_standard_errors_that_are_small_by_chance_make_no_effects(rng, spread_of_sigma):
    sigma = np.exp(spread_of_sigma * rng.normal(0, 0.6, 1000))
    analysis = analyze(rng.normal(0, sigma), sigma * np.sqrt(rng.chisquare(3, 1000) / 3), t_df=3)
    assert analysis.estimates.local_fdr.min() > 0.2
    assert not analysis.dependences


def test_a_p_value_that_was_rounded_to_zero_is_not_certain(rng):
    assert analyze(rng.random(2000).round(2), kind="p").summary["discoveries"] == 0


def test_selection_shows_past_a_reference_row_and_about_a_centre(rng):
    z = stats.norm.isf(0.025 * rng.random(150)) * rng.choice([-1, 1], 150)
    for x, centre in ((np.append(z, 0.0), None), (z + 100, 100)):
        with pytest.raises(InputError, match="only the significant"):
            analyze(x, 1.0, centre=centre)


def test_means_of_skewed_values_are_not_taken_for_selected(rng):
    for _ in range(100):
        values = rng.lognormal(size=(300, 8))
        shapes.check_whole(values.mean(axis=1) / stats.sem(values, axis=1), True, "effect", Origin())


def test_a_bound_at_the_centre_of_ratios_leaves_out_the_nulls(trials):
    analysis = analyze(np.exp(trials.x), trials.se, kind="ratio", centre="mean")
    centre = analysis.summary["centre"]
    sides = analysis.probability(above=centre) + analysis.probability(below=centre)
    np.testing.assert_allclose(sides + analysis.estimates.local_fdr, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,se\n1,1\n", {"variance_column": "se"}, "holds standard errors"),
        ("x,pval\n1,0.2\n", {"se_column": "pval"}, "holds p-values"),
        ("padj\n0.2\n", {"kind": "p"}, "adjusted"),
        ("p\n0.2\n1.5\n", {"kind": "p"}, "line 3.*not between 0 and 1"),
        ("x,v\n1,-1\n", {"variance_column": "v"}, "line 2.*negative"),
        ("x,se\n-1,1\n", {"se_column": "se", "kind": "ratio"}, "line 2.*no ratio"),
        ("x\n2\n", {"kind": "ratio"}, "ratios need"),
        ("x,a,b\n1,2,0\n", {"lower_column": "a", "upper_column": "b"}, "line 2, column 'a'.*above the value"),
        ("x,a\n1,2\n", {"lower_column": "a"}, "both"),
        ("x,a,b\n1,2,3\n", {"se_column": "a", "variance_column": "b"}, "only one"),
        ("x,d\n1,0\n", {"t_df": "d"}, "line 2.*under 1"),
        ("x,a\n1,2\n", {"se_column": "a", "covariates": "a"}, "two purposes"),
        ("x,a\n1,2\n", {"covariates": "a", "prior": "npmle"}, "need the prior `averaged`"),
        ("x,a\n" + "".join(f"{k % 5},n{k}\n" for k in range(20)), {"covariates": "a"}, "19 terms"),
    ],
)
def test_bad_columns(write, text, options, message):
    with pytest.raises(InputError, match=message):
        analyze(write("t.csv", text), **options)


def test_a_covariate_that_was_computed_from_the_values_is_refused(rng):
    se = rng.uniform(0.5, 2, 100)
    x = rng.normal(0, se)
    for leak in (x.round(1), stats.norm.sf(np.abs(x / se))):
        with pytest.raises(InputError, match="computed from them"):
            analyze(x, se, covariates={"leak": leak})


def test_a_row_with_a_missing_covariate_is_missing(write):
    path = write("t.csv", "x,group\n1,a\n-2,b\n0.5,NA\n3,a\n-1,b\n")
    assert analyze(path, covariates="group").estimates.posterior_mean.isna().tolist() == [0, 0, 1, 0, 0]


def test_a_centre_moves_everything(trials):
    plain = analyze(trials.x, trials.se)
    moved = analyze(trials.x + 64, trials.se, centre=64)
    np.testing.assert_allclose(moved.own_columns[ESTIMATES] - 64, plain.own_columns[ESTIMATES], atol=1e-9)
    np.testing.assert_allclose(moved.own_columns.q_value, plain.own_columns.q_value)
    np.testing.assert_allclose(moved.prior["mean"] - 64, plain.prior["mean"], atol=1e-9)
    assert moved.probability(above=64.5, x=65, se=0.3) == pytest.approx(plain.probability(above=0.5, x=1, se=0.3))


def test_the_mean_as_a_centre_is_that_of_random_effects(trials):
    expected = combine_effects(trials.x.to_numpy(), trials.vi.to_numpy(), method_re="dl").mean_effect_re
    assert analyze(trials.x, trials.se, centre="mean").summary["centre"] == pytest.approx(expected)


def test_a_precise_row_is_not_discovered_for_the_noise_in_the_mean():
    """Its true value is the mean of the others', which is uncertain by far more than its own standard error."""
    analysis = analyze([0.0, 9, -8, 7, -5], [0.001, 1, 1, 1, 1], centre="mean")
    assert analysis.estimates.discovery.tolist() == [False, True, True, True, True]


def test_values_far_from_zero_get_estimates_and_no_talk_of_nulls(rng, tmp_path):
    x = rng.normal(50, 1.5, 300)
    analysis = analyze(x, 1, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "--centre mean" in page
    assert "plausible ranks" in page
    for word in ("iscover", "--null", "false_sign_rate", "James-Stein"):
        assert word not in repr(analysis)
        assert f" {word}" not in page
    assert analysis.summary["about"] == "estimates"
    assert "Discoveries: 300 of 300" in repr(analyze(x, 1, centre=0))
    assert "--null" not in repr(analyze(x, 1, centre="mean"))
    with pytest.raises(InputError, match="--centre mean"):
        analyze(x, 1, null="empirical")


def test_a_wide_spread_is_not_offered_as_a_null(rng):
    assert "--null" not in repr(analyze(rng.normal(0, 5, 500)))


@pytest.mark.parametrize(("rate", "is_rare"), [(0.004, True), (0.2, False)])
def test_rates_of_rare_events_are_recognised(rng, rate, is_rare):
    trials = rng.integers(200, 1500, 80)
    x = rng.binomial(trials, rate) / trials
    for unit in (1, 100):
        assert ("rare events" in repr(analyze(unit * x, unit * np.sqrt(x * (1 - x) / trials)))) == is_rare


@pytest.mark.parametrize(
    ("heading", "errors", "message"),
    [("SD", 90.5, "standard deviations"), ("pupils", np.arange(40, 60), "sample sizes"), (None, 0, "no z-values")],
)
def test_means_need_the_errors_of_means(rng, heading, errors, message):
    table = pd.DataFrame({"mean": rng.normal(500, 20, 20), heading or "other": errors})
    with pytest.raises(InputError, match=message):
        analyze(table, column="mean", se_column=heading)
    assert "standard errors" in analyze(table, column="mean", se_column=heading, kind="effect").summary["notes"][0]


@pytest.mark.parametrize(
    ("lower", "upper", "level"),
    [
        ("Lower 90% CI", "Upper 90% CI", 0.9),
        ("q5", "q95", 0.9),
        ("2.5 %", "97.5 %", 0.95),
        ("lo_2020", "hi_2020", 0.95),
    ],
)
def test_limits_have_the_level_that_their_headings_state(trials, lower, upper, level):
    reach = stats.norm.ppf((1 + level) / 2) * trials.se
    table = pd.DataFrame({"x": trials.x, lower: trials.x - reach, upper: trials.x + reach})
    np.testing.assert_allclose(analyze(table, lower_column=lower, upper_column=upper).observations.se, trials.se)


@pytest.mark.parametrize("name", ["Total (95% CI)", "Overall (random effects)", "Subtotal", "RE Model"])
def test_a_pooled_row_is_no_study(write, name):
    text = "study,x\nA,1\n{},0.5\nB,-2\nC,0.3\nD,2.5\n"
    with pytest.raises(InputError, match=r"line 3.*summary of the other rows"):
        analyze(write("t.csv", text.format(name)))
    assert analyze(write("t.csv", text.format("Overall survival"))).summary["n"] == 5


def test_spellings_of_a_level_are_one_level(write):
    text = "x,site\n1,Orl\u00e9ans\n-2,south\n0.5,{}\n3,Orl\u00e9ans\n-1,south\n"
    clean = analyze(write("t.csv", text.format("Orl\u00e9ans")), covariates="site").own_columns
    for typed in (" ORL\u00c9ANS", "Orle\u0301ans."):
        pd.testing.assert_frame_equal(analyze(write("t.csv", text.format(typed)), covariates="site").own_columns, clean)


def test_rows_are_named_as_the_table_names_them(write):
    stores = analyze(write("t.csv", "store,x\n907,0.1\n35,6\n412,-1\n"), column="x")
    assert "That is store 35." in repr(stores)
    figure = analyze(write("t.csv", "name,x\n$a$,0.1\n\u5317\u4eac,6\n_c,-1\n")).plot("ranked")
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == ["row 2 *", r"\$a\$", "_c"]
