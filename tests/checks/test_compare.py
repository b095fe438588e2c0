import math
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import compare
from simstudy.models.noise import Noise
from simstudy.report.terminal import describe_comparison
from tests.support import DATA, block, hard, run, stein

SIX = {"means": [{"constant": {"norm": [0, 2, 5]}}]}


def differing(first, second, **more):
    return compare(first, second, **more).table.query("verdict == 'fail'").quantity.tolist()


def test_new_rows_and_figures_are_listed_and_do_no_harm():
    same = compare(run(), run(n=[10, 20], seed=1, repetitions=9000, measures=["variance", "coordinate_risk"]))
    assert (same.status, same.passed, same.only_first.empty) == (0, True, True)
    assert set(same.only_second.scenario) == {"constant(norm=2), n=20"}


@pytest.mark.parametrize("column", ["risk", "gain", "sure", "df", "theory"])
def test_each_figure_is_compared(column):
    first, second = run(), run(seed=1)
    second.summary.loc[1, column] += 1e-6 if column == "theory" else 0.6
    assert (differing(first, second), compare(first, second).status) == ([column], 1)


def test_lost_rows():
    found = compare(run(**SIX), run(estimators=["mle"]))
    assert (found.status, len(found.only_first), found.obstacles) == (3, 5, ["the second has lost rows"])
    assert "Verdict: INCONCLUSIVE: the second has lost rows" in describe_comparison(found, ("a", "b"))
    assert compare(run(), run(n=7)).status == 3


@pytest.mark.parametrize(
    "lose",
    [
        lambda result: [result.summary.pop(column) for column in ("sure", "sure_se")],
        lambda result: result.summary.pop("sure"),
        lambda result: result.summary.pop("theory"),
        lambda result: result.summary.__setitem__("sure", math.nan),
        lambda result: setattr(result, "coordinates", None),
        lambda result: setattr(result, "coordinates", result.coordinates[1:]),
    ],
)
def test_lost_figures(lose):
    whole, part = run(measures=["coordinate_risk"]), run(measures=["coordinate_risk"], seed=1)
    lose(part)
    found = compare(whole, part)
    assert (found.status, found.obstacles) == (3, ["the second has lost figures"])
    assert "Figures that b has lost" in describe_comparison(found, ("a", "b"))
    assert compare(part, whole).status == 0


def test_a_rule_that_now_fails_or_is_infinite_is_different():
    first = run(n=2, estimators=[block(lambda x: x)])
    assert differing(first, run(n=2, estimators=[block(lambda x: 1 / 0)])) == ["risk"]
    assert differing(first, run(n=2, estimators=[block(stein(1))])) == ["risk", "gain"]


def test_coordinates_are_compared():
    """The total risk is the same."""
    first, second = (
        run(means=["zero"], estimators=[block(lambda x, k=k: x * (np.arange(10) != k))], measures=["coordinate_risk"])
        for k in (0, 1)
    )
    assert differing(first, second) == ["coordinate 1", "coordinate 2"]


def test_the_limit_is_bonferronis():
    """There are 40 figures, and n is so large that skewness and rare events play no part."""
    study = {"n": [10**6, 10**6 + 1, 10**6 + 2, 10**6 + 3], "estimators": ["mle", {"linear": {"factor": 0.5}}]}
    first = run(**study, repetitions=10**5)
    limit = stats.norm.isf(0.01 / 40 / 2) * math.sqrt(2) * first.summary.risk_se[0]
    for factor, expected in ((0.98, []), (1.02, ["risk"])):
        second = run(**study, repetitions=10**5)
        second.summary.loc[0, "risk"] += factor * limit
        assert differing(first, second, alpha=0.01) == expected


@pytest.mark.parametrize(
    "study",
    [
        {
            "n": [3, 10, 100],
            **SIX,
            "estimators": ["mle", "james_stein", "james_stein_plus"],
            "variance_reduction": True,
        },
        {"means": [{"constant": {"value": [0, 7]}}], "estimators": ["hard_threshold", block(hard(4.5))]}
        | {"variance_reduction": True, "measures": ["coordinate_risk", "squared_bias", "fdr", "power"]},
        {"n": 3, "means": [{"constant": {"value": 13.3}}], "estimators": [{"hard_threshold": {"threshold": 10}}]},
        {
            "priors": [{"spike_slab": {"null_share": 0.9999, "variance": 1e5}}],
            "estimators": [{"linear": {"factor": 0.5}}, block(lambda x: x / 2), "oracle"],
        },
        {"means": ["zero"], "estimators": ["mle", {"shrink": {"factor": "Phi(1000*(S-18.3))"}}]},
        {"n": [4, 5], **SIX, "estimators": [block(stein(2))]},
        {"noise": {"student_t": {"df": 3}}, "estimators": ["mle"]},
    ],
)
def test_two_seeds_of_one_study_are_the_same(study):
    results = [run(seed=seed, repetitions=1000, **study) for seed in range(26)]
    assert [compare(*pair).status for pair in pairwise(results)] == [0] * 25


def test_the_allowance_for_rare_events_is_the_studys():
    study = {"means": ["zero"], "estimators": [{"hard_threshold": {"threshold": 40}}], "alpha": 0.01}
    result = run(**study)
    own = result.checks.set_index("check").detectable["theory"]
    table = compare(result, result, alpha=0.01 * 4 / 2).table  # four figures, where the study had two checks
    assert table.set_index("quantity").detectable["risk"] == pytest.approx(own)
    assert own == pytest.approx((math.sqrt(2 * math.log(40_001)) + 40) ** 2 * math.log(400) / 4000)


def test_figures_without_errors_are_not_called_the_same():
    first, second = (run(n=3, estimators=["mle", block(stein(constant))]) for constant in (1, 100))
    assert differing(first, second) == ["risk", "gain", "df"]
    first.withheld = second.withheld = None  # as in a result that kept no sample's error
    assert compare(first, second).obstacles == ["some unequal figures have no standard error"]
    assert compare(second, second).status == 0


def test_a_gross_difference_shows_under_a_heavy_tail():
    first, second = (run(noise={"student_t": {"df": 3}}, estimators=[block(lambda x, k=k: x + k)]) for k in (0.1, 100))
    assert "risk" in differing(first, second)


def test_too_few_repetitions_settle_nothing():
    assert compare(run(repetitions=50), run(repetitions=50, seed=1)).obstacles == [
        "no simulated figure could be judged"
    ]


def test_a_result_of_format_1_is_the_same_as_a_fresh_run():
    stored = simstudy.load(DATA / "format_1")
    assert compare(stored, simstudy.run(stored.manifest["config"] | {"seed": 5})).status == 0


@pytest.mark.parametrize("skew", [0.2, -0.2])
def test_the_skewness_of_either_run_widens_the_limit(skew):
    first, second = run(estimators=["mle"]), run(estimators=["mle"])
    second.summary.loc[0, "risk"] += 4.6 * math.sqrt(2) * first.summary.risk_se[0]
    assert differing(first, second) == ["risk"]
    second.summary.loc[0, "risk_skew"] = skew
    assert differing(first, second) == differing(second, first) == []


@pytest.mark.parametrize(("noise", "variance"), [({"unequal": {"low": 3, "high": 3}}, 9 * 2), (Noise(), 2)])
def test_the_allowance_is_in_the_noises_own_variance(noise, variance):
    result = run(noise=[noise], sigma=2, observations=2, estimators=["mle"])
    table = compare(result, result, alpha=0.01).table
    allowance = variance * 2 * math.log(40_001) * math.log(200 * len(table)) / 4000
    assert table.set_index("quantity").detectable["gain"] == pytest.approx(allowance, rel=0.02)


def test_the_table_has_both_values_and_says_what_is_partial_or_new():
    first, second = run(estimators=["mle"]), run(estimators=["mle"], seed=1)
    first.summary["sure"] = math.nan
    second.summary["theory"] += 1
    first.manifest["partial"] = True
    table = compare(first, second).table.set_index("quantity")
    assert table.loc["risk", ["first", "second"]].tolist() == [first.summary.risk[0], second.summary.risk[0]]
    assert table.reason[["theory", "sure"]].tolist() == ["the exact risks differ", "only the second has a value"]
    assert (compare(first, second).is_partial, compare(second, first).is_partial) == (True, True)
