"""Finding the table in a file: its separator, its header, and any title above it.

Only lines above the header are ever skipped. Below it every row is data, so a bad cell is an error and never a title.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from simstudy.errors import InputError
from simstudy.tables.cells import MISSING, holds_several, is_number, is_text, is_value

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
            if reader.line_num > line and _swallows_rows(cells, separator):
                raise csv.Error("a quoted cell runs on over other rows")
            if (len(cells) == 1 and not cells[0]) or "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Is a quote left open?") from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    inner = [line.split(separator) for cell in cells for line in cell.splitlines()[1:]]
    return separator != "\0" and any(len(parts) >= max(len(cells), 2) and any(map(is_number, parts)) for parts in inner)


def find_layout(path: Path, data: bytes) -> tuple[str, list[str], int]:
    """The separator, the columns' names (empty where there are none), and the first line below the header."""
    separator, sample = _separate(path, data)
    if not sample:
        raise InputError(f"{path}: the file is empty")
    body = [cells for _, cells in sample if any(map(is_value, cells))]
    if not body:
        raise InputError(f"{path}: the file holds no numbers")
    width = _usual_width(sample)
    while width > 1 and not any("".join(cells[width - 1 :]).strip() for cells in body):
        width -= 1  # the rows end with a separator, or with empty columns
    last = [cells for cells in body if len(cells) >= width][-50:] or [[""] * width]
    numeric = [
        k
        for k in range(width)
        if 2 * sum(is_value(cells[k]) for cells in last) > sum(is_text(cells[k]) for cells in last)
    ]
    lines = data.split(b"\n", sample[min(len(sample), 200) - 1][0] + 1)
    while len(sample) > 1 and _is_title(sample[0], sample[1], width, numeric, separator, lines):
        sample = sample[1:]
    (line, first), rest = sample[0], sample[1:]
    if not rest or not _is_header(first, numeric, [cells for _, cells in rest]):
        return separator, [""] * width, line
    names = [name.strip() for name in first]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) < width:
        is_rs = (
            len(names) == width - 1
            and (separator in "\t " or lines[line - 1].startswith(b'"'))
            and _has_row_names(rest)
        )
        if not is_rs:
            raise InputError(f"{path}, line {line}: the header has {len(names)} names, but the rows have {width} cells")
        names.insert(0, "")
    return separator, names, rest[0][0]


def _usual_width(sample: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in reversed(sample) if any(map(is_number, cells[:50])))
    return widths.most_common(1)[0][0] if widths else 1


def _is_header(cells: list[str], numeric: list[int], below: list[list[str]]) -> bool:
    """Whether it has words, and not values, above most of the numeric columns. Years count, and pandas' 0, 1, 2."""
    own = [cells[k].strip() for k in numeric if k < len(cells)]
    if cells == ["", *map(str, range(len(cells) - 1))] and len(cells) > 1:
        return True
    if len(cells) > 1 and own and all(map(_is_year, own)):
        return not any(_is_year(row[k].strip()) for row in below[:20] for k in numeric if k < len(row))
    return sum(is_text(cell) and not is_value(cell) for cell in own or cells) > sum(map(is_value, own))


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", cell))


def _is_title(row: Row, below: Row, width: int, numeric: list[int], separator: str, lines: list[bytes]) -> bool:
    (line, cells), filled = row, sum(bool(cell.strip()) for cell in row[1])
    has_decimals = len(cells) == width and any(is_number(cell) and "." in cell for cell in cells)
    if below[0] > len(lines) or has_decimals or is_value(cells[0]) or not is_text(cells[0]):
        return False
    if any(map(is_value, below[1])) and not _is_header(below[1], numeric, []):  # the data start right below it
        is_one_phrase = filled == 1 and (len(cells) > 1 or " " in cells[0] or width > 2)
        return width > 1 and (is_one_phrase or len(cells) < width - 1)
    if (
        (filled == 1 and width > 1)
        or filled < width - 1
        or len(cells) > len(below[1]) >= width
        or cells[0].startswith("#")
    ):
        return True
    # Two full rows of words. The first is a title only if it is set apart, or is written as prose.
    prose = b" " if width == 1 else separator.encode() + b" "
    is_prose = prose in lines[line - 1].strip() and (width == 1 or prose not in lines[below[0] - 1])
    return (is_prose or below[0] > line + 1) and _is_header(below[1], numeric, [])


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

    if stated := re.match(rb"sep=([ -~\t])\n", data):
        return stated[1].decode(), split(stated[1].decode())[1:]
    found: list[tuple[str, list[Row]]] = []
    for separator in "\t;,|":
        sample = split(separator) if separator.encode() in data else []
        if separator == "\t" and sample and any(map(holds_several, sample[-1][1])):
            continue  # tabs and spaces are mixed
        if _usual_width(sample) > 1 and not (separator == "," and not found and _commas_are_decimal(path, sample)):
            found.append((separator, sample))
    if not found and b" " in data and _usual_width(sample := split(" ")) > 1:
        return " ", sample
    # Identifiers may hold one of the separators. Only the true one splits the header too.
    return max(found, key=lambda pair: _splits_header(pair[1])) if found else ("\0", split("\0"))


def _first_with_number(sample: list[Row]) -> int:
    return next(k for k, (_, cells) in enumerate(sample) if any(map(is_number, cells)))


def _splits_header(sample: list[Row]) -> bool:
    start = _first_with_number(sample)
    return start == 0 or len(sample[start - 1][1]) > 1


def _commas_are_decimal(path: Path, sample: list[Row]) -> bool:
    """Whether lines such as 1,25 are one number each, not two."""
    rows = [(line, ",".join(cells).strip()) for line, cells in sample]
    start = _first_with_number(sample)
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
