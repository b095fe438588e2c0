"""What a config can name, derived from the code: as text, as Markdown and as a JSON Schema. And the shipped configs."""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simstudy.items import SINGLE, VECTOR, Item, annotations, show, takes_formula
from simstudy.study.options import Options, Precision, Sizes
from simstudy.study.sections import SECTIONS
from simstudy.study.sweeps import Range
from simstudy.study.views import FigureView, TableView


def shipped_configs() -> dict[str, Path]:
    """Give the shipped configs by name. A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _parameters(kind: type[Item]) -> list[str]:
    fields = {name: field for name, field in kind.model_fields.items() if name != "label"}
    ordered = sorted(fields.items(), key=lambda pair: not pair[1].is_required())
    return [
        name if field.is_required() else f"[{name}]" if field.default is None else f"{name}={show(field.default)}"
        for name, field in ordered
    ]


def _entries() -> Iterator[tuple[str, list[tuple[str, list[str], str]]]]:
    for section, (_, kinds) in SECTIONS.items():
        yield (
            section,
            [
                (name, _parameters(kind), " ".join(inspect.cleandoc(kind.__doc__ or "").split()))
                for name, kind in kinds.items()
            ],
        )


_LEGEND = (
    "A bare parameter is required, one in square brackets is optional, and name=value gives a default. "
    "Every estimator, model, loss and measure takes label."
)
_TERMS = (
    "The data are x, and their means mu. A rule's *risk* is its mean loss, and its *centre* is what it shrinks "
    "`toward`. The *MLE* (maximum likelihood estimator) is x itself. A rule *dominates* "
    "another if its risk is nowhere greater and somewhere less. It is *minimax* if its risk is nowhere above the "
    "MLE's, and *admissible* if no rule dominates it. *SURE* is Stein's unbiased risk estimate, which is made from a "
    "rule's *divergence*: the sum of each estimate's slope in its own x. James-Stein and its kin take the share g off "
    "x - centre, where S is the squared length of that in sigmas. An *atom* is a value that has a chance above 0, and "
    "a *slab* is the rest of a prior. There are [more terms](terms.md)."
)


def as_text() -> str:
    lines = []
    for section, entries in _entries():
        lines.append(f"{section}:")
        for name, parameters, words in entries:
            lines += [
                f"  {name} {{{', '.join(parameters)}}}" if parameters else f"  {name}",
                textwrap.indent(textwrap.fill(words, 90), " " * 6),
            ]
        lines.append("")
    return "\n".join(
        [
            *lines,
            textwrap.fill(f"configs for `simstudy init`: {', '.join(shipped_configs())}", 96),
            "",
            textwrap.fill(_LEGEND, 96),
        ]
    )


def as_markdown() -> str:
    lines = [
        "# Catalogue",
        "",
        f"Everything that a [config](config.md) can name. {_LEGEND}",
        "",
        _TERMS,
        "",
        "`make docs` generates this page from the code.",
    ]
    for section, entries in _entries():
        lines += ["", f"## {section}", "", "| Name | Parameters | What it is |", "| --- | --- | --- |"]
        for name, parameters, words in entries:
            lines.append(
                f"| `{name}` | {', '.join(f'`{p}`' for p in parameters)} | " + words.replace("|", r"\|") + " |"
            )
    return "\n".join(lines)


def _bare(schema: Any) -> Any:
    if isinstance(schema, dict):
        return {key: _bare(value) for key, value in schema.items() if key != "title" or not isinstance(value, str)}
    return [_bare(part) for part in schema] if isinstance(schema, list) else schema


def _object(kind: type[Item], sweeps: bool) -> dict[str, Any]:
    schema = _bare(kind.model_json_schema())
    for name, single in schema.setdefault("properties", {}).items():
        marks = annotations(kind, name)
        if not sweeps or SINGLE in marks:
            continue
        forms = [single]
        if int in marks or float in marks:
            forms.append({"$ref": "#/$defs/range"})
        if takes_formula(kind, name):
            forms.append({"$ref": "#/$defs/formula"})
        if VECTOR in marks:
            forms.append({"type": "number"})
        schema["properties"][name] = {"anyOf": [*forms, {"type": "array", "items": {"anyOf": forms}}]}
    return dict(schema)


def json_schema() -> dict[str, Any]:
    """For editors: it completes names, and flags what is plainly wrong. `simstudy run` checks much more."""
    span = _object(Range, False)
    span["properties"] = {"from": span["properties"].pop("start"), **span["properties"]}
    definitions: dict[str, Any] = {
        "range": span | {"required": ["from", "to", "steps"]},
        "formula": {"type": "string", "pattern": "[-+*/^(<>]|^(n|d|sigma)$"},
    }
    for section, (_, kinds) in SECTIONS.items():
        objects = {name: _object(kind, True) | {"type": ["object", "null"]} for name, kind in kinds.items()}
        mapping = {
            "type": "object",
            "properties": objects,
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        }
        definitions[section] = {
            "anyOf": [{"enum": [name for name, schema in objects.items() if "required" not in schema]}, mapping]
        }
    definitions["checks"] = definitions["checks"]["anyOf"][1]
    properties = _object(Options, False)["properties"] | (sizes := _object(Sizes, True)["properties"])
    properties |= {"d": sizes["n"], "precision": _object(Precision, False)}
    for kind in (FigureView, TableView):
        view = _object(kind, False)
        properties[kind.section] = {"anyOf": [view, {"type": "array", "items": view}]}
    properties["labels"] = {"type": "object", "additionalProperties": {"type": ["string", "number"]}}
    for section in SECTIONS:
        item = {"$ref": f"#/$defs/{section}"}
        properties[section] = item if section == "loss" else {"anyOf": [item, {"type": "array", "items": item}]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "simstudy config",
        "type": "object",
        "properties": properties,
        "required": ["estimators"],
        "additionalProperties": False,
        "$defs": definitions,
    }
