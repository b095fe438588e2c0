"""Results as plain text."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from simstudy.record import Record

if TYPE_CHECKING:
    from simstudy.checks.comparison import Comparison

MOST_ROWS = 24


def number(value: Any, digits: int = 5) -> str:
    if isinstance(value, float):
        return (
            ""
            if math.isnan(value)
            else f"{value:.{digits}g}"
            if abs(value) < 10**digits or abs(value) > 1e15
            else f"{value:.0f}"
        )
    return str(value)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def grid(table: pd.DataFrame, most: int = MOST_ROWS) -> list[str]:
    """Text to the left, and numbers to the right."""
    columns = []
    for name, values in table.head(most).items():
        cells = [
            str(name),
            *(printable(number(value, 3 if str(name).endswith("se") else 5)) for value in values.tolist()),
        ]
        width = max(map(len, cells))
        columns.append(
            [cell.rjust(width) if pd.api.types.is_numeric_dtype(values) else cell.ljust(width) for cell in cells]
        )
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return lines + [f"... and {plural(len(table) - most, 'more row')}"] * (len(table) > most)


def overview(record: Record) -> pd.DataFrame:
    """Every row of a small study. Of a large one, the range for each n and estimator, or else for each estimator."""
    summary = record.summary
    if len(summary) <= MOST_ROWS:
        counts = ["repetitions"] * (record.is_partial or "precision_met" in summary) + [
            c for c in ("fallbacks", "failures") if summary[c].any()
        ]
        return summary[["scenario", "estimator", "risk", "risk_se", "theory", "sure", *counts]]
    keys = ["n", "estimator"] if summary.n.nunique() * summary.estimator.nunique() <= MOST_ROWS else ["estimator"]
    errors = (summary.risk - summary.theory).abs() / summary.risk_se.where(summary.risk_se > 1e-9 * summary.risk)
    columns = {
        "scenarios": ("risk", "size"),
        "least risk": ("risk", "min"),
        "greatest risk": ("risk", "max"),
        "most |risk - theory|/se": ("error", "max"),
    }
    return summary.assign(error=errors).groupby(keys, sort=False).agg(**columns).reset_index()


def problem_lines(record: Record, most: int) -> list[str]:
    return check_lines(record.problems, most)


def check_lines(checks: pd.DataFrame, most: int) -> list[str]:
    lines = []
    for row in checks.head(most).to_dict("records"):
        values = (
            ""
            if row["check"] in ("dominates", "failures")
            else f"observed {number(row['observed'], 6)}, expected {number(row['expected'], 6)}"
        )
        details = "; ".join(filter(None, [values, row["reason"]]))
        lines.append(
            printable(f"{row['verdict'].upper()}  {row['check']}  {row['estimator']}  [{row['scenario']}]  {details}")
        )
    return lines + [f"... and {len(checks) - most:,} more in checks.csv"] * (len(checks) > most)


def verdict(record: Record) -> str:
    counts = record.checks.verdict.value_counts()
    passed, failed, undecided = (int(counts.get(name, 0)) for name in ("pass", "fail", "inconclusive"))
    tally = (
        f"{passed:,} passed, {failed:,} failed, "
        f"{undecided:,} inconclusive (family-wise alpha {record.manifest['config']['alpha']:g})"
    )
    if record.is_partial:
        return f"Verdict: PARTIAL. The run was stopped early; so far {tally}"
    word = {0: "PASS" if passed else "NOTHING FAILED, but nothing could be checked", 1: "FAIL", 3: "INCONCLUSIVE"}[
        record.status
    ]
    return f"Verdict: {word}. {tally}"


def notes(record: Record) -> list[str]:
    summary, found = record.summary, []
    if "precision_met" in summary and not summary.precision_met.all():
        short = summary.scenario[~summary.precision_met].unique()
        found.append(
            f"The precision was not met in {plural(len(short), 'scenario')}, "
            "which max_repetitions stopped first or which have "
            f"no standard error: {'; '.join(short[:3])}{'; ...' * (len(short) > 3)}"
        )
    if (
        heavy := summary.estimator[summary.risk.notna() & summary.risk_se.isna() & (summary.repetitions > 1)]
        .unique()
        .tolist()
    ):
        found.append(
            f"No standard error for {', '.join(heavy[:5])} in some scenarios: the loss has a heavy tail, "
            "so its mean is unreliable too. "
            "If a rule of your own divides by a distance from a point, declare that `pole`"
        )
    return found


def describe(record: Record, extra: Sequence[str] = ()) -> str:
    asked = record.checks[
        record.checks.requested & (record.checks.check == "dominates") & (record.checks.verdict == "pass")
    ]
    lines = [
        printable(record.manifest["title"]),
        "",
        *grid(overview(record)),
        "",
        *check_lines(asked, 8),
        *problem_lines(record, 8),
    ]
    return "\n".join([*lines, *map(printable, notes(record)), *extra, verdict(record)])


def describe_forecast(scenarios: list[tuple[str, str, int]], estimators: list[str], seconds: float) -> str:
    table = pd.DataFrame(scenarios, columns=["scenario", "sampler", "repetitions"])
    units = (86400, "days"), (3600, "hours"), (60, "minutes")
    unit, word = next((pair for pair in units if seconds >= 2 * pair[0]), (1, "seconds"))
    counts = (
        f"{plural(len(table), 'scenario')}, {plural(len(estimators), 'estimator')}, "
        f"{plural(int(table.repetitions.sum()), 'repetition')} in all"
    )
    names = printable(f"Estimators: {', '.join(estimators[:20])}{', ...' * (len(estimators) > 20)}")
    return "\n".join(
        [
            *grid(table, 200),
            "",
            names,
            counts,
            f"Estimated time of a fresh run: about {float(f'{seconds / unit:.2g}'):g} {word}, "
            "and a few seconds for the report",
        ]
    )


def describe_comparison(comparison: "Comparison", names: tuple[str, str]) -> str:
    table, lines = comparison.table, ["One of these results is partial."] * comparison.is_partial
    for name, only in zip(names, (comparison.only_first, comparison.only_second), strict=True):
        lines += [f"Only in {name}:", *grid(only), ""] * bool(len(only))
    differing = table[table.verdict == "fail"].drop(columns=["verdict", "detectable"])
    lines += [*grid(differing), ""] * bool(len(differing))
    counts = (
        f"{(table.verdict == 'pass').sum():,} agree, {len(differing):,} differ, "
        f"{(table.verdict == 'inconclusive').sum():,} inconclusive"
    )
    word = {
        0: "SAME within Monte Carlo error",
        1: "DIFFERENT",
        3: "INCONCLUSIVE: they share nothing, or figures with no standard error",
    }[comparison.status]
    return "\n".join([*lines, f"Verdict: {word}. {counts}"])
