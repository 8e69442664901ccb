"""What a stress test found."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from robustxai.core.text import printable
from robustxai.harness.studies.stress import report
from robustxai.report.result import PageResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StressTest(PageResult):
    """How easily a model's explanations can be fooled, and how good they are with no attack.

    Attributes
    ----------
    table : pandas.DataFrame
        By explainer: the share of the sensitive feature's attribution that is ``hidden`` by the
        worst ``attack``, at what ``fidelity``, and ``hidden_by_row`` by one that goes by the row
        alone. With no attack: ``stability_seeds``, ``stability_near``, ``faithfulness`` and
        ``agreement``.
    baseline : pandas.Series
        The last four for random rankings.
    attacks : pandas.DataFrame
        For each explainer and attack: its ``fidelity``, the share ``retained``, the ``top1`` rate,
        and whether it ``counts``.
    recommended : str or None
        The explainer to use, unless none is more faithful than random rankings.
    failures : tuple of str
        What could not be run, and why.
    record : dict
        The date, the settings and the versions.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import robustxai as rx
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 100, "debt": np.arange(200.0)})
    >>> result = rx.stress(lambda rows: rows["debt"], X, sensitive="sex", rows=3, progress=False)
    >>> float(result.baseline["agreement"]), len(result.attacks)
    (0.5, 0)
    """

    _stem = "stress"

    table: pd.DataFrame
    baseline: pd.Series
    attacks: pd.DataFrame
    recommended: str | None
    failures: tuple[str, ...]
    record: dict[str, Any]

    @property
    def verdict(self) -> str:
        """The answer, in two sentences."""
        return report.verdict(self)

    @property
    def notes(self) -> list[str]:
        """What a reader should know besides."""
        return report.notes(self)

    def __repr__(self) -> str:
        def wrapped(text: str) -> str:
            return textwrap.fill(printable(text), 88, break_on_hyphens=False)

        tables = (own.rename(printable).to_string() for own in report.tables(self).values())
        notes = (wrapped(f"Note: {note}") for note in self.notes)
        return "\n\n".join([wrapped(self.verdict), *tables, wrapped(report.KEY), *notes])

    def _contents(self) -> list[Any]:
        return [self.verdict, *report.tables(self).values(), *self.notes]

    def plot(self, figure: "Figure | None" = None) -> "Axes":
        """Draw how much can be hidden from each explainer or, if nothing can, their faithfulness.

        Parameters
        ----------
        figure : matplotlib.figure.Figure, optional
            The figure to draw on, which is resized. By default, a new one of pyplot's.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return report.plot(self, figure)

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as plain values that JSON can hold. A table is a list of rows."""
        own = {"format": FORMAT, "verdict": self.verdict, "notes": self.notes}
        return own | super().to_dict() | {"baseline": self.baseline.dropna().to_dict()}

    def _page(self) -> str:
        return report.page(self)
