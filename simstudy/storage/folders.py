"""Output folders: only our own are written to, and their files are replaced all together or not at all.

New files are written to a staging folder, which is renamed when it is complete. That rename is the commit: whoever next
opens the folder finishes moving the files in, should the writer have died. The marker, a JSON file, lists them
with their digests, so that one which a user has edited is noticed, and is kept when the others are replaced.
"""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from simstudy.errors import InputError

FORMAT = 1
STORE = "store.sqlite"
MANIFEST = "manifest.json"  # the marker of a study
SUMMARY = "summary.json"  # the marker of an analysis
_PREFIX = ".simstudy-"
_PENDING = f"{_PREFIX}pending"
_HARMLESS = (".DS_Store", ".gitkeep", ".gitignore", "Thumbs.db", "desktop.ini")


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror or error}. Earlier results are whole") from None


def read_marker(folder: Path, marker: str) -> dict[str, Any] | None:
    """Give the folder's marker. None if it has none of ours."""
    _finish(folder, marker)
    found = _parse(folder / marker)
    is_ours = found is not None or ((folder / marker).exists() and (folder / STORE).exists())
    if is_ours and not (found and _is_whole(found)):
        doomed = "it" if marker == MANIFEST else "its folder"  # which has no store to keep
        raise InputError(f"{folder / marker}: it is damaged or edited. Move {doomed} away, and run again")
    return found


def _is_whole(content: dict[str, Any]) -> bool:
    if content.keys() & {"digest", "digests"} and content.get("format") == FORMAT:
        return content.get("digest") == _digest_of_marker(content)
    return isinstance(content.get("files"), list) and all(isinstance(name, str) for name in content["files"])


def _digest_of_marker(content: dict[str, Any]) -> str:
    others = {key: value for key, value in content.items() if key != "digest"}
    return hashlib.sha256(json.dumps(others).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """Give a file's digest, which is blind to the line ends that Git changes on Windows."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk.replace(b"\r", b""))
    return digest.hexdigest()[:32]


def relative(path: Path, folder: Path) -> str:
    """Give the way to a path from a folder, so that they can be moved together. There is none to another drive."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:
        return path.resolve().as_posix()


def _parse(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) and content.get("generator") == "simstudy" else None


def claim(folder: Path, marker: str) -> dict[str, Any] | None:
    """Make the folder, unless it is someone else's or has a newer format. Returns its marker, if it has one."""
    with disk_errors(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: this is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        found = read_marker(folder, marker)
        names = sorted(name for name in os.listdir(folder) if name not in _HARMLESS and not name.startswith(_PREFIX))
    if names and found is None and not (marker == MANIFEST and STORE in names):
        raise InputError(
            f"{folder}: this folder holds other files ({', '.join(names[:3])}). Choose an empty or new one with --out"
        )
    if found:
        check_format(folder, found)
    return found


def check_format(folder: Path, content: dict[str, Any]) -> None:
    if content.get("format") != FORMAT:
        found = f"its results have format {content.get('format')}"
        raise InputError(f"{folder}: {found}, and this simstudy reads {FORMAT}. Upgrade simstudy")


@contextmanager
def replacing(folder: Path, marker: str, content: dict[str, Any]) -> Iterator[Path]:
    """Yields the folder to write the new files to. Files that users have added beside ours are never touched."""
    with disk_errors(folder):
        staging = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}staging-", dir=folder))
        try:
            yield staging
            _seal(staging, marker, content)
            _check_replaceable(folder, marker, _files(staging))
            staging.rename(folder / _PENDING)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        _finish(folder, marker)


def _seal(staging: Path, marker: str, content: dict[str, Any]) -> None:
    """Write the marker, and see that everything has reached the disk."""
    files = _files(staging)
    digests = {name: file_digest(staging / name) for name in files}
    content = {"generator": "simstudy", "format": FORMAT, **content, "files": files, "digests": digests}
    content["digest"] = _digest_of_marker(content)
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    (staging / marker).write_text(text + "\n", encoding="utf-8")
    for name in (*files, marker):
        with open(staging / name, "rb+") as file:
            os.fsync(file.fileno())


def _check_replaceable(folder: Path, marker: str, names: list[str]) -> None:
    previous = read_marker(folder, marker)
    ours = {*previous["files"], marker} if previous else set(names)
    for path in sorted(folder / name for name in ours.union(names) if (folder / name).exists()):
        if path.relative_to(folder).as_posix() not in ours:
            raise InputError(f"{path}: simstudy did not write this file, and will not replace it. Move it away")
        try:
            os.replace(path, path)  # Windows refuses this while another program has the file open
        except PermissionError:
            advice = "Close any program that has it open, and run again"
            raise InputError(f"{path}: it cannot be replaced. {advice}. Earlier results are whole") from None


def _set_aside(folder: Path, names: set[str], *markers: dict[str, Any]) -> None:
    """Rename any of these files that is not as one of the markers lists it."""
    for name in sorted(names):
        path = folder / name
        known = [marker.get("digests", {}).get(name) for marker in markers]
        is_only_drawn = markers[0] and "digests" not in markers[0] and path.suffix != ".csv"
        if _is_inside(path, folder) and path.is_file() and not is_only_drawn and file_digest(path) not in known:
            kept = next(other for k in count(1) if not (other := path.with_stem(f"{path.stem}.kept-{k}")).exists())
            path.rename(kept)
            why = "has been edited" if known[0] else "may have been edited"
            logging.getLogger("simstudy").warning("%s %s, so it is set aside as %s", path, why, kept.name)


def _is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _finish(folder: Path, marker: str) -> None:
    pending = folder / _PENDING
    if not pending.is_dir():
        return
    with disk_errors(folder), suppress(FileNotFoundError):  # another process may be finishing it too
        if new := _parse(pending / marker):
            old = _parse(folder / marker) or {}
            _set_aside(folder, {*old.get("files", ()), *new["files"]}, old, new)
            _delete(folder, set(old.get("files", ())) - set(new["files"]))
            for name in sorted(_files(pending), key=lambda name: name == marker):
                (folder / name).parent.mkdir(exist_ok=True)
                os.replace(pending / name, folder / name)
        if not _files(pending):
            shutil.rmtree(pending)


def _delete(folder: Path, names: set[str]) -> None:
    for path in (folder / name for name in names):
        if _is_inside(path, folder):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()


def remove(folder: Path, marker: str) -> None:
    """Delete a result of ours, and its folder if nothing else is in it."""
    if found := read_marker(folder, marker):
        _set_aside(folder, set(found["files"]), found)
        _delete(folder, {*found["files"], marker})
        with suppress(OSError):
            folder.rmdir()


def sweep_staging(folder: Path) -> None:
    """Delete what killed writers left. Only the holder of the store's lock may call it."""
    for path in folder.glob(f"{_PREFIX}staging-*"):
        shutil.rmtree(path, ignore_errors=True)
