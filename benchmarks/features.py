"""Every estimator, prior, noise and measure, beside what a user would write."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks import plain, yardstick
from benchmarks.tables import print_header, print_row
from benchmarks.timing import duration, each, study, times
from simstudy.streams import Stream

SIZES = (3, 17, 6033, 10**6)
Case = Callable[[int], tuple[dict[str, Any], Callable[[int], object]] | None]  # n -> the config, and the plain program


def _regression(name: str, tuned: bool) -> Case:
    def case(n: int) -> Any:
        columns = {17: 5, 6033: 50}.get(n)
        if columns is None:
            return None
        design = np.random.default_rng(1).standard_normal((n, columns))
        coefficients = np.eye(columns)[0]
        config = {
            "means": [{"regression": {"design": design, "coefficients": coefficients}}],
            "estimators": [{name: {"penalty": "sure" if tuned else 5}}],
        }
        return config, plain.risk(getattr(plain, name)(design, tuned), n, design @ coefficients)

    return case


def _matrix(estimator: dict[str, Any], shrink: Any) -> Case:
    def case(n: int) -> Any:
        rows, n = {17: (3, 18), 6033: (67, 6030), 10**6: (1000, n)}.get(n, (0, 0))
        config = {"n": n, "means": [{"low_rank": {"rows": rows, "rank": 1, "norm": 2}}], "estimators": [estimator]}
        return (config, plain.risk(plain.singular_values(rows, shrink), n)) if n else None

    return case


def _simple(config: dict[str, Any], rule: Any, least: int = 0, most: int = 10**6, **more: Any) -> Case:
    return lambda n: (config, plain.risk(rule, n, **more)) if least <= n <= most else None


def cases() -> Iterator[tuple[str, Case]]:
    soft, (sparse, draw_sparse) = plain.RULES["soft_threshold"][0], plain.PRIORS["discrete"]
    for name, (estimator, rule) in plain.RULES.items():
        yield name, _simple({"estimators": [estimator]}, rule)
    unequal, draw_unequal = plain.NOISES["unequal"]
    yield (
        "sure_linear, unequal",
        _simple(
            {"estimators": ["sure_linear"], "noise": {"unequal": unequal}},
            plain.rowwise(plain.xie_kou_brown),
            noise=draw_unequal,
        ),
    )
    for name in ("ridge", "lasso"):
        yield name, _regression(name, False)
        yield f"{name}, tuned", _regression(name, True)
    yield (
        "smoothing_spline",
        _simple({"estimators": [{"smoothing_spline": {"penalty": 10}}]}, plain.rowwise(plain.spline), 5),
    )
    yield (
        "smoothing_spline, tuned",
        _simple({"estimators": ["smoothing_spline"]}, plain.rowwise(lambda x: plain.spline(x, None)), 5, 6033),
    )
    yield (
        "singular_value_threshold",
        _matrix({"singular_value_threshold": {"penalty": 3}}, lambda s: np.maximum(s - 3, 0)),
    )
    yield "reduced_rank", _matrix({"reduced_rank": {"rank": 1}}, lambda s: s * (s == s[:, :1]))
    yield (
        "tweedie",
        lambda n: (
            ({"priors": ["normal"], "estimators": ["tweedie"]}, lambda count: yardstick.tweedie(n, count))
            if n > 100
            else None
        ),
    )
    for name, rule in plain.FITS.items():
        yield name, _simple({"priors": [{"discrete": sparse}], "estimators": [name]}, rule, mean=draw_sparse)
    for name, (parameters, draw) in plain.PRIORS.items():
        yield f"prior {name}", _simple({"priors": [{name: parameters}], "estimators": [soft]}, plain.soft, mean=draw)
    for name, (parameters, draw) in plain.NOISES.items():
        yield f"noise {name}", _simple({"noise": {name: parameters}, "estimators": [soft]}, plain.soft, noise=draw)
    for name, measure in plain.MEASURES.items():
        estimator, rule = {"optimism": ("sure_soft", plain.sure_soft), "coverage": ("oracle", lambda x: x / 2)}.get(
            name, (soft, plain.soft)
        )
        config = {"estimators": [estimator], "measures": [name]} | (
            {"priors": ["normal"]} if name == "coverage" else {}
        )
        most = 10**5 if name in ("coordinate_risk", "squared_bias") else 10**6
        yield (
            f"measure {name}",
            _simple(config, rule, most=most, measure=measure, mean=plain.normal if name == "coverage" else None),
        )


def features(only: str = "") -> None:
    """Each cell: our time for a repetition, and how many times faster that is than the plain program."""
    print_header(["Feature", *(f"n = {n:,}" for n in SIZES)])
    numbers = np.empty(2**19)
    floor = each(lambda count: [Stream(0, block).normal(numbers) for block in range(count)]) / numbers.size
    print_row(["drawing the normals alone", *(duration(n * floor) for n in SIZES)])
    for name, case in cases():
        cells = []
        for n in SIZES if only in name else ():
            found = case(n)
            ours = found and each(study(**{"n": n, **found[0]}), 0.1)
            cells.append(f"{duration(ours)}, {times(each(found[1], 0.05) / ours)}" if found else "")
        if cells:
            print_row([name, *cells])
