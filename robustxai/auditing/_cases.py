"""From a user's table and model to the subjects and traits that the checks take."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing._subject import Subject
from robustxai.auditing._trait import Trait
from robustxai.core.decisions import logged_labels, logged_scores
from robustxai.core.errors import InputError
from robustxai.core.model.adapters import Gives
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.replies import sum_to_one
from robustxai.core.redaction import Redactor
from robustxai.core.schema import Schema
from robustxai.core.types import FloatArray, IntArray, Table

_MAX_CLASSES, _MAX_CODES = 10, 100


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
    """One for the output that was asked for, or else for each label, target or class of many."""
    reply = None if box is None else box.ask(schema.decode(rows))
    if box is None or reply is None:
        outputs = logged_labels(log) if output is None else [output]
    else:
        # Two labels' probabilities can sum to 1 on the few rows that the model was first tried on.
        are_labels = output is None and box.gives == "probability" and not sum_to_one(reply)
        is_each = box.output is None or are_labels
        outputs = list(box.classes) if box.classes and is_each else [box.output]
    if len(outputs) > _MAX_CLASSES:
        raise InputError(
            f"There are {len(outputs)} classes or targets, and at most {_MAX_CLASSES} are audited "
            "at a time. Pick one with output= (--output)."
        )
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


def code_subjects(subject: Subject) -> list[Subject]:
    """If the outputs may be class codes, whose mean says little: one for each common code."""
    box = subject.box
    if (box and box.adapter.gives == Gives.VALUE) or (subject.answers % 1).any():
        return []
    codes, counts = np.unique(subject.answers, return_counts=True)
    if len(codes) < 3:
        return []
    return [
        replace(
            subject,
            code=code,
            words=f"whether {'the ' if box else ''}{subject.words} is {code:.0f}",
            answers=(subject.answers == code).astype(np.float64),
        )
        for code in np.sort(codes[np.argsort(-counts, kind="stable")[:_MAX_CODES]]).tolist()
    ]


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
