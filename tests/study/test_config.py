import json
import resource
import sys

import jsonschema
import numpy as np
import pytest

from simstudy.api import catalogue
from simstudy.errors import InputError
from simstudy.study.config import read_study
from simstudy.study.document import read_document
from tests.support import cli, config

BASE = "n: 10\nmeans: [zero]\nestimators: [mle]\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e6", 10**6),
        ("1e-3", 0.001),
        ("100_000", 10**5),
        ("-.5", -0.5),
        ("010", 10),
        ("1:10", "1:10"),
        ("no", "no"),
        ("0x10", "0x10"),
        ("'1'", "1"),
        ("TRUE", True),
    ],
)
def test_yaml_scalars(write, text, value):
    assert read_document(write("c.yaml", f"key: {text}")).data == {"key": value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "repetitons: 5", "line 4: repetitons: unknown key.*Did you mean 'repetitions'"),
        (BASE + "n: 4", "line 4: the key 'n' is repeated: it is also on line 1"),
        (BASE + "N: 4", "given twice"),
        (BASE + "d: 4", "line 4.*not both"),
        (BASE + "repetitions: true", "line 4: repetitions: must be a number, not true"),
        (BASE + "repetitions: 1:10", "must be a number, not '1:10'"),
        (BASE + "repetitions: 10.5", "whole number"),
        (BASE + "repetitions: 100,000", "must be a number"),
        (BASE + "sigma: 0", "line 4: sigma: must be greater than 0"),
        (BASE + "sigma: [1, .nan]", "finite"),
        (BASE + "sigma:", "not nothing"),
        (BASE + "sigma: []", "empty"),
        (BASE + "sigma: {from: 1, to: 2}", "needs 'steps'"),
        (BASE + "sigma: {from: 1, to: 2, step: 3}", "Did you mean 'steps'"),
        (BASE + "sigma: {from: 0, to: 2, steps: 3, scale: log}", "above 0"),
        (BASE + "measures: [powr]", "Did you mean 'power'"),
        (BASE + "precision: {se: 1}\nrepetitions: 5", "not both"),
        (BASE + "title: a: b", "line 4.*not valid YAML.*quotes"),
        (BASE + "title: !!python/object/apply:os.system [true]", "tags"),
        (BASE + "---\nn: 3", "one YAML document"),
        (BASE + "checks:\n  - dominates: {estimator: js}", "line 5: checks.dominates.estimator: unknown estimator"),
        (BASE + "checks:\n  - risk: {estimator: mle, equals: n, where: {n: 11}}", "line 5.*no scenario matches"),
        (BASE + "noise: {equicorrelated: {rho: -0.5}}", "line 4: noise.equicorrelated.rho"),
        (BASE + "priors:\n  - discrete: {points: [1, 2], weights: [1]}", "line 5.*2 values, but there are 1 weights"),
        (
            BASE + "priors:\n  - normal:\n      mean: 1\n      varience: 2",
            "line 7: priors.normal.varience.*Did you mean 'variance'",
        ),
        (BASE + "priors:\n  - normal:\n    variance: 2", "line 5.*indented"),
        ("n: 10\nmeans: [zero]\nestimators:\n  - mle\n  - james_stien", "line 5.*Did you mean 'james_stein'"),
        ("n: 10\nmeans: [zero]\nestimators: [mle, mle]", "two estimators are named"),
        ("n: 10\nmeans: [zero]\nestimators: [linear]", "needs the parameter 'factor'"),
        ("n: 10\nmeans: [zero]\nestimators: [ridge]", "needs a design"),
        ("n: 10\nmeans: [zero]\nestimators: [{james_stein: {toward: meen}}]", "Did you mean 'mean'"),
        ("n: [5, 2]\nmeans: [zero]\nestimators:\n  - james_stein", "line 4.*needs n >= 3"),
        ("n: 3\nmeans: [zero]\nestimators: [{james_stein: {toward: mean, constant: 1}}]", "risk is infinite"),
        (
            ("n: 5\nmeans: [zero]\nnoise: {unequal: {low: 1, high: 2}}\nestimators: [james_stein]"),
            "needs equal variances",
        ),
        ("n: 3\nmeans:\n  - sparse: {count: 4, value: 1}\nestimators: [mle]", "line 3.*4 signals among n = 3"),
        ("n: 3\nmeans: [{constant: {norm: 1, value: 1}}]\nestimators: [mle]", "not both"),
        ("n: 3\nmeans: [{constant: {value: 1e15}}]\nestimators: [mle]", "too few digits"),
        ("means: [{vector: {file: absent.csv}}]\nestimators: [mle]", "absent.csv: cannot be read"),
        ("means: [zero]\nestimators: [mle]", "needs `n`"),
        ("n: 3\nestimators: [mle]", "needs `means`, `priors` or `models`"),
        ("", "keys with values"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(write, text, message):
    with pytest.raises(InputError, match=f"c.yaml.*{message}"):
        read_study(write("c.yaml", text))


def test_letter_case_aliases_and_labels(write):
    study = read_study(
        write(
            "c.yaml",
            (
                "N: 10\nMeans:\n - Sparse: &a {Count: 1, value: 2}\n - sparse: {<<: *a, value: 3}\n"
                "estimators:\n - MLE: "
                "{label: 007}"
            ),
        )
    )
    assert [scenario.name for scenario in study.scenarios] == [
        f"sparse(count=1, value={value}), n=10" for value in (2, 3)
    ]
    assert list(study.estimators) == ["007"]


def test_sweeps_and_names():
    estimators = [
        {"james_stein": {"toward": ["mean", 1]}},
        {"tweedie": {"degree": [2, 3], "safeguards": True, "label": "t"}},
        {"tweedie": {"centres": {"from": -4, "to": 4, "steps": 81}, "label": "binned"}},
    ]
    priors = [{"discrete": {"points": [0, 1]}}, {"discrete": {"points": [[0, 2], [0, 3]]}}]
    study = read_study(config(n=None, d={"from": 4, "to": 6, "steps": 9}, priors=priors, estimators=estimators))
    assert list(study.estimators) == [
        "james_stein(toward=mean)",
        "james_stein(toward=1)",
        "t(degree=2)",
        "t(degree=3)",
        "binned",
    ]
    assert [scenario.n for scenario in study.scenarios] == [4, 5, 6] * 3
    norms = [{"constant": {"norm": {"from": 0, "to": 1, "steps": 11}}}, {"constant": {"norm": [0.3, 2]}}]
    assert [s.columns["norm"] for s in read_study(config(means=norms)).scenarios] == [k / 10 for k in (*range(11), 20)]


@pytest.mark.parametrize(
    "mean",
    [
        {"decay": {"rate": 1}},
        *({"signal": {"name": name}} for name in ("blocks", "bumps", "heavisine", "doppler")),
        {"low_rank": {"rows": 8, "rank": 3}},
    ],
)
def test_means_have_their_norm(mean):
    (scenario,) = read_study(
        config(n=64, means=[{name: given | {"norm": 5} for name, given in mean.items()}])
    ).scenarios
    mu = scenario.model().truth.vector()
    assert np.linalg.norm(mu) == pytest.approx(5)
    if "low_rank" in mean:
        assert np.linalg.svd(mu.reshape(8, 8))[1][:4] == pytest.approx([5 / np.sqrt(3)] * 3 + [0])


def test_files_are_relative_to_the_config_and_set_n(write):
    write("sub/mu.txt", "1 2 3\n")
    write("sub/x.csv", "a,b\n1,0\n0,1\n1,1\n2,2\n")
    text = "means: [{vector: {file: mu.txt}}, {regression: {design: x.csv, coefficients: [2, 3]}}]\nestimators: [mle]"
    scenarios = read_study(write("sub/c.yaml", text)).scenarios
    assert [s.model().truth.vector().tolist() for s in scenarios] == [[1, 2, 3], [2, 3, 5, 10]]
    assert scenarios[0].name == "vector(file=mu.txt), n=3"


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")
@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [1, 1]\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]\n" for k in range(12)),
        "n: " + "[" * 200_000,
        "#" * 5 * 2**20,
        "n: 1e12\nmeans: [zero]\nestimators: [mle]",
        "n: 5\nmeans: [{constant: {norm: {from: 0, to: 1, steps: 1e12}}}]\nestimators: [mle]",
        "n: 5\nmeans: [{sparse: {count: &r {from: 0, to: 99999, steps: 1e5}, value: *r}}]\nestimators: [mle]",
        "n: 5\nmeans: [zero]\nestimators: "
        "[{limited_translation: {limit: &r {from: 0, to: 1, steps: 1e5}, variance: *r}}]",
        "n: 1e6\nmeans: [{regression: {columns: 1e6, coefficients: [1]}}]\nestimators: [mle]",
    ],
    ids=["aliases", "nesting", "file size", "n", "steps", "scenarios", "estimators", "design"],
)
def test_limits_are_refused_within_a_gigabyte_and_ten_cpu_seconds(write, text):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    path = write("c.yaml", text)
    done = cli("run", path, preexec_fn=cap, cwd=path.parent)
    assert done.returncode == 2
    assert "limit" in done.stderr or "less than or equal" in done.stderr
    assert not (path.parent / "results").exists()


def test_the_schema_accepts_the_shipped_configs_and_rejects_typos():
    schema = json.loads(json.dumps(catalogue.json_schema()))
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for path in catalogue.shipped_configs().values():
        validator.validate(read_document(path).data)
    for typo in ({"estimators": ["james_stien"]}, {"estimators": [{"tweedie": {"degre": 3}}]}, {"sigmas": 1}):
        assert not validator.is_valid(config(**typo))
