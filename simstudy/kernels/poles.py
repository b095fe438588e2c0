"""Importance sampling near the poles of a scenario's rules, which gives their losses a finite variance."""

import math

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.elementary import exp
from simstudy.kernels.jit import helper, kernel

TILE = 256  # repetitions that are worked on at a time, each in a lane


@helper
def _across(values: Array, count: int, basis: Array, squares: Array) -> None:
    """Take off each of the first columns its parts along the rows of `basis`, and give its squared length then."""
    along = np.empty(count)
    for k in range(basis.shape[0]):
        along[:] = 0.0
        for i in range(values.shape[0]):
            for lane in range(count):
                along[lane] += basis[k, i] * values[i, lane]
        for i in range(values.shape[0]):
            for lane in range(count):
                values[i, lane] -= basis[k, i] * along[lane]
    squares[:] = 0.0
    for i in range(values.shape[0]):
        for lane in range(count):
            squares[lane] += values[i, lane] * values[i, lane]


@kernel
def move(mu: Array, z: Array, offset: Array, basis: Array, chosen: Indices, radius: Array) -> None:
    """Move the chosen rows to the distance |radius| from a pole, in the direction of their own noise.

    The pole is the points offset + (any sum of the rows of `basis`). Along those rows nothing changes.
    """
    n, last = z.shape[1], mu.shape[0] - 1
    noise, away, squares = np.empty((n, TILE)), np.empty((n, TILE)), np.empty(TILE)
    for start in range(0, chosen.size, TILE):
        rows = chosen[start : start + TILE]
        for i in range(n):
            for lane, row in enumerate(rows):
                noise[i, lane] = z[row, i]
                away[i, lane] = mu[min(row, last), i] - offset[i]
        _across(away, rows.size, basis, squares)
        _across(noise, rows.size, basis, squares)
        for lane, row in enumerate(rows):
            scale = abs(radius[row]) / math.sqrt(squares[lane])
            for i in range(n):
                z[row, i] = (z[row, i] - noise[i, lane]) - away[i, lane] + scale * noise[i, lane]


@kernel
def add_density(mu: Array, z: Array, sigma: float, offset: Array, basis: Array, share: float, out: Array) -> None:
    """Add `share` times the density of an x that `move` has placed, over that of the ordinary x.

    In d dimensions that is (2 / S)^((d - 1) / 2) Gamma(d / 2) / sqrt(pi) exp((|z|^2 - S) / 2), with S the squared
    distance of x from the pole, and all in sigmas and at right angles to it.
    """
    n, last, unit = z.shape[1], mu.shape[0] - 1, 1 / (sigma * sigma)
    dimensions = n - basis.shape[0]
    constant = share * math.gamma(dimensions / 2) / math.sqrt(math.pi)
    noise, away = np.empty((n, TILE)), np.empty((n, TILE))
    distances, squares, ratios = np.empty(TILE), np.empty(TILE), np.empty(TILE)
    for start in range(0, z.shape[0], TILE):
        count = min(TILE, z.shape[0] - start)
        for i in range(n):
            for lane in range(count):
                noise[i, lane] = z[start + lane, i]
                away[i, lane] = mu[min(start + lane, last), i] - offset[i] + z[start + lane, i]
        _across(away, count, basis, distances)
        _across(noise, count, basis, squares)
        for lane in range(count):
            ratios[lane] = constant * exp(min((squares[lane] - distances[lane]) * unit / 2, 500.0))
            distances[lane] = math.sqrt(2 / (distances[lane] * unit))
        for _ in range(dimensions - 1):
            for lane in range(count):
                ratios[lane] *= distances[lane]
        for lane in range(count):
            out[start + lane] += ratios[lane]
