"""Refusing a column that is plainly of another kind than it was taken for, with the option that reads it."""

import re
from collections.abc import Mapping

import numpy as np

from simstudy.analysis.choices import Kind
from simstudy.analysis.origin import Origin, Role
from simstudy.arrays import Array

INSIST = "To analyse them as they are, pass --kind effect"
_FEWEST = 10  # values, for their range alone to show their kind

_SE = {"se", "sebetahat", "lfcse", "stderr", "stderror", "sei", "sem"}
_VARIANCE = {"v", "vi", "var", "variance", "variances", "se2", "s2", "sigma2"}
_STATISTIC = {"z", "t", "zscore", "zvalue", "zval", "tstat", "tvalue", "stat", "statistic"}
_SD = {"sd", "stdev", "stddev", "dev", "deviation"}
_SIZE = {"n", "count", "size", "total"}
_LEVELS = (50, 68, 80, 85, 89, 90, 95, 97.5, 98, 99, 99.5, 99.9)
_P = {"p", "pval", "pvals", "pvalue", "pvalues", "pr"}
_ADJUSTED = {"padj", "adj", "adjusted", "fdr", "q", "qval", "qvalue", "bonferroni", "bh"}
_RATIO = {"or", "aor", "hr", "ahr", "rr", "irr", "smr", "oddsratio", "hazardratio", "riskratio"}
_BEFORE_RATIO = {"odds", "hazard", "risk", "rate"}
_LOG = {"log", "ln", "log2", "log10", "beta", "neg"}


def _words(heading: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading).lower()))


def names_se(heading: str) -> bool:
    words = _words(heading)
    return bool(words & _SE) or bool(words & {"std", "st", "standard"} and words & {"err", "error"})


def names_variance(heading: str) -> bool:
    return bool(_words(heading) & _VARIANCE) and not names_se(heading) and not _words(heading) & {"sqrt", "root", "sd"}


def names_sd(heading: str) -> bool:
    return bool(_words(heading) & _SD) and not names_se(heading)


def names_size(heading: str) -> bool:
    return bool(_words(heading) & _SIZE)


def level_in(lower: str, upper: str) -> float:
    """Give the level that the headings of two limits state, as in "90% CI" or in "5%" and "95%". By default 0.95."""
    stated = [re.findall(r"(?<![\d.])\d{1,2}(?:\.\d)?(?![\d.])", heading) for heading in (lower, upper)]
    if not all(stated):
        return 0.95
    first, second = (float(numbers[-1]) for numbers in stated)
    if first == second and first in _LEVELS:
        return first / 100
    return (second - first) / 100 if first + second == 100 and second - first in _LEVELS else 0.95


def names_adjusted_p(heading: str) -> bool:
    return bool(_words(heading) & _ADJUSTED)


def _names_p(heading: str) -> bool:
    return bool(_words(heading) & _P) and not names_se(heading)


def _names_ratio(heading: str) -> bool:
    words = _words(heading)
    is_spelt_out = ("ratio" in words and bool(words & _BEFORE_RATIO)) or {"relative", "risk"} <= words
    is_spelt_out |= bool(re.match(r"(?i)exp ?[(.]", heading))  # exp(coef), as R and SPSS print it
    return (bool(words & _RATIO) or is_spelt_out) and not words & _LOG


def check_kind(given: Mapping[Role, Array], kind: Kind | None, origin: Origin) -> None:
    """Raise an InputError if a column is plainly something else. A `kind` that was stated is believed."""
    _check_errors(given, origin)
    if kind == "p" and names_adjusted_p(origin.heading(Role.X)):
        raise origin.refusal(Role.X, "these look like adjusted p-values. Give the raw ones, or rename the column")
    if kind is not None:
        return
    values = given[Role.X][np.isfinite(given[Role.X])]
    if values.size and values.min() >= 0:
        _check_positive(given, values, origin)
    if given.keys() == {Role.X}:
        _check_no_errors_beside(origin)


def _check_no_errors_beside(origin: Origin) -> None:
    """Refuse values that would be taken as z-values, in a table that has standard errors for them."""
    if origin.table is None or _words(origin.heading(Role.X)) & _STATISTIC:
        return
    others = [name for place, name in enumerate(origin.table.names) if place != origin.columns[Role.X]]
    for is_named, option in ((names_se, "--se-column"), (names_variance, "--variance-column")):
        if found := list(filter(is_named, others)):
            advice = f"If {found[0]!r} goes with them, pass it as {option}. If they are z-values, pass --kind effect"
            raise origin.refusal(Role.X, f"no standard errors were named for these values. {advice}")


def _check_positive(given: Mapping[Role, Array], values: Array, origin: Origin) -> None:
    if given.keys() <= {Role.X, Role.DF} and _are_p_values(values, origin.heading(Role.X)):
        advice = "If they are two-sided ones, pass --kind p. If they are estimates, give their standard errors"
        raise origin.refusal(
            Role.X, f"the values all lie from 0 to 1, as p-values do and z-values do not. {advice}. {INSIST}"
        )
    if values.min() > 0 and _are_ratios(given, values, origin.heading(Role.X)):
        advice = "Pass --kind ratio, with their limits or the standard errors of their logs"
        raise origin.refusal(Role.X, f"these look like ratios, for which no effect is 1 and not 0. {advice}. {INSIST}")


def _check_errors(given: Mapping[Role, Array], origin: Origin) -> None:
    rename = "If they are standard errors, rename the column"
    if names_variance(origin.heading(Role.SE)):
        raise origin.refusal(Role.SE, f"by its name it holds variances. Pass it as --variance-column. {rename}")
    if _names_p(origin.heading(Role.SE)) and not (given[Role.SE] > 1).any():
        raise origin.refusal(Role.SE, f"by its name it holds p-values. Pass it as --column, with --kind p. {rename}")
    if names_se(origin.heading(Role.VARIANCE)) and not _words(origin.heading(Role.VARIANCE)) & {"2", "squared", "sq"}:
        advice = "Pass it as --se-column. If they are variances, rename the column"
        raise origin.refusal(Role.VARIANCE, f"by its name it holds standard errors. {advice}")


def _are_p_values(values: Array, heading: str) -> bool:
    is_named = _names_p(heading) or names_adjusted_p(heading)
    return bool(values.max() <= 1 and (is_named or (values.size >= _FEWEST and np.ptp(values) > 0)))


def _are_ratios(given: Mapping[Role, Array], values: Array, heading: str) -> bool:
    """Judge by the limits if there are any. Otherwise the values lie about 1, which a name makes plain even for few."""
    if Role.LOWER in given and _are_even_in_logs(given[Role.X], given[Role.LOWER], given[Role.UPPER]):
        return True
    if _names_ratio(heading) and 0.1 < np.median(values) < 10:
        return True
    has_errors = bool(given.keys() & {Role.SE, Role.VARIANCE})
    is_about_one = bool(0.3 < np.mean(values > 1) < 0.7 and values.min() > 0.1)
    return has_errors and values.size >= 2 * _FEWEST and is_about_one


def _are_even_in_logs(x: Array, lower: Array, upper: Array) -> bool:
    """Say whether the limits are lopsided about the values, and not about their logs."""
    usable = (lower > 0) & (lower < x) & (x < upper) & (upper < np.inf)
    if 2 * usable.sum() <= x.size:
        return False
    x = x[usable]
    lower = lower[usable]
    upper = upper[usable]
    plain = np.median(lopsidedness(x, lower, upper))
    in_logs = np.median(lopsidedness(np.log(x), np.log(lower), np.log(upper)))
    return bool(plain > 0.02 and abs(in_logs) < plain / 4)


def lopsidedness(x: Array, lower: Array, upper: Array) -> Array:
    """Give the upper arm of each interval less the lower, as a share of its width."""
    return (upper + lower - 2 * x) / (upper - lower)
