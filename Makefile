PYTHON ?= python3
BIN := .venv/bin

.PHONY: preview test lint

preview: .venv/kregmod
	@$(BIN)/kregmod diff examples/runtime

test: .venv/dev
	$(BIN)/python -m pytest -q -n auto $(TEST_OPTIONS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

.venv/kregmod: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/dev: .venv/kregmod
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@
