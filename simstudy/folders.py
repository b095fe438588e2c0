"""Output folders: only our own are written to, and their files are replaced all together or not at all.

New files are written to a staging folder, which is renamed when it is complete. That rename is the commit: whoever next
opens the folder finishes moving the files in, should the writer have died. The marker, a JSON file, lists them.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from simstudy.errors import InputError

STORE = "store.sqlite"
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
    """None if the folder has no marker of ours."""
    _finish(folder, marker)
    return _parse(folder / marker)


def _parse(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) and content.get("generator") == "simstudy" else None


def claim(folder: Path, marker: str, has_store: bool = False) -> dict[str, Any] | None:
    """Make the folder, unless it is someone else's. Returns its marker, if it has one."""
    with disk_errors(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: this is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        found = read_marker(folder, marker)
        names = sorted(name for name in os.listdir(folder) if name not in _HARMLESS and not name.startswith(_PREFIX))
    if names and found is None and not (has_store and STORE in names):
        raise InputError(
            f"{folder}: this folder holds other files ({', '.join(names[:3])}). Choose an empty or new one with --out"
        )
    return found


@contextmanager
def replacing(folder: Path, marker: str, content: dict[str, Any]) -> Iterator[Path]:
    """Yields the folder to write the new files to. Files that users have added beside ours are never touched."""
    with disk_errors(folder):
        staging = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}staging-", dir=folder))
        try:
            yield staging
            files = _files(staging)
            previous = read_marker(folder, marker)
            for name in set(files) - set(previous.get("files", ())) if previous else ():
                if (folder / name).exists():
                    raise InputError(
                        f"{folder / name}: simstudy did not write this file, and will not replace it. Move it away"
                    )
            text = json.dumps(
                {"generator": "simstudy", **content, "files": files}, indent=1, ensure_ascii=False, allow_nan=False
            )
            (staging / marker).write_text(text + "\n", encoding="utf-8")
            for name in (*files, marker):
                with open(staging / name, "rb+") as file:
                    os.fsync(file.fileno())
            staging.rename(folder / _PENDING)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        _finish(folder, marker)


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _finish(folder: Path, marker: str) -> None:
    pending = folder / _PENDING
    if not pending.is_dir():
        return
    with disk_errors(folder), suppress(FileNotFoundError):  # another process may be finishing it too
        if new := _parse(pending / marker):
            _delete(folder, set((_parse(folder / marker) or {}).get("files", ())) - set(new["files"]))
            for name in sorted(_files(pending), key=lambda name: name == marker):
                (folder / name).parent.mkdir(exist_ok=True)
                os.replace(pending / name, folder / name)
        if not _files(pending):
            shutil.rmtree(pending)


def _delete(folder: Path, names: set[str]) -> None:
    for path in (folder / name for name in names):
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()


def remove(folder: Path, marker: str) -> None:
    """Delete a result of ours, and its folder if nothing else is in it."""
    if found := read_marker(folder, marker):
        _delete(folder, {*found.get("files", ()), marker})
        with suppress(OSError):
            folder.rmdir()


def sweep_staging(folder: Path) -> None:
    """Delete what killed writers left. Only the holder of the store's lock may call it."""
    for path in folder.glob(f"{_PREFIX}staging-*"):
        shutil.rmtree(path, ignore_errors=True)
