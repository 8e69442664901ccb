"""The three checks on each output and sensitive column, and what keeps them from clearing."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from robustxai.auditing import concealment, direct_use, proxy_use
from robustxai.auditing._cases import code_subjects
from robustxai.auditing._forms import heeded_form, through
from robustxai.auditing._insides import doubt
from robustxai.auditing._stand_in import StandIn
from robustxai.auditing._subject import STEADY, Subject
from robustxai.auditing._trait import Trait
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Finding
from robustxai.core.decisions import FEW_CODES
from robustxai.core.model.forms import Form
from robustxai.core.text import counted

_MIN_ROWS = 30


@dataclass(frozen=True)
class Checked:
    """The findings on one output: one for each sensitive column, in each list."""

    subject: Subject
    direct_use: list[Finding]
    concealment: list[Finding]
    proxy_use: list[Finding]
    stand_in: StandIn


def check_all(
    subjects: list[Subject], traits: list[Trait], alpha: float, thorough: bool
) -> tuple[list[Checked], dict[Hashable, Form]]:
    """The findings on each output, and the columns that had to be sent in another form.

    ``alpha`` is for one output and one column. Unless ``thorough``, no surrogate is fitted.
    """
    direct = [[_direct_use(subject, trait, alpha) for trait in traits] for subject in subjects]
    forms = {}
    for k, trait in enumerate(traits):
        if (box := subjects[0].box) is None or any(own[k].status == FOUND for own in direct):
            continue
        if trait.varies and (heeded := heeded_form(subjects, trait, alpha)):
            forms[heeded[0]], subjects = heeded[1], through(box.with_form(*heeded), subjects)
            direct = [
                [_direct_use(subject, each, alpha) for each in traits] for subject in subjects
            ]
    for k, trait in enumerate(traits):
        if all(own[k].status != FOUND for own in direct):  # or the model evidently reads it
            for subject, own in zip(subjects, direct, strict=True):
                own[k] = _unless_in_doubt(subject, trait, own[k])
    pairs = zip(subjects, direct, strict=True)
    return [_check(subject, traits, own, alpha, thorough) for subject, own in pairs], forms


def _check(
    subject: Subject, traits: list[Trait], direct: list[Finding], alpha: float, thorough: bool
) -> Checked:
    pairs = list(zip(traits, direct, strict=True))
    hidden = [
        _guarded(subject, trait, concealment.check, own.status, alpha / 2) for trait, own in pairs
    ]
    if subject.box and len(subject.rows) >= _MIN_ROWS:
        strongest = concealment.check_strongest(subject, traits, alpha / 2)
        hidden += [] if strongest is None else [strongest]
    unread = [j for trait, own in pairs if own.status == NOT_FOUND for j in trait.inputs]
    stand_in, concealed = StandIn(subject, unread), any(own.status == FOUND for own in hidden)

    def disparity(each: Subject, trait: Trait, level: float, explained: bool) -> Finding:
        surrogate = stand_in if each is subject else StandIn(each, unread)
        carriers = surrogate if thorough and explained else None
        return _guarded(each, trait, proxy_use.check, level, carriers, concealed)

    proxy = [own for trait in traits for own in _disparities(subject, trait, alpha, disparity)]
    if subject.box is None and thorough:
        direct = [_with_lead(own, trait, stand_in, alpha) for trait, own in pairs]
    return Checked(subject, direct, hidden, proxy, stand_in)


def _direct_use(subject: Subject, trait: Trait, alpha: float) -> Finding:
    """In a repeatable model any change shows. In others, changes among class codes can cancel."""
    is_repeatable = subject.box is None or subject.behaviour == STEADY
    codes = [] if is_repeatable else code_subjects(subject)
    if not 0 < len(codes) <= FEW_CODES:
        return _guarded(subject, trait, direct_use.check, alpha)
    mean = _guarded(subject, trait, direct_use.check, alpha / 2)
    if mean.status == FOUND:
        return mean
    each = (_guarded(code, trait, direct_use.check, alpha / 2 / len(codes)) for code in codes)
    return next((finding for finding in each if finding.status == FOUND), mean)


def _disparities(
    subject: Subject,
    trait: Trait,
    alpha: float,
    check: Callable[[Subject, Trait, float, bool], Finding],
) -> list[Finding]:
    """In the mean and, if the outputs may be class codes, in the code whose share differs most."""
    if not (codes := code_subjects(subject)):
        return [check(subject, trait, alpha, True)]
    mean, level = check(subject, trait, alpha / 2, True), alpha / 2 / len(codes)
    gravest = Finding.gravest([check(code, trait, level, False) for code in codes])
    if len(codes) > FEW_CODES and (mean.status == FOUND or gravest.status != FOUND):
        return [mean]
    code = next(code for code in codes if code.words == gravest.output)
    return [mean, check(code, trait, level, True)]


def _guarded(
    subject: Subject, trait: Trait, check: Callable[..., Finding], *arguments: object
) -> Finding:
    """The check's finding, unless these rows could not have shown anything."""
    if not trait.varies:
        return _untestable(
            subject, trait, f"{trait.name!r} has fewer than two values in these rows."
        )
    if (finding := check(subject, trait, *arguments)).status != NOT_FOUND:
        return finding
    if len(subject.rows) < _MIN_ROWS:
        reason = f"The audit has {counted(len(subject.rows), 'row')}, too few to clear a model."
        return _untestable(subject, trait, reason)
    if not np.ptp(subject.answers):
        reason = "Every row got the same output. Check that the model can read this table."
        return _untestable(subject, trait, reason)
    return finding


def _unless_in_doubt(subject: Subject, trait: Trait, direct: Finding) -> Finding:
    """Direct use is not cleared if the model may only have failed to read the column."""
    if direct.status != NOT_FOUND:
        return direct
    if trait.inputs and trait.unseen and not trait.binned:
        reason = (
            f"The rows that were drawn lack {counted(trait.unseen, 'value')} of {trait.name!r}, so "
            "the model was not asked about all. Use more rows."
        )
    else:
        reason = doubt(subject, trait)
    return _untestable(subject, trait, reason) if reason else direct


def _untestable(subject: Subject, trait: Trait, reason: str) -> Finding:
    return Finding(status=UNTESTABLE, summary=reason, column=trait.name, output=subject.words)


def _with_lead(finding: Finding, trait: Trait, stand_in: StandIn, alpha: float) -> Finding:
    """What a log does say about direct use."""
    if trait.name not in trait.input_names or not trait.varies:
        return finding
    loss = stand_in.loss_without(trait.inputs[trait.input_names.index(trait.name)], alpha)
    if loss is None:
        return finding
    lead = (
        f" There is a lead, though: the other columns cannot stand in for {trait.name!r}, which "
        f"explains a further {loss:.0%} of the variance of the decisions. Ask for the model."
    )
    return replace(finding, summary=finding.summary + lead)
