import os
import subprocess
import sys

import pytest

PROGRAM = """
import resource, signal, sys
import numpy as np
from simstudy.kernels import sums
if sys.argv[1:]:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
out = np.empty(1)
sums.squared_lengths(np.array([[3.0, 4.0]]), out)
print(out[0], sum(sums.squared_lengths.stats.cache_hits.values()))
"""


def zeroed_inside(data):
    return data[:400] + bytes(1000) + data[1400:]


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_a_damaged_or_full_cache_is_compiled_again(tmp_path):
    def outcome(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", PROGRAM, *arguments], env=environment, text=True)

    assert outcome("full") == "25.0 0\n"
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert outcome() == "25.0 0\n"
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    for damage in (lambda data: b"", lambda data: data[:999], zeroed_inside):
        entry.write_bytes(damage(entry.read_bytes()))
        assert outcome() == "25.0 0\n"
    assert outcome() == "25.0 1\n"
