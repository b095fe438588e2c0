"""The noise, x - mu."""

import math
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from simstudy import kernels, tables
from simstudy.arrays import Array, one_if_equal
from simstudy.errors import InputError, at
from simstudy.estimators.setting import MOST_CORRELATED, read_or_take
from simstudy.items import Correlation, File, Item, Matrix, Positive, Sheet, as_number, show, table
from simstudy.numerics.covariance import Factored
from simstudy.streams import Stream
from simstudy.theory.model import INDEPENDENT_NORMAL, Facts


class Noise(Item):
    """A law of the noise. It gets no theory, SURE or fast sampler beyond the `facts` that its own class states."""

    role = "noise"
    takes_formulas = True
    has_oracle: ClassVar[bool] = True  # as against a noise that is there to be allowed for, which the oracle does not
    means_allowed: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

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

    def observe(self, stream: Stream, mu: Array, sds: Array, z: Array) -> Array | None:
        """Fill z with x - mu. If it is x that was drawn, give that too."""
        self.draw(stream, sds, z)
        return None

    def cost(self, n: int) -> float:
        """Give roughly the nanoseconds that a repetition takes, beyond those of n normals."""
        return 0.0

    def correlation(self, n: int) -> Array:
        """Give the matrix. It is asked for only if the facts say that there are sds, and may be correlation."""
        raise InputError(f"the noise {self.key} does not state its correlation")

    def reported_sigma(self, stream: Stream, sds: Array, rows: int) -> Array:
        """Give what estimators are told."""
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
        return one_if_equal(sds)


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

    def correlation(self, n: int) -> Array:
        return np.where(np.eye(n, dtype=bool), 1.0, self.rho)


class AR1(Noise):
    """Normal, with the correlation rho^k between coordinates k apart."""

    key = "ar1"
    words = "AR(1)"
    rho: Correlation

    @property
    def facts(self) -> Facts:
        return Facts(has_sds=True, is_normal=True, is_uncorrelated=self.rho == 0)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        kernels.random.autoregress(self.rho, stream.normal(out, sds[0]))

    def correlation(self, n: int) -> Array:
        places = np.arange(n)
        return np.asarray((self.rho**places)[np.abs(places[:, None] - places)])


class Covariance(Noise):
    """Normal, with the covariance matrix in a file, times sigma^2."""

    key = "covariance"
    file: Matrix
    sheet: Sheet | None = None

    def check(self) -> None:
        _ = self._factored

    @cached_property
    def content(self) -> Array:
        with at("file"):
            return read_or_take(self.file, self.sheet)

    @cached_property
    def _factored(self) -> Factored:
        name = f"{self.file}: " if isinstance(self.file, str) else ""
        if len(self.content) > MOST_CORRELATED:
            raise InputError(f"{name}a covariance matrix is limited to n = {MOST_CORRELATED:,}", ("file",))
        try:
            return Factored.of(self.content)
        except InputError as error:
            raise InputError(f"{name}{error}", ("file",)) from None

    @property
    def has_oracle(self) -> bool:  # type: ignore[override]
        return not self._factored.is_correlated

    @property
    def size(self) -> int | None:
        return len(self.content)

    @property
    def facts(self) -> Facts:
        return Facts(has_sds=True, is_normal=True, is_uncorrelated=not self._factored.is_correlated)

    def sds(self, n: int) -> Array:
        with at("file"):
            return self._factored.sds_for(n)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        kernels.sums.correlate(self._factored.root, stream.normal(out))
        out *= sds

    def correlation(self, n: int) -> Array:
        return self._factored.correlation

    def cost(self, n: int) -> float:
        return 0.05 * n * n


class StudentNoise(Noise):
    """Independent Student's t, scaled to sd sigma. With df <= 4, the loss has infinite variance."""

    key = "student_t"
    words = "Student's t"
    df: Annotated[float, Field(gt=2), BeforeValidator(as_number)]

    @property
    def facts(self) -> Facts:
        return Facts(has_sds=True, is_uncorrelated=True, tail_index=self.df)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        stream.student_t(out, self.df, sds[0] * math.sqrt(1 - 2 / self.df))


class Poisson(Noise):
    """Each x is an independent Poisson count with the mean mu. Estimators are told no sigma."""

    key = "poisson"
    words = "Poisson"
    means_allowed = (0.0, 1e9)

    @property
    def facts(self) -> Facts:
        return Facts(is_poisson=True)

    def draw(self, stream: Stream, sds: Array, out: Array) -> None:
        raise InputError("counts are not mu plus a noise that can be drawn alone")

    def observe(self, stream: Stream, mu: Array, sds: Array, z: Array) -> Array:
        x = stream.generator().poisson(mu, z.shape).astype(np.float64)
        np.subtract(x, mu, out=z)
        return x

    def cost(self, n: int) -> float:
        return 40.0 * n


NOISES: dict[str, type[Noise]] = table(
    NormalNoise, Unequal, Estimated, Equicorrelated, AR1, Covariance, StudentNoise, Poisson
)
