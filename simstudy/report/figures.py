"""The figures of a study."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy.engine.moments import MOST_SKEW
from simstudy.measures.base import Units
from simstudy.report.layout import Panel, arrange, paths
from simstudy.report.rays import ray_charts
from simstudy.report.style import (
    COLOURS,
    GREY,
    MOST_PANELS,
    Chart,
    is_logarithmic,
    label,
    literal,
    panels,
    series,
    spread,
)
from simstudy.storage.record import Record

_AXES = {
    "norm": r"$\Vert\mu\Vert$",
    "noise_rho": "correlation of the noise",
    "noise_df": "degrees of freedom of the noise",
}
_TAKEN_STEMS = (
    r"coordinates|path|agreement|dominance|counterexample_\d+|con|prn|aux|nul|com\d|lpt\d|.*_by_(norm|estimator)"
)
_MOST_POINTS = 2000  # in a series, which is more than a panel has pixels across
_POINTS = "Points are simulated, with 95% intervals (often smaller than the marker)."


def study_figures(record: Record) -> Iterator[Chart]:
    """The main figure comes first."""
    has_infinite = np.isinf(record.summary.risk).any()
    record = replace(record, summary=record.summary.replace([np.inf, -np.inf], np.nan)) if has_infinite else record
    summary = record.summary
    swept = paths(record)
    if record.coordinates is not None:
        caption = f"The risk of each coordinate, or of each level of the means. {_POINTS} Lines are exact."
        yield Chart("coordinates", caption, partial(_coordinates, record))
    if swept:
        caption = f"Risk and mean SURE as a parameter varies. {_POINTS} Lines join the exact risks."
        yield Chart("path", caption, partial(_paths, summary, swept))
    if "optimism" in summary and summary.optimism.notna().any():
        caption = (
            f"Tuning by SURE, for each coordinate. The minimised SURE is lower than the risk by the optimism. {_POINTS}"
        )
        yield Chart("optimism", caption, partial(_optimism, record))
    rest = summary[~summary.estimator.isin([name for _, values in swept.values() for name in values])]
    titles = {column: about["title"] for column, about in record.measures.items() if about["title"]}
    for column, words in {"risk": _risk_words(record), **titles}.items():
        if column in rest and rest[column].notna().any():
            yield from _measure_charts(
                record, rest[rest[column].notna()], rest.estimator.unique().tolist(), column, words
            )
    caption = (
        "Simulated less exact risk, in standard errors. If they agree, each point lies in the band 95% of the time. "
        "Scenarios that differ only in their means share their noise, so neighbours stray together."
    )
    if summary.theory.notna().any() or summary.risk.isna().all():  # a report has at least one figure
        yield Chart("agreement", caption, partial(_agreement, record))
    yield from ray_charts(record, _risk_words(record))


def _risk_words(record: Record) -> str:
    return "Risk" if record.loss is None else f"Risk: {record.loss}"


def _file_stem(record: Record, column: str) -> str:
    """Give a name for a column's figures that is safe as that of a file, and is no other figure's."""
    if re.fullmatch(r"[a-z][a-z0-9_]{0,50}", column) and not re.fullmatch(_TAKEN_STEMS, column):
        return column
    return f"{list(record.measures).index(column) + 1}_{re.sub('[^a-z0-9]+', '_', column.lower())[:50]}".rstrip("_")


def _measure_charts(
    record: Record, rows: pd.DataFrame, everyone: list[str], column: str, words: str
) -> Iterator[Chart]:
    """An estimator keeps its colour from one figure to the next, while there are colours enough."""
    arranged = arrange(record, rows)
    present = rows.estimator.unique().tolist()
    stem = _file_stem(record, column)
    kinds = {
        "dominance" if column == "risk" else f"{stem}_by_norm": [panel for panel in arranged if panel.x == "norm"],
        stem: [panel for panel in arranged if panel.x not in ("norm", None)],
        f"{stem}_by_estimator": [panel for panel in arranged if panel.x is None],
    }
    for name, found in kinds.items():
        if not found:
            continue
        caption = f"{words} of each estimator. {_POINTS}"
        if column == "risk":
            exact = "Bars mark" if found[0].x is None else "Curves are" if found[0].x == "norm" else "Lines join"
            caption += f" {exact} the exact risks, and a dotted line is the MLE's, where those are known."
        if rows[f"{column}_se"].isna().any():
            caption += " Some points have no standard error, and so no interval."
        if column == "risk" and record.summary.risk.isna().any():
            caption += " Risks that are infinite or empty are not drawn."
        if len(found) > MOST_PANELS:
            caption += f" These are {MOST_PANELS} of {len(found):,} panels; summary.csv has everything."
        names = everyone if found[0].x and len(everyone) <= len(COLOURS) else present
        most = 40 if found[0].x is None else len(COLOURS)
        caption += f" Only the first {most} estimators are drawn." * (len(names) > most)
        yield Chart(
            name,
            caption,
            partial(_dots if found[0].x is None else _sweeps, record, spread(found), names[:most], column, words),
        )


def _points(axis: Axes, x: Any, y: Any, se: Any, index: int, size: float = 3.5, fill: str = "none") -> None:
    style = series(index, linestyle="none", markersize=size, fillstyle=fill, markeredgewidth=0.8)
    axis.vlines(x, y - 1.96 * se, y + 1.96 * se, color=style["color"], linewidth=0.8)
    axis.plot(x, y, **style)


def _series(
    axis: Axes, name: str, index: int, x: Any, rows: pd.DataFrame, column: str, unit: Any = 1.0, curve: Any = None
) -> None:
    """Points, and a line where there is theory."""
    if len(rows) > _MOST_POINTS:
        shown = spread(range(len(rows)), _MOST_POINTS)
        x, rows, unit = x.iloc[shown], rows.iloc[shown], unit.iloc[shown] if np.ndim(unit) else unit
    if curve is None and column == "risk" and rows.theory.notna().any():
        curve = x, rows.theory / unit
    if curve is not None:
        axis.plot(*curve, **series(index, marker=""))
    fill: Any = "full" if curve is None else "none"  # hollow, to show the curve through them
    _points(axis, x, rows[column] / unit, rows[f"{column}_se"] / unit, index, 3.5 if len(rows) < 60 else 1.5, fill)
    style = series(index) if curve is not None else series(index, linestyle="none")
    label(axis, literal(name), Line2D([], [], **style, markersize=4.5, fillstyle=fill))


def _mle_risk(record: Record, rows: pd.DataFrame) -> "pd.Series[float]":
    return rows.scenario.map(lambda name: record.manifest["scenarios"][name]["mle_risk"]).astype(float)


def _finish(axis: Axes, panel: Panel, ylabel: str) -> None:
    assert panel.x is not None
    axis.set(title=literal(panel.title), xlabel=_AXES.get(panel.x) or literal(panel.x), ylabel=ylabel)
    if is_logarithmic(panel.rows[panel.x].tolist()):
        axis.set_xscale("log")


def _is_drawn_from_zero(record: Record, column: str) -> bool:
    about = record.manifest.get("loss") if column == "risk" else record.measures[column]
    return about is None or about["is_drawn_from_zero"]


def _sweeps(record: Record, found: list[Panel], names: list[str], column: str, words: str) -> Figure:
    with panels(len(found)) as (figure, axes):
        for axis, panel in zip(axes, found, strict=True):
            assert panel.x is not None
            has_level = _mle_risk(record, panel.rows).notna().all()
            is_loss = column == "risk" or record.measures[column]["units"] == Units.SQUARED
            relative = has_level and is_loss and panel.x in ("n", "sigma", "observations")
            is_near = (panel.rows.risk > 0.1 * _mle_risk(record, panel.rows)).any()
            # Else it would flatten the rest.
            if column == "risk" and has_level and (is_near or panel.rows.family.iloc[0] != "sparse"):
                level = 1 + 0 * panel.rows.n if relative else _mle_risk(record, panel.rows)
                (line,) = axis.plot(panel.rows[panel.x], level, color=GREY, linestyle=":")
                if "mle" not in names:
                    label(axis, "exact risk of the MLE", line)
            for index, name in enumerate(names):
                rows, curve = panel.rows[panel.rows.estimator == name], None
                if record.curves is not None and (panel.x, column) == ("norm", "risk"):
                    exact = record.curves[
                        record.curves.scenario.isin(rows.scenario) & (record.curves.estimator == name)
                    ]
                    curve = (exact.norm, exact.theory) if len(exact) else None
                if len(rows):
                    _series(
                        axis,
                        name,
                        index,
                        rows[panel.x],
                        rows,
                        column,
                        _mle_risk(record, rows) if relative else 1.0,
                        curve,
                    )
            _finish(axis, panel, literal(f"{words} / MLE's risk" if relative else words, 32))
            values = panel.rows[column]
            if len(names) > 4 and not relative and values.max() > 8 * values.min() > 0:
                axis.set_yscale("log")
            elif _is_drawn_from_zero(record, column):
                axis.set_ylim(0, 1.04 * axis.get_ylim()[1])
    return figure


def _dots(record: Record, found: list[Panel], names: list[str], column: str, words: str) -> Figure:
    with panels(len(found), 0.95 + 0.22 * len(names)) as (figure, axes):
        for axis, panel in zip(axes, found, strict=True):
            rows = panel.rows[panel.rows.estimator.isin(names)]
            places = rows.estimator.map(names.index)
            axis.errorbar(
                rows[column],
                places,
                xerr=1.96 * rows[f"{column}_se"].fillna(0),
                fmt="o",
                ms=4,
                mfc="none",
                color=COLOURS[0],
            )
            if column == "risk":
                axis.plot(rows.theory, places, "|", color=COLOURS[1], markersize=10)
                axis.axvline(level := _mle_risk(record, rows).iloc[0], color=GREY, linestyle=":")
                if rows.risk.max() > 20 * level and rows.risk.min() > 0:
                    axis.set_xscale("log")
                elif _is_drawn_from_zero(record, column):
                    axis.set_xlim(0, 1.06 * np.fmax(level, rows.risk.max()) or 1.0)
            elif _is_drawn_from_zero(record, column):
                axis.set_xlim(0, 1.1 * axis.get_xlim()[1])
            leftmost = axis.get_subplotspec().is_first_col()  # type: ignore[union-attr]
            axis.set_yticks(range(len(names)), [literal(name) * leftmost for name in names])
            axis.set(title=literal(panel.title, 34), xlabel=literal(words, 34), ylim=(len(names) - 0.4, -0.6))
            axis.grid(axis="y", color="#eeeeee")
    return figure


def _paths(summary: pd.DataFrame, swept: dict[str, tuple[str, dict[str, float]]]) -> Figure:
    found = spread([(group, scenario) for group in swept for scenario in summary.scenario.unique()])
    with panels(len(found), 2.9) as (figure, axes):
        for axis, (group, scenario) in zip(axes, found, strict=True):
            parameter, values = swept[group]
            rows = summary[(summary.scenario == scenario) & summary.estimator.isin(values)]
            rows = rows.assign(x=rows.estimator.map(values)).sort_values("x")
            _series(axis, "risk", 0, rows.x, rows, "risk", curve=(rows.x, rows.theory))
            if rows.sure.notna().any():
                _points(axis, rows.x, rows.sure, rows.sure_se, 1, 5.5)
                label(axis, "mean SURE", axis.lines[-1])
            axis.set(title=f"{literal(group)}\n{literal(scenario)}", xlabel=literal(parameter), ylabel="Risk")
            axis.set_xscale("log" if is_logarithmic(rows.x.tolist()) else "linear")
    return figure


def _optimism(record: Record) -> Figure:
    tuned = record.summary[record.summary.optimism.notna()]
    found = spread(
        [(name, panel) for name, rows in tuned.groupby("estimator", sort=False) for panel in arrange(record, rows, "n")]
    )
    columns = {
        "risk": "risk of the tuned rule",
        "best_fixed_risk": "risk of the best fixed parameter",
        "minimised_sure": "mean minimised SURE",
    }
    with panels(len(found), 2.9) as (figure, axes):
        for axis, (name, panel) in zip(axes, found, strict=True):
            rows, x = panel.rows, panel.x or "n"
            for index, (column, words) in enumerate(columns.items()):
                _series(axis, words, index, rows[x], rows, column, rows.n, curve=(rows[x], rows[column] / rows.n))
            _finish(axis, Panel(panel.title, x, rows), "Risk / n")
            axis.set_title(f"{literal(name)}\n{literal(panel.title)}".strip())
    return figure


def _coordinates(record: Record) -> Figure:
    assert record.coordinates is not None
    table, names = record.coordinates, record.summary.estimator.unique()[: len(COLOURS)]
    if sweeps := [
        panel for panel in arrange(record, record.summary) if panel.x == "norm" and panel.rows.scenario.nunique() > 4
    ]:
        return _first_and_last(table, spread(sweeps, MOST_PANELS // 2), list(names))
    scenarios = spread(table.scenario.unique())
    with panels(len(scenarios)) as (figure, axes):
        for axis, scenario in zip(axes, scenarios, strict=True):
            for index, name in enumerate(names):
                rows = table[(table.scenario == scenario) & (table.estimator == name)]
                _series(axis, name, index, rows.coordinate, rows, "risk")
            axis.set(title=literal(scenario), xlabel="coordinate", ylabel="Risk", ylim=(0, None))
    return figure


def _first_and_last(table: pd.DataFrame, found: list[Panel], names: list[str]) -> Figure:
    with panels(2 * len(found), 2.9) as (figure, axes):
        for position, axis in enumerate(axes):
            panel = found[position // 2]
            coordinate = panel.rows.n.iloc[0] if position % 2 else 1
            for index, name in enumerate(names):
                design = panel.rows.loc[panel.rows.estimator == name, ["scenario", "estimator", "norm"]]
                rows = design.merge(table[table.coordinate == coordinate])
                _series(axis, name, index, rows.norm, rows, "risk")
            _finish(axis, panel, f"Risk of coordinate {coordinate}")
            axis.set_ylim(0, None)
    return figure


def _agreement(record: Record) -> Figure:
    summary = record.summary
    rows = summary.assign(
        place=pd.factorize(summary.scenario)[0], error=(summary.risk - summary.theory) / summary.risk_se
    )
    rows = rows[np.isfinite(rows.error) & (rows.risk_se > 1e-9 * rows.risk) & (rows.risk_skew.abs() <= MOST_SKEW)]
    everyone = summary.estimator.unique().tolist()
    many = rows.estimator.nunique() > len(COLOURS)
    groups = rows.estimator.map(
        {name: about["group"] if many else name for name, about in record.manifest["estimators"].items()}
    )
    with panels(1, 2.2) as (figure, (axis,)):
        axis.axhspan(-1.96, 1.96, color="#eeeeee")
        axis.axhline(0, color=GREY, linewidth=0.6)
        for index, (name, part) in enumerate(rows.groupby(groups, sort=False)):
            index = index if many or len(everyone) > len(COLOURS) else everyone.index(name)
            style = series(index, linestyle="none", markersize=3.5 if len(rows) < 2000 else 1, markerfacecolor="none")
            (line,) = axis.plot(part.place, part.error, **style, markeredgewidth=0.7, rasterized=len(rows) > 5000)
            if index < 2 * len(COLOURS):
                label(axis, literal(name), line)
        if rows.empty:
            axis.text(
                0.5, 0.9, "No risk here has both a theory and a standard error", ha="center", transform=axis.transAxes
            )
        reach = max(4.0, 1.1 * rows.error.abs().max())
        axis.set(
            xlabel="scenario, in the order of summary.csv",
            ylabel="(simulated \N{MINUS SIGN} exact) / se",
            ylim=(-reach, reach),
        )
        axis.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    return figure
