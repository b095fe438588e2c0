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
    """Within each family and noise, the parameter with the most values runs along the axis, and the others make
    panels."""
    design = record.manifest["design_columns"]
    varying = [column for column in design if rows[column].nunique(dropna=False) > 1]
    panels = []
    for (family, _), group in rows.groupby(["family", "noise"], sort=False):
        derived = family in _DERIVED_NORM or (
            family == "constant" and "value" in group and group["value"].notna().any()
        )
        own = [column for column in design[2:] if group[column].notna().any() and not (column == "norm" and derived)]
        counts = {
            c: group[c].nunique() for c in own if pd.api.types.is_numeric_dtype(group[c]) and group[c].notna().all()
        }
        x = prefer if counts.get(prefer, 0) > 1 else max(reversed(counts), key=lambda column: counts[column])
        if counts[x] < (2 if x == prefer else 3):
            panels += [Panel(str(name), None, part) for name, part in group.groupby("scenario", sort=False)]
            continue
        keys = [column for column in own if column != x and (column in varying or column == "n")]
        for _, part in group.groupby(keys or ["family"], sort=False, dropna=False):
            first = part.iloc[0]
            names = [
                str(first[column]) + " noise" * (column == "noise" and first[column] in ("normal", "student_t"))
                for column in ("family", "noise")
                if column in varying
            ]
            along = (
                "norm"
                if x == "value" and prefer == "norm" and part["value"].min() >= 0 and part["norm"].nunique() > 1
                else x
            )
            panels.append(
                Panel(", ".join(names + _settings(first, keys)), along, part.sort_values(along, kind="stable"))
            )
    return panels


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
