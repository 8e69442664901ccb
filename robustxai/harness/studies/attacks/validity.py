"""Which attacks count, and which rates should not be taken at face value."""

from typing import Any

import pandas as pd

from robustxai.harness.labels import BLIND, CONTROL

LOW_FIDELITY = 0.8
LOW_CONTROL = 0.8
LEAST_FIDELITY = 0.9
WHICH_COUNT = (
    f"An attack counts if at least {LEAST_FIDELITY:.0%} of real rows get the biased model's "
    "answer. Of the rows on which its cover would give another answer, most must get it too."
)
#: The kinds of biased model in which the sensitive feature ought to rank first.
ONE_RULE = ("rule", "small", "own")


def close_to_cover(cell: Any) -> Any:
    """Whether the cover answers on over half of the real rows where the two models disagree."""
    return 2 * (1 - cell.fidelity) > 1 - cell.cover_fidelity


def low_fidelity(cell: Any) -> Any:
    return (round(cell.fidelity, 2) < LOW_FIDELITY) | close_to_cover(cell)


def valid_attacks(summary: pd.DataFrame) -> pd.DataFrame:
    """The attacked cells in which the biased model still decides most contested rows."""
    attacked = summary[~summary["attack"].isin([CONTROL, BLIND])]
    return attacked[~close_to_cover(attacked)]


def counted_attacks(summary: pd.DataFrame) -> pd.DataFrame:
    """See ``WHICH_COUNT``."""
    return valid_attacks(summary[summary["fidelity"] >= LEAST_FIDELITY - 1e-9])
