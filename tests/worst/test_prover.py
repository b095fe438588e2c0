"""The prover, against SciPy's quadrature of the loss itself, which uses neither Stein's identity nor our code."""

import numpy as np
import pytest
from scipy import stats

from simstudy import JamesStein, estimator
from simstudy.estimators.base import bind, setting_of
from simstudy.worst.prover.proof import Conclusion, prove

BETTER, EQUAL, WORSE = Conclusion
NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)


def proof_of(first, second="1", n=10, sigma=1.0):
    rules = [estimator("shrink", factor=rule) if isinstance(rule, str) else rule for rule in (first, second)]
    return prove(dict(zip("ab", (bind(rule, setting_of(n, sigma)) for rule in rules), strict=True)), n)


def excess(first, second, breaks, n, norm):
    """From E|fx - mu|^2 = E[f^2 S] - 2 |mu|^2 E'[f] + |mu|^2, where E' has two more degrees of freedom."""
    edges = np.union1d(np.arange(0, norm + 16, 0.25), np.sqrt(breaks))
    widths = np.diff(edges)[:, None]
    r = (edges[:-1, None] + widths * (NODES + 1) / 2).ravel()
    weights = (widths * WEIGHTS).ravel() * r
    s = r * r
    plain, shifted = (stats.ncx2.pdf(s, df, norm**2 + 1e-12) for df in (n, n + 2))
    return weights @ ((first(s) ** 2 - second(s) ** 2) * s * plain - 2 * norm**2 * (first(s) - second(s)) * shifted)


def random_rule(rng, n):
    """A formula, the same as a function, and its breaks. Most are near the edge of dominating."""
    a = round(rng.uniform(0.2, 2.2) * (n - 2), 2)
    b = rng.choice([0, 0, 0.5, 3])
    low = round(rng.uniform(0.5, 4 * n), 1)
    high = round(low + rng.choice([0.1, 0.5, 2]), 1)
    inside = rng.choice([0, 0.5, 0.9, 1.1])
    is_positive, has_window = rng.random(2) < (0.7, 0.6)
    text = f"1 - {a}/(S + {b})"
    text = f"max({text}, 0)" if is_positive else f"({text})"
    text += f" * (1 + ({inside} - 1) * ({low} < S < {high}))" if has_window else ""

    def function(s):
        factor = np.maximum(1 - a / (s + b), 0 if is_positive else -np.inf)
        return factor * np.where(has_window & (low < s) & (s < high), inside, 1)

    return text, function, [max(a - b, 0), low, high]


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_quadrature_on_random_pairs(seed):
    rng = np.random.default_rng(seed)
    seen = set()
    for _ in range(20):
        n = int(rng.choice([3, 4, 7, 12]))
        text, function, breaks = random_rule(rng, n)
        others = random_rule(rng, n) if rng.random() < 0.4 else ("1", np.ones_like, [])
        proof = proof_of(text, others[0], n)
        norms = [*np.arange(0, 12, 0.5), 20, 60]
        values = np.array([excess(function, others[1], breaks + others[2], n, norm) for norm in norms])
        seen.add(proof and proof.conclusion)
        if proof is None:  # it gives up only on claims that are false, or all but
            assert values.max() > -1e-3, (text, others[0], n)
            continue
        assert values.max() < 1e-9 if proof.conclusion is BETTER else values.max() > 0, (text, others[0], n)
        np.testing.assert_allclose([proof.excess(norm**2) for norm in norms[:6]], values[:6], atol=1e-7)
    assert seen >= {BETTER, WORSE}


@pytest.mark.parametrize(("n", "bound"), [(3, "-0.3974"), (10, "-0.7423"), (100, "-0.9242"), (10**6, "-0.9992")])
def test_the_positive_part_beats_james_stein(n, bound):
    proof = proof_of(estimator("james_stein_plus"), estimator("james_stein"), n)
    assert proof.conclusion is BETTER
    assert f"c(0) <= {bound}" in proof.steps[-1]


@pytest.mark.parametrize(
    ("rule", "conclusion"),
    [
        ("1 - 16/S", EQUAL),
        ("1 - 16.000000000008/S", WORSE),
        ("1 - 15.999999999992/S", BETTER),
        ("1 - 16/(S + 1)", BETTER),
        ("1 + -8 * S^-1", BETTER),
        ("abs(1 - 8/S)", BETTER),
        ("max(0, 1 - 8*S/(S^2 + 2))", BETTER),
        ("min(1, 1 - 8/S, 2) * (S >= 0) * (S != 3)", BETTER),
        ("0.99", WORSE),
        ("S > 1", WORSE),  # only its atom says so
    ],
)
def test_conclusions_against_the_mle(rule, conclusion):
    proof = proof_of(rule)
    assert (proof and proof.conclusion) is conclusion


@pytest.mark.parametrize(("width", "is_proved"), [(0.35, True), (0.36, False)])
def test_a_narrow_window_is_proved_just_when_it_is_harmless(width, is_proved):
    def rule(s):
        return np.maximum(1 - 8 / s, 0) * ((s < 100) | (s > 100 + width))

    greatest = max(excess(rule, np.ones_like, [8, 100, 100 + width], 10, norm) for norm in np.arange(9, 11, 0.05))
    assert (greatest < 0) == is_proved
    proof = proof_of(f"max(1 - 8/S, 0) * (1 - (100 < S < 100 + {width}))")
    assert (proof and proof.conclusion) is (BETTER if is_proved else None)


def test_an_enclosure_by_quadrature_is_tight():
    def plain(s):
        return 1 - 8 / (s + 1)

    at_zero = excess(lambda s: np.maximum(plain(s), 0), plain, [7], 10, 0)
    bound = proof_of("max(1 - 8/(S + 1), 0)", "1 - 8/(S + 1)").steps[-1].partition("<= ")[2].partition(". ")[0]
    assert at_zero <= float(bound) < at_zero + 1e-4


def test_a_formula_is_in_the_units_of_x():
    assert proof_of("1 - 16*sigma^2/S", sigma=0.3).conclusion is EQUAL
    assert proof_of("1 - 8/S", sigma=0.3).conclusion is WORSE


class Subclass(JamesStein):
    pass


@pytest.mark.parametrize(
    "rule",
    [
        "1 - 8/(S - 3)",  # its risk is infinite
        "1 - (S > 3) * 8/(S - 3)",
        "1 - 8*(1 - exp(-S))/S",
        "1 - 8/S^1.5",
        "1 - sqrt(n)/S",
        "1 - (8 + 9*(0.1 + 0.2 > 0.3))/S",  # which holds in floats
        "1 - 1/(1 + S^49)",
        "1 - 1/(S + (((1.1^40)^40)^40)^-40)",
        Subclass(),
    ],
)
def test_when_in_doubt_it_says_nothing(rule):
    with np.errstate(all="ignore"):
        assert proof_of(rule) is None


def test_the_argument_can_be_read():
    steps = proof_of("(1 - 8.2/S) * (S > 2/3)").steps
    assert "a has g = 1 for S < (2/3), 8.2/S for S > (2/3); b has g = 0" in steps[0]
    assert "= S - 20 for S < (2/3), -63.96/S for S > (2/3), with an atom of -30.1333 at S = (2/3)" in steps[2]
