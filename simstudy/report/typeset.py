"""A table as LaTeX, Markdown, CSV and HTML, through pandas. Its headings are text as in `text`."""

import html
import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.errors import InputError
from simstudy.report.names import ACCENTS, SIGNS, plain
from simstudy.storage.folders import disk_errors
from simstudy.study.labels import DOLLAR
from simstudy.tables.cells import as_text

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\N{EN DASH}": "--",
    "\N{MINUS SIGN}": "$-$",
    "\N{MICRO SIGN}": r"$\mu$",
}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}
_LATEX |= {letter: f"$\\{name}$" for name, letter in SIGNS.items()}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}  # by Unicode's name for the form
_ACCENT_NAMES = {mark: name for name, mark in ACCENTS.items()}
_LETTER = re.compile(f"(.)([{''.join(ACCENTS.values())}]?)")  # with any accent after it


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    """A table for a paper. `values` and `se` hold its numbers unrounded, and `best` says which are in bold."""

    values: pd.DataFrame
    se: pd.DataFrame
    best: pd.DataFrame
    caption: str
    _numbers: pd.DataFrame  # rounded, as text, with the headings to show
    _errors: pd.DataFrame  # the same, and empty where none is shown

    def to_latex(self) -> str:
        """Give a tabular, which needs the package booktabs."""
        frame = self._cells(_latex, lambda number: rf"\textbf{{{number}}}", _latex_number)
        frame += self._padding()
        if frame.columns.nlevels == 1:  # its name would seem to head the rows
            frame.columns = pd.Index(_headings(frame))
        columns = "l" * frame.index.nlevels + "r" * frame.shape[1]
        style = frame.style.format(str)
        text = style.to_latex(hrules=True, column_format=columns, multirow_align="naive", multicol_align="c")
        head, rule, body = str(text).partition("\\midrule\n")
        return _with_one_last_heading(head, frame.index) + rule + _in_blocks(body, frame.index)

    def _padding(self) -> np.ndarray:
        """Give blank space for each entry with no standard error, so that a column's numbers line up."""
        padding = np.full(self._errors.shape, "", object)
        for place in range(padding.shape[1]):
            errors = self._errors.iloc[:, place]
            if longest := max(errors, key=len):
                padding[(errors == "").to_numpy(), place] = rf"\phantom{{ ({_latex_number(longest)})}}"
        return padding

    def to_markdown(self) -> str:
        """Give a table with pipes, as GitHub and pandoc read it."""
        frame = _flat(self._cells(_markdown, lambda number: f"**{number}**", _markdown))
        sides = ["left"] * self.values.index.nlevels + ["right"] * self.values.shape[1]
        return frame.to_markdown(index=False, disable_numparse=True, colalign=sides) + "\n"

    def to_csv(self) -> str:
        """Give the rounded numbers, with each standard error in a column of its own."""
        parts = []
        for place, heading in enumerate(_headings(self._numbers, plain)):
            parts.append(self._numbers.iloc[:, place].rename(heading))
            if self._errors.iloc[:, place].any():
                parts.append(self._errors.iloc[:, place].rename(f"{heading} se"))
            if self.best.iloc[:, place].any():
                parts.append(self.best.iloc[:, place].set_axis(self._numbers.index).rename(f"{heading} best"))
        numbers = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        names = _as_columns(_shown(self._numbers.index, plain)).map(as_text)
        return pd.concat([names, numbers], axis=1).rename(columns=as_text).to_csv(index=False, lineterminator="\n")

    def to_html(self) -> str:
        frame = self._cells(lambda text: html.escape(plain(text)), lambda number: f"<b>{number}</b>", str)
        with pd.option_context("display.max_colwidth", None):
            return frame.to_html(escape=False, border=0, classes="paper")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it in the format of the suffix .tex, .md or .csv. With no suffix, write all three."""
        formats = {".tex": self.to_latex, ".md": self.to_markdown, ".csv": self.to_csv}
        file = Path(path)
        if file.suffix and file.suffix.lower() not in formats:
            raise InputError(f"{file}: a table is saved as .tex, .md or .csv")
        with disk_errors(file):
            for each in [file] if file.suffix else [file.with_suffix(suffix) for suffix in formats]:
                each.write_text(formats[each.suffix.lower()](), encoding="utf-8", newline="\n")

    def __repr__(self) -> str:
        return self._cells(plain, lambda number: f"*{number}", str).to_string()

    def _repr_html_(self) -> str:
        return self.to_html()

    def _cells(
        self, words: Callable[[str], str], bold: Callable[[str], str], number: Callable[[str], str]
    ) -> pd.DataFrame:
        """Give each number with its standard error, and the headings, in one format."""
        numbers = self._numbers.map(number)
        errors = self._errors.map(lambda se: f" ({number(se)})" if se else "")
        cells = np.where(self.best, numbers.map(bold), numbers).astype(object) + errors.to_numpy(object)
        return pd.DataFrame(cells, _shown(numbers.index, words), _shown(numbers.columns, words))


def _with_one_last_heading(head: str, index: "pd.Index[Any]") -> str:
    """Move the names of the row headings, to which pandas gives a line, into the line above if that has room."""
    if not any(index.names):
        return head
    *start, above, last = head.splitlines()
    cells = above.split(" & ")
    names = last.split(" & ")[: index.nlevels]
    if any(cell.strip() and name.strip() for cell, name in zip(cells, names, strict=False)):
        return head
    cells[: index.nlevels] = [name.strip() or cell for cell, name in zip(cells, names, strict=False)]
    return "\n".join([*start, " & ".join(cells), ""])


def _in_blocks(body: str, index: "pd.Index[Any]") -> str:
    """Put a little space between the rows wherever their outermost heading changes."""
    outer = index.get_level_values(0)
    if outer.is_unique:
        return body
    lines = body.splitlines(keepends=True)
    for row in range(1, len(outer)):
        if outer[row] != outer[row - 1]:
            lines[row] = f"\\addlinespace\n{lines[row]}"
    return "".join(lines)


def _shown(index: "pd.Index[Any]", words: Callable[[str], str]) -> "pd.Index[Any]":
    """Give an index in one format. Headings that read the same get spaces to tell them apart, as pandas needs."""
    seen: set[tuple[str, ...]] = set()
    entries = []
    for entry in _as_columns(index).map(words).itertuples(index=False, name=None):
        while entry in seen:
            entry = (*entry[:-1], f"{entry[-1]} ")
        seen.add(entry)
        entries.append(entry)
    names = [words(str(name or "")) for name in index.names]
    if index.nlevels == 1:
        single: pd.Index[Any] = pd.Index([entry[0] for entry in entries], name=names[0] or None)
        return single
    return pd.MultiIndex.from_tuples(entries, names=[name or None for name in names])


def _as_columns(index: "pd.Index[Any]") -> pd.DataFrame:
    entries = [entry if index.nlevels > 1 else (entry,) for entry in index]
    return pd.DataFrame(entries, columns=[name or "" for name in index.names])


def _headings(frame: pd.DataFrame, words: Callable[[str], str] = str) -> list[str]:
    """Give one heading for each column, such as "count = 5, value = 3"."""
    columns = _shown(frame.columns, words)
    return [
        ", ".join(f"{name} = {cell}" if name else cell for name, cell in zip(columns.names, entry, strict=True) if cell)
        for entry in _as_columns(columns).itertuples(index=False, name=None)
    ]


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(
        [_as_columns(frame.index), frame.reset_index(drop=True).set_axis(_headings(frame), axis=1)], axis=1
    )


def _escaped(text: str, escape: Callable[[str], str]) -> str:
    """Escape all but the mathematics."""
    parts = DOLLAR.split(text)
    parts[::2] = [escape(part.replace(r"\$", "$")) for part in parts[::2]]
    return "$".join(parts)


def _latex(text: str) -> str:
    return _escaped(text, lambda part: _LETTER.sub(lambda found: _latex_letter(*found.groups()), part))


def _latex_letter(letter: str, accent: str = "") -> str:
    """Spell a character for pdflatex, which knows few beyond those of European languages."""
    if accent:
        return f"$\\{_ACCENT_NAMES[accent]}{{{_latex_letter(letter).strip('$')}}}$"
    form = unicodedata.decomposition(letter).partition(" ")[0]
    if form in _SCRIPTS:
        level = "".join(map(_latex_letter, unicodedata.normalize("NFKD", letter)))
        return f"${_SCRIPTS[form]}{{{level.replace('$', '')}}}$"
    return _LATEX.get(letter, letter)


def _latex_number(number: str) -> str:
    if number.startswith("-"):
        return f"$-${_latex_number(number[1:])}"
    return number.replace("inf", r"$\infty$").replace("*", "$^*$")


def _markdown(text: str) -> str:
    escaped = _escaped(text, lambda part: re.sub(r"([\\`*_\[\]<>&$~])", r"\\\1", part))
    return escaped.replace("|", r"\|")
