"""An explanation as CSV files and a page of plots."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError
from robustxai.core.privacy.redaction import BY_POSITION, Redactor
from robustxai.core.text import counted, listed
from robustxai.report.attributions import blank_axes, dependence, with_margins
from robustxai.report.files import as_csv, write_files
from robustxai.report.page import explanation_page

if TYPE_CHECKING:
    from robustxai.explainers.explanation import Explanation

# A plot of fewer rows against their values would let a reader put a row together again.
_LEAST_ROWS_TO_PLOT = 10
_MOST_CLASSES_TO_PLOT = 10


def save(
    result: "Explanation",
    folder: str | Path,
    *,
    ids: Any,
    favourable: str | None,
    notes: Sequence[str],
    include_rows: bool,
) -> Path:
    redactor = Redactor(result.data, include_rows)
    notes = [notes] if isinstance(notes, str) else [*notes]
    if result._note:
        notes.append(result._note)
    if redactor.by_position:
        notes.append(BY_POSITION)
    lead = pd.DataFrame({"(row)": redactor.row_names.to_flat_index()})
    if ids is not None:
        if np.ndim(ids) != 1 or len(ids) != len(result):
            raise InputError(f"Give one id for each of the {len(result)} explained rows.")
        name = getattr(ids, "name", None) or "id"
        lead[f"({name})" if name in result.feature_names else name] = _as_text(pd.Series(ids))
    files = _tables(result, lead, favourable, include_rows)
    if isinstance(features := getattr(result, "features", None), pd.DataFrame):
        cells = features.map(lambda cell: "; ".join(cell) if isinstance(cell, tuple) else cell)
        files["features.csv"] = as_csv(cells.reset_index(names="feature"))

    hidden = []
    if not include_rows:
        hidden = [
            n for n in result.feature_names if n in result.identifiers or redactor.hides_column(n)
        ]
    sections: dict[str, list[Any]] = {}
    classes = pd.Series(result.classes, dtype=object).value_counts(dropna=False)
    for label, n_rows in classes.head(_MOST_CLASSES_TO_PLOT).items():
        own = np.array([each == label or len(classes) == 1 for each in result.classes])
        plots, left_out = _plots(result[own], redactor.row_names[own], hidden, include_rows)
        prefix = f"Class {label!r}, {counted(n_rows, 'row')}: "
        for title, figures in plots.items():
            sections[prefix + title.lower() if len(classes) > 1 else title] = figures
        if left_out:
            names = listed(map(repr, left_out))
            notes.append(f"Identifier-like, and so not plotted by value: {names}.")
    if len(classes) > _MOST_CLASSES_TO_PLOT:
        notes.append(f"Only the {_MOST_CLASSES_TO_PLOT} commonest classes are plotted.")
    description = f"{result._title}, on {counted(len(result), 'row')}. {result.choice}".strip()
    page = explanation_page(description, sections, [*dict.fromkeys(notes)], include_rows)
    write_files(folder, files | {"explanation.html": page.encode()})
    return Path(folder, "explanation.html")


def _as_text(ids: pd.Series) -> list[str]:
    """In full: as floats they would be rounded with the attributions."""
    whole = ids.dtype.kind == "f" and (ids.dropna() % 1 == 0).all()
    return ["" if pd.isna(one) else str(int(one) if whole else one) for one in ids]


def _tables(
    result: "Explanation", lead: pd.DataFrame, favourable: str | None, include_rows: bool
) -> dict[str, bytes]:
    totals = lead.assign(**{"(output)": result.predictions, "(base value)": result.base_values})
    if result.own_class or len(set(result.classes)) > 1:
        totals["(class)"] = result.classes

    def beside(left: pd.DataFrame, right: pd.DataFrame) -> bytes:
        return as_csv(pd.concat([own.reset_index(drop=True) for own in (left, right)], axis=1), 9)

    by_position = replace(result, data=result.data.reset_index(drop=True))
    reasons = by_position.reasons(favourable=favourable)
    reasons["tied_with"] = reasons["tied_with"].map("; ".join)
    left_out = ["class"] if include_rows else ["class", "cell"]
    reasons = reasons.drop(columns=left_out, errors="ignore")
    return {
        "attributions.csv": beside(totals, result.to_frame()),
        "stderr.csv": beside(lead, pd.DataFrame(result.stderr, columns=result.feature_names)),
        "reasons.csv": beside(totals.drop(columns="(base value)").loc[reasons.index], reasons),
    }


def _plots(
    result: "Explanation", names: pd.Index, hidden: list[str], include_rows: bool
) -> tuple[dict[str, list[Any]], list[str]]:
    """Of rows that have one class explained. The list has the large features that are hidden."""

    def bars(row: int | None, most: int) -> Any:
        ax = result._bars(row, most, blank_axes(min(most, result.values.shape[1])), include_rows)
        title = "" if row is None else f"Row {names[row]}, output {result.predictions[row]:.3g}"
        ax.set_title(title)
        return with_margins(ax)

    largest = list(result.importance().index[:4])
    shown = [name for name in largest if name not in hidden]
    if len(result) < _LEAST_ROWS_TO_PLOT and not include_rows:
        shown = []
    frame, label = result.to_frame(), "Shapley value" if result.additive else "Slope or effect"
    extremes = dict.fromkeys(np.argsort(result.predictions, kind="stable")[[-1, 0]].tolist())
    by_value = [dependence(result.data[name], frame[name].to_numpy(), label) for name in shown]
    plots = {
        "Which features matter most": [bars(None, 15)],
        "How the largest act": by_value,
        "The rows with the highest and the lowest output": [bars(row, 10) for row in extremes],
    }
    return plots, [name for name in largest if name in hidden]
