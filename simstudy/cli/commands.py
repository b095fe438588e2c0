"""The commands. Each imports what it needs, so that --help waits for none of it."""

import io
import json
import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import simstudy
from simstudy import assistant, guard
from simstudy.cli.ending import RESUME, say, status_of, warn
from simstudy.errors import InputError, unknown
from simstudy.report import warm_up
from simstudy.storage.verdicts import EXIT_STATUS

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The output folder. [default: results/ and the file's name]")
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Cores to use; the results are the same. [default: all]")]
Results = Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of a run.")]


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    schema = "schema"
    python = "python"


class _Ended(BaseException):
    """Carries a command's exit status past the argument parser, whose own statuses mean other things."""


def command(name: str, advice: str = "Earlier results are whole.") -> Callable[[Callable[..., int | None]], object]:
    """Make a command of a function that returns its exit status. `advice` is printed if it is stopped."""

    def register(function: Callable[..., int | None]) -> object:
        @wraps(function)
        def ending(**options: object) -> None:
            raise _Ended(status_of(partial(function, **options), advice))

        return app.command(name)(ending)

    return register


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Monte Carlo studies of shrinkage and empirical Bayes estimators, checked against exact theory.

    Exit status: 0 fine; 1 a check failed; 2 bad input; 3 a check that the config asked for is inconclusive; 4 a bug.
    """
    if version:
        raise _Ended(status_of(lambda: say(f"simstudy {simstudy.__version__}"), ""))


@command("run", RESUME)
def run(
    config: Annotated[Path, typer.Argument(help="A YAML file. One with `python:` runs that code.")],
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the scenarios and an estimate of the time.")] = False,
) -> int:
    """Simulate, check and report. Run it again to resume."""
    if dry_run:
        return _forecast(config, jobs)
    is_supervised = bool(guard.boards_folder)
    if jobs == 1 or not is_supervised:
        return _simulate(config, out, jobs, scheduler)
    with assistant.hired(guard.boards_folder):
        assistant.prepare(warm_up)
        return _simulate(config, out, jobs, scheduler)


def _simulate(config: Path, out: Path | None, jobs: int | None, scheduler: str | None) -> int:
    from simstudy.api import study as api
    from simstudy.cli.destination import destination
    from simstudy.cli.progress import progress_bar
    from simstudy.storage import folders

    with progress_bar("Simulating") as progress, destination(out, config, folders.MANIFEST) as folder:
        result = api.run(config, jobs, folder, scheduler=scheduler, progress=progress)

    from simstudy.report import terminal

    say(terminal.describe(result, [f"Report: {folder / 'report.html'}"]))
    return result.status


def _forecast(config: Path, jobs: int | None) -> int:
    from simstudy.api import study as api
    from simstudy.cli.progress import progress_bar

    with progress_bar("Simulating"):
        forecast = api.forecast(config, jobs)

    from simstudy.report import terminal

    say(terminal.describe_forecast(*forecast))
    return 0


@command("list")
def list_(
    format: Annotated[
        Format, typer.Option(help="`schema` is a JSON Schema, for editors; `python` the Python reference.")
    ] = Format.text,
) -> None:
    """Show everything that a config can name."""
    from simstudy.api import catalogue, reference

    if format == Format.schema:
        say(json.dumps(catalogue.json_schema()))
    elif format == Format.python:
        say(reference.as_markdown())
    else:
        say(catalogue.as_text() if format == Format.text else catalogue.as_markdown())


@command("init")
def init(
    name: Annotated[str, typer.Argument(help="A shipped config; `simstudy list` names them.")] = "dominance",
) -> None:
    """Copy a shipped config here, to start from."""
    from simstudy.api.catalogue import shipped_configs

    configs = shipped_configs()
    stem = name.lower().removesuffix(".yaml")
    if stem not in configs:
        raise InputError(unknown("config", name, configs))
    files = sorted(configs[stem].parent.glob(f"{stem}.*"), reverse=True)  # with its Python, if it has any
    for file in files:
        if Path(file.name).exists():
            raise InputError(f"{file.name}: it already exists")
    for file in files:
        with open(file.name, "xb") as copy:
            copy.write(file.read_bytes())
    say(f"Wrote {' and '.join(file.name for file in files)}. Run it with: simstudy run {stem}.yaml")


@command("report")
def report(folder: Results) -> int:
    """Draw the report again from stored results."""
    from simstudy.cli.progress import progress_bar
    from simstudy.report import terminal

    with progress_bar("Drawing"):
        result = simstudy.load(folder)
        result.save(folder)
    say(terminal.describe(result, [f"Report: {folder / 'report.html'}"]))
    return result.status


def _column(words: str) -> Any:
    return typer.Option(metavar="C", help=words)


def _number_or_text(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


@command("analyze")
def analyze(
    file: Annotated[
        Path | None, typer.Argument(help="CSV or other text, a workbook or Parquet; - for standard input.")
    ] = None,
    column: Annotated[str | None, _column("The values: a name, or a position from 1.")] = None,
    se_column: Annotated[str | None, _column("Their standard errors. Without any, all are 1.")] = None,
    variance_column: Annotated[str | None, _column("Their variances, in place of standard errors.")] = None,
    lower_column: Annotated[str | None, _column("Their lower 95% limits, in place of standard errors.")] = None,
    upper_column: Annotated[str | None, _column("Their upper 95% limits.")] = None,
    kind: Annotated[str | None, typer.Option(help="effect, ratio (odds, hazard) or p (two-sided p-values).")] = None,
    t_df: Annotated[
        str | None, typer.Option(metavar="DF", help="Value / se is a t statistic: its df, or a column of them.")
    ] = None,
    centre: Annotated[
        str | None, typer.Option(metavar="X", help="What to test against and shrink toward: a number, or mean.")
    ] = None,
    covariates: Annotated[str | None, typer.Option(metavar="A,B", help="Columns that effects may depend on.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="S", help="Of a workbook: a name, or a position from 1.")] = None,
    out: Out = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="Bundled data in place of a file: prostate or eight_schools.")
    ] = None,
    prior: Annotated[
        str, typer.Option(help="averaged, deconvolution, npmle, scale_mixture, point_normal or point_laplace.")
    ] = "averaged",
    q: Annotated[float, typer.Option(help="The false discovery rate.")] = 0.1,
    side: Annotated[str, typer.Option(help="both, left or right.")] = "both",
    null: Annotated[str, typer.Option(help="theoretical or empirical.")] = "theoretical",
    level: Annotated[float, typer.Option(help="Of the posterior intervals.")] = 0.95,
) -> None:
    """Shrink your own estimates, and find discoveries."""
    from simstudy.api.analysis import file_of
    from simstudy.cli.destination import destination
    from simstudy.cli.progress import progress_bar
    from simstudy.storage import folders

    options: dict[str, Any] = {
        "column": column,
        "se_column": se_column,
        "variance_column": variance_column,
        "lower_column": lower_column,
        "upper_column": upper_column,
        "kind": kind,
        "t_df": _number_or_text(t_df),
        "centre": _number_or_text(centre),
        "covariates": covariates,
        "prior": prior,
        "q": q,
        "side": side,
        "null": null,
        "level": level,
    }
    source = file_of(file, example)
    with (
        progress_bar("Analysing"),
        destination(out, source, folders.SUMMARY, example and example.lower(), sheet) as out,
    ):
        result = simstudy.analyze(file, sheet=sheet, example=example, out=out, **options)
    say(f"{result!r}\nEstimates: {out / 'estimates.csv'}\nReport: {out / 'report.html'}")


@command("verify")
def verify(jobs: Jobs = None, seed: int = 0) -> int:
    """Check every built-in formula against simulation."""
    from simstudy.cli.progress import progress_bar
    from simstudy.report import terminal

    with progress_bar("Verifying"):
        findings = simstudy.verify(jobs, seed)
    table = findings.table.drop(columns="reason") if findings.passed else findings.table
    say("\n".join([*terminal.grid(table, len(table)), f"Verdict: {findings.verdict.upper()}"]))
    return EXIT_STATUS[findings.verdict]


@command("compare")
def compare(
    first: Annotated[Path, typer.Argument(metavar="DIR_A")],
    second: Annotated[Path, typer.Argument(metavar="DIR_B")],
    alpha: Annotated[float, typer.Option(help="The chance of any false difference.")] = 0.001,
) -> int:
    """Say whether two results differ by more than Monte Carlo error."""
    from simstudy.report import terminal

    comparison = simstudy.compare(first, second, alpha)
    say(terminal.describe_comparison(comparison, (str(first), str(second))))
    return comparison.status


@command("replay")
def replay(
    folder: Results,
    scenario: Annotated[str, typer.Option(metavar="S", help="Its name in summary.csv, or its position from 0.")],
    repetition: Annotated[int, typer.Option(metavar="R", help="From 0.")],
) -> None:
    """Print one repetition's mu, x and estimates, as CSV. It runs any `python:` code of the study."""
    from simstudy.tables.cells import as_text

    found = simstudy.replay(folder, scenario, repetition)
    say(found.table.rename(columns=as_text).to_csv(index=False, lineterminator="\n").removesuffix("\n"))
    for name, loss in found.losses.items():
        figures = {"loss": loss} | found.measures.get(name, {})
        listed = ", ".join(f"{column} {value:.12g}" for column, value in figures.items())
        warn(f"{name}: failed: {found.failures[name]}" if name in found.failures else f"{name}: {listed}")
    if found.weight != 1:
        warn(f"Sampling favoured a pole, so this repetition has the weight {found.weight:.6g}")


def execute(arguments: list[str]) -> int:
    """Run a command line, and give its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="simstudy")
    except _Ended as end:
        return int(end.args[0])
    except SystemExit as end:  # help, or a mistake in the arguments
        return 2 if end.code else 0
    except OSError as error:
        warn(f"Error: standard output cannot be written: {error.strerror}")
    return 2
