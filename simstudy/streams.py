"""Named streams of random numbers."""

import hashlib
from dataclasses import dataclass

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array

EDITION = 2  # rises with any change to what a seed draws, after which earlier results cannot be replayed


def key_of(*parts: object) -> int:
    """A generator key that depends on nothing but the text of `parts`."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8], signed=True)


@dataclass
class Stream:
    """The randomness of one block. Each call fills `out` from a new substream, so that the first rows of a block do not
    depend on how many rows it has."""

    key: int
    block: int
    purpose: int = 0

    def _state(self) -> "kernels.random.Bits":
        self.purpose += 1
        return kernels.random.seed(self.key, self.block, self.purpose)

    def normal(self, out: Array, sd: float = 1.0) -> Array:
        kernels.random.normals(self._state(), sd, out.reshape(-1))
        return out

    def uniform(self, out: Array) -> Array:
        kernels.random.uniforms(self._state(), out.reshape(-1))
        return out

    def chi_square(self, out: Array, df: float, scale: float = 1.0) -> Array:
        if df > 0:
            kernels.random.chi_squares(self._state(), float(df), scale, out.reshape(-1))
        else:
            out.fill(0.0)
        return out

    def generator(self) -> np.random.Generator:
        """Give a NumPy generator, for the laws that have no kernel and for users' functions."""
        self.purpose += 1
        return np.random.default_rng([self.key % 2**64, self.block, self.purpose])

    def student_t(self, out: Array, df: float, scale: float) -> Array:
        spread = self.chi_square(np.empty(out.shape), df, 1 / df)
        return np.divide(self.normal(out, scale), np.sqrt(spread, out=spread), out=out)
