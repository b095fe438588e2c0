"""The means at which claims fail: in words, as items of a config, and as files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simstudy.items import show
from simstudy.storage.manifest import OfCounterexample
from simstudy.storage.record import Record
from simstudy.theory.model import Levels

FOLDER = "counterexamples"
_LONGEST_PLAIN = 10**5  # n, beyond which a mean that has a short item gets no file


class Counterexample(NamedTuple):
    number: int
    about: OfCounterexample
    mean: Levels

    @property
    def n(self) -> int:
        return int(self.mean.counts.sum())

    @property
    def heading(self) -> str:
        about = self.about
        fault = f"is worse than {about['over']}" if about["over"] else f"has a risk above {about['bound']:.6g}"
        return f"Counterexample {self.number}: {about['estimator']} {fault}, at {about['scenario']}"

    @property
    def file(self) -> str | None:
        return None if self.n > _LONGEST_PLAIN and self._short_item else f"{FOLDER}/{self.number}.csv"

    @property
    def _short_item(self) -> str | None:
        values, counts = self.mean
        if not values.any():
            return "zero"
        if np.ptp(values) == 0:
            return f"constant: {{value: {show(float(values[0]))}}}"
        leading = int(np.argmax(values != values[0]))
        if not values[leading:].any():
            return f"sparse: {{count: {counts[:leading].sum()}, value: {show(float(values[0]))}}}"
        return None

    def item(self, most: int) -> str:
        """Give the item for a config's `means`. One of more than so many values names a copy of the file."""
        if short := self._short_item:
            return short
        if self.n > most:
            return f"vector: {{file: {self.number}.csv}}  # copy it from {FOLDER}/ to the config's folder"
        return f"vector: {{values: [{', '.join(map(show, self.mean.vector().tolist()))}]}}"


def counterexamples_of(record: Record) -> list[Counterexample]:
    listed = enumerate(record.manifest.get("counterexamples", ()), 1)
    return [Counterexample(number, about, record.runs_of(number)) for number, about in listed]


def write_means(record: Record, folder: Path) -> None:
    """Write each as one column, which `vector` reads."""
    for each in counterexamples_of(record):
        if each.file:
            (folder / FOLDER).mkdir(exist_ok=True)
            lines = np.repeat([f"{value!r}\n" for value in each.mean.values.tolist()], each.mean.counts)
            (folder / each.file).write_text("mu\n" + "".join(lines), encoding="utf-8", newline="\n")
