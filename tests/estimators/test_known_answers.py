"""Each rule against an outside implementation, or against brute force."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, optimize, stats
from sklearn import linear_model
from statsmodels.stats.multitest import multipletests

import simstudy
from simstudy import estimator, tune
from tests.support import ROOT, reference, run


def test_james_stein_by_hand():
    assert estimator("james_stein")([3, 0, 4], sigma=2) == pytest.approx([2.52, 0, 3.36])
    assert estimator("james_stein").sure([3, 0, 4]) == pytest.approx(3 - 1 / 25)
    assert estimator("james_stein_plus")([0.3, 0, 0.4]).tolist() == [0, 0, 0]
    assert estimator("james_stein", toward="mean")([1, 2, 6]).tolist() == [1, 2, 6]
    with pytest.raises(simstudy.InputError, match="not defined"):
        estimator("james_stein")([0, 0, 0])


def test_the_printed_baseball_values():
    table = pd.read_csv(ROOT / "simstudy" / "data" / "baseball_1970.csv")
    average = table.hits / table.at_bats
    sd = np.sqrt(average.mean() * (1 - average.mean()) / 45)
    np.testing.assert_allclose(estimator("james_stein", toward="mean")(average, sd), table.james_stein, atol=0.0006)


@pytest.mark.parametrize("n", [1, 5, 100, 10**5])
@pytest.mark.parametrize("ratio", [1e-6, 0.5, 0.999, 1.001, 1.3, 40])
def test_strawderman_against_mpmath(n, ratio):
    p, x = n / 2 + 0.5, np.full(n, np.sqrt(ratio * (n + 3) / n))
    y = mpmath.mpf(float(x @ x)) / 2
    near = (
        p / (p + 1) * mpmath.hyp1f1(1, p + 2, y, maxterms=10**6) / mpmath.hyp1f1(1, p + 1, y, maxterms=10**6)
        if y < 2 * p + 200
        else p / y
    )
    assert 1 - estimator("strawderman")(x)[0] / x[0] == pytest.approx(float(near), rel=1e-10)


@given(
    st.sampled_from([1, 2, 7, 80, 81, 500]),
    st.integers(0, 1000),
    st.sampled_from([0.3, 1, 3]),
    st.sampled_from([1, 12]),
)
def test_sure_soft_finds_the_exact_minimum(n, seed, spread, digits):
    x = (spread * np.random.default_rng(seed).standard_normal(n)).round(digits)
    candidates = np.append(0, np.abs(x[np.abs(x) <= np.sqrt(2 * np.log(n))]))[:, None]
    sure = n - 2 * np.sum(np.abs(x) <= candidates, axis=1) + np.sum(np.minimum(x * x, candidates**2), axis=1)
    found = tune("soft_threshold", x)
    assert found.minimised_sure == pytest.approx(sure.min(), abs=1e-9)
    np.testing.assert_allclose(found.estimate, np.sign(x) * np.maximum(np.abs(x) - found.penalty, 0))


def test_sure_hybrid_switches_on_sparsity(rng):
    x = rng.standard_normal((2, 400)) * [[1], [3]]
    assert np.array_equal(
        estimator("sure_hybrid")(x), [estimator("soft_threshold")(x[0]), estimator("sure_soft")(x[1])]
    )


@pytest.mark.parametrize("side", ["both", "left", "right"])
def test_fdr_threshold_is_the_step_up_rule(rng, side):
    z, se = rng.standard_normal((30, 60)) + np.r_[[3] * 8, [-3] * 8, [0] * 44], np.linspace(0.5, 2, 60)
    p = {"both": 2 * stats.norm.sf(np.abs(z)), "left": stats.norm.cdf(z), "right": stats.norm.sf(z)}[side]
    expected = [multipletests(row, 0.25, "fdr_bh")[0] for row in p]
    assert np.array_equal(estimator("fdr_threshold", q=0.2, null_share=0.8, side=side)(z * se, se), z * se * expected)


@pytest.mark.parametrize("toward", ["zero", "mean"])
@pytest.mark.parametrize("n", [30, 3000])
def test_xie_kou_and_browns_rule(rng, toward, n):
    a = rng.uniform(0.1, 2, n)
    x = rng.normal(1, np.sqrt(1 + a))
    centre, free = (x.mean(), 2 / n) if toward == "mean" else (0, 0)

    def sure(v):
        return np.sum(a**2 / (a + v) ** 2 * (x - centre) ** 2 + a / (a + v) * (v - a + free * a))

    v = optimize.minimize_scalar(sure, bounds=(0, 20), options={"xatol": 1e-9}).x
    np.testing.assert_allclose(
        estimator("sure_linear", toward=toward)(x, np.sqrt(a)), centre + v / (a + v) * (x - centre), atol=5e-4
    )


@pytest.mark.parametrize("columns", [5, 40])
def test_ridge_and_the_lasso_against_scikit_learn(rng, columns):
    design = rng.standard_normal((25, columns))
    y = 2 * design[:, 0] + rng.standard_normal(25)
    ridge = linear_model.Ridge(4, fit_intercept=False).fit(design, y)
    lasso = linear_model.LassoLars(4 / 25, fit_intercept=False).fit(design, y)
    np.testing.assert_allclose(estimator("ridge", penalty=4)(y, design=design), ridge.predict(design), atol=1e-9)
    np.testing.assert_allclose(estimator("lasso", penalty=4)(y, design=design), lasso.predict(design), atol=1e-6)
    assert estimator("lasso", penalty=4).divergence(y, design=design) == np.count_nonzero(lasso.coef_)


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_at_penalty_zero_sure_is_mallows_cp_even_with_a_repeated_column(rng, name):
    design, y = rng.standard_normal((25, 4))[:, [0, 1, 2, 3, 3]], rng.standard_normal(25)
    cp = sm.OLS(y, design[:, :4]).fit().ssr + 4 * (2 * 4 - 25)
    assert estimator(name, penalty=0).sure(y, 2, design=design) == pytest.approx(cp)


@pytest.mark.parametrize(("n", "penalty"), [(5, 0.1), (40, 0), (41, 30), (300, 1e6)])
def test_the_spline_against_scipy(rng, n, penalty):
    y, t = rng.standard_normal(n).cumsum(), np.arange(n)
    np.testing.assert_allclose(
        estimator("smoothing_spline", penalty=penalty)(y),
        interpolate.make_smoothing_spline(t, y, lam=penalty)(t),
        atol=1e-6,
    )


def test_isotonic_and_the_matrix_rules_against_scipy(rng):
    y = rng.standard_normal(24) + np.arange(24) / 8
    np.testing.assert_allclose(estimator("isotonic")(y), optimize.isotonic_regression(y).x)
    values = np.linalg.svd(y.reshape(4, 6), compute_uv=False)
    for rule, expected in (
        (estimator("singular_value_threshold", penalty=2, rows=4), np.maximum(values - 2, 0)),
        (estimator("reduced_rank", rank=2, rows=4), values * [1, 1, 0, 0]),
    ):
        np.testing.assert_allclose(np.linalg.svd(rule(y).reshape(4, 6), compute_uv=False), expected, atol=1e-12)


def test_tied_singular_values_have_the_limiting_divergence():
    rule = estimator("singular_value_threshold", penalty=1, rows=3)
    assert rule.divergence(np.diag([3.0, 3, 0]).ravel()) == pytest.approx(
        rule.divergence(np.diag([3, 3.0001, 1e-5]).ravel()), rel=1e-4
    )


@pytest.mark.parametrize("name", ["ridge", "lasso", "smoothing_spline", "singular_value_threshold"])
def test_tuning_beats_every_fixed_penalty(rng, name):
    design = rng.standard_normal((60, 12))
    y = design[:, 0] + 3 * np.sin(np.arange(60) / 6) + 1.5 * rng.standard_normal(60)
    more = {"rows": 6} if name == "singular_value_threshold" else {}
    found = tune(name, y, 1.5, design, **more)
    penalties = found.penalty * np.geomspace(0.01, 100, 160)
    others = [estimator(name, penalty=penalty, **more).sure(y, 1.5, design=design) for penalty in penalties]
    assert found.minimised_sure <= min(*others, found.curve.sure.min()) + 1e-5
    np.testing.assert_allclose(
        estimator(name, penalty=found.penalty, **more)(y, 1.5, design=design), found.estimate, atol=1e-5
    )
    with pytest.raises(simstudy.InputError, match="no SURE"):
        estimator(name, penalty="sure", **more).sure(y, design=design)


@pytest.mark.parametrize("degree", [2, 5, 7])
def test_binned_tweedie_is_the_poisson_regression(rng, degree):
    x, centres = rng.standard_t(8, 3000), np.linspace(-4, 4, 81)
    counts = np.bincount(np.rint((x.clip(-4, 4) + 4) * 10).astype(int), minlength=81)
    beta = sm.GLM(counts, np.vander(centres / 4, degree + 1), sm.families.Poisson()).fit(tol=1e-13).params
    found = estimator("tweedie", degree=degree, centres=centres, safeguards=False)(x, 0.7)
    np.testing.assert_allclose(found, x + 0.49 * np.polyval(np.polyder(beta), x / 4) / 4, rtol=1e-8, atol=1e-8)


def test_tweedie_on_the_articles_data():
    z, centres = np.loadtxt(reference("data/efron_prostz.txt")), np.linspace(-4.4, 5.2, 97)
    at_four = [
        simstudy.analyze(z, **options).at([4]).tweedie[0]
        for options in ({"centres": centres, "degree": 2}, {"centres": centres}, {})
    ]
    assert at_four == [
        pytest.approx(0.901, abs=0.0005),
        pytest.approx(2.555, abs=0.001),
        pytest.approx(2.555, abs=0.05),
    ]


@pytest.mark.parametrize("n", [5, 20, 99, 130, 1000, 10**5])
def test_the_default_tweedie_is_safe(n):
    priors = [
        {"normal": {"variance": [0, 1, 100, 1e6]}},
        {"spike_slab": {"null_share": 0.95, "variance": 25}},
        {"discrete": {"points": [-3, 3]}},
        {"student_t": {"df": 1}},
    ]
    means = [{"sparse": {"count": 1, "value": [40, 1e6]}}]
    summary = run(n=n, priors=priors, means=means, estimators=["tweedie"], repetitions=max(200_000 // n, 3)).summary
    assert (summary.risk < 1.15 * n).all()
    assert (summary.fallbacks[summary.family == "sparse"] == summary.repetitions[0]).all()


@pytest.mark.parametrize(("n", "size", "step"), [(30, 2, 2.4), (10, 1, 1.2), (96, 1, 1.2), (300, 2, 1.6)])
def test_the_default_tweedie_is_safe_on_evenly_spaced_means(n, size, step):
    found = run(means=[{"vector": {"values": np.arange(n) // size * step}}], estimators=["tweedie"]).summary.iloc[0]
    assert found.gain - 4 * found.gain_se > -0.05 * n


def test_the_default_tweedie_still_gains_on_two_small_clusters():
    assert run(means=[{"vector": {"values": [0, 10] * 10}}], estimators=["tweedie"]).summary.risk[0] < 0.3 * 20


def test_the_textbook_tweedie_is_not():
    summary = run(
        n=[10, 2000], priors=["normal"], estimators=[{"tweedie": {"safeguards": [False, True]}}], repetitions=500
    ).summary
    assert summary.risk[0] > 100 > 10 > summary.risk[1]
    assert summary.fallbacks[2] == summary.failures.sum() == 0
    assert summary.fallbacks[3] < 25
    assert summary.sure.notna().tolist() == [True, False, True, False]


def test_the_oracle_far_beyond_its_table():
    x = np.array([-500.0, -1, 0.3, 700])
    found = estimator("oracle")(x, 2, prior=simstudy.Discrete(points=[-2, 2]))
    np.testing.assert_allclose(found, 2 * np.tanh(x / 2), atol=1e-8)


def test_a_saturated_lasso_has_n_degrees_of_freedom(rng):
    assert estimator("lasso", penalty=0).divergence(rng.standard_normal(10), design=rng.standard_normal((10, 25))) == 10


def test_binned_tweedie_converges_where_the_outer_bins_are_empty():
    """There the likelihood is nearly flat, and a small gain does not show that the fit is near its end."""
    centres = np.linspace(-8, 8, 161)
    rule = estimator("tweedie", degree=9, centres=centres, safeguards=False)
    for seed in range(20):
        x = np.random.default_rng(seed).standard_normal(1000)
        counts = np.bincount(np.rint((x + 8) * 10).astype(int), minlength=161)
        slope = np.polynomial.Legendre.fit(x, rule(x) - x, 8)
        logs = slope.integ()(centres)
        density = np.exp(logs - logs.max())
        powers = np.vander(centres / 3, 10)
        np.testing.assert_allclose(density @ powers / density.sum(), counts @ powers / 1000, atol=1e-5)


def test_the_oracles_table_and_what_lies_beyond_it():
    prior = simstudy.SpikeSlab(null_share=0.8, variance=9)
    x = np.array([[0.3, -2.1, 4.0, 1e4, 0.0, 1.7, -0.9, 2.5, -500.0], np.linspace(-6, 6, 9)])
    exact = prior.posterior(x.ravel(), 0.5)
    rule = estimator("oracle")
    np.testing.assert_allclose(rule(x, 0.5, prior=prior).ravel(), exact.mean, rtol=1e-7, atol=1e-7)
    slopes = exact.variance.reshape(x.shape) / 0.25
    np.testing.assert_allclose(rule.divergence(x, 0.5, prior=prior), slopes.sum(axis=1), rtol=1e-5)
