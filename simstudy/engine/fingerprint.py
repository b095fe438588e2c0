"""Digests of everything that determines a scenario's numbers. Work is reused only under an equal digest."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.engine.job import Job
from simstudy.estimators.user_code import UserCode
from simstudy.items import PATH, Item, annotations

LIBRARIES = ("numpy", "scipy", "numba", "llvmlite")
_NOT_NUMERICAL = ("cli", "report", "analysis", "checks")


class _UnknownError(Exception):
    """Something whose behaviour no digest can capture, such as a live Python object."""


@cache
def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


@cache
def code_digest() -> str:
    """Of our own numerical source, and the versions of the libraries under it."""
    root = Path(__file__).parents[1]
    files = sorted(file for file in root.rglob("*.py") if file.relative_to(root).parts[0] not in _NOT_NUMERICAL)
    return _digest([[file.read_text(encoding="utf-8") for file in files], [version_of(name) for name in LIBRARIES]])


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _describe(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, list | tuple):
        return [_describe(part) for part in value]
    if isinstance(value, dict):
        return [(str(key), _describe(part)) for key, part in value.items()]
    if isinstance(value, UserCode):
        return value.reference, value.digest
    if isinstance(value, Item) and type(value).__module__.startswith("simstudy."):
        # Files count by the numbers that were read from them, wherever they now are.
        own = {key: part for key, part in value.parameters.items() if PATH not in annotations(type(value), key)}
        return value.key, _describe(own), _describe(getattr(value, "content", None))
    raise _UnknownError


def input_digests(jobs: list[Job]) -> list[str | None]:
    """Of what the user gave for each job of one study; None where that cannot be known."""
    try:
        first = jobs[0]
        shared = _digest(
            _describe([first.estimators, first.loss, first.measures, first.variance_reduction, first.seed])
        )
        scenarios = [job.scenario for job in jobs]
        # Many scenarios share an item, which may hold a large vector or design.
        items = {id(entry): entry.item for s in scenarios for entry in (s.truth, s.noise)}
        described = {key: _describe(item) for key, item in items.items()}
        own = [
            [s.name, s.n, s.sigma, s.observations, described[id(s.truth)], described[id(s.noise)]] for s in scenarios
        ]
    except _UnknownError:
        return [None] * len(jobs)
    return [_digest([shared, job.pairs, part]) for job, part in zip(jobs, own, strict=True)]
