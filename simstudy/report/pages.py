"""The HTML pages. Each is one file, with its figures inside it, and runs no script."""

import base64
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from simstudy.checks.meanings import MEANINGS
from simstudy.report import terminal
from simstudy.report.counterexamples import counterexamples_of, write_means
from simstudy.report.published import printed_table
from simstudy.report.source import Source
from simstudy.report.tables import table_of, table_views
from simstudy.report.terminal import plural
from simstudy.storage.record import Record
from simstudy.storage.verdicts import INCONCLUSIVE, PASS, VERDICTS

if TYPE_CHECKING:
    from simstudy.report.style import Chart

MOST_ROWS = 400
_OF_WITHHELD = ["scenario", "estimator", "figure", "reason"]
_TRUTHS = {
    "mean": "Fixed means",
    "prior": "Means drawn anew in each repetition, from the prior",
    "model": "Drawn anew in each repetition, with any sds, data and covariates of its own, by the model",
}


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


def listing_of(frame: pd.DataFrame, most: int = MOST_ROWS) -> dict[str, Any]:
    shown = frame.head(most)
    columns = [
        [terminal.number(value, terminal.digits_for(str(name))) for value in shown[name].tolist()] for name in shown
    ]
    numeric = [pd.api.types.is_numeric_dtype(shown[name]) for name in shown]
    return {
        "names": list(shown),
        "numeric": numeric,
        "rows": list(zip(*columns, strict=True)),
        "hidden": len(frame) - len(shown),
    }


def draw_figures(charts: Iterable["Chart"], folder: Path | None) -> list[dict[str, str]]:
    """Draw each chart for the page, and as PNG and PDF in the folder's `figures`."""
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
        image = base64.b64encode(png).decode()
        found.append({"name": chart.name, "caption": chart.caption, "item": chart.item, "png": image, "width": width})
    return found


def _source_of(record: Record) -> Source | None:
    """Give what figures and tables are made from. A stopped run has none, since it must end at once."""
    return None if record.is_partial else Source(record)


def _study_charts(source: Source | None) -> Iterator["Chart"]:
    if source:
        from simstudy.report.figures import study_figures

        yield from study_figures(source)


def _write_tables(source: Source | None, folder: Path) -> dict[str, Any]:
    """Write the tables that the config asks for, and that of any printed values. Gives them for the page."""
    if source is None:
        return {"tables": {}, "printed": None}
    tables = {name: table_of(source, view) for name, view in table_views(source).items()}
    for name, table in tables.items():
        (folder / "tables").mkdir(exist_ok=True)
        table.save(folder / "tables" / name)
    if printed := printed_table(source):
        printed.save(folder / "published.md")
        printed.save(folder / "published.tex")
    return {"tables": tables, "printed": printed}


def write_study_report(record: Record, folder: Path, shown_as: str) -> None:
    """Write the page, its figures and its tables. `shown_as` is the folder's name in the commands that it offers."""
    checks = record.checks
    summary = record.summary
    counts = pd.crosstab(checks.check, checks.verdict).reindex(columns=VERDICTS, fill_value=0)
    kinds = [
        {"check": name, "that": words, **counts.loc[name]} for name, words in MEANINGS.items() if name in counts.index
    ]
    columns = ["verdict", "check", "estimator", "scenario", "observed", "expected", "se", "detectable", "reason"]
    if "measure" in checks and checks.measure.any():
        columns.insert(2, "measure")
    if "basis" in checks and checks.check.isin(terminal.OF_EVERY_MEAN).any():
        columns.insert(1, "basis")
    write_means(record, folder)
    source = _source_of(record)
    figures = draw_figures(_study_charts(source), folder)
    rays = {figure["name"]: figure for figure in figures if re.fullmatch(r"counterexample_\d+", figure["name"])}
    notable = pd.concat(
        [record.problems, checks[checks.requested & (checks.verdict == PASS) & ~(checks.printed_se > 0)]]
    )
    page = render_page(
        "study.html",
        manifest=record.manifest,
        status=_banner(record),
        verdict=terminal.verdict(record),
        notes=terminal.notes(record),
        design=_design(record),
        figures=[figure for figure in figures if figure["name"] not in rays],
        proofs=record.manifest.get("proofs", []),
        counterexamples=counterexamples_of(record),
        rays=rays,
        kinds=listing_of(pd.DataFrame(kinds)),
        notable=listing_of(notable[columns], 60),
        undecided=listing_of(checks.loc[(checks.verdict == INCONCLUSIVE) & ~checks.requested, columns], 100),
        withheld=listing_of(pd.DataFrame() if record.withheld is None else record.withheld[_OF_WITHHELD], 100),
        **_write_tables(source, folder),
        overview=listing_of(terminal.overview(record)),
        summary=listing_of(
            summary.drop(columns=[*record.manifest["design_columns"], "risk_skew"]).dropna(axis=1, how="all")
        ),
        folder=shown_as,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _banner(record: Record) -> str:
    if record.is_partial:
        return "partial"
    return record.worst_verdict if len(record.conclusive) else INCONCLUSIVE


def study_fragment(record: Record) -> str:
    """For a notebook."""
    lines = [*terminal.verdict_lines(record), *terminal.notes(record), terminal.verdict(record)]
    figures = draw_figures(islice(_study_charts(_source_of(record)), 1), None)
    return render_page(
        "fragment.html",
        title=record.manifest["title"],
        lines=lines,
        rows=listing_of(terminal.overview(record)),
        figures=figures,
    )


def _values(column: "pd.Series[Any]") -> str:
    values = column.dropna().unique().tolist()
    if len(values) > 6 and pd.api.types.is_numeric_dtype(column):
        return f"{len(values):,} values from {terminal.number(min(values))} to {terminal.number(max(values))}"
    return terminal.listed(list(map(terminal.number, values)), 6)


def _design(record: Record) -> list[str]:
    """Give the study in words: a paragraph, and then a line for each of its parts."""
    manifest = record.manifest
    scenarios = record.summary.drop_duplicates("scenario")
    columns = [name for name in manifest["design_columns"] if name not in ("family", "noise", "n", "sigma")]
    of_noise = [column for column in columns if column.startswith("noise_")]
    lines = [_opening(record, scenarios)]
    for family, group in scenarios.groupby("family", sort=False):
        is_fixed = "norm" in group and group["norm"].notna().any()
        truth = manifest["scenarios"][group.scenario.iloc[0]].get("truth", "mean" if is_fixed else "prior")
        lines.append(_part(_TRUTHS[truth], family, group, [column for column in columns if column not in of_noise]))
    lines += [_part("Noise", noise, group, of_noise) for noise, group in scenarios.groupby("noise", sort=False)]
    lines.append(f"Estimators: {terminal.listed(list(manifest['estimators']), 20)}.")
    methods = Counter(about["method"] for about in manifest["scenarios"].values())
    counts = [f"{method} in {plural(count, 'scenario')}" for method, count in methods.most_common()]
    return [*lines, f"Sampling: {'; '.join(counts)}."]


def _opening(record: Record, scenarios: pd.DataFrame) -> str:
    planned = len(record.manifest["scenarios"])
    least = scenarios.repetitions.min()
    most = scenarios.repetitions.max()
    each = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    begun = f" ({len(scenarios):,} begun)" if len(scenarios) < planned else ""
    has_sigma = (scenarios.sigma != 1).any() or scenarios.df.notna().all()
    sigma = f" and sigma = {_values(scenarios.sigma)}" if has_sigma else ""
    return (
        f"{plural(planned, 'scenario')}{begun}, with {each} repetitions each, "
        f"from the seed {record.manifest['config']['seed']}. "
        f"Each repetition draws x about the means \N{GREEK SMALL LETTER MU}, with n = {_values(scenarios.n)}{sigma}, "
        f"and gives the same x to every estimator. The loss is {record.loss or 'total squared error'}."
    )


def _part(kind: str, name: object, group: pd.DataFrame, columns: list[str]) -> str:
    used = [column for column in columns if group[column].notna().any()]
    settings = "; ".join(f"{column.removeprefix('noise_')}: {_values(group[column])}" for column in used)
    return f"{kind}: {name} ({settings})." if settings else f"{kind}: {name}."
