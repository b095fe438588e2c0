import numpy as np
import pandas as pd
import pytest

import simstudy
from tests.support import python, row, run, run_plain, verdicts


def stein(x, sigma):
    return (1 - (x.size - 2) * sigma**2 / (x @ x)) * x


class Smoothed(simstudy.Spherical):
    offset: float = 1.0

    def shrinkage(self, s, n):
        return (n - 2) / (s + self.offset)


def test_plain_and_vectorised_functions_equal_the_built_in_rule():
    def block(x, sigma):
        return x * (1 - 8 * sigma**2 / np.sum(x * x, axis=1, keepdims=True))

    result = run_plain(sigma=2, estimators=["james_stein", stein, python(block, vectorized=True)])
    assert result.summary.estimator.tolist() == ["james_stein", "stein", "mine"]
    np.testing.assert_allclose(result.summary.risk, result.summary.risk[0], rtol=1e-12)
    assert result.summary.sure.notna().tolist() == [True, False, False]


def test_own_parameters_sweep_and_are_checked():
    def scale(x, factor, rounds=1):
        return x * factor ** len(range(rounds))

    result = run(estimators=[python(scale, factor=[0, 1], rounds={"from": 1, "to": 2, "steps": 2})])
    assert result.summary.estimator[0] == "mine(factor=0, rounds=1)"
    assert result.summary.risk[0] == pytest.approx(4)
    with pytest.raises(simstudy.InputError, match="Did you mean 'factor'"):
        run(estimators=[python(scale, factr=1)])
    with pytest.raises(simstudy.InputError, match="needs the parameter 'factor'"):
        run(estimators=[python(scale)])


def test_a_plug_in_cannot_change_what_others_see():
    def vandal(x, rng):
        x += 100 * rng.standard_normal(x.shape)
        return x

    others = ["james_stein", "sure_soft"]
    alone, beside = run_plain(estimators=others).summary, run_plain(estimators=[vandal, *others]).summary
    np.testing.assert_allclose(beside.risk[1:], alone.risk, rtol=1e-12)
    assert beside.risk[0] == pytest.approx(100_010, rel=0.05)
    pd.testing.assert_frame_equal(run_plain(estimators=[vandal, *others]).summary, beside)


def raises(x):
    if (x[..., 0] > 2).any():
        raise RuntimeError("too large")
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (raises, "RuntimeError: too large"),
        (lambda x: np.where(x[..., :1] > 2, np.nan, x), "not finite"),
        (lambda x: x[..., :1] if (x[..., 0] > 2).any() else x, "shape"),
        (lambda x: None if (x[..., 0] > 2).any() else x, "not real numbers"),
        (lambda x: exit(3) if (x[..., 0] > 2).any() else x, "SystemExit"),
    ],
)
@pytest.mark.parametrize("vectorized", [False, True])
def test_failures_are_counted_and_fail_the_run(function, message, vectorized):
    counter = python(lambda x: (x[0] > 2) * np.eye(10)[0], label="count")
    result = run(means=["zero"], estimators=[python(function, vectorized=vectorized), counter, "mle"])
    assert row(result, "mine").failures == round(4000 * row(result, "count").risk) > 0
    assert np.isnan(row(result, "mine").risk)
    assert result.status == 1
    assert message in result.checks.reason[0]
    assert "first in repetition" in result.checks.reason[0]
    assert verdicts(result, "theory") == ["pass"]


def test_a_pole_must_be_declared():
    study = {"n": 3, "means": ["zero"], "repetitions": 20_000, "checks": [{"risk": {"estimator": "mine", "equals": 2}}]}
    undeclared, declared = (run(**study, estimators=[python(stein, **more)]) for more in ({}, {"pole": "zero"}))
    assert undeclared.status == 3
    assert "pole" in undeclared.checks.reason[0]
    assert np.isnan(undeclared.summary.risk_se[0])
    assert declared.passed
    assert run(**study | {"n": 10}, estimators=[python(stein)]).passed


def test_a_claimed_divergence_is_checked():
    for claim, expected in ((lambda x: 5.0, "pass"), (lambda x: 5.5, "fail")):
        result = run(estimators=[python(lambda x: x / 2, divergence_function=claim)])
        assert verdicts(result, "sure") == verdicts(result, "divergence") == [expected]


def test_a_spherical_subclass_gets_the_fast_sampler_and_exact_risk():
    result = run(n=10**6, estimators=[Smoothed(offset=2), {"shrink": {"factor": "1 - (n-2)/(S+2)"}}])
    assert result.summary.estimator[0] == "Smoothed(offset=2)"
    assert [about["method"] for about in result.manifest["scenarios"].values()] == ["two-variable"]
    assert result.summary.theory[0] == pytest.approx(result.summary.theory[1])
    assert set(result.checks.verdict) == {"pass"}


def test_a_subclass_inherits_no_shortcut_of_another_rule():
    class Half(simstudy.JamesStein):
        def shrinkage(self, s, n):
            return super().shrinkage(s, n) / 2

    class Nothing(simstudy.SoftThreshold):
        def fit(self, x, sigma):
            return simstudy.Fit(0 * x, 0)

    result = run_plain(estimators=[Half(), {"james_stein": {"constant": 4}}, Nothing()])
    np.testing.assert_allclose(*result.summary[["risk", "sure", "theory"]][:2].to_numpy(), rtol=1e-8)
    assert row(result, "Nothing").risk == pytest.approx(4)
    assert np.isnan(row(result, "Nothing").theory)
    assert result.passed


def test_files_and_modules_with_their_own_imports(write, monkeypatch):
    write("lab/__init__.py", "")
    write("lab/constants.py", "FACTOR = 0.0\n")
    write("lab/rules.py", "from . import constants\ndef rule(x):\n    return constants.FACTOR * x\n")
    file = write("rules.py", "def rule(x):\n    import lab.constants\n    return lab.constants.FACTOR * x\n")
    monkeypatch.chdir(file.parent)
    result = run(
        repetitions=10,
        estimators=[{"python": {"function": name}} for name in ("rules.py:rule", "lab.rules:rule", "numpy:zeros_like")],
    )
    assert result.summary.risk.tolist() == pytest.approx([4, 4, 4])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def rule(x:\n", "rules.py, line 1"),
        ("def rules(x): pass", "Did you mean 'rules'"),
        ("import absent_module", "ModuleNotFoundError"),
    ],
)
def test_a_file_that_cannot_be_loaded(write, source, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(estimators=[python(f"{write('rules.py', source)}:rule")])


def test_processes_give_the_same_bits(write, monkeypatch):
    log = write("pids", "")
    source = (
        f"import os, time\ndef rule(x, rng):\n    time.sleep(0.001)\n    print(os.getpid(), file=open({str(log)!r}, "
        "'a'))\n    return x * rng.random()\n"
    )
    study = {"repetitions": 600, "estimators": [python(f"{write('rules.py', source)}:rule"), "james_stein"]}
    monkeypatch.setattr("simstudy.engine.dispatch.WORTH_PROCESSES", 0)
    pd.testing.assert_frame_equal(run(jobs=2, **study).summary, run(jobs=1, **study).summary, check_exact=True)
    assert len(set(log.read_text().split())) > 1


def test_a_spherical_rule_that_jumps_has_exact_risk_and_no_sure():
    class Pretest(simstudy.Spherical):
        def shrinkage(self, s, n):
            return s < n + 2

    shrink = [{"shrink": {"factor": ["(1 + abs(S - 12) / (S - 12)) / 2", "max(0, 1 - 8 / S)"]}}]
    result = run(estimators=[Pretest(), *shrink], variance_reduction=True)
    assert result.summary.sure.notna().tolist() == [False, False, True]
    assert result.summary.theory[0] == pytest.approx(result.summary.theory[1])
    assert set(result.checks.verdict) == {"pass"}


def test_a_spherical_rule_fails_only_where_it_raises():
    class Fussy(simstudy.Spherical):
        most: float

        def shrinkage(self, s, n):
            if (s > self.most).any():
                raise ValueError("too far")
            return 0 * s

    summary = run_plain(means=["zero"], estimators=[Fussy(most=200), Fussy(most=18.307), "mle"]).summary
    assert summary.failures.tolist() == [0, pytest.approx(200, abs=60), 0]
    assert summary.risk[0] == pytest.approx(summary.risk[2])


@pytest.mark.parametrize("parent", [simstudy.SureLinear, simstudy.Oracle])
def test_a_parent_does_not_swap_out_a_subclass(parent):
    class Seven(parent):
        def fit(self, x, sigma):
            return simstudy.Fit(0 * x + 7)

    assert run(means=["zero"], estimators=[Seven()]).summary.risk[0] == pytest.approx(490)


def test_a_bad_divergence_spoils_no_risk_and_is_never_ignored():
    wrong = run(estimators=[python(lambda x: x / 2, divergence_function=lambda x: 4.0)], variance_reduction=True)
    assert abs(row(wrong, "mine").risk - 3.5) < 4.5 * row(wrong, "mine").risk_se
    undefined = run(estimators=[python(lambda x: x / 2, divergence_function=lambda x: np.nan if x[0] > 3 else 5.0)])
    assert "divergence is not finite" in undefined.checks.reason[0]


def test_a_rule_that_seldom_departs_from_x_is_not_heavy_tailed():
    summary = run(
        means=[{"constant": {"norm": [6, 6.5, 7]}}], estimators=[lambda x: x * (x @ x > 18.3)], repetitions=10_000
    ).summary
    assert summary.risk_se.notna().all()
