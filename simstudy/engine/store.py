"""Finished work, in one SQLite file. Only the driver writes it, and holds its lock for as long as it lives."""

import hashlib
import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from simstudy.arrays import Array
from simstudy.engine.fingerprint import code_digest, digest_of
from simstudy.engine.moments import CoMoments
from simstudy.engine.poles import Pole
from simstudy.engine.probes import Probe
from simstudy.engine.spots import Spot
from simstudy.engine.tails import Extremes
from simstudy.engine.tally import Tally
from simstudy.errors import InputError
from simstudy.measures.base import Growth

FORMAT = 1
APPLICATION = 0x53494D53  # "SIMS"
INTERVAL = 1.0  # seconds between commits
HASTE = 0.1  # seconds that a run may spend on commits before they are due
_WHOLE = ("moments", "fallbacks", "worst", "joint")  # the arrays of which a tally has exactly one
_SCHEMA = """
CREATE TABLE tallies (
    key TEXT NOT NULL,             -- the digest of the scenario's inputs and of the code
    repetitions INTEGER NOT NULL,  -- it holds the first so many
    whole INTEGER NOT NULL,        -- it ends between two units, so a run can go on from it
    kept INTEGER NOT NULL,         -- a run ended on it; others are dropped once they are passed
    header TEXT NOT NULL,          -- JSON: the arrays' names and shapes, probes, spots, files read
    numbers BLOB NOT NULL,         -- the arrays, as little-endian doubles
    checksum TEXT NOT NULL,
    PRIMARY KEY (key, repetitions)
)"""
_NOTES = """
CREATE TABLE IF NOT EXISTS notes (  -- what a search for a worst mean found
    key TEXT PRIMARY KEY,
    content TEXT NOT NULL,          -- JSON
    checksum TEXT NOT NULL
)"""


class _Pending(NamedTuple):
    tally: Tally
    is_kept: bool


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._committed = time.monotonic()
        self._pending: dict[tuple[str, int], _Pending] = {}
        self._latest: dict[str, int] = {}
        self._allowance = HASTE
        with self._errors():
            self._database = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self._open()
        except BaseException:
            self._database.close()
            raise

    def _open(self) -> None:
        with self._errors():
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")  # the system frees the lock when a process dies
            self._database.execute("BEGIN EXCLUSIVE")
            application, version, tables = (
                self._database.execute(query).fetchone()[0]
                for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
            )
            if not tables:
                for statement in (_SCHEMA, f"PRAGMA application_id = {APPLICATION}", f"PRAGMA user_version = {FORMAT}"):
                    self._database.execute(statement)
            elif application != APPLICATION:
                raise InputError(f"{self.path}: this is not a simstudy store. Choose another folder with --out")
            elif version != FORMAT:
                raise InputError(
                    f"{self.path}: it has format {version}, and this simstudy reads {FORMAT}. Upgrade simstudy, "
                    "or choose another folder"
                )
            self._database.execute(_NOTES)
            self._database.execute("COMMIT")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "")
            if kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise InputError(
                    f"{self.path.parent}: another run is using this folder. Wait for it, or choose another with --out"
                ) from None
            if kind.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise InputError(
                    f"{self.path}: cannot be written ({error}). Is the disk full, "
                    "or read-only? Earlier results are whole"
                ) from None
            raise self._damage(str(error)) from None

    def _damage(self, cause: str) -> InputError:
        return InputError(
            f"{self.path}: the store is damaged ({cause}). The results beside it are whole; "
            "delete this file to compute them again"
        )

    def find(self, inputs: str, start: int, target: int) -> Iterator[Tally]:
        """List the work beyond `start` that a run of `target` repetitions can use, the most first."""
        key = _key(inputs)
        query = (
            "SELECT repetitions, whole, header, numbers, checksum FROM tallies WHERE key = ?1 AND repetitions > ?2 "
            "AND (repetitions = ?3 OR whole AND repetitions < ?3) ORDER BY 1 DESC"
        )
        with self._errors():
            rows = self._database.execute(query, (key, start, target)).fetchall()
        for count, whole, header, numbers, checksum in rows:
            if not isinstance(numbers, bytes) or checksum != _checksum(key, count, whole, header, numbers):
                raise self._damage("a checksum does not match")
            yield _decode(header, numbers, bool(whole))

    def recall(self, inputs: str) -> Any:
        """Give what was kept under this digest, or None."""
        key = _key(inputs)
        with self._errors():
            row = self._database.execute("SELECT content, checksum FROM notes WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        content, checksum = row
        if checksum != digest_of([key, content]):
            raise self._damage("a checksum does not match")
        return json.loads(content)

    def keep(self, inputs: str, value: Any) -> None:
        """Write a value that JSON can hold, at once."""
        key = _key(inputs)
        content = json.dumps(value)
        with self._errors():
            row = key, content, digest_of([key, content])
            self._database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", row)

    def forget(self, estimator: str) -> None:
        """Drop all work that has a spot of this estimator."""
        self.commit()
        with self._errors():
            self._database.create_function("has_spot", 1, partial(_has_spot, estimator))
            self._database.execute("DELETE FROM tallies WHERE has_spot(header)")

    def note(self, inputs: str, tally: Tally, kept: bool) -> None:
        """Queue a tally for the next commit, in place of an earlier one that need not be kept."""
        key = _key(inputs)
        passed = (key, self._latest.get(key, -1))
        if passed in self._pending and not self._pending[passed].is_kept:
            del self._pending[passed]
        self._pending[key, tally.repetitions] = _Pending(tally, kept)
        self._latest[key] = tally.repetitions
        if time.monotonic() - self._committed > INTERVAL:
            self.commit()

    def commit_early(self) -> None:
        """Commit now, since a user's code may end the process, unless that has already cost enough time."""
        if self._allowance > 0:
            began = time.monotonic()
            self.commit()
            self._allowance -= time.monotonic() - began

    def commit(self) -> None:
        with self._errors():
            if self._database.in_transaction:  # an interrupt cut the last commit short
                self._database.execute("ROLLBACK")
            self._database.execute("BEGIN")
            for (key, count), (tally, kept) in self._pending.items():
                header, numbers = _encode(tally)
                whole = tally.is_whole
                if whole:  # a run can go on from it, so earlier ones are needless
                    earlier = "DELETE FROM tallies WHERE key = ? AND NOT kept AND repetitions < ?"
                    self._database.execute(earlier, (key, count))
                row = key, count, whole, kept, header, numbers, _checksum(key, count, whole, header, numbers)
                self._database.execute("INSERT OR REPLACE INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self._database.execute("COMMIT")
        self._pending = {}
        self._committed = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._database.close()


def _has_spot(estimator: str, header: str) -> bool:
    return any(estimator in spot["sums"] for spot in json.loads(header).get("spots", ()))


def _key(inputs: str) -> str:
    return f"{inputs[:32]}{code_digest()[:16]}"


def _checksum(key: str, count: int, whole: int, header: str, numbers: bytes) -> str:
    return hashlib.sha256(f"{key} {count} {bool(whole)} {header}".encode() + numbers).hexdigest()[:16]


def _encode(tally: Tally) -> tuple[str, bytes]:
    arrays: list[tuple[str, int | None, Array]] = [(name, None, getattr(tally, name)) for name in _WHOLE]
    arrays += [("tails", index, values) for index, values in tally.tails.items()]
    arrays += [("groups", index, sums) for index, sums in tally.groups.items()]
    arrays += [("comoments", row, comoments.sums) for row, comoments in tally.comoments.items()]
    arrays += [("sizes", row, extremes.sizes) for row, extremes in tally.extremes.items()]
    header = {
        "ranges": {row: (extremes.least, extremes.greatest) for row, extremes in tally.extremes.items()},
        "growths": tally.growths,
        "arrays": [(name, index, array.shape) for name, index, array in arrays],
        "shifts": {row: comoments.shift for row, comoments in tally.comoments.items()},
        "probes": {index: asdict(probe) for index, probe in tally.probes.items()},
        "reads": tally.reads,
        "spots": [vars(spot) for spot in tally.spots],
    }
    return json.dumps(header), b"".join(array.astype("<f8").tobytes() for _, _, array in arrays)


def _decode(text: str, numbers: bytes, whole: bool) -> Tally:
    header = json.loads(text)
    values = np.frombuffer(numbers, "<f8").astype(np.float64)
    arrays: dict[str, dict[Any, Array]] = defaultdict(dict)
    for name, index, shape in header["arrays"]:
        array, values = np.split(values, [np.prod(shape)])
        arrays[name][index] = array.reshape(shape)
    probes = {
        int(index): Probe(**fields | {"poles": [Pole(*pole) for pole in fields["poles"]]})
        for index, fields in header["probes"].items()
    }
    return Tally(
        moments=arrays["moments"][None],
        fallbacks=arrays["fallbacks"][None],
        worst=arrays["worst"][None],
        joint=arrays["joint"][None],
        tails=arrays["tails"],
        groups=arrays["groups"],
        extremes={
            int(row): Extremes(low, high, arrays["sizes"][int(row)]) for row, (low, high) in header["ranges"].items()
        },
        growths={int(row): Growth(*growth) for row, growth in header["growths"].items()},
        comoments={row: CoMoments(header["shifts"][str(row)], sums) for row, sums in arrays["comoments"].items()},
        probes=probes,
        reads=header["reads"],
        spots=tuple(Spot(**fields) for fields in header["spots"]),
        is_whole=whole,
    )
