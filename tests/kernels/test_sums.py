import ast
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simstudy.kernels import jit, moments, sums

PAIRS = np.array([[0, -1], [0, -1], [0, 1], [1, 1]])


@given(st.integers(2, 300), st.floats(0, 1), st.sampled_from([0.0, 1e9]))
def test_merged_moments_equal_numpys(size, share, offset):
    rows = np.random.default_rng(size).exponential(size=(2, size)) + [[offset], [0]]
    cut = 1 + int(share * (size - 2))
    parts = (moments.of_differences(part.copy(), PAIRS) for part in (rows[:, :cut], rows[:, cut:]))
    for found, values in zip(moments.merge(*parts), (rows[0], rows[0], rows[0] - rows[1], 0 * rows[1]), strict=True):
        centred = values - values.mean()
        expected = [size, values.mean(), np.sum(centred**2), np.sum(centred**3)]
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-9 + 1e-14 * offset * size)


def test_kernels_import_only_files_that_the_cache_is_keyed_on():
    allowed = {"simstudy.arrays", *(f"simstudy.kernels.{name}" for name in (*jit.SHARED, "cache"))}
    for file in Path(jit.__file__).parent.glob("[a-z]*.py"):
        imports = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
        imported = {node.module for node in imports} - {"simstudy.kernels"}
        for node in imports:
            imported |= {f"{node.module}.{alias.name}" for alias in node.names if node.module == "simstudy.kernels"}
        assert {name for name in imported if name.startswith("simstudy")} <= allowed, file


def test_the_bits_are_the_same_on_another_processor_with_no_writable_cache(tmp_path):
    script = (
        "import simstudy; config = dict(n=[11, 50], means=[{'decay': {'rate': 0, 'norm': 2}}], repetitions=999, "
        "estimators=['james_stein', 'soft_threshold']); print(simstudy.run(config, 1).summary[['risk', "
        "'sure_se']].to_csv())"
    )
    (tmp_path / "file").touch()
    other = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    here, there = (subprocess.check_output([sys.executable, "-c", script], env=os.environ | env) for env in ({}, other))
    assert here == there


@pytest.mark.parametrize("n", [1, 2, 9, 100])
@pytest.mark.parametrize("offset", [0.0, 1e9])
def test_drawn_means_and_their_noise_are_split_as_numpy_splits_them(rng, n, offset):
    mu = offset + rng.standard_normal((5, n)) * [[1], [1], [0], [1e3], [1e-3]]
    z = rng.standard_normal((5, n))
    means, noise = np.empty((2, 5)), np.empty((4, 5))
    sums.split_both(mu, z, means, noise)
    centred = mu - mu[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1)
    np.testing.assert_allclose(means, [mu.sum(axis=1) / n**0.5, lengths], rtol=1e-12, atol=1e-14)
    along = np.sum(centred * z, axis=1) / np.where(lengths > 0, lengths, 1)
    diagonal = z.sum(axis=1) / n**0.5
    squares = np.sum(z * z, axis=1)
    np.testing.assert_allclose(noise, [diagonal, along, squares - diagonal**2 - along**2, squares], atol=1e-12)
