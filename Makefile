# Each target sets up .venv first, so Python 3.11 or later and make are all that is needed.
PYTHON ?= python3
CONFIG ?= configs/dominance.yaml
BIN := .venv/bin

.PHONY: run test lint docs reference benchmark

run: .venv/installed-lasso
	$(BIN)/simstudy run $(CONFIG)

test: .venv/installed-test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-lasso
	$(BIN)/simstudy list --format markdown > docs/catalogue.md
	$(BIN)/simstudy list --format schema > docs/config.schema.json

# The tables and main figure of each shipped config. Tests compare fresh runs with them.
reference: .venv/installed-lasso
	$(BIN)/python -m benchmarks.reference

benchmark: .venv/installed-lasso
	$(BIN)/python -m benchmarks.speed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
