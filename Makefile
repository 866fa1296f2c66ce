PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

# The example has errors, so the demo has worked if `check` exits with 1.
demo: .venv/.product
	$(BIN)/lsp-agent check --cwd examples/shop; test $$? -eq 1

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n auto

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
