"""Random numbers: 128 lanes of xoshiro256++ seeded by Philox4x32-10, and the Box-Muller transform.

A stream is named by (key, block, purpose). Its first values do not depend on how many are drawn.
"""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy.arrays import Array
from simstudy.kernels.elementary import log, sine_cosine
from simstudy.kernels.jit import helper, inline, kernel
from simstudy.kernels.simd import WIDTH, fma, from_bits, if_above, load, store, to_bits, vector

GENERATORS = 128  # a constant, so that LLVM can prove that lanes do not overlap
U = np.uint64
Bits = NDArray[np.uint64]
_LOW, _SIGN = U(2**32 - 1), U(2**63)


@inline
def _philox(c0: U, c1: U, c2: U, c3: U, key: U) -> tuple[U, U]:
    k0, k1 = key & _LOW, key >> U(32)
    for _ in range(10):
        first, second = U(0xD2511F53) * c0, U(0xCD9E8D57) * c2
        c0, c1, c2, c3 = (second >> U(32)) ^ c1 ^ k0, second & _LOW, (first >> U(32)) ^ c3 ^ k1, first & _LOW
        k0, k1 = (k0 + U(0x9E3779B9)) & _LOW, (k1 + U(0xBB67AE85)) & _LOW
    return c0 | c1 << U(32), c2 | c3 << U(32)


@kernel
def seed(key: int, block: int, purpose: int) -> Bits:
    """The state of a stream: word w of lane i is at w * GENERATORS + i."""
    spare = np.empty(4 * GENERATORS + 8, np.uint64)
    state = spare[-np.int64(spare.ctypes.data) % 64 // 8 :][: 4 * GENERATORS]  # on a cache line's boundary
    for half in range(2):
        for lane in range(GENERATORS):
            words = _philox(U(2 * lane + half), U(purpose), U(block) & _LOW, U(block) >> U(32), U(key))
            state[2 * half * GENERATORS + lane], state[(2 * half + 1) * GENERATORS + lane] = words
    return state


@inline
def _rotate(x: U, k: int) -> U:
    return (x << U(k)) | (x >> U(64 - k))


@inline
def _next(state: Bits, lane: int) -> U:
    s0, s1, s2, s3 = state[lane], state[GENERATORS + lane], state[2 * GENERATORS + lane], state[3 * GENERATORS + lane]
    state[lane], state[GENERATORS + lane] = s0 ^ s3 ^ s1, s1 ^ s2 ^ s0
    state[2 * GENERATORS + lane], state[3 * GENERATORS + lane] = s2 ^ s0 ^ (s1 << U(17)), _rotate(s3 ^ s1, 45)
    return _rotate(s0 + s3, 23) + s0


@inline
def _uniform(bits: U) -> float:
    """In (0, 1], from all 64 bits: the normal's tail reaches 9.49."""
    return fma(np.float64(bits), 2.0**-64, 2.0**-65)


@helper
def _normal_pairs(state: Bits, scale: float, out: Array) -> None:
    """Draw two normals from each generator. Radii and angles have a loop each, to keep its constants in registers."""
    for lane in range(GENERATORS):
        out[lane], out[GENERATORS + lane] = log(_uniform(_next(state, lane))), from_bits(_next(state, lane))
    for lane in range(GENERATORS):
        bits = to_bits(out[GENERATORS + lane])
        # The low 52 bits pick an angle in a quarter of the circle, and the top two pick the quarter.
        angle = (from_bits((bits & U(2**52 - 1)) | U(0x3FF0000000000000)) - 1.5) * (math.pi / 2)
        sine, cosine = sine_cosine(angle)
        radius = from_bits(to_bits(scale * math.sqrt(-2.0 * out[lane])) ^ (bits & _SIGN))
        swap = bits & U(2**62) != 0
        out[lane], out[GENERATORS + lane] = radius * (sine if swap else cosine), radius * (cosine if swap else sine)


@kernel
def normals(state: Bits, scale: float, out: Array) -> None:
    """Fill the vector `out` with N(0, scale^2)."""
    whole = out.size - out.size % (2 * GENERATORS)
    for start in range(0, whole, 2 * GENERATORS):
        _normal_pairs(state, scale, out[start : start + 2 * GENERATORS])
    if whole < out.size:
        spare = np.empty(2 * GENERATORS)
        _normal_pairs(state, scale, spare)
        for i in range(out.size - whole):
            out[whole + i] = spare[i]


@kernel
def uniforms(state: Bits, out: Array) -> None:
    """Fill the vector `out` with uniforms on (0, 1]."""
    for start in range(0, out.size, GENERATORS):
        part = out[start : start + GENERATORS]
        for lane in range(min(part.size, GENERATORS)):
            part[lane] = _uniform(_next(state, lane))


@kernel
def chi_squares(state: Bits, df: float, scale: float, out: Array) -> None:
    """Fill `out` with scale times chi-square(df), df > 0, by the method of Marsaglia and Tsang (2000)."""
    shape = df / 2 if df >= 2 else df / 2 + 1
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    z, proposals = np.empty(2 * GENERATORS), np.empty(2 * GENERATORS)
    filled = 0
    while filled < out.size:
        _normal_pairs(state, 1.0, z)
        for half in range(2):
            for lane in range(GENERATORS):
                x = z[half * GENERATORS + lane]
                step = c * x
                growth = step * (3.0 + step * (3.0 + step))  # (1 + step)^3 - 1
                bound = 0.5 * x * x + d * (log(max(1.0 + growth, 1e-300)) - growth)
                accepted = (log(_uniform(_next(state, lane))) < bound) & (growth > -1.0)
                proposals[half * GENERATORS + lane] = 2 * d * (1.0 + growth) if accepted else 0.0
        if df < 2:  # Gamma(a) = Gamma(a + 1) U^(1/a)
            uniforms(state, z)
            for i in range(2 * GENERATORS):
                proposals[i] *= z[i] * z[i] if df == 1 else z[i] ** (2 / df)
        for i in range(2 * GENERATORS):
            if filled == out.size:
                break
            out[U(filled)] = scale * proposals[i]
            filled += proposals[i] > 0.0


@kernel
def choose_components(cumulative: Array, means: Array, sds: Array, uniform: Array, values: Array) -> None:
    """Turn a row of standard normal `values` into draws from a mixture of a few normals, in place."""
    for i in range(0, values.shape[1], WIDTH):
        u, mean, sd = load(uniform, 0, i, 0.0), vector(means[0]), vector(sds[0])
        for k in range(1, means.size):  # no branches, which random data would defeat
            mean, sd = if_above(u, cumulative[k - 1], means[k], mean), if_above(u, cumulative[k - 1], sds[k], sd)
        store(values, 0, i, fma(sd, load(values, 0, i, 0.0), mean))


@kernel
def autoregress(rho: float, z: Array) -> None:
    """Turn each row of independent normals into a stationary AR(1) series of the same variance, in place."""
    fresh = math.sqrt(1 - rho * rho)
    for row in range(z.shape[0]):
        value = z[row, 0]
        for i in range(1, z.shape[1]):
            value = fma(rho, value, fresh * z[row, i])
            z[row, i] = value
