"""Importance sampling near the poles of a scenario's rules, which gives their losses a finite variance."""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.elementary import exp
from simstudy.kernels.jit import kernel

SHARE = 0.2  # of the repetitions are drawn near a pole


@kernel
def resample(mu: Array, z: Array, sigma: float, poles: Array, uniform: Array, radius: Array, weights: Array) -> None:
    """Move a share of the rows to x = pole + |radius| * (the direction of z), and give every row its exact weight.

    A pole is a number t, for the point (t, ..., t); or NaN, for the diagonal, at right angles to which all this is
    done. In d dimensions, the density of such an x over that of the ordinary x is (2 / S)^((d - 1) / 2) Gamma(d / 2) /
    sqrt(pi) exp((|z|^2 - S) / 2), with S its squared distance from the pole.
    """
    rows, n = z.shape
    last, unit = mu.shape[0] - 1, 1 / (sigma * sigma)
    for row in range(rows):
        weights[row] = 1 - SHARE
        if uniform[row] >= SHARE:
            continue
        pole = poles[min(int(uniform[row] / SHARE * poles.size), poles.size - 1)]
        noise_mean, centre, square = 0.0, 0.0 if math.isnan(pole) else pole, 0.0
        for i in range(n if math.isnan(pole) else 0):
            noise_mean, centre = noise_mean + z[row, i] / n, centre + mu[min(row, last), i] / n
        for i in range(n):
            square += (z[row, i] - noise_mean) ** 2
        scale = abs(radius[row]) / math.sqrt(square)
        for i in range(n):
            z[row, i] = noise_mean + scale * (z[row, i] - noise_mean) + (centre - mu[min(row, last), i])
    distances, excess, powers = np.empty(rows), np.empty(rows), np.empty(rows)
    for pole in poles:
        line = math.isnan(pole)
        for row in range(rows):
            noise_mean, centre, s, square = 0.0, 0.0 if line else pole, 0.0, 0.0
            for i in range(n if line else 0):
                noise_mean, centre = (
                    noise_mean + z[row, i] * (1 / n),
                    centre + (mu[min(row, last), i] + z[row, i]) * (1 / n),
                )
            for i in range(n):
                s, square = (
                    s + (mu[min(row, last), i] + z[row, i] - centre) ** 2,
                    square + (z[row, i] - noise_mean) ** 2,
                )
            distances[row], excess[row] = s * unit, (square - s) * unit / 2
        constant = SHARE / poles.size * math.gamma((n - line) / 2) / math.sqrt(math.pi)
        for row in range(rows):
            powers[row], distances[row] = constant * exp(min(excess[row], 500.0)), math.sqrt(2 / distances[row])
        for _ in range(n - line - 1):
            for row in range(rows):
                powers[row] *= distances[row]
        for row in range(rows):
            weights[row] += powers[row]
    for row in range(rows):
        weights[row] = 1 / weights[row]
