import pytest

import simstudy
from simstudy.numerics.formula import Formula
from tests.support import run


@pytest.mark.parametrize(
    ("text", "value"),
    [("2^3^2", 512), ("-n^2", -9), ("1 - 2*n**2", -17), ("max(1, n, 2) + Phi(0)", 3.5), ("log(e)", 1)],
)
def test_arithmetic(text, value):
    assert Formula(text)({"n": 3}) == value


def expected(formula, **changes):
    return run(repetitions=10, checks=[{"risk": {"estimator": "mle", "equals": formula}}], **changes).checks.expected[0]


def test_the_scenarios_values():
    study = {"sigma": 2, "means": [{"sparse": {"count": 2, "value": 3}}]}
    assert expected("d + count + value + norm^2", **study) == pytest.approx(33)
    assert expected("sum(mu^2) + sum(1)", **study) == pytest.approx(28)
    assert expected("E(S)", **study) == pytest.approx(58)
    assert expected("E((S - E(S))^2) + E(sum(mu))", **study) == pytest.approx(2 * 10 * 16 + 4 * 18 * 4 + 6)
    assert expected("E(S)", priors=[{"normal": {"variance": 3}}]) == pytest.approx(40)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("sigm + 1", "Did you mean 'sigma'"),
        ("sqr(n)", "Did you mean 'sqrt'"),
        ("E(1/S^5)", "diverges"),
        ("E(exp(S))", "infinite"),
        ("E(exp(S^2 / 1e6))", "diverges"),
        ("E(sin(1e9*S))", "does not converge"),
        ("1/S", "only directly inside E"),
        ("sum(E(mu*S))", "only directly inside sum"),
        ("9**9**9**9", "gives inf"),
        ("1" * 400, "gives|1e\\+308"),
        ("__import__('os').system('true')", "cannot hold"),
        ("n.real", "cannot hold"),
        ("[1 for k in n]", "cannot hold"),
        ("'a' * 9", "cannot hold"),
        ("n(n-2)", "unknown function 'n'"),
        ("n +", "cannot read"),
        ("(" * 900 + "1" + ")" * 900, "cannot read"),
        ("-" * 500 + "1", "nest at most"),
        ("1+" * 2000 + "1", "at most 2000 characters"),
    ],
)
def test_what_is_not_in_the_language(formula, message):
    with pytest.raises(simstudy.InputError, match=f"equals.*({message})"):
        expected(f"{formula} * 100" if formula.isdigit() else formula)


@pytest.mark.parametrize(
    ("factor", "message"),
    [("1 - 1/norm", "unknown name 'norm'"), ("E(S)", "does not know mu"), ("1 - 1/S^3", "infinite")],
)
def test_a_factor_that_is_no_estimator(factor, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(estimators=[{"shrink": {"factor": factor}}])


def test_a_name_of_both_scenario_and_estimator_must_say_which():
    def check(formula):
        estimators, checks = (
            [{"limited_translation": {"variance": 2}}],
            [{"risk": {"estimator": "limited_translation", "equals": formula}}],
        )
        return run(
            priors=[{"normal": {"variance": 3}}], estimators=estimators, checks=checks, repetitions=10
        ).checks.expected[0]

    assert check("10 * scenario_variance + estimator_variance + limit") == 33
    with pytest.raises(simstudy.InputError, match="scenario_variance or estimator_variance"):
        check("variance")
