"""Text in figures. As in matplotlib, mathematics lies between dollar signs, and any other has a backslash."""

import re
from functools import lru_cache

from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.textpath import text_to_path

from simstudy.study.labels import DOLLAR

SIZE = 9.0  # points
SMALL = 8.0
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
_WORD = re.compile(r"(?:\\\$|\$(?:\\\$|[^$])*\$| = |[^\s$])+")  # which keeps mathematics and settings whole


@lru_cache(maxsize=4096)
def width_of(text: str, size: float = SIZE) -> float:
    """Give the inches that its longest line takes."""
    if "\n" in text:
        return max(width_of(line, size) for line in text.split("\n"))
    is_mathematics = bool(DOLLAR.search(text))
    shown = text if is_mathematics else "".join(letter if is_drawable(letter) else "M" for letter in text)
    return 1.04 * text_to_path.get_text_width_height_descent(shown, FontProperties(size=size), is_mathematics)[0] / 72


@lru_cache(maxsize=4096)
def is_drawable(text: str) -> bool:
    """Say whether the font has all its letters."""
    font = get_font(findfont(FontProperties()))
    return all(font.get_char_index(ord(letter)) for letter in text if not letter.isspace())


def wrapped(text: str, inches: float, size: float = SIZE, most_lines: int = 3) -> str:
    """Break text into lines that fit. If they are too many the middle ones go, since names differ at their end."""
    lines: list[str] = []
    for word in _WORD.findall(text):
        if lines and width_of(f"{lines[-1]} {word}", size) <= inches:
            lines[-1] += f" {word}"
        else:
            lines += _pieces(word, inches - width_of(_ELLIPSIS, size), size)
    if len(lines) > most_lines:
        lines = [*lines[: most_lines - 1], _ELLIPSIS + lines[-1]]
    return "\n".join(lines)


def _pieces(word: str, inches: float, size: float) -> list[str]:
    """Cut a word that is too long for a line. Mathematics is never cut."""
    if width_of(word, size) <= inches:
        return [word]
    name, equals, value = word.rpartition(" = ")
    if equals and len(DOLLAR.findall(name)) % 2 == 0:
        return [*_pieces(name, inches, size), *_pieces(f"= {value}", inches, size)]
    if DOLLAR.search(word):
        return [word]
    pieces = [""]
    for letter in re.findall(r"\\\$|.", word):
        if pieces[-1] and width_of(pieces[-1] + letter, size) > inches:
            pieces.append("")
        pieces[-1] += letter
    return pieces


def lines_in(text: str) -> int:
    return text.count("\n") + 1 if text else 0
