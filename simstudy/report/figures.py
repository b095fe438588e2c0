"""The figures of a study: those that its config asks for, and then those that it gets anyway."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from simstudy.report.defaults import default_figures
from simstudy.report.drawing import Drawing
from simstudy.report.layout import Layout
from simstudy.report.names import plain
from simstudy.report.rays import ray_charts
from simstudy.report.source import EXACT, SE, VALUE, Source
from simstudy.report.style import Chart
from simstudy.study.document import as_yaml
from simstudy.study.views import AGREEMENT, ESTIMATOR, QUANTITY, FigureView, views_in


def figure_views(source: Source) -> dict[str, FigureView]:
    """Give them by name, with the main one first. A config's figure takes the place of a default one of its name."""
    asked = views_in(source.record.manifest["config"], FigureView, source.vocabulary)
    found = {view.name: view for view in asked}
    taken = {name.lower() for name in found}
    counts: Counter[str] = Counter()
    for keys in default_figures(source):
        counts[keys["name"]] += 1
        name = keys["name"] if counts[keys["name"]] == 1 else f"{keys['name']}_{counts[keys['name']]}"
        if name not in taken:
            found[name] = FigureView.model_validate(keys | {"name": name})
    return found


def study_figures(source: Source) -> Iterator[Chart]:
    for view in figure_views(source).values():
        yield chart_of(source, view)
    yield from ray_charts(source)


def chart_of(source: Source, view: FigureView) -> Chart:
    drawing = Drawing(Layout(source, view))
    return Chart(view.name or "", " ".join(filter(None, _caption(drawing))), drawing.figure, as_yaml(_as_item(view)))


def _as_item(view: FigureView) -> dict[str, Any]:
    """Give a view's keys as a user would type them."""
    given = view.given_parameters
    item: dict[str, Any] = {}
    for key in ("name", "x", "y", "by", "panels", "relative_to", "log", "width"):
        if key not in given:
            continue
        value = given[key]
        if isinstance(value, tuple):
            value = value[0] if len(value) == 1 else list(value)
        item[key] = value
    if view.where:
        item["where"] = view.where
    return item


def _caption(drawing: Drawing) -> Iterator[str]:
    layout = drawing.layout
    rows = layout.rows
    names = layout.source.names
    if layout.quantities == [AGREEMENT]:
        yield "Each simulated risk less its exact value, in standard errors."
        yield "Scenarios that differ only in their means share their noise, so neighbours stray together."
    else:
        yield f"{'; '.join(plain(names.axis(quantity, rows)) for quantity in layout.quantities)}{_fixed(layout)}."
        yield from _of_marks(drawing)
    if reference := layout.view.relative_to:
        yield layout.source.ratio_words(rows, reference)
    if rows.empty:
        yield "There is nothing to draw."
    if any(
        drawing.is_log(quantity) and (rows[VALUE][rows[QUANTITY] == quantity] <= 0).any()
        for quantity in layout.quantities
    ):
        yield "Values of 0 or less have no place on the log scale."
    if drawing.is_log(layout.along) and (rows[layout.along] <= 0).any():
        yield f"Rows where {layout.along} is 0 or less have no place on the log scale."
    yield from layout.omitted


def _fixed(layout: Layout) -> str:
    """Say what all of its rows have in common."""
    if layout.rows.empty:
        return ""
    free = layout.source.free(layout.rows)
    row = free.iloc[0].to_dict()
    usual = {"noise": "normal", "sigma": 1, "observations": 1}
    fixed = [
        str(name)
        for name, cells in free.items()
        if cells.nunique(dropna=False) == 1 and row[name] != usual.get(str(name))
    ]
    words = plain(layout.source.names.settings(row, fixed))
    return f" ({words})" if words else ""


def _of_marks(drawing: Drawing) -> Iterator[str]:
    layout = drawing.layout
    rows = layout.rows
    if layout.quantities == ["theory"] or rows.empty:
        return
    yield "Points are simulated, with 95% intervals that are often smaller than the marker."
    if rows[SE].isna().any():
        yield "Some have no standard error, and so no interval."
    if not (layout.is_categorical or layout.is_scatter):
        if rows[EXACT].notna().any():
            yield "Solid lines join exact values."
        if rows[EXACT].isna().any():
            yield "Dashes join simulated values."
        if any(panel.rows[layout.along].nunique() > drawing.most_markers for panel in layout.panels):
            yield f"At most {drawing.most_markers} points of a series are marked."
    if layout.by == ESTIMATOR and (rows[ESTIMATOR] == "james_stein").any() and drawing.formula_of("james_stein"):
        yield "S is the squared length of x, in units of sigma."
