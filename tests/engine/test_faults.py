"""Real processes, stopped and killed."""

import json
import random
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import simstudy
from tests.support import COMMAND, cli, config, process, wait_for

pytestmark = pytest.mark.usefixtures("no_figures")
SLOW = "import time\ndef rule(x):\n    open('started', 'w').close()\n    time.sleep(0.02)\n    return x\n"


def test_sigkill_at_twenty_random_moments(tmp_path):
    """Commits are made a hundred times as often as usual, so that kills also land inside them."""
    study = config(n=[3, 12, 100], estimators=["mle", "james_stein", "soft_threshold"], repetitions=6 * 10**6)
    expected, moments = simstudy.run(study), random.Random(0)
    script = (
        "import simstudy, simstudy.engine.store as store; store.INTERVAL = 0.01; "
        f"simstudy.run({study}, 2, {str(tmp_path)!r}, progress=lambda done, total: print(total, flush=True))"
    )
    left = []
    for kill in range(20):
        with process(sys.executable, "-c", script, stdout=subprocess.PIPE) as running:
            left.append(float(running.stdout.readline() or 0))
            time.sleep(moments.uniform(0, 0.15))
        if kill % 5 == 4:
            pd.testing.assert_frame_equal(simstudy.run(study, out=tmp_path).summary, expected.summary, check_exact=True)
            (tmp_path / "store.sqlite").unlink()
    assert len(set(left)) > 5  # the kills fell on runs that had resumed from many different points


@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_a_signal_stops_the_run_and_a_second_run_is_refused(write, number, jobs):
    folder = write("rules.py", SLOW).parent
    write("c.yaml", json.dumps(config(estimators=[{"python": {"function": "rules.py:rule"}}], repetitions=10**6)))
    with process(*COMMAND, "run", "c.yaml", "--jobs", jobs, cwd=folder, stderr=subprocess.PIPE) as running:
        wait_for((folder / "started").exists)
        second = cli("run", "c.yaml", cwd=folder)
        assert (second.returncode, "another run" in second.stderr) == (2, True)
        time.sleep(2)
        running.send_signal(number)
        errors = running.communicate(timeout=20)[1]
    assert running.returncode == 128 + number
    assert "same command again" in errors
    assert "Traceback" not in errors
    assert "Warning" not in errors
    assert simstudy.load(folder / "results" / "c").is_partial
