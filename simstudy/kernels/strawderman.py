"""The shrinkage of Strawderman's rule: the mean of t under the density t^(p-1) exp(-t S / 2) on (0, 1)."""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.jit import kernel


@kernel
def shrinkage(s: Array, p: float) -> tuple[Array, Array]:
    """g(S), and g'(S), which is minus half the variance of t.

    With y = S / 2, the moments of t are ratios of incomplete gamma functions, which underflow. Below y = p they come from
    Kummer's series, and above it from the continued fraction for the upper tail (by Lentz's method).
    """
    g, slope = np.empty(s.size), np.empty(s.size)
    log_gamma = math.lgamma(p)
    for i in range(s.size):
        y = s[i] / 2
        if y < p + 1:
            term, series, k = 1.0, 1.0, 3
            while term > 1e-17 * series:
                term *= y / (p + k)
                series, k = series + term, k + 1
            first = 1 + y * series / (p + 2)
            plain = 1 + y * first / (p + 1)
            mean, square = p / (p + 1) * first / plain, p / (p + 2) * series / plain
        else:
            edge = math.exp(p * math.log(y) - y - log_gamma)  # y times the gamma density
            b = y + 1 - p
            c, d, tail, k = 1e300, 1 / b, 1 / b, 1
            while edge > 1e-20 and k < 1_000_000:
                b += 2
                d, c = 1 / (b - k * (k - p) * d), b - k * (k - p) / c
                tail, k = tail * c * d, k + 1
                if not abs(c * d - 1) > 1e-15:
                    break
            ratio = edge / (1 - edge * tail)
            mean = (p - ratio) / y
            square = ((p + 1) * mean - ratio) / y
        g[i], slope[i] = mean, (mean * mean - square) / 2
    return g, slope
