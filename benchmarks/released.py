"""Running the first release beside this checkout, in processes of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

RELEASE = "15cc7de"
ROOT = Path(__file__).parents[1]
_STUDY = """
import json, sys, time, simstudy
config = json.loads(sys.argv[1])
simstudy.run(config | {"repetitions": 4}, jobs=1)
repetitions = 250
while True:
    began = time.process_time()
    summary = simstudy.run(config | {"repetitions": repetitions}, jobs=1).summary
    seconds = time.process_time() - began
    if seconds > 1 and repetitions >= 1000:
        break
    repetitions = int(repetitions * min(max(1.3 / seconds, 1.5), 10))
print(seconds / repetitions, summary.risk_se.max() ** 2 * repetitions)
"""


def unpacked(scratch: Path) -> Path:
    """Give a folder that holds the release, from git."""
    folder = scratch / RELEASE
    if not folder.exists():
        folder.mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASE, "simstudy", "configs"], cwd=ROOT)
        subprocess.run(["tar", "xf", "-", "-C", folder], input=archive, check=True)
    return folder


def study_in(package: Path, config: dict[str, object], folder: Path) -> tuple[float, float]:
    """Give the CPU seconds and the variance of one repetition, with the simstudy of this folder."""
    arguments = [sys.executable, "-c", _STUDY, json.dumps(config)]
    output = subprocess.check_output(arguments, cwd=folder, env=os.environ | {"PYTHONPATH": str(package)})
    seconds, variance = map(float, output.split())
    return seconds, variance
