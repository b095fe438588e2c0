"""A block of simulated data, as estimators score it."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array

_buffers = threading.local()


def scratch(name: str, rows: int, columns: int) -> Array:
    """This thread's buffer of that name, valid until it is next asked for. Fresh memory costs more than the draws."""
    buffer = getattr(_buffers, name, None)
    if buffer is None or buffer.size < rows * columns:
        spare = np.empty(rows * columns + 8)
        buffer = spare[-spare.ctypes.data % 64 // 8 :]  # on a cache line's boundary
        setattr(_buffers, name, buffer)
    return buffer[: rows * columns].reshape(rows, columns)


class Plane(NamedTuple):
    """All that a spherical rule depends on. Every centre that it can shrink toward is on the diagonal (1, ..., 1).

    `means` has two rows: mu along the diagonal, and its distance from the diagonal. It has one column, or one for each
    repetition. `noise` has three rows: the noise in those two directions, and its squared length in all the others.
    """

    means: Array
    noise: Array


def split_means(mu: Array, direction: Array) -> Array:
    means = np.empty((2, mu.shape[0]))
    kernels.sums.split_means(mu, direction, means)
    return means


@dataclass(eq=False)
class Draws:
    """x = mu + z. `mu` has one row, or one for each repetition. The reduced sampler gives only the plane.

    `sigma` is what estimators are told, shaped to broadcast against x. `weights` are those of importance sampling.
    """

    n: int
    sigma: Array
    mu: Array = field(default_factory=lambda: np.empty((0, 0)))
    z: Array = field(default_factory=lambda: np.empty((0, 0)))
    axes: tuple[Array, Array] | None = None  # for a fixed mu: Plane.means, and the second direction
    weights: Array | None = None
    reduced: Plane | None = None
    seed: int = 0  # for estimators that are random

    @property
    def rows(self) -> int:
        return int(self.z.shape[0] if self.reduced is None else self.reduced.noise.shape[1])

    def observe(self) -> Array:
        """x, written anew for each estimator, so that none can change what another sees."""
        x = scratch("x", self.rows, self.n)
        kernels.sums.observe(self.mu, self.z, x)
        return x

    @property
    def plane(self) -> Plane:
        if self.reduced is None:
            direction = self.axes[1] if self.axes else scratch("direction", *self.mu.shape)
            means, noise = (
                self.axes[0] if self.axes else split_means(self.mu, direction),
                scratch("plane", 3, self.rows),
            )
            kernels.sums.split_noise(self.z, direction, noise)
            self.reduced = Plane(means, noise)
        return self.reduced

    def noise_squares(self, out: Array) -> None:
        """|z|^2, which is the MLE's loss."""
        if self.axes or not self.z.size:
            kernels.sums.plane_squares(self.plane.noise, out)
        else:
            kernels.sums.squared_lengths(self.z, out)
