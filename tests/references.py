"""What a reader who has the table does with a result: look its rows and references up."""

import re

import pandas as pd


def row_of(table, label, cells, background=None):
    row = table.loc[label].astype(object)
    for name, cell in cells.items():
        if named := re.fullmatch(r"as in (background )?row (\d+)", str(cell)):
            row[name] = (background if named[1] else table).loc[int(named[2]), name]
        elif named := re.fullmatch(r"(\S+) (above|below) row (\d+)'s", str(cell)):
            step = float(named[1]) if named[2] == "above" else -float(named[1])
            row[name] = table.loc[int(named[3]), name] + step
        elif str(cell) != "(unchanged)":
            row[name] = cell
    return row


def rebuilt(shown, table, start="(row)"):
    """A probe's rows, whole."""
    cells = shown[[name for name in shown if name in table]].to_dict("records")
    rows = [row_of(table, *each) for each in zip(shown[start], cells, strict=True)]
    return pd.DataFrame(rows).reset_index(drop=True).infer_objects()
