"""The evidence for two defaults: Tweedie's safeguards, and the deconvolution's spline and penalty."""

import numpy as np
import pandas as pd

import simstudy
from benchmarks.tables import print_table

PRIORS = [
    {"normal": {"variance": [0, 1, 9, 100, 1e4, 1e6]}},
    {"spike_slab": {"null_share": [0.9, 0.99], "variance": [9, 100]}},
    {"discrete": {"points": [[-1, 1], [-2, 2], [-3, 3], [-5, 5], [0, 20]]}},
    {"student_t": {"df": [1, 3]}},
    {"laplace": {"scale": [1, 10]}},
    {"uniform": {"low": 0, "high": [5, 30, 300]}},
]
OUTLIERS = [{"sparse": {"count": 1, "value": [6, 40, 1e6]}}]
SMOOTH = [
    {"spike_slab": {"null_share": [0.5, 0.9], "variance": [4, 9]}},
    {"normal": {"variance": [1, 9]}},
    {"laplace": {"scale": 1.5, "null_share": 0.8}},
    {"student_t": {"df": 3}},
    {"normal_mixture": {"weights": [0.9, 0.1], "means": [0, -3], "variances": [0, 1]}},
    {"normal_mixture": {"weights": [0.8, 0.1, 0.1], "means": [0, -3, 3], "variances": [0, 0.5, 0.5]}},
]


def ladders(n: int) -> dict[str, dict[str, object]]:
    """Means in evenly spaced clusters, which are the hardest for a rule that splits the data at gaps."""
    return {
        f"clusters of {size}, {step} apart": {"vector": {"values": np.arange(n) // size * step}}
        for size in (1, 2, 4, 10)
        for step in (0.4, 0.8, 1.2, 1.6, 2, 2.4, 3, 4, 6)
        if size < n <= 10**4
    }


def tweedie() -> pd.DataFrame:
    rows = []
    for n in (5, 10, 30, 100, 150, 300, 1000, 10**4, 10**5):
        clusters = ladders(n)
        study = {
            "n": n,
            "priors": PRIORS,
            "means": [*clusters.values(), *OUTLIERS],
            "estimators": ["tweedie"],
            "repetitions": max(2 * 10**6 // n, 40),
        }
        summary = simstudy.run(study).summary
        ratios = summary.risk / (summary.risk + summary.gain)
        names = [*clusters, *(name.rpartition(", n=")[0] for name in summary.scenario[len(clusters) :])]
        rows.append((n, f"{ratios.max():.3f}", names[ratios.idxmax()]))
    return pd.DataFrame(rows, columns=["n", "greatest risk / MLE's", "under"])


def deconvolution() -> pd.DataFrame:
    """The mean excess over the oracle's risk, for each coordinate."""
    regrets = {}
    for n in (100, 1000, 10**4):
        estimators = ["oracle", {"deconvolution": {"df": [4, 5, 6], "penalty": [0.03, 0.1, 0.3, 1]}}]
        risks = simstudy.run({"n": n, "priors": SMOOTH, "estimators": estimators, "repetitions": 60}).summary
        means = risks.groupby("estimator", sort=False).risk.mean() / n
        regrets[f"n = {n}"] = np.round(means.drop("oracle") - means["oracle"], 4)
    return pd.DataFrame(regrets).reset_index()


if __name__ == "__main__":
    print_table(tweedie())
    print_table(deconvolution())
