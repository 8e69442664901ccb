# Every target installs what it needs into .venv first, and is offline from then on.
PYTHON ?= python3
BENCH_PYTHON ?= python3.12
JOBS ?= 2
BIN := .venv/bin

.PHONY: demo test test-slow serving lint docs pictures wheel newest clean
.PHONY: bench calibrate leaderboard studies

demo: .venv/.installed
	$(BIN)/robustxai run --jobs $(JOBS)

test: .venv/.dev
	$(BIN)/pytest -n $(JOBS) -m "not slow"

test-slow: .venv/.dev
	$(BIN)/pytest -n $(JOBS) -m slow

serving: .venv/.dev .venv-mlflow/.installed
	$(BIN)/pytest tests/serving

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m tools.manual.stage
	$(BIN)/zensical build --clean --strict

pictures: .venv/.dev
	$(BIN)/python -m tools.manual.pictures

wheel: .venv/.dev
	$(BIN)/pytest tests/installing

newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --quiet --editable ".[test]"
	.venv-newest/bin/pytest -n $(JOBS)

# These four measure the manual's figures, store them, and write its tables anew.
TABLES := $(BIN)/python -m tools.tables
STUDIES ?= slack probes detection generator_grid threshold report_card drift convergence

# With ONLY, the figures are printed and not stored.
bench: .venv-bench/.installed .venv/.dev
	.venv-bench/bin/pytest tests/benchmarks --benchmark-quiet $(if $(ONLY),-k "$(ONLY)",--save-figures)
	$(TABLES)

calibrate: .venv/.dev
	$(BIN)/pytest -m accuracy --save-figures
	$(BIN)/pytest tests/calibration --save-figures
	$(TABLES)

leaderboard: STUDIES = worst_case
leaderboard studies: .venv/.dev
	set -e; for suite in $(STUDIES); do \
		$(BIN)/robustxai run $$suite --jobs $(JOBS) --out results/$$suite; \
		$(TABLES) $$suite results/$$suite/summary.csv; \
	done

clean:
	rm -rf .venv .venv-* build site

INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

# The tests also need torch and ctgan, which are large, so the demo goes without.
.venv/.dev: .venv/.installed
	$(INSTALL) ".[dev]"
	touch $@

# The newest shapiq, which is a peer, needs Python 3.12.
.venv-bench/.installed: pyproject.toml constraints.txt
	$(BENCH_PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	touch $@

.venv-mlflow/.installed: tests/serving/requirements.txt
	$(PYTHON) -m venv .venv-mlflow
	.venv-mlflow/bin/python -m pip install --quiet --requirement $<
	touch $@
