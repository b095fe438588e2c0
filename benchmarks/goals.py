"""Each goal for speed beside its baseline, from one run. Run it alone, in a git checkout with gcc."""

import argparse
import compileall
import ctypes
import gc
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

import simstudy
from benchmarks import released, yardstick
from benchmarks.tables import print_header, print_row
from benchmarks.timing import FOUR, Usage, best, command, duration, each, study, times
from simstudy.kernels.simd import HAS_WIDE_REGISTERS

SHARE = 1.0 if HAS_WIDE_REGISTERS else 0.3  # of the goals for the time of a repetition, which are set for AVX-512
NORMS = np.linspace(0, 10, 41)
SPARSE = [{"spike_slab": {"null_share": 0.8, "variance": 9}}]
SCRATCH = Path(tempfile.mkdtemp())
PLUG_IN = "import numpy as np\ndef rule(x):\n    return x * (1 - np.exp(-x * x / 6))\n"
NINETEEN = (  # noqa: SIM905
    "mle james_stein james_stein_plus strawderman sure_linear soft_threshold hard_threshold limited_translation "
    "sure_soft sure_hybrid fdr_threshold smoothing_spline isotonic tweedie deconvolution npmle point_normal "
    "point_laplace scale_mixture"
).split()


def report(work: str, beside: str, theirs: float, ours: float, goal: float) -> None:
    ratio = theirs / ours
    shown = times(ratio) if ratio >= 1 else f"{ratio:.2f}\N{MULTIPLICATION SIGN}"
    is_met = "" if ratio >= goal else ", missed"
    print_row([work, beside, duration(theirs), duration(ours), shown, f"{goal:.3g}\N{MULTIPLICATION SIGN}{is_met}"])


def _peer() -> ctypes.CDLL:
    flags = ["-O3", "-march=native", "-mprefer-vector-width=512", "-ffast-math", "-shared", "-fPIC"]
    source = Path(__file__).with_name("sweep_peer.c")
    subprocess.run(["gcc", *flags, source, "-o", SCRATCH / "peer.so", "-lmvec", "-lm"], check=True)
    return ctypes.CDLL(str(SCRATCH / "peer.so"))


def _in_c(peer: ctypes.CDLL, n: int, tiles: int) -> None:
    """Run so many tiles of 32 repetitions."""
    out = np.zeros((NORMS.size, 2, 7))  # the means and the mean squares of seven measures at each norm
    sizes = map(ctypes.c_long, (n, 32 * tiles, NORMS.size))
    peer.sweep(*sizes, NORMS.ctypes, ctypes.c_double(1.5), out.ctypes)


def _variance_saved(n: int, mean: dict[str, dict[str, float]]) -> float:
    """Give the greatest variance of any shrinkage rule's plain mean in a sweep, which is C's, over our greatest."""
    means = [{kind: parameters | {"norm": NORMS.tolist()} for kind, parameters in mean.items()}]
    runs = [study(n=n, means=means, estimators=FOUR[1:], variance_reduction=each)(10**5) for each in (False, True)]
    plain, reduced = (result.summary.risk_se.max() for result in runs)
    return (plain / reduced) ** 2


def sweeps() -> None:
    """The times are for one repetition of one scenario. Ours holds for any means, and theirs for equal ones."""
    peer = _peer()
    for n, of_numpy, of_shared, of_one in ((10, 40, 12, 15), (100, 70, 15, 17), (1000, 80, 15, 17)):
        sweep = study(n=n, means=[{"decay": {"rate": 0.5, "norm": NORMS.tolist()}}], estimators=FOUR)
        rounds = [
            (
                each(sweep, 1.5) / NORMS.size,
                each(study(n=n, estimators=FOUR), 1.0),
                each(partial(yardstick.sweep, n), 0.4),
                each(lambda count, n=n: yardstick.shared_sweep(n, count, NORMS), 0.4) / NORMS.size,
                each(partial(_in_c, peer, n), 0.4) / NORMS.size / 32,
            )
            for _ in range(2)
        ]
        ours, alone, numpy, shared, c = np.min(rounds, axis=0)
        report(f"41 norms, n = {n}", "NumPy at each", numpy, ours, SHARE * of_numpy)
        report("", "NumPy, shared noise", shared, ours, SHARE * of_shared)
        report("", "C", c, ours, SHARE * 0.8)
        for kind, mean in (("equal", {"constant": {}}), ("decaying", {"decay": {"rate": 0.5}})):
            report("", f"C, to a given se, {kind} means", c, ours / _variance_saved(n, mean), 2)
        report(f"one scenario, n = {n}", "NumPy", numpy, alone, SHARE * of_one)


def precision() -> None:
    """Our time is that for the precision of one of the release's repetitions."""
    (SCRATCH / "mine.py").write_text(PLUG_IN)
    rules = {name: name for name in ("sure_soft", "tweedie", "npmle")}
    rules["a vectorised plug-in"] = {"python": {"function": "mine.py:rule", "vectorized": True}}
    for name, rule in rules.items():
        for n, goal in ((100, 2), (1000, 5)):
            before, now = released.side_by_side({"n": n, "priors": SPARSE, "estimators": [rule]}, SCRATCH)
            ours = now.seconds * now.variance / before.variance
            report(f"{name} to a given se, n = {n}", "0.1.0", before.seconds, ours, goal)


def fits() -> None:
    goals = {"point_normal": (15, 8, 4), "deconvolution": (8, 4, 1.7), "npmle": (2.5, 2, 1.3)}
    for name, own in goals.items():
        for n, goal in zip((17, 100, 1000), own, strict=True):
            before, now = released.side_by_side({"n": n, "priors": SPARSE, "estimators": [name]}, SCRATCH)
            report(f"{name}, n = {n}", "0.1.0", before.seconds, now.seconds, goal)
    rng = np.random.default_rng(0)
    se = np.exp(0.4 * rng.standard_normal(20_000))
    data = [spread * rng.standard_normal(se.size) + se * rng.standard_normal(se.size) for spread in (2, 200)]
    narrow, wide = (best(partial(simstudy.fit_prior, "npmle", x, se)) for x in data)
    report("NPMLE of 20,000, means of sd 200", "sd 2", narrow, wide, 1 / 30)


def jit() -> None:
    def rule(x):
        return x * (1 - (x.size - 2) / np.sum(x * x))

    def seconds(count: int, **more: bool) -> float:
        return best(partial(study(n=17, estimators=[{"python": {"function": rule, **more}}]), count), 2) / count

    report("a plug-in with `jit`, n = 17, compiling included", "without", seconds(10**6), seconds(10**7, jit=True), 10)


def _command_in(package: Path, *arguments: object, **environment: str) -> Usage:
    shutil.rmtree(SCRATCH / "out", ignore_errors=True)
    return command(*arguments, "--out", "out", environment={"PYTHONPATH": str(package), **environment}, folder=SCRATCH)


def _config(name: str, text: str, norms: object = 1) -> str:
    rules = "" if "estimators" in text else "estimators: [mle, james_stein, james_stein_plus, soft_threshold]\n"
    (SCRATCH / name).write_text(f"{rules}means: [{{constant: {{norm: {norms}}}}}]\nn: 17\n{text}")
    return name


def _many_scenarios() -> str:
    return _config("many.yaml", "repetitions: 1000", "{from: 0, to: 9, steps: 10000}")


def commands() -> None:
    """On all cores."""
    rng = np.random.default_rng(0)
    se = np.exp(0.4 * rng.standard_normal(10**6))
    effect = 2 * rng.standard_normal(se.size) * (rng.random(se.size) < 0.2) + se * rng.standard_normal(se.size)
    pd.DataFrame({"id": [f"g{k}" for k in range(se.size)], "x": effect, "se": se}).to_csv(
        SCRATCH / "t.csv", index=False
    )
    tiny = _config("tiny.yaml", "repetitions: 10")
    first = _config("first.yaml", f"repetitions: 10\nestimators: [{', '.join(NINETEEN)}]")
    packages = released.unpacked(SCRATCH), released.ROOT
    for package in packages:
        compileall.compile_dir(package / "simstudy", quiet=1)  # as an installed copy is
        _command_in(package, "run", tiny)
        _command_in(package, "analyze", "--example", "prostate")
    warm = [min(_command_in(package, "run", tiny).wall for _ in range(3)) for package in packages]
    report("a tiny study, wall time", "0.1.0", *warm, 1.5)
    cold = [_command_in(each, "run", first, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=SCRATCH)).wall for each in packages]
    report("first use of 19 estimators, wall time", "0.1.0", *cold, 1.5)
    large = {
        "10,000 scenarios": (["run", _many_scenarios()], 2.5),
        "`analyze`, a million rows": (["analyze", "t.csv", "--column", "x", "--se-column", "se"], 2),
    }
    for name, (arguments, goal) in large.items():
        before, now = (_command_in(package, *arguments) for package in packages)
        report(name, "0.1.0", before.cpu, now.cpu, goal)


@contextmanager
def _loopback_cluster() -> Iterator[list[psutil.Process]]:
    """Start a scheduler and two workers, each in a process of its own, and connect. Gives the workers."""
    from distributed import Client

    shared = ["--host", "127.0.0.1", "--scheduler-file", "scheduler.json", "--dashboard-address", "127.0.0.1:0"]
    scheduler = ["distributed.cli.dask_scheduler", "--port", "0"]
    worker = ["distributed.cli.dask_worker", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:
        started = []
        for program in (scheduler, worker, worker):
            arguments = [sys.executable, "-m", *program, *shared, "--no-dashboard"]
            started.append(stack.enter_context(psutil.Popen(arguments, cwd=SCRATCH, stderr=subprocess.DEVNULL)))
            stack.callback(started[-1].kill)
        stack.enter_context(Client(scheduler_file=SCRATCH / "scheduler.json")).wait_for_workers(2)
        yield started[1:]


def cluster() -> None:
    """CPU times, for one long scenario and for a sweep."""
    sweep = {"means": [{"constant": {"norm": NORMS.tolist()}}]}
    with _loopback_cluster() as workers:

        def clocks() -> np.ndarray:
            return np.array([sum(sum(worker.cpu_times()[:2]) for worker in workers), time.process_time()])

        for name, more, repetitions in (("one scenario", {}, 6 * 10**9), ("41 norms", sweep, 4 * 10**8)):
            work = study(n=10, estimators=FOUR, **more)
            work(10**7)
            gc.collect()  # which is due once in a while whatever the work, and takes as long as all the rest
            began = clocks()
            work(repetitions)
            report(f"a cluster's driver, {name}, n = 10", "its workers", *(clocks() - began), 500)


def _resident_bytes(process: psutil.Process) -> int:
    """Give the memory of a process and of all below it, or 0 if one of them has just ended."""
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def memory() -> None:
    """The peak of all a command's processes together. Pages that they share are counted in each."""
    print_header(["Study", "Peak memory", "Goal"])
    long = _config("long.yaml", "repetitions: 1e9")
    for name, config in (("1e9 repetitions", long), ("10,000 scenarios", _many_scenarios())):
        arguments = [sys.executable, "-m", "simstudy", "run", config, "--out", tempfile.mkdtemp(dir=SCRATCH)]
        peak = 0
        with psutil.Popen(arguments, cwd=SCRATCH, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, _resident_bytes(process))
                time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(f"simstudy run {config} exited with {process.returncode}")
        print_row([name, f"{peak / 1e6:.0f} MB", "1 GB" if peak < 1e9 else "1 GB, missed"])


if __name__ == "__main__":
    sections = {section.__name__: section for section in (sweeps, precision, fits, jit, commands, cluster, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}")
    print("With AVX-512" if HAS_WIDE_REGISTERS else f"Without AVX-512: the goals for four rules are {SHARE} of theirs")
    print_header(["Work", "Beside", "Its time", "Ours", "Ratio", "Goal"])
    try:
        with threadpool_limits(1):
            for name in parser.parse_args().sections or sections:
                sections[name]()
    finally:
        shutil.rmtree(SCRATCH)
