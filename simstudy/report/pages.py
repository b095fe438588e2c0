"""The HTML pages. Each is one file, with its figures inside it, and runs no script."""

import base64
import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from simstudy.checks.verdicts import MEANINGS
from simstudy.report import terminal
from simstudy.report.published import printed_table
from simstudy.report.terminal import plural
from simstudy.storage.record import Record

if TYPE_CHECKING:
    from simstudy.report.style import Chart

MOST_ROWS = 400


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simstudy.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": terminal.number, "plural": plural, "quote": shlex.quote}
    return environment


def render_page(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


def table_of(frame: pd.DataFrame, most: int = MOST_ROWS) -> dict[str, Any]:
    shown = frame.head(most)
    columns = [
        [terminal.number(value, 3 if str(name).endswith(("se", "detectable")) else 5) for value in shown[name].tolist()]
        for name in shown
    ]
    numeric = [pd.api.types.is_numeric_dtype(shown[name]) for name in shown]
    return {
        "names": list(shown),
        "numeric": numeric,
        "rows": list(zip(*columns, strict=True)),
        "hidden": len(frame) - len(shown),
    }


def draw_figures(charts: Iterable["Chart"], folder: Path | None) -> list[dict[str, str]]:
    """Each as the page needs it, and as PNG and PDF in the folder's `figures`."""
    from simstudy.report.style import render

    found = []
    for chart in charts:
        figure = chart.draw()
        png = render(figure, "png")
        if folder:
            figure.set_layout_engine("none")  # it has been laid out once
            (folder / "figures").mkdir(exist_ok=True)
            (folder / "figures" / f"{chart.name}.png").write_bytes(png)
            (folder / "figures" / f"{chart.name}.pdf").write_bytes(render(figure, "pdf"))
        width = f"{figure.get_figwidth() * 115:.0f}"
        found.append(
            {"name": chart.name, "caption": chart.caption, "png": base64.b64encode(png).decode(), "width": width}
        )
    return found


def _study_charts(record: Record) -> list["Chart"]:
    if record.is_partial:  # a stopped run must end at once
        return []
    from simstudy.report.figures import study_figures

    return list(study_figures(record))


def write_study_report(record: Record, folder: Path, shown_as: str) -> None:
    """`shown_as` is the folder's name in the commands that the page offers."""
    checks, summary, printed = record.checks, record.summary, printed_table(record)
    if printed and not record.is_partial:
        (folder / "published.md").write_text(printed.markdown(), encoding="utf-8")
        (folder / "published.tex").write_text(printed.latex(), encoding="utf-8")
    counts = pd.crosstab(checks.check, checks.verdict).reindex(columns=["pass", "fail", "inconclusive"], fill_value=0)
    kinds = [
        {"check": name, "that": words, **counts.loc[name]} for name, words in MEANINGS.items() if name in counts.index
    ]
    columns = list(checks.columns[:9])
    notable = pd.concat(
        [record.problems, checks[checks.requested & (checks.verdict == "pass") & ~(checks.printed_se > 0)]]
    )
    page = render_page(
        "study.html",
        manifest=record.manifest,
        status=_banner(record),
        verdict=terminal.verdict(record),
        notes=terminal.notes(record),
        design=_design(record),
        figures=draw_figures(_study_charts(record), folder),
        kinds=table_of(pd.DataFrame(kinds)),
        notable=table_of(notable[columns], 60),
        undecided=table_of(checks.loc[(checks.verdict == "inconclusive") & ~checks.requested, columns], 100),
        withheld=table_of(pd.DataFrame() if record.withheld is None else record.withheld.iloc[:, :4], 100),
        printed=printed,
        overview=table_of(terminal.overview(record)),
        summary=table_of(
            summary.drop(columns=[*record.manifest["design_columns"], "risk_skew"]).dropna(axis=1, how="all")
        ),
        folder=shown_as,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _banner(record: Record) -> str:
    if record.is_partial:
        return "partial"
    if record.status == 1:
        return "fail"
    return "pass" if record.passed and len(record.conclusive) else "inconclusive"


def study_fragment(record: Record) -> str:
    """For a notebook."""
    lines = [*terminal.problem_lines(record, 8), *terminal.notes(record), terminal.verdict(record)]
    figures = draw_figures(_study_charts(record)[:1], None)
    return render_page(
        "fragment.html",
        title=record.manifest["title"],
        lines=lines,
        rows=table_of(terminal.overview(record)),
        figures=figures,
    )


def _values(column: "pd.Series[Any]") -> str:
    values = column.dropna().unique().tolist()
    if len(values) > 6 and pd.api.types.is_numeric_dtype(column):
        return f"{len(values):,} values from {terminal.number(min(values))} to {terminal.number(max(values))}"
    return ", ".join(map(terminal.number, values[:6])) + ", ..." * (len(values) > 6)


def _design(record: Record) -> list[str]:
    """The study in words."""
    summary, manifest = record.summary, record.manifest
    scenarios, columns = summary.drop_duplicates("scenario"), manifest["design_columns"][4:]
    least, most = scenarios.repetitions.min(), scenarios.repetitions.max()
    each = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    begun = f" ({len(scenarios):,} begun)" * (len(scenarios) < len(manifest["scenarios"]))
    lines = [
        f"{plural(len(manifest['scenarios']), 'scenario')}{begun}, with {each} repetitions each, "
        f"from the seed {manifest['config']['seed']}. "
        f"Each repetition draws x = \N{GREEK SMALL LETTER MU} + noise, "
        f"with n = {_values(scenarios.n)} and sigma = {_values(scenarios.sigma)}, "
        "and gives the same x to every estimator. Risk is the mean total squared error."
    ]
    for key, owned in (
        ("family", [c for c in columns if not c.startswith("noise_")]),
        ("noise", [c for c in columns if c.startswith("noise_")]),
    ):
        for name, group in scenarios.groupby(key, sort=False):
            fixed = "norm" in group and group["norm"].notna().any()
            kind = (
                "Noise"
                if key == "noise"
                else "Fixed means"
                if fixed
                else "Means drawn anew in each repetition, from the prior"
            )
            settings = [
                f"{column.removeprefix('noise_')}: {_values(group[column])}"
                for column in owned
                if group[column].notna().any()
            ]
            lines.append(f"{kind}: {name}" + (f" ({'; '.join(settings)})." if settings else "."))
    names = list(manifest["estimators"])
    lines.append(f"Estimators: {', '.join(names[:20])}{f', and {len(names) - 20:,} more' * (len(names) > 20)}.")
    methods = pd.Series([about["method"] for about in manifest["scenarios"].values()]).value_counts()
    return [
        *lines,
        "Sampling: " + "; ".join(f"{method} in {plural(count, 'scenario')}" for method, count in methods.items()) + ".",
    ]
