"""The means from which a search starts, in sigmas."""

import math
from collections.abc import Callable
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from simstudy.arrays import Array


def length(rng: Generator, n: int) -> float:
    """Draw a norm, over the scales at which rules do their work."""
    return math.sqrt(n) * _log_uniform(rng, 0.3, 20)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _scaled(rng: Generator, shape: Array) -> Array:
    return np.asarray(shape * (length(rng, shape.size) / np.linalg.norm(shape)))


def _some(rng: Generator, n: int) -> Array:
    """Give ones in some coordinates, and zeros in the rest."""
    return np.asarray(1.0 * (rng.permutation(n) < _log_uniform(rng, 0.7, n)))


def _constant(rng: Generator, n: int) -> Array:
    return _scaled(rng, np.full(n, rng.choice([-1.0, 1.0])))


def _axis(rng: Generator, n: int) -> Array:
    """Give one spike, which is often the first or the last coordinate."""
    place = int(rng.choice([0, n - 1]) if rng.random() < 0.5 else rng.integers(n))
    return _scaled(rng, rng.choice([-1.0, 1.0]) * np.eye(1, n, place)[0])


def _spikes(rng: Generator, n: int) -> Array:
    return _some(rng, n) * _log_uniform(rng, 1, 12) * float(rng.choice([-1.0, 1.0]))


def _signed_spikes(rng: Generator, n: int) -> Array:
    """Give spikes of either sign, which are often in every coordinate."""
    places = _some(rng, n) if rng.random() < 0.6 else np.ones(n)
    return np.asarray(places * _log_uniform(rng, 1, 12) * rng.choice([-1.0, 1.0], n))


def _spikes_on_base(rng: Generator, n: int) -> Array:
    return _spikes(rng, n) + _constant(rng, n) / 3


def _ladder(rng: Generator, n: int) -> Array:
    """Give evenly spaced steps, each of one or more coordinates."""
    width = math.floor(_log_uniform(rng, 1, n / 2 + 1))
    steps = np.arange(n) // width * _log_uniform(rng, 1.5, 8) * (1 if rng.random() < 0.5 else 1 / width)
    return np.asarray(steps - steps.mean())


def _islands(rng: Generator, n: int) -> Array:
    """Give short ladders that lie far apart, for rules that treat such groups separately."""
    size = math.floor(_log_uniform(rng, 2, 20))
    island, rung = np.divmod(np.arange(n), size)
    places = (rung + island * size) * _log_uniform(rng, 0.5, 3) + island * 12.0
    return np.asarray(places - places.mean())


def _anywhere(rng: Generator, n: int) -> Array:
    return _scaled(rng, rng.standard_normal(n))


_SHAPES: list[Callable[[Generator, int], Array]] = [
    _constant,
    _axis,
    _anywhere,
    _spikes,
    _ladder,
    _signed_spikes,
    _anywhere,
    _spikes_on_base,
    _islands,
]


def candidates(rng: Generator, n: int, count: int) -> list[Array]:
    """Give zero, and means of each shape in turn."""
    return [np.zeros(n), *(shape(rng, n) for shape in islice(cycle(_SHAPES), count - 1))]
