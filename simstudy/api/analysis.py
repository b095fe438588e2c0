"""The steps of an analysis: table, fits, estimates, report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from simstudy.analysis import reading
from simstudy.analysis.choices import Choices, Kind
from simstudy.analysis.covariates import Covariates
from simstudy.analysis.findings import Summarised
from simstudy.analysis.kinds import check_kind
from simstudy.analysis.observations import Observations
from simstudy.analysis.origin import Role
from simstudy.analysis.output import write_beside
from simstudy.analysis.words import in_words
from simstudy.bayes.fdr import Side
from simstudy.errors import InputError, unknown
from simstudy.report.terminal import printable
from simstudy.storage import folders
from simstudy.storage.folders import SUMMARY

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Example(NamedTuple):
    file: str
    columns: dict[Role, str]
    credit: str


EXAMPLES = {
    "prostate": Example(
        "prostate_singh2002.csv",
        {},
        "Data: 6033 z-values computed from the prostate study of Singh et al. (2002), as the R package sda distributes "
        "it. They differ slightly (by under 0.07) from Efron's own vector, so some figures differ slightly from his "
        "article's.",
    ),
    "eight_schools": Example(
        "eight_schools.csv",
        {Role.X: "est", Role.SE: "se"},
        "Data: the effects of coaching on test scores in eight schools, from Rubin (1981).",
    ),
}


class AnalysisResult(Summarised):
    """An analysis that can be drawn and saved."""

    def figures(self) -> dict[str, "Figure"]:
        """Give every figure by name, as a matplotlib figure."""
        from simstudy.report.analysis import analysis_figures

        return {chart.name: chart.draw() for chart in analysis_figures(self)}

    def plot(self, name: str | None = None) -> "Figure":
        """Give the figure of this name. By default that is `shrinkage` for z-values, and otherwise the first."""
        from simstudy.report.analysis import analysis_figures
        from simstudy.report.style import draw_named

        charts = list(analysis_figures(self))
        is_usual = self.has_z_values and any(chart.name == "shrinkage" for chart in charts)
        return draw_named(charts, name or ("shrinkage" if is_usual else None))

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write estimates.csv, summary.json, prior.csv, the figures and the report."""
        from simstudy.report.analysis import write_analysis_report

        previous = folders.claim(Path(out), SUMMARY)
        path = self.observations.origin.path
        source = path.resolve() if path else None
        if previous and source in [Path(out, name).resolve() for name in previous["files"]]:
            raise InputError(f"{out}: the results would replace the input file. Choose another folder with --out")
        origin = source and folders.relative(source, Path(out))
        with folders.replacing(Path(out), SUMMARY, {**self.summary, "source": origin}) as staging:
            write_beside(self.observations, self.own_columns, staging / "estimates.csv")
            if self.fit:
                self.prior.to_csv(staging / "prior.csv", index=False, lineterminator="\n")
            write_analysis_report(self, staging)

    def __repr__(self) -> str:
        words = in_words(self)
        notes = [f"Note: {note}" for note in self.summary["notes"]]
        lines = [*words.opening, *words.more, *notes, "", *words.method, *filter(None, [self.credit])]
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        from simstudy.report.analysis import analysis_fragment

        return analysis_fragment(self)


def file_of(file: Path | None, example: str | None) -> Path:
    """Give the user's file, or that of the example."""
    if file is not None and example is None:
        return file
    if file is not None or example is None:
        raise InputError("give either a file of values, or --example prostate or eight_schools")
    if example.lower() not in EXAMPLES:
        raise InputError(unknown("example", example, EXAMPLES))
    return Path(__file__).parents[1] / "data" / EXAMPLES[example.lower()].file


def analyze(
    x: ArrayLike | os.PathLike[str] | pd.DataFrame | None = None,
    se: ArrayLike | None = None,
    *,
    column: str | int | None = None,
    se_column: str | int | None = None,
    variance_column: str | int | None = None,
    lower_column: str | int | None = None,
    upper_column: str | int | None = None,
    t_df: ArrayLike | None = None,
    covariates: ArrayLike | Mapping[str, ArrayLike] | None = None,
    sheet: str | int | None = None,
    example: str | None = None,
    kind: Kind | None = None,
    centre: float | Literal["mean"] | None = None,
    prior: str = "averaged",
    q: float = 0.1,
    side: Side = "both",
    null: Literal["theoretical", "empirical"] = "theoretical",
    level: float = 0.95,
    degree: int = 5,
    centres: Sequence[float] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> AnalysisResult:
    """Give empirical Bayes estimates for x ~ N(mu, se^2). x is an array with NaN for missing, a DataFrame or a file.

    The keywords are the command's options, and `degree` and `centres` for Tweedie's formula. `t_df` and `covariates`
    name columns of a table, and go with an array as arrays. Nothing is written unless `out` names a folder.

    >>> analyze(example="prostate").summary["discoveries"]
    59
    """
    choices = Choices(
        prior=prior,
        kind=kind,
        centre=centre,
        q=q,
        side=side,
        null=null,
        level=level,
        degree=degree,
        centres=centres,  # type: ignore[arg-type]
    )
    asked = [column, se_column, variance_column, lower_column, upper_column]
    names = {role: str(name) for role, name in zip(Role, asked, strict=False) if name is not None}
    bundled = None
    if x is None or example is not None:
        x = file_of(None if x is None else Path(), example)
        bundled = EXAMPLES[str(example).lower()]
        names = bundled.columns | names
    table = Path(x) if isinstance(x, str | os.PathLike) else x if isinstance(x, pd.DataFrame) else None
    if table is not None and se is None:
        found = _in_table(table, names, t_df, covariates, sheet)
    elif table is not None or names or sheet is not None:
        raise InputError("`column`, `se_column`, the other columns and `sheet` go with a table, and `se` with an array")
    else:
        found = reading.in_arrays(x, se, t_df, covariates)  # type: ignore[arg-type]
    check_kind(found.given, choices.kind, found.origin)
    terms = Covariates.of(found.covariates, found.given[Role.X].size)
    result = AnalysisResult(Observations.of(found.given, choices.kind or "effect", terms, found.origin), choices)
    result.credit = bundled.credit if bundled else None
    if out is not None:
        result.save(out)
    return result


def _in_table(
    table: Path | pd.DataFrame, names: dict[Role, str], df: Any, covariates: Any, sheet: str | int | None
) -> reading.Found:
    if isinstance(covariates, str):
        covariates = [name.strip() for name in covariates.split(",") if name.strip()]
    if covariates is not None and not (isinstance(covariates, list | tuple) and all(map(_is_name, covariates))):
        raise InputError("with a table, `covariates` are the names of its columns")
    if isinstance(df, str):
        names = names | {Role.DF: df}
        df = None
    found = reading.in_table(table, names, list(map(str, covariates or ())), None if sheet is None else str(sheet))
    return found.with_array(Role.DF, df)


def _is_name(value: object) -> bool:
    return isinstance(value, str | int)
