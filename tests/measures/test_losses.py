"""What `loss` changes, and what it must leave out."""

import math

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy.measures import LOSSES
from simstudy.measures.base import Loss
from tests.support import block, claim, dominates, hard, python, reasons, row, run, run_plain, same, verdicts, within

RULES = ["mle", "james_stein_plus", "soft_threshold"]
WEIGHTS = np.arange(1.0, 11)
BY_HAND = {
    "absolute": ("absolute", lambda estimate, mu: np.abs(estimate - mu).sum(axis=-1)),
    "normalised": ("normalised", lambda estimate, mu: ((estimate - mu) ** 2 / mu).sum(axis=-1)),
    "weighted": ({"weighted": {"weights": WEIGHTS}}, lambda estimate, mu: (estimate - mu) ** 2 @ WEIGHTS),
    "squared": ("squared", lambda estimate, mu: ((estimate - mu) ** 2).sum(axis=-1)),
}


@pytest.mark.parametrize("form", [python, block])
@pytest.mark.parametrize("name", BY_HAND)
def test_a_built_in_loss_equals_the_same_by_hand(name, form):
    built_in, function = BY_HAND[name]
    study = {"n": 10, "priors": [{"uniform": {"low": 1, "high": 3}}], "estimators": RULES, "repetitions": 600}
    ours = run_plain(**study, loss=built_in).summary
    theirs = run_plain(**study, loss=form(function)).summary
    for column in ("risk", "risk_se", "gain", "df"):
        np.testing.assert_allclose(theirs[column], ours[column], atol=1e-9)
    np.testing.assert_allclose(theirs.risk + theirs.gain, theirs.risk[0])
    assert theirs[["theory", "sure"]].isna().all(axis=None)


def test_no_squared_theory_or_sure_is_shown_under_another_loss():
    result = run(loss="absolute", estimators=[*RULES, "james_stein"], variance_reduction=True)
    assert result.summary.theory.notna().tolist() == [True, False, False, False]
    assert result.summary.sure.isna().all()
    assert set(result.checks.check) == {"theory", "divergence"}
    assert "absolute" in result.plot().axes[0].get_xlabel()
    assert "The loss is total absolute error" in repr(result)


def test_the_gain_is_from_the_mle_even_if_that_is_not_listed():
    alone = run(loss="absolute", estimators=["soft_threshold"])
    assert alone.summary.gain[0] == row(run(loss="absolute", estimators=RULES), "soft_threshold").gain


def test_dominance_follows_the_loss():
    study = {"means": [{"sparse": {"count": 1, "value": 3}}], "checks": dominates("james_stein")}
    first_counts_most = {"weighted": {"weights": [100] + [1] * 9}}
    assert verdicts(run(**study), "dominates") == ["pass"]
    assert verdicts(run(**study, loss=first_counts_most), "dominates") == ["fail"]
    by_hand = block(lambda estimate, mu: (estimate - mu)[:, 0] ** 2)
    assert verdicts(run(**study, loss=by_hand), "dominates") == ["fail"]


def test_precision_follows_the_loss():
    summary = run(sigma=100, loss="absolute", repetitions=None, precision={"se": 2}).summary
    assert (summary.precision_met.all(), summary.risk_se.max() <= 2, summary.repetitions[0] < 20_000) == (True,) * 3


def test_coordinates_follow_the_loss_and_the_bias_does_not():
    study = {"measures": ["coordinate_risk", "squared_bias", "variance"], "estimators": [{"linear": {"factor": 0.5}}]}
    absolute = run(**study, loss="absolute")
    assert absolute.coordinates.risk.sum() == pytest.approx(absolute.summary.risk[0])
    assert absolute.coordinates.theory[0] == pytest.approx(stats.foldnorm(2 / math.sqrt(10), scale=0.5).mean())
    columns = ["squared_bias", "squared_bias_se", "estimate_variance"]
    assert absolute.summary[columns].equals(run(**study).summary[columns])


def test_the_oracle_under_absolute_loss_is_the_posterior_median():
    study = {"priors": [{"discrete": {"points": [-1, 1]}}], "estimators": ["oracle"], "loss": "absolute"}
    assert within(run(**study), "risk", 10 * 2 * stats.norm.cdf(-1))


def test_an_absolute_loss_has_a_standard_error_where_a_squared_one_has_none():
    study = {"noise": {"student_t": {"df": 3.5}}, "estimators": ["mle"], "repetitions": 20_000}
    expected = 10 * math.sqrt(1.5 / 3.5) * 2 * stats.t(3.5).expect(lambda t: t, lb=0)
    for loss in ("absolute", block(BY_HAND["absolute"][1])):
        assert within(run(**study, loss=loss), "risk", expected)
    for loss in ("squared", block(BY_HAND["squared"][1])):
        assert "infinite variance" in reasons(run(**study, loss=loss))[0]
    assert run(**study, loss=block(lambda estimate, mu: ((estimate - mu) ** 4).sum(axis=1))).summary.risk[0] == math.inf


def test_a_heavy_tail_of_the_loss_itself_is_seen():
    result = run(estimators=["mle"], loss=block(lambda estimate, mu: np.abs(estimate - mu)[:, 0] ** -0.8))
    assert "heavy tail" in reasons(result)[0]


def test_a_users_loss_allows_for_events_that_were_never_drawn():
    study = {"means": ["zero"], "estimators": [block(hard(4.5))], "repetitions": 1000}
    exact = simstudy.exact_risk(simstudy.HardThreshold(threshold=4.5), np.zeros(10))
    result = run(**study, loss=block(BY_HAND["squared"][1], "by hand"), checks=claim("mine", 10 * exact))
    assert (result.summary.risk[0], verdicts(result, "risk")) == (0, ["inconclusive"])


def test_a_loss_may_score_intervals():
    def interval_score(lower, upper, mu):
        return (upper - lower).sum(axis=1)

    rule = block(lambda x: {"estimate": x, "lower": x - 1, "upper": x + 2})
    result = run(estimators=[rule, block(lambda x: x, "bare")], loss=block(interval_score))
    assert result.summary.risk[0] == pytest.approx(30)
    assert result.summary.gain.isna().all()
    assert "needs intervals" in result.problems.reason.item()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss": "normalised", "means": ["zero"]}, "loss.normalised: .*above 0"),
        ({"loss": "normalised", "priors": ["normal"]}, "above 0"),
        ({"loss": "normalised", "priors": [{"uniform": {"low": 0, "high": 4}}]}, "away from 0"),
        ({"noise": {"covariance": {"file": np.eye(10) + 1}}, "estimators": ["oracle"]}, "not under a `covariance`"),
        ({"loss": {"weighted": {"weights": [1, 2]}}}, "2 weights, but n is 10"),
        ({"loss": {"weighted": {"weights": [-1] * 10}}}, "must not be negative"),
        ({"loss": ["absolute", "squared"]}, "one loss"),
        ({"loss": "absolut"}, "Did you mean 'absolute'"),
        ({"loss": "absolute", "measures": ["optimism"]}, "needs the squared loss"),
        ({"loss": lambda estimate: 0, "measures": ["coordinate_risk"]}, "sum over the coordinates"),
        ({"loss": lambda estimate: 0, "estimators": ["oracle"]}, "oracle is known only under"),
        ({"loss": lambda estimate, truth: 0}, "needs the parameter 'truth'. .*estimate, lower, mu"),
        ({"loss": lambda: 0}, "must name some of"),
        ({"loss": lambda lower: 0}, "estimators.mle: the loss needs intervals"),
        ({"loss": {"weighted": {"weights": [0] + [1] * 9}}, "estimators": ["berger"]}, "all above 0"),
    ],
)
def test_what_cannot_be_done_is_refused(changes, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(**changes)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (python(lambda estimate: math.nan if estimate[0] > 2 else 1.0), "is not finite"),
        (python(lambda estimate: 1 / int(estimate[0] < 2)), "ZeroDivisionError"),
        (python(lambda estimate: estimate), r"shape \(10,\), where one number was due"),
        (python(lambda estimate: None), "not real numbers"),
        (block(lambda estimate: estimate.sum()), "where shape"),
        (block(lambda estimate, mu: np.abs(estimate - mu).sum(axis=1) / estimate.std()), "mixes its rows"),
    ],
)
def test_a_loss_that_goes_wrong_fails_the_run(loss, message):
    result = run(loss=loss, repetitions=300)
    assert result.status == 1
    assert result.problems.reason.str.contains(f"the loss 'mine'.*{message}").tolist() == [True, True]
    assert result.summary.risk.isna().all()


def test_a_loss_cannot_change_what_others_see():
    def spoils(estimate, mu, x):
        loss = np.abs(estimate - mu).sum(axis=1)
        estimate[:] = mu[:] = x[:] = 0
        return loss

    study = {"estimators": RULES, "measures": ["selected_bias"]}
    np.testing.assert_allclose(
        *(run(**study, loss=loss).summary[["risk", "selected_bias"]] for loss in ("absolute", block(spoils)))
    )


def test_results_under_two_losses_are_never_called_the_same(tmp_path, no_figures):
    first = run(out=tmp_path, loss="absolute", measures=["rmse"])
    same(first, simstudy.load(tmp_path))
    assert simstudy.compare(tmp_path, run(loss="absolute", measures=["rmse"], seed=1)).status == 0
    assert simstudy.compare(first, run(measures=["rmse"])).status == 1
    ones = {"weighted": {"weights": np.ones(10)}}
    assert simstudy.compare(run(loss=ones), run()).obstacles == ["their losses are not the same"]


def test_a_new_loss_is_one_class_and_one_row(monkeypatch):
    class Quartic(Loss):
        key = "quartic"

        def terms(self, scored):
            return scored.errors**4

    monkeypatch.setitem(LOSSES, Quartic.key, Quartic)
    assert within(run(loss="quartic", estimators=["mle"]), "risk", 30)


def test_the_oracle_of_fixed_means_follows_the_weights():
    weights = {"weighted": {"weights": [1] * 5 + [100] * 5}}
    rules = ["oracle", {"linear": {"factor": 0}}, {"soft_threshold": {"threshold": 2}}]
    summary = run(means=[{"sparse": {"count": 5, "value": 3}}], loss=weights, estimators=rules).summary
    assert summary.risk.idxmin() == 0


def test_the_mles_gain_is_exactly_zero_under_any_loss():
    assert run(loss=block(BY_HAND["absolute"][1])).summary.loc[0, ["gain", "gain_se"]].tolist() == [0, 0]
