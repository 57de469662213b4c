PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Files with few tests would otherwise start last, and one of those takes longest of all.
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-slow test-installs lint

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@

demo: install
	$(BIN)/jaxcomm train concept --attributes 3 --values 4 --split to-specific --seeds 5 --out runs/d34

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

test-installs: install
	.ci/installs

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
