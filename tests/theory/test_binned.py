"""The law of x over bins, against SciPy's distributions and against the risks of rules that are constant on bins."""

import numpy as np
import pytest
from scipy import integrate, stats

from simstudy.bayes.priors import Discrete, Laplace, SpikeSlab, StudentT, Uniform
from simstudy.theory.binned import PER_SIGMA, bins_of
from simstudy.theory.model import INDEPENDENT_NORMAL, Levels, Model


def model_of(truth, sds, n=None):
    if isinstance(truth, np.ndarray):
        return Model(truth.size, np.atleast_1d(sds), Levels.of(truth), INDEPENDENT_NORMAL)
    return Model(n, np.atleast_1d(sds), truth, INDEPENDENT_NORMAL)


def edges_of(bins):
    inner = (bins.first + np.arange(1, bins.chances.size)) / PER_SIGMA
    return np.concatenate([[-np.inf], inner, [np.inf]])


@pytest.mark.parametrize("seed", range(8))
def test_fixed_means_match_a_sum_over_the_coordinates(seed):
    rng = np.random.default_rng(seed)
    mu = rng.standard_t(1 + seed % 2 * 9, 200) * 3 + rng.normal() * 100
    sds = np.exp(rng.normal(size=mu.size if seed < 4 else 1) / 2)
    bins = bins_of(model_of(mu, sds))
    u = edges_of(bins)[:, None] - mu / sds
    np.testing.assert_allclose(bins.chances, np.diff((stats.norm.cdf(u) * sds**2).sum(axis=1)), rtol=0, atol=1e-11)
    np.testing.assert_allclose(bins.noises, -np.diff((stats.norm.pdf(u) * sds**2).sum(axis=1)), rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (Laplace(scale=2), stats.laplace(scale=2)),
        (StudentT(df=1), stats.t(1)),
        (Uniform(low=-1, high=7), stats.uniform(-1, 8)),
    ],
)
def test_a_prior_matches_quadrature_over_its_density(prior, law):
    sd = 1.5
    bins = bins_of(model_of(prior, sd, n=4))
    middle = bins.chances.size // 2 + 20
    low, high = edges_of(bins)[middle : middle + 2]
    ends = np.clip([sd * (low - 10), sd * (high + 10)], *law.support())

    def total(function):
        def integrand(mu):
            return (function(high - mu / sd) - function(low - mu / sd)) * law.pdf(mu)

        return 4 * sd**2 * integrate.quad(integrand, *ends, points=[0], epsabs=1e-14)[0]

    assert bins.chances[middle] == pytest.approx(total(stats.norm.cdf), abs=1e-12)
    assert bins.noises[middle] == pytest.approx(-total(stats.norm.pdf), abs=1e-12)
    assert (bins.chances.sum(), bins.noises.sum()) == pytest.approx((4 * sd**2, 0), abs=1e-11)


def test_a_prior_under_unequal_sds_is_the_sum_of_its_parts():
    prior = SpikeSlab(null_share=0.7, variance=4)
    bins = bins_of(model_of(prior, np.array([0.5, 2.0, 2.0]), n=3))
    edges = edges_of(bins)
    below = sum(
        sd**2 * (0.7 * stats.norm.cdf(edges) + 0.3 * stats.norm.cdf(edges / np.hypot(1, 2 / sd))) for sd in (0.5, 2, 2)
    )
    np.testing.assert_allclose(bins.chances, np.diff(below), rtol=0, atol=1e-13)


def test_the_bins_stay_few_and_follow_the_bulk():
    bins = bins_of(model_of(Discrete(points=[5000, -1e5], weights=[9, 1]), 1.0, n=10))
    assert bins.chances.size <= 128 * PER_SIGMA + 1
    assert (bins.chances[0], bins.chances[1:-1].sum()) == pytest.approx((1, 9), abs=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        model_of(np.full(3, 1e9), 1.0),
        model_of(Uniform(low=0, high=1e6), 1.0, n=3),
        model_of(Laplace(), np.linspace(1, 2, 50), n=50),
    ],
)
def test_there_are_no_bins_where_they_would_be_inexact_or_slow(model):
    assert bins_of(model) is None
