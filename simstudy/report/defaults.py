"""The figures that a study gets without asking. They are items, as in a config's `figures`."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from simstudy.measures.optimism import BEST_FIXED_RISK, MINIMISED_SURE
from simstudy.report.source import Source
from simstudy.study.views import AGREEMENT, COORDINATE, ESTIMATOR, POSITION, QUANTITY, RESERVED, RULE

Keys = dict[str, Any]
_FEWEST_ON_PATH = 5
_MOST_WITH_GAIN = 3  # panels, or estimators beside the MLE. Beyond them, the gain has a figure of its own
_SIZES = ("n", "sigma", "observations")  # on which the MLE's risk depends
_OF_NORM = ("norm", "value")
_TAKEN = rf"coordinates|path.*|agreement|dominance|gain|.*_by_.*|{RESERVED}"


def default_figures(source: Source) -> Iterator[Keys]:
    """List them, with the main one first. Their names may repeat."""
    frame = source.frame
    if source.vocabulary.has_coordinates:
        yield from _of_coordinates(source)
    paths = _paths(source)
    for parameter, rules in paths.items():
        has_sure = frame["sure"][frame[RULE].isin(rules)].notna().any()
        shown: Keys = {"y": ["risk", "sure"], "by": QUANTITY} if has_sure else {"y": "risk", "by": RULE}
        yield {"name": "path", "x": parameter, **shown, **_filter(frame, {RULE: rules})}
    if "optimism" in frame and frame["optimism"].notna().any():
        yield from _of_optimism(source)
    rest = frame[~frame[RULE].isin([rule for rules in paths.values() for rule in rules])]
    for column in ["risk", *(column for column, about in source.record.measures.items() if about["title"])]:
        yield from _of_column(source, rest[rest[column].abs() < float("inf")], column, rest[RULE])
    if frame["theory"].notna().any() or not (frame["risk"].abs() < float("inf")).any():  # there is always one figure
        by = ESTIMATOR if frame[ESTIMATOR].nunique() <= 10 else RULE
        yield {"name": AGREEMENT, "x": POSITION, "y": AGREEMENT, "by": by}


def swept(source: Source, rows: pd.DataFrame) -> str | None:
    """Choose what to draw these rows along: the size of the means if that is swept, or else the longest sweep."""
    numeric = source.free(rows).select_dtypes("number").dropna(axis=1)
    counts = numeric.nunique().to_dict()
    for name in _OF_NORM:
        if counts.get(name, 0) > 1:
            return name
    longest = max(reversed(counts), key=counts.__getitem__, default=None)
    if longest is not None and counts[longest] > 2:
        return str(longest)
    has_norms = "norm" in rows and rows["norm"].notna().all() and rows["norm"].nunique() > 2
    return "norm" if has_norms and rows["family"].iloc[0] == "constant" else None


def _filter(frame: pd.DataFrame, wanted: dict[str, list[Any]]) -> Keys:
    """Give the key `where`, with only those columns that leave any row out."""
    where = {name: cells for name, cells in wanted.items() if not frame[name].isin(cells).all()}
    return {"where": {name: cells[0] if len(cells) == 1 else cells for name, cells in where.items()}} if where else {}


def _sweeps(source: Source, rows: pd.DataFrame) -> Iterator[tuple[str | None, pd.DataFrame, dict[str, list[Any]]]]:
    """Split the rows by what they sweep. Each part comes with the families and the noises that pick it out."""
    parts: dict[str | None, list[pd.DataFrame]] = {}
    for _, group in rows.groupby(["family", "noise"], sort=False):
        parts.setdefault(swept(source, group), []).append(group)
    for x, groups in parts.items():
        together = pd.concat(groups)
        kinds = _kinds_in(together)
        picked = rows["family"].isin(kinds["family"]) & rows["noise"].isin(kinds["noise"])
        for part in [together] if picked.sum() == len(together) else groups:
            yield x, part, _kinds_in(part)


def _kinds_in(rows: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: rows[name].unique().tolist() for name in ("family", "noise")}


def _paths(source: Source) -> dict[str, list[str]]:
    """Give the rules that sweep one number through many values, by that parameter."""
    found: dict[str, list[str]] = {}
    for rule, rows in source.frame.drop_duplicates(ESTIMATOR).groupby(RULE, sort=False):
        own = rows[source.parameters].dropna(axis=1)
        if len(rows) >= _FEWEST_ON_PATH and own.shape[1] == 1 and pd.to_numeric(own.iloc[:, 0], "coerce").notna().all():
            found.setdefault(own.columns[0], []).append(str(rule))
    return found


def _of_coordinates(source: Source) -> Iterator[Keys]:
    for x, rows, wanted in _sweeps(source, source.frame):
        keys: Keys = {"name": "coordinates", "x": COORDINATE, "y": "risk", **_filter(source.frame, wanted)}
        if x in _OF_NORM and rows[x].nunique() > 4:
            ends = sorted({1, *rows["n"].tolist()})
            keys |= {"x": x, "panels": COORDINATE, "where": keys.get("where", {}) | {COORDINATE: ends}}
        yield keys


def _of_optimism(source: Source) -> Iterator[Keys]:
    tuned = source.frame[source.frame["optimism"].notna()]
    relative = {"relative_to": "mle"} if source.vocabulary.losses else {}
    for x, rows, wanted in _sweeps(source, tuned):
        keys = {"name": "optimism", "x": x or ESTIMATOR, "y": ["risk", BEST_FIXED_RISK, MINIMISED_SURE]}
        where = _filter(source.frame, wanted | {ESTIMATOR: rows[ESTIMATOR].unique().tolist()})
        yield keys | {"by": QUANTITY} | relative | where


def _of_column(source: Source, rows: pd.DataFrame, column: str, rules: "pd.Series[str]") -> Iterator[Keys]:
    stem = _file_stem(source, column)
    found = list(_sweeps(source, rows))
    for x, part, wanted in sorted(found, key=lambda sweep: (sweep[0] is None, sweep[0] not in _OF_NORM)):
        where = _filter(source.frame, wanted | {RULE: rules.unique().tolist()})
        if x is None:
            yield {"name": f"{stem}_by_estimator", "x": column, "y": ESTIMATOR, "panels": "scenario", **where}
            continue
        keys: Keys = {"name": stem, "x": x, "y": column, "by": ESTIMATOR}
        if panels := source.left_over(part, [ESTIMATOR], x):
            keys["panels"] = panels
        if x in _SIZES and column == "risk" and source.vocabulary.losses:
            keys["relative_to"] = "mle"
        if x in _OF_NORM and column == "risk":
            yield from _of_dominance(keys | where, part, panels)
        else:
            yield keys | ({"name": f"{stem}_by_{x}"} if x in _OF_NORM else {}) | where


def _of_dominance(keys: Keys, rows: pd.DataFrame, panels: list[str]) -> Iterator[Keys]:
    """Show the gain too, where some rule's risk comes so near the MLE's that their difference could not be seen."""
    others = rows[rows["gain"] != 0]
    is_near = (others["gain"].abs() < 0.25 * others["risk"]).any()
    count = len(rows.drop_duplicates(panels)) if panels else 1
    if is_near and max(count, others[ESTIMATOR].nunique()) <= _MOST_WITH_GAIN:
        yield keys | {"name": "dominance", "y": ["risk", "gain"]}
        return
    yield keys | {"name": "dominance"}
    if is_near:
        yield keys | {"name": "gain", "y": "gain"}


def _file_stem(source: Source, column: str) -> str:
    """Give a name for a column's figures that is safe as that of a file, and is no other figure's."""
    if re.fullmatch(r"[a-z][a-z0-9_]{0,40}", column) and not re.fullmatch(_TAKEN, column):
        return column
    place = list(source.record.measures).index(column) + 1
    return f"{place}_{re.sub('[^a-z0-9]+', '_', column.lower())[:40]}".rstrip("_")
