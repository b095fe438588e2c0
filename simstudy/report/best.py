"""Which entries of a table are in bold: the best in each scenario, and any that differ from it only by chance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simstudy.report.names import plain
from simstudy.report.source import DIVISOR, REACH, SE, VALUE, Source, beside, place_columns
from simstudy.study.views import ESTIMATOR, QUANTITY, TableView


class Best:
    def __init__(self, source: Source, view: TableView, cells: pd.DataFrame) -> None:
        """Judge a table's cells. Relative ones are judged by the values before they were divided."""
        self.source = source
        self.view = view
        self.marks = pd.Series(False, cells.index)
        self.quantities = [quantity for quantity in view.value if view.bold_for(quantity) != "none"]
        self._uses_bounds = self._lacks_errors = False
        oracles = [name for name, about in source.record.manifest["estimators"].items() if about["kind"] == "oracle"]
        self._has_oracle = cells[ESTIMATOR].isin(oracles).any()
        if cells[ESTIMATOR].nunique() == 1:
            return
        is_rival = np.isfinite(cells[VALUE]) & ~cells[ESTIMATOR].isin(oracles)
        if DIVISOR in cells:
            is_rival &= ~(cells[DIVISOR] < 0)  # which turns the order round
        undivided = cells
        if view.relative_to:
            undivided = source.rows(view.model_copy(update={"relative_to": None}), view.value)
        rivals = undivided[is_rival]
        for quantity in self.quantities:
            self._mark(rivals[rivals[QUANTITY] == quantity], quantity)

    def _mark(self, rows: pd.DataFrame, quantity: str) -> None:
        is_least = self.view.bold_for(quantity) == "least"
        place = place_columns(rows)
        is_judged = rows[SE].notna().groupby([rows[name] for name in place]).transform("all").astype(bool)
        self._lacks_errors |= not is_judged.all()
        rows = rows[is_judged]
        if quantity == "risk" and is_least and "gain" in rows:
            rows = rows[~_is_beaten_by_gain(rows)]
        leaders = rows.sort_values(VALUE, ascending=is_least, kind="stable").drop_duplicates(place)
        others = beside(rows, leaders)
        is_near = (rows[VALUE] - others[VALUE]).abs() <= REACH * self.source.se_of_difference(rows, others, quantity)
        self.marks[rows.index] = is_near
        is_tied = is_near & (rows[VALUE] != others[VALUE]) & (rows[SE] * others[SE] > 0)
        self._uses_bounds |= (is_tied & self.source.covariances(rows, others[ESTIMATOR], quantity).isna()).any()

    def caption(self) -> Iterator[str]:
        if self.marks.any():
            aside = ", the oracle aside" if self._has_oracle else ""
            yield f"Bold marks the {self._what()} in each scenario{aside},"
            yield f"and any within {REACH} standard errors of their difference."
        if self._uses_bounds:
            yield "Some of those standard errors are upper bounds, so more may be in bold than need be."
        if self._lacks_errors:
            yield "Nothing is in bold in a scenario where a standard error is withheld."

    def _what(self) -> str:
        if len(self.view.value) == 1:
            return self.view.bold_for(self.quantities[0])
        names = self.source.names
        return " and the ".join(f"{self.view.bold_for(each)} {plain(names.column(each))}" for each in self.quantities)


def _is_beaten_by_gain(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Find which of the MLE and a rule is shown to be worse by the gain. That is sharper than the MLE's plain risk."""
    is_mle = rows[ESTIMATOR] == "mle"
    reach = REACH * rows["gain_se"]
    has_mle = is_mle.groupby(rows["scenario"]).transform("any")
    has_better_rule = (rows["gain"] > reach).groupby(rows["scenario"]).transform("any")
    return (is_mle & has_better_rule) | (has_mle & (rows["gain"] < -reach))
