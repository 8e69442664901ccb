"""From a suite to its cells to their results."""

from robustxai.harness._leaderboard import leaderboard
from robustxai.harness.results import AttackResults, Results, StudyResults
from robustxai.harness.runner import run
from robustxai.harness.store import Store
from robustxai.harness.suite import Suite, load_suite

__all__ = [
    "AttackResults",
    "Results",
    "Store",
    "StudyResults",
    "Suite",
    "leaderboard",
    "load_suite",
    "run",
]
