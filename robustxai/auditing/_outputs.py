"""The outputs of a model or a log that are audited, with their thresholds and outcomes."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robustxai.auditing._output import AuditedOutput, AuditedRows
from robustxai.core.errors import InputError
from robustxai.core.model.adapters import Gives
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.decisions import favourable_by_name, logged_labels, logged_scores
from robustxai.core.model.replies import sum_to_one
from robustxai.core.text import spelling
from robustxai.core.types import FloatArray, IntArray, Table

_MAX_CLASSES, _MAX_CODES = 10, 100


def outputs_of_model(rows: AuditedRows, model: BlackBox, picked: Hashable) -> list[AuditedOutput]:
    """One for the output that was picked, or else for each label, target or class of many."""
    reply = rows.send(model.ask, rows.rows)
    # Two labels' probabilities can sum to 1 on the few rows that the model was first tried on.
    are_labels = picked is None and model.gives == "probability" and not sum_to_one(reply)
    is_each = model.output is None or are_labels
    return [
        AuditedOutput(
            **vars(rows),
            model=model,
            output=each,
            words=model.describe(fixed=each),
            reply=reply,
            answers=model.score(reply, each),
        )
        for each in _few(list(model.classes) if model.classes and is_each else [model.output])
    ]


def outputs_of_log(
    rows: AuditedRows, log: Any, picked: Hashable, X: Table, chosen: IntArray
) -> list[AuditedOutput]:
    """The same for the decisions on all of ``X``, of which the ``chosen`` are audited."""
    each = _few(logged_labels(log) if picked is None else [picked])
    return [
        AuditedOutput(
            **vars(rows), model=None, output=label, words=words, reply=None, answers=scores[chosen]
        )
        for scores, label, words in (logged_scores(log, X, output) for output in each)
    ]


def _few(outputs: list[Hashable]) -> list[Hashable]:
    if len(outputs) > _MAX_CLASSES:
        raise InputError(
            f"There are {len(outputs)} classes or targets, and at most {_MAX_CLASSES} are audited "
            "at a time. Pick one with output= (--output)."
        )
    return outputs


def with_decisions(
    audited: AuditedOutput, threshold: float | None, favourable: str | None, y: pd.Series | None
) -> AuditedOutput:
    """The output with its threshold, which is by default the model's own, and its outcomes."""
    if threshold is not None and audited.is_binary and not 0 < threshold <= 1:
        raise InputError(f"The outputs are 0 and 1, so a threshold of {threshold:g} divides none.")
    gives_probability = audited.model is not None and audited.model.gives == "probability"
    if threshold is not None and gives_probability and not 0 < threshold <= 1:
        raise InputError(
            f"The output is a probability, so a threshold of {threshold:g} divides none."
        )
    if threshold is None:
        threshold = _own_threshold(audited)
    favourable = favourable or favourable_by_name(audited.output)
    audited = replace(audited, threshold=threshold, favourable=favourable)
    if y is None:
        return audited
    if audited.decided is None:
        raise InputError(
            "Error rates are of decisions. Give the threshold= (--threshold) for them."
        )
    return replace(audited, outcomes=_outcomes(audited, y))


def _own_threshold(audited: AuditedOutput) -> float | None:
    model = audited.model
    if audited.is_among_many_classes:
        return None  # the likeliest class is the decision
    if model and model.gives == "score":
        return float(np.nextafter(0, 1))
    if not audited.is_probability or (model and model.adapter.gives == Gives.VALUE):
        return None
    own = model.threshold(audited.output) if model and not audited.is_binary else 0.5
    # At exactly 0.5 the libraries pick the first class.
    return float(np.nextafter(0.5, 1)) if own == 0.5 else own


def _outcomes(audited: AuditedOutput, y: pd.Series) -> FloatArray:
    """1 where the outcome is the audited class, 0 where it is another, and NaN where unknown."""
    labels, model = y.dropna().unique().tolist(), audited.model
    classes = model.classes if model and not model.has_several_targets else None
    spelt = {label: _spelling(label) for label in labels}
    known = {_spelling(label): label for label in classes or [audited.output]}
    are_known = [word in known for word in spelt.values()]
    if (classes and all(are_known)) or (model is None and any(are_known)):
        positive = [label for label in labels if known.get(spelt[label]) == audited.output]
    elif set(labels) <= {0, 1} and len(classes or ()) <= 2:
        positive = [0 if classes and audited.output == classes[0] else 1]
    else:
        raise InputError(
            f"The outcomes are like {labels[:3]}, and the {'model' if model else 'log'} does not "
            "say which of them it predicts. Give them as 1 for that one and 0 otherwise."
        )
    return np.where(y.isna(), np.nan, y.isin(positive))


def _spelling(label: Hashable) -> Hashable:
    return float(label) if isinstance(label, bool) else spelling(label)


def code_views(audited: AuditedOutput) -> list[AuditedOutput]:
    """If the outputs may be class codes, whose mean says little: one for each common code."""
    model = audited.model
    if (model and model.adapter.gives == Gives.VALUE) or (audited.answers % 1).any():
        return []
    codes, counts = np.unique(audited.answers, return_counts=True)
    if len(codes) < 3:
        return []
    return [
        replace(
            audited,
            code=code,
            words=f"whether the {audited.words.removeprefix('the ')} is {code:.0f}",
            answers=(audited.answers == code).astype(np.float64),
        )
        for code in np.sort(codes[np.argsort(-counts, kind="stable")[:_MAX_CODES]]).tolist()
    ]
