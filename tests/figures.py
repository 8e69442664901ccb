"""The figures that tests measure: printed after a run and, with --save-figures, committed."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

DATA = Path(__file__).parents[1] / "docs/results/data"
TABLES = defaultdict(list)


class Intervals(NamedTuple):
    #: For each feature.
    covered: np.ndarray
    #: The standard errors over the errors that were made.
    width: float
    squared_error: float


def pytest_addoption(parser):
    parser.addoption(
        "--save-figures",
        action="store_true",
        help="replace each file in docs/results/data with what this run measures of it",
    )


@pytest.fixture
def record():
    """Adds a row to the table of this name."""
    return lambda table, /, **cells: TABLES[table].append(cells)


def pytest_terminal_summary(terminalreporter, config):
    for name, rows in TABLES.items():
        table = pd.DataFrame(rows)
        terminalreporter.section(name)
        terminalreporter.line(table.to_string(index=False, float_format="{:.4g}".format))
        if config.getoption("save_figures"):
            table.to_csv(
                DATA / f"{name}.csv", index=False, float_format="%.5g", lineterminator="\n"
            )


@pytest.fixture
def record_intervals(record):
    """Records how often 1.96 standard errors reach the truth, and how wide they are for it."""

    def add(case, results, truth, rounding=0.0):
        errors = np.array([result.values - truth for result in results])
        stderr = np.array([result.stderr for result in results])
        covered = (np.abs(errors) <= 1.96 * stderr + rounding).mean(axis=(0, 1))
        squared_error = np.mean(errors**2)
        width = np.sqrt(np.mean(stderr**2) / squared_error) if squared_error else np.nan
        figures = {"covered": covered.mean(), "least": covered.min(), "width": width}
        record("accuracy-intervals", explainer=results[0].explainer, case=case, **figures)
        return Intervals(covered, width, squared_error)

    return add
