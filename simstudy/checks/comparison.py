"""Whether two results differ by more than Monte Carlo error."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import pandas as pd

from simstudy.checks.inference import (
    Doubt,
    Verdict,
    gross_error,
    judge,
    judge_exact,
    judge_heavy,
    skewed_against,
    with_error_of,
)
from simstudy.engine.moments import FEWEST, Estimate
from simstudy.engine.summary import coordinate_name
from simstudy.engine.tails import LIGHT, Tail
from simstudy.engine.unseen import SHARE, Gauge, Rarities
from simstudy.measures.base import Units
from simstudy.storage.record import Record
from simstudy.storage.verdicts import EXIT_STATUS, FAIL, INCONCLUSIVE, PASS

_KEYS = ["scenario", "estimator"]
_EXACT = "theory"
_EXACT_NAMES = re.compile(rf"(coordinate \d+ )?{_EXACT}")


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    `table` has a verdict for each figure in the rows that both results hold. The other two list the other rows.
    """

    table: pd.DataFrame
    only_first: pd.DataFrame
    only_second: pd.DataFrame
    is_partial: bool
    has_one_loss: bool

    @property
    def lost(self) -> pd.DataFrame:
        """The figures that the first result has, and the second lacks in a row that it does have."""
        return self.table[self.table.reason == Doubt.LOST]

    @property
    def obstacles(self) -> list[str]:
        """Why the results cannot be called the same, even if nothing differs."""
        simulated = self.table.verdict[~self.table.quantity.str.fullmatch(_EXACT_NAMES)]
        found = {
            "their losses are not the same": not self.has_one_loss,
            "the second has lost rows": len(self.only_first) > 0,
            "the second has lost figures": len(self.lost) > 0,
            "some unequal figures have no standard error": (self.table.reason == Doubt.NO_ERROR).any(),
            "no simulated figure could be judged": not (simulated == PASS).any(),
        }
        return [obstacle for obstacle, holds in found.items() if holds]

    @property
    def status(self) -> int:
        """1 if they differ, 3 if there are `obstacles`, and else 0."""
        if (self.table.verdict == FAIL).any():
            return EXIT_STATUS[FAIL]
        return EXIT_STATUS[INCONCLUSIVE if self.obstacles else PASS]

    @property
    def passed(self) -> bool:
        """Whether the two results were found to be the same."""
        return self.status == 0


class _Run(NamedTuple):
    """One estimator in one scenario of one result."""

    n: int
    variance: float
    repetitions: int
    skew: float  # of the risk. It is the only one that is kept, and stands for the other figures'
    rarities: Rarities
    gauges: dict[str, Gauge]  # by column, of the figures that are not squared errors


class _Figure(NamedTuple):
    """`se` is the sample's own where the printed one was withheld, and NaN where there is none."""

    run: _Run
    value: float
    se: float = math.nan
    skew: float = 0.0
    tail_order: float = math.inf
    is_coordinate: bool = False


def compare_records(first: Record, second: Record, alpha: float) -> Comparison:
    """Compare every figure. Runs with the same seed share draws, which only makes them closer than is allowed for."""
    firsts = _runs(first)
    seconds = _runs(second)
    later = dict(_figures(second, seconds))
    pairs = [
        (key, figure, later.get(key))
        for key, figure in _figures(first, firsts)
        if key[:2] in seconds and (_has_value(figure) or _has_value(later.get(key)))
    ]
    rows = []
    for (scenario, estimator, what), one, other in pairs:
        verdict = _judge(what, one, other, alpha / len(pairs))
        rows.append((scenario, estimator, what, one.value, other.value if other else math.nan, *verdict))
    table = pd.DataFrame(rows, columns=[*_KEYS, "quantity", "first", "second", *Verdict._fields])
    return Comparison(
        table.astype({"quantity": str}).assign(reason=[str(reason) for reason in table.reason]),
        only_first=pd.DataFrame([key for key in firsts if key not in seconds], columns=_KEYS),
        only_second=pd.DataFrame([key for key in seconds if key not in firsts], columns=_KEYS),
        is_partial=first.is_partial or second.is_partial,
        has_one_loss=first.loss == second.loss,
    )


def _has_value(figure: _Figure | None) -> bool:
    return figure is not None and not math.isnan(figure.value)


def _runs(record: Record) -> dict[tuple[str, str], _Run]:
    runs = {}
    shares = {column: SHARE._replace(scale=1.0) for column, of in record.measures.items() if of["units"] == Units.SHARE}
    for row in record.summary.to_dict("records"):
        about = record.manifest["scenarios"][row["scenario"]]
        gauges = about.get("gauges", {}).get(row["estimator"], {})
        nominal = row["n"] * row["sigma"] ** 2 / row.get("observations", 1)
        runs[row["scenario"], row["estimator"]] = _Run(
            n=int(row["n"]),
            variance=about.get("variance") or (about["mle_risk"] or nominal) / row["n"],
            repetitions=int(row["repetitions"]),
            skew=0.0 if math.isnan(row["risk_skew"]) else row["risk_skew"],
            rarities=Rarities(**about.get("rarities", {}).get(row["estimator"], {})),
            gauges=shares
            | {column: Gauge(LIGHT, of["scale"], of["size"], 0.0, of["unmet"]) for column, of in gauges.items()},
        )
    return runs


def _figures(record: Record, runs: dict[tuple[str, str], _Run]) -> Iterator[tuple[tuple[str, str, str], _Figure]]:
    """Give each figure of the summary and of the coordinates, under its scenario, its estimator and its name."""
    withheld = {(row["scenario"], row["estimator"], row["figure"]): row for row in _records(record.withheld)}

    def simulated(key: tuple[str, str, str], value: float, se: float) -> _Figure:
        if key in withheld:
            sample = withheld[key]
            return _Figure(runs[key[:2]], value, sample["sample_se"], sample["sample_skew"], sample["tail_order"])
        return _Figure(runs[key[:2]], value, se)

    columns = [column for column in record.summary.columns if f"{column}_se" in record.summary]
    for row in _records(record.summary):
        owner = row["scenario"], row["estimator"]
        yield (*owner, _EXACT), _Figure(runs[owner], row.get(_EXACT, math.nan))
        for column in columns:
            yield (*owner, column), simulated((*owner, column), row[column], row[f"{column}_se"])
    for row in _records(record.coordinates):
        owner = (row["scenario"], row["estimator"])
        name = coordinate_name(row["coordinate"])
        if owner in runs:
            yield (*owner, name), simulated((*owner, name), row["risk"], row["risk_se"])._replace(is_coordinate=True)
            yield (*owner, f"{name} {_EXACT}"), _Figure(runs[owner], row[_EXACT], is_coordinate=True)


def _records(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    return [] if table is None else cast(list[dict[str, Any]], table.to_dict("records"))


def _judge(what: str, one: _Figure, other: _Figure | None, alpha: float) -> Verdict:
    if other is None or math.isnan(other.value) or math.isnan(one.value):
        if what == "risk":
            return Verdict(FAIL, math.nan, "only one of them has a value")
        return Verdict(INCONCLUSIVE, math.nan, Doubt.LOST if _has_value(one) else "only the second has a value")
    if math.isinf(one.value) or math.isinf(other.value):
        return Verdict(PASS, 0.0, "") if one.value == other.value else Verdict(FAIL, 0.0, "only one is infinite")
    if _EXACT_NAMES.fullmatch(what):
        found = judge_exact(one.value, other.value, 0.0, alpha, _gauge("risk", one).scale)
        return found._replace(reason="the exact risks differ") if found.verdict == FAIL else found
    if math.isnan(one.se + other.se):
        return Verdict(PASS, 0.0, "") if one.value == other.value else Verdict(INCONCLUSIVE, math.nan, Doubt.NO_ERROR)
    return _judge_simulated(what, one, other, alpha)


def _judge_simulated(what: str, one: _Figure, other: _Figure, alpha: float) -> Verdict:
    """Test the difference of two figures that both have standard errors."""
    error = with_error_of(*(Estimate(each.run.repetitions, each.value, each.se, 0.0) for each in (one, other)))
    skew = max(abs(each) for each in (one.skew, other.skew, one.run.skew, other.run.skew))
    gauge = _gauge(what, one)
    scale = abs(one.value) + 1e-3 * gauge.scale
    allowance = max(_gauge(what, each).allowance(each.run.repetitions, alpha) for each in (one, other))
    tail = Tail(min(one.tail_order, other.tail_order))
    if tail.has_variance:
        return judge(skewed_against(error, skew), alpha, scale, allowance, passes_skew=True)
    found = judge_heavy(error, alpha, tail, allowance)
    if found.verdict == FAIL:
        return found
    # One huge loss makes the standard error as large as the difference, so they must also be of one magnitude.
    gross = gross_error(error, alpha, tail, allowance)
    magnitude = min(abs(one.value), abs(other.value)) + gauge.scale
    if error.repetitions >= FEWEST and abs(error.mean) <= min(gross / 2, magnitude):
        return Verdict(PASS, gross, "the tail is heavy, so only a gross error would show")
    return Verdict(INCONCLUSIVE, math.nan, Doubt.NO_ERROR)


def _gauge(what: str, figure: _Figure) -> Gauge:
    run = figure.run
    if own := run.gauges.get("risk" if figure.is_coordinate else what):
        return own
    variance = 1.0 if what == "df" else run.variance
    gauge = run.rarities.gauge(LIGHT, run.repetitions, 1 if figure.is_coordinate else run.n, variance, what == "sure")
    return gauge._replace(scale=run.n * variance)
