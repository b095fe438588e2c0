"""A study's results as data, and their form on disk."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, cast

import pandas as pd
import pyarrow as pa

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.measures.base import Units
from simstudy.storage import folders
from simstudy.storage.folders import MANIFEST
from simstudy.storage.manifest import Manifest, OfMeasure, measures_of
from simstudy.storage.verdicts import EXIT_STATUS, FAIL, INCONCLUSIVE, PASS, worst_of
from simstudy.tables.cells import from_text
from simstudy.tables.writing import write_csv
from simstudy.theory.model import Levels

_SHAPE = {  # what reports need of a manifest; "*" stands for any key
    "title": str,
    "partial": bool,
    "config": {"alpha": float, "seed": int},
    "versions": dict,
    "design_columns": list,
    "estimators": {"*": {"swept": list, "parameters": dict, "group": str}},
    "scenarios": {"*": {"method": str, "repetitions": int, "mle_risk": float | None, "inputs": str | None}},
    "files_read": list,
    "worst": {"*": {"scenario": str, "repetition": int, "loss": float}},
    "failures": list,
    "tables": {"*": {"rows": int, "columns": dict}},
}
_OF_FILES = ("generator", "tables", "files", "digests", "digest")
_KINDS = {"f": "float", "i": "integer", "b": "boolean"}
_TABLES = ("summary", "checks", "coordinates", "curves", "withheld", "counterexamples", "rays", "pairs")


@dataclass(repr=False, eq=False)
class Record:
    summary: pd.DataFrame
    checks: pd.DataFrame
    manifest: Manifest
    coordinates: pd.DataFrame | None = None
    curves: pd.DataFrame | None = None  # exact risk between the simulated norms
    withheld: pd.DataFrame | None = None  # each figure that has no standard error, and why
    counterexamples: pd.DataFrame | None = None  # the means at which claims fail, as runs of equal values
    rays: pd.DataFrame | None = None  # the risks along the ray through each of the first few
    pairs: pd.DataFrame | None = None  # the covariance of two estimators' figures in one scenario

    @property
    def is_partial(self) -> bool:
        """Whether the run was stopped before its end."""
        return bool(self.manifest["partial"])

    @property
    def measures(self) -> dict[str, OfMeasure]:
        """What the summary's columns of measures are."""
        return {column: about for column, about in measures_of(self.manifest).items() if column in self.summary}

    @property
    def loss(self) -> str | None:
        """The loss in words, unless it is squared error."""
        about = self.manifest.get("loss")
        return None if about is None or about["units"] == Units.SQUARED else about["title"]

    def counterexample(self, number: int = 1) -> Array:
        """Give the mean at which a claim fails. The reason in `checks` has its number."""
        return self.runs_of(number).vector()

    def runs_of(self, number: int) -> Levels:
        """Give a counterexample as runs of equal values."""
        count = len(self.manifest.get("counterexamples", ()))
        if self.counterexamples is None or number not in range(1, count + 1):
            raise InputError(f"there is no counterexample {number!r}: this result has {count}")
        runs = self.counterexamples[self.counterexamples.counterexample == number]
        return Levels(runs["value"].to_numpy(), runs["count"].to_numpy())

    @property
    def problems(self) -> pd.DataFrame:
        """The checks that failed, then those that the config asked for and are inconclusive."""
        checks = self.checks
        failed = checks[checks.verdict == FAIL]
        undecided = checks[(checks.verdict == INCONCLUSIVE) & checks.requested]
        return pd.concat([failed, undecided])

    @property
    def worst_verdict(self) -> str:
        """The worst verdict among its problems. A stopped run is at best inconclusive."""
        of_run = INCONCLUSIVE if self.is_partial else PASS
        return worst_of([of_run, *self.problems.verdict.unique()])

    @property
    def status(self) -> int:
        """The command's exit status: 1 if a check failed, 3 if one that was asked for is undecided, and else 0."""
        return EXIT_STATUS[self.worst_verdict]

    @property
    def passed(self) -> bool:
        """Whether no check failed, and none that the config asked for is inconclusive."""
        return self.status == 0

    @property
    def conclusive(self) -> pd.DataFrame:
        """The checks that passed or failed."""
        return self.checks[self.checks.verdict != INCONCLUSIVE]

    def as_data(self) -> "Record":
        """Give its tables and its manifest alone, which can be sent to another process."""
        return Record(**{field.name: getattr(self, field.name) for field in fields(Record)})

    def write_tables(self, folder: Path) -> dict[str, Any]:
        """Write the tables as CSV. Gives what the manifest must say for `read` to restore them exactly."""
        layout = {}
        for name in _TABLES:
            if (table := getattr(self, name)) is not None:
                kinds = {column: _KINDS.get(table[column].dtype.kind, "text") for column in table}
                columns = {column: _as_arrow(table[column], kind) for column, kind in kinds.items()}
                write_csv(pa.table(columns), folder / f"{name}.csv")
                layout[name] = {"rows": len(table), "columns": kinds}
        return layout

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = folders.read_marker(folder, MANIFEST)
        if manifest is None:
            advice = " A run has begun there: run its command again to finish it"
            message = f"{folder}: this folder holds no study's result (its {MANIFEST} is missing or damaged)."
            raise InputError(message + advice if (folder / folders.STORE).exists() else message)
        folders.check_format(folder, manifest)
        try:
            _check_shape(manifest, _SHAPE)
            digests = manifest.get("digests", {})
            layouts = manifest["tables"].items()
            tables = {name: _read_table(folder / f"{name}.csv", digests, **layout) for name, layout in layouts}
            own = {key: value for key, value in manifest.items() if key not in _OF_FILES}
            record = cls(manifest=cast(Manifest, own), **tables)
            for column in ("scenario", "estimator"):
                if unlisted := set(record.summary[column]) - manifest[f"{column}s"].keys():
                    raise KeyError(min(unlisted))
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder / MANIFEST}: it is damaged or edited, at {error}") from None
        return record


def _as_arrow(cells: "pd.Series[Any]", kind: str) -> pa.Array:
    if kind == "text" and cells.dtype == object:  # it may hold both words and numbers
        return pa.array(cells.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return pa.array(cells, from_pandas=True)


def _check_shape(value: Any, shape: Any) -> None:
    """Raise a KeyError or TypeError if a part is missing or of the wrong kind. Early results have no digest to tell."""
    if not isinstance(value, dict if isinstance(shape, dict) else shape):
        raise TypeError(f"{value!r:.40}")
    for key, inner in shape.items() if isinstance(shape, dict) else ():
        for part in value.values() if key == "*" else [value[key]]:
            _check_shape(part, inner)


def _read_table(path: Path, digests: dict[str, str], rows: int, columns: dict[str, str]) -> pd.DataFrame:
    """Read a table as text, and convert it here: pandas would take the label NA for missing, and can round a float."""
    try:
        if digests and folders.file_digest(path) != digests[path.name]:
            raise ValueError("it is not as the run wrote it. Run the study again, which sets this file aside")
        cells = pd.read_csv(path, dtype=str, na_filter=False).rename(columns=from_text)
        if len(cells) != rows or list(cells) != list(columns):
            raise ValueError(f"it should have {rows} rows of {len(columns)} columns")
        readers = {name: _reader_for(path.stem, name, kind) for name, kind in columns.items()}
        table = pd.DataFrame({name: list(map(read, cells[name])) for name, read in readers.items()})
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: it is missing, damaged or edited: {getattr(error, 'strerror', error)}") from None
    if rows:
        return table
    return table.astype({name: {"float": float, "boolean": bool}.get(kind, str) for name, kind in columns.items()})


def _reader_for(table: str, column: str, kind: str) -> Callable[[str], Any]:
    if table != "summary" and column in ("reason", "measure"):  # whose empty cells stay text
        return from_text
    readers: dict[str, Callable[[str], Any]] = {
        "float": lambda cell: float(cell or "nan"),
        "integer": int,
        "boolean": lambda cell: bool(("false", "true").index(cell.lower())),
        "text": lambda cell: from_text(cell) or math.nan,
    }
    return readers[kind]
