"""The scenarios on which `analyze`'s intervals and error rates are measured. Tests use them too."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import simstudy
from simstudy.arrays import Array
from simstudy.bayes.priors import Normal, Prior, SpikeSlab, StudentT
from simstudy.streams import key_of

Rng = np.random.Generator
Means = Callable[[Rng, Array], Array]  # from the standard errors
SPARSE = "90% null, N(0, 3²)"
NULL = "all null"
TREND = "N(10 - 1.5 log se, 0.5²)"
LINEAR = "N(2 se, 0.5²)"


def _normal(mean: float, sd: float, share: float = 1.0) -> Means:
    return lambda rng, se: rng.normal(mean, sd, se.size) * (rng.random(se.size) < share)


FIRST: dict[str, Means] = {
    SPARSE: _normal(0, 3, 0.1),
    "50% null, N(0, 2²)": _normal(0, 2, 0.5),
    **{f"N(0, {sd:g}²)": _normal(0, sd) for sd in (0.2, 0.5, 1, 5)},
    "N(50, 0.3²)": _normal(50, 0.3),
    "N(50, 1)": _normal(50, 1),
    "±2": lambda rng, se: rng.choice([-2.0, 2.0], se.size),
    "t on 3 df": lambda rng, se: rng.standard_t(3, se.size),
    NULL: _normal(0, 0),
    TREND: lambda rng, se: rng.normal(10 - 1.5 * np.log(se), 0.5),
    LINEAR: lambda rng, se: rng.normal(2 * se, 0.5),
}
# No constant of the method was chosen by these.
FURTHER: dict[str, Means] = {
    "exponential, mean 2": lambda rng, se: rng.exponential(2, se.size),
    "uniform from -3 to 3": lambda rng, se: rng.uniform(-3, 3, se.size),
    "90% null, else 4": _normal(4, 0, 0.1),
    "70% null, N(0, (3 se)²)": lambda rng, se: se * _normal(0, 3, 0.3)(rng, se),
    "five clusters, 4 apart": lambda rng, se: rng.normal(4.0 * rng.integers(-1, 4, se.size), 0.4),
}
MEANS = FIRST | FURTHER
WITH_ORACLE: dict[str, Prior] = {
    "N(0, 1²)": Normal(),
    "t on 3 df": StudentT(df=3),
    "50% null, N(0, 2²)": SpikeSlab(null_share=0.5, variance=4),
}


class Case(NamedTuple):
    means: str
    n: int
    is_unequal: bool

    def data(self, seed: int) -> tuple[Array, Array, Array]:
        """Give mu, x and se."""
        rng = np.random.default_rng([key_of(*self) % 2**64, seed])
        se = np.exp(0.7 * self.is_unequal * rng.standard_normal(self.n))
        mu = MEANS[self.means](rng, se)
        return mu, rng.normal(mu, se), se


def analysed(mu: Array, x: Array, se: Array, prior: str = "averaged") -> pd.DataFrame:
    """Give the estimates beside the truth."""
    rows = simstudy.analyze(x, se, prior=prior, kind="effect").estimates
    is_covered = (rows.lower <= mu) & (mu <= rows.upper)
    return rows.assign(mu=mu, covered=is_covered, is_noisy=se >= np.quantile(se, 0.8))


def rows_of(case: Case, seeds: range, prior: str = "averaged") -> pd.DataFrame:
    """Analyse a data set for each seed. `plug_in` is the posterior mean under the one fitted deconvolution."""
    found = []
    for seed in seeds:
        mu, x, se = case.data(seed)
        rows = analysed(mu, x, se, prior)
        rows = rows.assign(seed=seed, plug_in=simstudy.fit_prior("deconvolution", x, se).posterior_mean(x, se))
        if case.means in WITH_ORACLE:
            lower, upper = WITH_ORACLE[case.means].posterior(x, se).interval()
            rows["oracle_width"] = upper - lower
        found.append(rows)
    return pd.concat(found, ignore_index=True)


def measures_of(rows: pd.DataFrame, fewest: int = 100) -> dict[str, float]:
    """Sum up one case. An error rate needs the `fewest` rows to be judged by."""
    width = (rows.upper - rows.lower).mean()
    likely = rows[rows.local_fdr < 0.2]
    signed = rows[rows.false_sign_rate < 0.1]
    is_wrong = np.sign(signed.posterior_mean) != np.sign(signed.mu)
    return {
        "coverage": rows.covered.mean(),
        "noisy_coverage": rows.covered[rows.is_noisy].mean(),
        "width": width / (2 * 1.96 * rows.se.mean()),
        "over_oracle": width / rows.oracle_width.mean() if "oracle_width" in rows else np.nan,
        "error": np.sum((rows.posterior_mean - rows.mu) ** 2) / np.sum((rows.plug_in - rows.mu) ** 2),
        "excess_nulls": ((likely.mu == 0) - likely.local_fdr).mean() if len(likely) >= fewest else np.nan,
        "excess_signs": (is_wrong - signed.false_sign_rate).mean() if len(signed) >= fewest else np.nan,
        "any_likely": likely.seed.nunique() / rows.seed.nunique(),
    }


def with_outlier(n: int, seed: int) -> bool:
    """Say whether the interval holds a mean of 48 with se 4, among standard normal means with se 1."""
    rng = np.random.default_rng([n, seed])
    mu = np.append(rng.standard_normal(n - 1), 48.0)
    se = np.append(np.ones(n - 1), 4.0)
    return bool(analysed(mu, rng.normal(mu, se), se).covered.iloc[-1])


def with_rates(n: int, seed: int) -> float:
    """Give the coverage for binomial rates near 0.2, of 50 to 500 trials, whose se is computed from the rate."""
    rng = np.random.default_rng([n, seed, 1])
    mu = rng.beta(20, 80, n)
    trials = np.full(n, 200) if seed % 2 else np.round(50 * 10 ** rng.random(n)).astype(int)
    rates = rng.binomial(trials, mu) / trials
    return float(analysed(mu, rates, np.sqrt(rates * (1 - rates) / trials)).covered.mean())
