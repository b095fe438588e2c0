"""The shrinkage of Strawderman's rule: the mean of t under the density t^(p-1) exp(-t S / 2) on (0, 1)."""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.jit import kernel


@kernel
def shrinkage(s: Array, p: float) -> Array:
    """With y = S / 2, this is a ratio of incomplete gamma functions, which underflow. So below y = p it comes from
    Kummer's series, and above from the continued fraction for the upper tail (by Lentz's method)."""
    g, log_gamma = np.empty(s.size), math.lgamma(p)
    reciprocals = 1 / (p + np.arange(2, 60 + int(10 * math.sqrt(p))))  # enough for any y below p + 1
    for i in range(s.size):
        y = s[i] / 2
        if y < p + 1:
            term, series = 1.0, 1.0
            for reciprocal in reciprocals:
                term *= y * reciprocal
                series += term
                if term < 1e-16 * series:
                    break
            g[i] = p * series / (p + 1 + y * series)
        else:
            edge = math.exp(p * math.log(y) - y - log_gamma)  # y times the gamma density
            b = y + 1 - p
            c, d, tail, k = 1e300, 1 / b, 1 / b, 1
            while edge > 1e-20 and k < 1_000_000:
                b += 2
                d, c = 1 / (b - k * (k - p) * d), b - k * (k - p) / c
                tail, k = tail * c * d, k + 1
                if not abs(c * d - 1) * edge * tail > 1e-15:
                    break
            g[i] = (p - edge / (1 - edge * tail)) / y
    return g
