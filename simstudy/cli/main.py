"""The commands. Each imports what it needs, so that --help waits for none of it."""

import gc
import io
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import simstudy
from simstudy.errors import InputError, unknown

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


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Monte Carlo studies of shrinkage and empirical Bayes estimators, checked against exact theory.

    Exit status: 0 fine; 1 a check failed; 2 bad input; 3 a check that the config asked for is inconclusive.
    """
    if version:
        print(f"simstudy {simstudy.__version__}")
        raise typer.Exit


@app.command()
def run(
    config: Annotated[Path, typer.Argument(help="A YAML file. One with `python:` runs that code.")],
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the scenarios and an estimate of the time.")] = False,
) -> None:
    """Simulate, check and report. Run it again to resume."""
    from simstudy import api
    from simstudy.cli.session import progress_bar, stoppable

    out = out or Path("results", config.stem)
    with (
        stoppable("Finished work is kept: run the same command again to resume."),
        progress_bar("Simulating") as progress,
    ):
        result = (
            api.forecast(config, jobs)
            if dry_run
            else api.run(config, jobs, out, scheduler=scheduler, progress=progress)
        )

    from simstudy.report import terminal

    if isinstance(result, tuple):
        print(terminal.describe_forecast(*result))
        return
    print(terminal.describe(result, [f"Report: {out / 'report.html'}"]))
    raise typer.Exit(result.status)


@app.command("list")
def list_(
    format: Annotated[Format, typer.Option(help="`schema` is a JSON Schema, for editors.")] = Format.text,
) -> None:
    """Show everything that a config can name."""
    from simstudy import catalogue

    if format == Format.schema:
        print(json.dumps(catalogue.json_schema()))
    else:
        print(catalogue.as_text() if format == Format.text else catalogue.as_markdown())


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="A shipped config; `simstudy list` names them.")] = "dominance",
) -> None:
    """Copy a shipped config here, to start from."""
    from simstudy.catalogue import shipped_configs

    configs, stem = shipped_configs(), name.lower().removesuffix(".yaml")
    if stem not in configs:
        raise InputError(unknown("config", name, configs))
    try:
        with open(target := f"{stem}.yaml", "xb") as file:
            file.write(configs[stem].read_bytes())
    except OSError as error:
        raise InputError(
            f"{stem}.yaml: {'it already exists' if isinstance(error, FileExistsError) else error.strerror}"
        ) from None
    print(f"Wrote {target}. Run it with: simstudy run {target}")


@app.command()
def report(folder: Results) -> None:
    """Draw the report again from stored results."""
    from simstudy.report import terminal

    (result := simstudy.load(folder)).save(folder)
    print(terminal.describe(result, [f"Report: {folder / 'report.html'}"]))
    raise typer.Exit(result.status)


@app.command()
def analyze(
    file: Annotated[
        Path | None, typer.Argument(help="CSV or other text, a workbook or Parquet; - for standard input.")
    ] = None,
    column: Annotated[str | None, typer.Option(metavar="C", help="The values: a name, or a position from 1.")] = None,
    se_column: Annotated[
        str | None, typer.Option(metavar="C", help="Their standard errors. Without it, all are 1.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="S", help="Of a workbook: a name, or a position from 1.")] = None,
    t_df: Annotated[
        float | None, typer.Option(metavar="DF", help="Value / se is a t statistic with these degrees of freedom.")
    ] = None,
    out: Out = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="Bundled data in place of a file: prostate.")
    ] = None,
    prior: Annotated[
        str, typer.Option(help="deconvolution, npmle, scale_mixture, point_normal or point_laplace.")
    ] = "deconvolution",
    q: Annotated[float, typer.Option(help="The false discovery rate.")] = 0.1,
    side: Annotated[str, typer.Option(help="both, left or right.")] = "both",
    null: Annotated[str, typer.Option(help="theoretical or empirical.")] = "theoretical",
    level: Annotated[float, typer.Option(help="Of the posterior intervals.")] = 0.95,
) -> None:
    """Shrink your own estimates, and find discoveries."""
    from simstudy.cli.session import progress_bar, stoppable

    out = out or Path("results", file.stem if file else (example or "").lower())
    with stoppable("Earlier results are whole."), progress_bar("Analysing"):
        result = simstudy.analyze(
            file,
            column=column,
            se_column=se_column,
            sheet=sheet,
            example=example,
            out=out,
            t_df=t_df,
            prior=prior,
            q=q,
            side=side,
            null=null,
            level=level,
        )
    print(f"{result!r}\nEstimates: {out / 'estimates.csv'}\nReport: {out / 'report.html'}")


@app.command()
def verify(jobs: Jobs = None, seed: int = 0) -> None:
    """Check every built-in formula against simulation."""
    from simstudy.cli.session import progress_bar
    from simstudy.report import terminal

    with progress_bar("Verifying"):
        findings = simstudy.verify(jobs, seed)
    table = findings.table.drop(columns=["reason"] * findings.passed)
    print("\n".join([*terminal.grid(table, len(table)), f"Verdict: {findings.verdict.upper()}"]))
    raise typer.Exit({"pass": 0, "fail": 1, "inconclusive": 3}[findings.verdict])


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="DIR_A")],
    second: Annotated[Path, typer.Argument(metavar="DIR_B")],
    alpha: Annotated[float, typer.Option(help="The chance of any false difference.")] = 0.001,
) -> None:
    """Say whether two results differ by more than Monte Carlo error."""
    from simstudy.report import terminal

    comparison = simstudy.compare(first, second, alpha)
    print(terminal.describe_comparison(comparison, (str(first), str(second))))
    raise typer.Exit(comparison.status)


@app.command()
def replay(
    folder: Results,
    scenario: Annotated[str, typer.Option(metavar="S", help="Its name in summary.csv, or its position from 0.")],
    repetition: Annotated[int, typer.Option(metavar="R", help="From 0.")],
) -> None:
    """Print one repetition's mu, x and estimates, as CSV. It runs any `python:` code of the study."""
    from simstudy.tables.cells import as_text

    found = simstudy.replay(folder, scenario, repetition)
    found.table.rename(columns=as_text).to_csv(sys.stdout, index=False, lineterminator="\n")
    for name, loss in found.losses.items():
        print(
            f"{name}: {f'failed: {found.failures[name]}' if name in found.failures else f'loss {loss:.12g}'}",
            file=sys.stderr,
        )
    if found.weight != 1:
        print(f"Sampling favoured a pole, so this repetition has the weight {found.weight:.6g}", file=sys.stderr)


def main() -> None:
    gc.set_threshold(200_000)  # at the default, collections among the libraries' objects take a sixth of a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="simstudy")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print(
            "Error: there is not enough memory. Use fewer --jobs, or a smaller n. Finished work is kept",
            file=sys.stderr,
        )
        sys.exit(2)
