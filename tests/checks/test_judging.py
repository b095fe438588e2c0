"""How a controlled and a plain mean, and two rules' tails and rare events, come to one verdict."""

import math
from types import SimpleNamespace

import pytest

from simstudy.checks.comparison import _Figure, _judge, _Run
from simstudy.checks.inference import Doubt
from simstudy.checks.judging import Contrast, row_of
from simstudy.engine.moments import Estimate
from simstudy.engine.quantities import Score
from simstudy.engine.tails import Tail
from simstudy.engine.unseen import SHARE, Rarities

N = 10**8  # so many that rare events are allowed 1e-5


def gauge(order=math.inf, prior=0.0):
    return Rarities(prior=prior).gauge(Tail(order), N, 10, 1.0)


def row(plain, controlled=None, what=Score.RISK, expected=5.0, by=None):
    outcome = SimpleNamespace(scenario=SimpleNamespace(name="s"))
    about = {"gauge": lambda what: by or gauge(), "repetitions": N}
    evidence = SimpleNamespace(name="mine", outcome=outcome, is_linear=False, **about)
    return row_of(Contrast("risk", evidence, what, expected, plain, controlled), 0.001)


@pytest.mark.parametrize(
    ("plain", "controlled", "verdict", "se"),
    [
        (Estimate(N, 1, 1, 0), Estimate(N, 0.1, 0.1, 0), "pass", 0.1),
        (Estimate(N, 1, 1, 0), Estimate(N, 1, 0.1, 0), "fail", 0.1),
        (Estimate(N, 4, 1, 0), Estimate(N, 0.1, 0.1, 0), "fail", 1),
        (Estimate(N, 3.4, 1, 0), Estimate(N, 0.34, 0.1, 0), "pass", 0.1),  # either alone would fail
        (Estimate(N, 1, 1, 0), Estimate(N, 0.1, 0.1, -0.5), "pass", 1),
        (Estimate(N, 1, 1, 0), Estimate(N, 1e-6, 1e-8, 0), "inconclusive", 1e-8),
        (Estimate(N, 1, 1, 0), Estimate(N, 1e-6, 1e-8, 0, is_explained=True), "pass", 1),
        (Estimate(N, 1, 1, 0.5), Estimate(N, 0, 1e-8, 0, is_explained=True), "pass", 1e-8),
    ],
)
def test_which_mean_decides(plain, controlled, verdict, se):
    found = row(plain, controlled)
    assert (found.verdict, found.se) == (verdict, se)


def test_the_other_rules_tail_and_rare_events_count():
    error = Estimate(N, -5, 1, 0)
    assert row(error, by=gauge().with_that_of(gauge())).verdict == "fail"
    for doubtful in (gauge(order=2), gauge(prior=6)):
        assert row(error, by=gauge().with_that_of(doubtful)).verdict == "inconclusive"
        assert row(error, by=doubtful.with_that_of(gauge())).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("what", "expected", "verdict"),
    [(Score.RISK, 0, "inconclusive"), (Score.SURE, 0, "pass"), (Score.RISK, -1, "pass")],
)
def test_a_risk_is_rounded_to_its_own_size_and_a_difference_to_that_of_its_terms(what, expected, verdict):
    assert row(Estimate(N, 1e-12, 0, 0), what=what, expected=expected).verdict == verdict


def figure(value, se=1.0, order=math.inf, repetitions=N, **more):
    return _Figure(_Run(10, 1.0, repetitions, 0.0, Rarities(), {"fdr": SHARE}), value, se, 0.0, order, **more)


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        (figure(100), figure(106), "fail"),
        (figure(100, order=2), figure(106), "pass"),
        (figure(100, order=2), figure(112), "inconclusive"),
        (figure(100, order=2), figure(120), "fail"),
        (figure(1, order=2), figure(1000, 900), "inconclusive"),
        (figure(100, order=2, repetitions=99), figure(100), "inconclusive"),
        (figure(math.inf, math.nan), figure(3), "fail"),
        (figure(3, math.nan), figure(3), "pass"),
    ],
)
def test_two_figures_in_either_order(one, other, verdict):
    assert _judge("risk", one, other, 0.001).verdict == _judge("risk", other, one, 0.001).verdict == verdict


def test_figures_with_no_error_at_all():
    assert _judge("risk", figure(3, math.nan), figure(4), 0.001).reason == Doubt.NO_ERROR
    assert _judge("gain", figure(math.nan), figure(4), 0.001).reason == "only the second has a value"


def test_each_kind_of_figure_has_its_own_allowance():
    def allowance(what, **more):
        return _judge(what, *[figure(0, 0, repetitions=1000, **more)] * 2, 0.01).detectable / (math.log(200) / 1000)

    assert allowance("fdr") == pytest.approx(1)
    assert allowance("risk") == pytest.approx(2 * math.log(10_001))
    assert allowance("coordinate 1", is_coordinate=True) == pytest.approx(2 * math.log(1001))
