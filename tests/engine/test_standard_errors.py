"""A printed standard error has the right size, and the truth lies within 4.5 of them; or it is withheld."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import theory
from simstudy.engine import printed
from simstudy.models.noise import Noise
from simstudy.theory.model import INDEPENDENT_NORMAL, Levels, Model
from tests.support import block, claim, dominates, hard, python, reasons, row, run, run_plain, squares, stein, verdicts

SEEDS = {"from": 1, "to": 2, "steps": 200}  # each sigma has a stream of its own, and the problem is the same
RARE = [{"spike_slab": {"null_share": 0.9999, "variance": 1000}}]
T2 = [{"student_t": {"df": 2}}]


def is_truthful(found, exact):
    return (found.risk_se.isna() | ((found.risk - exact).abs() <= 4.5 * found.risk_se)).all()


def test_the_standard_errors_of_the_mle_are_those_of_theory():
    result = run(sigma=3, estimators=["mle"], measures=["coordinate_risk"], repetitions=40_000)
    found = row(result, "mle")
    assert found.risk_se == pytest.approx(9 * math.sqrt(20) / 200, rel=0.02)
    assert found.df_se == pytest.approx(math.sqrt(20) / 200, rel=0.02)
    assert found.risk_skew == pytest.approx(math.sqrt(0.8) / 200, rel=0.1)
    np.testing.assert_allclose(result.coordinates.risk_se, 9 * math.sqrt(2) / 200, rtol=0.05)
    assert (found.gain, found.gain_se, found.sure, found.sure_se) == (0, 0, 90, 0)
    assert result.withheld is None


def over_seeds(count=200, **changes):
    results = [run(seed=seed, **{"repetitions": 1500} | changes) for seed in range(count)]
    return results, pd.concat([result.summary.iloc[:1] for result in results])


@pytest.mark.parametrize(
    ("changes", "columns"),
    [
        ({"estimators": ["james_stein_plus"]}, ["risk", "gain", "sure", "df"]),
        ({"n": 3, "estimators": ["james_stein"]}, ["risk", "gain", "sure", "df"]),
        ({"n": 3, "estimators": ["james_stein"], "variance_reduction": True}, ["risk"]),
        ({"estimators": ["soft_threshold"], "variance_reduction": True}, ["risk"]),
        ({"estimators": [block(hard(1))], "priors": ["laplace"], "variance_reduction": True}, ["risk", "gain", "df"]),
        (
            {
                "means": [{"sparse": {"count": 3, "value": 2}}],
                "estimators": ["sure_soft"],
                "measures": ["optimism", "fdr", "power"],
            },
            ["risk", "optimism", "minimised_sure", "fdr", "power"],
        ),
        ({"priors": ["laplace"], "estimators": ["oracle"], "measures": ["coverage"], "repetitions": 200}, ["coverage"]),
    ],
)
def test_each_standard_error_is_the_spread_over_seeds(changes, columns):
    """The spread itself is known to 5%."""
    _, table = over_seeds(**changes)
    for column in columns:
        assert table[f"{column}_se"].notna().mean() > 0.95
        assert table[f"{column}_se"].mean() == pytest.approx(table[column].std(), rel=0.18), column


@pytest.mark.parametrize(
    ("rule", "norm"),
    [("james_stein_plus", 5), ("sure_linear", 5), ({"soft_threshold": {"threshold": 1}}, 20)],
)
def test_intervals_cover_where_controls_leave_only_rare_events(rule, norm):
    """The sample's own standard error covers 90%, 80% and never. Each sigma has its own stream."""
    sigmas = {"from": 1, "to": 1.001, "steps": 600}
    found = run(n=10, sigma=sigmas, means=[{"constant": {"norm": norm}}], estimators=[rule], repetitions=300).summary
    is_covered = (found.risk - found.theory).abs() <= 1.96 * found.risk_se
    assert is_covered.mean() > 0.93


def test_the_expected_crossings_are_those_of_the_normal_and_the_chi_square():
    model = Model(3, np.array([2.0]), Levels.of(np.array([0.0, 3.0, -9.0])), INDEPENDENT_NORMAL)
    plus = theory.crossings(simstudy.estimator("james_stein_plus"), model)
    assert plus == pytest.approx(stats.ncx2.cdf(1, 3, 90 / 4))
    inside = stats.norm.cdf(2, [0, 3, -9], 2) - stats.norm.cdf(-2, [0, 3, -9], 2)
    soft = theory.crossings(simstudy.estimator("soft_threshold", threshold=1), model)
    assert soft == pytest.approx(1 - inside[0] + inside[1] + inside[2])
    assert theory.crossings(simstudy.estimator("james_stein"), model) == 0


def test_coordinates_near_a_pole_are_weighted_and_have_errors_of_the_right_size():
    study = {"n": 3, "means": [{"sparse": {"count": 1, "value": 1}}], "estimators": ["james_stein"]}
    results, _ = over_seeds(**study, measures=["coordinate_risk"])
    by_coordinate = pd.concat([result.coordinates for result in results]).groupby("coordinate")
    np.testing.assert_allclose(by_coordinate.risk.mean(), by_coordinate.theory.first(), rtol=0.015)
    np.testing.assert_allclose(by_coordinate.risk_se.mean(), by_coordinate.risk.std(), rtol=0.18)


@pytest.mark.parametrize("rule", [{"hard_threshold": {"threshold": 5}}, block(hard(5))], ids=["built in", "plug-in"])
def test_a_run_that_saw_no_rare_event_has_no_standard_error(rule, tmp_path):
    result = run(means=["zero"], estimators=[rule], measures=["coordinate_risk", "variance"], out=tmp_path)
    found = result.summary.iloc[0]
    assert (found.risk, math.isnan(found.risk_se), math.isnan(found.estimate_variance_se)) == (0, True, True)
    assert result.coordinates.risk_se.isna().all()
    assert reasons(result) == reasons(result, "coordinate 10") == [printed.NO_VARIATION]
    for text in (repr(result), (tmp_path / "report.html").read_text(), repr(simstudy.load(tmp_path))):
        assert "too rare to have been seen" in text
    assert "no standard error, and so no interval" in (tmp_path / "report.html").read_text()
    pd.testing.assert_frame_equal(simstudy.load(tmp_path).withheld, result.withheld)


def test_the_oracle_that_never_mistook_a_mean():
    result = run(means=[{"sparse": {"count": 2, "value": 10}}], estimators=["oracle"], repetitions=10_000)
    assert result.summary.theory[0] == pytest.approx(1.8e-4, rel=0.03)
    assert (result.summary.risk[0] < 1e-5, reasons(result)) == (True, [printed.MISSED])


@pytest.mark.parametrize("is_reduced", [False, True])
@pytest.mark.parametrize("repetitions", [3, 20, 200, 3000])
@pytest.mark.parametrize(("value", "threshold"), [(0, 3), (0, 4), (0.1, 4.3), (6.5, 3), (7, 2.15)])
def test_thresholds_with_rare_events(value, threshold, repetitions, is_reduced):
    """Means and thresholds are in sigmas, so each seed is a run of its own."""
    exact = simstudy.exact_risk(simstudy.HardThreshold(threshold=threshold), [value] * 10)
    rules = [{"hard_threshold": {"threshold": threshold}}, block(hard(threshold))]
    means = [{"constant": {"value": {"from": value, "to": value + 1e-9, "steps": 60}}}]
    summary = run(means=means, estimators=rules, repetitions=repetitions, variance_reduction=is_reduced).summary
    assert is_truthful(summary, exact)
    assert not (summary.filter(like="_se") == 0).any(axis=None)


def test_controls_that_explain_all_that_was_seen():
    rules = ["hard_threshold", block(hard(math.sqrt(2 * math.log(10)))), {"linear": {"factor": 0.5}}]
    summary = run(means=[{"constant": {"value": 7}}], estimators=rules, variance_reduction=True).summary
    assert summary.theory[0] == pytest.approx(10.000142, abs=1e-6)
    assert is_truthful(summary[:2], summary.theory[0])
    assert summary.variance_reduction[0] == 1
    least = (2 * math.log(40_001) + 5 * 10) * math.log(20) / 4000 / 2
    assert summary.risk_se[1] == pytest.approx(least)
    assert (summary.risk[2], 0 < summary.risk_se[2] < 1e-6) == (pytest.approx(125, abs=1e-9), True)


def test_a_plug_in_with_a_large_jump_that_is_seldom_met():
    exact = simstudy.exact_risk(simstudy.HardThreshold(threshold=20), [23.6])
    _, table = over_seeds(
        60, n=1, means=[{"constant": {"value": 23.6}}], estimators=[block(hard(20))], repetitions=10_000
    )
    assert table.risk_se.notna().any()
    assert is_truthful(table, exact)


def test_a_squared_bias_of_zero_in_few_dimensions():
    summary = run(
        n=2, sigma=SEEDS | {"steps": 600}, means=["zero"], estimators=["mle"], measures=["squared_bias"]
    ).summary
    assert (summary.squared_bias / summary.squared_bias_se).between(-1.1, 4.5).all()


def test_a_small_spread_beside_an_unseen_jump():
    exact = 1e-5 + 1.001**2 * simstudy.exact_risk(simstudy.HardThreshold(threshold=5), [0] * 10)
    summary = run(means=["zero"], estimators=[block(lambda x: x / 1000 + hard(5)(x))]).summary
    assert summary.risk_se[0] > 0
    assert is_truthful(summary, exact)


@pytest.mark.parametrize(
    ("changes", "columns"),
    [
        ({"estimators": [{"linear": {"factor": 0}}]}, ["risk"]),
        ({"estimators": [{"shrink": {"factor": "0"}}]}, ["risk"]),
        ({"estimators": [{"james_stein": {"toward": "mean"}}], "n": 3}, ["gain", "sure"]),
        ({"estimators": [{"hard_threshold": {"threshold": 0}}]}, ["gain"]),
        ({"estimators": [{"smoothing_spline": {"penalty": 0}}]}, ["gain"]),
        ({"estimators": ["oracle"], "measures": ["coverage"]}, ["risk", "coverage"]),
        ({"estimators": ["soft_threshold"], "measures": ["fdr"]}, ["fdr"]),
        ({"estimators": ["mle"], "noise": {"student_t": {"df": 3}}}, ["gain"]),
        ({"estimators": [block(np.zeros_like)]}, ["risk"]),
        ({"estimators": [lambda x: x]}, ["gain"]),
    ],
)
def test_what_is_constant_by_construction_has_an_error_of_zero(changes, columns):
    assert run(**changes).summary[[f"{column}_se" for column in columns]].iloc[0].tolist() == [0] * len(columns)


def test_a_share_that_never_varied():
    means = [{"sparse": {"count": 2, "value": 30}}]
    result = run(means=means, estimators=[{"hard_threshold": {"threshold": 9}}], measures=["fdr", "power"])
    assert reasons(result, "fdr") == reasons(result, "power") == [printed.NO_VARIATION]


@pytest.mark.parametrize(("repetitions", "expected"), [(1, [True, True]), (29, [False, True]), (30, [False, False])])
def test_few_repetitions(repetitions, expected):
    result = run(n=1000, estimators=["mle", block(lambda x: x / 2)], repetitions=repetitions)
    assert result.summary.risk_se.isna().tolist() == expected
    assert reasons(result) == [printed.TOO_FEW] * sum(expected)


def test_a_wrong_theory_does_not_hide_the_standard_error(monkeypatch):
    monkeypatch.setattr("simstudy.theory.risk", lambda rule, model: 9.0)
    assert run().summary.risk_se.notna().all()


def test_a_rare_part_of_the_prior_that_was_not_met():
    """It matters to a linear rule, and not to one that leaves large values alone."""
    rules = [block(lambda x: x / 2), block(lambda x: x - np.clip(x, -1, 1) / 2, "bounded")]
    result = run(priors=RARE, estimators=rules, repetitions=300, seed=3)
    assert result.summary.risk[0] < 2.65
    assert (reasons(result), result.withheld.estimator[0]) == ([printed.UNMET], "mine")
    (about,) = result.manifest["scenarios"].values()
    assert about["rarities"]["mine"]["prior"] == pytest.approx(0.25, rel=0.3)


@pytest.mark.parametrize("rule", [{"linear": {"factor": 0.5}}, block(lambda x: x / 2)], ids=["built in", "plug-in"])
def test_precision_waits_for_a_rare_part_of_the_prior(rule):
    study = {"priors": RARE, "estimators": [rule], "repetitions": None, "precision": {"relative_se": 0.02}}
    _, table = over_seeds(8, **study)
    assert table.precision_met.all()
    assert (table.repetitions * 10 * 1e-4 > 200).all()
    assert ((table.risk - 2.75).abs() < 3.5 * table.risk_se).all()


def test_precision_waits_until_no_few_repetitions_dominate():
    rules = [{"soft_threshold": {"threshold": 3}}]
    found = run_plain(means=["zero"], estimators=rules, repetitions=None, precision={"se": 1}).summary.iloc[0]
    assert (found.precision_met, found.repetitions > 20_000, abs(found.risk_skew) <= 0.1) == (True, True, True)


def test_precision_does_not_wait_for_what_cannot_come():
    rules = [{"linear": {"factor": 0}}, lambda x: 1 / 0, block(stein(1))]
    summary = run(n=3, estimators=rules, repetitions=None, precision={"se": 1e-9}).summary
    assert (summary.repetitions[0], summary.precision_met.tolist()) == (1024, [True, False, False])


@pytest.mark.parametrize(
    "changes",
    [
        {"priors": T2, "estimators": [{"smoothing_spline": {"penalty": 10}}]},
        {"priors": T2, "estimators": [{"linear": {"factor": 0.999999}}]},
        {"priors": T2, "estimators": ["isotonic"]},
        {"priors": T2, "estimators": [{"smoothing_spline": {"penalty": 3e-5}}]},
        {"priors": T2, "estimators": [lambda x: 0.9999 * x]},
        {"estimators": [block(lambda x: x * (1 - 8 / (squares(x) - 0.1)))]},
        {"n": 200, "estimators": [lambda x: x * (1 - 0.01 / (x @ x - 900))]},
        {
            "priors": [{"student_t": {"df": 1.5, "scale": 0.01}}],
            "estimators": [{"reduced_rank": {"rank": 0, "rows": 2}}],
        },
        {"priors": T2, "estimators": [{"shrink": {"factor": "0.9 - 1/(S+1)"}}]},
        {"priors": T2, "estimators": [lambda x: np.minimum(x, 5)]},
        {"n": 2, "estimators": [python(stein(1), pole="zero")]},
        {"n": 2, "estimators": [python(stein(1))]},
        {"n": 2, "estimators": [python(lambda x: 7 + stein(1)(x - 7), pole=7)]},
        {"n": 3, "estimators": [python(lambda x: x.mean() + stein(1)(x - x.mean()))]},
        {"n": 6, "estimators": [block(lambda x: x * (1 - squares(x) ** -2))]},
        {"estimators": [lambda x: stein(0.5)(x.reshape(5, 2)).ravel()]},
        {"n": 100, "estimators": [block(lambda x: x - 1e-3 / x)]},
        {"estimators": [{"shrink": {"factor": "1-8/(S-0.1)"}}]},
        {"estimators": [{"shrink": {"factor": "1-8/(S-0.1)"}}], "noise": {"ar1": {"rho": 0.5}}},
    ],
)
def test_an_infinite_risk_is_called_infinite(changes):
    result = run(**changes, repetitions=300, measures=["coordinate_risk"], variance_reduction=True)
    found = result.summary.iloc[0]
    assert (found.risk, found.theory, found.gain) == (math.inf, math.inf, -math.inf)
    assert found[["risk_se", "gain_se", "sure", "df"]].isna().all()
    assert result.coordinates.risk.isna().all()
    assert "the risk is infinite" in repr(result)
    checks = dominates(found.estimator) + claim(found.estimator, 10)
    assert run(**changes, repetitions=300, checks=checks).checks.verdict.tolist() == ["fail", "fail"]


def test_an_infinite_risk_is_stored_drawn_and_compared(tmp_path):
    rules = ["james_stein_plus", {"shrink": {"factor": "1-8/(S-0.1)"}}, {"shrink": {"factor": "1/(S-3)", "label": "b"}}]
    checks = dominates("james_stein_plus", "b") + dominates("b", "shrink(factor=1-8/(S-0.1))")
    result = run(out=tmp_path, means=[{"constant": {"norm": [0, 1, 2]}}], estimators=rules, checks=checks)
    assert verdicts(result, "dominates") == ["pass", "inconclusive"]
    pd.testing.assert_frame_equal(simstudy.load(tmp_path).summary, result.summary)
    assert simstudy.compare(tmp_path, result).passed
    assert set(result.curves.estimator) == {"james_stein_plus"}
    assert "infinite or empty are not drawn" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "changes",
    [
        {"priors": T2, "estimators": ["mle", "james_stein", "soft_threshold", "sure_soft", "tweedie", "oracle"]},
        {"priors": T2, "estimators": ["smoothing_spline", block(lambda x: x.astype("f4"))]},
        {"priors": [{"student_t": {"df": 7}}], "estimators": [{"smoothing_spline": {"penalty": 10}}]},
        {"n": 2, "estimators": [python(lambda x: x * max(1 - 1 / (x @ x), 0), pole="zero")]},
        {"n": 3, "estimators": [python(stein(1), pole="zero")]},
        {"n": 3, "means": [{"constant": {"norm": 7}}], "estimators": [python(stein(1))]},
        {"priors": T2, "estimators": [lambda x, rng: x + rng.standard_normal(10)]},
        {"estimators": [lambda x: (x + 1) / 2, block(lambda x: x * np.where(squares(x) < 5, 1.5, 0.5))]},
        {"estimators": [{"shrink": {"factor": ["1 - 0.1*cos(S)", "sin(S)^2", "1 - 0.1*sin(5*S)"]}}]},
        {"n": 1, "estimators": [lambda x, rng: x + 100 * rng.standard_normal(1)]},
    ],
)
def test_a_finite_risk_is_not(changes):
    summary = run(**changes).summary
    assert np.isfinite(summary[["risk", "risk_se"]]).all(axis=None)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"priors": [{"student_t": {"df": 4}}], "estimators": [{"linear": {"factor": 0.9}}]}, "under a prior"),
        ({"priors": [{"student_t": {"df": 3}}], "estimators": ["isotonic"]}, "under a prior"),
        ({"noise": {"student_t": {"df": 4}}, "estimators": ["mle"]}, "under noise"),
        ({"estimators": [{"shrink": {"factor": "1 - abs(S-9)^-0.3 / 100"}}]}, "near the rule's pole"),
        ({"n": 4, "estimators": [python(stein(2))], "repetitions": 50}, "declare it"),
        ({"estimators": [block(lambda x: x + np.abs(x - 0.3) ** -0.45)]}, "heavy tail"),
    ],
)
def test_an_infinite_variance_is_named(changes, cause):
    result = run(**changes)
    assert math.isfinite(result.summary.risk[0])
    assert cause in reasons(result)[0]
    assert "pass" not in set(result.checks.verdict)


def test_the_tail_of_a_noise_that_promises_nothing_is_watched(tmp_path):
    class Cauchy(Noise):
        def draw(self, stream, sds, out):
            stream.student_t(out, 1, 1)

    result = run(n=[5, 10, 20], noise=[Cauchy()], means=["zero"], estimators=["mle"], out=tmp_path)
    assert ["heavy tail" in reason for reason in reasons(result)] == [True] * 3
    assert {line.get_gid() for line in result.plot().axes[0].lines} == {None, "simulated"}  # none claims to be exact


def test_the_skewness_is_that_of_the_losses():
    losses = []

    def recorded(x):
        losses.append(squares(x / 2)[:, 0])
        return x / 2

    found = run_plain(means=["zero"], estimators=[block(recorded)], repetitions=128).summary.iloc[0]
    assert (found.risk, found.risk_se) == pytest.approx((losses[0].mean(), stats.sem(losses[0])))
    assert found.risk_skew == pytest.approx(stats.skew(losses[0]) / math.sqrt(128))


def test_a_branch_that_the_run_never_takes_is_allowed_for():
    """It returns x in one repetition of 9000, which adds 0.02 to the soft threshold's risk."""

    def guarded(x):
        is_odd = x.mean(axis=1, keepdims=True) * math.sqrt(200) > 3.7
        return np.where(is_odd, x, x - np.clip(x, -1, 1))

    study = {"n": 200, "means": ["zero"], "repetitions": 10_000}
    soft = run(**study, estimators=[{"soft_threshold": {"threshold": 1}}]).summary.theory[0]
    found = pd.concat(run(**study, estimators=[block(guarded)], seed=seed).summary for seed in range(10))
    assert (found.risk - soft).abs().min() < 0.003  # so some run missed it
    assert ((found.risk - soft - 0.0196).abs() < 3 * found.risk_se).all()


@pytest.mark.parametrize(
    ("n", "points", "weights"), [(50, [0, 20, -19], [0.7, 0.3, 2e-6]), (10, [-5, 5.01, 0], [0.5, 0.5, 1e-5])]
)
def test_a_rare_atom_counts_even_if_it_is_not_the_farthest(n, points, weights):
    mu = np.array(points, float)
    risks = stats.norm.cdf(mu) - mu * stats.norm.pdf(mu) + mu**2 * stats.norm.cdf(-mu)
    exact = n * np.average(risks, weights=weights)
    study = {"n": n, "priors": [{"discrete": {"points": points, "weights": weights}}], "repetitions": 10_000}
    rule = block(lambda x: np.maximum(x, 0))
    found = pd.concat(run(**study, estimators=[rule], seed=seed).summary for seed in range(12))
    assert ((found.risk - exact).abs() < 3.5 * found.risk_se).all()


def test_sure_hybrid_allows_for_its_switch_only_near_it():
    """At 0.86 it seldom switches. The risk there is from 500,000 repetitions."""
    study = {"n": 1000, "estimators": ["sure_hybrid"], "repetitions": 10_000}
    near = [run(**study, means=[{"constant": {"value": 0.86}}], seed=seed).summary for seed in range(12)]
    assert not any(abs(each.risk[0] - 738.839) > 4.5 * each.risk_se[0] for each in near)
    assert run(**study, means=[{"constant": {"value": 0.5}}]).summary.risk_se[0] < 0.01
