import numpy as np
import pytest
from scipy import integrate, stats

import simstudy
from simstudy.streams import Stream

PRIORS = [
    (simstudy.Normal(mean=1, variance=4), 0, stats.norm(1, 2)),
    (simstudy.SpikeSlab(null_share=0.7, variance=9), 0.7, stats.norm(0, 3)),
    (simstudy.Laplace(scale=2, null_share=0.6), 0.6, stats.laplace(scale=2)),
    (simstudy.Laplace(scale=0.02), 0, stats.laplace(scale=0.02)),
    (simstudy.StudentT(df=3, scale=2), 0, stats.t(3, scale=2)),
    (simstudy.Uniform(low=-1, high=50), 0, stats.uniform(-1, 51)),
]
pytestmark = pytest.mark.parametrize(("prior", "null", "slab"), PRIORS, ids=[repr(case[0]) for case in PRIORS])


@pytest.mark.parametrize(("x", "se"), [(0.4, 1), (-3, 0.7), (7, 2)])
def test_against_direct_integration(prior, null, slab, x, se):
    def mass(power=0, low=-25.0, high=25.0):
        low = max(low, slab.support()[0])
        points = [point for point in (-0.5, 0, 0.5) if low < point < high]
        found = integrate.quad(
            lambda m: m**power * slab.pdf(m) * stats.norm.pdf(x, m, se), low, high, points=points, epsabs=0, limit=200
        )
        return (1 - null) * found[0]

    atom, posterior = null * stats.norm.pdf(x, 0, se), prior.posterior([x], se)
    total = atom + mass()
    assert posterior.log_marginal[0] == pytest.approx(np.log(total), rel=1e-8)
    assert posterior.mean[0] == pytest.approx(mass(1) / total, rel=1e-7)
    assert posterior.variance[0] == pytest.approx(mass(2) / total - (mass(1) / total) ** 2, rel=1e-6)
    assert posterior.local_fdr[0] == pytest.approx(atom / total, abs=1e-9)
    lumps = 0.05 if isinstance(prior, simstudy.Uniform) else 1e-7  # a uniform is held as atoms a tenth of an se apart
    assert posterior.sides(0.01)[2, 0] == pytest.approx(mass(low=0.01) / total, abs=lumps)
    assert posterior.false_sign_rate[0] == pytest.approx((atom + min(mass(high=0.0), mass(low=0.0))) / total, abs=lumps)
    for p in (0.025, 0.5, 0.975):
        below, at, _ = posterior.sides(posterior.quantile(p))[:, 0]
        assert below - 1e-8 <= p <= below + at + 1e-8


def test_no_noise_and_no_information(prior, null, slab):
    posterior = prior.posterior([2.5, 0.7], [0, np.inf])
    assert posterior.mean == pytest.approx([2.5, (1 - null) * slab.mean()], abs=1e-9)
    assert posterior.sd == pytest.approx([0, np.sqrt((1 - null) * slab.var())], rel=1e-5)
    assert posterior.local_fdr == pytest.approx([0, null])
    assert posterior.quantile(0.99)[0] == 2.5


def test_samples_follow_the_prior(prior, null, slab):
    values = prior.sample(Stream(4, 0), np.empty((1000, 100))).ravel()
    assert abs(np.mean(values == 0) - null) < 4.5 * 0.5 / np.sqrt(values.size)
    assert stats.kstest(values[values != 0], slab.cdf).pvalue > 1e-4
