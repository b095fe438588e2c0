"""A subclass or a new noise gets no fast path and no theory until it claims them."""

from typing import ClassVar

import numpy as np
import pytest

import simstudy
from simstudy.models.noise import AR1, Noise, NormalNoise
from simstudy.theory.model import INDEPENDENT_NORMAL
from tests.support import row, run, verdicts


class Threes(simstudy.Normal):
    def sample(self, stream, out):
        out[:] = 3.0
        return out


def doubled(self, stream, sds, out):
    stream.normal(out, 2 * sds[0])


def test_a_subclass_of_a_prior_is_drawn_from_and_has_no_theory():
    summary = run(priors=[Threes(), "normal"], estimators=[{"linear": {"factor": 0}}, "james_stein"]).summary
    assert summary.family.tolist() == ["Threes", "Threes", "normal", "normal"]
    assert summary.risk[0] == pytest.approx(90)
    assert summary.theory.notna().tolist() == [False, False, True, True]


def test_the_oracle_refuses_a_prior_that_is_not_described():
    with pytest.raises(simstudy.InputError, match="described = True"):
        run(priors=[Threes()], estimators=["oracle"])


def test_a_prior_that_claims_its_components_gets_their_theory_and_not_its_parents():
    class DescribedThrees(Threes):
        described: ClassVar[bool] = True

        def components(self, se=1.0):
            return simstudy.Discrete(points=[3]).components()

    result = run(priors=[DescribedThrees()], estimators=["james_stein"])
    assert result.summary.theory[0] == pytest.approx(simstudy.exact_risk(simstudy.JamesStein(), [3] * 10))
    assert verdicts(result, "theory") == ["pass"]


@pytest.mark.parametrize(("parent", "parameters"), [(Noise, {}), (NormalNoise, {}), (AR1, {"rho": 0})])
def test_a_new_noise_is_drawn_from_and_has_no_theory_or_sure(parent, parameters):
    class Wide(parent):
        draw = doubled

    result = run(noise=[Wide(**parameters)], measures=["coordinate_risk"])
    assert row(result, "mle").risk == pytest.approx(40, rel=0.03)
    assert result.summary[["theory", "sure"]].isna().all(axis=None)
    assert result.coordinates.theory.isna().all()
    assert result.checks.empty
    assert row(run(noise=[Wide(**parameters)]), "mle").risk == pytest.approx(40, rel=0.03)


def test_a_noise_that_states_its_facts_gets_theory():
    class Plain(Noise):
        @property
        def facts(self):
            return INDEPENDENT_NORMAL

    assert verdicts(run(noise=[Plain()]), "theory") == ["pass", "pass"]


def test_a_fit_from_a_mixin_is_the_one_that_is_scored():
    class Sevens:
        def fit(self, x, sigma):
            return simstudy.Fit(0 * x + 7)

    class Threshold(Sevens, simstudy.SoftThreshold):
        pass

    class Stein(Sevens, simstudy.JamesStein):
        pass

    class Tuned(Sevens, simstudy.SureSoft):
        pass

    class Fitted(Sevens, simstudy.NPMLE):
        pass

    rules = [Threshold(), Stein(), Tuned(), Fitted()]
    for measures in ([], ["optimism", "coverage"]):
        summary = run(means=["zero"], estimators=rules, measures=measures, repetitions=50).summary
        assert summary.risk.tolist() == pytest.approx([490] * 4)
        assert summary.theory.isna().all()


def test_a_subclass_of_the_mle_shrinks_as_it_says():
    class Half(simstudy.MLE):
        def shrinkage(self, s, n):
            return 0.5

    result = run(estimators=[Half()])
    assert result.summary.theory[0] == pytest.approx(3.5)
    assert set(result.checks.verdict) == {"pass"}
    with pytest.raises(simstudy.InputError, match="equal variances"):
        Half()(np.ones(3), sigma=[1, 2, 3])


def test_the_oracles_intervals_use_the_true_sigma():
    result = run(priors=["normal"], noise={"estimated": {"df": 3}}, estimators=["oracle"], measures=["coverage"])
    assert row(result, "oracle").coverage == pytest.approx(0.95, abs=0.005)
