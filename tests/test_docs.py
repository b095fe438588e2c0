"""Every example in the manual runs. A block whose first line is a comment with a file's name is saved as that file."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import simstudy
from simstudy.api import catalogue, reference
from simstudy.study.config import KEYS
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = re.compile(r"^```(yaml|csv|python|sh)\n(.*?)^```", re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCKS.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "example"}
    for language, text in BLOCKS.findall(page.read_text()):
        if file := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / file[1]).write_text(text[file.end() :])
        if language == "yaml" and not re.search(rf"^simstudy run {file[1]} *(#|$)", page.read_text(), re.M):
            simstudy.run(file[1]).assert_passed()
        elif language == "python" and not file:
            exec(compile(text, page.name, "exec"), names)
        for line in text.splitlines() if language == "sh" else ():
            done = subprocess.run(
                [sys.executable, "-m", *shlex.split(line, comments=True)], capture_output=True, text=True
            )
            assert done.returncode == 0, (line, done.stdout, done.stderr)
            assert "NOTHING FAILED" not in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            assert anchor in [
                re.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))
                for title in re.findall(r"^#+ (.*)", path.read_text(), re.M)
            ]


def outline(schema):
    """Its names, defaults and words. How it spells a type depends on pydantic's version."""
    for key, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
        if key in ("properties", "default", "description", "required"):
            yield list(value) if isinstance(value, dict) else value
        if isinstance(value, dict | list):
            yield from outline(value)


def test_generated_pages_are_current():
    """`make docs` writes them."""
    assert (ROOT / "docs" / "catalogue.md").read_text() == catalogue.as_markdown() + "\n"
    assert (ROOT / "docs" / "api.md").read_text() == reference.as_markdown() + "\n"
    stored = json.loads((ROOT / "docs" / "config.schema.json").read_text())
    assert list(outline(stored)) == list(outline(catalogue.json_schema()))


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^(?:### |\| `)(\w+)", reference.as_markdown(), re.M)
    assert sorted(listed) == simstudy.__all__
    assert all(getattr(simstudy, name).__name__ == name for name in listed)


def test_the_tutorial_shows_what_its_study_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "tutorial.md").read_text()
    (tmp_path / "first.yaml").write_text(BLOCKS.search(page)[2])
    done = subprocess.run([sys.executable, "-m", "simstudy", "run", "first.yaml"], capture_output=True, text=True)
    shown = re.search(r"```text\n(.*?)```", page, re.S)[1]
    for line in shown.splitlines():
        assert line in done.stdout or "e-08" in line, line  # that standard error is of rounding


def test_every_key_and_shipped_config_is_documented():
    assert all(f"`{key}`" in (ROOT / "docs" / "config.md").read_text() for key in KEYS)
    assert all(f"{name}.png" in (ROOT / "docs" / "gallery.md").read_text() for name in catalogue.shipped_configs())
