"""Finding the table in a file: its separator, its header, and any title above it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from simstudy.errors import InputError
from simstudy.tables.cells import MISSING, MISTYPED, holds_several, is_number, is_text

SAMPLE = 2000  # rows from which the layout is worked out
Row = tuple[int, list[str]]  # a line number and its cells


def split_rows(path: Path, data: bytes, separator: str) -> Iterator[Row]:
    """The rows that hold anything. A lone pair of quotes, which is how pandas writes a missing value, counts."""
    lines = ("\n" if line.isspace() else line for line in io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if (len(cells) == 1 and not cells[0]) or "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Is a quote left open?") from None


def find_layout(path: Path, data: bytes) -> tuple[str, list[str], int]:
    """The separator, the columns' names (empty where there are none), and the first line below the header."""
    separator, sample = _separate(path, data)
    if not sample:
        raise InputError(f"{path}: the file is empty")
    width = _usual_width(sample)
    body = next((k for k, (_, cells) in enumerate(sample) if _is_data(cells, width, sample)), None)
    if body is None:
        raise InputError(f"{path}: the file holds no numbers")
    # Rows of missing values may come before the first number.
    numeric = [column for column, cell in enumerate(sample[body][1]) if is_number(cell)]
    while body and len(above := sample[body - 1][1]) >= width and _is_gap(above, numeric, sample[: body - 1]):
        body -= 1
    while body > 1 and _is_header_of(sample[body - 2], sample[body - 1], numeric, width):
        body -= 1
    header = [name.strip() for name in sample[body - 1][1]] if body else []
    if width == 1 and header and MISTYPED.fullmatch(header[0]):
        raise InputError(f"{path}, line {sample[body - 1][0]}: {header[0]!r} is not a number")
    if len(header) == width - 1 > 0 and _has_row_names(sample[body:]):
        header.insert(0, "")
    elif len(header) < width or (width > 1 and sum(map(bool, header)) == 1 and header[0]):
        header = [""] * width  # it was a title
    while (
        len(header) > 1
        and not header[-1]
        and not any("".join(cells[len(header) - 1 :]).strip() for _, cells in sample[body:])
    ):
        header.pop()
    return separator, header, sample[body][0]


def _usual_width(sample: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in reversed(sample) if any(map(is_number, cells[:50])))
    return widths.most_common(1)[0][0] if widths else 1


def _is_data(cells: list[str], width: int, sample: list[Row]) -> bool:
    """Whether a row has numbers, and no text in a column that is numeric below it."""
    has_number = any(map(is_number, cells)) or (
        width > 1 and any(cell[:1] == "#" for cell in filter(MISTYPED.fullmatch, cells))
    )
    if not has_number or (len(cells) < width and (any(map(is_text, cells)) or cells is sample[0][1])):
        return False
    if width > 1 and cells is sample[0][1] and cells == ["", *map(str, range(width - 1))]:
        return False  # the header that pandas gives unnamed columns
    below = [row for _, row in sample[-20:] if len(row) >= width and row is not cells]
    return (
        not any(
            is_text(cell)
            and not MISTYPED.fullmatch(cell.strip())
            and sum(is_number(row[column]) for row in below) > len(below) / 2
            for column, cell in enumerate(cells[:width])
        )
        and not "".join(cells[width:]).strip()
    )


def _is_header_of(upper: Row, lower: Row, numeric: list[int], width: int) -> bool:
    """Whether two rows above the numbers are a header and a row with a bad cell, and not a title and a header.

    If so, the bad cell is reported by its line. A title is a phrase, or a comment, or has an empty line below it.
    """
    names, cells = upper[1], [cell.strip() for column, cell in enumerate(lower[1]) if column in numeric]
    if (
        lower[0] != upper[0] + 1
        or len(names) != width
        or not all(map(is_text, names[1:] or names))
        or names[0].startswith("#")
    ):
        return False
    has_value = any(
        is_number(cell) or MISTYPED.fullmatch(cell) or re.search(r"\d[.,]\d|^[<>~]", cell) for cell in cells
    )
    return has_value or not any(" " in name.strip() for name in names)


def _is_gap(cells: list[str], numeric: list[int], earlier: list[Row]) -> bool:
    """Whether a row is data with its numbers missing. A title in a spreadsheet's first cell has no header above it."""
    titled = len(cells) > 1 and not earlier and not "".join(cells[1:]).strip()
    return not titled and all(cells[column].strip().lower() in MISSING for column in numeric if column < len(cells))


def _has_row_names(body: list[Row]) -> bool:
    """R's write.table leaves the row names without a heading. They are text, or count upward."""
    names = [cells[0] for _, cells in body]
    return any(map(is_text, names)) or (
        all(map(str.isdecimal, names)) and all(int(a) < int(b) for a, b in pairwise(names))
    )


def _separate(path: Path, data: bytes) -> tuple[str, list[Row]]:
    """The separator, and the first rows as it splits them. A single column gets a separator that never occurs."""

    def split(separator: str) -> list[Row]:
        return list(islice(split_rows(path, data, separator), SAMPLE))

    if stated := re.match(rb"sep=(.)\n", data):
        return stated[1].decode(), split(stated[1].decode())[1:]
    for separator in "\t;|, ":
        sample = split(separator) if separator.encode() in data else []
        if separator == "\t" and sample and any(map(holds_several, sample[-1][1])):
            continue  # tabs and spaces are mixed
        if _usual_width(sample) > 1 and not (separator == "," and _commas_are_decimal(path, sample)):
            return separator, sample
    return "\0", split("\0")


def _commas_are_decimal(path: Path, sample: list[Row]) -> bool:
    """Whether lines such as 1,25 are one number each, not two."""
    rows = [(line, ",".join(cells).strip()) for line, cells in sample]
    start = next(k for k, (_, cells) in enumerate(sample) if any(map(is_number, cells)))
    body = [text for _, text in rows[start:] if text.lower() not in MISSING]
    if any(re.search(r"\d,\d+ +[-+]?\d+,\d", text) for text in body) and not any("." in text for text in body):
        return True  # spaces separate the columns
    if not all(map(is_number, body)) or any("." in text for text in body):
        return False
    if start:
        return len(sample[start - 1][1]) == 1 and not _has_row_names(sample[start:])
    if len(body) == 1 or any(re.match(r"-0,|.*,0\d|[^,]*$", text) for text in body):
        return len(body) > 1
    raise InputError(
        f"{path}, line {rows[0][0]}: {body[0]!r} could be one number or two. Add a header line that names the columns"
    )
