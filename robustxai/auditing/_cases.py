"""From a user's table and model to the subjects and traits that the checks take."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing._subject import Subject
from robustxai.auditing._trait import Trait
from robustxai.core.blackbox import BlackBox
from robustxai.core.decisions import logged_labels, logged_scores
from robustxai.core.errors import InputError
from robustxai.core.redaction import Redactor
from robustxai.core.schema import Schema
from robustxai.core.types import FloatArray, IntArray, Table

_MAX_CLASSES = 10


def subjects_of(
    box: BlackBox | None,
    log: Any,
    output: Hashable,
    X: Table,
    chosen: IntArray,
    schema: Schema,
    rows: FloatArray,
    background: FloatArray | None,
    background_index: pd.Index,
    seed: int,
    redactor: Redactor,
) -> list[Subject]:
    """One for the output that was asked for or, among more than two classes, one for each."""
    if box is None:
        outputs = logged_labels(log) if output is None else [output]
    else:
        outputs = list(box.classes) if box.classes and box.output is None else [box.output]
    if len(outputs) > _MAX_CLASSES:
        raise InputError(f"There are {len(outputs)} classes. Pick the one to audit as the output.")
    reply = None if box is None else box.ask(schema.decode(rows))
    subjects, names = [], (redactor.row_names[chosen], background_index)
    for each in outputs:
        if box is None or reply is None:
            scores, each, words = logged_scores(log, X, each)
            answers = scores[chosen]
        else:
            answers, words = box.score(reply, each), box.describe(fixed=each)
        subjects.append(
            Subject(box, each, words, schema, rows, background, *names, answers, seed, redactor)
        )
    return subjects


def traits_of(
    sensitive: dict[str, pd.Series],
    chosen: IntArray,
    subject: Subject,
    categorical: Sequence[Hashable],
) -> list[Trait]:
    schema, traits = subject.schema, []
    for name, values in sensitive.items():
        own = values.iloc[chosen]
        if name in schema.names:
            j = schema.names.index(name)
            feature, codes = schema.features[j], subject.rows[:, j]
            hidden = subject.redactor.hides(feature)
        else:
            alone = Schema(own.to_frame(name), categorical=[name] * (name in categorical))
            feature, codes = alone.features[0], alone.encode(own.to_frame(name))[:, 0]
            hidden = Redactor(values.to_frame(name), subject.redactor.include_rows).hides(feature)
        unseen = values.nunique(dropna=False) - own.nunique(dropna=False)
        trait = Trait.among(feature, codes, schema, subject.rows)
        traits.append(replace(trait, unseen=unseen, row_names=subject.index if hidden else None))
    return traits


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
