import itertools

import numpy as np
import pytest
from scipy import stats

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


def smoother(dtype):
    return lambda x: np.convolve(np.pad(x.astype(dtype), 1, "edge"), np.array([0.25, 0.5, 0.25], dtype), "valid")


@pytest.mark.parametrize("level", [0, 1000, 3000, 1e5])
@pytest.mark.parametrize("n", [50, 4096])
@pytest.mark.parametrize("function", [smoother("f4"), lambda x: smoother("f8")(x.astype("f4"))], ids=["f4", "hidden"])
def test_monte_carlo_sure_of_a_function_in_single_precision(rng, function, n, level):
    x = level + rng.standard_normal(n)
    exact = np.sum((smoother("f8")(x) - x) ** 2) + 2 * (n / 2 + 0.5) - n
    assert monte_carlo_sure(function, x) == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("level", [1e5, 1e7])
def test_kinks_far_from_the_origin_are_not_taken_for_rounding(rng, level):
    z = rng.standard_normal(100)
    exact = simstudy.estimator("soft_threshold", threshold=1).sure(z)
    assert monte_carlo_sure(lambda x: level + soft(x - level), level + z) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("n", [1, 50])
def test_single_precision_whose_last_place_is_wider_than_the_first_lines(rng, n):
    x = 1e6 + rng.standard_normal(n)
    assert monte_carlo_sure(lambda x: x - (x.astype("f4") - 1e6) / 2, x) == pytest.approx(
        np.sum((x.astype("f4") - 1e6) ** 2) / 4, abs=0.01 * n
    )


def test_monte_carlo_sure_needs_only_the_functions_own_domain():
    x = np.full(40, 0.01)
    assert monte_carlo_sure(lambda x: np.sqrt(x) ** 2 / 2, x) == pytest.approx(0.001, abs=1e-6)


@pytest.mark.parametrize("size", [1.0, 1e-4])
def test_a_random_function_is_refused(rng, size):
    def noisy(x):
        return x / 2 + size * rng.standard_normal(x.shape)

    with pytest.raises(simstudy.InputError, match="random"):
        monte_carlo_sure(noisy, np.arange(5.0))
    with pytest.raises(simstudy.InputError, match="random"):
        check_stein_identity(noisy, MU, vectorized=True)
    check_stein_identity(noisy, MU, derivative=lambda x: np.full(len(x), 2.0), vectorized=True).assert_passed()


@pytest.mark.parametrize("mu", [0, 100, 1e5, [100, 1, 5]])
def test_the_identity_with_single_precision_inside(mu):
    check_stein_identity(lambda x: x - x.astype("f4") / 2, mu, vectorized=True).assert_passed()
    jump = check_stein_identity(lambda x: x.astype("f4") + np.sign(x - np.array(mu)), mu, vectorized=True)
    assert jump.verdict == "fail"


def test_the_identity_of_a_single_precision_function_that_is_flat_at_mu():
    check_stein_identity(lambda x: np.maximum(x.astype("f4") - 101.5, 0), 100, vectorized=True).assert_passed()


@pytest.mark.parametrize(("power", "verdict"), [(2, "pass"), (1, "fail")])
def test_the_audit_tries_other_sigmas(power, verdict):
    def rule(x, sigma):
        return x * (1 - 8 * sigma**power / (x @ x + 1))

    def divergence(x, sigma):
        return 10 - 8 * sigma**2 * (10 / (x @ x + 1) - 2 * (x @ x) / (x @ x + 1) ** 2)

    findings = check_estimator(rule, divergence=divergence)
    assert findings.verdict == verdict
    assert ("at sigma = 2.5" in repr(findings)) == (verdict == "fail")


@pytest.mark.parametrize(
    ("function", "divergence", "n", "verdict"),
    [
        (lambda x: x * (x @ x > 20), lambda x: 20 * (x @ x > 20), 20, "fail"),
        (lambda x: x * (x @ x > 200), lambda x: 200 * (x @ x > 200), 200, "fail"),
        (lambda x: x * (np.abs(x) > 15), lambda x: np.sum(np.abs(x) > 15), 10, "fail"),
        (lambda x: np.abs(x) + 0.012 * (x[0] > 25), lambda x: np.sum(np.sign(x)), 10, "inconclusive"),
    ],
)
def test_the_audit_looks_near_jumps(function, divergence, n, verdict):
    table = check_estimator(function, n, divergence=divergence).table.set_index("check")
    assert table.verdict.to_dict() == dict.fromkeys(table.index, "pass") | {"lemma": verdict}


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("linear", {"factor": 0.3}), ("james_stein", {}), ("soft_threshold", {"threshold": 4}), ("isotonic", {})],
)
def test_built_in_rules_pass_the_audit(name, parameters):
    check_estimator(simstudy.estimator(name, **parameters)).assert_passed()


def test_the_coordinates_of_a_gradient_share_alpha():
    table = check_stein_identity(lambda x: x.sum(axis=1), np.zeros(8), vectorized=True, alpha=0.01).table
    assert table.check[0] == "coordinate 1"
    assert (table.detectable / table.se).tolist() == pytest.approx([stats.norm.isf(0.01 / 16) + 1.2816] * 8, rel=0.03)


def test_an_audit_that_passes_gives_no_reasons():
    findings = check_estimator(lambda x, rng: x / 2 + rng.random(x.shape), divergence=lambda x, rng: 5.0)
    assert (findings.passed, set(findings.table.reason)) == (True, {""})


def test_the_identity_uses_the_noises_own_sds_and_the_repetitions_asked_for():
    sizes = []

    def cube(x):
        sizes.append(len(x))
        return x**3

    options = {"noise": {"unequal": {"low": 1, "high": 3}}, "vectorized": True, "repetitions": 200_001}
    found = check_stein_identity(cube, np.zeros(3), 2, derivative=lambda x: 3 * np.sum(x * x, axis=1), **options)
    assert (found.passed, found.table.check[0], sum(sizes)) == (True, "identity", 200_001)
    assert found.table.derivative[0] == pytest.approx(3 * 4 * (1 + 4 + 9), rel=0.02)


def test_a_gross_error_in_the_identity_fails_despite_a_heavy_tail():
    for claimed in (-1000.0, 1000.0):
        found = check_stein_identity(
            np.cbrt, derivative=lambda x, c=claimed: c + np.abs(x) ** -0.66 / 3, vectorized=True
        )
        assert found.verdict == "fail"


def test_arguments_that_do_not_go_together():
    with pytest.raises(simstudy.InputError, match="its own divergence"):
        check_estimator(simstudy.MLE(), divergence=len)
    with pytest.raises(simstudy.InputError, match="its own divergence"):
        check_estimator(simstudy.MLE(), vectorized=True)
    with pytest.raises(simstudy.InputError, match="returned shape"):
        check_stein_identity(lambda x: x[:, :2], MU, vectorized=True)
    with pytest.raises(simstudy.InputError, match="each coordinate"):
        monte_carlo_sure(np.sum, MU)


def test_a_small_error_in_a_divergence_fails_and_a_jump_is_named():
    table = check_estimator(lambda x: x / 2, divergence=lambda x: 5.02).table.set_index("check")
    assert table.reason["divergence"] == "it claims 5.02 where finite differences give 5 (at sigma = 1)"
    assert "does the rule jump?" in repr(check_estimator(hard, divergence=lambda x: np.sum(np.abs(x) > 1)))
