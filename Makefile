# Every target installs what it needs into .venv first, and is offline from then on.
PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin

.PHONY: demo test lint bench clean

demo: .venv/.installed
	$(BIN)/robustxai run --jobs $(JOBS)

test: .venv/.installed
	$(BIN)/pytest -n $(JOBS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed
	$(BIN)/pytest tests/benchmarks --benchmark-quiet

clean:
	rm -rf .venv

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
