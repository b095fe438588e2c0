"""Digests of everything that determines a scenario's numbers. Work is reused only under an equal digest."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simstudy.engine.job import Job
from simstudy.estimators.user_code import UserCode
from simstudy.items import PATH, Item, annotations
from simstudy.models.sampler import Sampler
from simstudy.numerics.formula import Formula
from simstudy.streams import EDITION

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
    return digest_of([[file.read_text(encoding="utf-8") for file in files], [version_of(name) for name in LIBRARIES]])


def digest_of(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def shortened(digest: str) -> str:
    """Give a digest as a manifest keeps it."""
    return digest[:16]


def _describe(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, list | tuple):
        return [_describe(part) for part in value]
    if isinstance(value, dict):
        return [(str(key), _describe(part)) for key, part in value.items()]
    if isinstance(value, Formula):
        return "formula", value.text
    if isinstance(value, UserCode):
        return value.reference, value.digest
    if isinstance(value, Item) and type(value).__module__.startswith("simstudy."):
        # Files count by the numbers that were read from them, wherever they now are.
        own = {key: part for key, part in value.parameters.items() if PATH not in annotations(type(value), key)}
        return value.key, _describe(own), _describe(getattr(value, "content", None))
    raise _UnknownError


class Digests(NamedTuple):
    """Of one job. Each is None where it cannot be known."""

    inputs: str | None  # of all that the user gave
    data: str | None  # of that part on which the draws depend


def digests_of(jobs: list[Job]) -> list[Digests]:
    """Give the digests of each job of one study."""
    first = jobs[0]
    shared = digest_if_known([first.estimators, first.loss, first.measures, first.variance_reduction])
    # Many scenarios share an item, which may hold a large vector or design.
    items = {id(entry): entry.item for job in jobs for entry in (job.scenario.truth, job.scenario.noise)}
    of_items = {key: digest_if_known(item) for key, item in items.items()}
    is_known = shared is not None and None not in of_items.values()
    found = []
    for job in jobs:
        scenario = job.scenario
        data = digest_of([EDITION, job.seed, scenario.name, of_items[id(scenario.truth)], of_items[id(scenario.noise)]])
        found.append(Digests(digest_of([shared, job.pairs, data]), data) if is_known else Digests(None, None))
    return found


def digest_if_known(value: Any) -> str | None:
    try:
        return digest_of(_describe(value))
    except _UnknownError:
        return None


def draws_digest(digests: Digests, sampler: Sampler) -> str | None:
    """Give a digest of all that the draws depend on, the way in which they are made included."""
    return digests.data and shortened(digest_of([digests.data, sampler.recipe]))
