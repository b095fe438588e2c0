"""Whether two results differ by more than Monte Carlo error."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from simstudy.checks.inference import (
    FAIL,
    INCONCLUSIVE,
    PASS,
    ROUNDING,
    Verdict,
    judge,
    skewed_against,
    unseen,
    with_error_of,
)
from simstudy.engine.tally import Estimate
from simstudy.record import Record

_NO_ERROR = "there is no standard error"
_KEYS = ["scenario", "estimator"]


@dataclass(frozen=True)
class Comparison:
    """`table` has a verdict for each quantity that both results hold. The other two list what only one of them has."""

    table: pd.DataFrame
    only_first: pd.DataFrame
    only_second: pd.DataFrame
    is_partial: bool

    @property
    def status(self) -> int:
        """1 if they differ; 3 if nothing could be judged, or two unequal figures have no standard error; else 0."""
        simulated = self.table.verdict[self.table.quantity != "theory"]
        is_judged = (simulated == PASS).any() and not (self.table.reason == _NO_ERROR).any()
        return 1 if (self.table.verdict == FAIL).any() else 0 if is_judged else 3

    @property
    def passed(self) -> bool:
        return self.status == 0


def compare_records(first: Record, second: Record, alpha: float) -> Comparison:
    """Runs with the same seed share draws, which only makes them closer than is allowed for."""
    both = first.summary.merge(second.summary, "outer", on=_KEYS, suffixes=("", "_b"), indicator=True)
    quantities = [column[:-3] for column in first.summary if column.endswith("_se") and column in second.summary]
    shared = both[both["_merge"] == "both"].to_dict("records")
    pairs = [
        (row, what)
        for row in shared
        for what in ("theory", *quantities)
        if not (math.isnan(row[what]) and math.isnan(row[f"{what}_b"]))
    ]
    rows = [
        (row["scenario"], row["estimator"], what, row[what], row[f"{what}_b"], *_judge(row, what, alpha / len(pairs)))
        for row, what in pairs
    ]
    table = pd.DataFrame(rows, columns=[*_KEYS, "quantity", "first", "second", "verdict", "detectable", "reason"])
    only = [both.loc[both["_merge"] == side, _KEYS].reset_index(drop=True) for side in ("left_only", "right_only")]
    return Comparison(table, only[0], only[1], first.is_partial or second.is_partial)


def _judge(row: dict[Any, Any], what: str, alpha: float) -> Verdict:
    values = row[what], row[f"{what}_b"]
    if math.isnan(values[0]) or math.isnan(values[1]):
        return Verdict(FAIL if what == "risk" else INCONCLUSIVE, math.nan, "only one of them has a value")
    if what == "theory":
        return (
            Verdict(PASS, 0.0, "")
            if math.isclose(*values, rel_tol=ROUNDING)
            else Verdict(FAIL, 0.0, "the exact risks differ")
        )
    if math.isnan(row[f"{what}_se"] + row[f"{what}_se_b"]):
        return Verdict(PASS, 0.0, "") if values[0] == values[1] else Verdict(INCONCLUSIVE, math.nan, _NO_ERROR)
    # Only the risk's skewness is kept. It is the most skewed, and stands for the others'.
    a, b = (
        Estimate(int(row[f"repetitions{s}"]), row[f"{what}{s}"], row[f"{what}_se{s}"], row[f"risk_skew{s}"])
        for s in ("", "_b")
    )
    error = with_error_of(a, b)
    error = skewed_against(
        error._replace(skew=0.0), max((abs(e.skew) for e in (a, b) if e.skew == e.skew), default=0.0)
    )
    unit = 1.0 if what in ("df", "fdr", "power", "coverage") else row["sigma"] ** 2 / row.get("observations", 1)
    scale = abs(a.mean) + 1e-3 * row["n"] * unit
    return judge(error, alpha, scale, unit * unseen(error.repetitions, int(row["n"]), alpha))
