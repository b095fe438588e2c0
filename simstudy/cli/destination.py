"""The default output folder. It is named after the input file, and never holds another file's result."""

import glob
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from simstudy.errors import InputError
from simstudy.storage import folders
from simstudy.tables.files import STANDARD_INPUT

_RESERVATION = ".simstudy-source"  # names the input until there is a result that does


@contextmanager
def destination(
    out: Path | None, source: Path, marker: str, example: str | None = None, sheet: str | None = None
) -> Iterator[Path]:
    """Give `out`, or else the first of results/NAME, results/NAME-2 and so on that is free or belongs to the source."""
    if out is not None or not (source.is_file() or source == STANDARD_INPUT):  # a missing file is the reader's to name
        yield out or Path("results")
        return
    stem = example or _stem(source, sheet)
    with folders.disk_errors(Path("results")):
        folder = _choose_folder(stem, source, marker)
    if folder.name != stem and Path("results", stem).exists():
        logging.getLogger("simstudy").warning("%s is taken, so this goes to %s", folder.with_name(stem), folder)
    try:
        yield folder
    finally:
        with suppress(OSError):
            if (folder / marker).exists() or not (folder / folders.STORE).exists():
                (folder / _RESERVATION).unlink(missing_ok=True)
                folder.rmdir()  # if the input was refused, leave nothing behind
                folder.parent.rmdir()


def _stem(source: Path, sheet: str | None) -> str:
    stem = "stdin" if source == STANDARD_INPUT else Path(source.name.removesuffix(".gz")).stem
    return "_".join([stem, *re.findall(r"\w+", sheet or "")])


def _choose_folder(stem: str, source: Path, marker: str) -> Path:
    """Give the numbered folder that holds this source's result, or else reserve the first that can be had."""
    for folder in sorted(Path("results").glob(f"{glob.escape(stem)}-[0-9]*")):
        if folder.name[len(stem) + 1 :].isdecimal() and _holds(folder, source, marker):
            return folder
    candidates = (Path("results", stem if k == 1 else f"{stem}-{k}") for k in count(1))
    return next(folder for folder in candidates if _reserve(folder, source, marker))


def _reserve(folder: Path, source: Path, marker: str) -> bool:
    own = folders.relative(source, folder)
    if folders.read_marker(folder, marker):
        return _holds(folder, source, marker)
    if any((folder / other).exists() for other in {folders.MANIFEST, folders.SUMMARY} - {marker}):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with open(folder / _RESERVATION, "x", encoding="utf-8") as file:
            file.write(own)
    except FileExistsError:
        return source != STANDARD_INPUT and (folder / _RESERVATION).read_text(encoding="utf-8") == own
    return True


def _holds(folder: Path, source: Path, marker: str) -> bool:
    """Say whether the folder holds a result of this file. An early study's result names only its config's folder."""
    try:
        content = folders.read_marker(folder, marker) or {}
    except InputError:
        return False
    origin = content.get("source")
    if "source" not in content and "config_folder" in content and folder.name == source.stem:
        origin = Path(str(content["config_folder"]), source.name).as_posix()
    return source != STANDARD_INPUT and origin == folders.relative(source, folder)
