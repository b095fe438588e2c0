"""What `run` and `load` return."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from simstudy import assistant
from simstudy.errors import InputError, unknown
from simstudy.report import terminal
from simstudy.storage import folders
from simstudy.storage.folders import MANIFEST
from simstudy.storage.record import Record
from simstudy.study.views import Bold, FigureView, TableView, View, without_nones

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simstudy.report.source import Source
    from simstudy.report.typeset import Table

Columns = str | Sequence[str]
Kind = TypeVar("Kind", bound=View)


@dataclass(repr=False, eq=False)
class Result(Record):
    """What a study found: its figures in `summary`, and its verdicts in `checks`.

    Both are DataFrames, as in summary.csv and checks.csv. `summary` has a row for each scenario and estimator.
    """

    # Deferred, so that a run that draws nothing does not pay for them.
    _make_curves: Callable[[], pd.DataFrame | None] | None = None
    _config_folder: Path | None = None
    _source: Path | None = None  # the config's file

    def _with_curves(self) -> Record:
        if self._make_curves:
            self.curves = self._make_curves()
            self._make_curves = None
        return self

    def _shown(self, labels: Mapping[str, str] | None = None) -> "Source":
        from simstudy.report.source import Source

        return Source(self._with_curves(), labels)

    def figures(self) -> dict[str, "Figure"]:
        """Give every figure of the report by name, as a matplotlib figure that can be restyled and saved."""
        from simstudy.report.figures import study_figures

        return {chart.name: chart.draw() for chart in study_figures(self._shown())}

    def plot(
        self,
        name: str | None = None,
        *,
        x: str | None = None,
        y: Columns | None = None,
        by: str | None = None,
        panels: Columns | None = None,
        relative_to: str | None = None,
        log: Columns | None = None,
        where: Mapping[str, Any] | None = None,
        width: float | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> "Figure":
        """Draw a figure. The keywords are the keys of an item of a config's `figures`, and its `labels`.

        With a name, they change the report's figure of that name. With no name, `x` or `y`, they change its main one.
        """
        from simstudy.report.figures import chart_of, figure_views, study_figures
        from simstudy.report.rays import ray_charts
        from simstudy.report.style import draw_named

        source = self._shown(labels)
        keys = without_nones(
            {
                "x": x,
                "y": y,
                "by": by,
                "panels": panels,
                "relative_to": relative_to,
                "log": log,
                "where": where,
                "width": width,
            }
        )
        if not keys:
            return draw_named(study_figures(source), name)
        if name in [chart.name for chart in ray_charts(source)]:
            if keys.keys() != {"width"}:
                raise InputError(f"{name} takes only `width` and `labels`. Its numbers are in the table `rays`")
            return draw_named(ray_charts(source, FigureView(**keys).width), name)
        view = _changed(FigureView, figure_views(source), name, keys, is_new=bool(x or y))
        return chart_of(source, view.spelt_as_in(source.vocabulary)).draw()

    def table(
        self,
        name: str | None = None,
        *,
        rows: Columns | None = None,
        columns: Columns | None = None,
        value: Columns | None = None,
        se: bool | None = None,
        bold: Bold | Sequence[Bold] | None = None,
        relative_to: str | None = None,
        where: Mapping[str, Any] | None = None,
        decimals: int | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> "Table":
        """Make a table. The keywords are the keys of an item of a config's `tables`, and its `labels`.

        With a name, they change the config's table of that name. By default a table has every risk.
        """
        from simstudy.report.tables import table_of, table_views

        source = self._shown(labels)
        keys = {"rows": rows, "columns": columns, "value": value, "se": se, "bold": bold, "decimals": decimals}
        keys = without_nones(keys | {"relative_to": relative_to, "where": where})
        asked = table_views(source)
        view = _changed(TableView, asked, name, keys, is_new=bool(keys) or not asked)
        return table_of(source, view.spelt_as_in(source.vocabulary))

    def assert_passed(self) -> None:
        """Raise an AssertionError that lists the checks that did not pass, or says that none was conclusive."""
        __tracebackhide__ = True
        if not self.passed or self.conclusive.empty:
            raise AssertionError(
                "\n".join([self.manifest["title"], *terminal.problem_lines(self, 20), terminal.verdict(self)])
            )

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write the tables, the figures and the report to a folder that is new, empty, or holds an earlier result."""
        folder = Path(out)
        manifest: dict[str, Any] = dict(self.manifest)
        folders.claim(folder, MANIFEST)
        if self._config_folder:
            manifest["config_folder"] = folders.relative(self._config_folder, folder)
        manifest["source"] = self._source and folders.relative(self._source, folder)
        record = self._with_curves().as_data()
        if "matplotlib" in sys.modules:  # a user's code may have set its style, which only this process knows
            assistant.dismiss()
        with (
            folders.replacing(folder, MANIFEST, manifest) as staging,
            assistant.meanwhile(partial(_write_report, record, staging.absolute(), str(out))),
        ):
            manifest["tables"] = record.write_tables(staging)

    def __repr__(self) -> str:
        return terminal.describe(self)

    def _repr_html_(self) -> str:
        from simstudy.report.pages import study_fragment

        return study_fragment(self._with_curves())


def _changed(kind: type[Kind], known: dict[str, Kind], name: str | None, keys: dict[str, Any], is_new: bool) -> Kind:
    """Give the view of this name with these keys changed. With no name that is the first, unless the view `is_new`."""
    if name in known or (name is None and not is_new):
        start = known[name] if name else next(iter(known.values()))
        return kind(**start.given_parameters | keys)
    if name is not None and not (is_new and keys):
        raise InputError(unknown(kind.section[:-1], name, known))
    return kind(**keys)


def _write_report(record: Record, folder: Path, shown_as: str) -> None:
    from simstudy.report.pages import write_study_report

    write_study_report(record, folder, shown_as)
