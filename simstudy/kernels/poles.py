"""Importance sampling near the poles of a scenario's rules, which gives their losses a finite variance."""

import math

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.elementary import exp
from simstudy.kernels.jit import inline, kernel


@inline
def _across(values: Array, basis: Array) -> float:
    """Take off a vector its parts along the rows of `basis`, and give the squared length of what is left."""
    for k in range(basis.shape[0]):
        along = 0.0
        for i in range(values.size):
            along += basis[k, i] * values[i]
        for i in range(values.size):
            values[i] -= along * basis[k, i]
    square = 0.0
    for i in range(values.size):
        square += values[i] * values[i]
    return square


@kernel
def move(mu: Array, z: Array, offset: Array, basis: Array, chosen: Indices, radius: Array) -> None:
    """Move the chosen rows to the distance |radius| from a pole, in the direction of their own noise.

    The pole is the points offset + (any sum of the rows of `basis`). Along those rows nothing changes.
    """
    n, last = z.shape[1], mu.shape[0] - 1
    noise, away = np.empty(n), np.empty(n)
    for row in chosen:
        for i in range(n):
            noise[i] = z[row, i]
            away[i] = mu[min(row, last), i] - offset[i]
        _across(away, basis)
        scale = abs(radius[row]) / math.sqrt(_across(noise, basis))
        for i in range(n):
            z[row, i] = (z[row, i] - noise[i]) - away[i] + scale * noise[i]


@kernel
def add_density(mu: Array, z: Array, sigma: float, offset: Array, basis: Array, share: float, out: Array) -> None:
    """Add `share` times the density of an x that `move` has placed, over that of the ordinary x.

    In d dimensions that is (2 / S)^((d - 1) / 2) Gamma(d / 2) / sqrt(pi) exp((|z|^2 - S) / 2), with S the squared
    distance of x from the pole, and all in sigmas and at right angles to it.
    """
    rows, n = z.shape
    last, unit = mu.shape[0] - 1, 1 / (sigma * sigma)
    noise, away = np.empty(n), np.empty(n)
    distances, excess, powers = np.empty(rows), np.empty(rows), np.empty(rows)
    for row in range(rows):
        for i in range(n):
            noise[i] = z[row, i]
            away[i] = mu[min(row, last), i] - offset[i] + z[row, i]
        distances[row] = _across(away, basis) * unit
        excess[row] = (_across(noise, basis) * unit - distances[row]) / 2
    dimensions = n - basis.shape[0]
    constant = share * math.gamma(dimensions / 2) / math.sqrt(math.pi)
    for row in range(rows):
        powers[row], distances[row] = constant * exp(min(excess[row], 500.0)), math.sqrt(2 / distances[row])
    for _ in range(dimensions - 1):
        for row in range(rows):
            powers[row] *= distances[row]
    for row in range(rows):
        out[row] += powers[row]
