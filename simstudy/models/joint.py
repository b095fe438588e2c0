"""Models that draw the means and, if they like, the sds, the data and covariates, all together."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from simstudy.bayes.priors import Prior
from simstudy.errors import InputError
from simstudy.estimators.calls import OPEN, Keep, UsersFunction
from simstudy.estimators.given import Given
from simstudy.items import SINGLE, table
from simstudy.models import independence, lots
from simstudy.models.lots import Lot


@dataclass(frozen=True)
class Outline:
    """What a model was seen to return, when it was tried for one n. All else that it draws is held to that."""

    n: int
    sigma: float  # of the study
    example: Lot | None = None  # None if no trial gave one
    shared: frozenset[str] = frozenset()  # the keys that have one value for a whole block
    fault: str = ""  # why there is no example

    @property
    def example_rows(self) -> int:
        """Enough repetitions to show 60 values."""
        return max(math.ceil(60 / self.n), 3)

    def with_outcome(self, example: Lot, fault: str) -> "Outline":
        return replace(self, fault=fault) if fault else replace(self, example=example)


class JointModel(Prior):
    """As a prior, nothing is known of it. A subclass defines `draw`."""

    role = "model"
    described = False
    label: Annotated[str | None, SINGLE] = None
    _form: Outline | None = None

    def draw(self, rng: np.random.Generator, n: int, rows: int) -> dict[str, Any]:
        """Give `mu`, and any of `sigma`, `x` and covariates, each with a row for each repetition."""
        raise NotImplementedError

    def produce(self, rng: np.random.Generator, form: Outline, rows: int, keep: Keep) -> dict[int, str]:
        """Hand what is drawn to `keep`, and give what went wrong in any row."""
        keep(slice(0, rows), self.draw(rng, form.n, rows))
        return {}

    @property
    def draws_blocks(self) -> bool:
        return True

    @property
    def reads_sigma(self) -> bool:
        """Whether its draws depend on the study's sigma."""
        return False

    def cost(self, n: int) -> float:
        return 10.0 * n

    @property
    def why_not_described(self) -> str:
        return "a model states none. Its means may also depend on its sds, which a posterior mean would ignore"

    @property
    def form(self) -> Outline:
        assert self._form is not None
        return self._form

    def tried(self, n: int, sigma: float) -> Self:
        """Give a copy that knows what it returns for this n, so that a study can be checked before it runs."""
        try_it = self._tried_in_blocks if self.draws_blocks else self._tried_singly
        tried = self.model_copy()
        with np.errstate(all="ignore"):
            tried._form = try_it(Outline(n, sigma))
        return tried

    def lot(self, rng: np.random.Generator, rows: int) -> Lot:
        """Draw so many repetitions, with any failures recorded."""
        form = self.form
        lot = self._drawn(rng, form, rows)
        if form.example is None:
            lot = Lot.failed(form.n, dict.fromkeys(range(rows), form.fault) | lot.failures)
        elif len(lot.failures) < rows and lot.outline != form.example.outline:
            lot = Lot.failed(form.n, dict.fromkeys(range(rows), lots.unlike(lot.outline, form.example.outline)))
        lot.failures = {row: f"{self.mention} failed: {lot.failures[row]}" for row in sorted(lot.failures)}
        return lot

    def _drawn(self, rng: np.random.Generator, form: Outline, rows: int) -> Lot:
        blocks: list[Lot] = []
        repetitions: dict[int, lots.Values] = {}

        def keep(where: int | slice, result: Any) -> None:
            if isinstance(where, int):
                repetitions[where] = lots.read_repetition(result, form.n)
            else:
                blocks.append(lots.read_block(result, rows, form.n, form.shared))

        failures = self.produce(rng, form, rows, keep)
        lot = blocks[0] if blocks else lots.lot_of_repetitions(repetitions, failures, form.n)
        lot.find_faults()
        return lot

    def _tried_singly(self, form: Outline) -> Outline:
        for rows in (form.example_rows, form.example_rows + 32):
            lot = self._drawn(np.random.default_rng(rows), form, rows)
            if len(lot.failures) < rows:
                return form.with_outcome(lot, independence.fault_of_repetitions(lot))
        return replace(form, fault=lot.failures[0])

    def _tried_in_blocks(self, form: Outline) -> Outline:
        """Draw blocks of two sizes, to see which keys have a row for each repetition. The others must not vary."""
        sizes = [rows for rows in (3, 4, 5) if rows != form.n][:2]
        results: list[dict[str, Any]] = []

        def keep(where: int | slice, result: Any) -> None:
            results.append(copy.deepcopy(lots.as_mapping(result)))

        for rows in sizes:
            if failures := self.produce(np.random.default_rng(rows), form, rows, keep):
                return replace(form, fault=failures[0])
        first, second = results
        shared = frozenset(key for key in first if [_length(first[key]), _length(second.get(key))] != sizes)
        form = replace(form, shared=shared)
        example = copy.deepcopy(self._drawn(np.random.default_rng(0), form, form.example_rows))
        if len(example.failures) == form.example_rows:
            return replace(form, fault=example.failures[0])
        if any(_differ(first[key], second.get(key)) for key in shared):
            return replace(form, fault=independence.SHARED_DRAW)
        fault = independence.fault_of_blocks(lambda rng, rows: self._drawn(rng, form, rows), example.width)
        return form.with_outcome(example, fault)


def _length(value: Any) -> int | None:
    has_rows = isinstance(value, list | tuple) or (hasattr(value, "shape") and len(value.shape) > 0)
    return len(value) if has_rows else None


def _differ(first: Any, second: Any) -> bool:
    """Say whether two arrays or numbers differ. Of other objects it cannot be told."""
    is_numeric = isinstance(first, np.ndarray | np.generic | int | float | list)
    return is_numeric and not np.array_equal(first, second)


class PythonModel(UsersFunction, JointModel):
    """Your own function, which draws one repetition from a seeded `rng`, for this `n`.

    It returns a dict with `mu` and, if it likes, `sigma`, `x` and any covariates. Unless it gives x, that is mu plus
    sigma times the study's noise. If `vectorized`, it takes `rows` too, and every value has a row for each repetition.
    """

    model_config = OPEN
    key = "python"
    supplied = ("rng", "n", "sigma")

    def check(self) -> None:
        super().check()
        if "rows" in self.signature.required and "rows" in self.wants and not self.vectorized:
            raise InputError("the function takes `rows`, so it needs `vectorized: true`")
        self.require([*self.supplied, "rows"] if self.vectorized else self.supplied)
        if self.vectorized and "rows" not in self.wants:
            raise InputError("a vectorized model needs the parameter `rows`: the number of repetitions to draw")

    @property
    def family(self) -> str:
        return self.known_as

    @property
    def design_parameters(self) -> dict[str, Any]:
        return self.options

    @property
    def draws_blocks(self) -> bool:
        return self.vectorized

    @property
    def reads_sigma(self) -> bool:
        return "sigma" in self.wants

    def produce(self, rng: np.random.Generator, form: Outline, rows: int, keep: Keep) -> dict[int, str]:
        offered = {"rng": rng, "n": form.n, "sigma": form.sigma} | ({"rows": rows} if self.vectorized else {})
        return self.call(self.function, rows, Given(shared=offered).only(self.wants), keep)


MODELS: dict[str, type[JointModel]] = table(PythonModel)
