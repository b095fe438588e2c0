"""Measures with parameters, a user's own, intervals, and the check `measure`."""

import math

import numpy as np
import pytest
from scipy import stats

import simstudy
from tests.support import block, measure, python, reasons, row, run, same, verdicts, within

PRIOR = [{"normal": {"variance": 3}}]


def two_sigmas(x, sigma):
    return {"estimate": x, "lower": x - 2 * sigma, "upper": x + 2 * sigma}


def first_error(estimate, mu):
    return (estimate - mu)[..., 0]


def test_rmse_is_the_mean_of_the_roots_and_keeps_the_fast_sampler():
    result = run(sigma=2, estimators=["mle"], measures=["rmse"])
    assert within(result, "rmse", 2 * stats.chi(10).mean() / math.sqrt(10))
    assert next(iter(result.manifest["scenarios"].values()))["method"] == "two-variable"


@pytest.mark.parametrize("form", [python, block])
def test_a_rule_may_return_intervals(form):
    result = run(
        sigma=3, estimators=[form(two_sigmas), form(lambda x: x, "bare")], measures=["coverage", "interval_width"]
    )
    found = row(result, "mine")
    assert abs(found.coverage - (2 * stats.norm.cdf(2) - 1)) < 4 * found.coverage_se
    assert (found.interval_width, found.interval_width_se) == (pytest.approx(12), 0)
    assert math.isnan(row(result, "bare").coverage)
    assert result.passed


def test_a_subclass_may_return_intervals():
    class Wide(simstudy.Estimator):
        def fit(self, x, sigma):
            return simstudy.Fit(x, lower=x - sigma, upper=x + sigma)

    assert within(run(estimators=[Wide()], measures=["coverage"]), "coverage", 2 * stats.norm.cdf(1) - 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: {"estimate": x, "lower": x + 1, "upper": x}, "lower end above"),
        (lambda x: {"estimate": x, "lower": x - np.inf, "upper": x}, "not finite"),
        (lambda x: {"estimate": x, "lower": x}, "returned the keys"),
        (lambda x: {"estimate": x, "lower": x[1:], "upper": x}, "shape .* for lower"),
        (lambda x: two_sigmas(x, 1) if x[0] > 0 else x, "missing"),
    ],
)
def test_wrong_intervals_fail_the_run(function, message):
    result = run(estimators=[python(function)], repetitions=100)
    assert result.problems.reason.str.contains(message).tolist() == [True]


@pytest.mark.parametrize("rule", ["oracle", "normal_prior", "point_normal"])
def test_a_posteriors_intervals_have_the_level_that_coverage_asks_for(rule):
    def by_hand(lower, upper, mu):
        return np.mean((lower <= mu) & (mu <= upper), axis=1)

    measures = [{"coverage": {"level": "1 - 400/n"}}, "interval_width", block(by_hand)]
    found = run(n=2000, priors=PRIOR, estimators=[rule], measures=measures, repetitions=40).summary.iloc[0]
    assert found.coverage == pytest.approx(0.8, abs=0.02)
    assert found.interval_width == pytest.approx(2 * stats.norm.ppf(0.9) * math.sqrt(0.75), rel=0.02)
    assert found.mine == pytest.approx(found.coverage)


def test_the_names_of_columns():
    measures = [
        first_error,
        {"coverage": {"level": [0.5, 0.9]}},
        {"selected_bias": {"top": 2}},
        {"selected_bias": {"top": "n/2"}},
        {"rmse": {"label": "root"}},
        "variance",
        "variance",
    ]
    checks = [measure("coverage", "oracle", equals="level"), measure("ROOT", "oracle", at_most=1)]
    result = run(priors=PRIOR, estimators=["oracle"], measures=measures, checks=checks, repetitions=1000)
    biases = ["selected_bias(top=2)", "selected_bias(top=n/2)"]
    coverages = ["coverage(level=0.5)", "coverage(level=0.9)"]
    assert list(result.measures) == ["estimate_variance", "root", *biases, *coverages, "first_error"]
    assert result.checks.measure[result.checks.requested].tolist() == [*coverages, "root"]
    result.assert_passed()


def test_tied_counts_share_the_last_place():
    def ramp(x):
        return np.arange(4.0) + 0 * x

    study = {"n": 4, "means": ["zero"], "noise": "poisson", "estimators": [block(ramp)]}
    assert run(**study, measures=["selected_bias"], repetitions=10).summary.selected_bias[0] == 1.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"measures": [python(first_error, "risk")]}, "already has a column 'risk'"),
        ({"measures": [python(first_error, "norm")]}, "already has a column 'norm'"),
        ({"measures": ["rmse", python(first_error, "rmse_se")]}, "already has a column 'rmse_se'"),
        ({"measures": [python(first_error), python(lambda x: 0)]}, "two measures are named 'mine'"),
        ({"measures": [{"selected_bias": {"top": 11}}]}, "top: cannot be more than n"),
        ({"measures": [python(first_error, mu=3)]}, "mu: the study gives"),
        ({"measures": [{"coverage": {"level": [0.5, 0.9]}}, "interval_width"]}, "needs a `level`"),
        (
            {
                "estimators": [python(lambda x, cut: x, cut=3)],
                "measures": [python(lambda x, cut: 0, cut=1)],
                "checks": [measure("mine", "mine", equals="cut")],
            },
            "write estimator_cut or measure_cut",
        ),
        ({"checks": [measure("rmse", "mle", equals=1)]}, "must be listed under `measures`"),
        ({"measures": ["coverage"], "checks": [measure("coverage", "mle", equals=1)]}, "mle has no coverage"),
        ({"measures": ["rmse"], "checks": [measure("rmse", "mle")]}, "needs either"),
        ({"measures": ["rmse"], "checks": [measure("rmse", "mle", equals=1, at_most=2)]}, "needs either"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(**changes)


@pytest.mark.parametrize(
    ("claimed", "verdict"),
    [
        ({"equals": 0}, ["pass"]),
        ({"equals": 0.1}, ["fail"]),
        ({"equals": 0.1, "se": 0.05}, ["pass"]),
        ({"at_least": 0, "at_most": 0}, ["pass", "pass"]),
        ({"at_least": 0.1, "at_most": 0.1}, ["fail", "pass"]),
        ({"at_least": -0.1, "at_most": "-1/n"}, ["pass", "fail"]),
        ({"at_least": 0.1, "expect": "fail"}, ["pass"]),
    ],
)
@pytest.mark.parametrize("sigma", [1, 1e-6])
def test_the_check_holds_a_measure_to_a_value_or_a_bound(claimed, verdict, sigma):
    def in_sigmas(estimate, mu, sigma):
        return first_error(estimate, mu) / sigma

    result = run(sigma=sigma, measures=[block(in_sigmas)], checks=[measure("mine", "mle", **claimed)])
    assert verdicts(result, "measure") == verdict


@pytest.mark.parametrize(("name", "value"), [("squared_bias", 1), ("variance", 2.5), ("risk", 3.5), ("gain", 6.5)])
def test_other_figures_can_be_checked_too(name, value):
    checks = [measure(name, "linear", equals=value), measure(name, "linear", equals=1.3 * value)]
    result = run(estimators=[{"linear": {"factor": 0.5}}], measures=["squared_bias", "variance"], checks=checks)
    assert verdicts(result, "measure") == ["pass", "fail"]


@pytest.mark.parametrize("chance", [0.0, 3e-4, 2e-3])
def test_an_event_that_is_seen_seldom_or_never(chance):
    def is_near(estimate, mu):
        return first_error(estimate, mu) < min(stats.norm.isf(chance), 9)

    claims = [{"at_least": 0.9}, {"at_most": 0.9}, {"equals": 1 - chance}, {"at_least": 1 - chance}]
    for seed in range(6):
        checks = [measure("mine", "mle", **claimed) for claimed in claims]
        result = run(estimators=["mle"], measures=[block(is_near)], checks=checks, seed=seed)
        found = verdicts(result, "measure")
        assert (found[:2], "fail" in found[2:]) == (["pass", "fail"], False)
        assert within(result, "mine", 1 - chance) or (result.summary.mine[0] == 1 and reasons(result, "mine"))


def test_a_bound_that_just_holds_fails_as_often_as_alpha_allows():
    study = {"estimators": ["mle"], "loss": block(lambda x: x[:, 0]), "measures": [block(first_error)], "alpha": 0.4}
    checks = [measure("mine", "mle", at_least=0)]
    found = [verdicts(run(**study, checks=checks, repetitions=1000, seed=seed), "measure")[0] for seed in range(60)]
    assert 4 <= found.count("fail") <= 21  # it shares alpha with one automatic check, so 12 are expected


def test_a_measure_that_fails_leaves_the_other_figures():
    result = run(measures=["rmse", python(lambda estimate: math.log(estimate[0] + 1))], repetitions=200)
    assert (result.status, result.problems.measure.tolist()) == (1, ["mine", "mine"])
    assert result.problems.reason.str.contains("the measure 'mine' .* failed: ValueError").all()
    assert result.summary[["mine", "rmse", "risk"]].isna().all().tolist() == [True, False, False]
    assert "the measure 'mine'" in result.manifest["failures"][0]["message"]


def test_a_measure_that_draws_from_np_random_is_not_repeatable():
    result = run(measures=[block(lambda x: np.random.random(len(x)))], repetitions=200)
    assert set(result.problems.check) == {"repeatable"}
    assert result.problems.reason.str.startswith("the measure 'mine'").all()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_compare_judges_a_measure_in_its_own_units(unit):
    def study(shift, seed):
        return run(measures=[block(lambda estimate, mu: unit * (first_error(estimate, mu) + shift))], seed=seed)

    assert simstudy.compare(study(0, 0), study(0, 1)).status == 0
    table = simstudy.compare(study(0, 0), study(0.2, 1)).table
    assert set(table.quantity[table.verdict == "fail"]) == {"mine"}


def test_a_label_stays_text_in_files_figures_and_pages(tmp_path):
    labels = ["=1+1", "../$x^$ <b>", "dominance"]
    result = run(out=tmp_path, measures=[block(first_error, label) for label in labels], repetitions=200)
    same(result, simstudy.load(tmp_path))
    assert ",'=1+1," in (tmp_path / "summary.csv").read_text()
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert len(list(tmp_path.rglob("*.png"))) == len(list(tmp_path.glob("figures/*.png"))) == 5


@pytest.mark.parametrize(
    ("function", "value"),
    [(lambda estimate: estimate[:, 0] != 0, 0.99989), (lambda x, mu: np.abs(x - mu)[:, 0] > 3.9, 9.62e-5)],
)
def test_a_measure_that_never_varied_does_not_fail_a_true_value(function, value):
    checks = [measure("mine", "hard_threshold", equals=claimed) for claimed in (value, 0.5)]
    study = {"means": [{"constant": {"value": 5.7}}], "estimators": [{"hard_threshold": {"threshold": 2}}]}
    result = run(**study, measures=[block(function)], checks=checks, repetitions=300)
    assert (result.summary.mine[0] in (0, 1), verdicts(result, "measure")) == (True, ["inconclusive", "fail"])


def test_a_width_is_constant_only_if_it_is_so_wherever_it_is_tried():
    def halved(x, jump):
        reach = 1 + jump * (x[:, :1] > 7)
        return {"estimate": x / 2, "lower": x / 2 - reach, "upper": x / 2 + reach}

    summary = run(estimators=[block(halved, jump=[0, 100])], measures=["interval_width"], repetitions=200).summary
    assert summary.interval_width_se.tolist() == pytest.approx([0, math.nan], nan_ok=True)


def test_one_exception_among_many_does_not_hide_a_gross_error():
    def is_near(estimate, mu):
        return first_error(estimate, mu) < 3.5

    checks = [measure("mine", "mle", at_most=0.95)]
    results = [run(estimators=["mle"], measures=[block(is_near)], checks=checks, seed=seed) for seed in range(8)]
    assert 3999 / 4000 in [pytest.approx(result.summary.mine[0], abs=1e-9) for result in results]
    assert [verdicts(result, "measure") for result in results] == [["fail"]] * 8


def test_one_large_mean_adds_little_to_the_rmse_of_many():
    prior = {"student_t": {"df": 5, "null_share": 0.8}}
    result = run(n=1000, priors=[prior], estimators=["james_stein"], measures=["rmse"], repetitions=300)
    assert result.summary.rmse_se[0] < 0.005
