"""What a cell of a table is: a number, a word, or missing."""

import re
from collections.abc import Collection

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "<na>", "missing")
SIGNS = {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
NUMBER = {  # for each decimal mark
    ".": r"(?i)^[-+]?(((\d+|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)$",
    ",": r"(?i)^[-+]?(((\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?|inf|infinity)$",
}
# A number with a slip in it, or with a mark such as <, $ or *; or a spreadsheet's error such as #DIV/0!
_ALMOST = re.compile(
    r"[-+(<>~]?[$€£]? ?[\d.,]*\d[\d.,]*([^\d\s][\d.,]*|\W+|( +[-+]?[\d.]+)+)?|[a-z.]+ [-+]?\d+[.,]\d+|#[A-Z/0]+[!?]"
)
_PLAIN_SIGNS = str.maketrans(SIGNS)


def is_number(cell: str) -> bool:
    cell = cell.translate(_PLAIN_SIGNS).strip()
    return any(re.match(pattern, cell) for pattern in NUMBER.values())


def is_value(cell: str) -> bool:
    """Say whether it is a number, or an attempt at one."""
    return is_number(cell) or bool(_ALMOST.fullmatch(cell.strip()[:100]))


def is_word(cell: str) -> bool:
    """Say whether it could be a heading or a label."""
    return cell.strip().lower() not in MISSING and not is_value(cell)


def lean(cells: Collection[str]) -> int:
    """Count the values less the words."""
    return sum(map(is_value, cells)) - sum(map(is_word, cells))


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = cell.lstrip("' \t\r\n")[:1] in ("=", "+", "-", "@") and not is_number(cell) and cell != "-"
    return f"'{cell}" if is_formula else cell


def from_text(cell: str) -> str:
    """Reverse `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell
