"""Whether `analyze`'s default intervals cover and its error rates hold, beside the targets. It takes half an hour."""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

import simstudy
from benchmarks import interval_cases as cases
from benchmarks.interval_cases import LINEAR, NULL, SPARSE, TREND, Case
from benchmarks.tables import print_header, print_row

SEEDS = {8: 600, 30: 200, 200: 40, 5000: 6}
MORE_SEEDS = {NULL: {8: 600, 30: 600, 200: 400, 5000: 200}, SPARSE: {8: 1200, 30: 400, 200: 80, 5000: 12}}
SINGLE_SEEDS = 200  # where a data set gives only one value


class Target(NamedTuple):
    words: str
    column: str
    bounds: Sequence[float | None]  # at each size
    is_least: bool = False  # the bound is a floor, so the least value is shown
    only: Sequence[str] = ()
    without: Sequence[str] = ()


TARGETS = [
    Target("Least coverage of the 95% interval", "coverage", [0.93] * 4, is_least=True),
    Target(
        "The same in the noisiest fifth, where μ depends on se", "noisy_coverage", [0.93] * 4, True, [TREND, LINEAR]
    ),
    Target("Greatest width over that of x ± 1.96 se", "width", [1.02] * 4),
    Target("The same at 90% null", "width", [0.85, 0.73, 0.60, 0.45], only=[SPARSE]),
    Target("Greatest width over the oracle's", "over_oracle", [None, None, 1.12, 1.12]),
    Target("Greatest squared error over the deconvolution's", "error", [1.9, 1.3, 1.06, 1.03], without=[NULL]),
    Target("The same where μ depends on log se", "error", [None, 0.45, 0.45, 0.45], only=[TREND]),
    Target(
        "local_fdr < 0.2: the share of nulls less the stated", "excess_nulls", [0.2, 0.09, 0.05, 0.03], without=[NULL]
    ),
    Target("false_sign_rate < 0.1: the same", "excess_signs", [0.09, 0.03, 0.03, 0.03], without=[NULL]),
    Target("All null: the chance of any local_fdr < 0.2", "any_likely", [0.07] * 4, only=[NULL]),
]


def _measured(case: Case, share: float) -> dict[str, Any]:
    count = MORE_SEEDS.get(case.means, SEEDS)[case.n]
    return case._asdict() | cases.measures_of(cases.rows_of(case, range(max(round(share * count), 2))))


def measured(share: float) -> pd.DataFrame:
    """Give a row for each case. A trend in se needs that to vary."""
    chosen = [
        Case(means, n, is_unequal)
        for n in SEEDS
        for means in cases.MEANS
        for is_unequal in (False, True)
        if is_unequal or means not in (TREND, LINEAR)
    ]
    return pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(_measured)(case, share) for case in chosen))


def _cell(value: float, bound: float | None, is_least: bool) -> str:
    if bound is None or np.isnan(value):
        return ""
    is_met = value >= bound if is_least else value <= bound
    return f"{value:.3f}{'' if is_met else ', missed'}"


def _bounds(bounds: Sequence[float | None]) -> str:
    stated = [f"{bound:g}" for bound in bounds if bound is not None]
    return stated[0] if len(set(stated)) == 1 else ", ".join(stated)


def print_targets(table: pd.DataFrame, heading: str) -> None:
    print_header([heading, *(f"n = {n}" for n in SEEDS), "Target"])
    for target in TARGETS:
        rows = table[table.means.isin(target.only or table.means) & ~table.means.isin(target.without)]
        worst = rows.groupby("n")[target.column].agg("min" if target.is_least else "max")
        if worst.notna().any():
            cells = [_cell(worst[n], bound, target.is_least) for n, bound in zip(SEEDS, target.bounds, strict=True)]
            print_row([target.words, *cells, _bounds(target.bounds)])


def print_coverage(words: str, covered: Callable[[int, int], float], counts: Sequence[int], bound: float) -> None:
    means = [
        np.mean(joblib.Parallel(-1)(joblib.delayed(covered)(n, seed) for seed in range(max(count, 2))))
        for n, count in zip(SEEDS, counts, strict=True)
    ]
    print_row([words, *(_cell(float(mean), bound, True) for mean in means), f"{bound:g}"])


def _print_within(words: str, value: float, low: float = -np.inf, high: float = np.inf) -> None:
    target = (
        f"at least {low:g}" if high == np.inf else f"at most {high:g}" if low == -np.inf else f"{low:g} to {high:g}"
    )
    print_row([words, f"{value:.3f}{'' if low <= value <= high else ', missed'}", target])


def print_real_data(folder: Path | None) -> None:
    """Some of the files cannot be redistributed, and are left out unless their folder is given."""
    print_header(["Real data, and time", "Found", "Target"])
    prostate = simstudy.analyze(example="prostate")
    _print_within("Prostate: the null share", prostate.summary["null_share"], 0.78, 0.87)
    _print_within("Prostate: Pr(μ ≥ 2 given x = 4)", prostate.probability(above=2, x=4), 0.70, 0.82)
    schools = simstudy.analyze(example="eight_schools").estimates
    _print_within("Eight schools: school A's false_sign_rate", schools.false_sign_rate[0], low=0.2)
    if folder:
        batting = pd.read_csv(folder / "data" / "batting_2005.csv")
        batting["shrunk"] = simstudy.analyze(batting.x, batting.se).estimates.posterior_mean
        shrunk, raw = (
            np.sum((batting.later - batting[name]) ** 2 - batting.later_variance) for name in ("shrunk", "x")
        )
        _print_within("Batting in 2005: the error for the second half, over the raw average's", shrunk / raw, high=0.4)
        police = simstudy.analyze(folder / "data" / "police_z.csv")
        _print_within("Police: local_fdr at z = 0", police.at([0.0]).local_fdr[0], low=0.1)
        woba = simstudy.analyze(pd.read_csv(folder / "data" / "woba.csv"), column="x", se_column="s").estimates
        _print_within(
            "wOBA: the mean estimate under 30 appearances", woba.posterior_mean[woba.PA < 30].mean(), high=0.25
        )
    for is_unequal in (False, True):
        began = time.perf_counter()
        cases.analysed(*Case(SPARSE, 6000, is_unequal).data(0))
        _print_within(f"Seconds at n = 6000, {'un' * is_unequal}equal se", time.perf_counter() - began, high=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual numbers of seeds")
    parser.add_argument("--cases", type=Path, help="a CSV file to write every case's measures to")
    arguments = parser.parse_args()
    reference = os.environ.get("SIMSTUDY_REFERENCE_DATA")
    print_real_data(Path(reference) if reference else None)
    found = measured(arguments.share)
    if arguments.cases:
        found.to_csv(arguments.cases, index=False)
    print_targets(found[found.means.isin(cases.FIRST)], "The first scenarios")
    singles = [round(arguments.share * SINGLE_SEEDS)] * len(SEEDS)
    print_coverage("Coverage of one outlier, 48 ± 4 among se 1", cases.with_outlier, singles, 0.88)
    usual = [round(arguments.share * count) for count in SEEDS.values()]
    print_coverage("Coverage for binomial rates, with se from the rate", cases.with_rates, usual, 0.91)
    print_targets(found[found.means.isin(cases.FURTHER)], "Five further scenarios")
