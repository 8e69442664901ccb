"""Something about a model that deserves attention."""

from dataclasses import dataclass

import pandas as pd

from robustxai.report.notebook import html

NO_ANSWER, MISSING_VALUE, SPIKE, REVERSAL = "no answer", "missing value", "spike", "reversal"


@dataclass(frozen=True, eq=False, kw_only=True)
class Concern:
    #: "no answer", "missing value", "spike" or "reversal".
    kind: str
    feature: str
    summary: str
    #: In the output's own units. For "no answer", the share of the random rows.
    size: float
    #: Rows that show it: the real ``(row)`` that they start from, the ``(output)`` that the model
    #: gave each, and the changed cells or, with ``include_rows``, all.
    witnesses: pd.DataFrame
    #: The output along the feature, where there is something to draw.
    curve: pd.Series | None = None

    def __repr__(self) -> str:
        return f"{self.kind}: {self.summary}"

    def _repr_html_(self) -> str:
        return html(self.kind.capitalize(), self.summary, self.witnesses)
