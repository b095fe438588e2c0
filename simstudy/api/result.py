"""What `run` and `load` return."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simstudy import assistant
from simstudy.report import terminal
from simstudy.storage import folders
from simstudy.storage.folders import MANIFEST
from simstudy.storage.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False, eq=False)
class Result(Record):
    """`summary` and `checks` are the tables of summary.csv and checks.csv."""

    # Deferred, so that a run that draws nothing does not pay for them.
    _make_curves: Callable[[], pd.DataFrame | None] | None = None
    _config_folder: Path | None = None
    _source: Path | None = None  # the config's file

    def _with_curves(self) -> Record:
        if self._make_curves:
            self.curves, self._make_curves = self._make_curves(), None
        return self

    def figures(self) -> dict[str, "Figure"]:
        """Every figure of the report, by name, as a matplotlib figure that can be restyled and saved."""
        from simstudy.report.figures import study_figures

        return {chart.name: chart.draw() for chart in study_figures(self._with_curves())}

    def plot(self, name: str | None = None) -> "Figure":
        """The main figure, or the one of this name."""
        from simstudy.report.figures import study_figures
        from simstudy.report.style import draw_named

        return draw_named(study_figures(self._with_curves()), name or None)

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


def _write_report(record: Record, folder: Path, shown_as: str) -> None:
    from simstudy.report.pages import write_study_report

    write_study_report(record, folder, shown_as)
