"""Claims about every mean: what is caught, what is wrongly failed, the time taken, and our rules' worst risks."""

import argparse
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

import simstudy
from benchmarks.dominance_cases import BEYOND_SEARCH, NEVER_WORSE, VIOLATIONS, Case, study_of
from benchmarks.seeds import over_seeds
from benchmarks.tables import print_table
from benchmarks.timing import best, duration
from simstudy.estimators import ESTIMATORS
from simstudy.estimators.bayes import FITS

GRID = [{"constant": {"norm": {"from": 0, "to": 10, "steps": 41}}}]
NOT_PLAIN = ("ridge", "lasso", "singular_value_threshold", "reduced_rank", "clevenson_zidek", "robbins")
NO_DEFAULT = ("linear", "shrink", "python", "oracle")


def verdict(case: Case, as_function: bool, seed: int = 0, means: object = None, **more: object) -> dict[str, object]:
    study = study_of(case, as_function, seed, **more)
    checks = simstudy.run(study | {"means": means or study["means"]}, jobs=1).checks
    return checks[checks.check == "dominates"].iloc[0].to_dict()


def violations(seeds: int = 10) -> pd.DataFrame:
    """Each study has the README's 41 norms, whose checks share its alpha."""
    rows = []
    for case in VIOLATIONS + BEYOND_SEARCH:
        built_in = "{verdict}, {basis}".format(**verdict(case, False)) if case.item else ""
        found = pd.DataFrame(over_seeds(partial(verdict, case, True, means=GRID), seeds))
        failed = found[found.verdict == "fail"]
        share = f"{-failed.observed.median() / case.excess:.0%}" if len(failed) else ""
        rows.append((case.name, case.n, case.excess, built_in, len(failed), share))
    columns = ["Rule", "n", "greatest excess", "built in", f"plug-in: failed in {seeds}", "median share found"]
    return pd.DataFrame(rows, columns=columns)


def false_counterexamples(seeds: int = 400) -> pd.DataFrame:
    """Proofs and exact risks leave nothing to chance, so they are run once. Equal risks get both budgets."""
    rows = []
    for case in NEVER_WORSE:
        built_in = verdict(case, False)
        is_equal = built_in["verdict"] == "inconclusive"
        counts = [_counts(case, 10**5, seeds), _counts(case, 10**6, seeds) if is_equal else ""]
        rows.append((case.name, case.n, "{verdict}, {basis}".format(**built_in), *counts))
    return pd.DataFrame(rows, columns=["Rule", "n", "built in", "plug-in, 1e5 calls", "plug-in, 1e6 calls"])


def _counts(case: Case, calls: int, seeds: int) -> str:
    counts = Counter(each["verdict"] for each in over_seeds(partial(verdict, case, True, calls=calls), seeds))
    return f"{counts['pass']}, {counts['inconclusive']}, **{counts['fail']}**"


def times() -> pd.DataFrame:
    """Warm CPU seconds for a whole study of one scenario, with any counterexample and its ray."""
    seconds: dict[str, list[float]] = {}
    for case in VIOLATIONS + NEVER_WORSE:
        for as_function in (True, False) if case.item else (True,):
            basis = verdict(case, as_function)["basis"]
            name = f"search, n = {case.n}" if basis == "search" else str(basis)
            seconds.setdefault(name, []).append(best(partial(verdict, case, as_function), 2))
    rows = [(name, len(found), duration(np.median(found)), duration(max(found))) for name, found in seconds.items()]
    return pd.DataFrame(sorted(rows), columns=["Basis", "cases", "median", "slowest"])


def _worst(name: str, n: int) -> str:
    found = simstudy.worst_case(name, n, calls=20_000 if name in FITS and n > 10 else None, jobs=1)
    if found.basis == "exact":
        return "unbounded" if np.isinf(found.value) else f"{found.value / n:.3g}"
    return f"\N{GREATER-THAN OR EQUAL TO} {float(f'{found.value / n:.3g}'):,g}"


def own_rules(sizes: tuple[int, ...] = (10, 100)) -> pd.DataFrame:
    """The greatest risk over the MLE's, of each rule that takes a plain vector, with its default parameters."""
    names = [name for name in ESTIMATORS if name not in NOT_PLAIN + NO_DEFAULT]
    columns = {f"n = {n}": over_seeds(lambda k, n=n: _worst(names[k], n), len(names)) for n in sizes}
    return pd.DataFrame({"Rule": [f"`{name}`" for name in names], **columns})


def tweedie(sizes: tuple[int, ...] = (5, 6, 8, 10, 20, 30, 100, 150, 300, 1000)) -> pd.DataFrame:
    def ratio(k: int) -> str:
        return f"{1 + simstudy.worst_case('tweedie', sizes[k], over='mle', jobs=1).value / sizes[k]:.3f}"

    return pd.DataFrame([["greatest risk / MLE's", *over_seeds(ratio, len(sizes))]], columns=["n", *map(str, sizes)])


TABLES = {
    "violations": violations,
    "false": false_counterexamples,
    "times": times,
    "own_rules": own_rules,
    "tweedie": tweedie,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(TABLES), nargs="+", default=[name for name in TABLES if name != "false"])
    for table in parser.parse_args().only:
        print_table(TABLES[table]())
