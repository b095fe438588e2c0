"""The steps of an analysis: table, fits, estimates, report."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
from numpy.typing import ArrayLike

from simstudy.analysis.findings import Findings, in_words
from simstudy.analysis.observations import Observations
from simstudy.analysis.output import write_beside
from simstudy.analysis.workflow import Choices
from simstudy.errors import InputError, unknown
from simstudy.storage import folders
from simstudy.storage.folders import SUMMARY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXAMPLES = {
    "prostate": (
        "prostate_singh2002.csv",
        "Data: 6033 z-values computed from the prostate study of Singh et al. (2002), "
        "as the R package sda distributes it. "
        "They differ slightly (by under 0.07) from Efron's own vector, "
        "so some figures differ slightly from his article's.",
    )
}


class AnalysisResult(Findings):
    """An analysis that can be drawn and saved."""

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures, by name, as matplotlib figures."""
        from simstudy.report.analysis import analysis_figures

        return {chart.name: chart.draw() for chart in analysis_figures(self)}

    def plot(self, name: str = "shrinkage") -> "Figure":
        from simstudy.report.analysis import analysis_figures
        from simstudy.report.style import draw_named

        return draw_named(analysis_figures(self), name)

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write estimates.csv, summary.json, prior.csv, the figures and the report."""
        from simstudy.report.analysis import write_analysis_report

        previous = folders.claim(Path(out), SUMMARY)
        source = self.observations.path.resolve() if self.observations.path else None
        if previous and source in [Path(out, name).resolve() for name in previous["files"]]:
            raise InputError(f"{out}: the results would replace the input file. Choose another folder with --out")
        origin = source and folders.relative(source, Path(out))
        with folders.replacing(Path(out), SUMMARY, {**self.summary, "source": origin}) as staging:
            write_beside(self.observations, self.own_columns, staging / "estimates.csv")
            if self.fit:
                self.prior.to_csv(staging / "prior.csv", index=False, lineterminator="\n")
            write_analysis_report(self, staging)

    def __repr__(self) -> str:
        return "\n".join(
            [
                *in_words(self.summary),
                *(f"Note: {note}" for note in self.summary["notes"]),
                *filter(None, [self.credit]),
            ]
        )

    def _repr_html_(self) -> str:
        from simstudy.report.analysis import analysis_fragment

        return analysis_fragment(self)


def file_of(file: Path | None, example: str | None) -> Path:
    """Give the user's file, or that of the example."""
    if file is not None and example is None:
        return file
    if file is not None or example is None:
        raise InputError("give either a file of values, or --example prostate")
    if example.lower() not in EXAMPLES:
        raise InputError(unknown("example", example, EXAMPLES))
    return Path(__file__).parents[1] / "data" / EXAMPLES[example.lower()][0]


def analyze(
    x: ArrayLike | os.PathLike[str] | pd.DataFrame | None = None,
    se: ArrayLike | None = None,
    *,
    column: str | None = None,
    se_column: str | None = None,
    sheet: str | int | None = None,
    example: str | None = None,
    out: str | os.PathLike[str] | None = None,
    **choices: Any,
) -> AnalysisResult:
    """Empirical Bayes estimates for x ~ N(mu, se^2). x is an array, in which NaN is missing, a DataFrame or a file.

    The choices are `prior`, `q`, `side`, `null`, `level` and `t_df`, as on the command line, and `degree` and `centres`
    for Tweedie's formula. Nothing is written unless `out` names a folder.

    >>> analyze(example="prostate").summary["discoveries"]
    59
    """
    chosen, credit = Choices(**choices), None
    if x is None or example is not None:
        x = file_of(None if x is None else Path(), example)
        credit = EXAMPLES[str(example).lower()][1]
    table = Path(x) if isinstance(x, str | os.PathLike) else x if isinstance(x, pd.DataFrame) else None
    names = [None if name is None else str(name) for name in (column, se_column, sheet)]
    if table is not None and se is None:
        observations = Observations.read(table, *names)
    elif x is None or table is not None or any(names):
        raise InputError("`column`, `se_column` and `sheet` go with a table, and `se` with an array")
    else:
        observations = Observations.of(cast(ArrayLike, x), se)
    result = AnalysisResult(observations, chosen, credit)
    if out is not None:
        result.save(out)
    return result
