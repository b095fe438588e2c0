"""Formulas where numbers go."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import simstudy
from simstudy.numerics.formula import Formula
from tests.support import claim, run, verdicts

KUBOKAWA = "1 - (n-2) * gammainc(n/2, S/2) / gammainc(n/2 - 1, S/2) / S"


def test_a_constant_follows_n():
    result = run(n=[5, 20], estimators=[{"james_stein": {"constant": "2*(n-2)"}}], checks=claim("james_stein", "n"))
    assert result.summary.estimator.tolist() == ["james_stein(constant=2*(n-2))"] * 2
    assert result.summary.theory.tolist() == pytest.approx([5, 20])
    result.assert_passed()


def test_a_check_can_name_a_parameter_that_is_a_formula():
    checks = claim("james_stein", "n - constant * (2*(n-2) - constant) * E(1/S)")
    assert verdicts(run(estimators=[{"james_stein": {"constant": "n/2"}}], checks=checks), "risk") == ["pass"]


def test_a_rule_works_out_its_formulas_in_python_too():
    rule = simstudy.estimator("james_stein", constant="2*(n-2)")
    assert rule([3.0, 0.0, 4.0]) == pytest.approx([2.76, 0, 3.68])
    assert simstudy.exact_risk(rule, np.ones(7)) == pytest.approx(7)


def test_means_noises_and_sigma_follow_n_and_each_other():
    means = [{"sparse": {"value": "sigma * sqrt(2*log(n/count))", "count": "0.07*n"}}]
    result = run(n=[100, 200, 400], sigma="10/sqrt(n)", means=means, noise={"ar1": {"rho": "1/n"}}, repetitions=100)
    rows = result.summary[result.summary.estimator == "mle"]
    assert (rows["count"].tolist(), rows.noise_rho.tolist()) == ([7, 14, 28], [0.01, 0.005, 0.0025])
    assert rows["value"].tolist() == pytest.approx(rows.sigma * math.sqrt(2 * math.log(1 / 0.07)))
    assert rows.theory.tolist() == pytest.approx([100] * 3)
    (axis,) = result.plot().axes
    assert axis.get_xlabel() == "$n$"


def test_a_formula_and_its_number_give_the_same_scenario():
    typed, worked = (run(n=100, means=[{"sparse": {"count": count, "value": 3}}]) for count in (7, "0.07*n"))
    assert typed.summary.equals(worked.summary)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"means": [{"sparse": {"count": "0.05*n", "value": 1}}]}, r"count: .*0.5, which is not a whole.*n = 10"),
        ({"means": [{"sparse": {"count": "2*n", "value": 1}}]}, "cannot be 20 signals"),
        ({"means": [{"sparse": {"count": "2*value", "value": "count/2"}}]}, "need each other"),
        ({"means": [{"constant": {"value": "1-5"}}]}, "must be a number"),
        ({"means": [{"constant": {"value": "1e-5"}}]}, "must be a number"),
        ({"means": [{"constant": {"norm": "2*(n"}}]}, "norm: cannot read the formula"),
        ({"means": [{"constant": {"norm": "log(n-10)"}}]}, "gives -inf"),
        ({"estimators": [{"james_stein": {"constant": "2*(m-2)"}}]}, "constant: unknown name 'm'"),
        ({"estimators": [{"james_stein": {"constant": "2-n"}}]}, "constant: must be greater than or equal to 0"),
        ({"estimators": [{"james_stein": {"constant": "2*norm"}}]}, "unknown name 'norm'"),
        ({"means": [{"constant": {"value": 1}}], "estimators": [{"linear": {"factor": "0*value"}}]}, "unknown name"),
        ({"estimators": [{"linear": {"factor": "1/sigma"}}], "noise": {"estimated": {"df": 3}}}, "unknown name"),
        ({"estimators": [{"soft_threshold": {"threshold": "universl"}}]}, "Did you mean 'universal'"),
        ({"estimators": [{"shrink": {"factor": "1 - a/S", "a": 1, "towards": "mean"}}]}, "Did you mean 'toward'"),
        ({"estimators": [{"shrink": {"factor": "1 - a/S", "a": "one"}}]}, "a: must be a number"),
        ({"estimators": [{"shrink": {"factor": "1 - n/S", "n": 3}}]}, "a meaning of its own"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(**changes)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(1 < 2) + (2 <= 2) + (3 > 4) + (2 == 2) + (2 != 2) + (1 >= 2)", 3),
        ("(1 < 2 < 3) + 2 * (1 < 3 < 2)", 1),
        ("floor(0.29 * 100) + ceil(0.07 * 100) + round(2.5)", 39),
        ("gammainc(1, 2) + 10 * gammaincc(1, 2)", 1 + 9 * math.exp(-2)),
        ("sqrt(-1) > 0", math.nan),
    ],
)
def test_comparisons_and_functions(text, value):
    assert Formula(text)({}) == pytest.approx(value, nan_ok=True)


def risk_by_scipy(factor, n, norm, breaks=()):
    """E|f(S) x - mu|^2 = E[f^2 S] - 2 lambda E[f(S')] + lambda, with S' on two more degrees of freedom."""

    def mean(function, df):
        density = stats.ncx2(df, norm**2).pdf
        return integrate.quad(lambda s: function(s) * density(s), 1e-9, 400 + 3 * n, points=[n, *breaks], limit=200)[0]

    return mean(lambda s: factor(s) ** 2 * s, n) - 2 * norm**2 * mean(factor, n + 2) + norm**2


def kubokawa(s, n):
    """As he gives it: 1 - phi / S, with phi = n - 2 less 2 exp(-S/2) over an integral."""
    integral = special.hyp1f1(n / 2 - 1, n / 2, -s / 2) / (n / 2 - 1)
    return 1 - (n - 2 - 2 * math.exp(-s / 2) / integral) / s


@pytest.mark.parametrize(
    ("parameters", "factor"),
    [
        ({"factor": "1 - a/(S+b)", "a": "n-2", "b": 1}, lambda s: 1 - 8 / (s + 1)),
        ({"factor": KUBOKAWA}, lambda s: kubokawa(s, 10)),
        ({"factor": "S > c", "c": 18.3}, lambda s: float(s > 18.3)),
        ({"factor": "(1 - 8/S) * (S > c)", "c": 18.3}, lambda s: (1 - 8 / s) * (s > 18.3)),
    ],
    ids=["Baranchik", "Kubokawa", "pre-test", "pre-test Stein"],
)
def test_a_rule_of_one_line_has_its_exact_curve(parameters, factor):
    result = run(means=[{"constant": {"norm": [0.5, 4]}}], estimators=[{"shrink": parameters}], repetitions=50_000)
    assert result.summary.theory.tolist() == pytest.approx([risk_by_scipy(factor, 10, r, [18.3]) for r in (0.5, 4)])
    assert result.summary.sure.isna().all() == (">" in parameters["factor"])
    result.assert_passed()


@pytest.mark.parametrize("n", [3, 100, 1000])
def test_kubokawas_rule_ties_with_james_stein_at_zero(n):
    assert simstudy.exact_risk(simstudy.Shrink(factor=KUBOKAWA), np.zeros(n)) == pytest.approx(2, rel=1e-7)


def test_a_rules_own_parameters_sweep():
    rule = {"shrink": {"factor": "(1 - a/(S+b)) * (S > a)", "a": [4, 8], "b": 1, "label": "mine"}}
    summary = run(estimators=[rule]).summary
    assert summary.estimator.tolist() == ["mine(a=4)", "mine(a=8)"]
    expected = [risk_by_scipy(lambda s, a=a: (1 - a / (s + 1)) * (s > a), 10, 2, [a]) for a in (4, 8)]
    assert summary.theory.tolist() == pytest.approx(expected)


def test_a_t_prior_with_a_null_share():
    prior = {"student_t": {"df": 9, "scale": 1.5, "null_share": 0.8}}
    result = run(n=50, priors=[prior], estimators=[{"linear": {"factor": 0}}, "oracle", "fdr_threshold"])
    assert result.summary.theory[0] == pytest.approx(50 * 0.2 * 2.25 * 9 / 7)
    assert verdicts(result, "theory") + verdicts(result, "fdr") == ["pass"] * 3


def test_an_estimators_sigma_is_the_sd_of_x_in_every_formula():
    rules = [{"shrink": {"factor": "1 - a/S", "a": "8*sigma^2"}}, {"shrink": {"factor": "1 - 8*sigma^2/S"}}]
    summary = run(sigma=4, observations=4, means=["zero"], estimators=rules, repetitions=10).summary
    assert summary.theory.tolist() == pytest.approx([8, 8])
