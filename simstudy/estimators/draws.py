"""A block of simulated data, as estimators score it."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.estimators.given import NOTHING_MORE, Given

LANES = 8  # in the kernels' vectors
_buffers = threading.local()


def scratch(name: str, rows: int, columns: int) -> Array:
    """This thread's buffer of that name, valid until it is next asked for. Fresh memory costs more than the draws."""
    buffer = getattr(_buffers, name, None)
    if buffer is None or buffer.size < rows * columns:
        buffer = _aligned(rows * columns)
        setattr(_buffers, name, buffer)
    return buffer[: rows * columns].reshape(rows, columns)


def padded(rows: Array) -> Array:
    """Copy the rows to a cache line's boundary, with zeros after each up to a whole number of vectors."""
    count, filled = rows.shape
    width = -(-filled // LANES) * LANES
    copy = _aligned(count * width).reshape(count, width)
    copy[:, :filled] = rows
    copy[:, filled:] = 0.0
    return copy


def _aligned(size: int) -> Array:
    """Give an empty vector that starts on a cache line's boundary."""
    spare = np.empty(size + LANES)
    offset = -spare.ctypes.data % 64 // 8
    return spare[offset : offset + size]


class Plane(NamedTuple):
    """All that a spherical rule depends on. Every centre that it can shrink toward is on the diagonal (1, ..., 1).

    `means` has two rows: mu along the diagonal, and its distance from the diagonal. It has one column, or one for each
    repetition. `noise` has four rows: the noise in those two directions, its squared length in all the others, and
    its whole squared length.
    """

    means: Array
    noise: Array


def split_means(mu: Array, direction: Array) -> Array:
    means = np.empty((2, mu.shape[0]))
    kernels.sums.split_means(mu, direction, means)
    return means


class Packed(NamedTuple):
    """mu and the noise as kernels read them. Short rows are interleaved eight at a time, which fills the vectors'
    lanes."""

    mu: Array
    z: Array
    interleaved: bool = False


@dataclass(eq=False)
class Draws:
    """x = mu + z. `mu` has one row, or one for each repetition. The reduced sampler gives only the plane.

    `sigma` is what estimators are told, shaped to broadcast against x. `weights` are those of importance sampling.
    """

    rows: int
    n: int
    sigma: Array
    layout: Packed | None = None
    axes: tuple[Array, Array] | None = None  # for a fixed mu: Plane.means, and the second direction in the layout of mu
    weights: Array | None = None
    known_plane: Plane | None = None
    x: Array | None = None  # where that was drawn, and not the noise: mu + z would round it
    given: Given = NOTHING_MORE  # a model's covariates
    failures: dict[int, str] = field(default_factory=dict)  # row -> why it could not be drawn
    seed: int = 0  # for estimators that are random
    # Not cached_property: in Python 3.11 its one lock would make the threads take turns.
    _plain: Packed | None = None
    _data: Array | None = None

    @property
    def _by_rows(self) -> Packed:
        assert self.layout is not None
        if self.layout.interleaved and self._plain is None:
            kernels.sums.deinterleave(self.layout.z, z := scratch("rows", self.rows, self.n))
            self._plain = Packed(self.layout.mu[:, ::LANES].copy(), z)
        return self._plain or self.layout

    @property
    def mu(self) -> Array:
        return self._by_rows.mu

    @property
    def z(self) -> Array:
        return self._by_rows.z

    def observe(self) -> Array:
        """x, written anew for each estimator, so that none can change what another sees."""
        x = scratch("x", self.rows, self.n)
        if self.x is None:
            kernels.sums.observe(self.mu, self.z, x)
        else:
            x[:] = self.x
        return x

    @property
    def data(self) -> Array:
        """x, to be read and not changed."""
        if self._data is None:
            self._data = self.mu + self.z if self.x is None else self.x
        return self._data

    @property
    def plane(self) -> Plane:
        if self.known_plane is None:
            self.known_plane = self._split()
        return self.known_plane

    def _split(self) -> Plane:
        assert self.layout is not None
        noise = scratch("plane", 4, self.rows)
        if self.axes:
            means, direction = self.axes
            kernels.sums.split_noise(self.layout.z, direction, self.layout.interleaved, noise)
        else:
            means = np.empty((2, self.rows))
            kernels.sums.split_both(self.mu, self.z, means, noise)
        return Plane(means, noise)

    @property
    def noise_squares(self) -> Array:
        """|z|^2, which is the MLE's loss."""
        return np.asarray(self.plane.noise[3])

    def part(self, start: int, stop: int) -> "Draws":
        """Give some of the rows, never interleaved."""

        def cut(values: Array) -> Array:
            return values[start:stop] if len(values) > 1 else values

        part = Draws(stop - start, self.n, cut(self.sigma), weights=None if self.weights is None else cut(self.weights))
        part.x = None if self.x is None else self.x[start:stop]
        part.given = self.given.pick(slice(start, stop))
        part.failures = {row - start: cause for row, cause in self.failures.items() if start <= row < stop}
        if self.layout is None:
            part.known_plane = Plane(*(np.ascontiguousarray(cut(values.T).T) for values in self.plane))
        else:
            part.layout = Packed(cut(self.mu), cut(self.z))
            part.axes = (
                (self.axes[0], self.axes[1][:, ::LANES].copy()) if self.axes and self.layout.interleaved else self.axes
            )
        return part
