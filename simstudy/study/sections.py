"""The keys of a config that list items, and how each is read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from simstudy.bayes.priors import PRIORS, Prior
from simstudy.errors import InputError, Place, at
from simstudy.estimators import ESTIMATORS
from simstudy.estimators.base import Estimator
from simstudy.estimators.calls import name_of
from simstudy.items import Item
from simstudy.measures import LOSSES, MEASURES
from simstudy.measures.base import Loss, Measure
from simstudy.models.joint import MODELS, JointModel
from simstudy.models.means import MEANS, Mean
from simstudy.models.noise import NOISES, Noise
from simstudy.study.claims import CHECKS, Check
from simstudy.study.sweeps import Entry, Sweep, is_list

Listed = Sweep[Any] | Entry[Any]  # an item of a section, before its sweeps are made


class Section(NamedTuple):
    base: type[Item]
    kinds: Mapping[str, type[Any]]


SECTIONS = {
    "means": Section(Mean, MEANS),
    "priors": Section(Prior, PRIORS),
    "models": Section(JointModel, MODELS),
    "noise": Section(Noise, NOISES),
    "estimators": Section(Estimator, ESTIMATORS),
    "loss": Section(Loss, LOSSES),
    "measures": Section(Measure, MEASURES),
    "checks": Section(Check, CHECKS),
}


def listed(config: Mapping[str, Any], name: str, default: Any = ()) -> list[Listed]:
    """Read a section, which may be one item in place of a list."""
    raw = config.get(name, default)
    if not is_list(raw):
        return [_read(raw, SECTIONS[name], (name,))]
    return [_read(item, SECTIONS[name], (name, index)) for index, item in enumerate(raw)]


def _read(item: Any, section: Section, place: Place) -> Listed:
    """Read one item. From Python it may be the object itself, its class, or a function."""
    with at(*place):
        if isinstance(item, type) and issubclass(item, Item):
            item = item()
        elif callable(item) and not isinstance(item, Item) and "python" in section.kinds:
            item = section.kinds["python"](function=item, label=name_of(item))
    if isinstance(item, section.base):
        return Entry(item, item.given_parameters, (), place)
    return Sweep.read(item, section.base.role, section.kinds, place)


def count_of(item: Listed) -> int:
    return len(item) if isinstance(item, Sweep) else 1


def entries_of(items: list[Listed], folder: Path, limit: int) -> list[Entry[Any]]:
    """Make every item of the sweeps, unless they are more than the limit."""
    count = 0
    for item in items:
        count += count_of(item)
        if count > limit:
            raise InputError(f"the sweeps make more than the limit of {limit:,} of these", item.place)
    return [entry for item in items for entry in (item.entries(folder) if isinstance(item, Sweep) else [item])]


def read_noise(item: Any) -> Noise:
    """Read one item of the section `noise`."""
    (entry,) = entries_of(listed({"noise": item}, "noise"), Path(), 1)
    noise: Noise = entry.item
    return noise
