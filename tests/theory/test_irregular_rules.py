"""Exact risks of spherical rules that jump, are steep, or have poles."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import simstudy
from simstudy import estimator, exact_risk
from simstudy.estimators.base import bind, setting_of
from tests.support import run, run_plain, verdicts

STEP = "(1 + (S-{0})/abs(S-{0}))/2"


def landmarks_of(rule, n=10):
    return bind(rule, setting_of(n, 1.0)).landmarks


@pytest.mark.parametrize("mu", [0.29, 0.3, 0.31])
def test_a_jump_on_a_node_of_the_quadrature(mu):
    """The rule keeps x if x^2 > 0.1."""
    law, cut = stats.norm(mu, 0.1), math.sqrt(0.1)
    kept = sum(integrate.quad(lambda x: (x - mu) ** 2 * law.pdf(x), *ends)[0] for ends in ((-2, -cut), (cut, 2)))
    expected = kept + mu**2 * (law.cdf(cut) - law.cdf(-cut))
    assert exact_risk(estimator("shrink", factor=STEP.format("sigma")), [mu], 0.1) == pytest.approx(expected, rel=1e-9)
    assert mu != 0.3 or expected == pytest.approx(0.055795, abs=1e-6)


class Window(simstudy.Spherical):
    width: float

    def shrinkage(self, s, n):
        return (s > 12.3) & (s < 12.3 + self.width)


@pytest.mark.parametrize(("width", "is_formula"), [(0.1, False), (0.1, True), (1e-4, True)])
def test_a_narrow_window_is_not_passed_over(width, is_formula):
    """At mu = 0 the loss is S, but 0 within the window."""
    factor = f"1 - {STEP.format(12.3)} + {STEP.format(12.3 + width)}"
    rule = estimator("shrink", factor=factor) if is_formula else Window(width=width)
    saved = 10 * (stats.chi2.cdf(12.3 + width, 12) - stats.chi2.cdf(12.3, 12))
    assert 10 - exact_risk(rule, np.zeros(10)) == pytest.approx(saved, rel=1e-5)
    checks = [{"risk": {"estimator": "mle", "equals": f"E(S * ({factor})) + {saved}"}}]
    result = run(means=["zero"], estimators=["mle"], checks=checks)
    assert result.checks.expected[0] == pytest.approx(10, abs=1e-9)
    assert verdicts(result, "risk") == ["pass"]


class Pole(simstudy.Spherical):
    power: float

    def shrinkage(self, s, n):
        return np.abs(s - 0.1234) ** -self.power


@pytest.mark.parametrize(
    "rule",
    [
        estimator("shrink", factor="1 - 8/(S-0.1)"),
        estimator("shrink", factor="1 - 1e-9/(S-40)^2"),
        estimator("shrink", factor="exp(S^2)"),
        Pole(power=0.5),
        Pole(power=2),
    ],
)
def test_an_infinite_risk(rule):
    assert exact_risk(rule, np.ones(10)) == math.inf


def test_what_kind_of_landmark_each_is():
    (pole,) = landmarks_of(Pole(power=0.3))
    assert (pole.at, pole.power, pole.is_jump) == (pytest.approx(0.1234), 0.3, False)
    (jump,) = landmarks_of(estimator("shrink", factor=f"S/(S+1) + {STEP.format(7)}/1000"))
    assert (jump.at, jump.power, jump.is_jump) == (pytest.approx(7), 0, True)
    steep = landmarks_of(estimator("shrink", factor="Phi(1000*(S-18.3))"))
    assert {(round(found.at, 1), found.power, found.is_jump) for found in steep} == {(18.3, 0, False)}


@pytest.mark.parametrize(
    "factor",
    [
        "1 - 8/S",
        "max(0, 1 - 8/S)",
        "1 - exp(-S)",
        "exp(S/8)",
        "sin(S)/S",
        "cos(S)",
        "1 - 0.1*sin(5*S)",
        "sin(S)^2",
        "sqrt(abs(1 - 8/(S+1)))",
        "1",
    ],
)
def test_a_continuous_rule_has_no_jump_or_pole(factor):
    assert not any(found.is_jump or found.power for found in landmarks_of(estimator("shrink", factor=factor)))


def test_steps_that_the_data_cannot_reach_do_not_blunt_the_checks():
    result = run(means=["zero"], estimators=[{"shrink": {"factor": f"0.5 + {STEP.format(10_000)}"}}])
    assert result.checks.detectable[0] < 0.1


def test_a_cancellation_near_the_centre_is_not_a_pole():
    factors = ["1 - (2/S - 1/(exp(S/2) - 1))", "1 - (2/S - 1/expm1(S/2))"]
    summary = run_plain(means=["zero"], estimators=[{"shrink": {"factor": factors}}]).summary
    assert summary.risk[0] == pytest.approx(summary.risk[1])
    assert summary.theory[1] == pytest.approx(6.72157, abs=1e-5)
