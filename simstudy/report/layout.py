"""What a figure shows: its rows, what lies along its axes, its series and its panels."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from simstudy.report.defaults import swept
from simstudy.report.source import EXACT, MLE_RISK, VALUE, Source
from simstudy.study.views import AGREEMENT, ESTIMATOR, POSITION, QUANTITY, RULE, FigureView

MOST_PANELS = 12
MOST_SERIES = 10
MOST_CATEGORIES = 40
Each = TypeVar("Each")


class Panel(NamedTuple):
    title: str
    rows: pd.DataFrame


class Layout:
    """Results are drawn `along` one column. That is horizontal, unless the figure `is_flipped`."""

    def __init__(self, source: Source, view: FigureView) -> None:
        self.source = source
        self.view = view
        self.is_flipped = view.y[0] not in source.vocabulary.values
        self.quantities = [view.x or "risk"] if self.is_flipped else list(view.y)
        rows = source.rows(view, self.quantities)
        self.along = view.y[0] if self.is_flipped else view.x or swept(source, rows) or self._unswept(rows)
        self.is_scatter = self.along in (*source.vocabulary.values, POSITION) or self.quantities == [AGREEMENT]
        self.omitted: list[str] = []  # in sentences
        self.rows = self._drawable(rows)
        self.is_categorical = self.rows[self.along].dtype.kind not in "if"
        self.by = view.by or self._usual_series()
        self.categories = self._first_of(self.along, MOST_CATEGORIES) if self.is_categorical else []
        self.series = self._first_of(self.by, MOST_SERIES) if self.by else [None]

    def _unswept(self, rows: pd.DataFrame) -> str:
        is_free = ESTIMATOR not in self.view.columns_named
        return ESTIMATOR if is_free and rows[ESTIMATOR].nunique() > 1 else "scenario"

    def _drawable(self, rows: pd.DataFrame) -> pd.DataFrame:
        has_failed = rows[VALUE].isna() & (rows.get("failures", 0) > 0)
        if np.isinf(rows[VALUE]).any() or has_failed.any():
            self.omitted.append("Values that are infinite or empty are not drawn.")
        is_kept = np.isfinite(rows[VALUE]) & rows[self.along].notna()
        # The reference is a line, and so is the MLE's gain over itself.
        if self.view.relative_to and rows[ESTIMATOR].nunique() > 1 and self.along != ESTIMATOR:
            is_kept &= rows[ESTIMATOR] != self.view.relative_to
        elif self.along != ESTIMATOR:
            is_kept &= (rows[ESTIMATOR] != "mle") | (rows[QUANTITY] != "gain")
        rows = rows.assign(**{EXACT: rows[EXACT].where(np.isfinite(rows[EXACT]))}).loc[is_kept].copy()
        with suppress(ValueError, TypeError):  # a column may hold words only in the rows that were left out
            if self.along not in ("scenario", "family", ESTIMATOR, RULE):
                rows[self.along] = pd.to_numeric(rows[self.along])
        return pd.DataFrame(rows)

    def _usual_series(self) -> str | None:
        named = [self.along, *self.view.panels]
        if ESTIMATOR in named or RULE in named:
            return None
        return RULE if set(named) & set(self.source.parameters) else ESTIMATOR

    def _first_of(self, column: str, most: int) -> list[Any]:
        """List a column's values, and leave out the rows of any beyond so many."""
        values = self.rows[column].drop_duplicates().tolist()
        if len(values) > most:
            self.omitted.append(f"Only the first {most} of the {len(values):,} values of {column} are drawn.")
            self.rows = self.rows[self.rows[column].isin(values[:most])]
        return values[:most]

    @property
    def strips(self) -> list[list[str]]:
        """The quantities in each row of panels. They share one if they are the series."""
        if self.by == QUANTITY:
            return [self.quantities]
        return [[quantity] for quantity in self.quantities]

    @cached_property
    def panel_keys(self) -> list[str]:
        """The columns that were asked for, and any others that would mix unlike rows in one series."""
        asked = list(self.view.panels)
        if self.is_scatter:
            return asked
        return asked + self.source.left_over(self.rows, [*asked, *filter(None, [self.by])], self.along)

    @cached_property
    def panels(self) -> list[Panel]:
        keys = self.panel_keys
        places = [pd.factorize(self.rows[key], use_na_sentinel=False)[0] for key in keys]  # in the study's own order
        groups = [rows for _, rows in self.rows.groupby(places)] if keys else []
        if len(groups) > MOST_PANELS:
            self.omitted.append(f"These are {MOST_PANELS} of {len(groups):,} panels; summary.csv has everything.")
        return [Panel(self._title(rows, len(groups) > 1), rows) for rows in spread(groups, MOST_PANELS) or [self.rows]]

    def _title(self, rows: pd.DataFrame, is_one_of_several: bool) -> str:
        if rows.empty:
            return ""
        keys = [name for key in self.panel_keys for name in (self._varying if key == "scenario" else [key])]
        if not is_one_of_several and "n" not in (*keys, self.along, self.by) and rows["n"].nunique() == 1:
            keys.append("n")
        if self._has_unnamed_estimator:
            keys.insert(0, ESTIMATOR)
        free = self.source.free(rows.head(1)).iloc[0].to_dict()
        row = rows.iloc[0].to_dict() | {key: value for key, value in free.items() if key not in self.view.panels}
        return self.source.names.settings(row, dict.fromkeys(keys))

    @cached_property
    def _has_unnamed_estimator(self) -> bool:
        """Whether it shows one estimator, which neither the legend nor an axis names."""
        return self.rows[ESTIMATOR].nunique() == 1 and not {ESTIMATOR, RULE} & {self.by, self.along, *self.panel_keys}

    @cached_property
    def _varying(self) -> list[str]:
        """The columns by which its scenarios differ, or for one scenario those of its means."""
        free = self.source.free(self.rows)
        varying = [str(name) for name, cells in free.items() if cells.nunique(dropna=False) > 1]
        return varying or [name for name in free.columns if name not in ("noise", "sigma", "observations")]

    def category_name(self, value: Any) -> str:
        if self.along != "scenario" or value in self.source.names.labels:
            return self.source.names.cell(self.along, value)
        row = self.source.free(self.rows[self.rows["scenario"] == value].head(1)).iloc[0].to_dict()
        return self.source.names.settings(row, self._varying)

    def rows_of(self, rows: pd.DataFrame, series: Any) -> pd.DataFrame:
        """Give the rows of one series, in their order along the axis."""
        if self.by:
            rows = rows[rows[self.by].isna() if pd.isna(series) else rows[self.by] == series]
        return rows if self.is_categorical else rows.sort_values(self.along, kind="stable")

    def curve_of(self, rows: pd.DataFrame) -> tuple[Any, Any]:
        """Give a series's exact values: between its points too, if the result has them there."""
        exact = self._between_points(rows)
        if exact is None or exact.empty or not rows["norm"].max() or not np.isfinite(exact).all():
            return rows[self.along].to_numpy(), rows[EXACT].to_numpy()
        x = exact.index.to_numpy() * (rows[self.along].max() / rows["norm"].max())  # a norm is in proportion to a value
        is_within = (rows[self.along].min() * (1 - 1e-9) <= x) & (x <= rows[self.along].max() * (1 + 1e-9))
        return x[is_within], exact.to_numpy()[is_within]

    def _between_points(self, rows: pd.DataFrame) -> "pd.Series[float] | None":
        """Give a series's exact values by norm, from the result's curves."""
        curves = self.source.record.curves
        first = rows.iloc[0]
        is_known = self.along in ("norm", "value") and first[QUANTITY] in ("risk", "theory", "gain")
        if curves is None or not is_known or self.view.is_by_coordinate:
            return None
        if rows[MLE_RISK].nunique(dropna=False) > 1 or self._is_mixed(rows):
            return None
        curves = curves[curves["scenario"].isin(self.source.sweep_of(first))]
        if curves["scenario"].nunique() != 1:
            return None

        def values_of(name: str) -> "pd.Series[float]":
            risks = curves[curves[ESTIMATOR] == name].set_index("norm")["theory"]
            return first[MLE_RISK] - risks if first[QUANTITY] == "gain" else risks

        reference = self.view.relative_to
        if reference is None:
            return values_of(first[ESTIMATOR])
        divisor = first[MLE_RISK] if reference == "mle" else values_of(reference)
        return values_of(first[ESTIMATOR]) / divisor  # type: ignore[no-any-return]

    def _is_mixed(self, rows: pd.DataFrame) -> bool:
        """Say whether a series's scenarios differ in more than the size of their means."""
        return bool((rows[self.source.design].drop(columns=["norm", "value"], errors="ignore").nunique() > 1).any())


def spread(items: Sequence[Each], most: int) -> list[Each]:
    """Give at most so many, evenly spaced."""
    if len(items) <= most:
        return list(items)
    return [items[round(k * (len(items) - 1) / (most - 1))] for k in range(most)]
