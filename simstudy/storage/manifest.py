"""What manifest.json holds, beside the entries for the result's files."""

from typing import Any, NotRequired, TypedDict

from simstudy.measures import MEASURES
from simstudy.measures.base import Measure


class OfEstimator(TypedDict):
    kind: str
    parameters: dict[str, Any]
    swept: list[str]
    group: str  # the name that its sweep shares


class OfMeasure(TypedDict):
    title: str  # of its figure; empty if it has none of the usual kind
    units: str


class OfScenario(TypedDict):
    method: str
    repetitions: int
    mle_risk: float | None
    inputs: str | None  # a digest of all that the user gave for it
    truth: NotRequired[str]  # whether it has a mean, a prior or a model
    variance: NotRequired[float]  # of the noise, on average
    rarities: NotRequired[dict[str, dict[str, float]]]  # by estimator: what is known of its squared error's
    gauges: NotRequired[dict[str, dict[str, dict[str, float]]]]  # by estimator and column, where that does not apply
    draws: NotRequired[str | None]  # a digest of all that its data depend on
    first_draws: NotRequired[float]  # a sum over its first unit, if a user's code drew that
    first_losses: NotRequired[dict[str, float]]  # by estimator, where they depend on a user's code


class OfRepetition(TypedDict):
    scenario: str
    repetition: int


class Worst(OfRepetition):
    loss: float


class Failure(OfRepetition):
    estimator: str
    message: str


class OfProof(TypedDict):
    estimator: str
    over: str
    scenario: str
    steps: list[str]


class OfCounterexample(TypedDict):
    """Its mean is in the table `counterexamples`, under its place in the list, which counts from 1."""

    estimator: str
    over: str | None
    scenario: str
    bound: float  # on the risk; or, beside another rule, on the excess


class Manifest(TypedDict):
    format: int
    title: str
    partial: bool
    config: dict[str, Any]
    versions: dict[str, str | None]
    design_columns: list[str]
    estimators: dict[str, OfEstimator]
    scenarios: dict[str, OfScenario]
    files_read: list[str]
    worst: dict[str, Worst]  # by estimator
    failures: list[Failure]
    derived_columns: NotRequired[list[str]]  # those of the design that were worked out from formulas
    loss: NotRequired[OfMeasure]
    measures: NotRequired[dict[str, OfMeasure]]  # by column
    proofs: NotRequired[list[OfProof]]
    counterexamples: NotRequired[list[OfCounterexample]]


def about(measure: Measure, column: str | None = None) -> OfMeasure:
    """Describe a measure. If it has a title, but a column of another name than its usual one, that name is shown."""
    title = column if measure.title and column not in (None, measure.column) else measure.title
    return OfMeasure(title=title or "", units=measure.units.value)


def measures_of(manifest: Manifest) -> dict[str, OfMeasure]:
    """Give the measures by column. A manifest that does not list them is of a study that had none with parameters."""
    if "measures" in manifest:
        return manifest["measures"]
    plain = [kind() for kind in MEASURES.values() if "function" not in kind.model_fields]
    return {measure.column: about(measure) for measure in plain}
