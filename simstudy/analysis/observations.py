"""A user's numbers, as given and as estimates with standard errors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy

from simstudy.analysis.choices import Kind
from simstudy.analysis.covariates import Covariates
from simstudy.analysis.kinds import level_in
from simstudy.analysis.origin import Origin, Role
from simstudy.arrays import Array, Mask
from simstudy.errors import InputError

MOST_Z = 1e12
_MOST_DF = 1e9
_WORDS = {
    Role.SE: "their standard errors",
    Role.VARIANCE: "their variances",
    Role.LOWER: "their lower limits",
    Role.UPPER: "their upper limits",
    Role.DF: "their degrees of freedom",
}


@dataclass(frozen=True)
class Observations:
    """`x` is the log of a ratio, and for a p-value it is |z|. `se` is None if none was given, and then it is 1.

    NaN marks a missing value.
    """

    x: Array
    se: Array | None
    kind: Kind
    given: Mapping[Role, Array]
    covariates: Covariates
    origin: Origin

    @classmethod
    def of(cls, given: Mapping[Role, Array], kind: Kind, covariates: Covariates, origin: Origin) -> "Observations":
        _check_given(given, kind, origin)
        found = cls(
            _on_scale(given[Role.X], kind),
            _se_of(given, kind, _level_of_limits(origin)),
            kind,
            given,
            covariates,
            origin,
        )
        found._check_sizes()
        return found

    def _check_sizes(self) -> None:
        se = self.sds
        origin = self.origin
        of_se = next((role for role in (Role.SE, Role.VARIANCE, Role.UPPER) if role in self.given), Role.SE)
        origin.refuse_any(np.abs(self.x) > 1e120, Role.X, "is infinite, or too large")
        is_outside = (se > 0) & (se < 1e-120) | (se > 1e120) & (se < np.inf)
        origin.refuse_any(is_outside, of_se, "gives a standard error outside 1e-120 to 1e120")
        is_far = (se > 0) & (np.abs(self.x) > MOST_Z * se)
        origin.refuse_any(is_far, Role.X, f"is more than {MOST_Z:g} standard errors from 0")
        if not self.is_present.any():
            raise InputError(f"{origin.table.source if origin.table else 'x'}: there are no values to analyse")

    @property
    def sds(self) -> Array:
        return np.ones_like(self.x) if self.se is None else self.se

    @property
    def df(self) -> Array | None:
        return np.minimum(self.given[Role.DF], _MOST_DF) if Role.DF in self.given else None

    @property
    def is_present(self) -> Mask:
        """Whether each row has all its numbers."""
        columns = [self.x, self.sds, *self.covariates.values] + ([] if self.df is None else [self.df])
        return np.asarray(~np.any([np.isnan(column) for column in columns], axis=0))

    def as_given(self, values: Array) -> Array:
        """Take estimates back to the units of the user's own column."""
        with np.errstate(over="ignore"):
            return np.exp(values) if self.kind == "ratio" else values

    @property
    def description(self) -> str:
        """What was read, so that a reader can see at once if it is not what was meant."""
        origin = self.origin
        more = ""
        if self.kind == "ratio":
            more = " The ratios were analysed as logs."
            more += " The standard errors were taken to be those of the logs." if Role.SE in self.given else ""
        if Role.LOWER in self.given:
            more += f" The limits were taken to be {100 * _level_of_limits(origin):g}% ones."
        if self.se is None and self.kind != "p":
            more = " Every standard error was taken to be 1."
        if origin.table is None:
            return f"Rows: {self.x.size:,}.{more}"
        if origin.path and any(origin.table.names) and not origin.table.names[0]:
            more += " The first column has no heading, and was taken for row names."
        start = f", from line {origin.table.lines[0]}" if origin.path else ""
        parts = [f"the {'p-values' if self.kind == 'p' else 'values'} in {origin.mention(Role.X)}"]
        parts += [f"{words} in {origin.mention(role)}" for role, words in _WORDS.items() if role in origin.columns]
        parts += [f"the covariate {name!r}" for name in self.covariates.names]
        return f"Read {self.x.size:,} rows of {origin.title}{start}: {', and '.join(parts)}.{more}"


def _check_given(given: Mapping[Role, Array], kind: Kind, origin: Origin) -> None:
    x = given[Role.X]
    if kind == "p":
        if len(given) > 1:
            raise InputError("p-values take no standard errors, limits or degrees of freedom: they have used them")
        origin.refuse_any((x < 0) | (x > 1), Role.X, "is not between 0 and 1, so it is no p-value")
    if kind == "ratio":
        if not given.keys() & {Role.SE, Role.VARIANCE, Role.LOWER}:
            raise InputError("ratios need --lower-column and --upper-column, or the --se-column of their logs")
        origin.refuse_any(x <= 0, Role.X, "is not above 0, so it is no ratio. If these are logs, leave out --kind")
    for role, words in ((Role.SE, "a standard error"), (Role.VARIANCE, "a variance")):
        if role in given:
            origin.refuse_any(given[role] < 0, role, f"is negative, and {words} cannot be")
    if Role.DF in given:
        origin.refuse_any(given[Role.DF] < 1, Role.DF, "is under 1, which degrees of freedom cannot be")
    if Role.LOWER in given:
        origin.refuse_any(given[Role.LOWER] > x, Role.LOWER, "is above the value, so it is no lower limit")
        origin.refuse_any(given[Role.UPPER] < x, Role.UPPER, "is below the value, so it is no upper limit")
        origin.refuse_any((given[Role.LOWER] < 0) & (kind == "ratio"), Role.LOWER, "is negative, and a ratio cannot be")


def _on_scale(values: Array, kind: Kind) -> Array:
    if kind == "p":
        p_values = np.where(values == 0, _rounded_to_zero(values), values)
        return np.abs(scipy.special.ndtri(np.maximum(p_values / 2, 5e-324)))
    with np.errstate(divide="ignore"):
        return np.log(values) if kind == "ratio" else values


def _rounded_to_zero(p_values: Array) -> float:
    """Give the most that a p-value of 0 may have been: half the step to which the others are rounded."""
    inside = p_values[(p_values > 0) & (p_values < 1)]
    if not inside.size:
        return 0.0
    steps = (10.0**-decimals for decimals in range(1, 13) if np.allclose(inside.round(decimals), inside, 1e-13, 0))
    return next(steps, float(inside.min())) / 2


def _level_of_limits(origin: Origin) -> float:
    return level_in(origin.heading(Role.LOWER), origin.heading(Role.UPPER))


def _se_of(given: Mapping[Role, Array], kind: Kind, level: float) -> Array | None:
    if Role.VARIANCE in given:
        return np.sqrt(given[Role.VARIANCE])
    if Role.LOWER not in given:
        return given.get(Role.SE)
    x, lower, upper = (_on_scale(given[role], kind) for role in (Role.X, Role.LOWER, Role.UPPER))
    reach = scipy.special.stdtrit(np.minimum(given.get(Role.DF, np.inf), _MOST_DF), (1 + level) / 2)
    with np.errstate(invalid="ignore"):  # a ratio's lower limit may have been rounded to 0
        half = np.where((kind == "ratio") & np.isinf(lower), upper - x, (upper - lower) / 2)
    return np.asarray(half / reach)
