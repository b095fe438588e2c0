"""A user's model is seeded, swept, stored, replayed and guarded, and nothing is assumed of it."""

import math

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.engine import dispatch
from simstudy.models.joint import MODELS, JointModel
from tests.support import block, python, row, run, same, verdicts, within

MINE = """
import numpy as np

def draw(rng, n, low):
    variance = rng.uniform(low, 1, n)
    return {"mu": variance, "sigma": variance**0.5, "age": rng.normal(size=n)}

def rule(x, sigma, age):
    return {"estimate": x + age, "lower": x - 2 * sigma, "upper": x + 2 * sigma}

def loss(estimate, mu):
    return np.abs(estimate - mu).sum()

def inside(estimate, mu):
    return float(((estimate - mu) ** 2).sum() <= 15)
"""
STUDY = """
n: 10
repetitions: 600
models:
  - python: {function: mine.py:draw, label: linked, low: [0.1, 0.5]}
loss: {python: {function: mine.py:loss}}
estimators: [mle, sure_linear, {python: {function: mine.py:rule, label: mine}}]
measures: [coverage, {python: {function: mine.py:inside, label: ball}}]
"""


def normal(rng, n, rows=None):
    return {"mu": rng.normal(size=(rows, n) if rows else n)}


def unequal(rng, n, rows=None):
    mu = normal(rng, n, rows)["mu"]
    return {"mu": mu, "sigma": rng.uniform(1, 3, mu.shape), "hint": mu + rng.normal(size=mu.shape)}


def own_noise(rng, n):
    return {"mu": np.zeros(n), "x": rng.laplace(size=n)}


def own_counts(rng, n):
    mu = rng.gamma(2, 1, n)
    return {"mu": mu, "x": rng.poisson(mu)}


def proportions(rng, n):
    return {"mu": np.full(n, 0.3), "x": rng.binomial(50, 0.3, n) / 50}


@pytest.fixture
def study(write, no_figures):
    write("mine.py", MINE)
    return write("study.yaml", STUDY)


@pytest.mark.parametrize("form", [python, block])
def test_the_means_sds_and_covariates_are_drawn_together(form):
    rules = [
        "mle",
        python(lambda x, sigma, hint: (x / sigma**2 + hint) / (2 + sigma**-2), "one"),
        block(lambda x, sigma, hint: (x / sigma**2 + hint) / (2 + sigma**-2), "block"),
    ]
    result = run(models=[form(unequal)], estimators=rules, repetitions=2000)
    bayes = 10 * (0.5 - (math.atan(3 * math.sqrt(2)) - math.atan(math.sqrt(2))) / (4 * math.sqrt(2)))
    assert within(result, "risk", [130 / 3, bayes, bayes])
    assert result.summary.risk[1] == pytest.approx(result.summary.risk[2])
    assert result.summary[["theory", "df"]].isna().all(axis=None)


@pytest.mark.parametrize("form", [python, block])
def test_the_draws_do_not_depend_on_the_estimators_or_on_other_scenarios(form):
    alone = run(models=[form(unequal)], estimators=["mle"], repetitions=700)
    among = run(n=[5, 10], means=["zero"], models=[form(unequal)], estimators=["mle", lambda x: x], repetitions=700)
    assert among.summary.risk.iloc[-2] == pytest.approx(alone.summary.risk[0], rel=1e-13)
    assert (
        run(models=[form(unequal)], estimators=["mle"], repetitions=700, seed=1).summary.risk[0]
        != alone.summary.risk[0]
    )


@pytest.mark.parametrize(
    "rule",
    ["sure_linear", "soft_threshold", "fdr_threshold", "berger", "normal_prior", "point_normal", "james_stein_plus"],
)
@pytest.mark.parametrize("width", [1, 10])
def test_each_rule_is_applied_with_each_repetitions_own_sds(rule, width):
    def draw(rng, n):
        return {"mu": 3 * rng.normal(size=n), "sigma": rng.uniform(0.2, 3, width)}

    study = {"models": [draw], "repetitions": 100}
    estimators = [rule, python(lambda x, sigma: simstudy.estimator(rule)(x, sigma))]
    if rule == "james_stein_plus" and width > 1:
        with pytest.raises(simstudy.InputError, match="needs equal variances"):
            run(**study, estimators=estimators)
    else:
        ours, theirs = run(**study, estimators=estimators).summary.risk
        assert ours == pytest.approx(theirs)


def test_a_vector_of_equal_sds_stays_a_vector_and_suits_james_stein():
    def draw(rng, n):
        return normal(rng, n) | {"sigma": np.full(n, 2.0)}

    result = run(models=[draw], estimators=["james_stein", python(lambda x, sigma: x / (1 + sigma[-1] ** 2))])
    assert within(result, "risk", [4 * (10 - 8 * 0.8), 8])


def test_sure_is_given_where_the_study_draws_normal_noise_and_nowhere_else():
    rules = [{"soft_threshold": {"threshold": 1}}, "mle"]
    for draw in (normal, unequal):
        result = run(models=[block(draw)], estimators=rules, repetitions=1000)
        assert verdicts(result, "sure") == verdicts(result, "divergence") == ["pass", "pass"]

    for changes in ({"models": [own_noise]}, {"models": [normal], "noise": {"student_t": {"df": 9}}}):
        result = run(**changes, estimators=rules, repetitions=1000)
        assert result.summary[["sure", "theory"]].isna().all(axis=None)
    result = run(models=[own_noise], estimators=["mle"])
    assert within(result, "risk", 20)
    assert result.summary.df.isna().all()


def test_the_configs_sigma_and_noise_apply_unless_the_model_draws_its_own():
    assert within(run(models=[normal], sigma=4, observations=4, estimators=["mle"]), "risk", 40)
    assert within(run(models=[lambda rng, n: rng.gamma(3, 1, n)], noise="poisson", estimators=["mle"]), "risk", 30)

    def scaled(rng, n, sigma):
        return normal(rng, n) | {"sigma": 2 * sigma}

    assert within(run(models=[scaled], sigma=3, estimators=["mle"]), "risk", 360)


def test_counts_arrive_whole_and_with_no_sigma():
    def rule(x, sigma=None):
        assert sigma is None
        assert np.array_equal(x, np.floor(x))
        return x

    assert run(means=[{"constant": {"value": 0.7}}], noise="poisson", estimators=[rule], repetitions=300).passed
    assert run(models=[own_counts], estimators=["robbins", "clevenson_zidek"], repetitions=300).passed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimators": [lambda x, mu: mu]}, "never given the true means"),
        ({"estimators": [lambda x, age: x]}, "needs the parameter 'age'. .*only hint, rng, sigma"),
        ({"estimators": [python(lambda x, hint: x, hint=1)]}, "hint: the model gives this too"),
        ({"estimators": [lambda x, hint: x], "means": ["zero"]}, "'hint'.*in the scenario zero"),
        ({"estimators": ["robbins"]}, "needs counts"),
        ({"sigma": 2}, "the config's sigma would not be used"),
        ({"models": [own_counts], "estimators": ["npmle"]}, "draws counts, and gives none"),
        ({"models": [proportions], "estimators": ["james_stein"]}, "far from the default of 1"),
        ({"models": [lambda rng, n, rows: 0]}, "needs `vectorized: true`"),
        ({"models": ["mine.py:draw"]}, "python: {function: mine.py:draw}"),
        ({"models": [own_noise], "observations": 4}, "draws x itself, so the config's sigma"),
        ({"models": [own_noise], "estimators": ["berger"]}, "needs a known covariance"),
        ({"models": [lambda n: {"mu": np.ones(n), "covariance": np.eye(n)}]}, "Draw x too"),
        ({"noise": {"unequal": {"low": 1, "high": 2}}}, "sets that too"),
        ({"models": [lambda n: {"mu": np.ones(n), "x": np.ones(n)}], "noise": "poisson"}, "draws x itself"),
        ({"models": [block(lambda rng, n: 0)]}, "needs the parameter `rows`"),
        ({"models": [lambda rng, n, low: 0]}, "needs the parameter 'low'"),
        ({"models": [python(normal), python(unequal)]}, "two scenarios are named"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(changes, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(**{"models": [unequal], "estimators": ["mle"]} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimators": ["james_stein"]}, "needs normal noise"),
        ({"estimators": ["oracle"]}, "needs normal noise"),
        ({"estimators": ["npmle"]}, "needs normal noise"),
        ({"estimators": [{"shrink": {"factor": "1 - sigma/S"}}]}, "known sigma"),
        ({"estimators": [lambda x, sigma: x]}, "needs the parameter 'sigma'"),
        ({"sigma": 2}, "no `sigma`"),
        ({"means": [{"constant": {"value": -1}}]}, "counts need means from 0"),
        ({"priors": [{"uniform": {"low": -0.001, "high": 99}}]}, "counts need means from 0"),
        ({"priors": ["laplace"]}, "counts need means from 0"),
    ],
)
def test_what_counts_do_not_allow(changes, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(**{"noise": "poisson", "estimators": ["mle"]} | changes)


def sometimes(wrong):
    return python(lambda rng, n: wrong(n) if rng.random() < 0.05 else {"mu": np.zeros(n)})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sometimes(lambda n: 1 / 0), "ZeroDivisionError"),
        (sometimes(lambda n: {"mu": np.full(n, np.inf)}), "its mu is not finite"),
        (sometimes(lambda n: {"mu": np.zeros(n + 1)}), r"shape \(11,\) for mu"),
        (sometimes(lambda n: {"mu": np.zeros(n), "sigma": 2}), "in another repetition"),
        (python(lambda n: {"mu": np.zeros(n), "sigma": 0}), "sigma is not above 0"),
        (python(lambda n: {"mu": np.zeros(n), "age": np.nan}), "its age is not finite"),
        (python(lambda n: {"theta": np.zeros(n)}), "without 'mu'"),
        (python(lambda n: 1 / 0), "ZeroDivisionError"),
        (block(lambda rows: 1 / 0), "ZeroDivisionError"),
        (block(lambda rng, n, rows: {"mu": rng.normal(size=n)}), "share a random draw"),
        (block(lambda rng, n, rows: normal(rng, n, rows) | {"sigma": rng.uniform(1, 2, n)}), "share a random draw"),
        (block(lambda rng, n, rows: rng.gamma(2) * rng.normal(size=(rows, n))), "share a random draw"),
        (block(lambda rng, n, rows: (mu := rng.normal(size=(rows, n))) / np.linalg.norm(mu)), "depends on the others"),
        (block(lambda rng, n, rows: (mu := rng.normal(size=(rows, n))) - mu.mean()), "depends on the others"),
        (block(lambda n, rows: np.random.default_rng(1).normal(size=(rows, n))), "same values every time"),
        (python(lambda n: {"mu": np.zeros(n), "x": np.random.default_rng(1).normal(size=n)}), "same values every"),
        (python(lambda n: {"mu": np.zeros(n), "age": [1.0, np.nan]}), "its age is not finite"),
        (block(lambda rng, n, rows: np.where(rng.random((rows, n)) < 1e-3, np.nan, 0)), "its mu is not finite"),
    ],
)
def test_a_model_that_goes_wrong_fails_the_run_and_spares_other_scenarios(model, message):
    result = run(means=["zero"], models=[model], measures=["coordinate_risk", "rmse"], repetitions=600)
    assert result.status == 1
    assert result.problems.reason.str.contains(f"the model 'mine'.*{message}").tolist() == [True, True]
    assert result.summary.risk.isna().tolist() == [False, False, True, True]


def test_negative_means_for_counts_are_failures():
    result = run(models=[normal], noise="poisson", estimators=["mle"], repetitions=50)
    assert "needs means from 0" in result.problems.reason.item()
    result = run(models=[normal], loss="normalised", estimators=["mle"], repetitions=50)
    assert "the loss 'normalised' is not finite" in result.problems.reason.item()


def test_a_model_that_draws_from_np_random_is_not_repeatable():
    result = run(means=["zero"], models=[python(lambda n: np.random.normal(size=n))], repetitions=100)
    assert result.problems.reason.str.startswith("the model 'mine'").tolist() == [True, True]
    assert result.summary.risk.isna().tolist() == [False, False, True, True]


def test_a_rule_that_pools_the_rows_of_a_covariate_is_caught():
    result = run(models=[block(unequal)], estimators=[block(lambda x, hint: x * 0 + hint.mean(axis=0))])
    assert verdicts(result, "rows") == ["fail"]


def test_functions_get_their_own_copies_and_covariates_keep_their_types():
    def draw(rng, n):
        mu = rng.normal(size=n)
        return {"mu": mu, "group": np.arange(n) % 2, "name": "a", "ragged": np.ones(rng.integers(1, 4)), "same": mu}

    def spoils(x, group, name, ragged, same):
        assert (np.bincount(group).tolist(), name, ragged.sum() >= 1) == ([5, 5], "a", True)
        group[:] = ragged[:] = same[:] = 0
        return x

    result = run(models=[draw], estimators=[spoils, python(spoils), lambda x, same: same], repetitions=200)
    assert (result.passed, result.summary.risk[2]) == (True, 0)


def test_what_is_the_same_in_every_row_needs_no_rows():
    def draw(rng, n, rows):
        return {"mu": np.ones(n), "sigma": np.linspace(1, 2, n), "slopes": np.arange(3.0)}

    def rule(x, sigma, slopes):
        return x * slopes[1] * sigma[-1] / 2

    assert within(run(n=3, models=[block(draw)], estimators=[rule, "mle"]), "risk", 7.25)


def test_nothing_depends_on_the_units_that_a_model_draws_in():
    def draw(rng, n, rows, unit):
        return {key: unit * values for key, values in unequal(rng, n, rows).items()}

    summary = run(
        models=[block(draw, unit=[2.0**-20, 2.0**20])], estimators=["hard_threshold"], repetitions=500
    ).summary
    np.testing.assert_allclose(summary.risk_se / summary.unit**2, summary.risk_se[0] * 2.0**40)


def test_a_models_parameters_are_columns(tmp_path, no_figures):
    def draw(rng, n, df, size, flag, kind):
        return normal(rng, n)

    models = [python(draw, df=3, size=2, flag=True, kind=[1, "a"])]
    result = run(out=tmp_path, means=["zero"], models=models, estimators=["mle"], repetitions=10)
    assert result.summary.scenario[1] == "mine(df=3, size=2, flag=true, kind=1), n=10"
    assert result.summary.iloc[2][["family", "model_df", "size", "flag", "kind"]].tolist() == [
        "mine",
        3,
        2,
        "true",
        "a",
    ]
    same(result, simstudy.load(tmp_path))


def test_workers_and_the_store_give_the_same_bits(study, tmp_path, computed, monkeypatch):
    first = simstudy.run(study, jobs=1, out=tmp_path / "out")
    assert computed() == 1200
    same(first, simstudy.run(study, jobs=1, out=tmp_path / "out"))
    assert computed() == 0
    monkeypatch.setattr(dispatch, "WORTH_PROCESSES", 0)
    study.write_text(STUDY.replace("600", "3000"))
    elsewhere = simstudy.run(study, jobs=2)
    assert computed() < 6000
    same(elsewhere, simstudy.run(study, jobs=1, out=tmp_path / "out"))


@pytest.mark.parametrize("place", ["uniform(low, 1", "np.abs(estimate - mu", "<= 15"])
def test_stored_work_is_not_reused_once_a_model_loss_or_measure_gives_other_values(
    study, write, tmp_path, monkeypatch, place
):
    write("mine.py", "import os\n" + MINE.replace(place, f"{place} * float(os.environ['FACTOR'])"))
    monkeypatch.setenv("FACTOR", "1")
    before = simstudy.run(study, jobs=1, out=tmp_path / "out")
    monkeypatch.setenv("FACTOR", "0.9")
    after = simstudy.run(study, jobs=1, out=tmp_path / "out")
    same(after, simstudy.run(study, jobs=1))
    assert not after.summary.equals(before.summary)


def test_a_replay_shows_what_was_scored_or_nothing(study, write, tmp_path, monkeypatch):
    write("mine.py", "import os\n" + MINE.replace("low, 1,", "low, float(os.environ.get('TOP', 1)),"))
    result = simstudy.run(study, jobs=1, out=tmp_path / "out")
    worst = result.manifest["worst"]["mine"]
    found = simstudy.replay(tmp_path / "out", worst["scenario"], worst["repetition"])
    assert list(found.table) == ["mu", "x", "sigma", "age", "mle", "sure_linear", "mine", "mine lower", "mine upper"]
    assert found.losses["mine"] == worst["loss"] == pytest.approx((found.table.mine - found.table.mu).abs().sum())
    assert list(found.measures["mine"]) == ["coverage", "ball"]
    pd.testing.assert_series_equal(found.table.sigma**2, found.table.mu, check_names=False)
    monkeypatch.setenv("TOP", "2")
    with pytest.raises(simstudy.InputError, match="can no longer be made"):
        simstudy.replay(tmp_path / "out", "0", 0)


def test_a_repetition_that_could_not_be_drawn_is_replayed_as_such(study, write, tmp_path):
    write("mine.py", MINE.replace('"mu": variance', '"mu": variance if variance[0] < 0.99 else None'))
    failure = simstudy.run(study, jobs=1, out=tmp_path / "out").manifest["failures"][0]
    found = simstudy.replay(tmp_path / "out", failure["scenario"], failure["repetition"])
    assert (found.failures["mle"], found.table.empty) == (failure["message"], True)


def test_a_new_model_is_one_class_and_one_row(monkeypatch):
    class Linked(JointModel):
        key = "linked"
        scale: float = 1.0

        def draw(self, rng, n, rows):
            variances = self.scale * rng.uniform(size=(rows, n))
            return {"mu": variances, "sigma": np.sqrt(variances)}

    monkeypatch.setitem(MODELS, Linked.key, Linked)
    result = run(models=[{"linked": {"scale": [2, "0.4*n"]}}], estimators=["mle"])
    assert within(result, "risk", [10, 20])


def test_james_steins_pole_is_sampled_under_a_model_with_the_studys_noise():
    found = row(run(n=3, models=[block(normal)], repetitions=20_000), "james_stein")
    assert abs(found.risk - 2.5) < 4 * found.risk_se < 0.1


@pytest.mark.parametrize(
    "shaped",
    [
        lambda mu: mu - mu.mean(axis=1, keepdims=True),
        lambda mu: 5 * mu / np.linalg.norm(mu, axis=1, keepdims=True),
        lambda mu: np.sort(mu, axis=1),
        lambda mu: 3.0 * (mu > 3),
        lambda mu: np.ones_like(mu) / 3,
    ],
)
@pytest.mark.parametrize("n", [1, 3, 50])
def test_models_that_treat_each_row_apart_are_not_accused(shaped, n):
    model = block(lambda rng, n, rows: shaped(rng.normal(size=(rows, n))))
    assert run(n=n, models=[model], estimators=["mle"], repetitions=100).passed


def test_a_functions_parameter_may_be_a_formula_in_n():
    def draw(rng, n, count, kind):
        assert kind == "two-sided"
        return np.repeat([3.0, 0.0], [count, n - count])

    models = [python(draw, count="0.1*n", kind="two-sided")]
    rules = [block(lambda x, factor: x * factor, factor="n - n")]
    measures = [block(lambda mu, scale: mu.sum(axis=1) / scale, "mean", scale="n*1")]
    summary = run(n=[10, 30], models=models, estimators=rules, measures=measures, repetitions=100).summary
    assert summary[["count", "risk", "mean"]].to_numpy() == pytest.approx(np.array([[1, 9, 0.3], [3, 27, 0.3]]))


def test_slips_are_pointed_out_before_the_run(caplog):
    def misnamed(rng, n):
        return {"mu": np.zeros(n), "sd": 3.0}

    def broken(n):
        return 1 / 0

    run(n=[5, 10], models=[misnamed, broken], repetitions=10)
    assert caplog.text.count("Nothing reads 'sd'") == 1
    assert f"division by zero (test_users_models.py, line {broken.__code__.co_firstlineno + 1})" in caplog.text


def test_pandas_objects_where_users_put_them():
    def draw(n, table):
        return pd.DataFrame({"mu": table.first_guess, "sigma": 2.0})

    def rule(x):
        return pd.DataFrame({"estimate": x, "lower": x - 1, "upper": x + 1})

    models = [python(draw, table=pd.DataFrame({"first_guess": np.arange(10.0), "other": 0.0}))]
    loss = {"weighted": {"file": pd.Series(np.full(10, 0.5))}}
    result = run(models=models, estimators=[rule], loss=loss, measures=["interval_width"], repetitions=200)
    assert within(result, "risk", [20])
    assert result.summary.interval_width[0] == pytest.approx(2)
