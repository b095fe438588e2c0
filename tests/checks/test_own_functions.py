import itertools

import numpy as np
import pytest

import simstudy
from simstudy import check_estimator, check_stein_identity, monte_carlo_sure

MU = [0.5, -1, 2, 0]


def soft(x):
    return np.sign(x) * np.maximum(np.abs(x) - 1, 0)


def hard(x):
    return x * (np.abs(x) > 1)


@pytest.mark.parametrize("mu", [0.0, 1.5, MU])
@pytest.mark.parametrize("function", [np.sin, np.abs, soft, lambda x: x**3, lambda x: 0 * x + 2])
def test_the_identity_holds_for_smooth_and_kinked_functions(function, mu):
    check_stein_identity(function, mu, 1.7, vectorized=True).assert_passed()


def test_functions_of_one_number_or_one_vector():
    assert check_stein_identity(lambda x: max(x, 0.0), 0.3, repetitions=5000)
    assert check_stein_identity(np.tanh, derivative=lambda x: 1 / np.cosh(x) ** 2, repetitions=5000)
    assert check_stein_identity(lambda x: x[::-1] * x[0], MU, repetitions=5000)
    gradient = check_stein_identity(lambda x: x[0] * x[2], MU, repetitions=5000)
    assert gradient.passed
    assert gradient.table.derivative.tolist() == pytest.approx([2, 0, 0.5, 0], abs=0.2)


@pytest.mark.parametrize(
    ("function", "mu", "options"),
    [
        (hard, 0.0, {}),
        (hard, MU, {}),
        (np.sin, 0.0, {"derivative": np.sin}),
        (np.sin, 0.0, {"noise": {"student_t": {"df": 5}}}),
        (np.sin, MU, {"noise": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape)}),
        (lambda x: x[:, ::-1], MU, {"noise": {"equicorrelated": {"rho": 0.5}}}),
    ],
)
def test_it_fails_for_jumps_wrong_derivatives_and_other_noise(function, mu, options):
    assert check_stein_identity(function, mu, vectorized=True, **options).verdict == "fail"


@pytest.mark.parametrize(("n", "tolerance"), [(20, 1e-2), (2000, 1.0)])
def test_monte_carlo_sure_finds_the_exact_one(rng, n, tolerance):
    x, rule = 3 * rng.standard_normal(n), simstudy.estimator("james_stein", toward="mean")
    assert monte_carlo_sure(lambda x: rule(x, 2), x, 2) == pytest.approx(rule.sure(x, 2), abs=tolerance)
    sds, rule = np.linspace(1, 2, n), simstudy.estimator("soft_threshold", threshold=1)
    assert monte_carlo_sure(lambda x: rule(x, sds), x, sds) == pytest.approx(rule.sure(x, sds), abs=4 * tolerance)


def test_sound_estimators_pass_the_audit():
    check_estimator(soft, divergence=lambda x: np.sum(np.abs(x) > 1)).assert_passed()
    check_estimator(lambda x, rng: x * rng.random(x.shape), vectorized=True).assert_passed()
    check_estimator(simstudy.estimator("james_stein_plus"), sigma=3).assert_passed()


def in_place(x):
    x /= 2
    return x


@pytest.mark.parametrize(
    ("function", "options", "failed"),
    [
        (lambda x: x[1:], {}, "shape"),
        (lambda x, calls=itertools.count(): x * next(calls), {}, "purity"),  # noqa: B008
        (in_place, {}, "input"),
        (lambda x: x - x.mean(), {"vectorized": True}, "rows"),
        (lambda x, rng: x.cumsum(axis=0) + rng.random(x.shape), {"vectorized": True}, "rows"),
        (soft, {"divergence": lambda x: x.size}, "divergence"),
        (hard, {"divergence": lambda x: np.sum(np.abs(x) > 1)}, "lemma"),
    ],
)
def test_each_audit_can_fail(function, options, failed):
    findings = check_estimator(function, **options)
    assert findings.table.check[findings.table.verdict == "fail"].iloc[0] == failed
    with pytest.raises(AssertionError, match=failed):
        findings.assert_passed()


def test_single_precision_and_unequal_variances_do_not_fail_the_identity():
    def single(x):
        return np.tanh(x.astype(np.float32))

    check_stein_identity(single, MU, vectorized=True).assert_passed()
    check_stein_identity(np.tanh, MU, noise={"unequal": {"low": 1, "high": 3}}, vectorized=True).assert_passed()
    check_estimator(single, divergence=lambda x: np.sum(np.cosh(x) ** -2)).assert_passed()


@pytest.mark.parametrize("function", [np.cbrt, lambda x: np.exp(2 * x)])
def test_heavy_tails_do_not_fail_the_identity(function):
    assert "fail" not in {
        check_stein_identity(function, vectorized=True, repetitions=20_000, seed=seed).verdict for seed in range(150)
    }
