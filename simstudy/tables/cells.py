"""What a cell of a table is: a number, missing, or text."""

import re

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "<na>", "missing"})
SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
)
POINT = re.compile(r"[-+]?((\d+|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
COMMA = re.compile(r"[-+]?((\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
# A number with a slip in it, or with a mark such as < or *; or a spreadsheet's error such as #DIV/0!
_ALMOST = re.compile(r"[-+(<>~]? ?[\d.,]*\d[\d.,]*([^\d\s][\d.,]*|\W+)?|[a-z.]+ [-+]?\d+[.,]\d+|#[A-Z/0]+[!?]")


def is_number(cell: str) -> bool:
    cell = cell.translate(SIGNS).strip()
    return bool(POINT.fullmatch(cell) or COMMA.fullmatch(cell))


def is_value(cell: str) -> bool:
    """A number, or an attempt at one: anything but a heading or a label."""
    return is_number(cell) or bool(_ALMOST.fullmatch(cell.strip()[:100]))


def is_text(cell: str) -> bool:
    return cell.strip().lower() not in MISSING and not is_number(cell)


def holds_several(cell: str) -> bool:
    return " " in cell.strip() and not is_number(cell) and all(map(is_number, cell.split()))


def as_text(cell: str) -> str:
    """A cell for a CSV file: text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return (
        f"'{cell}"
        if cell.lstrip("' \t\r\n")[:1] in ("=", "+", "-", "@") and not is_number(cell) and cell != "-"
        else cell
    )


def from_text(cell: str) -> str:
    """The reverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell
