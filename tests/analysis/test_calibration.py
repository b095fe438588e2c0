"""The main rows of benchmarks/intervals.py, on few seeds. Each bound is its target, less what so few can stray by."""

import numpy as np
import pandas as pd
import pytest

import simstudy
from benchmarks import interval_cases as cases
from benchmarks.interval_cases import LINEAR, NULL, SPARSE, TREND, Case
from simstudy import analyze
from simstudy.estimators.bayes import FITS
from tests.support import reference


def measured(means, n, is_unequal, seeds, prior="averaged"):
    return cases.measures_of(cases.rows_of(Case(means, n, is_unequal), range(seeds), prior), fewest=20)


@pytest.mark.usefixtures("short_chains")
class TestOnShortChains:
    @pytest.mark.parametrize(
        ("means", "n", "is_unequal", "seeds"),
        [
            ("N(0, 0.2²)", 8, False, 40),
            ("N(0, 1²)", 30, True, 20),
            ("N(50, 0.3²)", 30, False, 20),
            ("±2", 200, False, 5),
        ],
    )
    def test_intervals_cover_and_are_no_wider_than_the_raw_ones(self, means, n, is_unequal, seeds):
        found = measured(means, n, is_unequal, seeds)
        assert found["coverage"] > 0.92
        assert found["width"] < 1.02

    @pytest.mark.parametrize("prior", [name for name in FITS if name != "averaged"])
    def test_they_cover_and_hold_the_means_of_any_prior(self, prior):
        rows = cases.rows_of(Case("N(0, 0.5²)", 30, True), range(10), prior)
        assert rows.covered.mean() > 0.93
        assert ((rows.lower <= rows.posterior_mean) & (rows.posterior_mean <= rows.upper)).all()

    def test_rows_that_are_called_real_mostly_are(self):
        found = measured(SPARSE, 30, False, 50)
        assert found["excess_nulls"] < 0.09
        assert found["excess_signs"] < 0.05
        assert found["width"] < 0.73
        assert found["error"] < 1.3

    def test_noise_is_seldom_called_real(self):
        samples = [Case(NULL, 30, False).data(seed)[1] for seed in range(200)]
        least = [simstudy.fit_prior("averaged", x).posterior(x).local_fdr.min() for x in samples]
        assert np.mean(np.less(least, 0.2)) < 0.09

    def test_an_outlier_keeps_its_interval(self):
        assert np.mean([cases.with_outlier(30, seed) for seed in range(25)]) >= 0.84

    def test_an_se_that_was_computed_from_the_rate_is_not_taken_for_knowledge(self):
        assert np.mean([cases.with_rates(200, seed) for seed in range(4)]) > 0.91

    def test_covariates_are_used_where_they_matter(self, rng):
        table = pd.DataFrame({"dose": rng.normal(size=300), "site": rng.choice(["a", "b", "c"], 300), "se": 1.0})
        mu = 20 + 3 * table.dose + 4 * (table.site == "c") + rng.normal(0, 0.4, 300)
        table = table.assign(x=rng.normal(mu), age=rng.normal(size=300))
        analysis = analyze(table, column="x", se_column="se", covariates="dose, site,age")
        rows = analysis.estimates
        assert np.mean((rows.posterior_mean - mu) ** 2) < 0.2
        assert np.mean((rows.lower <= mu) & (mu <= rows.upper)) > 0.88
        assert {each.on for each in analysis.dependences} == {"dose", "site"}
        assert "depend on 'dose'" in repr(analysis)
        assert "no clear sign that the effects rise, fall or spread with 'age'" in repr(analysis)
        again = analysis.at(table.x[:4], covariates=table[["dose", "site", "age"]][:4])
        np.testing.assert_allclose(again.posterior_mean, rows.posterior_mean[:4])

    def test_plausible_ranks_hold_the_true_ones(self):
        mu, x, se = Case("N(50, 1)", 200, True).data(0)
        analysis = analyze(x, se)
        true = (-mu).argsort().argsort()[analysis.ranking] + 1
        best, worst = np.transpose([analysis.plausible_ranks(place) for place in range(200)])
        assert np.mean((best <= true) & (true <= worst)) > 0.92
        assert np.mean(worst - best) < 170


@pytest.mark.parametrize("means", [TREND, LINEAR])
def test_a_trend_in_se_is_used(means):
    found = measured(means, 100, True, 4)
    assert found["noisy_coverage"] > 0.92
    assert found["error"] < 0.45


def test_many_rows_cost_little_beside_the_oracle():
    found = measured("50% null, N(0, 2²)", 5000, True, 1)
    assert found["coverage"] > 0.93
    assert found["over_oracle"] < 1.12
    assert found["error"] < 1.03


def test_the_bundled_data():
    prostate = analyze(example="prostate")
    assert 0.78 < prostate.summary["null_share"] < 0.87
    assert 0.70 < prostate.probability(above=2, x=4) < 0.82
    assert analyze(example="eight_schools").estimates.false_sign_rate[0] > 0.2


def test_batting_averages_predict_the_second_half():
    table = pd.read_csv(reference("data/batting_2005.csv"))
    shrunk = simstudy.fit_prior("averaged", table.x, table.se).posterior_mean(table.x, table.se)
    errors = [np.sum((table.later - each) ** 2 - table.later_variance) for each in (shrunk, table.x)]
    assert errors[0] < 0.4 * errors[1]


def test_batters_with_few_appearances_are_not_taken_for_average_ones():
    analysis = analyze(reference("data/woba.csv"), column="x", se_column="s")
    rows = analysis.estimates
    assert rows.posterior_mean[rows.PA.astype(int) < 30].mean() < 0.25
    assert "iscover" not in repr(analysis)
    assert "empirical" not in repr(analysis)


def test_the_police_data_may_have_nulls():
    assert analyze(reference("data/police_z.csv")).at([0.0]).local_fdr[0] > 0.1
