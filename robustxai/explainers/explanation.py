"""What an explainer returns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from robustxai.core.errors import InputError, check_between, check_count, suggest
from robustxai.core.model.decisions import favourable_by_name
from robustxai.core.privacy.redaction import Redactor
from robustxai.core.table import check_aligned
from robustxai.core.text import counted, listed, show_cell
from robustxai.core.types import BoolArray, FloatArray, IntArray
from robustxai.explainers._reasons import top_reasons
from robustxai.explainers._shap_data import shap_data
from robustxai.report.result import Result, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Attributions this close, relative to the row's largest, are a tie.
_TIE = 1e-7
# Attributions this small, relative to the model's output, are rounding error.
_ROUNDING = 1e-11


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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Result):
    """Attributions for some rows. ``result[10:20]`` picks rows by position.

    Attributes
    ----------
    values : numpy.ndarray of shape (n_rows, n_features)
        Shapley values or, if not ``additive``, slopes and effects of categories.
    stderr : numpy.ndarray of shape (n_rows, n_features)
        The error left by sampling the model. It is NaN from the stock explainers, which give none,
        and for a row whose values are too small to square.
    background_stderr : numpy.ndarray of shape (n_rows, n_features) or None
        For our Shapley values: how far another background of the same size would move them.
    base_values, predictions : numpy.ndarray of shape (n_rows,)
        Each row's base value, and its explained output.
    additive : bool
        Whether a row's base value and values add up to its prediction.
    feature_names : list of str
        The features, in the order of the arrays' columns.
    data : pandas.DataFrame
        The explained rows, with a column for each feature.
    output : str
        The output that was explained, in words.
    classes : list
        The class explained in each row, or ``None`` for each if the model has no classes.
    own_class : bool
        Whether that is each row's own predicted class, and not one class for all.
    explainer : str
        The explainer's name.
    generator : str or None
        Its generator's name, if it has one.
    n_queries : int
        The rows sent to the model by this call.
    samples : numpy.ndarray of shape (n_rows, n_features) or None
        From ``Ime``: the number of samples behind each value.
    converged : numpy.ndarray of shape (n_rows, n_features) or None
        From ``Ime`` with ``error``: whether each value reached it.
    steps : numpy.ndarray of shape (n_rows, n_features) or None
        For slopes: how many standard deviations each number is from its mean, and 1 for a category
        or a missing value.
    constant : tuple of str
        The features with only one value in the background and these rows, which must get 0.
    identifiers : tuple of str
        The features that the background shows to be identifier-like, as a few rows may not.
    choice : str
        From ``explain``: why it picked this explainer.

    Examples
    --------
    >>> import pandas as pd
    >>> import robustxai as rx
    >>> X = pd.DataFrame({"a": [0.0, 1.0, 2.0, 5.0], "b": [3.0, 0.0, 1.0, 0.0]})
    >>> def model(rows):
    ...     return 2 * rows["a"] - rows["b"]
    >>> result = rx.explain(model, X)
    >>> result.to_frame().round(6)
         a    b
    0 -4.0 -2.0
    1 -2.0  1.0
    2  0.0  0.0
    3  6.0  1.0
    >>> result.importance().round(6).to_dict()
    {'a': 3.0, 'b': 1.0}
    >>> result[3].reasons()["feature"].tolist()
    ['a', 'b']
    """

    values: FloatArray
    stderr: FloatArray
    background_stderr: FloatArray | None
    base_values: FloatArray
    predictions: FloatArray
    additive: bool
    feature_names: list[str]
    data: pd.DataFrame
    output: str
    classes: list[Hashable]
    own_class: bool = False
    explainer: str
    generator: str | None
    n_queries: int
    samples: IntArray | None = None
    converged: BoolArray | None = None
    steps: FloatArray | None = None
    constant: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    choice: str = ""

    _omitted = ("data", "steps")  # either would give the rows away

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        """Some of the rows, by position: a slice, a list, a mask or one number."""
        if isinstance(rows, str | tuple):
            raise InputError("Pick rows by position. For a feature, use to_frame()[name].")
        if isinstance(rows, pd.Series) and rows.dtype.kind == "b":
            check_aligned(rows, self.data, "mask value")
            rows = rows.to_numpy(bool, na_value=False)
        places = np.atleast_1d(np.arange(len(self))[rows])
        members = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: own[places] for name, own in members.items() if isinstance(own, np.ndarray)}
        classes = [self.classes[i] for i in places]
        return replace(self, data=self.data.iloc[places], classes=classes, **arrays)

    def __repr__(self) -> str:
        by_class, sizes = self._has_several_classes, self._sizes().head(10)
        lines = [
            f"{self._title}: {counted(len(self), 'row')}, {self.n_queries:,} queries",
            self.choice,
            f"Mean |{self._meaning}|{', by class' if by_class else ''}:",
            sizes.to_string(float_format="{:.4g}".format, max_cols=10, header=by_class),
            self._note,
        ]
        return "\n".join(filter(None, lines))

    def _contents(self) -> list[Any]:
        heading = f"{self._title}, on {counted(len(self), 'row')}"
        return [heading, self._sizes(), f"{self.choice} {self._note}".strip()]

    def ranks(self) -> FloatArray:
        """Rank the features by magnitude in each row.

        Returns
        -------
        numpy.ndarray of shape (n_rows, n_features)
            Ranks from 1. Tied features all take the tie's worst rank, and a zero's is infinite.
        """
        return rank_features(self.values, self.predictions)

    def top_rate(self, feature: str, k: int = 1) -> float:
        """Give the share of rows where ``feature`` is among the ``k`` largest by magnitude.

        Parameters
        ----------
        feature : str
            One of ``feature_names``.
        k : int, default=1
            The worst rank that counts. A tie that reaches past it does not, and nor does a zero.

        Returns
        -------
        float
            From 0 to 1.
        """
        ranks = self.ranks()[:, self._place_of(feature)]
        return float(np.mean(ranks <= check_count("k", k)))

    def importance(self, by: Any = None) -> pd.Series | pd.DataFrame:
        """Give each feature's mean magnitude, largest first. Signed means would cancel.

        Parameters
        ----------
        by : str, array-like or dict, optional
            A feature's name, or a label for each row, splits the rows into groups. A dict such as
            ``{"bills": ["bill_1", "bill_2"]}`` instead joins features, whose Shapley values are
            added up in each row.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            By feature. With groups of rows, it is a DataFrame with a column for each.

        Raises
        ------
        InputError
            If there are no rows, or if slopes are to be joined.
        """
        if not len(self):
            raise InputError("There are no rows to take a mean over.")
        frame = self._joined(by) if isinstance(by, Mapping) else self.to_frame()
        overall = frame.abs().mean().sort_values(ascending=False, kind="stable")
        if by is None or isinstance(by, Mapping):
            return overall
        labels = self.data.iloc[:, self._place_of(by)] if isinstance(by, str) else by
        check_aligned(labels, self.data, "group label")
        sizes = frame[overall.index].abs().reset_index(drop=True)
        groups = pd.Series(labels).reset_index(drop=True)
        return sizes.groupby(groups, dropna=False, observed=True).mean().T

    @property
    def favourable(self) -> str:
        """The output that ``reasons`` takes people to want, by the explained class's name."""
        is_one_class = not self.own_class and len(set(self.classes)) == 1
        return "high" if is_one_class and favourable_by_name(self.classes[0]) == "high" else "low"

    def reasons(
        self, k: int = 4, *, favourable: str | None = None, confidence: float = 0.95
    ) -> pd.DataFrame:
        """List, for each row, the features that count most against it.

        If each row has its own class explained, they are the reasons for that ``class``, be it
        wanted or not.

        Parameters
        ----------
        k : int, default=4
            The most reasons for a row. It has fewer if fewer features count against it.
        favourable : {"low", "high"}, optional
            Which output people want. With ``"low"``, as for a risk, the reasons are the features
            that raise it. ``"high"`` suits a probability of approval, and is refused if each row
            has its own class explained. By default it is ``"low"``, unless the explained class has
            a name such as ``"approved"``.
        confidence : float, default=0.95
            The coverage of each interval, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            A line for each reason, under its row's index, with its ``rank``, ``feature``, ``cell``
            and ``effect`` on the output. It is ``separated`` if the error bars tell it from 0 and
            from every other adverse feature, and ``tied_with`` has those that they do not. A
            slope's effect is the slope times the number's distance from its mean. ``direction``
            says which output the reasons move, and which way.
        """
        favourable = self.favourable if favourable is None else favourable
        if favourable not in ("low", "high"):
            raise InputError(f'favourable must be "low" or "high", not {favourable!r}.')
        if favourable == "high" and self.own_class:
            raise InputError(
                "Each row's own predicted class is explained, and not all of those are "
                "favourable. Pick the class that people want with output= (--output)."
            )
        steps = 1.0 if self.steps is None else self.steps
        effects = self.values * steps
        with np.errstate(invalid="ignore"):  # an endless error times no step is unknown
            margins = self._margins(confidence) * np.abs(steps)
        harms = effects if favourable == "low" else -effects
        counts = (harms > 0) & np.isfinite(rank_features(effects, self.predictions))
        found = top_reasons(harms, margins, counts, self.feature_names, check_count("k", k))
        cells = found.pop("place").to_numpy(), found.pop("column").to_numpy()
        found.insert(2, "cell", pd.Series(self.data.to_numpy(object)[cells], dtype=object))
        found.insert(3, "effect", effects[cells])
        found["direction"] = f"{'raises' if favourable == 'low' else 'lowers'}: {self.output}"
        if self.own_class:
            found.insert(0, "class", pd.Series([self.classes[i] for i in cells[0]], dtype=object))
        return found.set_axis(self.data.index[cells[0]])

    def interval(self, confidence: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Give bounds on each value that allow for both ``stderr`` and ``background_stderr``.

        Parameters
        ----------
        confidence : float, default=0.95
            The coverage of each interval, between 0 and 1.

        Returns
        -------
        low, high : numpy.ndarray of shape (n_rows, n_features)
            The lower and the upper bounds.
        """
        margins = self._margins(confidence)
        return self.values - margins, self.values + margins

    def to_frame(self) -> pd.DataFrame:
        """Give the values, with the explained rows' index and a column for each feature."""
        return pd.DataFrame(self.values, index=self.data.index, columns=self.feature_names)

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as plain values for JSON, with the ``rows``' names and no cell."""
        return {"rows": plain([*Redactor(self.data).row_names])} | super().to_dict()

    def to_shap(self) -> Any:
        """Convert it to a ``shap.Explanation``, for shap's plots.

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
        """Draw bars of the mean magnitudes, or of one row's values with 95% intervals.

        If the rows have different classes explained, each class has mean magnitudes of its own.

        Parameters
        ----------
        row : int, optional
            The position of the row to draw. By default the means are drawn, unless there is only
            one row.
        max_features : int, default=15
            How many of the largest features to show.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        check_count("max_features", max_features)
        return self._bars(0 if row is None and len(self) == 1 else row, max_features, ax, True)

    def _bars(self, row: int | None, most: int, ax: "Axes | None", with_cells: bool) -> "Axes":
        from robustxai.report.attributions import attribution_bars, grouped_bars

        draw: Callable[..., Axes]
        if row is not None:
            draw, bars = attribution_bars, self._row_bars(row, with_cells)
        elif self._has_several_classes:
            draw, bars = grouped_bars, self._sizes().rename_axis(columns="Class")
        else:
            draw, bars = attribution_bars, self._sizes().set_axis(["value"], axis=1)
        meaning = self._meaning
        label = f"Mean |{meaning}|" if row is None else meaning[0].upper() + meaning[1:]
        return draw(bars, title=self._title, label=label, note=self._note, max_features=most, ax=ax)

    def _row_bars(self, row: int, with_cells: bool) -> pd.DataFrame:
        if not -len(self) <= row < len(self):
            raise InputError(f"row is a position below {len(self)}, not {row!r}.")
        low, high = self.interval()
        names = [
            self._mark(name) + name + (f" = {show_cell(cells.iloc[row])}" if with_cells else "")
            for name, cells in self.data[self.feature_names].items()
        ]
        return pd.DataFrame({"value": self.values[row], "low": low[row], "high": high[row]}, names)

    def save(
        self,
        folder: str | Path,
        *,
        ids: Any = None,
        favourable: str | None = None,
        notes: Sequence[str] = (),
        include_rows: bool = False,
    ) -> Path:
        """Write ``attributions.csv``, ``stderr.csv``, ``reasons.csv`` and a page of plots.

        Parameters
        ----------
        folder : str or pathlib.Path
            It is created if need be.
        ids : array-like, optional
            An identifier for each row, to go in the CSV files.
        favourable : {"low", "high"}, optional
            As for ``reasons``.
        notes : sequence of str, default=()
            Remarks to put on the page.
        include_rows : bool, default=False
            Unless it is set, the files hold no whole row and no value of an identifier-like column.

        Returns
        -------
        pathlib.Path
            The page, ``explanation.html``.
        """
        from robustxai.explainers._saving import save

        return save(
            self, folder, ids=ids, favourable=favourable, notes=notes, include_rows=include_rows
        )

    def _place_of(self, feature: str) -> int:
        if feature not in self.feature_names:
            hint = suggest(feature, self.feature_names)
            raise InputError(f"There is no feature {feature!r}. {hint}")
        return self.feature_names.index(feature)

    def _joined(self, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        if not self.additive:
            raise InputError("Slopes do not add up, so their features cannot be joined.")
        names = list(self.feature_names)
        for group, members in groups.items():
            if isinstance(members, str) or not len(members):
                raise InputError(f"Group {group!r} must be a list of features, not {members!r}.")
            if group in self.feature_names and group not in members:
                raise InputError(f"The group {group!r} has the name of a feature outside it.")
            for j in map(self._place_of, members):
                if names[j] != self.feature_names[j]:
                    raise InputError(f"Feature {self.feature_names[j]!r} is in two groups.")
                names[j] = group
        return self.to_frame().T.groupby(np.array(names, dtype=object), sort=False).sum().T

    def _margins(self, confidence: float) -> FloatArray:
        z = ndtri((1 + check_between("confidence", confidence, 0, 1)) / 2)
        background = 0.0 if self.background_stderr is None else self.background_stderr
        return z * np.hypot(self.stderr, background)

    def _sizes(self) -> pd.DataFrame:
        """Mean magnitudes as they are shown: a column for each class, since those do not mix."""
        if not len(self):
            sizes = pd.DataFrame()
        elif self._has_several_classes:
            sizes = self.importance(by=pd.Series(self.classes, self.data.index, dtype=object))
        else:
            sizes = self.importance().to_frame(f"Mean |{self._meaning}|")
        return sizes.rename(lambda name: self._mark(name) + name)

    @property
    def _has_several_classes(self) -> bool:
        return len(set(self.classes)) > 1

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
