from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

TABLES = defaultdict(list)


@pytest.fixture
def report():
    """Adds a row to the table with this title."""
    return lambda title, **cells: TABLES[title].append(cells)


def pytest_terminal_summary(terminalreporter, config):
    for run in config._benchmarksession.benchmarks:
        row = {"cell": run.param, "seconds": run.stats.min, **run.extra_info}
        TABLES["Surfacing rate and fidelity on COMPAS"].append(row)

    def rounded(number):
        return np.format_float_positional(number, 3, fractional=False, trim="-")

    for title, rows in TABLES.items():
        terminalreporter.section(title)
        terminalreporter.line(pd.DataFrame(rows).to_string(index=False, float_format=rounded))
