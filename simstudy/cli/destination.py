"""The default output folder. It is named after the input file, and never holds another file's result."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from simstudy import folders
from simstudy.tables.files import STANDARD_INPUT

_RESERVATION = ".simstudy-source"  # names the input until there is a result that does


@contextmanager
def destination(out: Path | None, source: Path, marker: str, stem: str | None = None) -> Iterator[Path]:
    """Give `out`, or else the first of results/NAME, results/NAME-2 and so on that is free or belongs to the source."""
    if out is not None or not (source.is_file() or source == STANDARD_INPUT):  # a missing file is the reader's to name
        yield out or Path("results")
        return
    stem = stem or ("stdin" if source == STANDARD_INPUT else Path(source.name.removesuffix(".gz")).stem)
    candidates = (Path("results", stem if k == 1 else f"{stem}-{k}") for k in count(1))
    with folders.disk_errors(Path("results")):
        folder = next(folder for folder in candidates if _reserve(folder, source, marker))
    if folder.name != stem:
        logging.getLogger("simstudy").warning("%s is taken, so this goes to %s", folder.with_name(stem), folder)
    try:
        yield folder
    finally:
        with suppress(OSError):
            if (folder / marker).exists() or not (folder / folders.STORE).exists():
                (folder / _RESERVATION).unlink(missing_ok=True)
                folder.rmdir()  # if the input was refused, leave nothing behind
                folder.parent.rmdir()


def _reserve(folder: Path, source: Path, marker: str) -> bool:
    own = folders.relative(source, folder)
    if previous := folders.read_marker(folder, marker):
        return source != STANDARD_INPUT and _source_in(previous, folder, source) == own
    if any((folder / other).exists() for other in {folders.MANIFEST, folders.SUMMARY} - {marker}):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with open(folder / _RESERVATION, "x", encoding="utf-8") as file:
            file.write(own)
    except FileExistsError:
        return source != STANDARD_INPUT and (folder / _RESERVATION).read_text(encoding="utf-8") == own
    return True


def _source_in(marker: dict[str, Any], folder: Path, source: Path) -> str | None:
    """Give the file that a result was made from. An early study's result names only its config's folder."""
    if "source" not in marker and "config_folder" in marker and folder.name == source.stem:
        return Path(marker["config_folder"], source.name).as_posix()
    return marker.get("source")
