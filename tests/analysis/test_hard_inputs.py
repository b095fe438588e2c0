import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import analyze
from simstudy.bayes.fdr import t_to_z
from simstudy.estimators.bayes import FITS
from tests.support import DATA

pytestmark = pytest.mark.usefixtures("short_chains")
INPUTS = DATA / "inputs"
WITH_SE = {"column": "estimate", "se_column": "se"}
every_prior = pytest.mark.parametrize("prior", FITS)


def test_a_lone_signal_is_found():
    analysis = analyze(INPUTS / "lone_signal.csv", prior="point_normal")
    assert (analysis.estimates.posterior_mean.iloc[-1], analysis.summary["log_likelihood"]) == pytest.approx(
        (7.304, -1082.571), abs=1e-3
    )


@every_prior
def test_a_far_outlier_is_left_alone(prior):
    estimates = analyze(INPUTS / "far_outlier.csv", prior=prior).estimates[["tweedie", "posterior_mean"]]
    assert (estimates.iloc[-1] - 55).abs().max() < 0.5
    assert (estimates.iloc[:-1].abs().mean() < 0.1).all()
    most = 0.5 if prior == "averaged" else 0.1  # it allows that a z of 3 may be real
    assert estimates.posterior_mean[:-1].abs().max() < most


@every_prior
def test_exact_observations_keep_their_value(prior):
    analysis = analyze(INPUTS / "exact_observations.csv", **WITH_SE, prior=prior)
    exact = analysis.estimates[:2]
    for column in ("james_stein", "posterior_mean"):
        assert exact[column].tolist() == [2.5, -1.5]
    assert exact.loc[:, "posterior_sd":].isna().all().all()
    assert (analysis.summary["exact"], analysis.summary["discoveries"]) == (2, 1)
    assert "Rows with a standard error of 0: 2 (row 1, row 2)" in repr(analysis)


@every_prior
def test_a_large_effect_with_a_large_se_is_kept(prior):
    last = analyze(INPUTS / "large_effect_large_se.csv", se_column="se", prior=prior).estimates.iloc[-1]
    assert abs(last.posterior_mean - 12) < 0.5
    assert last.lower < 11 < 13 < last.upper


def test_effects_that_grow_with_their_se():
    """They are 0 or N(0, 9 se^2), so the oracle shrinks x / se."""
    analysis = analyze(INPUTS / "effect_grows_with_se.csv", se_column="se")
    rows = analysis.estimates
    oracle = rows.se * simstudy.SpikeSlab(null_share=0.7, variance=9).posterior(rows.b / rows.se).mean
    assert np.mean((rows.posterior_mean - oracle) ** 2) < 0.03
    assert [(each["on"], each["aspect"]) for each in analysis.summary["dependence"]] == [("se", "spread")]
    assert "The effects depend on their standard errors" in repr(analysis)


@every_prior
def test_a_huge_se_that_stands_for_a_missing_value(prior):
    analysis = analyze(INPUTS / "missing_as_huge_se.csv", se_column="se", prior=prior)
    assert (analysis.summary["no_information"], analysis.summary["discoveries"]) == (900, 119)
    assert "Rows with no information: 900 (row 601" in repr(analysis)
    assert analysis.estimates[["james_stein", "tweedie", "posterior_mean"]].abs().max().max() < 3


def test_a_huge_se_with_its_noise_is_real(rng):
    se = np.repeat([0.2, 1000.0], 20)
    assert analyze(rng.normal(0, se), se).summary["no_information"] == 0


@every_prior
def test_no_information_gets_the_prior(prior):
    analysis = analyze(INPUTS / "no_information.csv", **WITH_SE, prior=prior)
    mean, variance = analysis.fit.prior.moments()
    assert analysis.estimates.loc[0, ["posterior_mean", "posterior_sd"]].tolist() == pytest.approx(
        [mean, np.sqrt(variance)]
    )
    without = analyze([2.2, -1.1, 3.4, 0.1], prior=prior).own_columns
    pd.testing.assert_frame_equal(analysis.own_columns[1:].reset_index(drop=True), without)


@every_prior
def test_equal_values(prior):
    analysis = analyze(INPUTS / "all_equal.csv", prior=prior)
    assert np.isfinite(analysis.estimates.drop(columns="tweedie").to_numpy(float)).all()
    assert set(analysis.summary["left_out"]) == {"tweedie", "empirical_null"}
    assert "Tweedie's formula was left out: it needs at least 100 values" in repr(analysis)


def test_no_nulls():
    summary = analyze(INPUTS / "no_nulls.csv").summary
    assert summary["empirical_null"] is None
    assert "no null peak" in summary["left_out"]["empirical_null"]
    with pytest.raises(simstudy.InputError, match="no null peak"):
        analyze(INPUTS / "no_nulls.csv", null="empirical")


@every_prior
def test_rounded_values(prior):
    analysis = analyze(INPUTS / "rounded.csv", prior=prior)
    assert np.isfinite(analysis.estimates.to_numpy(float)).all()
    assert "heavily tied" in repr(analysis)


def test_large_t():
    assert analyze(INPUTS / "large_t.csv", t_df=12).estimates.z[:2].tolist() == pytest.approx(
        [7.3565, -6.9943], abs=1e-4
    )
    z = t_to_z(np.array([0, 37, 37.5, 38, 60, 1e12]), 1e5)
    assert z[:5] == pytest.approx(np.sqrt(1e5 * np.log1p(np.array([0, 37, 37.5, 38, 60]) ** 2 / 1e5)), rel=1e-5)
    assert np.isfinite(z[5])
    with_se = analyze([6.0, 1, -2, 0], [2, 1, 1, 1], t_df=5).estimates
    assert with_se.q_value[0] == pytest.approx(4 * 2 * stats.t.sf(3, 5))


@every_prior
@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("unequal", [0, 0.5])
def test_the_unit_does_not_matter(rng, prior, scale, unequal):
    se = np.exp(unequal * rng.standard_normal(300))
    x = rng.normal(3 * (rng.random(300) < 0.3), se)
    plain, scaled = (analyze(x * unit, se * unit, prior=prior).own_columns.to_numpy(float) for unit in (1, scale))
    scaled[:, :6] /= scale
    np.testing.assert_allclose(scaled, plain, atol=1e-3 if prior == "npmle" else 1e-5)


def test_as_its_se_grows_a_row_tends_to_the_prior():
    rows = analyze(example="eight_schools").at([1e4, 1e8, 0], se=[1e4, 1e8, np.inf])[
        ["posterior_mean", "lower", "upper"]
    ]
    np.testing.assert_allclose(rows[:2], rows[2:].to_numpy().repeat(2, axis=0), rtol=0.15)


def test_a_vague_row_that_noise_cannot_explain_is_kept(rng):
    last = analyze(np.append(rng.normal(0, 0.1, 500), 40), np.append(np.full(500, 0.1), 8)).estimates.iloc[-1]
    assert last.posterior_mean > 35
    assert last.local_fdr < 0.1


def test_effects_may_follow_standard_errors_of_very_different_sizes(rng):
    se = np.exp(rng.normal(0, 1.5, 600))
    mu = 5 * se * np.exp(rng.normal(0, 0.3, 600))
    errors = (analyze(rng.normal(mu, se), se).estimates.posterior_mean - mu) / se
    assert abs(errors[se > 15].mean()) < 0.6
