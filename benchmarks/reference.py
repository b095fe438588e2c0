"""Write results/reference: for each shipped config, its tables and its main figure, small enough to commit."""

import shutil
from pathlib import Path

from PIL import Image

import simstudy
from simstudy.api.catalogue import shipped_configs

REFERENCE = Path("results/reference")
SHOWN = {  # where the study is about a measure, or a counterexample
    "confidence_ball": "ball_coverage_by_norm",
    "counterexample": "counterexample_1",
    "coverage": "coverage",
    "ebnm": "rmse_by_estimator",
    "selection_bias": "selected_bias",
}


def keep_main_figure(folder: Path, name: str) -> None:
    with Image.open(folder / "figures" / f"{name}.png") as image:
        image.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(folder.with_suffix(".png"), optimize=True)
    shutil.rmtree(folder / "figures")
    (folder / "report.html").unlink()


if __name__ == "__main__":
    shutil.rmtree(REFERENCE, ignore_errors=True)
    for name, config in shipped_configs().items():
        (result := simstudy.run(config)).assert_passed()
        result.save(REFERENCE / name)
        keep_main_figure(REFERENCE / name, SHOWN.get(name) or next(iter(result.figures())))
