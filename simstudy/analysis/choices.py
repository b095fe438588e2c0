"""What a user may choose about an analysis."""

from typing import Annotated, Literal

from simstudy.bayes.fdr import Side
from simstudy.errors import InputError, at
from simstudy.estimators.bayes import FITS
from simstudy.items import AnyCase, Item, Numbers, Rate, look_up, number_or

Kind = Literal["effect", "ratio", "p"]


class Choices(Item):
    prior: Annotated[str, AnyCase] = "averaged"
    kind: Annotated[Kind, AnyCase] | None = None
    centre: Annotated[float | Literal["mean"], number_or("mean")] | None = None
    q: Rate = 0.1
    side: Annotated[Side, AnyCase] = "both"
    null: Annotated[Literal["theoretical", "empirical"], AnyCase] = "theoretical"
    level: Rate = 0.95
    degree: int = 5
    centres: Numbers | None = None

    def check(self) -> None:
        with at("prior"):
            look_up("prior", self.prior, FITS)
        if self.kind == "p" and (self.side != "both" or self.centre is not None):
            raise InputError("a two-sided p-value has no sign and no size, so it takes neither a side nor a centre")
        if self.kind == "ratio" and isinstance(self.centre, float) and self.centre <= 0:
            raise InputError("must be above 0, since it is a ratio: 1 is no effect", ("centre",))
