"""What must hold for every estimator in the table, but those of counts."""

import pickle

import numpy as np
import pytest

import simstudy
from simstudy.estimators import ESTIMATORS
from simstudy.estimators.base import bind, setting_of
from simstudy.estimators.counts import OfCounts
from simstudy.estimators.draws import Draws, Packed

N = 12
DESIGN = np.random.default_rng(0).standard_normal((N, 4))
PARAMETERS = {
    "james_stein": [{}, {"toward": "mean"}, {"toward": 1.5, "constant": 4}, {"toward": {"design": DESIGN}}],
    "james_stein_plus": [{}, {"toward": "mean", "constant": 25}],
    "normal_prior": [{}, {"toward": "mean"}, {"toward": {"design": DESIGN}}],
    "linear": [{"factor": 0.7}, {"factor": 0.7, "toward": "mean"}],
    "sure_linear": [{}, {"toward": "mean"}],
    "soft_threshold": [{"threshold": 1}, {}],
    "ridge": [{"penalty": 3}, {}],
    "lasso": [{"penalty": 3}, {}],
    "smoothing_spline": [{"penalty": 3}, {}],
    "singular_value_threshold": [{"penalty": 3}, {}],
    "reduced_rank": [{"rank": 1}],
    "tweedie": [{}, {"degree": 3, "safeguards": False}, {"degree": 2, "safeguards": False}],
    "point_laplace": [{}, {"summary": "median", "max_threshold": "universal"}],
    "fdr_threshold": [{}, {"null_share": "estimate", "side": "right"}],
    "shrink": [{"factor": "S / (S + n * sigma^2)"}],
    "averaged": [{"steps": 4000}],
    "python": [{"function": np.negative}],
}
IN_DATA_UNITS = {"toward": 1, "penalty": 1, "variance": 2}  # and their powers of sigma
OF_NORMAL_DATA = [name for name, kind in ESTIMATORS.items() if not issubclass(kind, OfCounts)]
CASES = [(name, parameters) for name in OF_NORMAL_DATA for parameters in PARAMETERS.get(name, [{}])]
pytestmark = pytest.mark.parametrize(
    ("name", "parameters"), CASES, ids=[f"{name}{parameters!s:.60}" for name, parameters in CASES]
)


def context(scale=1.0):
    return {"design": DESIGN, "rows": 3, "prior": simstudy.Laplace(scale=scale)}


@pytest.fixture
def x(rng):
    return 2 * rng.standard_normal((9, N)) + 0.5


def test_rows_are_apart_and_the_input_is_left_alone(name, parameters, x):
    rule, before = simstudy.estimator(name, **parameters), x.copy()
    block = rule(x, 1.3, **context())
    assert np.array_equal(x, before)
    np.testing.assert_allclose([rule(row, 1.3, **context()) for row in x], block, atol=1e-7)
    assert np.array_equal(pickle.loads(pickle.dumps(rule))(x, 1.3, **context()), block)


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_it_is_right_for_any_sigma(name, parameters, x, scale):
    rule = simstudy.estimator(name, **parameters)
    units = {
        key: power for key, power in IN_DATA_UNITS.items() if name not in ("ridge", "smoothing_spline", "deconvolution")
    }
    scaled = {
        key: value * scale ** units[key]
        for key, value in rule.parameters.items()
        if key in units and isinstance(value, float)
    }
    found = simstudy.estimator(name, **parameters | scaled)(scale * x, scale, **context(scale))
    np.testing.assert_allclose(found / scale, rule(x, 1.0, **context()), atol=2e-5)


@pytest.mark.parametrize("sigma", [1.3, np.linspace(0.5, 2, N)], ids=["equal", "unequal"])
def test_the_divergence_agrees_with_finite_differences(name, parameters, x, sigma):
    rule, weights = simstudy.estimator(name, **parameters), np.ones(N) * sigma**2 / np.mean(sigma**2)
    try:
        claimed = rule.divergence(x, sigma, **context())
    except simstudy.InputError as error:
        assert "no divergence" in str(error) or ("equal variances" in str(error) and np.ndim(sigma))
        return
    changes = [
        (rule(x + step, sigma, **context()) - rule(x - step, sigma, **context()))[:, i]
        for i, step in enumerate(1e-4 * np.eye(N))
    ]
    np.testing.assert_allclose(claimed, weights @ changes / 2e-4, rtol=2e-5, atol=2e-4)
    residual = np.sum((rule(x, sigma, **context()) - x) ** 2, axis=1)
    np.testing.assert_allclose(rule.sure(x, sigma, **context()), residual + np.mean(sigma**2) * (2 * claimed - N))


@pytest.mark.parametrize("means", [1, 9], ids=["fixed", "redrawn"])
def test_the_fast_scores_equal_those_of_the_estimates(name, parameters, x, rng, means):
    rule, mu = (
        bind(simstudy.estimator(name, **parameters), setting_of(N, 1.3, **context())),
        rng.standard_normal((means, N)),
    )
    draws = Draws(9, N, np.full((1, 1), 1.3), Packed(mu, x - mu))
    fast, plain = np.empty((2, 4, 9))
    rule.score(draws, fast)
    estimate = rule.score_estimates(draws, plain).estimate
    np.testing.assert_allclose(fast, plain, atol=1e-8)
    expected = [(estimate - mu) ** 2, (estimate - mu) * (x - mu), (estimate - x) ** 2]
    np.testing.assert_allclose(plain[:3], np.sum(expected, axis=2), atol=1e-9)
