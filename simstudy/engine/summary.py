"""Outcomes as tables."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.engine import precision, printed
from simstudy.engine.evidence import Evidence
from simstudy.engine.gauges import coordinate_gauge
from simstudy.engine.moments import MOST_SKEW, Estimate
from simstudy.engine.outcome import Outcome
from simstudy.engine.pairs import Pair, pairs_of
from simstudy.engine.printed import EMPTY, Printed
from simstudy.engine.quantities import Column, OnPath, Score, What
from simstudy.engine.tails import Tail
from simstudy.items import show
from simstudy.measures.base import Average, ByCoordinate, Measure, OfErrors, OfTuning
from simstudy.study.config import Study

_LEADING = ("scenario", "family", "noise", "n", "sigma")


class Withheld(NamedTuple):
    """A figure that is printed with no standard error. `compare` can still use the sample's own."""

    scenario: str
    estimator: str
    figure: str
    reason: str
    sample_se: float
    sample_skew: float
    tail_order: float  # the loss's moments of this order and above are infinite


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


class Tables:
    """The summary, any coordinates, the standard errors that either withholds, and the covariances of pairs."""

    def __init__(self, study: Study, outcomes: Sequence[Outcome]) -> None:
        self._study = study
        self._withheld: list[Withheld] = []
        design = design_columns(study)
        self._samples: dict[str, dict[str, Estimate]] = defaultdict(dict)  # of one scenario, by column and estimator
        rows = []
        pairs: list[Pair] = []
        for outcome in outcomes:
            described = {key: outcome.scenario.columns.get(key, math.nan) for key in design}
            rows += [described | self._row(outcome.of(name)) for name in outcome.expected]
            for column, samples in self._samples.items() if outcome.joint.rows else ():
                pairs += pairs_of(outcome, column, samples)
            self._samples.clear()
        self.summary = pd.DataFrame(rows)
        self.pairs = pd.DataFrame(pairs) if pairs else None
        for column in design:
            if self.summary[column].dtype == object:  # it may hold both words and numbers
                self.summary[column] = [cell if pd.isna(cell) else show(cell) for cell in self.summary[column]]
        self.coordinates = None
        if any(isinstance(measure, ByCoordinate) for measure in study.measures.values()):
            parts = [self._coordinates(outcome.of(name)) for outcome in outcomes for name in outcome.expected]
            self.coordinates = pd.concat(parts, ignore_index=True)
        self.withheld = pd.DataFrame(self._withheld) if self._withheld else None

    def _note(self, evidence: Evidence, column: str, figure: Printed, tail: Tail, unit: float = 1.0) -> None:
        """Note a figure whose standard error is withheld."""
        sample = figure.sample or Estimate(0, math.nan, math.nan, math.nan)
        entry = Withheld(
            scenario=evidence.outcome.scenario.name,
            estimator=evidence.name,
            figure=column,
            reason=figure.reason,
            sample_se=sample.se / unit,
            sample_skew=sample.skew,
            tail_order=tail.order,
        )
        self._withheld.append(entry)

    def _row(self, evidence: Evidence) -> dict[str, Any]:
        row: dict[str, Any] = {"estimator": evidence.name, "repetitions": evidence.repetitions}

        def put(column: str, what: What, figure: Printed | None = None, unit: float = 1.0) -> None:
            figure = figure or printed.figure_of(evidence, what)
            row[column] = figure.value / unit
            row[f"{column}_se"] = figure.se / unit
            if figure.reason:
                self._note(evidence, column, figure, evidence.gauge(what).tail, unit)
            elif figure.sample and (what is Score.RISK or isinstance(what, Column)):
                self._samples[column][evidence.name] = figure.sample

        is_reduced = self._study.options.variance_reduction
        plain = printed.figure_of(evidence, Score.RISK)
        risk = printed.sharpened(evidence, plain) if is_reduced else plain
        put("risk", Score.RISK, risk)
        row["theory"] = math.nan if evidence.exact_risk is None else evidence.exact_risk
        put("gain", Score.GAIN)
        put("sure", Score.SURE)
        put("df", Score.COVARIANCE, None if evidence.outcome.has_df else EMPTY, unit=evidence.outcome.scenario.sd**2)
        row["fallbacks"] = int(evidence.tally.fallbacks[evidence.expected.position])
        row["failures"] = evidence.failures.number if evidence.failures else 0
        for column, figure in _measures(evidence, self._study.measures).items():
            put(column, Column(column), figure)
        if is_reduced:
            row["variance_reduction"] = 1.0 if risk.se == 0 else (plain.se / risk.se) ** 2
        if wanted := self._study.precision:
            row["precision_met"] = risk.se >= 0 and precision.shortfall_of(evidence, wanted) <= 1
        row["risk_skew"] = risk.sample.skew if risk.sample and evidence.tail.has_variance else math.nan
        return row

    def _coordinates(self, evidence: Evidence) -> pd.DataFrame:
        scenario = evidence.outcome.scenario
        model = scenario.model()
        exact = evidence.expected.coordinates
        found = _coordinate_figures(evidence)
        for number, figure in enumerate(found, start=1):
            if figure.reason:
                self._note(evidence, coordinate_name(number), figure, evidence.tail)
        columns = {
            "scenario": scenario.name,
            "estimator": evidence.name,
            "coordinate": np.arange(1, scenario.n + 1),
            "mu": model.fixed_means if model.is_fixed else math.nan,
            "risk": [figure.value for figure in found],
            "risk_se": [figure.se for figure in found],
            "theory": math.nan if exact is None else exact,
        }
        return pd.DataFrame(columns)


def coordinate_name(number: int) -> str:
    return f"coordinate {number}"


def _coordinate_figures(evidence: Evidence) -> list[Printed]:
    """Give each coordinate's risk. Their moments follow those of the plan's quantities, an estimator at a time."""
    n = evidence.outcome.scenario.n
    if evidence.is_void or not evidence.tail.has_mean:
        return [EMPTY] * n
    first = len(evidence.outcome.rows) + n * evidence.expected.position
    samples = [Estimate.of(*moments) for moments in evidence.tally.moments[first : first + n].tolist()]
    context = printed.context_of(evidence, Score.RISK, coordinate_gauge(evidence))
    context = context._replace(exact=None, crossings=0.0)  # those are of the whole vector
    if evidence.expected.coordinates is None:
        return [printed.judged(sample, context) for sample in samples]
    contexts = [context._replace(exact=exact) for exact in evidence.expected.coordinates.tolist()]
    return [printed.judged(*pair) for pair in zip(samples, contexts, strict=True)]


def _measures(evidence: Evidence, asked: Mapping[str, Measure]) -> dict[str, Printed]:
    """Give the figures of the measures that were asked for, by the names of their columns."""
    found = {}
    beside = {}
    for column, measure in asked.items():
        if isinstance(measure, OfErrors):
            found[column] = of_errors(evidence, measure)
        elif isinstance(measure, Average):
            found[column] = printed.figure_of(evidence, Column(column))
        if isinstance(measure, OfTuning):
            beside[measure.values_column] = printed.figure_of(evidence, Column(measure.values_column))
            beside[measure.best_column] = _best_fixed_risk(evidence)
    return found | beside


def of_errors(evidence: Evidence, measure: OfErrors) -> Printed:
    """Give the measure's figure. It comes from the squared errors, and is believed only if their mean is."""
    groups = evidence.tally.groups.get(evidence.expected.position)
    whole = printed.figure_of(evidence, Score.SQUARED_ERROR)
    if groups is None or whole.sample is None:
        return EMPTY
    reason = whole.reason or (printed.SKEWED if abs(whole.sample.skew) > MOST_SKEW else "")
    value, se = measure.estimate(groups)
    sample = whole.sample._replace(mean=value, se=se)
    if reason or math.isnan(se):
        return Printed(value, math.nan, sample, reason or printed.TOO_FEW)
    return Printed(value, se if whole.se else 0.0, sample)


def _best_fixed_risk(evidence: Evidence) -> Printed:
    if evidence.expected.best_fixed_risk is not None:
        return Printed(evidence.expected.best_fixed_risk, 0.0)
    steps = [what for name, what in evidence.outcome.rows if name == evidence.name and isinstance(what, OnPath)]
    found = [printed.figure_of(evidence, step) for step in steps]
    return min((figure for figure in found if figure.sample), key=lambda figure: figure.value, default=EMPTY)
