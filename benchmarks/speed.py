"""The timings in docs/performance.md but the goals. Run it alone on the machine; name sections to run only those."""

import argparse
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import simstudy
from benchmarks import own_functions, plain, yardstick
from benchmarks.features import features
from benchmarks.tables import print_header, print_row
from benchmarks.timing import FOUR, SPHERICAL, Usage, best, command, duration, each, study, times
from simstudy.bayes.empirical_null import empirical_null
from simstudy.engine.simulation import Simulation
from simstudy.engine.store import Store
from simstudy.study.config import read_study

SCRATCH = Path(tempfile.mkdtemp())
numbered = itertools.count()


def targets() -> None:
    print_header(["Work", "NumPy", "simstudy", "Ratio", "Target"])
    rows = [
        (f"spherical rules, n = {n:,}", {"n": n, "estimators": SPHERICAL}, yardstick.reduced, 2)
        for n in (10, 100, 10**6)
    ]
    rows += [("Tweedie, n = 1000", {"n": 1000, "priors": ["normal"], "estimators": ["tweedie"]}, yardstick.tweedie, 10)]
    for name, config, baseline, target in rows:
        rounds = [(each(partial(baseline, config["n"]), 0.15), each(study(**config), 0.15)) for _ in range(4)]
        theirs, ours = np.min(rounds, axis=0)  # in turn, so that a slow spell of the machine falls on both
        print_row([name, duration(theirs), duration(ours), times(theirs / ours), times(target)])
    walls = [partial(study(jobs, n=100, estimators=FOUR), 10**7) for jobs in (1, 2)]
    one, two = np.min([[best(wall, 1, time.perf_counter) for wall in walls] for _ in range(5)], axis=0)
    print_row(
        [
            "two threads against one (wall time)",
            "",
            f"{duration(two)} against {duration(one)}",
            times(one / two),
            times(1.6),
        ]
    )


def peers() -> None:
    if not (rscript := os.environ.get("RSCRIPT") or shutil.which("Rscript")):
        print("\nThe peers need R: see docs/performance.md")
        return

    def theirs(peer: str, x: np.ndarray) -> tuple[float, float]:
        np.savetxt(SCRATCH / "x.txt", x)
        arguments = [rscript, Path(__file__).with_name("peers.R").resolve(), peer, "x.txt"]
        output = subprocess.check_output(
            arguments, cwd=SCRATCH, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True, stderr=subprocess.DEVNULL
        )
        seconds, likelihood = output.split()[-2:]
        return float(seconds), float(likelihood.replace("NA", "nan"))

    print_header(["Work", "Peer", "Its time", "simstudy", "Ratio", "Target", "Our log-likelihood less its"])
    seconds, ours = theirs("SimDesign", np.zeros(1))[0] / 5000, each(study(n=100, estimators=SPHERICAL))
    print_row(
        ["James-Stein, n = 100", "SimDesign", duration(seconds), duration(ours), times(seconds / ours), times(1000), ""]
    )
    fits = (
        ("npmle", "mixsqp", 500),
        ("scale_mixture", "ashr", 10),
        ("deconvolution", "deconvolveR", 2),
        ("empirical null", "locfdr", 2),
    )
    for (name, peer, target), n in itertools.product(fits, (10**3, 10**4, 10**5)):
        rng = np.random.default_rng(n)
        x = rng.standard_normal(n) + 2 * rng.standard_normal(n) * (rng.random(n) < 0.2)

        seconds, likelihood = theirs(peer, x)
        fit = partial(empirical_null, x) if peer == "locfdr" else partial(simstudy.fit_prior, name, x)
        if likelihood == likelihood:  # the peer's time includes its log-likelihood, so ours does too
            gain, fit = f"{fit().log_likelihood - likelihood:+.4f}", lambda fit=fit: fit().log_likelihood
        else:
            gain = ""
        ours = each(lambda count, fit=fit: [fit() for _ in range(count)])
        print_row(
            [f"{name}, n = {n:,}", peer, duration(seconds), duration(ours), times(seconds / ours), times(target), gain]
        )


def plugins() -> None:
    print_header(["Plug-in", "Its own time", "The draws", "In a study", "Added"])
    for n, vectorized in itertools.product((17, 6033), (True, False)):
        function = plain.james_stein if vectorized else lambda x: x * (1 - (x.size - 2) / (x @ x))
        block = np.random.default_rng(0).standard_normal((2**19 // n, n))
        own = each(
            lambda count, f=function if vectorized else lambda x, f=function: [f(row) for row in x], b=block: [
                f(b).__len__() for _ in range(count)
            ]
        ) / len(block)
        draws = each(study(n=n, estimators=[{"soft_threshold": {"threshold": 1}}]))
        ours = each(study(n=n, estimators=[{"python": {"function": function, "vectorized": vectorized}}]), 1.0)
        added = f"{ours / (own + draws) - 1:.0%}" if vectorized else duration(max(ours - own - draws, 0))
        print_row(
            [
                f"{'vectorised' if vectorized else 'plain'}, n = {n}",
                duration(own),
                duration(draws),
                duration(ours),
                added,
            ]
        )


def framework() -> None:
    """A user's model, rule and loss, beside a NumPy loop over the same three functions at its best size of block."""
    print_header(["Model, rule and loss", "n", "NumPy loop", "simstudy", "Its time over the loop's"])
    for name, draw in own_functions.MODELS.items():
        for n in (10, 100, 1000, 10_000):
            loops = [partial(own_functions.loop, draw, n, max(numbers // n, 1)) for numbers in (2**14, 2**16, 2**18)]
            theirs = min(each(loop, 0.5) for loop in loops)
            ours = each(study(**own_functions.config(draw, n)), 1.0)
            print_row([name, n, duration(theirs), duration(ours), f"{ours / theirs:.2f}"])


def _config(text: str, name: str = "") -> Path:
    path = SCRATCH / f"{name}{next(numbered)}.yaml"
    path.write_text(text)
    return path


def _run(config: Path, **options: dict[str, str]) -> Usage:
    return command("run", config, "--out", SCRATCH / f"out{next(numbered)}", **options)


def commands() -> None:
    print_header(["Command", "Wall time", "Peak memory"])
    four = "estimators: [mle, james_stein, james_stein_plus, soft_threshold]\nmeans: [{constant: {norm: %s}}]\n"
    dominance, done = Path("configs/dominance.yaml"), SCRATCH / "dominance"
    command("run", dominance, "--out", done)
    command("verify")
    cases = {
        "--help": lambda: command("--help"),
        "list": lambda: command("list"),
        "run, with an error in the config": lambda: _run(_config(four % 1 + "n: ten", "bad")),
        "run configs/dominance.yaml, first use": lambda: _run(
            dominance, environment={"NUMBA_CACHE_DIR": str(SCRATCH / "cache")}
        ),
        "run configs/dominance.yaml": lambda: _run(dominance),
        "run, 1e8 repetitions, n = 10": lambda: _run(_config(four % 1 + "n: 10\nrepetitions: 1e8")),
        "run, 1e9 repetitions, n = 10": lambda: _run(_config(four % 1 + "n: 10\nrepetitions: 1e9")),
        "run, 300 repetitions, n = 1e6": lambda: _run(_config(four % 1 + "n: 1e6\nrepetitions: 300")),
        "run, 1000 scenarios": lambda: _run(
            _config(four % "{from: 0, to: 9, steps: 1000}" + "n: 17\nrepetitions: 1000")
        ),
        "run --dry-run": lambda: command("run", dominance, "--dry-run"),
        "report": lambda: command("report", done),
        "compare": lambda: command("compare", done, done),
        "replay": lambda: command("replay", done, "--scenario", 100, "--repetition", 99_999),
        "verify": lambda: command("verify"),
        "analyze --example prostate": lambda: command(
            "analyze", "--example", "prostate", "--out", SCRATCH / "prostate"
        ),
    }
    for name, case in cases.items():
        seconds, _, peak = case()
        print_row([name, duration(seconds), f"{peak:.0f} MB"])


def python() -> None:
    print_header(["Call", "Time"])
    rng = np.random.default_rng(0)
    x, design, rule = (
        1.5 * rng.standard_normal(6033),
        rng.standard_normal((6033, 50)),
        simstudy.estimator("james_stein"),
    )
    calls = {
        "run, one scenario, 2000 repetitions": lambda: study(n=10, estimators=SPHERICAL)(2000),
        "james_stein(x), n = 6033": lambda: rule(x),
        "exact_risk, n = 6033": lambda: simstudy.exact_risk(rule, x),
        "tune the lasso, 6033 by 50": lambda: simstudy.tune("lasso", x, design=design),
        "monte_carlo_sure, n = 6033": lambda: simstudy.monte_carlo_sure(np.tanh, x),
        "check_stein_identity": lambda: simstudy.check_stein_identity(np.tanh, 1.0),
        "analyze(x).estimates, n = 6033": lambda: simstudy.analyze(x).estimates,
    }
    for name, call in calls.items():
        print_row([name, duration(each(lambda count, call=call: [call() for _ in range(count)]))])


def store() -> None:
    print_header(["Study", "Without the store", "With it", "Its size"])
    for scenarios, repetitions in ((1, 10**8), (1000, 10**5)):
        config = {
            "n": 17,
            "means": [{"constant": {"norm": list(range(scenarios))}}],
            "estimators": FOUR,
            "repetitions": repetitions,
        }

        def stored(config: dict[str, object] = config) -> None:
            (SCRATCH / "store").unlink(missing_ok=True)
            with Store(SCRATCH / "store") as opened:
                Simulation(read_study(config)).run(opened, 1, None, None)

        without = best(
            lambda config=config: Simulation(read_study(config)).run(None, 1, None, None), clock=time.perf_counter
        )
        added = best(stored, clock=time.perf_counter) / without - 1
        print_row(
            [
                f"{scenarios} by {repetitions:,} repetitions",
                duration(without),
                f"{added:+.1%}",
                f"{(SCRATCH / 'store').stat().st_size // 1024:,} kB",
            ]
        )


def table() -> None:
    print_header(["A million rows, unequal se", "Wall time", "Peak memory", "Over pandas reading and writing"])
    rng, n = np.random.default_rng(0), 10**6
    se = np.exp(0.4 * rng.standard_normal(n))
    effect = 2 * rng.standard_normal(n) * (rng.random(n) < 0.2) + se * rng.standard_normal(n)
    pd.DataFrame({"id": [f"g{k}" for k in range(n)], "effect": effect, "se": se}).to_csv(
        source := SCRATCH / "large.csv", index=False
    )
    baseline = None
    for prior in ("averaged", "deconvolution", "npmle", "scale_mixture", "point_normal", "point_laplace"):
        seconds, _, peak = command(
            "analyze", source, "--column", "effect", "--se-column", "se", "--prior", prior, "--out", SCRATCH / "large"
        )
        if baseline is None:
            output = pd.read_csv(SCRATCH / "large" / "estimates.csv")
            baseline = best(
                lambda output=output: (pd.read_csv(source), output.to_csv(SCRATCH / "copy.csv", index=False)),
                1,
                time.perf_counter,
            )
        print_row([prior, duration(seconds), f"{peak:.0f} MB", times(seconds / baseline)])


if __name__ == "__main__":
    sections = {f.__name__: f for f in (targets, peers, features, plugins, framework, python, commands, store, table)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"of {', '.join(sections)}; or features:TEXT for the rows that hold TEXT"
    )
    try:
        with threadpool_limits(1):
            for section in parser.parse_args().sections or sections:
                name, *argument = section.split(":")
                sections[name](*argument)
    finally:
        shutil.rmtree(SCRATCH)
