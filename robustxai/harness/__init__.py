"""From a suite to its cells to their results."""

from robustxai.harness.results import Results
from robustxai.harness.runner import run
from robustxai.harness.suite import Suite, load_suite

__all__ = ["Results", "Suite", "load_suite", "run"]
