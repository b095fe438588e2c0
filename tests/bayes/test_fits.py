import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from statsmodels.stats.multitest import multipletests

import simstudy
from simstudy import fit_prior
from simstudy.bayes import fdr, sample
from simstudy.bayes.empirical_null import empirical_null
from simstudy.bayes.fit import FitError
from simstudy.estimators.bayes import FITS
from simstudy.kernels import elementary
from tests.support import reference

KINDS = {
    "null": lambda rng, n: np.zeros(n),
    "sparse": lambda rng, n: 4.0 * (rng.random(n) < 0.05),
    "normal": lambda rng, n: 2 * rng.standard_normal(n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n).clip(-300, 300),
}
problems = st.tuples(
    st.sampled_from(list(KINDS)), st.sampled_from([1, 2, 9, 200, 1500]), st.booleans(), st.integers(0, 999)
)


def draw(kind, n, unequal, seed):
    rng = np.random.default_rng(seed)
    se = np.exp(0.5 * rng.standard_normal(n) * unequal)
    return KINDS[kind](rng, n) + se * rng.standard_normal(n), se


@given(problems)
def test_the_npmle_is_optimal_on_the_data_themselves(problem):
    x, se = draw(*problem)
    fit = fit_prior("npmle", x, se)
    density = stats.norm.pdf(x[:, None], fit.prior.means, se[:, None]) @ fit.prior.weights
    grid = np.unique(np.round(np.add.outer(x, np.linspace(-1, 1, 101)) * 50)) / 50
    gap = np.max((1 / density) @ stats.norm.pdf(x[:, None], grid, se[:, None])) / x.size - 1
    assert gap - 1e-7 <= fit.gap < 1e-6
    assert gap < 1e-6
    assert fit.log_likelihood == pytest.approx(np.log(density).sum())
    assert all(
        fit_prior(name, x, se).log_likelihood < fit.log_likelihood + 1e-6 * x.size
        for name in ("scale_mixture", "deconvolution")
    )


@given(problems, st.sampled_from(["point_normal", "point_laplace"]))
def test_point_priors_beat_every_point_of_a_grid(problem, name):
    x, se = draw(*problem)
    scales, best = np.geomspace(0.02, 400, 45), -np.inf
    null = stats.norm.logpdf(x, 0, se)
    for prior in (
        simstudy.Normal(variance=scale**2) if name == "point_normal" else simstudy.Laplace(scale=scale)
        for scale in scales
    ):
        weights, slab = np.geomspace(1e-4, 1 - 1e-9, 40)[:, None], prior.posterior(x, se).log_marginal
        best = max(best, np.logaddexp(np.log(weights) + slab, np.log1p(-weights) + null).sum(axis=1).max())
    assert fit_prior(name, x, se).log_likelihood > best - 1e-3


def test_the_universal_bound_on_the_threshold(rng):
    x, t = rng.standard_normal(1000) * 0.9, np.sqrt(2 * np.log(1000))
    medians = fit_prior("point_laplace", x, max_threshold="universal").posterior([t - 1e-6, t + 1e-6]).quantile(0.5)
    assert medians[0] == 0 < medians[1]


def test_pooling_unequal_errors_costs_almost_no_likelihood(monkeypatch):
    x, se = draw("sparse", 30_000, True, 0)
    pooled = fit_prior("point_normal", x, se).log_likelihood
    monkeypatch.setattr(sample, "POOLED_ABOVE", 10**6)
    assert pooled == pytest.approx(fit_prior("point_normal", x, se).log_likelihood, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "peer", "slack"),
    [
        ("point_normal", -9288.689, 1e-3),
        ("point_laplace", -9291.227, 1e-3),
        ("scale_mixture", -9288.691, 1e-3),
        ("npmle", -9286.058, 1e-3),
    ],
)
def test_likelihoods_are_no_lower_than_the_peers(name, peer, slack):
    assert fit_prior(name, np.loadtxt(reference("data/efron_prostz.txt"))).log_likelihood > peer - slack


def test_the_deconvolver_example():
    x, expected = (
        pd.read_csv(reference("data/deconvolver_example_z.csv")).z,
        pd.read_csv(reference("reference/deconvolver_example_prior.csv")),
    )
    edges = np.linspace(round(x.min(), 1), round(x.max(), 1), 40)
    fit = fit_prior("deconvolution", x, df=5, penalty=1, points=expected.theta, edges=edges)
    np.testing.assert_allclose([fit.prior.weights, fit.weight_se], expected[["g", "g_se"]].T, atol=1e-6)


def test_deconvolution_standard_errors_match_the_spread_of_repeated_fits(rng):
    fits = [fit_prior("deconvolution", rng.normal(4 * (rng.random(3000) < 0.2), 1)) for _ in range(100)]
    assert np.median([fit.weight_se[0] for fit in fits]) == pytest.approx(
        np.std([fit.prior.weights[0] for fit in fits]), rel=0.3
    )


@pytest.mark.parametrize("side", ["both", "left", "right"])
def test_q_values_against_statsmodels(rng, side):
    z = (1.6 * rng.standard_normal(500)).round(1)
    np.testing.assert_allclose(fdr.q_values(z, z, side), multipletests(fdr.p_values(z, side), method="fdr_bh")[1])


def test_the_empirical_null_is_the_truncated_maximum_likelihood(rng):
    z = np.r_[rng.normal(0.3, 1.4, 50_000), rng.normal(7, 1, 2000)]
    null = empirical_null(z)
    assert (null.mean, null.sd, null.null_share) == pytest.approx((0.3, 1.4, 0.96), abs=0.06)
    assert null.contradicts_theory
    assert not empirical_null(rng.standard_normal(50_000)).contradicts_theory
    low, high = null.mean + null.sd * 4.3 * z.size ** (-0.26 / np.log(10)) * np.array([-1, 1])
    inside = z[(low < z) & (z < high)]
    found = optimize.minimize(
        lambda p: -stats.truncnorm.logpdf(inside, (low - p[0]) / p[1], (high - p[0]) / p[1], *p).mean(), [0, 1.2]
    )
    assert found.x == pytest.approx([null.mean, null.sd], abs=0.02)
    with pytest.raises(FitError, match="no null peak"):
        empirical_null(rng.normal(rng.choice([-2.5, 2.5], 50_000), 1))


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("centre", [20, 30, 1e4])
def test_values_that_are_all_far_from_zero(rng, name, centre):
    x = rng.normal(centre, 0.7, 50)
    assert np.abs(fit_prior(name, x, se=0.5).posterior_mean(x) - x).max() < 1.5


def test_the_posterior_takes_the_fits_standard_error(rng):
    fit = fit_prior("point_normal", 0.2 * rng.standard_normal(200), se=0.1)
    assert fit.posterior_mean([0.3]) == fit.posterior_mean([0.3], se=0.1) > 0.1


def test_storeys_estimate_adds_one():
    """Three of the ten p-values are above 1/2. With none, the estimate must still not be 0."""
    assert fdr.storey_null_share(np.array([0.1, -0.2, 0.6, 0.7, 1, 2, 3, -4, 5, 6]), "both") == 0.8
    assert fdr.storey_null_share(np.full(10, 5.0), "both") == 0.2


def test_the_npmle_of_widely_spread_values_is_optimal(rng):
    """Its weights are solved for in windows. No atom anywhere may raise the likelihood."""
    se = np.exp(0.4 * rng.standard_normal(1500))
    x = 150 * rng.standard_normal(1500) + se * rng.standard_normal(1500)
    prior = simstudy.fit_prior("npmle", x, se).prior
    density = stats.norm.pdf(x[:, None], prior.means, se[:, None]) @ np.array(prior.weights)
    places = np.linspace(x.min(), x.max(), 8000)
    assert len(prior.weights) > 200
    assert np.max(stats.norm.pdf(places[:, None], x, se) @ (1 / density)) / 1500 < 1 + 2e-6


@pytest.mark.parametrize("name", ["point_normal", "point_laplace", "npmle", "scale_mixture", "deconvolution"])
@pytest.mark.parametrize("n", [1, 17, 400])
@pytest.mark.parametrize("is_unequal", [False, True])
def test_a_block_is_fitted_as_its_rows_are(rng, name, n, is_unequal):
    x = rng.standard_t(2, (4, n)) * [[1], [3], [0.2], [30]]
    se = rng.uniform(0.5, 5, n) if is_unequal else 2.0
    alone = [simstudy.fit_prior(name, row, se).posterior_mean(row, se) for row in x]
    np.testing.assert_allclose(simstudy.estimator(name)(x, se), alone, atol=1e-9)


def test_the_compiled_mills_ratio():
    points = np.concatenate([np.linspace(-40, 40, 321), [1e3, 1e9, -1e6]])
    expected = np.where(points > 0, np.log(special.erfcx(np.abs(points) / 2**0.5) * (np.pi / 2) ** 0.5), 0.0)
    expected += np.where(points > 0, 0.0, stats.norm.logsf(points) - stats.norm.logpdf(points))
    found = numba.njit(lambda values: [elementary.log_mills(a) for a in values])(points)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


def test_the_npmle_of_a_large_table_is_optimal_on_every_row(rng):
    """It starts from a fit to pooled rows. The far group is fitted apart, and must find its own atoms in that fit."""
    n = sample.POOLED_ABOVE + 1000
    se = np.exp(0.3 * rng.standard_normal(n))
    x = rng.choice([0.0, 3.0, 500.0], n, p=[0.8, 0.199, 0.001]) + se * rng.standard_normal(n)
    prior = simstudy.fit_prior("npmle", x, se).prior
    density = stats.norm.pdf(x[:, None], prior.means, se[:, None]) @ np.array(prior.weights)
    places = np.concatenate([np.linspace(-3, 6, 200), np.linspace(497, 503, 100)])
    assert np.max(stats.norm.pdf(places[:, None], x, se) @ (1 / density)) / n < 1 + 2e-6
