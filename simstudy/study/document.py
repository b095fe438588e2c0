"""YAML as plain data that remembers its lines.

PyYAML only parses. Scalars are typed here, because YAML 1.1 reads 1e6 as text, 010 as 8, 1:10 as 70 and `no` as false,
and lets a repeated key win silently. No tag is honoured, so a document cannot run code.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from simstudy.errors import InputError, Place
from simstudy.tables.files import read_text

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 4 * 2**20, 20, 500_000
_DIGITS = r"\d+(_\d+)*"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}", re.A)
_FLOAT = re.compile(rf"[-+]?({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})(e[-+]?\d+)?", re.I | re.A)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_TEXT_KEYS = ("title", "label", "file", "sheet", "estimator", "over", "relative_to")  # kept as typed: `label: 007`


@dataclass(frozen=True)
class Document:
    data: Any
    path: Path | None = None
    lines: dict[Place, int] = field(default_factory=dict)

    def locate(self, error: InputError) -> InputError:
        """The same error, with the file and line in front."""
        if self.path is None:
            return error
        place = tuple(key.lower() if isinstance(key, str) else key for key in error.place)
        line = next(self.lines[place[:k]] for k in range(len(place), -1, -1) if place[:k] in self.lines)
        return InputError(f"{self.path}, line {line}: {error}")


def read_document(path: Path) -> Document:
    text = read_text(path, MAX_BYTES)
    builder = _Builder(yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    try:
        return Document(builder.document(), path, builder.lines)
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(text.splitlines()))
        begun = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        tabs = " Indent with spaces, not tabs." if "\t" in text.splitlines()[line - 1] else ""
        colon = " Put quotes around text that holds a colon." if "mapping values" in str(error.problem) else ""
        raise InputError(f"{path}, line {line}: this is not valid YAML: {error.problem}{begun}.{tabs}{colon}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: this is not valid YAML: {' '.join(str(error).split())}") from None
    except InputError as error:
        raise InputError(f"{path}, line {builder.line}: {error}") from None


def as_yaml(item: Mapping[str, Any]) -> str:
    """Write a mapping on one line."""
    return yaml.safe_dump(dict(item), default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6).strip()


def _scalar(text: str) -> Any:
    number = text.replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(number) and len(number) < 100:
        return int(number)
    if _FLOAT.fullmatch(number):
        return float(number)
    if re.fullmatch(r"[-+]?\.?(inf|nan)", number, re.I):
        return float(number.replace(".", ""))
    return _WORDS.get(text.lower(), text)


def _is_text(place: Place) -> bool:
    return bool(place) and (place[-1] in _TEXT_KEYS or place[0] == "labels")


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.line = 1
        self.values = 0
        self.lines: dict[Place, int] = {(): 1}
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its depth
        self.deepest = 0

    def _next(self) -> Any:
        event = next(self.events)
        self.line = event.start_mark.line + 1
        return event

    def document(self) -> Any:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        data = self._value(self._next(), ())
        self._next()
        if not isinstance(self._next(), yaml.StreamEndEvent) and self._value(self._next(), ("",)) is not None:
            raise InputError("a config is one YAML document, but a second starts here")
        return data

    def _value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, self.line)
        before = self.values
        outer = self.deepest
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"the alias *{event.anchor} has no finished anchor above it")
            value, size, depth = self.anchors[event.anchor]
            self._count(size, len(place) + depth)
            return value
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise InputError(f"tags such as {event.tag} are not allowed")
        self.deepest = 0
        self._count(1, len(place))
        if isinstance(event, yaml.ScalarEvent):
            typed = not event.style and not event.tag and not (_is_text(place) and event.value)
            value = _scalar(event.value) if typed else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, (*place, len(value))))
        else:
            value = self._mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before, self.deepest - len(place)
        self.deepest = max(outer, self.deepest)
        return value

    def _count(self, size: int, depth: int) -> None:
        self.values, self.deepest = self.values + size, max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise InputError(f"the config nests deeper than the limit of {MAX_DEPTH} levels")
        if self.values > MAX_VALUES:
            raise InputError(f"with its aliases expanded, the config has more than the limit of {MAX_VALUES:,} values")

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise InputError("a key must be a name")
            inner = (*place, event.value.lower())
            if event.value in own:
                raise InputError(f"the key {event.value!r} is repeated: it is also on line {self.lines[inner]}")
            self.lines[inner] = self.line
            own[event.value] = self._value(self._next(), inner)
        merged = own.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise InputError("<< merges mappings only")
            own = defaults | own
        return own
