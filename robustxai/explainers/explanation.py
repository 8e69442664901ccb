"""What an explainer returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from robustxai.core.errors import InputError, check_between, check_count, suggest
from robustxai.core.redaction import BY_POSITION, Redactor
from robustxai.core.text import counted, listed, show_cell
from robustxai.core.types import BoolArray, FloatArray, IntArray
from robustxai.explainers._shap_data import shap_data
from robustxai.report.notebook import html

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Attributions this close, relative to the row's largest, are a tie.
_TIE = 1e-7
# Attributions this small, relative to the model's output, are rounding error.
_ROUNDING = 1e-11
_ROW = "Row {}, output {:.3g}"
# A plot of fewer rows against their values would let a reader put a row together again.
_LEAST_ROWS_TO_PLOT = 10


def rank_features(values: FloatArray, outputs: FloatArray | float = 0.0) -> FloatArray:
    """Each feature's rank by magnitude in its row, from 1.

    Tied features all take the worst rank of the tie, and a zero has the rank infinity.
    """
    sizes = np.abs(values)
    slack = np.maximum(_TIE * sizes.max(axis=1), _ROUNDING * np.abs(outputs))
    ranks = np.empty(sizes.shape)
    for i, (row, margin) in enumerate(zip(sizes, slack, strict=True)):
        ranks[i] = len(row) - np.searchsorted(np.sort(row), row - margin)
    return np.where(sizes > slack[:, None], ranks, np.inf)


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """Attributions for some rows. Arrays are rows x features unless their note says otherwise."""

    values: FloatArray
    #: The error left by sampling the model. NaN from the stock explainers, which give none, and
    #: for a row whose values are too small to square.
    stderr: FloatArray
    #: For Shapley values: how far another background of the same size would move them.
    background_stderr: FloatArray | None
    #: One a row. With ``additive``, a row's base value and values add up to its prediction.
    base_values: FloatArray
    predictions: FloatArray
    additive: bool
    feature_names: list[str]
    #: The explained rows, one column for each feature.
    data: pd.DataFrame
    #: The output that was explained, in words, and the class explained in each row.
    output: str
    classes: list[Hashable]
    explainer: str
    generator: str | None
    #: Rows sent to the model by this call.
    n_queries: int
    #: From ``Ime``: the samples behind each value, and whether they reached the asked error.
    samples: IntArray | None = None
    converged: BoolArray | None = None
    #: The features with only one value in the background and these rows, which must get 0.
    constant: tuple[str, ...] = ()
    #: The features that the background shows to be identifier-like, as a few rows may not.
    identifiers: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        lines = [
            f"{self._title}: {counted(len(self), 'row')}, {self.n_queries:,} queries",
            f"Mean |{self._meaning}|:",
            self._marked(self.importance()).head(10).to_string(float_format="{:.4g}".format),
        ]
        return "\n".join([*lines, self._note]).strip()

    def _repr_html_(self) -> str:
        sizes = self._marked(self.importance()).to_frame(f"Mean |{self._meaning}|")
        return html(f"{self._title}, on {counted(len(self), 'row')}", sizes, self._note)

    def ranks(self) -> FloatArray:
        """Rank by magnitude in each row, from 1. A tie takes its worst rank; zero is infinite."""
        return rank_features(self.values, self.predictions)

    def top_rate(self, feature: str, k: int = 1) -> float:
        """The share of rows where ``feature`` is among the ``k`` largest by magnitude.

        A tie that reaches past place ``k`` does not count, and neither does a zero.
        """
        if feature not in self.feature_names:
            raise InputError(
                f"There is no feature {feature!r}. {suggest(feature, self.feature_names)}"
            )
        ranks = self.ranks()[:, self.feature_names.index(feature)]
        return float(np.mean(ranks <= check_count("k", k)))

    def importance(self) -> pd.Series:
        """Each feature's mean magnitude, largest first. Signed means would cancel."""
        sizes = pd.Series(np.abs(self.values).mean(axis=0), index=self.feature_names)
        return sizes.sort_values(ascending=False, kind="stable")

    def interval(self, confidence: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Bounds on each value that allow for both ``stderr`` and ``background_stderr``."""
        z = ndtri((1 + check_between("confidence", confidence, 0, 1)) / 2)
        background = 0.0 if self.background_stderr is None else self.background_stderr
        margin = z * np.hypot(self.stderr, background)
        return self.values - margin, self.values + margin

    def to_frame(self) -> pd.DataFrame:
        """The values, with the explained rows' index and a column for each feature."""
        return pd.DataFrame(self.values, index=self.data.index, columns=self.feature_names)

    def to_shap(self) -> Any:
        """A ``shap.Explanation``, for shap's plots.

        Slopes go without a base value, so that shap refuses to stack them into a prediction.
        Its ``data`` is all numbers: codes for categories, years with a fraction for dates, and days
        for durations. ``display_data`` has the cells as they are printed.
        """
        import shap

        numbers, shown = shap_data(self.data)
        return shap.Explanation(
            values=self.values,
            base_values=self.base_values if self.additive else None,
            data=numbers,
            display_data=shown,
            feature_names=self.feature_names,
        )

    def plot(
        self, row: int | None = None, *, max_features: int = 15, ax: "Axes | None" = None
    ) -> "Axes":
        """Bars of mean magnitudes or, for the ``row``-th row, of its values with 95% intervals."""
        check_count("max_features", max_features)
        return self._bars(0 if row is None and len(self) == 1 else row, max_features, ax, True)

    def _bars(self, row: int | None, most: int, ax: "Axes | None", with_cells: bool) -> "Axes":
        from robustxai.report.attributions import attribution_bars

        if row is None:
            bars, label = (
                self._marked(self.importance()).to_frame("value"),
                f"Mean |{self._meaning}|",
            )
        else:
            if not -len(self) <= row < len(self):
                raise InputError(f"row is a position below {len(self)}, not {row!r}.")
            low, high = self.interval()
            names = [
                f"{self._mark(name)}{name} = {show_cell(self.data[name].iloc[row])}"
                if with_cells
                else self._mark(name) + name
                for name in self.feature_names
            ]
            bars = pd.DataFrame(
                {"value": self.values[row], "low": low[row], "high": high[row]}, index=names
            )
            label = self._meaning[0].upper() + self._meaning[1:]
        return attribution_bars(
            bars, title=self._title, label=label, note=self._note, max_features=most, ax=ax
        )

    def save(
        self,
        folder: str | Path,
        *,
        notes: Sequence[str] = (),
        include_rows: bool = False,
    ) -> Path:
        """Write ``attributions.csv``, ``stderr.csv`` and a page of plots. Give its path.

        They hold no whole row and no value of an identifier-like column, unless ``include_rows``.
        """
        from robustxai.report.attributions import blank_axes, dependence
        from robustxai.report.files import as_csv, write_files
        from robustxai.report.page import explanation_page

        redactor = Redactor(self.data, include_rows)
        names, notes = redactor.row_names, [*notes, BY_POSITION] if redactor.by_position else notes
        largest = list(self.importance().index[:4])
        hidden = [n for n in largest if n in self.identifiers or redactor.hides_column(n)]
        if hidden and not include_rows:
            said = f"Identifier-like, and so not plotted by value: {listed(map(repr, hidden))}."
            notes, largest = [*notes, said], [name for name in largest if name not in hidden]
        if len(self) < _LEAST_ROWS_TO_PLOT and not include_rows:
            largest = []

        def bars(row: int | None, most: int) -> Any:
            ax = self._bars(row, most, blank_axes(min(most, self.values.shape[1])), include_rows)
            ax.set_title("" if row is None else _ROW.format(names[row], self.predictions[row]))
            return ax.figure

        frame, label = self.to_frame(), "Shapley value" if self.additive else "Slope or effect"
        extremes = np.argsort(self.predictions, kind="stable")[[-1, 0]].tolist()
        sections = {
            "Which features matter most": [bars(None, 15)],
            "How the largest act": [
                dependence(self.data[name], frame[name].to_numpy(), label) for name in largest
            ],
            "The rows with the highest and the lowest output": [
                bars(row, 10) for row in dict.fromkeys(extremes)
            ],
        }
        page = explanation_page(
            f"{self._title}, on {counted(len(self), 'row')}.", sections, list(notes), include_rows
        )
        lead = pd.DataFrame({"(row)": names.to_flat_index()})
        totals = lead.assign(**{"(output)": self.predictions, "(base value)": self.base_values})
        if len(set(self.classes)) > 1:
            totals["(class)"] = self.classes
        tables = {"attributions.csv": (totals, self.values), "stderr.csv": (lead, self.stderr)}
        files = {
            name: as_csv(pd.concat([left, pd.DataFrame(cells, columns=frame.columns)], axis=1), 9)
            for name, (left, cells) in tables.items()
        }
        write_files(folder, files | {"explanation.html": page.encode()})
        return Path(folder, "explanation.html")

    def _marked(self, sizes: pd.Series) -> pd.Series:
        return sizes.rename(lambda name: self._mark(name) + name)

    def _mark(self, feature: str) -> str:
        """What goes before a feature's name wherever its value is shown."""
        return ""

    @property
    def _note(self) -> str:
        """What must be said wherever the values are shown."""
        notes = []
        if self.converged is not None and (short := (~self.converged).sum()):
            notes.append(f"The budget left {short} values short of the asked error.")
        if names := [*map(repr, self.constant)]:
            notes.append(f"No row differs in {listed(names, 3)}, so a 0 there says nothing.")
        return " ".join(notes)

    @property
    def _title(self) -> str:
        generator = f" with {self.generator}" if self.generator else ""
        return f"{self.explainer}{generator}, explaining {self.output}"

    @property
    def _meaning(self) -> str:
        return "Shapley value" if self.additive else "slope per SD, or effect of the category"
