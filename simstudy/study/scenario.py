"""One n, sigma, noise and mean or prior."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.bayes.priors import Prior
from simstudy.errors import InputError, at
from simstudy.estimators.setting import Setting
from simstudy.items import named, show
from simstudy.measures.base import Loss
from simstudy.models.joint import JointModel
from simstudy.models.lots import Lot
from simstudy.models.means import LowRank, Mean
from simstudy.models.noise import Noise, NormalNoise
from simstudy.study.sweeps import Entry
from simstudy.theory.model import Facts, Levels, Model

MAX_SIGNAL = 1e12  # in sigmas: beyond it, x = mu + noise keeps under four digits of the noise
_OF_VIEWS = frozenset(["rule", "position", "quantity", "agreement", "coordinate"])  # which figures and tables add
TAKEN_COLUMNS = _OF_VIEWS | frozenset(
    "scenario family noise n d sigma observations estimator repetitions risk theory gain sure df fallbacks failures "  # noqa: SIM905
    "variance_reduction precision_met risk_skew partial".split()
)


@dataclass(frozen=True, eq=False)
class Scenario:
    """Light enough to keep a hundred thousand of: vectors are made on demand."""

    n: int
    sigma: float
    observations: int
    truth: Entry[Any]  # of a Mean, a Prior or a JointModel
    noise: Entry[Noise]
    derived_sizes: tuple[str, ...] = ()  # which of sigma and observations were formulas
    moved_to: Levels | None = None  # other means than its own. What estimators know of it stays as it was

    @cached_property
    def name(self) -> str:
        """Made from its content alone."""
        return f"{named(self.truth.item.family, self.truth.shown.items())}, {self.group}"

    @cached_property
    def group(self) -> str:
        """All of its name but the means. It names the random stream, so the scenarios of a group share their noise."""
        parts = [f"n={self.n}"]
        parts += [
            f"{key}={show(value)}"
            for key, value in (("sigma", self.sigma), ("observations", self.observations))
            if value != 1
        ]
        if self.noise.item.key != "normal":
            parts.append(f"noise={named(self.noise.item.key, self.noise.shown.items())}")
        return ", ".join(parts)

    @property
    def sd(self) -> float:
        return self.sigma / math.sqrt(self.observations)

    @cached_property
    def columns(self) -> dict[str, Any]:
        """What describes it in the summary. Every fixed mean has a norm, whether or not that is one of its
        parameters."""
        columns = {
            "scenario": self.name,
            "family": self.truth.item.family,
            "noise": self.noise.item.key,
            "n": self.n,
            "sigma": self.sigma,
        }
        given = {self._column_of(key): value for key, value in self.truth.shown.items()}
        given |= {f"noise_{key}": value for key, value in self.noise.shown.items()}
        columns |= {key: _as_cell(value) for key, value in given.items()}
        if isinstance(self.truth.item, Mean) and "norm" not in columns:
            columns["norm"] = self.truth.item.levels(self.n).norm
        return columns | {"observations": self.observations}

    @property
    def values(self) -> dict[str, float]:
        """The names that a formula may use."""
        return {key: value for key, value in self.columns.items() if not isinstance(value, str)} | {"d": self.n}

    @property
    def open_values(self) -> dict[str, float]:
        """Those that an estimator's formulas may use. It may not know mu, and its sigma is the one that it is told."""
        values = {key: value for key, value in self.values.items() if key not in ("norm", "value", "sigma")}
        example = self._example
        is_told = not self.noise.item.variance_df and (example is None or example.sigma is None)
        return values | {"sigma": self.sd} if is_told else values

    @property
    def has_plain_normal_noise(self) -> bool:
        """Whether the data are the means plus a normal noise, which would be the same at any other means."""
        noise = self.noise.item
        is_normal = noise.vouches_for("facts") and noise.facts.has_sds and noise.facts.is_normal
        return is_normal and not isinstance(self.truth.item, JointModel)

    @property
    def derived(self) -> list[str]:
        """The columns that were worked out from formulas."""
        of_noise = [f"noise_{key}" for key in self.noise.derived]
        return [*self.derived_sizes, *map(self._column_of, self.truth.derived), *of_noise]

    def _column_of(self, parameter: str) -> str:
        """Give the column for a parameter of the means, which must not be one that the summary has anyway."""
        is_taken = parameter in TAKEN_COLUMNS or parameter.startswith("noise_") or parameter.endswith("_se")
        return f"{self.truth.item.role}_{parameter}" if is_taken else parameter

    @property
    def _example(self) -> Lot | None:
        return self.truth.item.form.example if isinstance(self.truth.item, JointModel) else None

    def _means(self) -> Levels | Prior:
        """Give its fixed means, or what draws them."""
        truth = self.truth.item
        return self.moved_to or (truth.levels(self.n) if isinstance(truth, Mean) else truth)

    def fixed_means(self) -> Levels:
        means = self._means()
        assert isinstance(means, Levels)
        return means

    def model(self) -> Model:
        """Give the law of its data. Raises InputError if the scenario is impossible."""
        truth = self.truth.item
        noise = self.noise.item
        with at(*self.noise.place):
            sds = self.sd * noise.sds(self.n)
        with at(*self.truth.place):
            design = truth.design_for(self.n) if isinstance(truth, Mean) else None
            means = self._means()
            if _size(means) > MAX_SIGNAL * sds.min():
                raise InputError(f"means beyond {MAX_SIGNAL:g} sigmas leave too few digits for the noise")
        facts = noise.facts if noise.vouches_for("facts") else Facts()
        correlation = noise.correlation if facts.has_sds and not facts.is_uncorrelated else None
        model = Model(self.n, sds, means, facts, noise.variance_df, design, correlation)
        if facts.is_poisson:
            self._check_counts(model)
        if not isinstance(truth, JointModel):
            return model
        with at(*self.truth.place):
            return self._as_drawn(model, truth)

    def _check_counts(self, model: Model) -> None:
        if self.sigma != 1 or self.observations != 1:
            raise InputError("counts have no `sigma` or `observations`: their variance is their mean", self.noise.place)
        least, most = self.noise.item.means_allowed
        low, high = model.range_of_means() if model.has_known_means else (least, most)
        if low < least or high > most:
            cause = f"counts need means from {least:g} to {most:g}, but these can be from {low:g} to {high:g}"
            raise InputError(cause, self.truth.place)

    def _as_drawn(self, model: Model, source: JointModel) -> Model:
        """Give the model with what the source draws for itself in place of what the config states."""
        example = self._example
        if example is None:  # every repetition will fail, and the run will say why
            return replace(model, facts=Facts(is_poisson=model.facts.is_poisson), example=None)
        model = replace(model, example=example.covariates)
        noise = self.noise.item
        if example.x is not None:
            if type(noise) is not NormalNoise:
                raise InputError(f"it draws x itself, so the noise {noise.key} would not be used")
            model = replace(model, facts=Facts())
        elif "covariance" in example.covariates.names:
            raise InputError("it returns a covariance, which the study's noise would not have. Draw x too")
        if (example.x is not None or example.sigma is not None) and self.sd != 1 and not source.reads_sigma:
            drawn = "x" if example.sigma is None else "sigma"
            raise InputError(
                f"it draws {drawn} itself, so the config's sigma would not be used. Give it a parameter `sigma`"
            )
        if example.sigma is None:
            return model
        if noise.variance_df or model.facts.is_poisson or not np.array_equal(noise.sds(self.n), [1.0]):
            raise InputError(f"it draws sigma itself, and the noise {noise.key} sets that too")
        is_unequal = np.ptp(example.sigma, axis=1) > 0
        sds = example.sigma[is_unequal.argmax()] if is_unequal.any() else example.sigma[0, :1]
        return replace(model, sds=sds, sds_are_drawn=True)

    def setting(self, model: Model, loss: Loss, needs_estimates: bool) -> Setting:
        return model.setting(
            rows=self.truth.item.rows if isinstance(self.truth.item, LowRank) else None,
            values=self.open_values,
            needs_estimates=needs_estimates,
            sigma_doubt=self._example.doubt_about(self.sd) if self._example else "",
            weights=loss.known_weights,
            best_summary=loss.best_summary if self.noise.item.has_oracle else None,
        )


def _as_cell(value: Any) -> int | float | str:
    """Give a parameter as the summary holds it."""
    return value if type(value) in (int, float, str) else show(value)


def _size(means: Levels | Prior) -> float:
    """Give the largest fixed mean, or the larger of a prior's centre and spread."""
    if isinstance(means, Levels):
        return float(np.abs(means.values).max())
    if not means.is_described:
        return 0.0
    centre, variance = means.moments()
    return float(max(abs(centre), means.parameters.get("scale") or math.sqrt(variance)))
