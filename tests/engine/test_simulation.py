import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.streams import Stream
from simstudy.study.sections import read_noise
from tests.support import config, dominates, row, run, run_plain, verdicts

MIXED = {
    "n": [3, 10, 100],
    "means": [{"sparse": {"count": 2, "value": 1.5}}],
    "priors": ["normal"],
    "estimators": ["mle", "james_stein", "soft_threshold", "sure_soft"],
    "repetitions": 70_001,
}


def test_any_number_of_jobs_gives_the_same_bits():
    one, three = run(jobs=1, **MIXED), run(jobs=3, **MIXED)
    pd.testing.assert_frame_equal(one.summary, three.summary, check_exact=True)
    assert one.passed
    assert not (run(seed=1, **MIXED).summary.risk == one.summary.risk).any()


def test_other_scenarios_do_not_change_the_draws():
    alone, among = run().summary, run(n=[5, 10], means=["zero", {"constant": {"norm": [1, 2]}}]).summary
    assert among.risk[among.scenario == alone.scenario[0]].tolist() == alone.risk.tolist()


@pytest.mark.parametrize("n", [3, 10, 100])
def test_estimators_share_their_data(n):
    summary = run_plain(
        n=n, estimators=["mle", {"soft_threshold": {"threshold": 0}}, "james_stein", lambda x: x]
    ).summary
    np.testing.assert_allclose(summary.risk + summary.gain, summary.risk[0])
    assert summary.gain_se[1] < 1e-12 > summary.gain_se[3]


def test_the_sampler_is_chosen_by_the_estimators():
    def method(**changes):
        return next(iter(run(repetitions=10, **changes).manifest["scenarios"].values()))["method"]

    assert (
        method(n=10**7)
        == method(priors=["normal"], estimators=["oracle", {"james_stein": {"toward": "mean"}}])
        == "two-variable"
    )
    assert method(estimators=["james_stein", "soft_threshold"]) == method(measures=["variance"]) == "full"
    assert "poles" in method(n=3)


@pytest.mark.parametrize("estimators", [["james_stein"], ["james_stein", "soft_threshold"]])
def test_no_digits_are_lost_far_from_the_centre(estimators):
    assert set(run(n=[3, 40], means=[{"constant": {"norm": [1e9, 1e11]}}], estimators=estimators).checks.verdict) == {
        "pass"
    }


def test_sigma_and_observations_scale_the_risk():
    summary = run(sigma=3, observations=[1, 4], means=["zero"], estimators=["james_stein"]).summary
    assert summary.theory.tolist() == pytest.approx([18, 4.5])
    assert ((summary.df - 2).abs() < 4.5 * summary.df_se).all()


def test_memory_does_not_grow_with_repetitions():
    def peak(repetitions):
        tracemalloc.start()
        run(repetitions=repetitions, estimators=["james_stein", "soft_threshold"])
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(10**5)
    assert peak(2 * 10**7) < peak(10**6) + 2 * 10**6


@pytest.mark.parametrize(
    ("noise", "covariance"),
    [
        ({"ar1": {"rho": -0.6}}, (-0.6) ** np.abs(np.subtract.outer(range(4), range(4)))),
        ({"equicorrelated": {"rho": -0.3}}, 1.3 * np.eye(4) - 0.3),
        ({"unequal": {"low": 0.4, "high": 1}}, np.diag([0.16, 0.36, 0.64, 1])),
        ({"student_t": {"df": 9}}, np.eye(4)),
    ],
)
def test_noises_have_their_covariance(noise, covariance):
    law, z = read_noise(noise), np.empty((200_000, 4))
    law.draw(Stream(1, 0), 2 * law.sds(4), z)
    np.testing.assert_allclose(np.cov(z.T) / 4, covariance, atol=5 * np.sqrt(3.2 / len(z)))


@pytest.mark.parametrize(
    ("noise", "theory", "sure"),
    [
        ("normal", [1, 1, 1], True),
        ({"ar1": {"rho": 0.7}}, [1, 0, 1], False),
        ({"student_t": {"df": 9}}, [1, 0, 0], False),
        ({"estimated": {"df": 5}}, [1, 1, 0], False),
    ],
)
def test_theory_and_sure_appear_only_where_they_hold(noise, theory, sure):
    result = run(noise=noise, estimators=["mle", "james_stein", "soft_threshold"], repetitions=10**5)
    assert result.summary.theory.notna().tolist() == theory
    assert (result.summary.sure.notna() == sure).all()
    assert set(result.checks.verdict) == {"pass"}


@pytest.mark.parametrize("changes", [{"noise": {"student_t": {"df": 4}}}, {"n": 4, "noise": {"ar1": {"rho": 0.5}}}])
def test_infinite_variance_has_no_standard_error(changes):
    result = run(estimators=["james_stein"], checks=dominates("james_stein"), **changes)
    assert result.summary.risk_se.isna().all()
    assert result.status == 3


@pytest.mark.parametrize("n", [3, 30])
def test_squared_bias_and_variance(n):
    """A linear rule has squared bias (1 - f)^2 |mu|^2. At n = 3 the draws are weighted for James-Stein's pole."""
    found = [
        run(
            n=n,
            seed=seed,
            estimators=[{"linear": {"factor": 0.6}}, "james_stein"],
            measures=["squared_bias", "variance"],
            repetitions=1000,
        ).summary.iloc[0]
        for seed in range(150)
    ]
    table = pd.DataFrame(found)
    np.testing.assert_allclose(table.squared_bias + table.estimate_variance, table.risk)
    for column, exact in (("squared_bias", 0.64), ("estimate_variance", 0.36 * n)):
        assert abs(table[column].mean() - exact) < 4.5 * table[column].sem()
        assert table[f"{column}_se"].mean() == pytest.approx(table[column].std(), rel=0.25)


def test_the_optimism_of_tuning():
    result = run(
        n=100, means=["zero"], estimators=["sure_soft", "sure_linear", "mle"], measures=["optimism"], repetitions=50_000
    )
    soft, linear = row(result, "sure_soft"), row(result, "sure_linear")
    assert (soft.risk, soft.minimised_sure) == pytest.approx((3.2, -2.9), abs=0.3)
    assert abs(linear.optimism - 400 * stats.chi2.sf(100, 98) / 98) < 4.5 * linear.optimism_se
    assert (linear.best_fixed_risk, linear.risk - linear.minimised_sure) == pytest.approx((0, linear.optimism))
    assert np.isnan(soft.sure)
    assert verdicts(result, "sure") == ["pass", "pass"]  # that of sure_linear includes its tuning
    assert np.isnan(row(result, "mle").optimism)


def test_the_best_fixed_penalty_is_simulated_where_there_is_no_theory():
    means = [{"low_rank": {"rows": 5, "rank": 1, "norm": 9}}]
    summary = run(
        n=30,
        means=means,
        estimators=[{"singular_value_threshold": {"penalty": ["sure", 2, 2.5, 3, 3.5, 4]}}],
        measures=["optimism"],
        repetitions=500,
    ).summary
    assert summary.best_fixed_risk[0] == pytest.approx(summary.risk[1:].min(), rel=0.05)
    assert summary.optimism[0] > 0 < summary.best_fixed_risk_se[0]


def test_discoveries_and_coverage():
    estimators = [{"hard_threshold": {"threshold": 2, "label": "hard"}}, "fdr_threshold", "james_stein"]
    result = run(n=100, means=[{"sparse": {"count": 20, "value": 3}}], estimators=estimators, measures=["fdr", "power"])
    assert abs(row(result, "hard").power - stats.norm.sf(-1)) < 4.5 * row(result, "hard").power_se
    assert result.checks.expected[result.checks.check == "fdr"].tolist() == [pytest.approx(0.08)]
    assert verdicts(result, "fdr") == ["pass"]
    assert np.isnan(row(result, "james_stein").fdr)
    covered = run(
        n=500,
        priors=["laplace"],
        estimators=["oracle", "point_laplace", "npmle"],
        measures=["coverage"],
        repetitions=40,
    ).summary
    assert abs(covered.coverage[0] - 0.95) < 4.5 * covered.coverage_se[0]
    assert covered.coverage[1] > 0.88 > covered.coverage[2]


def test_control_variates_gain_and_checks_do_not_lean_on_sure():
    result = run(
        n=100,
        means=[{"constant": {"norm": [0, 1, 3, 6, 10, 100]}}],
        estimators=["mle", "james_stein_plus"],
        variance_reduction=True,
        repetitions=20_000,
    )
    plus = result.summary[result.summary.estimator != "mle"]
    assert (plus.variance_reduction > 2.5).all()
    assert ((plus.risk - plus.theory).abs() < 4.5 * plus.risk_se).all()
    assert (result.summary.variance_reduction[result.summary.estimator == "mle"] == 1).all()
    assert result.passed

    # This SURE is too high by 2, and so is the formula derived from it. SURE as a control would hide that.
    wrong = {"python": {"function": lambda x: x / 2, "divergence_function": lambda x: 6.0, "label": "half"}}
    result = run(estimators=[wrong], variance_reduction=True, checks=[{"risk": {"estimator": "half", "equals": 5.5}}])
    assert verdicts(result, "risk") == verdicts(result, "sure") == ["fail"]


def test_precision_is_met_the_same_way_for_any_jobs():
    study = {"n": [3, 100], "repetitions": None, "precision": {"relative_se": 0.004}}
    one, two = run(jobs=1, **study).summary, run(jobs=2, **study).summary
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert (one.risk_se <= 0.004 * one.risk).all()
    assert one.precision_met.all()
    assert one.repetitions.nunique() == 2


def test_max_repetitions_says_where_it_stopped():
    result = run(
        means=["zero"],
        estimators=[{"soft_threshold": {"threshold": 7}}],
        repetitions=None,
        precision={"se": 1, "max_repetitions": 5000},
    )
    assert (result.summary.repetitions[0], result.summary.precision_met[0]) == (5000, False)
    assert "max_repetitions stopped first" in repr(result)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"n": 2, "estimators": ["mle"]},
        {"n": 4, "estimators": [{"james_stein": {"toward": ["zero", "mean"]}}]},
        {"means": [{"decay": {"rate": 1, "norm": 3}}], "estimators": [{"james_stein": {"toward": ["mean", 1]}}]},
        {"priors": [{"normal": {"mean": 1}}], "noise": {"estimated": {"df": 5}}},
        {"estimators": ["soft_threshold", "tweedie"]},
        {"n": 70_000, "priors": ["laplace"], "estimators": ["oracle"]},
        {"estimators": [{"python": {"function": "rules.py:rule"}}]},
    ],
)
def test_replayed_repetitions_average_to_the_risk(write, monkeypatch, changes):
    monkeypatch.chdir(write("rules.py", "def rule(x, rng):\n    return x * rng.random()\n").parent)
    result = simstudy.run(config(repetitions=11, **changes), 1, "out")
    replays = [simstudy.replay("out", result.summary.scenario[0], k) for k in range(11)]
    for name, worst in result.manifest["worst"].items():
        assert np.mean([found.weight * found.losses[name] for found in replays]) == pytest.approx(
            row(result, name).risk, rel=1e-9
        )
        assert replays[worst["repetition"]].losses[name] == pytest.approx(worst["loss"])
    with pytest.raises(simstudy.InputError, match="0 to 10"):
        simstudy.replay("out", "0", 11)
