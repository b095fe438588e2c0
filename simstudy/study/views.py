"""The figures and tables that a config asks for. They say what to show, and change nothing that is simulated."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, Field

from simstudy.errors import InputError, at, unknown
from simstudy.items import Flag, Item, as_integer, as_number, show
from simstudy.measures.optimism import BEST_FIXED_RISK, MINIMISED_SURE
from simstudy.study.choosing import loosely, matching
from simstudy.study.scenario import TAKEN_COLUMNS
from simstudy.study.sweeps import fold_keys, is_list

if TYPE_CHECKING:
    import pandas as pd

MOST_VIEWS = 100
ESTIMATOR, RULE, QUANTITY, COORDINATE, POSITION = "estimator", "rule", "quantity", "coordinate", "position"
AGREEMENT = "agreement"
OF_COORDINATES = ("risk", "risk_se", "theory", "mu")
RESERVED = r"con|prn|aux|nul|com\d|lpt\d|counterexample_\d+"  # by Windows, and by the report
LOSSES = ["risk", "theory", "gain", "sure", MINIMISED_SURE, BEST_FIXED_RISK]  # the results in units of the loss
_FILE_NAME = re.compile(rf"(?!({RESERVED})$)[a-z0-9][a-z0-9_-]{{0,59}}", re.I)


def _as_text(value: Any) -> str:
    if isinstance(value, Mapping) or is_list(value):
        raise ValueError(f"must be one name, not {show(value):.60}")
    return show(value)


def _as_names(value: Any) -> tuple[str, ...]:
    return tuple(map(_as_text, value if is_list(value) else [value]))


def _none_for_false(value: Any) -> Any:
    return "none" if value is False else value


def _as_bolds(value: Any) -> tuple[str, ...]:
    words = tuple(_as_text(_none_for_false(each)).lower() for each in (value if is_list(value) else [value]))
    if wrong := [word for word in words if word not in get_args(Bold)]:
        raise ValueError(unknown("value", wrong[0], get_args(Bold)))
    return words


Bold = Literal["least", "greatest", "none"]
Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_names, json_schema_input_type=str | list[str])]


class Vocabulary(NamedTuple):
    """What a view may name."""

    keys: "pd.DataFrame"  # a row for each scenario and estimator, with the columns that tell them apart
    values: list[str]  # the columns of numbers that were found
    has_coordinates: bool
    losses: list[str]  # the values that the MLE's exact risk may divide. There are none if it is not known

    @property
    def key_names(self) -> list[str]:
        return [*self.keys.columns, COORDINATE] if self.has_coordinates else list(self.keys.columns)

    def key(self, name: str) -> str:
        if name.lower() in map(str.lower, self.values) and name not in self.key_names:
            raise InputError(f"{name!r} is a result, and here a column that describes the study is needed")
        return _spelt(name, self.key_names)

    def value(self, name: str) -> str:
        if name in self.key_names and name not in self.values:
            raise InputError(f"{name!r} describes the study, and here a result is needed, such as risk")
        return _spelt(name, self.values)

    def column(self, name: str) -> str:
        return _spelt(name, [*self.values, *self.key_names])

    def estimators(self, reference: str) -> list[str]:
        """Find a full name, or else every estimator whose name begins with this one and its parameters."""
        names = self.keys[ESTIMATOR].unique().tolist()
        for part in (str, loosely, lambda name: loosely(name).partition("(")[0]):
            if found := [name for name in names if part(name) in (reference, loosely(reference))]:
                return found
        raise InputError(unknown("estimator", reference, names))

    def chosen(self, where: Mapping[str, Any], rows: "pd.DataFrame") -> "pd.DataFrame":
        """Keep the rows that a filter picks."""
        for key, wanted in where.items():
            with at(key):
                if key not in rows:  # the coordinate, before there are results
                    _check_coordinate(wanted, self.chosen(_without(where, key), rows))
                    continue
                if key == ESTIMATOR:
                    options = [name for each in _names_in(wanted) for name in self.estimators(each)]
                else:
                    cells = rows[key].dropna().unique().tolist()
                    options = [cell for cell, is_kept in zip(cells, matching(wanted, cells), strict=True) if is_kept]
                rows = rows[rows[key].isin(options)]
                if rows.empty:
                    raise InputError(f"no row has {key} = {show(wanted)}, so nothing would be shown")
        return rows


def _without(where: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: wanted for name, wanted in where.items() if name != key}


def _check_coordinate(wanted: Any, rows: "pd.DataFrame") -> None:
    most = int(rows["n"].max())
    if not any(matching(wanted, list(range(1, most + 1)))):
        raise InputError(f"no row has {COORDINATE} = {show(wanted)}: they run from 1 to {most}")


def _names_in(value: Any) -> tuple[str, ...]:
    try:
        return _as_names(value)
    except ValueError as error:
        raise InputError(str(error)) from None


def _spelt(name: str, valid: Sequence[str]) -> str:
    """Give a column's name as the summary spells it."""
    name = "n" if name == "d" and "d" not in valid else name
    found = [name] if name in valid else [each for each in valid if loosely(each) == loosely(name)]
    if not found:
        raise InputError(unknown("column", name, [each for each in valid if not each.endswith("_se")]))
    return found[0]


class View(Item):
    """What figures and tables share."""

    section: ClassVar[str]
    name: Text | None = None
    relative_to: Text | None = None
    where: dict[str, Any] = Field(default_factory=dict)

    def check(self) -> None:
        if self.name is not None and not _FILE_NAME.fullmatch(self.name):
            raise InputError("must do as a file's name: up to 60 letters, digits, _ and -", ("name",))

    @property
    def columns_named(self) -> list[str]:
        raise NotImplementedError

    @property
    def is_by_coordinate(self) -> bool:
        return COORDINATE in (*self.columns_named, *self.where)

    def _columns_spelt(self, vocabulary: Vocabulary) -> dict[str, Any]:
        raise NotImplementedError

    def spelt_as_in(self, vocabulary: Vocabulary) -> Self:
        """Give the view with each name as the summary spells it. Raises InputError if it names what is not there."""
        changes = self._columns_spelt(vocabulary)
        with at("where"):
            where = {vocabulary.key(str(key)): wanted for key, wanted in self.where.items()}
            vocabulary.chosen(where, vocabulary.keys)
        if self.relative_to is not None:
            with at("relative_to"):
                changes["relative_to"] = _reference(self.relative_to, vocabulary)
        view = self.model_copy(update=changes | ({"where": where} if where else {}))
        view._check_columns(vocabulary)
        return view

    def _check_columns(self, vocabulary: Vocabulary) -> None:
        """Raise an InputError if its columns do not go together."""
        named = self.columns_named
        if repeated := [name for name in named if named.count(name) > 1]:
            raise InputError(f"the column {repeated[0]!r} is named twice")
        others = [name for name in named if name in vocabulary.values and name not in OF_COORDINATES]
        if vocabulary.has_coordinates and self.is_by_coordinate and others:
            raise InputError(f"a coordinate has no {others[0]!r}, but only {', '.join(OF_COORDINATES)}")
        results = [name for name in named if name in vocabulary.values]
        is_exact = not self.is_by_coordinate and set(results) <= set(vocabulary.losses)
        if self.relative_to == "mle" and not is_exact and "mle" not in vocabulary.keys[ESTIMATOR].to_numpy():
            raise InputError("the MLE's value is not known here, so add mle to `estimators`", ("relative_to",))
        if "mu" in named and "mu" in vocabulary.values and not self.is_by_coordinate:
            raise InputError("mu is that of a coordinate, so name `coordinate` too")


def _reference(name: str, vocabulary: Vocabulary) -> str:
    if name in vocabulary.keys[ESTIMATOR].to_numpy():
        return name
    if loosely(name) == "mle":  # whose risk is often known, even if it is not in the study
        return "mle"
    first, *others = vocabulary.estimators(name)
    if others:
        raise InputError(f"{name!r} names {len(others) + 1} estimators. Give one in full, as in {first!r}")
    return first


def _each(key: str, names: Iterable[str], spell: Any) -> tuple[str, ...]:
    with at(key):
        return tuple(spell(name) for name in names)


class FigureView(View):
    """A figure: `y` against `x`, with a series for each value of `by`, and a panel for each value of `panels`."""

    section = "figures"
    x: Text | None = None
    y: Annotated[Names, Field(min_length=1, max_length=6)] = ("risk",)
    by: Text | None = None
    panels: Names = ()
    log: Annotated[Names, BeforeValidator(_none_for_false)] | None = None
    width: Annotated[float, Field(ge=2.5, le=20), BeforeValidator(as_number)] | None = None

    @property
    def columns_named(self) -> list[str]:
        return [name for name in (self.x, *self.y, self.by, *self.panels) if name]

    def _columns_spelt(self, vocabulary: Vocabulary) -> dict[str, Any]:
        y = _each("y", self.y, vocabulary.column if len(self.y) == 1 else vocabulary.value)
        changes: dict[str, Any] = {"y": y, "panels": _each("panels", self.panels, vocabulary.key)}
        is_flipped = y[0] not in vocabulary.values
        if self.x is not None or is_flipped:
            (changes["x"],) = _each("x", [self.x or "risk"], vocabulary.value if is_flipped else vocabulary.column)
        if self.by is not None:
            (changes["by"],) = (QUANTITY,) if self.by.lower() == QUANTITY else _each("by", [self.by], vocabulary.key)
        if self.log is not None:
            axes = ["x", "y", "both", "none", *y, *filter(None, [changes.get("x")])]
            changes["log"] = _each("log", self.log, lambda name: _spelt(name, axes))
        return {key: value for key, value in changes.items() if value != getattr(self, key)}


class TableView(View):
    """A table of `value`, with a row for each value of `rows`, and a column for each value of `columns`."""

    section = "tables"
    rows: Annotated[Names, Field(min_length=1)] | None = None
    columns: Names | None = None
    value: Annotated[Names, Field(min_length=1)] = ("risk",)
    se: Flag = True
    bold: Annotated[tuple[Bold, ...], BeforeValidator(_as_bolds, json_schema_input_type=Bold | list[Bold])] | None = (
        None
    )
    decimals: Annotated[int, Field(ge=0, le=8), BeforeValidator(as_integer)] | None = None

    def check(self) -> None:
        super().check()
        if self.bold is not None and len(self.bold) not in (1, len(self.value)):
            raise InputError(f"must be one word, or one for each of the {len(self.value)} values", ("bold",))

    def bold_for(self, quantity: str) -> Bold:
        """Say which entries of one of its values are the best."""
        if self.bold is None:
            return "least" if quantity == "risk" else "none"
        return self.bold[0] if len(self.bold) == 1 else self.bold[self.value.index(quantity)]

    @property
    def columns_named(self) -> list[str]:
        return [*(self.rows or ()), *(self.columns or ()), *self.value]

    def _columns_spelt(self, vocabulary: Vocabulary) -> dict[str, Any]:
        changes = {"value": _each("value", self.value, vocabulary.value)}
        for key, names in (("rows", self.rows), ("columns", self.columns)):
            if names is not None:
                changes[key] = _each(key, names, vocabulary.key)
        return changes


def views_in(config: Mapping[str, Any], kind: type[View], vocabulary: Vocabulary) -> list[Any]:
    """Read a section of a config, and name any view that has no name."""
    raw = config.get(kind.section) or []
    if is_list(raw) and len(raw) > MOST_VIEWS:
        raise InputError(f"there are more than the limit of {MOST_VIEWS}", (kind.section,))
    views: dict[str, View] = {}
    for index, item in enumerate(raw if is_list(raw) else [raw]):
        with at(kind.section, index) if is_list(raw) else at(kind.section):
            keys: dict[str, Any] = {"name": f"{kind.section[:-1]}_{index + 1}"}
            keys |= without_nones(fold_keys(item, kind.model_fields))
            view = kind(**keys).spelt_as_in(vocabulary)
            if views.setdefault(str(view.name).lower(), view) is not view:
                raise InputError(f"two {kind.section} are named {view.name!r}", ("name",))
    return list(views.values())


def without_nones(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def keys_of(scenarios: "pd.DataFrame", estimators: Mapping[str, tuple[str, dict[str, Any]]]) -> "pd.DataFrame":
    """Add to rows of scenarios and estimators each scenario's position, and each estimator's rule and swept parameters.

    `estimators` has the last two by name.
    """
    import pandas as pd

    more = {POSITION: pd.factorize(scenarios["scenario"])[0] + 1}
    more[RULE] = scenarios[ESTIMATOR].map({name: rule for name, (rule, _) in estimators.items()})  # type: ignore[assignment]
    about = pd.DataFrame([swept for _, swept in estimators.values()], index=list(estimators))
    for name, cells in about.items():
        is_mixed = cells.dtype == object
        column = f"estimator_{name}" if name in scenarios or name in TAKEN_COLUMNS else str(name)
        more[column] = scenarios[ESTIMATOR].map(cells.map(show, na_action="ignore") if is_mixed else cells)  # type: ignore[assignment]
    return scenarios.assign(**more)
