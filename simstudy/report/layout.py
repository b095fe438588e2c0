"""Which scenarios share a panel, and what goes along its horizontal axis."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from simstudy.items import show
from simstudy.storage.record import Record

_DERIVED_NORM = ("sparse", "vector", "regression", "zero")


@dataclass(frozen=True)
class Panel:
    """`x` is None for a single scenario."""

    title: str
    x: str | None
    rows: pd.DataFrame


def arrange(record: Record, rows: pd.DataFrame, prefer: str = "norm") -> list[Panel]:
    """Put the parameter with the most values along the axis, within each family and noise. The others make panels."""
    varying = [column for column in record.manifest["design_columns"] if rows[column].nunique(dropna=False) > 1]
    panels = []
    for _, group in rows.groupby(["family", "noise"], sort=False):
        own = _parameters(record, group)
        x = _along_axis(group, own, prefer)
        if x is None:
            panels += [Panel(str(name), None, part) for name, part in group.groupby("scenario", sort=False)]
            continue
        keys = [column for column in own if column != x and (column in varying or column == "n")]
        for _, part in group.groupby(keys or ["family"], sort=False, dropna=False):
            sets_norm = x == "value" and prefer == "norm" and "norm" in part and part["norm"].nunique() > 1
            along = "norm" if sets_norm and part["value"].min() >= 0 else x
            panels.append(Panel(_title(part.iloc[0], varying, keys), along, part.sort_values(along, kind="stable")))
    return panels


def _parameters(record: Record, group: pd.DataFrame) -> list[str]:
    """List the columns that one family and noise has, without those that only follow from the others."""
    own = [column for column in record.manifest["design_columns"][2:] if group[column].notna().any()]
    family = group.family.iloc[0]
    if family in _DERIVED_NORM or (family == "constant" and "value" in own):
        own = [column for column in own if column != "norm"]
    free = [column for column in own if column not in record.manifest.get("derived_columns", ())]
    return free if len(group.drop_duplicates(free)) == group.scenario.nunique() else own


def _along_axis(group: pd.DataFrame, columns: list[str], prefer: str) -> str | None:
    """Choose the column for the horizontal axis. None if there is no sweep to draw."""
    numeric = [column for column in columns if pd.api.types.is_numeric_dtype(group[column])]
    counts = {column: group[column].nunique() for column in numeric if group[column].notna().all()}
    if counts.get(prefer, 0) > 1:
        return prefer
    longest = max(reversed(counts), key=lambda column: counts[column])
    return longest if counts[longest] > 2 else None


def _title(row: "pd.Series[Any]", varying: list[str], keys: list[str]) -> str:
    names = [str(row["family"])] if "family" in varying else []
    if "noise" in varying:
        is_also_prior = row["noise"] in ("normal", "student_t")
        names.append(f"{row['noise']} noise" if is_also_prior else str(row["noise"]))
    return ", ".join(names + _settings(row, keys))


def _settings(row: "pd.Series[Any]", keys: list[str]) -> list[str]:
    return [
        f"{key.removeprefix('noise_')} = "
        f"{show(float(f'{row[key]:.6g}') if not isinstance(row[key], str) else row[key])}"
        for key in keys
        if pd.notna(row[key])
    ]


def paths(record: Record) -> dict[str, tuple[str, dict[str, float]]]:
    """The estimators that sweep one number through five or more values: group -> the parameter, and each one's
    value."""
    found: dict[str, tuple[str, dict[str, float]]] = {}
    for name, about in record.manifest["estimators"].items():
        value: Any = about["parameters"].get(about["swept"][0]) if len(about["swept"]) == 1 else None
        if type(value) in (int, float):
            found.setdefault(about["group"], (about["swept"][0], {}))[1][name] = value
    return {group: path for group, path in found.items() if len(path[1]) >= 5}
