"""One n, sigma, noise and mean or prior."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.bayes.priors import Prior
from simstudy.errors import InputError, at
from simstudy.estimators.setting import Setting
from simstudy.items import named, show
from simstudy.measures.base import Loss
from simstudy.models.means import LowRank, Mean
from simstudy.models.noise import Noise
from simstudy.study.sweeps import Entry
from simstudy.theory.model import Facts, Levels, Model

MAX_SIGNAL = 1e12  # in sigmas: beyond it, x = mu + noise keeps under four digits of the noise


@dataclass(frozen=True, eq=False)
class Scenario:
    """Light enough to keep a hundred thousand of: vectors are made on demand."""

    n: int
    sigma: float
    observations: int
    truth: Entry[Any]  # of a Mean or a Prior
    noise: Entry[Noise]
    derived_sizes: tuple[str, ...] = ()  # which of sigma and observations were formulas

    @cached_property
    def name(self) -> str:
        """Made from its content alone."""
        return f"{named(self.truth.item.key, self.truth.shown.items())}, {self.group}"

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
            "family": self.truth.item.key,
            "noise": self.noise.item.key,
            "n": self.n,
            "sigma": self.sigma,
        }
        given = {_column_of(key): value for key, value in self.truth.shown.items()}
        given |= {f"noise_{key}": value for key, value in self.noise.shown.items()}
        columns |= {key: value if isinstance(value, int | float | str) else show(value) for key, value in given.items()}
        if isinstance(self.truth.item, Mean) and "norm" not in columns:
            columns["norm"] = math.sqrt(self.truth.item.levels(self.n).squared_distance(0.0))
        return columns | {"observations": self.observations}

    @property
    def values(self) -> dict[str, float]:
        """The names that a formula may use."""
        return {key: value for key, value in self.columns.items() if not isinstance(value, str)} | {"d": self.n}

    @property
    def open_values(self) -> dict[str, float]:
        """Those that an estimator's formulas may use. It may not know mu, nor a sigma that it is not told."""
        hidden = ("norm", "sigma") if self.noise.item.variance_df else ("norm",)
        return {key: value for key, value in self.values.items() if key not in hidden}

    @property
    def derived(self) -> list[str]:
        """The columns that were worked out from formulas."""
        of_noise = [f"noise_{key}" for key in self.noise.derived]
        return [*self.derived_sizes, *map(_column_of, self.truth.derived), *of_noise]

    def model(self) -> Model:
        """Raises InputError if the scenario is impossible."""
        truth = self.truth.item
        noise = self.noise.item
        with at(*self.noise.place):
            sds = self.sd * noise.sds(self.n)
        with at(*self.truth.place):
            design = truth.design_for(self.n) if isinstance(truth, Mean) else None
            means = truth.levels(self.n) if isinstance(truth, Mean) else truth
            if _size(means) > MAX_SIGNAL * sds.min():
                raise InputError(f"means beyond {MAX_SIGNAL:g} sigmas leave too few digits for the noise")
        facts = noise.facts if noise.claims("facts") else Facts()
        return Model(self.n, sds, means, facts, noise.variance_df, design)

    def setting(self, model: Model, loss: Loss, needs_estimates: bool) -> Setting:
        return model.setting(
            rows=self.truth.item.rows if isinstance(self.truth.item, LowRank) else None,
            values=self.open_values,
            needs_estimates=needs_estimates,
            weights=loss.known_weights,
            best_summary=loss.best_summary,
        )


def _column_of(parameter: str) -> str:
    return "prior_df" if parameter == "df" else parameter


def _size(means: Levels | Prior) -> float:
    """Give the largest fixed mean, or the larger of a prior's centre and spread."""
    if isinstance(means, Levels):
        return float(np.abs(means.values).max())
    if not means.is_described:
        return 0.0
    centre, variance = means.moments()
    return float(max(abs(centre), means.parameters.get("scale") or math.sqrt(variance)))
