"""Known answers for other losses, a general covariance, other centres, and counts."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

import simstudy
from tests.support import block, dominates, measure, row, run, verdicts, within

N = 6
ROOT = np.random.default_rng(1).standard_normal((N, N))
SIGMA = ROOT @ ROOT.T / N + 0.3 * np.eye(N)
Q = np.array([1, 2, 0.5, 4, 1, 3.0])
MU = np.array([1, -2, 0, 0.5, 3, 1.0])
CORRELATED = {"n": None, "means": [{"vector": {"values": MU}}], "noise": {"covariance": {"file": SIGMA}}}
WEIGHTED = {"weighted": {"weights": Q}}
DESIGN = np.column_stack([np.ones(12), np.arange(12.0), np.arange(12.0) ** 2, 2 * np.arange(12.0)])  # of rank 3


def counts(values, **more):
    return run(n=None, means=[{"vector": {"values": values}}], noise="poisson", **more)


def test_the_mle_under_absolute_loss():
    result = run(sigma=3, loss="absolute", estimators=["mle"])
    assert result.summary.theory[0] == pytest.approx(30 * math.sqrt(2 / math.pi))
    assert result.summary.risk_se[0] == pytest.approx(3 * math.sqrt(10 * (1 - 2 / math.pi) / 4000), rel=0.05)
    assert verdicts(result, "theory") == ["pass"]


def test_the_mle_under_weights_and_a_covariance():
    result = run(**CORRELATED, loss=WEIGHTED, sigma=2, estimators=["mle"], repetitions=50_000)
    weighted = np.diag(Q) @ (4 * SIGMA)
    assert result.summary.theory[0] == pytest.approx(np.trace(weighted))
    assert result.summary.risk_se[0] == pytest.approx(math.sqrt(2 * np.trace(weighted @ weighted) / 50_000), rel=0.03)
    assert verdicts(result, "theory") == ["pass"]


@pytest.mark.parametrize(("share", "is_minimax"), [(0.5, True), (1.0, True), (1.02, False)])
def test_bocks_rule_is_minimax_just_up_to_his_bound(share, is_minimax):
    variances = np.array([3, 2, 2, 2, 1.5, 1.5])
    constant = share * 2 * (variances.sum() / 3 - 2)
    rule = simstudy.Bock(constant=constant)
    means = [norm * axis for norm in np.geomspace(0.1, 300, 25) for axis in np.eye(N)[[0, -1]]]
    worst = max(simstudy.exact_risk(rule, mu, covariance=np.diag(variances)) for mu in means)
    assert (worst <= variances.sum()) == is_minimax


def test_bocks_rule_against_numpy(rng):
    x = rng.multivariate_normal(MU, SIGMA, 200_000)
    estimates = x * (1 - 3 / np.sum(x * np.linalg.solve(SIGMA, x.T).T, axis=1, keepdims=True))
    losses = (estimates - MU) ** 2 @ Q
    exact = simstudy.exact_risk(simstudy.Bock(constant=3), MU, covariance=SIGMA, weights=Q)
    assert abs(losses.mean() - exact) < 4 * losses.std() / math.sqrt(len(x))
    np.testing.assert_allclose(simstudy.Bock(constant=3)(x[:5], covariance=SIGMA), estimates[:5])


def test_bergers_rule_against_numpy(rng):
    x = rng.multivariate_normal(MU, SIGMA, 200_000)
    pull = np.linalg.solve(SIGMA, x.T).T / Q
    t = np.sum(pull * pull * Q, axis=1)
    np.testing.assert_allclose(simstudy.Berger()(x[:5], covariance=SIGMA, weights=Q), (x - 4 * pull / t[:, None])[:5])
    result = run(**CORRELATED, loss=WEIGHTED, estimators=["berger"], checks=dominates("berger"), repetitions=50_000)
    saving = np.trace(np.diag(Q) @ SIGMA) - result.summary.theory[0]
    assert abs(saving - 16 * np.mean(1 / t)) < 4 * 16 * np.std(1 / t) / math.sqrt(len(x))
    assert set(result.checks.verdict) == {"pass"}


@pytest.mark.parametrize("n", [3, 10, 2000])
def test_bergers_rule_is_james_steins_under_the_identity(n, rng):
    x = rng.standard_normal(n)
    np.testing.assert_allclose(simstudy.Berger()(x, 2), simstudy.JamesStein()(x, 2))
    assert simstudy.exact_risk(simstudy.Berger(), x, 2) == pytest.approx(
        simstudy.exact_risk(simstudy.JamesStein(), x, 2)
    )


@pytest.mark.parametrize("rule", [simstudy.Berger(), simstudy.Bock(constant=2)])
def test_sure_under_a_covariance_has_the_trace_of_it_times_the_jacobian(rule):
    def estimate(x):
        return rule(x, covariance=SIGMA)

    jacobian = optimize.approx_fprime(MU, estimate, 1e-7)
    expected = np.sum((estimate(MU) - MU) ** 2) + 2 * np.trace(SIGMA @ jacobian) - np.trace(SIGMA)
    assert rule.sure(MU, covariance=SIGMA) == pytest.approx(expected, abs=1e-4)
    assert verdicts(run(**CORRELATED, estimators=[rule], repetitions=50_000), "sure") == ["pass"]


def test_a_rule_that_does_not_know_the_covariance_has_no_sure_under_it():
    assert run(**CORRELATED, estimators=["soft_threshold"]).summary.sure.isna().all()
    with pytest.raises(simstudy.InputError, match="no SURE under a covariance"):
        simstudy.SoftThreshold().sure(MU, covariance=SIGMA)


@pytest.mark.parametrize(
    ("noise", "matrix"),
    [
        ({"covariance": {"file": SIGMA}}, SIGMA),
        ({"ar1": {"rho": -0.5}}, (-0.5) ** np.abs(np.subtract.outer(range(N), range(N)))),
        ({"equicorrelated": {"rho": 0.3}}, 0.3 + 0.7 * np.eye(N)),
        ({"unequal": {"low": 1, "high": 6}}, np.diag(np.arange(1.0, 7) ** 2)),
    ],
)
def test_a_function_is_given_the_covariance_that_the_noise_has(noise, matrix):
    def rule(x, covariance):
        np.testing.assert_allclose(covariance, 4 * matrix, atol=1e-12)
        covariance[:] = 0
        return x

    def whitened(x, mu, covariance):
        return np.sum((x - mu) * np.linalg.solve(covariance, (x - mu).T).T, axis=1)

    result = run(n=N, sigma=2, noise=noise, estimators=[block(rule)], measures=[block(whitened, "chi")])
    assert within(result, "chi", N)
    assert result.summary.chi_se[0] == pytest.approx(math.sqrt(2 * N / 4000), rel=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0\n0,1\n0,0\n", "square"),
        ("1,0.5\n0.4,1\n", "row 1, column 2 differs"),
        ("1,1\n1,1\n", "not positive definite"),
        ("1,2\n2,1\n", "not positive definite"),
        ("1,0\n0,0\n", "row 2 is not above 0"),
        ("1,0\n0,1\n", "2 rows, but n is 10"),
    ],
)
def test_a_file_that_is_no_covariance(write, text, message):
    with pytest.raises(simstudy.InputError, match=f"noise.covariance.file: .*{message}"):
        run(noise={"covariance": {"file": str(write("c.csv", f"a,b\n{text}"))}})


def test_james_stein_toward_a_design(rng):
    mu = rng.standard_normal(12) + DESIGN @ [1, 2, 3, 0]
    residual = mu - DESIGN @ np.linalg.lstsq(DESIGN, mu)[0]
    rule = simstudy.JamesStein(toward={"design": DESIGN})
    np.testing.assert_allclose(rule(mu), mu - 7 * residual / (residual @ residual))
    inverse = stats.ncx2(9, residual @ residual).expect(lambda s: 1 / s)
    result = run(n=None, means=[{"vector": {"values": mu}}], estimators=[rule], repetitions=20_000)
    assert result.summary.theory[0] == pytest.approx(3 + 9 - 49 * inverse)
    assert result.checks.verdict.tolist() == ["pass"] * 3


@pytest.mark.parametrize("toward", [{"values": [5, -1, 2]}, {"design": [[1, 0], [1, 1], [1, 3], [1, 4], [1, 9]]}])
def test_the_pole_of_another_centre_is_sampled(toward):
    mu = toward.get("values", [1, 2, 4, 5, 10])
    rules = [{"james_stein": {"toward": toward}}]
    result = run(n=None, means=[{"vector": {"values": mu}}], estimators=rules, repetitions=50_000)
    assert result.summary.theory[0] == pytest.approx(len(mu) - 1)
    assert within(result, "risk", len(mu) - 1)
    assert result.summary.risk_se[0] < 0.02


def test_a_centre_from_a_file_is_relative_to_the_config_and_counts_in_the_store(write, no_figures, tmp_path):
    study = write("in/c.yaml", "n: 3\nmeans: [zero]\nestimators: [{james_stein_plus: {toward: {file: v.csv}}}]")
    risks = []
    for text in ("guess\n0\n0\n0\n", "guess\n0\n0\n9\n"):
        write("in/v.csv", text)
        summary = simstudy.run(study, out=tmp_path / "out").summary
        risks.append(summary.risk[0])
    assert summary.estimator[0] == "james_stein_plus(toward=v.csv)"
    assert risks == pytest.approx([1.6, 2.99], abs=0.1)


@pytest.mark.parametrize(
    ("toward", "message"),
    [
        ({"values": [1, 2]}, "toward: it has 2 values, but n is 10"),
        ({"design": np.eye(10)}, "leaves nothing"),
        ({"design": np.eye(10)[:, :8]}, "needs 3 directions"),
        ({"values": [1], "file": "a.csv"}, "needs one of"),
        ({"valuse": [1]}, "Did you mean 'values'"),
    ],
)
def test_a_centre_that_does_not_fit(toward, message):
    with pytest.raises(simstudy.InputError, match=message):
        run(estimators=[{"james_stein": {"toward": toward}}])


@pytest.mark.parametrize("toward", ["zero", 1.5, "mean", {"design": DESIGN}])
@pytest.mark.parametrize("spread", [0.0, 1.0, 30.0])
def test_the_normal_prior_has_the_greatest_marginal_likelihood(toward, spread, rng):
    columns = DESIGN[:, :3] if isinstance(toward, dict) else np.ones((12, int(toward == "mean")))
    offset = toward if isinstance(toward, float) else 0.0
    for sds in (np.full(12, 1.3), *np.exp(rng.standard_normal((5, 12)))):
        x = np.hypot(spread, sds) * rng.standard_normal(12)

        def fitted(variance, sds=sds, x=x):
            scale = np.hypot(math.sqrt(variance), sds)
            centre = offset + columns @ np.linalg.lstsq(columns / scale[:, None], (x - offset) / scale)[0]
            return -stats.norm.logpdf(x, centre, scale).sum(), x - (x - centre) * (sds / scale) ** 2

        grid = np.append(0, np.geomspace(1e-4, 1e5, 60))
        best = int(np.argmin([fitted(variance)[0] for variance in grid]))
        bounds = grid[max(best - 1, 0)], grid[best + 1]
        found = optimize.minimize_scalar(lambda v: fitted(v)[0], bounds=bounds, options={"xatol": 1e-10})
        np.testing.assert_allclose(simstudy.NormalPrior(toward=toward)(x, sds), fitted(found.x)[1], atol=2e-5)


def test_the_mle_of_counts_under_the_normalised_loss_has_risk_n():
    fixed = counts([0.3, 2, 50], loss="normalised", estimators=["mle"])
    drawn = run(
        n=3, priors=[{"uniform": {"low": 1, "high": 4}}], noise="poisson", loss="normalised", estimators=["mle"]
    )
    for result in (fixed, drawn):
        assert result.summary.theory[0] == pytest.approx(3)
        assert verdicts(result, "theory") == ["pass"]
        assert result.summary[["sure", "df"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("n", "mu", "risk"), [(2, 1, 1.419169104), (10, 0.5, 3.6525594953), (10, 2, 7.0379173433), (50, 5, 41.9203373549)]
)
def test_the_rule_of_clevenson_and_zidek(n, mu, risk):
    result = counts([mu] * n, loss="normalised", estimators=["clevenson_zidek"], checks=dominates("clevenson_zidek"))
    assert result.summary.theory[0] == pytest.approx(risk, rel=1e-9)
    assert result.checks.verdict.tolist() == ["pass", "pass"]


@pytest.mark.parametrize(("loss", "weights"), [("squared", 1), ("normalised", 1 / np.array([0.4, 3]))])
def test_its_risk_at_unequal_means_is_a_sum_over_all_counts(loss, weights):
    mu = np.array([0.4, 3])
    x = np.array(list(product(range(40), repeat=2)))
    errors = x * (x.sum(axis=1) / (x.sum(axis=1) + 1))[:, None] - mu
    expected = stats.poisson.pmf(x, mu).prod(axis=1) @ np.sum(weights * errors**2, axis=1)
    assert counts(mu, loss=loss, estimators=["clevenson_zidek"]).summary.theory[0] == pytest.approx(expected)


@pytest.mark.parametrize("far", [3, 10**6])
def test_robbins_rule_by_hand(far):
    x = [[0, 0, 1, 2, 2, 2, far], [1, 1, 0, 0, 0, 0, 5]]
    at_two = 1 if far == 3 else 0
    np.testing.assert_allclose(simstudy.Robbins()(x), [[0.5, 0.5, 6, *[at_two] * 3, 0], [0, 0, *[0.5] * 4, 0]])
    with pytest.raises(simstudy.InputError, match="must be counts"):
        simstudy.Robbins()([1.5, 2])


def test_robbins_rule_tends_to_the_posterior_mean_and_is_erratic_at_the_largest_counts(rng):
    x = rng.poisson(rng.gamma(3, 1, 10**6))
    errors = simstudy.Robbins()(x) - (x + 3) / 2
    assert np.abs(errors[x < 8]).max() < 0.06
    assert errors[x.argmax()] == -(x.max() + 3) / 2


def test_a_posterior_mean_is_immune_to_selection_and_x_is_not():
    result = run(n=50, priors=[{"normal": {"variance": 3}}], estimators=["oracle", "mle"], measures=["selected_bias"])
    assert within(result, "selected_bias", [0, 2.249074 / 2])  # the largest of 50 normals, times sigma^2 / sd(x)
    assert verdicts(result, "selected_bias") == ["pass"]
    fixed = run(n=50, means=[{"sparse": {"count": 5, "value": 3}}], estimators=["oracle"], measures=["selected_bias"])
    assert verdicts(fixed, "selected_bias") == []


@pytest.mark.parametrize("n", [4, 10])
def test_a_recentred_ball_covers_more_often(n):
    def inside(estimate, mu):
        return np.sum((estimate - mu) ** 2, axis=1) <= stats.chi2.ppf(0.9, n)

    checks = [measure("ball", "mle", equals=0.9), measure("ball", "james_stein_plus", at_most=0.9, expect="fail")]
    rules = ["mle", "james_stein_plus"]
    run(n=n, estimators=rules, measures=[block(inside, "ball")], checks=checks, repetitions=20_000).assert_passed()


def example_1(rng, n, rows):
    return {"mu": rng.normal(size=(rows, n)), "sigma": np.sqrt(rng.uniform(0.1, 1, (rows, n)))}


def example_4(rng, n, rows):
    variance = 1 / rng.chisquare(10, (rows, n))
    return {"mu": variance, "sigma": np.sqrt(variance)}


@pytest.mark.parametrize(("draw", "risk", "se"), [(example_1, 0.3350, 0.0005), (example_4, 0.00521, 0.00003)])
def test_the_examples_of_xie_kou_and_brown(draw, risk, se):
    result = run(n=2000, models=[block(draw)], estimators=[{"sure_linear": {"toward": "mean"}}], repetitions=200)
    found = row(result, "sure_linear(toward=mean)")
    assert abs(found.risk / 2000 - risk) < 4 * math.hypot(se, found.risk_se / 2000)
    with pytest.raises(simstudy.InputError, match="oracle needs the true prior, and a model states none"):
        run(models=[block(draw)], estimators=["oracle"])


@pytest.mark.parametrize("n", [3, 20, 40])
@pytest.mark.parametrize("estimators", [["james_stein_plus"], ["soft_threshold", "berger"]])
def test_a_covariance_that_is_a_multiple_of_the_identity_is_plain_noise(n, estimators):
    result = run(n=n, noise={"covariance": {"file": 9 * np.eye(n)}}, estimators=estimators)
    assert result.summary.theory.tolist() == pytest.approx(run(n=n, sigma=3, estimators=estimators).summary.theory)
    assert set(result.checks.verdict) <= {"pass", "inconclusive"} and verdicts(result, "theory")[0] == "pass"


def test_sure_tunes_toward_a_design_under_unequal_variances(rng):
    sds = np.geomspace(0.5, 3, 12)
    x = 2 * sds * rng.standard_normal(12)
    hat = DESIGN @ np.linalg.pinv(DESIGN)

    def estimate(variance):
        return x - sds**2 / (sds**2 + variance) * (x - hat @ x)

    def sure(variance):
        slopes = 1 - sds**2 / (sds**2 + variance) * (1 - np.diag(hat))
        return np.sum((estimate(variance) - x) ** 2 + 2 * sds**2 * slopes)

    best = min(np.geomspace(1e-3, 1e3, 20_001), key=sure)
    np.testing.assert_allclose(simstudy.SureLinear(toward={"design": DESIGN})(x, sds), estimate(best), atol=3e-3)


def test_counts_that_are_never_drawn_do_not_fail_the_right_risk():
    result = counts([1e-6, 1e-6], loss="normalised", estimators=["mle"], repetitions=1000)
    assert (result.summary.risk[0] < 1e-5, verdicts(result, "theory")) == (True, ["inconclusive"])


def test_weights_average_out_under_a_prior_and_not_at_fixed_means():
    result = run(n=N, priors=["normal"], means=CORRELATED["means"], loss=WEIGHTED, estimators=["james_stein_plus"])
    assert result.summary.theory.notna().tolist() == [False, True]
    assert verdicts(result, "theory") == ["pass"]
