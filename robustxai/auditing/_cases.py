"""From a user's table and model to the subjects and traits that the checks take."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing._subject import Subject
from robustxai.auditing._trait import Trait
from robustxai.core._polars import is_polars
from robustxai.core.blackbox import BlackBox
from robustxai.core.decisions import logged_labels, logged_scores
from robustxai.core.errors import InputError
from robustxai.core.schema import Groups, Schema
from robustxai.core.tables import check_aligned, find_column, untensored
from robustxai.core.types import FloatArray, IntArray, Table

_MAX_CLASSES = 10


def column_of(wanted: Any, X: Table) -> Hashable:
    """The column of this name, in any letter case, or an array's of this position."""
    return find_column(wanted, pd.DataFrame(X).columns, "the table")


def subjects_of(
    box: BlackBox | None,
    log: Any,
    output: Hashable,
    X: Table,
    chosen: IntArray,
    schema: Schema,
    rows: FloatArray,
    background: FloatArray | None,
    seed: int,
) -> list[Subject]:
    """One for the output that was asked for or, among more than two classes, one for each."""
    if box is None:
        outputs = logged_labels(log) if output is None else [output]
    else:
        outputs = list(box.classes) if box.classes and box.output is None else [box.output]
    if len(outputs) > _MAX_CLASSES:
        raise InputError(f"There are {len(outputs)} classes. Pick the one to audit as the output.")
    reply = None if box is None else box.ask(schema.decode(rows))
    subjects = []
    for each in outputs:
        if box is None or reply is None:
            scores, each, words = logged_scores(log, X, each)
            answers = scores[chosen]
        else:
            answers, words = box.score(reply, each), box.describe(fixed=each)
        index = pd.DataFrame(X).index[chosen]
        subjects.append(Subject(box, each, words, schema, rows, background, index, answers, seed))
    return subjects


def traits_of(
    sensitive: Any,
    X: Table,
    chosen: IntArray,
    subject: Subject,
    categorical: Sequence[Hashable],
    groups: Groups | None,
) -> list[Trait]:
    """``sensitive`` names a column or a group, or is a Series of values, or is a list of those."""
    frame, schema, traits = pd.DataFrame(X), subject.schema, {}
    for given in sensitive if isinstance(sensitive, list | tuple) else [sensitive]:
        given = given.to_pandas() if is_polars(given) else untensored(given)
        if isinstance(given, pd.Series | np.ndarray):
            check_aligned(given, X, "sensitive value")
            name = str(getattr(given, "name", None) or "sensitive")
            values = pd.Series(given).set_axis(frame.index)
            if name in schema.names and not values.equals(frame.get(name)):
                raise InputError(f"The table has another column named {name!r}. Rename one.")
        elif isinstance(given, str) and given in (groups or ()):
            name = given
        else:
            column = column_of(given, X)
            name = str(column) if isinstance(X, pd.DataFrame) else f"x{column}"
            values = frame[column]
            for group in (g for g, members in (groups or {}).items() if column in members):
                raise InputError(f"{column!r} is part of {group!r}. Name that as sensitive.")
        if name in schema.names:
            j = schema.names.index(name)
            feature, codes = schema.features[j], subject.rows[:, j]
        else:
            own = values.iloc[chosen].to_frame(name)
            alone = Schema(own, categorical=[name] * (name in categorical))
            feature, codes = alone.features[0], alone.encode(own)[:, 0]
        traits[name] = Trait.among(feature, codes, schema, subject.rows)
    if not traits:
        raise InputError("Name at least one sensitive column.")
    return list(traits.values())


def data_hash(table: pd.DataFrame) -> str:
    """SHA-256 of the values in their order, whatever their dtypes or the file that held them."""
    digest = hashlib.sha256()
    for name, column in sorted(table.items(), key=lambda item: str(item[0]).casefold()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object).infer_objects()
        if column.dtype.kind in "iufb":
            cells = column.to_numpy("<f8", na_value=np.nan) + 0.0
            content = np.where(np.isnan(cells), np.inf, cells).tobytes()
        else:
            content = "\0".join(column.astype(str).where(column.notna(), "")).encode()
        digest.update(hashlib.sha256(str(name).casefold().encode() + b"\0" + content).digest())
    return digest.hexdigest()
