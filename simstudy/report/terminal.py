"""Results as plain text."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from simstudy.report.counterexamples import counterexamples_of
from simstudy.storage.record import Record
from simstudy.storage.verdicts import FAIL, PASS, VERDICTS

if TYPE_CHECKING:
    from simstudy.checks.comparison import Comparison

MOST_ROWS = 24
OF_EVERY_MEAN = ("dominates", "worst_risk")
MOST_MEASURES = 8  # beside each row. Of a large study, only the ranges of two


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
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def digits_for(column: str) -> int:
    """Give the significant digits to show, which are fewer for a standard error."""
    return 3 if column in ("se", "detectable") or column.endswith(("_se", "/se")) else 5


def grid(table: pd.DataFrame, most: int = MOST_ROWS) -> list[str]:
    """Text to the left, and numbers to the right."""
    columns = []
    for name, values in table.head(most).items():
        cells = [
            printable(str(name)),
            *(printable(number(value, digits_for(str(name)))) for value in values.tolist()),
        ]
        width = max(map(len, cells))
        columns.append(
            [cell.rjust(width) if pd.api.types.is_numeric_dtype(values) else cell.ljust(width) for cell in cells]
        )
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if len(table) > most:
        lines.append(f"... and {plural(len(table) - most, 'more row')}")
    return lines


def errors_in_se(summary: pd.DataFrame) -> "pd.Series[float]":
    """Give each simulated risk less its exact value, in standard errors, where those are more than rounding."""
    return (summary.risk - summary.theory) / summary.risk_se.where(summary.risk_se > 1e-9 * summary.risk)


def overview(record: Record) -> pd.DataFrame:
    """Every row of a small study. Of a large one, the range for each n and estimator, or else for each estimator."""
    summary = record.summary
    if len(summary) <= MOST_ROWS:
        columns = ["scenario", "estimator", "risk", "risk_se"]
        columns += [column for column in ("theory", "sure") if summary[column].notna().any()]
        for column in list(record.measures)[:MOST_MEASURES]:
            columns += [column, f"{column}_se"]
        if record.is_partial or "precision_met" in summary:
            columns.append("repetitions")
        return summary[columns + [column for column in ("fallbacks", "failures") if summary[column].any()]]
    keys = ["n", "estimator"] if summary.n.nunique() * summary.estimator.nunique() <= MOST_ROWS else ["estimator"]
    errors = errors_in_se(summary).abs()
    ranges = {
        "scenarios": ("risk", "size"),
        "least risk": ("risk", "min"),
        "greatest risk": ("risk", "max"),
        "most |risk - theory|/se": ("error", "max"),
    }
    grouped = summary.groupby(keys, sort=False)
    table = summary[[*keys, "risk"]].assign(error=errors).groupby(keys, sort=False).agg(**ranges)
    for column in list(record.measures)[:2]:
        table[f"least {column}"] = grouped[column].min()
        table[f"greatest {column}"] = grouped[column].max()
    return table.dropna(axis=1, how="all").reset_index()


def problem_lines(record: Record, most: int) -> list[str]:
    return check_lines(record.problems, most)


def verdict_lines(record: Record) -> list[str]:
    """List the claims about every mean that passed, then the problems, and then the counterexamples."""
    checks = record.checks
    passed = checks[checks.check.isin(OF_EVERY_MEAN) & (checks.verdict == PASS)]
    means = [
        f"Counterexample {each.number}, for a config's means at {each.about['scenario']}:  - {each.item(12)}"
        for each in counterexamples_of(record)[:8]
    ]
    return [*check_lines(passed, 8), *problem_lines(record, 8), *map(printable, means)]


def _values_in(row: dict[Any, Any]) -> str:
    if row["check"] in ("dominates", "failures", "rows", "repeatable"):
        return ""
    claimed = "at most" if row["check"] == "worst_risk" else "expected"
    error = f" (se {row['se']:.2g})" if row["se"] > 0 else ""
    return f"observed {number(row['observed'], 6)}{error}, {claimed} {number(row['expected'], 6)}"


def check_lines(checks: pd.DataFrame, most: int) -> list[str]:
    lines = []
    for row in checks.head(most).to_dict("records"):
        details = "; ".join(filter(None, [_values_in(row), row["reason"]]))
        check = f"measure {row['measure']}" if row["check"] == "measure" else row["check"]
        lines.append(
            printable(f"{row['verdict'].upper()}  {check}  {row['estimator']}  [{row['scenario']}]  {details}")
        )
    if len(checks) > most:
        lines.append(f"... and {len(checks) - most:,} more in checks.csv")
    return lines


def verdict(record: Record) -> str:
    """Give the verdict in one line, which names the estimators of which it says nothing."""
    counts = record.checks.verdict.value_counts()
    passed, failed, undecided = (int(counts.get(name, 0)) for name in VERDICTS)
    tally = (
        f"{passed:,} passed, {failed:,} failed, "
        f"{undecided:,} inconclusive (family-wise alpha {record.manifest['config']['alpha']:g})"
    )
    if record.is_partial:
        return f"Verdict: PARTIAL. The run was stopped early; so far {tally}"
    worst = record.worst_verdict
    words = "NOTHING FAILED, but nothing could be checked" if worst == PASS and not passed else worst.upper()
    sentences = [f"Verdict: {words}", tally]
    checked = set(record.checks.estimator.unique())
    decided = set(record.conclusive.estimator.unique())
    everyone = list(record.manifest["estimators"])
    if names := [name for name in everyone if name in checked - decided]:
        sentences.append(f"Every check was inconclusive for {listed(names, 20)}")
    if names := [name for name in everyone if name not in checked]:
        sentences.append(f"No check applies to {listed(names, 5)}")
    return printable(". ".join(sentences))


def listed(names: Sequence[str], most: int, separator: str = ", ") -> str:
    text = separator.join(names[:most])
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def notes(record: Record) -> list[str]:
    """Say where a precision was missed, and why any figure has no standard error."""
    summary = record.summary
    found = []
    if "precision_met" in summary and not summary.precision_met.all():
        short = summary.scenario[~summary.precision_met].unique().tolist()
        found.append(
            f"The precision was not met in {plural(len(short), 'scenario')}, "
            f"which max_repetitions stopped first or which have no standard error: {listed(short, 3, '; ')}"
        )
    for reason, rows in _withheld(record).groupby("reason", sort=False):
        columns = rows.figure.str.replace(r"coordinate \d+", "coordinates", regex=True).unique().tolist()
        names = rows.estimator.unique().tolist()
        where = plural(rows.scenario.nunique(), "scenario")
        found.append(f"No standard error for {listed(names, 5)} ({listed(columns, 5)}) in {where}: {reason}")
    return found


def _withheld(record: Record) -> pd.DataFrame:
    """Give the figures with no standard error. A result with no table of them lacks one only for a heavy tail."""
    if record.withheld is not None:
        return record.withheld
    summary = record.summary
    return summary[summary.risk.notna() & summary.risk_se.isna()].assign(
        figure="risk", reason="the loss has a heavy tail"
    )


def describe(record: Record, extra: Sequence[str] = ()) -> str:
    lines = [
        printable(record.manifest["title"]),
        *([] if record.loss is None else [printable(f"The loss is {record.loss}")]),
        "",
        *grid(overview(record)),
        "",
        *verdict_lines(record),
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
    names = printable(f"Estimators: {listed(estimators, 20)}")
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
    table = comparison.table
    differing = table[table.verdict == FAIL].drop(columns=["verdict", "detectable"])
    sections = {
        f"Only in {names[0]}:": comparison.only_first,
        f"Only in {names[1]}:": comparison.only_second,
        f"Figures that {names[1]} has lost:": comparison.lost[["scenario", "estimator", "quantity"]],
        "Figures that differ:": differing,
    }
    lines = ["One of these results is partial."] if comparison.is_partial else []
    if not comparison.has_one_loss:
        lines.append("These results are under different losses.")
    for heading, rows in sections.items():
        if len(rows):
            lines += [heading, *grid(rows), ""]
    counts = (
        f"{(table.verdict == 'pass').sum():,} agree, {len(differing):,} differ, "
        f"{(table.verdict == 'inconclusive').sum():,} inconclusive"
    )
    words = {0: "SAME within Monte Carlo error", 1: "DIFFERENT", 3: f"INCONCLUSIVE: {'; '.join(comparison.obstacles)}"}
    return "\n".join([*lines, f"Verdict: {words[comparison.status]}. {counts}"])
