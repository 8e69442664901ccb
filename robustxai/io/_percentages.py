"""A column written like ``13.5%``, which a model may have been fitted on as 0.135 or as 13.5."""

import warnings

import numpy as np
import pandas as pd

from robustxai.core.errors import ReadWarning
from robustxai.core.model.adapters import Adapter
from robustxai.core.model.specs import InputSpec
from robustxai.io._unstated import responses_of

_VALUES = 16


def settle_percentages(
    adapter: Adapter,
    table: pd.DataFrame,
    by_pandas: pd.DataFrame,
    specs: dict[str, InputSpec],
) -> pd.DataFrame:
    """The table, with each such column on the scale that the model shows to be its own."""
    for name in by_pandas.columns:
        if name not in table or not _is_percentage(by_pandas[name], fractions := table[name]):
            continue
        points = (fractions * 100).round(10)
        if (centre := specs[name].centre if name in specs else None) is not None:
            # Ten times a fraction is halfway to its points, on a logarithmic scale.
            takes_points = abs(centre) > 10 * fractions.abs().mean()
        elif (groups := _groups(adapter, table, name, points)) is None:
            continue
        elif min(groups) <= 1:
            takes_points = groups[1] > groups[0]
        else:
            _say(
                f"{name!r} is in percent, and the model does not show on which scale it takes "
                "that. It is sent 5% as 0.05. If it was fitted on 5, delete the file's % signs."
            )
            continue
        if takes_points:
            _say(f"The model takes {name!r} in percentage points, so it is sent 5% as 5.")
            table = table.assign(**{name: points})
    return table


def _is_percentage(by_pandas: pd.Series, cells: pd.Series) -> bool:
    if cells.dtype.kind != "f" or cells.isna().all():
        return False
    first = by_pandas.iloc[int(np.argmax(cells.notna()))]
    return isinstance(first, str) and first.strip().endswith("%")


def _groups(
    adapter: Adapter, table: pd.DataFrame, name: str, points: pd.Series
) -> tuple[int, int] | None:
    """In how many ways the model answers the fractions, and the points. A wrong scale is flat."""
    if (responses := responses_of(adapter, table)) is None:
        return None
    ranked = points.dropna().drop_duplicates().sort_values().index
    places = ranked[np.linspace(0, len(ranked) - 1, _VALUES).astype(int)]
    as_fractions, as_points = (responses.to(name, own[places]) for own in (table[name], points))
    return responses.n_groups(as_fractions), responses.n_groups(as_points)


def _say(message: str) -> None:
    warnings.warn(message, ReadWarning, stacklevel=2)
