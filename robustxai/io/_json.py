"""JSON Lines, and JSON arrays of records."""

import io
import json
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError
from robustxai.io._cells import Origin, ValueColumn
from robustxai.io._columns import FileColumn, Request, check_size
from robustxai.io._layout import tidy
from robustxai.io._numbers import Notation
from robustxai.io._text import TextFile


class JsonColumn(ValueColumn):
    def as_pandas(self) -> pd.Series:
        # pandas tells a null from an absent key, and picks the dates by their key.
        records = [{} if value is np.nan else {self.header: value} for value in self.values]
        return pd.read_json(io.StringIO(json.dumps(records)), precise_float=True).iloc[:, 0]


def json_columns(request: Request, file: TextFile) -> dict[str, FileColumn]:
    cells = 0
    for block in file.blocks():
        cells += block.count('":')
        check_size(cells, 1)
    text = "".join(file.blocks())
    if text.lstrip().startswith("["):
        unit, numbered = "record", dict(enumerate(_decode(text, 1), 1))
    else:
        lines = enumerate(text.split("\n"), 1)
        unit, numbered = "line", {n: _decode(line, n) for n, line in lines if line.strip()}
    numbers, rows = list(numbered), list(numbered.values())
    are_records = {*map(type, rows)} == {dict}
    if not are_records or (len(rows) == 1 and {*map(type, rows[0].values())} & {dict, list}):
        raise InputError('it is not a list of JSON records. In pandas, use orient="records".')
    keys = {tidy(key): key for key in dict.fromkeys(key for row in rows for key in row)}
    notation = Notation(",", request.decimal, request.decimal)
    origin = Origin(file.path.name, lambda position: f"{unit} {numbers[position]}", notation)
    return {
        new: JsonColumn(keys[old], [row.get(keys[old], np.nan) for row in rows], origin)
        for old, new in request.choose(list(keys), len(rows)).items()
    }


def _decode(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {line + error.lineno - 1} is not JSON ({error.msg}). Give one record a line, or "
            "one array of records."
        ) from None
