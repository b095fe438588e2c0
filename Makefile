# Each target sets up .venv first, so Python 3.11 or later and make are all that is needed.
PYTHON ?= python3
CONFIG ?= configs/dominance.yaml
BIN := .venv/bin

.PHONY: run test test-lowest lint docs reference benchmark

run: .venv/installed
	$(BIN)/simstudy run $(CONFIG)

test: .venv/installed-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# The tests again, on the lowest version of each library that pyproject.toml allows. It needs Python 3.11 or 3.12.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	grep -oE '"[a-zA-Z][^" ]*>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --requirement .venv-lowest/pins.txt --editable .
	.venv-lowest/bin/pytest -q -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/simstudy list --format markdown > docs/catalogue.md
	$(BIN)/simstudy list --format python > docs/api.md
	$(BIN)/simstudy list --format schema > docs/config.schema.json

# The tables and main figure of each shipped config. Tests compare fresh runs with them.
reference: .venv/installed
	$(BIN)/python -m benchmarks.reference

benchmark: .venv/installed-test
	$(BIN)/python -m benchmarks.goals
	$(BIN)/python -m benchmarks.controls
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.speed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
