"""Outcomes as tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy.engine import measures, precision
from simstudy.engine.outcome import Outcome
from simstudy.engine.tally import Estimate
from simstudy.study.config import Study
from simstudy.theory.model import Levels

_LEADING = ("scenario", "family", "noise", "n", "sigma")
_NONE = (math.nan, math.nan)


def design_columns(study: Study) -> list[str]:
    found = dict.fromkeys(key for scenario in study.scenarios for key in scenario.columns)
    own = sorted(
        (key for key in found if key not in (*_LEADING, "observations")), key=lambda key: key.startswith("noise_")
    )
    return [
        *_LEADING,
        *(["observations"] if any(scenario.observations != 1 for scenario in study.scenarios) else []),
        *own,
    ]


def summary_table(study: Study, outcomes: Sequence[Outcome]) -> pd.DataFrame:
    design, rows = design_columns(study), []
    for outcome in outcomes:
        described = {key: outcome.scenario.columns.get(key, math.nan) for key in design}
        rows += [described | _row(outcome, name, study) for name in outcome.expected]
    return pd.DataFrame(rows)


def _row(outcome: Outcome, name: str, study: Study) -> dict[str, Any]:
    expected, tally, heavy = outcome.expected[name], outcome.tally, outcome.heavy(name)
    row: dict[str, Any] = {"estimator": name, "repetitions": tally.repetitions}

    def put(column: str, estimate: Estimate | list[float] | None, unit: float = 1.0, bounded: bool = False) -> None:
        mean, se = (estimate.mean, estimate.se) if isinstance(estimate, Estimate) else estimate or _NONE
        row[column], row[f"{column}_se"] = mean / unit, math.nan if heavy and not bounded else se / unit

    put("risk", risk := outcome.risk(name))
    row["theory"] = math.nan if expected.risk is None else expected.risk
    put("gain", outcome.get(name, "gain"))
    put("sure", outcome.get(name, "sure"))
    put("df", outcome.get(name, "covariance"), outcome.scenario.sd**2)
    row["fallbacks"], row["failures"] = map(int, tally.events[expected.position])
    groups = tally.groups.get(expected.position)
    split = np.array(_NONE * 2).reshape(2, 2) if groups is None else np.array(measures.bias_and_variance(groups)).T
    for measure in study.measures:
        if measure in ("squared_bias", "variance"):
            put("estimate_variance" if measure == "variance" else measure, split[int(measure == "variance")].tolist())
        elif measure != "coordinate_risk":
            put(measure, outcome.get(name, measure), bounded=measure != "optimism")
    if "optimism" in study.measures:
        put("minimised_sure", outcome.get(name, "minimised sure"))
        simulated = [
            outcome.get(name, what) for owner, what in outcome.rows if owner == name and what.startswith("fixed ")
        ]
        best = min(filter(None, simulated), key=lambda estimate: estimate.mean, default=None)
        put("best_fixed_risk", best if expected.best_fixed_risk is None else [expected.best_fixed_risk, 0.0])
    if study.options.variance_reduction:
        plain = outcome.get(name, "risk")
        row["variance_reduction"] = (
            math.nan if heavy or not (plain and risk) else (plain.se / risk.se) ** 2 if risk.se else 1.0
        )
    if study.precision:
        row["precision_met"] = row["risk_se"] >= 0 and precision.shortfall(outcome, study.precision, name) <= 1
    return row | {"risk_skew": risk.skew if risk and not heavy else math.nan}


def coordinate_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """The moments of the coordinates follow those of the plan's quantities, an estimator at a time."""
    parts = []
    for outcome in outcomes:
        n, truth = outcome.scenario.n, outcome.scenario.model().truth
        blocks = outcome.tally.moments[len(outcome.rows) :].reshape(-1, n, 4)
        for (name, expected), (count, mean, squares, _) in zip(
            outcome.expected.items(), blocks.transpose(0, 2, 1), strict=True
        ):
            columns = {
                "scenario": outcome.scenario.name,
                "estimator": name,
                "coordinate": np.arange(1, n + 1),
                "mu": truth.vector() if isinstance(truth, Levels) else math.nan,
                "risk": mean,
                "risk_se": math.nan
                if outcome.heavy(name) or count[0] < 2
                else np.sqrt(squares / (count * (count - 1))),
                "theory": math.nan if expected.coordinates is None else expected.coordinates,
            }
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
