"""A result's rows, as figures and tables take them: filtered, one value in each, and relative to a rule if asked."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simstudy.engine.moments import MOST_SKEW, WITHIN
from simstudy.measures.optimism import BEST_FIXED_RISK
from simstudy.report.names import Names, plain
from simstudy.report.terminal import errors_in_se
from simstudy.storage.record import Record
from simstudy.study import views
from simstudy.study.labels import names_in, read_labels
from simstudy.study.views import AGREEMENT, COORDINATE, ESTIMATOR, POSITION, QUANTITY, RULE, View, Vocabulary

VALUE, SE, EXACT = " value", " se", " exact"  # with spaces, so that no user's column has these names
MLE_RISK = " MLE's risk"
IS_PAIRED = " is paired"  # of a relative value: its divisor is simulated, and not the MLE's exact risk
DIVISOR = " divisor"  # of a value that is relative to a simulated one. It is NaN where that is 0, infinite or empty
REACH = 1.96  # standard errors, of a 95% interval


class Source:
    def __init__(self, record: Record, labels: Any = None) -> None:
        """Take a result, and any labels beyond those of its config."""
        self.record = record
        self.design = list(record.manifest["design_columns"])
        about = {
            name: (each["group"], {key: each["parameters"].get(key) for key in each["swept"]})
            for name, each in record.manifest["estimators"].items()
        }
        self.frame = _with_agreement(views.keys_of(record.summary, about))
        self.frame[MLE_RISK] = self.frame["scenario"].map(self._mle_risks).astype(float)
        added = [str(name) for name in self.frame if name not in (*record.summary, AGREEMENT, MLE_RISK)]
        self.parameters = [name for name in added if name not in (POSITION, RULE)]  # that estimators sweep
        self.vocabulary = self._vocabulary(["scenario", *self.design, ESTIMATOR, *added])
        given = [each for each in (record.manifest["config"].get("labels"), labels) if each]
        known = names_in(self.vocabulary) if given else []
        self.names = Names(record, {name: text for each in given for name, text in read_labels(each, known).items()})

    @property
    def _mle_risks(self) -> dict[str, float | None]:
        return {name: about["mle_risk"] for name, about in self.record.manifest["scenarios"].items()}

    def _vocabulary(self, keys: list[str]) -> Vocabulary:
        has_coordinates = self.record.coordinates is not None
        values = [
            str(name)
            for name, cells in self.frame.items()
            if name not in (*keys, MLE_RISK) and cells.dtype.kind in "if"
        ]
        losses = views.LOSSES if self.frame[MLE_RISK].notna().all() else []
        if has_coordinates:
            values.append("mu")
        return Vocabulary(self.frame[keys], values, has_coordinates, losses)

    @cached_property
    def _by_coordinate(self) -> pd.DataFrame:
        assert self.record.coordinates is not None
        rows = self.vocabulary.keys.merge(self.record.coordinates, on=["scenario", ESTIMATOR])
        return rows.assign(**{MLE_RISK: np.nan})

    def rows(self, view: View, quantities: Sequence[str]) -> pd.DataFrame:
        """Give a row for each quantity, scenario and estimator that the view shows, with VALUE, SE and EXACT."""
        everything = self._by_coordinate if view.is_by_coordinate and self.vocabulary.has_coordinates else self.frame
        chosen = self.vocabulary.chosen(view.where, everything)
        parts = []
        for quantity in quantities:
            part = _with_values(chosen, quantity)
            if view.relative_to:
                part = self._relative(part, everything, quantity, view.relative_to)
            parts.append(part.assign(**{QUANTITY: quantity}))
        return pd.concat(parts, ignore_index=True)

    def _relative(self, rows: pd.DataFrame, everything: pd.DataFrame, quantity: str, reference: str) -> pd.DataFrame:
        """Divide by the MLE's exact risk if that will do. Otherwise the rows gain a simulated DIVISOR."""
        if reference == "mle" and quantity in self.vocabulary.losses and rows[MLE_RISK].notna().all():
            divided = {name: rows[name] / rows[MLE_RISK] for name in (VALUE, SE, EXACT)}
            return rows.assign(**divided, **{IS_PAIRED: False})
        theirs = _with_values(everything[everything[ESTIMATOR] == reference], quantity)
        other = beside(rows, theirs)
        divisor = other[VALUE].where(np.isfinite(other[VALUE]) & (other[VALUE] != 0))
        ratio = rows[VALUE] / divisor
        se = self.se_of_difference(rows, other, quantity, ratio) / divisor.abs()
        exact = rows[EXACT] / other[EXACT].where(other[EXACT] != 0)
        se = se.mask(_is_too_sure(rows, ratio, se * divisor.abs(), (ratio - exact) * divisor, reference))
        return rows.assign(**{VALUE: ratio, SE: se, EXACT: exact, DIVISOR: divisor, IS_PAIRED: True})

    def se_of_difference(self, rows: pd.DataFrame, others: pd.DataFrame, quantity: str, factor: Any = 1.0) -> Any:
        """Give the standard error of each value less `factor` times another estimator's, in the same scenario.

        Where their covariance was not kept it is taken at its worst, so the result is then a bound.
        """
        covariance = self.covariances(rows, others[ESTIMATOR], quantity)
        worst = -np.sign(factor) * rows[SE] * others[SE]
        variance = rows[SE] ** 2 + (factor * others[SE]) ** 2 - 2 * factor * covariance.fillna(worst)
        return np.sqrt(variance.clip(lower=0)).where(rows[ESTIMATOR] != others[ESTIMATOR], 0.0)

    def covariances(self, rows: pd.DataFrame, others: Any, quantity: str) -> "pd.Series[float]":
        """Give the covariance of each row's value with that of another estimator, or NaN if it was not kept."""
        if self.record.pairs is None or COORDINATE in rows.columns.difference(self.frame.columns):
            return pd.Series(np.nan, rows.index)
        asked = rows[["scenario", ESTIMATOR]].assign(other=others, figure=quantity).astype(object)
        found = asked.merge(self._pairs_both_ways, how="left")
        return found["covariance"].set_axis(rows.index)

    @cached_property
    def _pairs_both_ways(self) -> pd.DataFrame:
        assert self.record.pairs is not None
        pairs = self.record.pairs.astype(dict.fromkeys(["scenario", "figure", ESTIMATOR, "other"], object))
        return pd.concat([pairs, pairs.rename(columns={ESTIMATOR: "other", "other": ESTIMATOR})])

    def _pairing_words(self, rows: pd.DataFrame, reference: str) -> str:
        """Say whether the standard errors of these relative values allow for the pairing."""
        others = rows[(rows[ESTIMATOR] != reference) & (rows[SE] > 0)]
        if others.empty:
            return ""
        parts = [self.covariances(own, reference, str(quantity)) for quantity, own in others.groupby(QUANTITY)]
        if all(part.notna().all() for part in parts):
            return "The standard errors allow for the pairing."
        return "The standard errors allow for the pairing where its covariance was kept, and are bounds elsewhere."

    def ratio_words(self, rows: pd.DataFrame, reference: str) -> str:
        """Say what these relative values are divided by, and how far they and their standard errors go."""
        paired = rows[rows[IS_PAIRED]]
        sentences = []
        if words := self._quantities_in(rows[~rows[IS_PAIRED]]):
            sentences.append(f"{words}: divided by the MLE's exact risk.")
        if words := self._quantities_in(paired):
            name = plain(self.names.estimator(reference))
            sentences.append(f"{words}: divided by that of {name}, on the same draws.")
            sentences.append(self._pairing_words(paired, reference))
            if paired[DIVISOR].isna().any():
                sentences.append("There is no ratio where the reference is 0, infinite or empty.")
        return " ".join(filter(None, sentences))

    def _quantities_in(self, rows: pd.DataFrame) -> str:
        return "; ".join(plain(self.names.column(quantity)) for quantity in rows[QUANTITY].unique())

    def free(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give the rows' design without what only follows from the rest: formulas, and a norm that is no parameter."""
        design = rows[self.design]
        if "norm" in design:
            design = design.assign(norm=design["norm"].where(rows["scenario"].str.contains("norm=", regex=False)))
        return design.drop(columns=self.record.manifest.get("derived_columns", []), errors="ignore")

    def sweep_of(self, row: "pd.Series[Any]") -> "pd.Series[str]":
        """Give the scenarios that differ from this row's only in the size of their means."""
        is_same = pd.Series(True, self.frame.index)
        for name in set(self.design) - {"norm", "value"}:
            is_same &= self.frame[name].isna() if pd.isna(row[name]) else self.frame[name] == row[name]
        return self.frame["scenario"][is_same]

    def left_over(self, rows: pd.DataFrame, within: Iterable[str], along: str | None = None) -> list[str]:
        """List the columns that still vary within these, and are not `along` an axis.

        A view must split by them too, or it would mix unlike rows.
        """
        keys = list(within)
        named = [*keys, along]
        candidates = self.free(rows)
        if "scenario" in named or POSITION in named:
            candidates = candidates.iloc[:, :0]
        elif along == "norm" and "value" in candidates:  # which sets it
            candidates = candidates.drop(columns="value")
        elif along in self.design and (along not in candidates or candidates[along].isna().all()):
            numeric = candidates.drop(columns=keys, errors="ignore").select_dtypes("number")
            candidates = candidates.drop(columns=numeric.nunique().iloc[::-1].nlargest(1).index)  # which sets it
        if ESTIMATOR not in named:
            by_parameter = set(named) & {RULE, *self.parameters}
            candidates = candidates.join(rows[[RULE, *self.parameters] if by_parameter else [ESTIMATOR]])
        if COORDINATE in rows and COORDINATE not in candidates:
            candidates = candidates.join(rows[COORDINATE])
        found: list[str] = []
        for name in candidates.columns.difference([each for each in named if each], sort=False):
            if _varies(candidates[name], rows, keys + found):
                found.append(name)
        for last in ("scenario", ESTIMATOR):
            if _varies(rows[last], rows, [*keys, *found, *filter(None, [along])]):
                found.append(last)
        return found


def place_columns(rows: pd.DataFrame) -> list[str]:
    """List the columns that say where estimators meet: the scenario, and the coordinate if the rows have one."""
    return [name for name in ("scenario", COORDINATE) if name in rows]


def beside(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Give, for each row, the one of `others` that is in the same place."""
    place = place_columns(rows)
    return rows[place].merge(others, how="left", on=place).set_axis(rows.index)


def _is_too_sure(rows: pd.DataFrame, ratio: Any, se: Any, miss: Any, reference: str) -> Any:
    """Find the ratios whose standard error cannot be believed, since the two rules differ too seldom.

    `se` and `miss`, which is from the exact ratio if that is known, are in the units of the rows.
    """
    rounding = 1e-7 * rows[VALUE].abs()
    never_differed = (ratio == 1) & (se <= 1e-4 * rows[SE]) & (rows[SE] > 0) & ~(miss.abs() <= rounding)
    return (rows[ESTIMATOR] != reference) & (never_differed | (miss.abs() > WITHIN * se + rounding))


def _varies(cells: "pd.Series[Any]", rows: pd.DataFrame, within: list[str]) -> bool:
    if cells.nunique(dropna=False) < 2:
        return False
    return not within or cells.groupby([rows[name] for name in within], dropna=False).nunique(dropna=False).max() > 1


def _with_agreement(frame: pd.DataFrame) -> pd.DataFrame:
    """Add each simulated risk less its exact value, in standard errors, where that should be a standard normal."""
    errors = errors_in_se(frame)
    is_normal = np.isfinite(errors) & (frame["risk_skew"].abs() <= MOST_SKEW)
    return frame.assign(**{AGREEMENT: errors.where(is_normal)})


def _with_values(rows: pd.DataFrame, quantity: str) -> pd.DataFrame:
    values = rows[quantity].astype(float)
    se = rows.get(f"{quantity}_se", 0.0)
    exact: Any = np.nan
    if quantity in ("risk", "theory"):
        exact = rows["theory"]
    elif quantity == "gain":
        exact = rows[MLE_RISK] - rows["theory"]
    elif quantity == BEST_FIXED_RISK:
        exact = values.where(rows[f"{quantity}_se"] == 0)
    return rows.assign(**{VALUE: values, SE: se, EXACT: exact})
