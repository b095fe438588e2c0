"""The report of an analysis."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.analysis.findings import Summarised
from simstudy.analysis.origin import Role, shortened
from simstudy.analysis.output import other_columns
from simstudy.analysis.words import decimals_for_width, in_words, rounded
from simstudy.report.estimate_figures import estimate_figures, places_to_name
from simstudy.report.pages import draw_figures, render_page
from simstudy.report.style import Chart
from simstudy.report.z_figures import z_figures

_MOST_TESTS = 25  # rows, where there are no estimates to rank
_OTHER_COLUMNS = 3
_OF_ESTIMATES = ("ranked", "funnel")


def analysis_figures(analysis: Summarised) -> Iterator[Chart]:
    """List every figure. The article's four lead only if the data are z-values."""
    groups = [estimate_figures(analysis), z_figures(analysis)]
    for group in reversed(groups) if analysis.has_z_values else groups:
        yield from group


def _shown(analysis: Summarised) -> list[Chart]:
    """Choose the figures for a page. Those about nulls are left out where there are none."""
    charts = analysis_figures(analysis)
    if analysis.observations.kind == "p":  # which have no left and right
        return [chart for chart in charts if chart.name == "histogram"]
    return [chart for chart in charts if not analysis.is_about_estimates or chart.name in (*_OF_ESTIMATES, "prior")]


def _ranked_table(analysis: Summarised) -> dict[str, list[str]]:
    rows = analysis.ranked(places_to_name(analysis.ranking.size))
    decimals = decimals_for_width(float((rows.upper - rows.lower).quantile(0.25)))
    table = {"row": [shortened(name, 70) for name in rows["name"]]}
    for name in ("posterior_mean", "lower", "upper", "raw"):
        table[name] = [rounded(value, decimals) for value in rows[name]]
    table["rank"] = [f"{rank:,}" for rank in rows["rank"]]
    if analysis.is_away:
        table["plausible ranks"] = ["{:,} to {:,}".format(*analysis.plausible_ranks(rank - 1)) for rank in rows["rank"]]
    if not analysis.is_about_estimates:
        table |= _chances(rows, ["false_sign_rate"])
    return _with_inputs(table, analysis, rows.row.tolist())


def _tests_table(analysis: Summarised) -> dict[str, list[str]]:
    own = analysis.own_columns
    rows = np.argsort(-np.nan_to_num(np.abs(analysis.rows.z), nan=-1.0), kind="stable")[:_MOST_TESTS].tolist()
    given = analysis.observations.given[Role.X][rows]
    table = {"row": analysis.observations.origin.names(rows), "raw": [f"{value:.3g}" for value in given]}
    return _with_inputs(table | _chances(own.iloc[rows], ["local_fdr", "q_value"]), analysis, rows)


def _chances(rows: pd.DataFrame, names: list[str]) -> dict[str, list[str]]:
    def shown(chance: float) -> str:
        return "" if np.isnan(chance) else "< 0.001" if chance < 0.001 else f"{chance:.3f}"

    table = {"discovery": ["yes" if found else "no" for found in rows.discovery.fillna(False)]}
    return table | {name: list(map(shown, rows[name])) for name in names}


def _with_inputs(table: dict[str, list[str]], analysis: Summarised, rows: list[int]) -> dict[str, list[str]]:
    others = other_columns(analysis.observations, rows, _OTHER_COLUMNS)
    return table | {f"input_{name}" if name in (*table, "reason") else name: cells for name, cells in others.items()}


def _table(analysis: Summarised) -> dict[str, Any]:
    columns = _ranked_table(analysis) if analysis.ranking.size else _tests_table(analysis)
    return {
        "names": list(columns),
        "numeric": [name != "row" for name in columns],
        "rows": list(zip(*columns.values(), strict=True)),
        "hidden": 0,
    }


def write_analysis_report(analysis: Summarised, folder: Path) -> None:
    name = analysis.observations.origin.title
    figures = draw_figures(_shown(analysis), folder)
    has_signed_z = analysis.has_z_values and analysis.observations.kind != "p"
    leading = figures if has_signed_z else [each for each in figures if each["name"] in _OF_ESTIMATES]
    page = render_page(
        "analysis.html",
        title=f"Empirical Bayes analysis of {name}" if name else "Empirical Bayes analysis",
        summary=analysis.summary,
        words=in_words(analysis),
        figures=leading,
        later_figures=figures[len(leading) :],
        rows=_table(analysis),
        ranked=analysis.ranking.size,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def analysis_fragment(analysis: Summarised) -> str:
    """Give a short report, for a notebook."""
    words = in_words(analysis)
    return render_page(
        "fragment.html",
        title="Empirical Bayes analysis",
        lines=[*words.opening, *words.more, *analysis.summary["notes"]],
        rows=_table(analysis),
        figures=draw_figures(_shown(analysis)[:2], None),
    )
