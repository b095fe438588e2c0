"""The noise, x - mu."""

import math
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from simstudy import kernels, tables
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.items import Correlation, File, Item, Positive, Sheet, as_number, show, table
from simstudy.streams import Stream
from simstudy.theory.model import INDEPENDENT_NORMAL, Facts


class Noise(Item):
    """A law of the noise. It gets no theory, SURE or fast sampler beyond the `facts` that its own class states."""

    role = "noise"
    takes_formulas = True

    @property
    def size(self) -> int | None:
        """The n that it needs, if it needs one."""
        return None

    @property
    def facts(self) -> Facts:
        return Facts()

    @property
    def variance_df(self) -> float | None:
        return None

    def sds(self, n: int) -> Array:
        """In units of sigma: one value if they are equal, else n. Raises InputError if this noise cannot have length
        n."""
        return np.ones(1)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        stream.normal(out, sds[0] if sds.size == 1 else 1.0)
        if sds.size > 1:
            out *= sds

    def reported_sigma(self, stream: Stream, sds: Array, rows: int) -> Array:
        """What estimators are told."""
        return sds[None]


class NormalNoise(Noise):
    """Independent normal, with a known sigma."""

    key = "normal"

    @property
    def facts(self) -> Facts:
        return INDEPENDENT_NORMAL


class Unequal(Noise):
    """Independent normal, with known sds in units of sigma: evenly spaced from `low` to `high`, or read from a file."""

    key = "unequal"
    low: Positive | None = None
    high: Positive | None = None
    file: File | None = None
    sheet: Sheet | None = None

    @property
    def facts(self) -> Facts:
        return INDEPENDENT_NORMAL

    def check(self) -> None:
        if set(self.parameters) not in ({"low", "high"}, {"file"}, {"file", "sheet"}):
            raise InputError("needs either 'low' and 'high', or 'file'")
        if self.content.min(initial=1) <= 0:
            raise InputError(f"{show(self.file)}: value {self.content.argmin() + 1} is not above 0", ("file",))

    @cached_property
    def content(self) -> Array:
        return np.empty(0) if self.file is None else tables.read_vector(self.file, self.sheet)

    @property
    def size(self) -> int | None:
        return self.content.size or None

    def sds(self, n: int) -> Array:
        sds = np.linspace(self.low, self.high, n) if self.low and self.high else self.content
        if sds.size != n:
            raise InputError(f"the file has {sds.size} sds, but n is {n}", ("file",))
        return sds[:1] if sds.min() == sds.max() else sds


class Estimated(Noise):
    """Independent normal, but estimators get only an independent estimate of sigma^2, on df degrees of freedom."""

    key = "estimated"
    df: Annotated[float, Field(ge=1), BeforeValidator(as_number)]

    @property
    def facts(self) -> Facts:
        return INDEPENDENT_NORMAL

    @property
    def variance_df(self) -> float | None:
        return self.df

    def reported_sigma(self, stream: Stream, sds: Array, rows: int) -> Array:
        return np.sqrt(stream.chi_square(np.empty((rows, 1)), self.df, sds[0] ** 2 / self.df))


def equicorrelate(z: Array, rho: float) -> None:
    """Give independent columns the correlation rho, in place, by stretching along the diagonal."""
    n = z.shape[1]
    common = np.einsum("ij->i", z) * ((math.sqrt(1 + (n - 1) * rho) - math.sqrt(1 - rho)) / n)
    z *= math.sqrt(1 - rho)
    z += common[:, None]


class Equicorrelated(Noise):
    """Normal, with the correlation rho between every two coordinates."""

    key = "equicorrelated"
    rho: Correlation

    @property
    def facts(self) -> Facts:
        return Facts(has_sds=True, is_normal=True, is_uncorrelated=self.rho == 0)

    def sds(self, n: int) -> Array:
        if 1 + (n - 1) * self.rho <= 0:
            raise InputError(f"must be above -1 / (n - 1), and n is {n}", ("rho",))
        return super().sds(n)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        equicorrelate(stream.normal(out, sds[0]), self.rho)


class AR1(Noise):
    """Normal, with the correlation rho^k between coordinates k apart."""

    key = "ar1"
    rho: Correlation

    @property
    def facts(self) -> Facts:
        return Facts(has_sds=True, is_normal=True, is_uncorrelated=self.rho == 0)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        kernels.random.autoregress(self.rho, stream.normal(out, sds[0]))


class StudentNoise(Noise):
    """Independent Student's t, scaled to sd sigma. With df <= 4, the loss has infinite variance."""

    key = "student_t"
    df: Annotated[float, Field(gt=2), BeforeValidator(as_number)]

    @property
    def facts(self) -> Facts:
        return Facts(has_sds=True, is_uncorrelated=True, tail_index=self.df)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        stream.student_t(out, self.df, sds[0] * math.sqrt(1 - 2 / self.df))


NOISES: dict[str, type[Noise]] = table(NormalNoise, Unequal, Estimated, Equicorrelated, AR1, StudentNoise)
