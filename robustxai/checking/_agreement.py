"""Whether attributions agree with the evidence, over all the features."""

from dataclasses import replace

import numpy as np

from robustxai.checking._case import LEAST_ROWS, Case
from robustxai.checking._comparison import agreement, retained
from robustxai.checking._conditioning import linear_values, sampled_values
from robustxai.checking._evidence import Evidence
from robustxai.checking._readings import SHAPLEY, Reading, centred
from robustxai.checking._sums import EQUAL
from robustxai.checking.answer import CONSISTENT, CONTRADICTED, UNTESTABLE, Answer
from robustxai.core.types import FloatArray
from robustxai.explainers.surrogate.reading import READ
from robustxai.generators.mice import MAX_FEATURES

#: Honest methods agree with the evidence by more than the first. Without sums that tie them to this
#: model, it takes the second to confirm them. The interval must also be above the third.
_LEAST_AGREEMENT, _CLOSE_AGREEMENT, _HALF = 0.7, 0.85, 0.5
#: The evidence must account for this share of the variance of the outputs.
_LEAST_R2 = 0.3
#: Values are taken for conditional ones if they agree with those by this, and better by this, and
#: give each sensitive feature this share of what those do, with a slope on them of a half or more.
_LEAST_LIKENESS, _CLEARLY_CLOSER, _NEARLY = 0.4, 0.05, 0.8
_ROWS_TO_CONDITION = 30
#: A feature with this share of all the evidence is missed if its slope is surely under the second.
_MAJOR, _MISSED = 0.1, 0.2


def lacking(case: Case, evidence: Evidence | None) -> Answer | None:
    """Why nothing can be compared, if that is so."""
    if len(case.compared) < LEAST_ROWS:
        return Answer(UNTESTABLE, "too-few-rows", facts={"rows": len(case.compared)})
    if not np.ptp(case.outputs.usual):
        return Answer(UNTESTABLE, "constant-output")
    if evidence is None:
        return Answer(UNTESTABLE, "small-table")
    if evidence.r2 < _LEAST_R2 and not evidence.has_edits:
        return Answer(UNTESTABLE, "poor-fit", facts={"r2": evidence.r2})
    return None


def overall(case: Case, readings: list[Reading], evidence: Evidence) -> Answer:
    """Whether they agree with the evidence. Real rows alone do not settle each feature's part."""
    each = (agreement(own, case.alpha, by_feature=evidence.has_edits) for own in readings)
    found = max(each, key=lambda effect: effect.high)
    is_reversed, evidence = readings[0].is_reversed, readings[0].evidence
    facts = {"source": evidence.source, "r2": evidence.r2, "is_reversed": is_reversed}
    # The exact values agree with a poor copy's only as well as the model does with the copy.
    if evidence.r2 >= _LEAST_R2 and found.high < _LEAST_AGREEMENT * np.sqrt(evidence.r2):
        return Answer(CONTRADICTED, "disagrees", found, facts)
    enough = _LEAST_AGREEMENT if case.adding_up else _CLOSE_AGREEMENT
    if found.value >= enough and found.low >= _HALF:
        if is_reversed and not case.has_an_opposite:
            # A scorecard's points fall as the log-odds of default rise.
            is_rescaled = case.adding_up and case.adding_up.relation != EQUAL
            status = UNTESTABLE if is_rescaled else CONTRADICTED
            return Answer(status, "signs-reversed", found, facts)
        if (j := _missed_feature(case, readings)) is not None:
            # LIME's weights are too loosely tied to the model to be contradicted by one feature.
            status = CONTRADICTED if case.adding_up else UNTESTABLE
            facts["missed"] = evidence.schema.names[j]
            return Answer(status, "misses-a-feature", found, facts)
        return Answer(CONSISTENT, "agrees", found, facts)
    return Answer(UNTESTABLE, "agrees-in-part", found, facts)


def _missed_feature(case: Case, readings: list[Reading]) -> int | None:
    """A major feature whose effect no reading follows. The sensitive ones have their own test."""
    evidence, sizes = readings[0].evidence, np.abs(centred(readings[0].expected)).mean(axis=0)
    major = np.flatnonzero(sizes >= _MAJOR * sizes.sum()).tolist() if evidence.has_edits else []
    for j in major:
        if j in case.sensitive or evidence.statuses[j] != READ:
            continue
        each = [retained(reading, j, case.alpha / len(major)) for reading in readings]
        if all(own.is_contrast and own.slope.high < _MISSED for own in each):
            return j
    return None


def seem_conditional(case: Case, reading: Reading) -> bool:
    """Whether they add up, and are more like conditional Shapley values than like the evidence."""
    if reading.kind != SHAPLEY or not case.adding_up:
        return False
    rows = case.rows[case.compared]
    conditional, linear = linear_values(reading.evidence, rows)
    approximations = conditional, conditional + reading.expected - linear
    if any(_are_closer(case, reading, expected) for expected in approximations):
        return True
    # Those fail for a model that is far from linear, if conditioning changes its values much.
    is_close = agreement(reading, case.alpha, by_feature=True).value >= _CLOSE_AGREEMENT
    if is_close or rows.shape[1] > MAX_FEATURES:
        return False
    sampled = sampled_values(reading.evidence, rows[:_ROWS_TO_CONDITION])
    return _are_closer(case, reading.head(_ROWS_TO_CONDITION), sampled)


def _are_closer(case: Case, reading: Reading, conditional: FloatArray) -> bool:
    other = replace(reading, expected=conditional)
    own, likeness = (agreement(r, case.alpha, by_feature=True).value for r in (reading, other))
    kept = [retained(other, j, case.alpha) for j in case.sensitive]
    has_its_due = all(each.size.value >= _NEARLY and each.slope.value >= _HALF for each in kept)
    return has_its_due and likeness >= max(_LEAST_LIKENESS, own + _CLEARLY_CLOSER)
