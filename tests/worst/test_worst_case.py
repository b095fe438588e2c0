"""`simstudy.worst_case`, against published values, closed forms and brute force."""

import math

import numpy as np
import pytest
from scipy import optimize

import simstudy
from simstudy import InputError, estimator, exact_risk, worst_case
from tests.support import hard, squares, stein

SOFT = estimator("soft_threshold", threshold=2)
HARD = estimator("hard_threshold", threshold=2)
KNOWN = [
    (SOFT, {"ball": 8}, 57.0103),
    (SOFT, {"sparse": 5}, 25.5192),
    (SOFT, {"box": 3}, 221.2384),
    (HARD, {"ball": 8}, 73.6379),
    (HARD, {"sparse": 5}, 24.4549),
]


def is_within(mu, within):
    ((kind, size),) = within.items()
    return {"ball": np.linalg.norm(mu), "box": np.abs(mu).max(), "sparse": np.count_nonzero(mu)}[kind] <= size + 1e-9


@pytest.mark.parametrize(("rule", "within", "value"), KNOWN)
def test_thresholds_exactly(rule, within, value):
    found = worst_case(rule, 50, within=within)
    assert (found.value, found.se, found.basis) == (pytest.approx(value, abs=1e-4), 0, "exact")
    assert exact_risk(rule, found.mu) == pytest.approx(found.value, rel=1e-12)
    assert is_within(found.mu, within)


@pytest.mark.parametrize(("rule", "within", "value"), KNOWN)
def test_a_search_comes_near_them(rule, within, value):
    found = worst_case(lambda x: rule(x), 50, within=within, vectorized=True, calls=10**5)
    truth = exact_risk(rule, found.mu)
    assert found.basis == "search"
    assert is_within(found.mu, within)
    assert truth > 0.99 * value
    assert abs(found.value - truth) < 4.5 * found.se


def test_a_limit_and_the_units():
    assert worst_case(SOFT, 7, sigma=3).value == pytest.approx(7 * 9 * 5, rel=1e-8)
    assert worst_case(SOFT, 50, within={"ball": 0.08}, sigma=0.01).value == pytest.approx(57.0103e-4, rel=1e-5)
    assert worst_case("james_stein", 10).value == pytest.approx(10, rel=1e-7)
    assert worst_case({"soft_threshold": {"threshold": 1000}}, 2).value == pytest.approx(2 + 2e6)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_risk_that_grows_without_bound(loss):
    assert worst_case({"linear": {"factor": 0.999}}, 5, loss=loss).value == math.inf


def test_a_linear_rule_in_each_set():
    half = estimator("linear", factor=0.5)
    assert worst_case(half, 4, within={"ball": 3}).value == pytest.approx(1 + 9 / 4)
    assert worst_case(half, 4, within={"box": 3}).value == pytest.approx(1 + 9)
    toward_mean = estimator("linear", factor=0.5, toward="mean")
    assert worst_case(toward_mean, 5, within={"ball": 3}).value == pytest.approx(2 + 9 / 4)
    assert worst_case(toward_mean, 5, within={"box": 3}).value == pytest.approx(2 + 9 * 4.8 / 4)


def test_tanh_has_the_minimax_risk_of_a_bounded_mean():
    """Casella and Strawderman (1981)."""
    found = worst_case(np.tanh, 1, within={"box": 1}, vectorized=True)
    assert abs(found.value - 0.4496) < 4.5 * found.se < 0.01
    assert abs(found.mu[0]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "toward", ["zero", "mean", 3.5, {"values": list(range(10))}, {"design": np.vander(np.arange(10.0), 2)}]
)
def test_too_much_shrinkage_toward_any_centre(toward):
    dimension = 9 if toward == "mean" else 8 if isinstance(toward, dict) and "design" in toward else 10
    rule = estimator("james_stein_plus", constant=2.5 * (dimension - 2), toward=toward)
    plain = estimator("james_stein_plus", constant=2.5 * (dimension - 2))
    best = optimize.minimize_scalar(lambda norm: -exact_risk(plain, np.eye(dimension)[0] * norm), bounds=(2, 9))
    found = worst_case(rule, 10, over="mle")
    assert (found.value, found.basis) == (pytest.approx(-best.fun - dimension, rel=1e-6), "proof")
    assert exact_risk(rule, found.mu) - 10 == pytest.approx(found.value)


@pytest.mark.parametrize(("first", "second"), [("zero", "mean"), ("mean", "zero"), (0, 0.7), (2, "mean")])
def test_two_centres_against_brute_force(first, second):
    rule, other = (estimator("james_stein_plus", toward=toward) for toward in (first, second))
    found = worst_case(rule, 6, over=other)

    def excess(mu):
        return exact_risk(rule, mu) - exact_risk(other, mu)

    grid = max(excess(level + spike * np.eye(6)[0]) for level in np.linspace(-4, 4, 17) for spike in range(-8, 9))
    assert found.basis == "exact"
    assert found.value == pytest.approx(excess(found.mu))
    assert found.value >= grid - 1e-7


def shrink(factor, **more):
    return estimator("shrink", factor=factor, **more)


@pytest.mark.parametrize(
    "other",
    [shrink("S > 8", toward=30), estimator("james_stein_plus", toward=1e5), shrink("1 - exp(-S/20)/2", toward=100)],
)
def test_the_other_rules_centre_is_visited_however_far_it_is(other):
    rule = estimator("james_stein_plus")
    centre = np.full(10, other.toward)
    there = exact_risk(rule, centre) - exact_risk(other, centre)
    found = worst_case(rule, 10, over=other)
    assert (found.value, found.basis) == (pytest.approx(there, rel=1e-4), "exact")
    assert worst_case(lambda x: rule(x), 10, over=other, vectorized=True, calls=50_000).value > 0.8 * there


def test_two_centres_with_the_worst_mean_off_their_line():
    """The first rule is bad at a distance near 40, and the second is good at one near 30."""
    rule = shrink("1 - 0.2*exp(-(sqrt(S) - 40)^2 / 8)")
    other = shrink("1 - 0.3*(1 - exp(-(sqrt(S) - 30)^2 / 50))*(S > 9)", toward=50 / math.sqrt(3))
    norms = np.arange(20, 50, 0.25)
    own = max(exact_risk(rule, [norm, 0, 0]) for norm in norms)
    others = min(exact_risk(other, other.toward + np.array([norm, 0, 0])) for norm in norms)
    assert own - others < worst_case(rule, 3, over=other).value < own - others + 0.5


def test_two_linear_rules_have_a_quadratic_excess():
    a, b = 0.5**2, 0.501**2
    greatest = 2 * (0.5**2 - 0.499**2) + 2 * 30**2 * a * b / (b - a)
    found = worst_case(estimator("linear", factor=0.5), 2, over=estimator("linear", factor=0.499, toward=30))
    assert found.value == pytest.approx(greatest, rel=1e-6)


class Windowed(simstudy.Spherical):
    def shrinkage(self, s, n):
        return np.where(np.abs(s - 5004) < 1, 1.0, np.minimum(8 / s, 1))


@pytest.mark.parametrize(
    "rule",
    [
        shrink("max(0, 1 - 8/S) * ((S - 5004)^2 > 1)"),
        shrink("max(0, 1 - 8/S) * (S^2 - 10008*S + 25040015 > 0)"),
        Windowed(),
    ],
)
def test_a_narrow_window_far_out(rule):
    found = worst_case(rule, 10, over="mle")
    assert (found.value, found.basis) == (pytest.approx(28.13, abs=0.02), "exact")


@pytest.mark.parametrize(
    ("rule", "arguments", "value"),
    [
        (estimator("linear", factor=0.999999), {}, math.inf),
        (estimator("linear", factor=1 - 1e-9), {"over": "mle"}, math.inf),
        (shrink("1 - 8/(S + 1) + 1e-12"), {"over": "mle"}, math.inf),
        (shrink("S < 10"), {"sigma": 1e-5}, math.inf),
        (shrink("max(0, 1 - 8/S) * (S < 1e12)"), {"over": "mle"}, math.inf),
        (shrink("S/(S + 1)"), {"sigma": 1e-5}, 0.25),
        (shrink("S/(S + 1e18)"), {}, 2.5e17),
        (shrink("max(0, 1 - 3/sqrt(S))"), {}, 19),
    ],
)
def test_what_happens_very_far_out(rule, arguments, value):
    assert worst_case(rule, 10, **arguments).value == pytest.approx(value, rel=3e-8)


def test_a_slow_limit_at_a_large_n():
    assert worst_case(shrink("max(0, 1 - 1/sqrt(S))"), 10**6, over="mle").value == pytest.approx(1, abs=1e-3)


def test_a_ball_that_holds_the_worst_mean():
    assert worst_case(HARD, 10, within={"ball": 100}).value == pytest.approx(25.3780092, rel=1e-8)


def test_an_infinite_risk_of_the_other_rule():
    found = worst_case("mle", 3, over=lambda x: x - x / squares(x) ** 2, vectorized=True, calls=10**4)
    assert found.value == -math.inf


def test_a_smooth_bump_far_out_is_not_stepped_over():
    rule = estimator("shrink", factor="max(1 - 8/S, 0) - 0.02 * exp(-(sqrt(S) - 300)^2 / 8)")
    found = worst_case(rule, 10, over="mle")
    assert found.basis == "exact"
    assert np.linalg.norm(found.mu) == pytest.approx(300, abs=1)
    assert found.value > 25


def test_an_excess_too_small_for_the_risks_to_show():
    found = worst_case(estimator("james_stein", constant=16 + 8e-12), 10, over="mle")
    assert found.value == pytest.approx(1.6e-11, rel=1e-3)
    assert not found.mu.any()


def test_a_ball_whose_two_bounds_differ_says_so_or_is_searched(monkeypatch):
    rule = estimator("hard_threshold", threshold=4)
    best = max(
        exact_risk(rule, [2 * math.cos(angle), 2 * math.sin(angle)]) for angle in np.linspace(0, math.pi / 4, 200)
    )
    found = worst_case(rule, 2, within={"ball": 2})
    assert found.reach.endswith("within 0.0015")
    assert best - 0.0015 < found.value < best + 1e-9
    monkeypatch.setattr("simstudy.worst.separable._MOST_SLACK", 1e-5)
    found = worst_case(rule, 2, within={"ball": 2}, calls=10**5)
    assert (found.value, found.basis) == (pytest.approx(best, rel=0.02), "search")


def test_a_search_under_a_covariance_finds_its_long_axis():
    found = worst_case(estimator("bock", constant=8), 10, over="mle", noise={"equicorrelated": {"rho": 0.25}})
    assert abs(found.mu.sum()) > 0.99 * math.sqrt(10) * np.linalg.norm(found.mu)
    assert found.value == pytest.approx(2.727, abs=0.01)


def test_a_search_under_other_losses():
    weighted = worst_case("james_stein", 10, over="mle", loss={"weighted": {"weights": [1] + [0] * 9}}, calls=10**5)
    best = optimize.minimize_scalar(
        lambda m: -exact_risk(estimator("james_stein"), m * np.eye(10)[0], weights=[1] + [1e-12] * 9), bounds=(1, 9)
    )
    assert weighted.value == pytest.approx(-best.fun - 1, rel=0.02)
    absolute = worst_case(SOFT, 4, within={"sparse": 1}, loss="absolute", calls=10**5)
    assert abs(absolute.value - (2.0170 + 3 * 0.0170)) < 4.5 * absolute.se
    assert (worst_case(SOFT, 3, within={"box": 2}, loss="normalised", calls=10**4).mu > 0).all()


def test_the_climb_under_a_users_loss_finds_a_hidden_direction():
    u = np.array([3, -1, 2, 0, 1, -2, 1, 1]) / math.sqrt(21)
    loss = {"python": {"function": lambda estimate, mu: ((estimate - mu) @ u) ** 2, "vectorized": True}}
    found = worst_case({"linear": {"factor": 0.5}}, 8, within={"ball": 4}, loss=loss, calls=10**5)
    assert abs(found.mu @ u) > 3.95


def test_an_undeclared_pole_is_sampled():
    found = worst_case(stein(3), 3, over="mle", vectorized=True, calls=200_000)
    assert abs(found.value - (exact_risk(estimator("james_stein", constant=3), found.mu) - 3)) < 4.5 * found.se
    assert found.value > 2.7


def test_the_calls_are_counted_and_the_seed_decides():
    rows = []

    def rule(x):
        rows.append(len(x))
        return hard(1)(x)

    first = worst_case(rule, 5, vectorized=True, calls=10**5, jobs=1)
    assert 10**5 <= sum(rows) < 1.1 * 10**5  # with the probes and spot checks
    assert worst_case(rule, 5, vectorized=True, calls=10**5, jobs=2).value == first.value
    assert worst_case(rule, 5, vectorized=True, calls=10**5, seed=1).value != first.value


@pytest.mark.parametrize("n", [5, 10, 30])
def test_the_default_tweedie_is_never_much_worse_than_the_mle(n):
    found = worst_case("tweedie", n, over="mle", calls=200_000)
    assert 0.01 * n < found.value < 0.05 * n - 4 * found.se


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": "oracle"}, "another rule at each mean"),
        ({"rule": "james_stien"}, "^rule: unknown estimator .* Did you mean 'james_stein'"),
        ({"rule": {"linear": {"factor": [0.1, 0.2]}}}, "must be one estimator"),
        ({"n": [5, 6]}, "takes one n"),
        ({"within": "everywhere"}, "must be all, scenarios"),
        ({"within": {"ball": -1}}, "greater than 0"),
        ({"within": {"ball": 1, "box": 1}}, "takes one of"),
        ({"calls": 10}, "greater than or equal to 10000"),
        ({"noise": {"student_t": {"df": 5}}}, "noise: it must be normal"),
        ({"within": "scenarios"}, "no scenarios here"),
        ({"within": {"ball": [1, 2]}}, "list the sets"),
        ({"vectorized": True}, "for a plain function"),
        ({"rule": "sure_soft", "n": 10**6}, "limited to n = 100,000"),
        ({"rule": lambda x: x / (squares(x) < 400), "calls": 10**4}, "rule failed at a mean of norm"),
        ({"rule": lambda x: x - x.mean(), "vectorized": True, "calls": 10**4}, "mixes the rows"),
    ],
)
def test_what_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        simstudy.worst_case(**{"rule": "james_stein", "n": 10} | arguments)
