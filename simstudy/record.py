"""A study's results as data, and their form on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from simstudy import folders
from simstudy.errors import InputError
from simstudy.tables import as_text, from_text

FORMAT = 1
MANIFEST = "manifest.json"
_TABLES = ("summary", "checks", "coordinates", "curves")


@dataclass(repr=False, eq=False)
class Record:
    summary: pd.DataFrame
    checks: pd.DataFrame
    manifest: dict[str, Any]
    coordinates: pd.DataFrame | None = None
    curves: pd.DataFrame | None = None  # exact risk between the simulated norms

    @property
    def is_partial(self) -> bool:
        """Whether the run was stopped before its end."""
        return bool(self.manifest["partial"])

    @property
    def problems(self) -> pd.DataFrame:
        """The checks that failed, then those that the config asked for and are inconclusive."""
        verdict = self.checks.verdict
        return pd.concat(
            [self.checks[verdict == "fail"], self.checks[(verdict == "inconclusive") & self.checks.requested]]
        )

    @property
    def status(self) -> int:
        """The command's exit status: 1 if a check failed, 3 if one that was asked for is undecided, and else 0."""
        verdicts = set(self.problems.verdict)
        return 1 if "fail" in verdicts else 3 if verdicts or self.is_partial else 0

    @property
    def passed(self) -> bool:
        return self.status == 0

    def write_tables(self, folder: Path) -> dict[str, Any]:
        """Returns what the manifest must say of them for `read` to restore them exactly."""
        layout = {}
        for name in _TABLES:
            if (table := getattr(self, name)) is not None:
                text = [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]
                safe = {
                    column: table[column].map({cell: as_text(str(cell)) for cell in table[column].dropna().unique()})
                    for column in text
                }
                table.assign(**safe).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
                layout[name] = {"rows": len(table), "columns": list(table), "text": text}
        return layout

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = folders.read_marker(folder, MANIFEST)
        if manifest is None:
            unfinished = (
                " A run has begun there: run its command again to finish it"
                if (folder / folders.STORE).exists()
                else ""
            )
            raise InputError(
                f"{folder}: this folder holds no study's result (its {MANIFEST} is missing or damaged).{unfinished}"
            )
        check_format(folder, manifest)
        tables = {}
        for name, layout in manifest.pop("tables").items():
            path = folder / f"{name}.csv"
            try:
                table = pd.read_csv(
                    path,
                    dtype=dict.fromkeys(layout["text"], str),
                    keep_default_na=False,
                    na_values=[""],
                    float_precision="round_trip",
                )
            except (OSError, ValueError) as error:
                raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None
            numeric = all(
                pd.api.types.is_numeric_dtype(table[column]) for column in table if column not in layout["text"]
            )
            if len(table) != layout["rows"] or list(table) != layout["columns"] or not numeric:
                raise InputError(
                    f"{path}: it is damaged or was edited: it should have {layout['rows']} rows of {len(layout['columns'])} columns"
                )
            tables[name] = table.assign(
                **{column: table[column].map(from_text, na_action="ignore") for column in layout["text"]}
            )
        tables["checks"]["reason"] = tables["checks"].reason.fillna("").astype(str)
        return cls(
            manifest={key: value for key, value in manifest.items() if key not in ("generator", "files")}, **tables
        )


def check_format(folder: Path, manifest: dict[str, Any]) -> None:
    if manifest.get("format") != FORMAT:
        raise InputError(
            f"{folder}: its results have format {manifest.get('format')}, and this simstudy reads {FORMAT}. Upgrade simstudy"
        )
