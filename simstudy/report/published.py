"""Simulated figures beside printed ones, laid out as papers do: a row for each method and a column for each design."""

from typing import Any

import pandas as pd

from simstudy.numerics.rounding import written
from simstudy.report.names import plain
from simstudy.report.source import SE, VALUE, Source
from simstudy.report.tables import BEST, ERROR, NUMBER, decimals_for, pivoted
from simstudy.report.terminal import number
from simstudy.report.typeset import Table
from simstudy.storage.verdicts import FAIL
from simstudy.study.views import ESTIMATOR, QUANTITY

MOST_COLUMNS = 40
_WHOSE = " whose"  # simulated or printed


def printed_table(source: Source) -> Table | None:
    """Give two rows for each method: the simulated values, with a star where the check failed, and the printed ones."""
    checks = source.record.checks[source.record.checks["printed_se"] > 0]
    if not 0 < checks["scenario"].nunique() <= MOST_COLUMNS:
        return None
    cells = _checked_cells(source, checks)
    simulated = _entries(cells, "simulated", cells["observed"])
    for _, alike in cells.groupby(["scenario", QUANTITY]):
        decimals = max(decimals_for(alike["observed"], alike["printed_se"]), 0)
        simulated.loc[alike.index, NUMBER] = [written(value, decimals) for value in alike["observed"]]
    simulated.loc[cells["verdict"] == FAIL, NUMBER] += "*"
    both = pd.concat([simulated, _entries(cells, "printed", cells["expected"])], ignore_index=True)
    rows = [ESTIMATOR, *([QUANTITY] if cells[QUANTITY].nunique() > 1 else [])]
    columns = source.left_over(cells, rows) or ["n"]
    what = "; ".join(plain(source.names.column(quantity)) for quantity in cells[QUANTITY].unique())
    return pivoted(both, [*rows, _WHOSE], columns, source.names, f"{what}. A star marks a failed check.")


def _checked_cells(source: Source, checks: pd.DataFrame) -> pd.DataFrame:
    """Give the checks of printed numbers, beside their scenarios' designs."""
    cells = checks[["scenario", ESTIMATOR, "observed", "expected", "printed_se", "verdict"]].copy()
    cells[QUANTITY] = checks["measure"].replace("", "risk") if "measure" in checks else "risk"
    cells = cells.drop_duplicates(["scenario", ESTIMATOR, QUANTITY])
    return source.vocabulary.keys.merge(cells, on=["scenario", ESTIMATOR], suffixes=("_given", ""))


def _entries(cells: pd.DataFrame, whose: str, values: "pd.Series[float]") -> pd.DataFrame:
    columns: dict[str, Any] = {_WHOSE: whose, VALUE: values, SE: 0.0, BEST: False, ERROR: ""}
    return cells.assign(**columns, **{NUMBER: values.map(lambda value: number(value, 6))})
