import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import simstudy
from simstudy import estimator, exact_risk
from simstudy.numerics.quadrature import ChiSquare, DivergenceError
from tests.support import DATA, row, run


@pytest.mark.parametrize(("name", "rows"), list(pd.read_csv(DATA / "exact_risks.csv").groupby("estimator")))
def test_thirty_digit_references(name, rows):
    for case in rows.itertuples():
        rule = estimator(name, **({} if np.isnan(case.threshold) else {"threshold": case.threshold}))
        for sigma in (1, 0.5):
            found = exact_risk(rule, np.full(case.n, sigma * case.norm / np.sqrt(case.n)), sigma)
            assert found == pytest.approx(sigma**2 * case.risk, rel=1e-9, abs=0), case


@pytest.mark.parametrize(("n", "norm"), [(3, 0), (4, 1), (10, 3), (1000, 40), (10, 1e8), (10**6, 1000)])
@pytest.mark.parametrize("toward", ["zero", 0.3])
def test_quadrature_for_any_rule_agrees_with_the_closed_forms(n, norm, toward):
    mu = np.full(n, norm / np.sqrt(n))
    for name, factor in (("james_stein", "1 - (n-2)/S"), ("james_stein_plus", "max(0, 1 - (n-2)/S)")):
        closed = exact_risk(estimator(name, toward=toward), mu)
        assert exact_risk(estimator("shrink", factor=factor, toward=toward), mu) == pytest.approx(closed, rel=1e-9)


@pytest.mark.parametrize("a", [0, 0.5, 4, 1e6])
def test_bayes_risks_under_a_normal_prior(a):
    prior = simstudy.Normal(variance=a)
    assert exact_risk(estimator("james_stein"), prior, n=12) == pytest.approx((12 * a + 2) / (a + 1), rel=1e-12)
    assert exact_risk(estimator("oracle"), prior, n=12) == pytest.approx(12 * a / (a + 1), rel=1e-12)
    disguised = simstudy.NormalMixture(weights=[1, 2], means=[0, 0], variances=[a, a])  # takes the general routes
    for name in ("james_stein", "oracle", "hard_threshold"):
        assert exact_risk(estimator(name), disguised, n=12) == pytest.approx(
            exact_risk(estimator(name), prior, n=12), rel=1e-10
        )


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (simstudy.Laplace(scale=2), stats.laplace(scale=2)),
        (simstudy.StudentT(df=1), stats.t(1)),
        (simstudy.StudentT(df=40, scale=3), stats.t(40, scale=3)),
        (simstudy.Uniform(low=-1, high=6), stats.uniform(-1, 7)),
    ],
)
@pytest.mark.parametrize(
    "rule",
    [
        estimator("soft_threshold", threshold=1),
        estimator("hard_threshold", threshold=2),
        estimator("limited_translation"),
    ],
)
def test_bayes_risk_is_the_mean_of_the_risk(prior, law, rule):
    ends = np.clip([-np.inf, -9, 0, 9, np.inf], *law.support())
    parts = [
        integrate.quad(lambda m: exact_risk(rule, [m]) * law.pdf(m), *ends[k : k + 2], epsabs=1e-12)[0]
        for k in range(4)
    ]
    assert exact_risk(rule, prior, n=1) == pytest.approx(sum(parts), rel=1e-9)


def test_the_oracle_of_two_points():
    expected = integrate.quad(lambda x: (2 * np.tanh(2 * x) - 2) ** 2 * stats.norm.pdf(x, 2), -12, 14, epsabs=1e-13)[0]
    assert exact_risk(estimator("oracle"), [-2, 2, 2, -2]) == pytest.approx(4 * expected, rel=1e-9)


def test_limited_translation_against_direct_integration():
    def loss(x):
        return (x - np.clip(x / 4, -0.5, 0.5) - 1.7) ** 2 * stats.norm.pdf(x, 1.7)

    expected = integrate.quad(loss, -12, 14, points=[-2, 2])[0]
    assert exact_risk(estimator("limited_translation", variance=3, limit=0.5), [1.7]) == pytest.approx(
        expected, rel=1e-9
    )


def test_the_worst_coordinate_of_james_stein():
    result = run(
        means=[{"sparse": {"count": 1, "value": [3, 3.5, 3.6, 4]}}],
        estimators=["james_stein"],
        measures=["coordinate_risk"],
    )
    table = result.coordinates
    assert table.theory.max() == pytest.approx(2.93, abs=0.005)
    np.testing.assert_allclose(
        table.groupby("scenario", sort=False)[["risk", "theory"]].sum(), result.summary[["risk", "theory"]]
    )
    assert ((table.risk - table.theory).abs() < 4.5 * table.risk_se).all()


def test_the_hard_thresholds_gap():
    """The naive SURE leaves out the jumps, and has mean -17.0 where the risk is 26.1."""
    result = run(n=100, means=["zero"], estimators=[{"hard_threshold": {"threshold": 2, "label": "hard"}}])
    risk, df = row(result, "hard").theory, result.checks.expected[result.checks.check == "df"].item()
    assert (risk, risk - 2 * (df - 200 * stats.norm.sf(2))) == pytest.approx((26.1, -17.0), abs=0.05)
    assert np.isnan(row(result, "hard").sure)
    assert result.passed


def test_no_theory_is_an_error_not_a_number():
    with pytest.raises(simstudy.InputError, match="no exact risk"):
        exact_risk(estimator("tweedie"), np.zeros(10))


@pytest.mark.parametrize(("df", "noncentrality"), [(1, 0), (3, 2.5), (10, 5000), (10**6, 10**6), (5, 1e16)])
def test_chi_square_moments(df, noncentrality):
    law, mean = ChiSquare(df, noncentrality), df + noncentrality
    assert law.expect(lambda s: s) == pytest.approx(mean, rel=1e-11)
    assert law.expect(lambda s: (s - mean) ** 2) == pytest.approx(
        2 * df + 4 * noncentrality, rel=1e-6 if mean > 1e9 else 1e-10
    )


@pytest.mark.parametrize(
    "function", [lambda s: s**-2.0, np.exp, lambda s: np.exp(s / 2), lambda s: 1 / (s - 3), lambda s: np.log(s - 3)]
)
def test_divergent_expectations_are_refused(function):
    with pytest.raises(DivergenceError):
        ChiSquare(4, 1.0).expect(function)
