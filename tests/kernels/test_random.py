import mpmath
import numba
import numpy as np
import pytest
import randomgen
from scipy import stats

from simstudy.kernels import elementary, random
from simstudy.streams import Stream

GENERATORS = random.GENERATORS


def independent_bits(key, block, purpose, lane, count):
    """The same construction from randomgen's Philox, and xoshiro256++ as its authors state it."""
    state = []
    for half in (0, 1):
        counter = 2 * lane + half | purpose << 32 | block << 64
        philox = randomgen.Philox(key=key, counter=(counter - 1) % 2**128, number=4, width=32)
        words = [int(word) for word in philox.random_raw(4)]
        state += [words[0] | words[1] << 32, words[2] | words[3] << 32]
    xoshiro = randomgen.Xoshiro256(0)  # the ** variant: the same states, with another output function
    xoshiro.state = xoshiro.state | {"s": np.array(state, np.uint64)}
    for _ in range(count):
        s0, _, _, s3 = map(int, xoshiro.state["s"])
        total = (s0 + s3) % 2**64
        yield ((total << 23 | total >> 41) + s0) % 2**64
        xoshiro.random_raw()


@pytest.mark.parametrize(("key", "block", "lane"), [(0, 0, 0), (2**62 + 12345, 7, 1), (99, 2**35 + 3, 127)])
def test_normals_match_independent_bits_and_an_exact_transform(key, block, lane):
    ours = Stream(key, block).normal(np.empty((20, 2, GENERATORS)))[:, :, lane]
    bits = list(independent_bits(key, block, 1, lane, 40))
    with mpmath.workdps(40):
        for pair, first, second in zip(ours, bits[::2], bits[1::2], strict=True):
            radius = mpmath.sqrt(-2 * mpmath.log((first + mpmath.mpf(0.5)) / 2**64)) * (-1) ** (second >> 63)
            angle = (mpmath.mpf(second % 2**52) / 2**52 - 0.5) * mpmath.pi / 2
            exact = [float(radius * mpmath.cos(angle)), float(radius * mpmath.sin(angle))]
            assert pair == pytest.approx(exact[::-1] if second >> 62 & 1 else exact, rel=2e-14)


@pytest.mark.parametrize(
    ("function", "exact", "points"),
    [
        (elementary.log, mpmath.log, np.r_[np.geomspace(2.0**-65, 1e9, 500), 1 + np.linspace(-1e-9, 1e-9, 20)]),
        (elementary.exp, mpmath.exp, np.linspace(-299, 700, 500)),
        (elementary.sine_cosine, lambda x: (mpmath.sin(x), mpmath.cos(x)), np.linspace(-np.pi / 4, np.pi / 4, 500)),
    ],
)
def test_polynomials_are_good_to_a_few_units_in_the_last_place(function, exact, points):
    call = numba.njit(lambda x: function(x))
    np.testing.assert_allclose([call(x) for x in points], np.array([exact(x) for x in points], float), rtol=6e-16)


def test_the_normals_tail():
    z, call = np.linspace(0, 24, 700), numba.njit(lambda z: elementary.normal_tail(z))
    exact = np.array([(mpmath.ncdf(-value), mpmath.npdf(value)) for value in z], float)
    assert (3e-16 * (6 + z * z) > np.abs(np.array([call(value) for value in z]) / exact - 1).T).all()


def test_moments_and_tails():
    """Each within 4.5 standard errors."""
    z = Stream(1, 0).normal(np.empty(2 * 10**7))
    square = z * z
    for power, mean, variance in ((z, 0, 1), (square, 1, 2), (z * square, 0, 15), (square * square, 3, 96)):
        assert abs(power.mean() - mean) < 4.5 * np.sqrt(variance / z.size)
    for t in (1, 3, 4, 4.5):
        expected = z.size * stats.norm.sf(t)
        assert max(abs((z > t).sum() - expected), abs((z < -t).sum() - expected)) < 4.5 * np.sqrt(expected)
    assert stats.kstest(z[: 10**6], "norm").pvalue > 1e-4


@pytest.mark.parametrize("power", [1, 2])
def test_lanes_blocks_seeds_and_purposes_are_uncorrelated(power):
    """The largest of the 32,640 correlations between lanes is within 5.5 standard errors, and the others within 4.5."""
    lanes = Stream(5, 0).normal(np.empty((8000, 2 * GENERATORS))) ** power
    assert np.abs(np.triu(np.corrcoef(lanes.T), 1)).max() < 5.5 / np.sqrt(8000)
    streams = [Stream(key, block, purpose) for key in (0, 1) for block in (0, 1, 2**32) for purpose in (0, 1)]
    draws = np.array([stream.normal(np.empty(10**5)) for stream in streams]) ** power
    assert np.abs(np.triu(np.corrcoef(draws), 1)).max() < 4.5 / np.sqrt(10**5)
    assert abs(np.corrcoef(lanes[1:].ravel(), lanes[:-1].ravel())[0, 1]) < 4.5 / np.sqrt(lanes.size)


@pytest.mark.parametrize("df", [1, 1.5, 2, 3, 98, 10**7])
def test_chi_squares(df):
    assert stats.kstest(Stream(3, 0).chi_square(np.empty(10**6), df), stats.chi2(df).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("method", "more"), [("normal", ()), ("uniform", ()), ("chi_square", (1,)), ("chi_square", (5,))]
)
def test_the_first_values_do_not_depend_on_how_many_are_drawn(method, more):
    short, long = (getattr(Stream(8, 1), method)(np.empty(size), *more) for size in (301, 2000))
    assert np.array_equal(short, long[:301])
