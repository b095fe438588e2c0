"""Reading tables as R, spreadsheets and people save them. What is ambiguous is refused, never guessed."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError, unknown

MAX_BYTES = 2**30
SAMPLE = 2000  # rows from which the layout is worked out
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "<na>", "missing"})
Row = tuple[int, list[str]]  # a line number and its cells

_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
)
_POINT = re.compile(r"[-+]?((\d+|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
_COMMA = re.compile(r"[-+]?((\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
_MISTYPED = re.compile(r"[-+]?[\d.,]*\d[\d.,]*[^\d\s]?[\d.,]*")


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is not a regular file")
        if path.stat().st_size > limit:
            raise InputError(f"{path}: the file is larger than the limit of {limit // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def is_number(cell: str) -> bool:
    cell = cell.translate(_SIGNS).strip()
    return bool(_POINT.fullmatch(cell) or _COMMA.fullmatch(cell))


def _is_text(cell: str) -> bool:
    return cell.strip().lower() not in MISSING and not is_number(cell)


def _holds_several(cell: str) -> bool:
    return " " in cell.strip() and not is_number(cell) and all(map(is_number, cell.split()))


def _rows(path: Path, data: bytes, separator: str) -> Iterator[Row]:
    """The rows that hold anything. A lone pair of quotes, which is how pandas writes a missing value, counts."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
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


@dataclass(frozen=True)
class Table:
    """A table that is kept as text, so that its cells pass through as typed and a large one stays small."""

    path: Path
    data: bytes
    separator: str
    names: list[str]  # empty for a column that has none
    first_line: int  # of the rows below the header

    def rows(self) -> Iterator[Row]:
        width = len(self.names)
        for line, cells in _rows(self.path, self.data, self.separator):
            if line < self.first_line:
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip() or (len(cells) < width and self.separator == " "):
                    raise InputError(
                        f"{self.path}, line {line}: the row has {len(cells)} cells, but the table has {width}"
                    )
                cells = (cells + [""] * width)[:width]
            yield line, cells

    def title(self, column: int) -> str:
        return self.names[column] or f"column_{column + 1}"

    def find(self, name: str) -> int:
        """The column of this name (in any letter case, if that is not ambiguous), or of this position from 1."""
        titles = [self.title(column) for column in range(len(self.names))]
        for fold in (str, str.casefold):
            matches = [column for column, title in enumerate(titles) if fold(title.strip()) == fold(name.strip())]
            if len(matches) > 1:
                raise InputError(f"{self.path}: {len(matches)} columns are named {name!r}; give its position, from 1")
            if matches:
                return matches[0]
        if name.isdecimal() and 1 <= int(name) <= len(titles):
            return int(name) - 1
        raise InputError(f"{self.path}: {unknown('column', name, titles)}")

    def numeric_columns(self) -> list[int]:
        """The columns that are mostly numbers, but not row names or identifiers such as 007."""
        sample = [cells for _, cells in islice(self.rows(), SAMPLE)]
        found = []
        for column, cells in enumerate(zip(*sample, strict=True)):
            numbers = sum(map(is_number, cells))
            padded = len(self.names) > 1 and any(re.fullmatch(r"0\d+", cell) for cell in cells)
            row_names = column == 0 and not self.names[0] and any(self.names)
            if numbers and numbers >= sum(map(_is_text, cells)) and not padded and not row_names:
                found.append(column)
        return found

    def numbers(self, *columns: int) -> Array:
        """One row for each of these columns, with NaN where a value is missing."""
        texts: list[list[str]] = [[] for _ in columns]
        for _, cells in self.rows():
            for text, column in zip(texts, columns, strict=True):
                text.append(cells[column])
        marks = self._decimal_marks([cell for text in texts for cell in text[:SAMPLE]])
        return np.array([self._convert(text, column, marks) for text, column in zip(texts, columns, strict=True)])

    def fault(self, row: int, column: int, cause: str) -> InputError:
        line, cells = next(islice(self.rows(), row, None))
        return InputError(f"{self.path}, line {line}, column {self.title(column)!r}: {cells[column]!r:.60} {cause}")

    def _decimal_marks(self, cells: list[str]) -> str:
        """The decimal mark that most cells prove, or both marks if none does."""
        votes = [
            bool(_POINT.fullmatch(cell)) - bool(_COMMA.fullmatch(cell))
            for cell in (c.translate(_SIGNS).strip() for c in cells)
        ]
        if any(votes):
            return "." if sum(votes) >= 0 else ","
        return "," if self.separator == ";" and not any("." in cell for cell in cells) else ".,"

    def _convert(self, cells: list[str], column: int, marks: str) -> Array:
        pattern, point = (_COMMA, ",") if marks == "," else (_POINT, ".")
        plain = str.maketrans({mark: "." if mark == point else None for mark in ".,' "})
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            if point == "." and "_" not in cell:
                try:
                    values[row] = float(cell)
                    continue
                except ValueError:
                    pass
            text = cell.translate(_SIGNS).strip()
            if text.lower() in MISSING:
                values[row] = math.nan
            elif not pattern.fullmatch(text):
                raise self.fault(
                    row, column, "has another decimal mark than the rest" if is_number(text) else "is not a number"
                )
            elif "," in text and len(marks) == 2:
                raise self.fault(
                    row, column, "could have a decimal comma or a thousands separator. Save it with decimal points"
                )
            else:
                values[row] = float(text.translate(plain))
        return values


def read_table(path: Path) -> Table:
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')")
    data = text.encode()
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
    header = [name.strip() for name in sample[body - 1][1]] if body else []
    if width == 1 and header and _MISTYPED.fullmatch(header[0]):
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
    return Table(path, data, separator, header, sample[body][0])


def _usual_width(sample: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in reversed(sample) if any(map(is_number, cells[:50])))
    return widths.most_common(1)[0][0] if widths else 1


def _is_data(cells: list[str], width: int, sample: list[Row]) -> bool:
    """Whether a row has numbers, and no text in a column that is numeric below it."""
    if not any(map(is_number, cells)) or (len(cells) < width and (any(map(_is_text, cells)) or cells is sample[0][1])):
        return False
    if width > 1 and cells is sample[0][1] and cells == ["", *map(str, range(width - 1))]:
        return False  # the header that pandas gives unnamed columns
    below = [row for _, row in sample[-20:] if len(row) >= width and row is not cells]
    return (
        not any(
            _is_text(cell)
            and not _MISTYPED.fullmatch(cell.strip())
            and sum(is_number(row[column]) for row in below) > len(below) / 2
            for column, cell in enumerate(cells[:width])
        )
        and not "".join(cells[width:]).strip()
    )


def _is_gap(cells: list[str], numeric: list[int], earlier: list[Row]) -> bool:
    """Whether a row is data with its numbers missing. A title in a spreadsheet's first cell has no header above it."""
    titled = len(cells) > 1 and not earlier and not "".join(cells[1:]).strip()
    return not titled and all(cells[column].strip().lower() in MISSING for column in numeric if column < len(cells))


def _has_row_names(body: list[Row]) -> bool:
    """R's write.table leaves the row names without a heading. They are text, or count upward."""
    names = [cells[0] for _, cells in body]
    return any(map(_is_text, names)) or (
        all(map(str.isdecimal, names)) and all(int(a) < int(b) for a, b in pairwise(names))
    )


def _separate(path: Path, data: bytes) -> tuple[str, list[Row]]:
    """The separator, and the first rows as it splits them. A single column gets a separator that never occurs."""

    def split(separator: str) -> list[Row]:
        return list(islice(_rows(path, data, separator), SAMPLE))

    if stated := re.match(rb"sep=(.)\n", data):
        return stated[1].decode(), split(stated[1].decode())[1:]
    for separator in "\t;|, ":
        sample = split(separator) if separator.encode() in data else []
        if separator == "\t" and sample and any(map(_holds_several, sample[-1][1])):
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


def read_matrix(path: Path) -> Array:
    """A table of finite numbers, without its header or columns of labels."""
    table = read_table(path)
    columns = table.numeric_columns()
    if not columns:
        raise InputError(f"{path}: the file has no column of numbers")
    if stray := sorted(set(range(columns[0], len(table.names))) - set(columns)):
        table.numbers(*stray)  # labels come first: text further right is a mistake, and this names it
    for column, cell in enumerate(next(table.rows())[1][: columns[0]]):
        if not any(table.names) and (_MISTYPED.fullmatch(cell) or _holds_several(cell) or not _is_text(cell)):
            raise table.fault(0, column, "is neither a number nor a label. If it is a label, add a header line")
    values = table.numbers(*columns).T
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise table.fault(int(row), columns[column], "is missing or not finite")
    return np.ascontiguousarray(values)


def read_vector(path: Path) -> Array:
    """One column or one row of finite numbers."""
    values = read_matrix(path)
    if min(values.shape) > 1:
        raise InputError(
            f"{path}: expected one column or one row of numbers, but found {values.shape[0]} rows of {values.shape[1]}"
        )
    return values.ravel()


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
