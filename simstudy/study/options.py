"""The keys of a config that are not lists of items."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from simstudy.errors import InputError
from simstudy.items import Flag, Item, Positive, Rate, as_integer, as_number, show

MAX_N = 10**7
Repetitions = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(as_integer)]


class Precision(Item):
    """Run each scenario until every risk's standard error is within `se`, or within `relative_se` of the risk."""

    relative_se: Positive | None = None
    se: Positive | None = None
    max_repetitions: Repetitions = 10**7

    def check(self) -> None:
        if (self.relative_se is None) == (self.se is None):
            raise InputError("needs either 'relative_se' or 'se', and not both")


class Options(Item):
    """The keys that hold for the whole study."""

    title: Annotated[str, BeforeValidator(lambda value: show(value or ""))] = "Simulation study"
    seed: Annotated[int, BeforeValidator(as_integer)] = 0
    repetitions: Repetitions = 10_000
    alpha: Rate = 0.001
    variance_reduction: Flag = True


class Sizes(Item):
    """The keys that sweep."""

    takes_formulas = True
    n: Annotated[int, Field(ge=1, le=MAX_N), BeforeValidator(as_integer)] = 1
    sigma: Annotated[float, Field(gt=0), BeforeValidator(as_number)] = 1.0
    observations: Repetitions = 1

    def check(self) -> None:
        if not 1e-30 <= self.sigma <= 1e30:
            raise InputError("must be between 1e-30 and 1e30", ("sigma",))
