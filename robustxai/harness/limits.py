"""Refusing a suite that is too large, before any table is read or anything is fitted."""

from pathlib import Path

from robustxai.core.errors import InputError
from robustxai.harness._keys import at_key
from robustxai.harness.attackers import Attacker
from robustxai.harness.parts import ROLES, Catalogue, ExplainerMaker, generator_of
from robustxai.harness.suite import (
    AttackSuite,
    ConvergenceSuite,
    DetectionSuite,
    DriftSuite,
    Grid,
    Suite,
)

MAX_CELLS = 100_000


def check_limits(suite: Suite, folder: Path) -> None:
    """Count the cells, and build each part, which checks its own options."""
    if (n_cells := _cells_a_seed(suite) * len(suite.seeds)) > MAX_CELLS:
        raise InputError(
            f"The suite has up to {n_cells:,} cells, and at most {MAX_CELLS:,} can be run. "
            "Use fewer seeds or shorter lists, or divide it into several suites."
        )
    catalogue = Catalogue(folder)

    def build(section: Suite | Grid) -> None:
        catalogue.each("attacks", getattr(section, "attacks", []), Attacker.of)
        catalogue.each("explainers", getattr(section, "explainers", []), ExplainerMaker.of)
        catalogue.each("generators", getattr(section, "generators", []), generator_of)
        teachers = getattr(section, "attack_generators", [])
        catalogue.each("attack_generators", teachers, generator_of, skip=ROLES)

    build(suite)
    for i, grid in enumerate(getattr(suite, "grid", [])):
        with at_key(f"grid[{i}]"):
            build(grid)


def _cells_a_seed(suite: Suite) -> int:
    """An upper bound: it counts as if every explainer took a generator."""
    n_tables = len(suite.datasets)
    if isinstance(suite, ConvergenceSuite):
        return n_tables * len(suite.models) * len(suite.errors)
    if not isinstance(suite, AttackSuite):
        n_explainers = len(suite.explainers) if isinstance(suite, DriftSuite) else 1
        return n_tables * n_explainers * len(getattr(suite, "generators", []))
    total, n_controls = 0, 2 if suite.study == "leaderboard" else 1
    for grid in suite.grid:
        n_attacks = len(grid.attacks) * len(grid.attack_generators) * len(grid.thresholds or [None])
        n_methods = len(grid.explainers) * len(grid.generators)
        total += len(grid.only or suite.datasets) * (n_attacks + n_controls) * n_methods
    if isinstance(suite, DetectionSuite):
        total += n_tables * 2 * len(suite.honest) * suite.repeats
    return total
