"""Plug-ins that numba compiles."""

import numba
import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import InputError
from tests.support import block, python, run, run_plain

FIGURES = ["risk", "risk_se", "gain"]
FACTOR = 0.5


def shrunk(x, sigma, a):
    return x * (1 - a * sigma**2 / np.sum(x * x))


def scaled(x):
    return FACTOR * x


def test_compiled_rules_and_losses_give_the_same_numbers():
    def study(function, **more):
        loss = python(lambda estimate, mu: np.abs(estimate - mu).sum(), "loss", **more)
        return run_plain(sigma=2, loss=loss, estimators=[python(function, a=[4, 8], **more)], repetitions=1000).summary

    plain = study(shrunk)[FIGURES]
    pd.testing.assert_frame_equal(study(shrunk, jit=True)[FIGURES], plain, rtol=1e-9)
    pd.testing.assert_frame_equal(study(numba.njit(shrunk))[FIGURES], plain, rtol=1e-9)


def test_the_rows_are_not_looped_over_in_python(monkeypatch):
    monkeypatch.setattr("simstudy.estimators.calls._on_rows", None)
    rules = [python(scaled, jit=True), python(lambda x, rng: x + rng.standard_normal(), "noisy", jit=True)]
    assert run(estimators=rules).summary.risk.tolist() == pytest.approx([3.5, 20], rel=0.05)


def test_a_new_value_of_a_global_is_compiled_again(monkeypatch):
    def risk():
        return run(means=["zero"], estimators=[block(scaled, jit=True)]).summary.risk[0]

    assert risk() == pytest.approx(2.5, rel=0.03)
    monkeypatch.setitem(scaled.__globals__, "FACTOR", 0.1)
    assert risk() == pytest.approx(0.1, rel=0.03)


def test_intervals_are_kept():
    rule = python(lambda x: {"estimate": x, "lower": x - 1, "upper": x + 1}, jit=True)
    found = run(estimators=[rule], measures=["coverage"], repetitions=500).summary
    assert found.coverage[0] == pytest.approx(0.683, abs=0.03)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x * x[10 if x[0] > 2 else 0], "IndexError"),
        (lambda x: x[:1] if x[0] > 2 else x, "returned shape (1,)"),
    ],
)
def test_a_failure_is_counted_in_its_own_rows(function, message):
    result = run(means=["zero"], estimators=[python(function, jit=True)], repetitions=2000)
    assert 20 < result.summary.failures[0] < 80
    assert message in result.manifest["failures"][0]["message"]


def test_what_cannot_be_compiled_is_a_clear_error():
    with pytest.raises(
        InputError, match=r"numba cannot compile the estimator 'mine'.*Series.*line \d+.*leave out `jit`"
    ):
        run(estimators=[python(lambda x: pd.Series(x).to_numpy(), jit=True)])
    with pytest.raises(InputError, match="jit: numba compiles only a plain function"):
        run(estimators=[python(np.tanh, jit=True)])


def test_a_direct_call_is_never_stale(monkeypatch):
    rule = simstudy.estimator("python", function=scaled, jit=True)
    assert rule([2.0]) == [1]
    monkeypatch.setitem(scaled.__globals__, "FACTOR", 3.0)
    assert rule([2.0]) == [6]


def drifting(x, w):
    w[0] += 1
    return x / w[0]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (python(lambda x: x * (1 - x.size**-1), jit=True), "gives other values"),
        (python(lambda x, w: x * (w * 2)[1], w=[[0.2, 0.3]], jit=True), "gives other values"),
        (python(drifting, w=[[1.0, 2.0]], jit=True), "cannot compile"),
        (python(lambda x, *, c=0.5: c * x, jit=True), "cannot compile"),
    ],
)
def test_compiling_never_changes_a_result_in_silence(rule, message):
    with pytest.raises(InputError, match=message):
        run(estimators=[rule])
