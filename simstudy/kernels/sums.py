"""The sums over coordinates from which a block is scored.

`mu` has one row, or one for each repetition; `z` is the noise, x - mu. If `interleaved`, a row of z holds eight
repetitions, one in each lane, and mu repeats each of its values eight times.
A rule's scores are four rows, as in `formulas`.
"""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels import formulas
from simstudy.kernels.jit import inline, kernel
from simstudy.kernels.linear import put_sums
from simstudy.kernels.simd import WIDTH, fma, load, store, total, totals, vector


@kernel
def split_means(mu: Array, direction: Array, out: Array) -> None:
    """Write each mu as out[0] times the unit diagonal plus out[1] times a unit `direction` at right angles to it."""
    n = mu.shape[1]
    for row in range(mu.shape[0]):
        first = mu[row, 0]  # taken off before the mean is, so that a constant vector leaves exactly nothing
        excess, square = vector(0.0), vector(0.0)
        for i in range(0, n, WIDTH):
            excess = excess + (load(mu, row, i, first) - first)
        mean = total(excess) / n
        for i in range(0, n, WIDTH):
            store(direction, row, i, load(mu, row, i, first) - first - mean)
            centred = load(direction, row, i, 0.0)
            square = fma(centred, centred, square)
        length = math.sqrt(total(square))
        scale = 1 / length if length > 0 else 0.0
        for i in range(0, n, WIDTH):
            store(direction, row, i, load(direction, row, i, 0.0) * scale)
        out[0, row], out[1, row] = (first + mean) * math.sqrt(n), length


@kernel
def split_noise(z: Array, direction: Array, interleaved: bool, out: Array) -> None:
    """The noise along the unit diagonal, along `direction`, its squared length at right angles to both, and |z|^2."""
    unit = 1 / math.sqrt(z.shape[1] // WIDTH if interleaved else z.shape[1])
    for row in range(z.shape[0]):
        plain, along, square = vector(0.0), vector(0.0), vector(0.0)
        for i in range(0, z.shape[1], WIDTH):
            noise = load(z, row, i, 0.0)
            plain = plain + noise
            along = fma(noise, load(direction, 0, i, 0.0), along)
            square = fma(noise, noise, square)
        put_sums(out, row, interleaved, plain * unit, along, square, square)
    _take_off_plane(out)


@kernel
def split_both(mu: Array, z: Array, means: Array, noise: Array) -> None:
    """Write what `split_means` and `split_noise` would, in one pass, for means that may differ from row to row."""
    n = z.shape[1]
    for row in range(z.shape[0]):
        own = min(row, mu.shape[0] - 1)
        first = mu[own, 0]  # taken off, so that a constant vector leaves exactly nothing
        of_means, of_noise, mixed = vector(0.0), vector(0.0), vector(0.0)
        mean_squares, noise_squares = vector(0.0), vector(0.0)
        for i in range(0, n, WIDTH):
            mean = load(mu, own, i, first) - first
            value = load(z, row, i, 0.0)
            of_means = of_means + mean
            of_noise = of_noise + value
            mixed = fma(mean, value, mixed)
            mean_squares = fma(mean, mean, mean_squares)
            noise_squares = fma(value, value, noise_squares)
        means[0, row], means[1, row], noise[0, row], noise[1, row] = totals(of_means, mean_squares, of_noise, mixed)
        noise[2, row] = first
        noise[3, row] = total(noise_squares)
    _centre_sums(n, means, noise)
    _take_off_plane(noise)


@inline
def _centre_sums(n: int, means: Array, noise: Array) -> None:
    """Turn the sums of `split_both` into lengths along the two directions.

    With d for mu less its first value, `means` comes holding the sums of d and d^2. `noise` comes holding those of z
    and d z, that first value, and the sum of z^2.
    """
    root = math.sqrt(n)
    for row in range(means.shape[1]):
        excess = means[0, row] / n
        length = math.sqrt(max(means[1, row] - excess * means[0, row], 0.0))
        mixed = noise[1, row] - excess * noise[0, row]
        means[0, row] = (noise[2, row] + excess) * root
        means[1, row] = length
        noise[0, row] /= root
        noise[1, row] = mixed / length if length > 0 else 0.0
        noise[2, row] = noise[3, row]


@inline
def _take_off_plane(noise: Array) -> None:
    """Take the squares of the first two rows off the third."""
    first, second, rest = noise[0], noise[1], noise[2]
    for row in range(rest.size):
        rest[row] = max(rest[row] - first[row] * first[row] - second[row] * second[row], 0.0)


@kernel
def deinterleave(lanes: Array, out: Array) -> None:
    """From rows that each hold eight repetitions, a coordinate at a time, to a row for each repetition."""
    for row in range(out.shape[0]):
        source, target = lanes[row // WIDTH][row % WIDTH :], out[row]
        for i in range(target.size):
            target[i] = source[WIDTH * i]


@kernel
def squared_lengths(z: Array, out: Array) -> None:
    for row in range(z.shape[0]):
        square = vector(0.0)
        for i in range(0, z.shape[1], WIDTH):
            noise = load(z, row, i, 0.0)
            square = fma(noise, noise, square)
        out[row] = total(square)


@kernel
def plane_products(means: Array, noise: Array, out: Array) -> None:
    """mu . z, from what `split_means` and `split_noise` give."""
    varies = means.shape[1] > 1
    fixed = means[0, 0], means[1, 0]
    for row in range(out.size):
        along_diagonal = (means[0, row] if varies else fixed[0]) * noise[0, row]
        out[row] = along_diagonal + (means[1, row] if varies else fixed[1]) * noise[1, row]


@kernel
def score_estimates(mu: Array, z: Array, estimate: Array, out: Array) -> None:
    """The loss, covariance and residual of estimates that were written out."""
    last = mu.shape[0] - 1
    for row in range(z.shape[0]):
        sums = vector(0.0), vector(0.0), vector(0.0)
        for i in range(0, z.shape[1], WIDTH):
            mean = load(mu, min(row, last), i, 0.0)
            sums = formulas.add_estimate_scores(sums, mean, load(z, row, i, 0.0), load(estimate, row, i, 0.0))
        out[0, row], out[1, row], out[2, row], _ = totals(sums[0], sums[1], sums[2], sums[2])


@kernel
def observe(mu: Array, z: Array, out: Array) -> None:
    """out = mu + z. NumPy's broadcasting is slow on short rows."""
    last = mu.shape[0] - 1
    for row in range(z.shape[0]):
        for i in range(0, z.shape[1], WIDTH):
            store(out, row, i, load(mu, min(row, last), i, 0.0) + load(z, row, i, 0.0))


@kernel
def squared_distances(means: Array, noise: Array, centre: float, shrunk: float, precision: float, out: Array) -> None:
    """S: the squared distance of x from a point `centre` along the diagonal (`shrunk` = 1), or from the diagonal (0).

    `means` and `noise` are as `split_means` and `split_noise` give them; `means` has one column, or one a repetition.
    """
    varies = means.shape[1] > 1
    fixed = means[0, 0], means[1, 0]
    for row in range(out.size):
        mu1 = (means[0, row] if varies else fixed[0]) - centre
        mu2 = means[1, row] if varies else fixed[1]
        out[row] = formulas.squared_distance(mu1, mu2, noise[0, row], noise[1, row], noise[2, row], shrunk) * precision


@kernel
def capped(s: Array, constant: float, cap: float, offset: float, wants_decay: bool) -> Array:
    """Give the g of `formulas.capped` at each S, or else -S g'(S)."""
    out = np.empty(s.size)
    for row in range(s.size):
        g, decay = formulas.capped(s[row], constant, cap, offset)
        out[row] = decay if wants_decay else g
    return out


@kernel
def score_spherical(means: Array, noise: Array, centre: float, shrunk: float, shrinkage: Array, out: Array) -> None:
    """The loss, covariance and residual of x - g (x - centre). No term cancels, however far mu is from the centre."""
    varies = means.shape[1] > 1
    fixed = means[0, 0], means[1, 0]
    for row in range(shrinkage.size):
        mu1 = (means[0, row] if varies else fixed[0]) - centre
        mu2 = means[1, row] if varies else fixed[1]
        scores = formulas.spherical_scores(
            mu1, mu2, noise[0, row], noise[1, row], noise[2, row], shrunk, shrinkage[row]
        )
        out[0, row], out[1, row], out[2, row] = scores


@kernel
def complete_plane(noise: Array) -> None:
    """The last row of `split_noise`, from the others."""
    out = noise[3]
    for row in range(out.size):
        out[row] = noise[0, row] * noise[0, row] + noise[1, row] * noise[1, row] + noise[2, row]


@kernel
def spherical_divergence(shrinkage: Array, decay: Array, n: int, dimension: int, out: Array) -> None:
    """The divergence of a rule that takes g(S) off in `dimension` of its n directions; `decay` is -S g'(S)."""
    for row in range(out.size):
        out[row] = formulas.spherical_divergence(shrinkage[row], decay[row], n, dimension)


@kernel
def unbiased_risk(residual: Array, divergence: Array, variance: float, n: int) -> None:
    """Turn |estimate - x|^2 into Stein's unbiased risk estimate, and the divergence into the covariance that it
    estimates, both in place. `variance` is the mean of the variances."""
    for row in range(residual.size):
        residual[row], divergence[row] = formulas.unbiased_risk(residual[row], divergence[row], variance, n)


@kernel
def correlate(root: Array, z: Array) -> None:
    """Replace each row of z by root times it, for a lower triangular root. BLAS's bits would depend on the rows."""
    n = z.shape[1]
    for row in range(0, z.shape[0], 4):
        second, third, fourth = min(row + 1, z.shape[0] - 1), min(row + 2, z.shape[0] - 1), min(row + 3, z.shape[0] - 1)
        for i in range(n - 1, -1, -1):  # from the last, which no earlier coordinate needs
            a, b, c, d = vector(0.0), vector(0.0), vector(0.0), vector(0.0)
            for k in range(0, i + 1, WIDTH):
                weights = load(root, i, k, 0.0)
                a, b = fma(weights, load(z, row, k, 0.0), a), fma(weights, load(z, second, k, 0.0), b)
                c, d = fma(weights, load(z, third, k, 0.0), c), fma(weights, load(z, fourth, k, 0.0), d)
            z[row, i], z[second, i], z[third, i], z[fourth, i] = total(a), total(b), total(c), total(d)
