# Each target first creates .venv if it is missing, and installs the project into it.
PYTHON ?= python3
BIN := .venv/bin
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(wildcard ns3-module/model/*/* ns3-module/helper/*)

.PHONY: demo test lint docs

demo: .venv/installed
	$(BIN)/python scripts/demo.py

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal

docs: .venv/installed-dev
	$(BIN)/sphinx-build -q -W docs build/site

lint: docs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $$(find ns3-module -name '*.cc' -o -name '*.h')

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[dev]'
	touch .venv/installed $@
