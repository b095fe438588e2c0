"""The fit that averages over the prior: its chain, its posteriors and the points that stand for the data."""

import numpy as np
import pytest
from scipy import special, stats

import simstudy
from simstudy.bayes.averaged import draws, points
from simstudy.bayes.averaged.features import Features, Traits
from simstudy.bayes.averaged.fit import AveragedFit
from simstudy.bayes.averaged.noise import Outliers, as_normals
from simstudy.bayes.averaged.points import Points, Standardisation
from simstudy.bayes.averaged.posterior import OverDraws
from simstudy.bayes.variances import VariancePrior
from tests.support import measure, run


def target_for(x, se, belief, with_se=False):
    traits = Traits.of(se)
    features = Features.of(traits)
    found = Points.of(x, traits, Standardisation(0.0, 1.0))
    return draws.target_of(found, features.with_se() if with_se else features, belief)


def chain(target):
    return draws.run_chain(target, *draws.first_state(target, 0.0, 0), draws.MOST_STEPS)


def cut_cauchy(rng, reach, size):
    return np.tan(np.arctan(reach) * rng.uniform(-1, 1, size))


@pytest.mark.parametrize("belief", [draws.SPARSE, draws.SMOOTH], ids=["sparse", "smooth"])
def test_under_a_flat_likelihood_the_chain_gives_its_prior(belief):
    """Any wrong Jacobian shows here. Points that have no count make the likelihood flat."""
    target = target_for(np.array([-1.0, 0.3, 2]), np.array([0.5, 1, 2]), belief, with_se=True)
    start = draws.first_state(target, 0.0, 0)
    target.points[2] = 0.0
    tables, slopes = draws.run_chain(target, *start, draws.MOST_STEPS)
    total = sum(belief.alphas)
    edge = np.arctan(target.reach)
    uniforms = {
        "weight": stats.beta.cdf(tables[:, 0, 1:], belief.alphas[1], total - belief.alphas[1]),
        "mean": (np.arctan(tables[:, 1, 1:]) / edge + 1) / 2,
        "sd": np.arctan(tables[:, 2, 1:]) / edge,
    }
    for name, values in uniforms.items():
        assert stats.kstest(values.ravel(), "uniform").statistic < 0.03, name
    assert tables[:, 0, 0].mean() == pytest.approx(belief.alphas[0] / total, abs=0.03)
    assert np.mean(slopes != 0) == pytest.approx(belief.slope_chance, abs=0.03)


def test_the_chain_agrees_with_importance_sampling(rng):
    x = np.array([-0.4, 0.2, 0.9, 3.5])
    se = np.array([1, 0.6, 1, 0.8])
    target = target_for(x, se, draws.SPARSE)
    weights = rng.dirichlet(draws.SPARSE.alphas, 200_000)
    means, sds = np.pad(cut_cauchy(rng, target.reach, (2, 200_000, 4)), ((0, 0), (0, 0), (1, 0)))
    terms = weights[:, None] * stats.norm.pdf(x[:, None], means[:, None], np.hypot(sds[:, None], se[:, None]))
    likelihoods = terms.sum(axis=2).prod(axis=1)
    expected = np.average(terms[:, :, 0] / (terms.sum(axis=2) + 1e-300), axis=0, weights=likelihoods)
    found = draws.PriorDraws(*chain(target), Features.of(Traits.of(se)), Outliers(0.0, 4))
    np.testing.assert_allclose(OverDraws(found, x, Traits.of(se)).local_fdr, expected, atol=0.03)


@pytest.mark.parametrize(("df", "tolerance"), [(np.inf, 1e-5), (5, 2e-2)])
def test_each_draw_is_normalised_before_the_average_is_taken(df, tolerance):
    """The oracle sums on a grid. The second draw has slopes, and the last value is left to the flat density."""
    x = np.array([0.3, -2.0, 4.0, 90.0])
    se = np.array([1.0, 0.5, 2.0, 1.0])
    traits = Traits.of(se, df=np.full(4, df))
    tables = np.array([[[0.5, 0.5], [-1, 2], [0.7, 1.5]], [[0.9, 0.1], [0, 3], [0.4, 2]]])
    outliers = Outliers(0.01, 10)
    slopes = np.array([[0, 0, 0], [0.8, -0.3, 0.5]])
    found = OverDraws(draws.PriorDraws(tables, slopes, Features.of(traits).with_se(), outliers), x, traits)
    for i, (value, sd, flat) in enumerate(zip(x, se, outliers.density(x, se), strict=True)):
        grid = value + sd * np.linspace(-40, 40, 80_001)
        tilts = [(0, 1), (0.8 * np.log(sd) - 0.3 * (sd - 1) / 2, np.sqrt(sd))]
        density = 0
        for (weights, means, sds), (shift, scale) in zip(tables, tilts, strict=True):
            prior = stats.norm.pdf(grid[:, None], means + shift, sds * scale) @ weights + flat
            own = prior * stats.t.pdf(value, df, grid, sd)
            density += own / own.sum() / 2
        mean = density @ grid
        ends = np.interp([0.05, 0.95], np.cumsum(density) - density / 2, grid)
        expected = [mean, np.sqrt(density @ (grid - mean) ** 2), *ends]
        assert [found.mean[i], found.sd[i], *np.array(found.interval(0.9))[:, i]] == pytest.approx(
            expected, abs=tolerance
        )


@pytest.mark.parametrize("df", [1, 2.5, 8, 100])
def test_t_noise_as_a_mixture_of_normals(df):
    t = stats.t.isf([0.5, 0.1, 0.01, 0.005], df)
    sds, chances = as_normals(np.ones(4), np.full(4, df))
    np.testing.assert_allclose(
        np.sum(chances * stats.norm.pdf(t, 0, sds), axis=0), stats.t.pdf(t, df), rtol=0.06 if df == 1 else 0.02
    )


def test_the_prior_of_the_variances_is_recovered(rng):
    df = rng.integers(2, 9, 50_000)
    variances = 9 * 6 / rng.chisquare(6, df.size)
    assert VariancePrior.of(np.sqrt(variances * rng.chisquare(df) / df), df) == pytest.approx((3, 6), rel=0.05)


@pytest.mark.parametrize("n", [3, 40, 700])
def test_the_answer_is_the_same_each_time_and_in_any_order(rng, n):
    se = np.exp(0.5 * rng.standard_normal(n))
    x = rng.normal(2.0 * (rng.random(n) < 0.4), se)
    order = rng.permutation(n)
    first, shuffled = (simstudy.fit_prior("averaged", x[k], se[k], steps=8000) for k in (slice(None), order))
    np.testing.assert_allclose(shuffled.posterior(x, se).interval(), first.posterior(x, se).interval(), atol=1e-9)


def test_the_mean_prior_has_the_moments_of_the_draws(rng):
    fit = AveragedFit.of(rng.normal(1, 2, 60), np.ones(1), steps=8000)
    weights, means, sds = np.moveaxis(fit.averaging.sparse.tables, 1, 0)
    mean = np.sum(weights * means) / len(weights)
    assert fit.prior.moments() == pytest.approx((mean, np.sum(weights * (sds**2 + means**2)) / len(weights) - mean**2))
    assert len(fit.prior.weights) < 200


def test_bins_keep_the_likelihood(rng):
    se = np.exp(0.7 * rng.standard_normal(30_000))
    x = rng.normal(3.0 * (rng.random(se.size) < 0.2), se)
    few = Points.of(x, Traits.of(se), Standardisation(0.0, 1.0))

    def gain(x, se, counts):
        """Of a prior with a narrow normal in place of the atom."""
        logs = [
            np.log(0.8 * stats.norm.pdf(x, 0, np.hypot(se, sd)) + 0.2 * stats.norm.pdf(x, 3, se)) for sd in (0, 0.05)
        ]
        return np.sum(counts * (logs[1] - logs[0]))

    assert few.x.size < 3000
    assert gain(*few[:3]) == pytest.approx(gain(x, se, 1), abs=0.8)  # the gain itself has an sd of 2


@pytest.mark.parametrize(("share", "uses_covariates"), [(0.001, False), (0.2, True)])
def test_too_many_rows_are_sampled_unless_signals_are_rare(rng, monkeypatch, share, uses_covariates):
    monkeypatch.setattr(points, "MOST_POINTS", 2000)
    se = np.ones(30_000)
    x = rng.normal(rng.normal(0, 5, se.size) * (rng.random(se.size) < share))
    fit = AveragedFit.of(x, se, Traits.of(se, rng.standard_normal((1, se.size))), steps=8000)
    assert fit.averaging.uses_covariates == uses_covariates
    assert 0.4 * share < 1 - fit.prior.null_probability() < 0.1 + 1.5 * share
    chances = fit.posterior_of(x, se, fit.averaging.traits).local_fdr
    assert np.abs(x[chances < 0.2]).min() > special.ndtri(1 - share)


def test_a_study_measures_its_coverage():
    result = run(
        n=12,
        repetitions=150,
        priors=[{"normal": {"variance": 0.25}}],
        estimators=[{"averaged": {"steps": 4000, "label": "averaged"}}, "point_normal"],
        measures=["coverage"],
        checks=[measure("coverage", name, at_least=0.93) for name in ("averaged", "point_normal")],
    )
    assert result.checks.verdict[result.checks.requested].tolist() == ["pass", "fail"]
