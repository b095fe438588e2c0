"""Users' files are imported under their own names, and leave the program that runs the study as it was."""

import _bisect
import importlib
import os
import shutil
import subprocess
import sys

import pytest

import simstudy
from tests import support
from tests.support import python, run

LAZY = "def rule(x):\n    import helper\n    return 0 * x + helper.K\n"


def levels(*references):
    """Give the constant that each function returns."""
    rules = [python(str(reference), f"rule {k}") for k, reference in enumerate(references)]
    return (run(n=1, means=["zero"], estimators=rules, repetitions=8).summary.risk ** 0.5).tolist()


def test_two_folders_each_have_their_own_modules(write):
    write("a/helper.py", "K = 1")
    write("b/helper.py", "K = 2")
    path = list(sys.path)
    assert levels(f"{write('a/rules.py', LAZY)}:rule", f"{write('b/rules.py', LAZY)}:rule") == [1, 2]
    assert (sys.path, {"rules", "helper"} & set(sys.modules)) == (path, set())


@pytest.mark.parametrize("line", ["import lab.helper as h", "from lab import helper as h", "h = load('lab.helper')"])
def test_a_program_keeps_its_own_copy_and_the_study_gets_the_edit(write, monkeypatch, line):
    file = write(
        "rules/rules.py", f"from importlib import import_module as load\n{line}\nrule = lambda x: 0 * x + h.K\n"
    )
    stamp = write("lab/helper.py", "K = 1").stat()
    monkeypatch.syspath_prepend(file.parents[1])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    own = importlib.import_module("lab.helper")
    os.utime(write("lab/helper.py", "K = 2"), ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # the same size and time
    found = levels(f"{file}:rule")
    assert sys.modules.pop("lab.helper") is sys.modules.pop("lab").helper is own
    assert (found, own.K) == ([2], 1)


@pytest.mark.parametrize("name", ["signal", "my-rules", "rules.v2"])
def test_any_file_name_serves(write, name):
    assert levels(f"{write(f'{name}.py', 'import signal, sys; rule = lambda x: 0 * x + 3')}:rule") == [3]


def test_a_function_and_its_divergence_share_one_import(write, tmp_path):
    file = write(
        "rules.py", f"open({str(tmp_path / 'log')!r}, 'a').write('.')\nf = lambda x: x\ng = lambda x: x.size\n"
    )
    assert run(estimators=[python(f"{file}:f", divergence_function=f"{file}:g")]).passed
    assert (tmp_path / "log").read_text() == "."


def test_an_estimator_keeps_the_code_that_it_was_made_with(write):
    write("helper.py", "K = 1")
    rule = simstudy.estimator("python", function=f"{write('rules.py', LAZY)}:rule")
    assert rule([5.0]).tolist() == [1]
    write("helper.py", "K = 2")
    assert [rule([5.0])[0], simstudy.estimator("python", function=str(rule.function))([5.0])[0]] == [1, 2]


def test_numbas_cache_serves_the_study_and_the_users_program(write):
    file = write("fast.py", "import numba\n@numba.njit(cache=True)\ndef rule(x):\n    return x / 2\n")
    for hits in (0, 1):
        rule = simstudy.estimator("python", function=f"{file}:rule")
        assert (rule([1.0]).tolist(), sum(rule.function.load().stats.cache_hits.values())) == ([0.5], hits)
    program = "import fast, numpy; print(fast.rule(numpy.ones(1)))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=file.parent, text=True) == "[0.5]\n"


def test_the_programs_other_modules_stay_in_place_during_calls(write):
    source = f"import sys\nrule = lambda x: 0 * x + ({support.__name__!r} in sys.modules)\n"
    assert levels(f"{write('rules.py', source)}:rule") == [1]


@pytest.mark.skipif(not hasattr(_bisect, "__file__"), reason="it copies a compiled module of the standard library")
def test_a_package_with_a_compiled_part_serves_study_after_study(write):
    shutil.copy(_bisect.__file__, write("pkg/__init__.py", "").parent)
    file = write("rules.py", "import pkg._bisect\nrule = lambda x: 0 * x + pkg._bisect.bisect_left([0], 1)\n")
    assert levels(f"{file}:rule") == levels(f"{file}:rule") == [1]
