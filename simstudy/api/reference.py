"""The reference of the Python interface, as Markdown, made from its signatures and docstrings."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, get_args

import simstudy
from simstudy.analysis.choices import Kind
from simstudy.bayes.fdr import Side
from simstudy.bayes.priors import PRIORS
from simstudy.estimators import ESTIMATORS
from simstudy.items import Item
from simstudy.study.views import Bold

# Each heading's names. After a class come those of its members that are public.
SECTIONS = {
    "Studies": [
        "run",
        "load",
        "Result passed status plot figures table counterexample assert_passed save",
        "Table to_latex to_markdown to_csv save",
        "compare",
        "Comparison passed",
        "replay",
        "Replay",
        "verify",
        "InputError",
    ],
    "Estimators": [
        "estimator",
        "Estimator __call__ sure divergence fit",
        "Fit",
        "Spherical shrinkage",
        "tune",
        "Tuning",
    ],
    "Risks and checks": [
        "exact_risk",
        "worst_case",
        "WorstCase",
        "check_estimator",
        "check_stein_identity",
        "monte_carlo_sure",
        "Findings verdict passed assert_passed",
    ],
    "Real data": [
        "analyze",
        "AnalysisResult estimates summary prior at probability tail_fdr plot figures save",
        "fit_prior",
        "PriorFit log_likelihood posterior posterior_mean",
        "Posterior mean sd interval quantile local_fdr false_sign_rate",
        "Prior posterior moments null_probability",
    ],
}
_LONGEST_LINE = 100
_ALIASES = {
    "Array": "ndarray",
    "Bold": f"Literal{list(get_args(Bold))}",
    "Columns": "str | Sequence[str]",
    "ConfigItem": "str | Mapping",
    "Folder": "str | PathLike",
    "Function": "Callable",
    "Kind": f"Literal{list(get_args(Kind))}",
    "Side": f"Literal{list(get_args(Side))}",
    "Progress": "Callable[[float, float], None]",
    "Source": "str | PathLike | dict",
}


def as_markdown() -> str:
    lines = [
        "# Python interface",
        "",
        "Every name is imported from `simstudy`. [Terms](terms.md) defines the statistical words.",
        "`make docs` generates this page from the code.",
    ]
    for heading, entries in SECTIONS.items():
        lines += ["", f"## {heading}"]
        for entry in entries:
            lines += _entry(*entry.split())
    return "\n".join([*lines, "", *_classes()])


def _entry(name: str, *members: str) -> Iterator[str]:
    thing = getattr(simstudy, name)
    yield from ["", f"### {name}", ""]
    yield from _described(thing) if inspect.isclass(thing) else _function(name, thing)
    if dataclasses.is_dataclass(thing) and name != "Result":
        fields = [f"`{each.name}`" for each in dataclasses.fields(thing) if not each.name.startswith("_")]
        yield from ["", f"Fields: {', '.join(fields)}."]
    for member in members:
        yield from ["", f"#### {name}.{member}", "", *_member(thing, member)]


def _member(kind: type, name: str) -> Iterator[str]:
    found = inspect.getattr_static(kind, name)
    if isinstance(found, property | cached_property):
        getter: Any = found.fget if isinstance(found, property) else found.func
        yield from [*_code(f"{name}: {_signature(getter)[1]}"), "", *_described(getter)]
    else:
        yield from _function(name, found)


def _function(name: str, function: Callable[..., Any]) -> list[str]:
    parameters, result = _signature(function)
    line = f"{name}({', '.join(parameters)}) -> {result}"
    if len(line) > _LONGEST_LINE:
        line = "\n".join([f"{name}(", *(f"    {each}," for each in parameters), f") -> {result}"])
    return [*_code(line), "", *_described(function)]


def _signature(function: Callable[..., Any]) -> tuple[list[str], str]:
    """Give the parameters and the type of the result as the source spells them, which no library's version changes."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    assert definition.returns is not None
    parameters = re.split(r", (?![^\[]*\])", _spelt(definition.args))
    spaced = [each.replace("=", " = ", 1) for each in parameters if each not in ("self", "")]
    return spaced, _spelt(definition.returns)


def _spelt(node: ast.AST) -> str:
    """Give source code without the quotes around types, the modules before them, or their private aliases."""
    text = re.sub(r"'([A-Z][^']*)'", r"\1", ast.unparse(node))
    text = re.sub(r"\b(pd|os|fdr)\.", "", text)
    return re.sub(r"\w+", lambda word: _ALIASES.get(word[0], word[0]), text)


def _code(text: str) -> list[str]:
    return ["```text", text, "```"]


def _described(thing: Any) -> list[str]:
    """Give a docstring, with any example as a block of code."""
    words, prompt, example = inspect.cleandoc(thing.__doc__).partition(">>>")
    text = words.strip().replace("|", r"\|").replace("<", r"\<")
    return [text, "", "```pycon", prompt + example, "```"] if prompt else [text]


def _classes() -> Iterator[str]:
    yield from ["## Classes of estimators and priors", ""]
    yield "Each takes as keywords the parameters that the [catalogue](catalogue.md) gives for its name in a config."
    kinds: list[type[Item]] = [*ESTIMATORS.values(), *PRIORS.values()]
    yield from ["", "| Class | In a config |", "| --- | --- |"]
    yield from (f"| `{kind.__name__}` | `{kind.key}` |" for kind in kinds)
