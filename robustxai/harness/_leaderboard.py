"""One call that puts an explainer on the leaderboard."""

from pathlib import Path
from typing import Any, cast

from robustxai.harness.loading import load_suite
from robustxai.harness.runner import run
from robustxai.harness.studies.attacks.results import AttackResults
from robustxai.harness.studies.attacks.study import Attacks


def leaderboard(
    *explainers: Any,
    generators: list[Any] | None = None,
    out: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> AttackResults:
    """Run the ``worst_case`` suite's attacks on its one-rule tables against these explainers.

    They and the ``generators`` are given as in a suite. Other ``keys``, such as ``datasets``,
    ``rows`` and ``seeds``, replace the suite's own. Print the result, or see its ``leaderboard``.
    """
    shipped = cast(Attacks, load_suite("worst_case")[0])
    grid = {"attacks": shipped.grid[0].attacks, "explainers": list(explainers)}
    suite = {
        **shipped.model_dump(include={"study", "title", "rows", "seeds", "held_out"}),
        "datasets": [entry.table for entry in shipped.datasets if entry.biased is None],
        "grid": [grid | ({"generators": generators} if generators else {})],
    }
    results = run(suite | keys, out=out, jobs=jobs, scheduler=scheduler, progress=progress)
    return cast(AttackResults, results)
