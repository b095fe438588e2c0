"""Models that draw the means and, if they like, the sds, the data and covariates, all together."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from simstudy.arrays import Array
from simstudy.bayes.priors import Prior
from simstudy.errors import InputError
from simstudy.estimators.calls import OPEN, Keep, UsersFunction
from simstudy.estimators.given import Given
from simstudy.items import SINGLE, table
from simstudy.models import lots
from simstudy.models.lots import Lot
from simstudy.numerics.ranks import share_between

_SEEDS = 12  # blocks that are drawn to see whether the rows of each are alike
_ALIKE = 62.0  # a chi-square on 11 degrees of freedom is beyond this four times in 1e9
_SHARED_DRAW = (
    "the rows of a block share a random draw, so they are not independent repetitions. Draw every random number "
    "with `rows` as its first axis"
)


@dataclass(frozen=True)
class Form:
    """What a model was seen to return, when it was tried for one n. All else that it draws is held to that."""

    n: int
    sigma: float  # of the study
    example: Lot | None = None  # None if no trial gave one
    shared: frozenset[str] = frozenset()  # the keys that have one value for a whole block
    fault: str = ""  # why there is no example


class JointModel(Prior):
    """As a prior, nothing is known of it. A subclass defines `draw`."""

    role = "model"
    described = False
    label: Annotated[str | None, SINGLE] = None
    _form: Form | None = None

    def draw(self, rng: np.random.Generator, n: int, rows: int) -> dict[str, Any]:
        """Give `mu`, and any of `sigma`, `x` and covariates, each with a row for each repetition."""
        raise NotImplementedError

    def produce(self, rng: np.random.Generator, form: Form, rows: int, keep: Keep) -> dict[int, str]:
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
    def form(self) -> Form:
        assert self._form is not None
        return self._form

    def tried(self, n: int, sigma: float) -> Self:
        """Give a copy that knows what it returns for this n, so that a study can be checked before it runs."""
        copy = self.model_copy()
        with np.errstate(all="ignore"):
            copy._form = (
                self._tried_in_blocks(Form(n, sigma)) if self.draws_blocks else self._tried_singly(Form(n, sigma))
            )
        return copy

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

    def _drawn(self, rng: np.random.Generator, form: Form, rows: int) -> Lot:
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

    def _tried_singly(self, form: Form) -> Form:
        for rows in (3, 32):
            lot = self._drawn(np.random.default_rng(rows), form, rows)
            if len(lot.failures) < rows:
                return Form(form.n, form.sigma, lot)
        return Form(form.n, form.sigma, fault=lot.failures[0])

    def _tried_in_blocks(self, form: Form) -> Form:
        """Draw blocks of two sizes, to see which keys have a row for each repetition. The others must not vary."""
        sizes = [rows for rows in (3, 4, 5) if rows != form.n][:2]
        results: list[dict[str, Any]] = []
        for rows in sizes:
            failures = self.produce(
                np.random.default_rng(rows), form, rows, lambda _, result: results.append(lots.as_mapping(result))
            )
            if failures:
                return Form(form.n, form.sigma, fault=failures[0])
        first, second = results
        shared = {key for key in first if [_length(first[key]), _length(second.get(key))] != sizes}
        form = Form(form.n, form.sigma, shared=frozenset(shared))
        example = self._drawn(np.random.default_rng(0), form, sizes[0])
        if len(example.failures) == sizes[0]:
            return Form(form.n, form.sigma, fault=example.failures[0])
        if any(_differ(first[key], second.get(key)) for key in shared) or self._has_alike_rows(form, example.width):
            return Form(form.n, form.sigma, shared=form.shared, fault=_SHARED_DRAW)
        return Form(form.n, form.sigma, example, form.shared)

    def _has_alike_rows(self, form: Form, width: int) -> bool:
        """Say whether the rows of one block are more like each other than like those of other blocks."""
        rows = min(max(2**15 // width, 8), 64)
        found = []
        for seed in range(_SEEDS):
            lot = self._drawn(np.random.default_rng([seed, 1]), form, rows)
            if lot.failures:
                return False
            found.append(_summaries(lot))
        if len({len(summaries) for summaries in found}) > 1:
            return False
        return any((_SEEDS * rows - 1) * share_between(groups) > _ALIKE for groups in np.swapaxes(found, 0, 1))


def _length(value: Any) -> int | None:
    has_rows = isinstance(value, list | tuple) or (hasattr(value, "shape") and len(value.shape) > 0)
    return len(value) if has_rows else None


def _differ(first: Any, second: Any) -> bool:
    """Say whether two arrays or numbers differ. Of other objects it cannot be told."""
    is_numeric = isinstance(first, np.ndarray | np.generic | int | float | list)
    return is_numeric and not np.array_equal(first, second)


def _summaries(lot: Lot) -> list[Array]:
    """Give the mean, the mean square and the first value of each row, of all the numbers that were drawn."""
    noise = None if lot.x is None else lot.x - lot.mu
    drawn = [lot.mu, lot.sigma, noise, *lot.covariates.each.values()]
    flat = [values.reshape(len(values), -1) for values in drawn if values is not None and values.dtype.kind in "fiub"]
    found: list[Array] = []
    for values in flat:
        if values.size:
            found += [values.mean(axis=1), np.square(values, dtype=np.float64).mean(axis=1), values[:, 0]]
    return found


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

    def produce(self, rng: np.random.Generator, form: Form, rows: int, keep: Keep) -> dict[int, str]:
        offered = {"rng": rng, "n": form.n, "sigma": form.sigma} | ({"rows": rows} if self.vectorized else {})
        return self.call(self.function, rows, Given(shared=offered).only(self.wants), keep)


MODELS: dict[str, type[JointModel]] = table(PythonModel)
