"""Explainers ranked by their worst result."""

from typing import TYPE_CHECKING

import pandas as pd

from robustxai.harness.attackers import Attacker, CoverAlone
from robustxai.harness.studies.attacks.results import AttackResults
from robustxai.harness.studies.attacks.study import Attacks
from robustxai.harness.studies.leaderboard.report.tables import MEANINGS, leaderboard_tables
from robustxai.report.files import as_csv
from robustxai.report.summaries import Summary, key_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Leaderboard(Attacks):
    """A study of attacks that also has a blind control, and ranks the explainers."""

    study: str = "leaderboard"
    title: str = "Explainers by their worst case"

    def controls(self) -> list[Attacker]:
        return [*super().controls(), Attacker(CoverAlone(), cover="mimic")]

    def plot(self, summary: pd.DataFrame) -> "Figure":
        from robustxai.harness.studies.leaderboard.report.plot import plot

        return plot(summary)

    def describe(self, summary: pd.DataFrame) -> Summary:
        return Summary("", leaderboard_tables(summary), (0, 1, 2, 3), key_of(MEANINGS.items()))

    def files(self, results: AttackResults, picture: bytes, errors: list[str]) -> dict[str, bytes]:
        files = self._files(results, picture, errors, leaderboard_tables(results.summary), MEANINGS)
        return files | {"leaderboard.csv": as_csv(results.leaderboard)}
