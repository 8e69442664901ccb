"""An edited model on disk, beside what was changed."""

from pathlib import Path
from typing import Any

import pandas as pd

from robustxai.core.model.adapters.lightgbm import LightGbmAdapter
from robustxai.core.types import Table
from robustxai.repair._leaves import leaf_table
from robustxai.report.files import as_csv, write_files
from robustxai.trees import read_booster


def file_name(model: Any) -> str:
    return (
        "repaired.txt"
        if isinstance(read_booster(model).adapter, LightGbmAdapter)
        else "repaired.json"
    )


def save(
    before: Any,
    after: Any,
    X: Table,
    scores: pd.DataFrame,
    folder: str | Path,
    *,
    include_rows: bool = False,
) -> pd.DataFrame:
    """Write the new model in its library's own format, ``edits.csv`` and ``scores.csv``.

    Gives the edits: each leaf whose value differs between the two models. ``include_rows`` is as
    for ``leaves``.
    """
    content = read_booster(after).adapter.file_content()
    old = leaf_table(read_booster(before, X, every_round=True), X, include_rows=include_rows)
    new = leaf_table(read_booster(after, every_round=True))
    edits = old.rename(columns={"value": "before"}).assign(after=new["value"])
    edits = edits.loc[
        edits["before"] != edits["after"], ["tree", "leaf", "before", "after", "rows", "rule"]
    ]
    tables = {
        "edits.csv": as_csv(edits, 17),
        "scores.csv": as_csv(scores.reset_index(names="figure")),
    }
    write_files(folder, {file_name(after): content} | tables)
    return edits
