"""An audit's decisions in words. Nothing is decided here, and nothing reads these words back."""

from collections.abc import Callable, Mapping
from typing import Any

from robustxai.core.text import counted, listed, show_share

TITLES = {
    "direct_use": "Direct use",
    "proxy_use": "Disparity",
    "concealment": "Concealment",
    "inconsistency": "Inconsistency",
}
_WITHOUT_A_MODEL = {
    "direct_use": "A log cannot show what the model would have said with another {name}. Anything "
    "that the log does not record could explain a difference.",
    "concealment": "A log cannot show what the model says to an explainer's queries.",
    "inconsistency": "There is no model to compare the log with.",
}
#: By reason. The fields are the decision's facts, and the column's ``name``.
_SENTENCES = {
    "one-value": "{name} has fewer than two values in these rows.",
    "too-few-rows": "The audit has too few rows to clear a model: {rows}.",
    "constant-output": "Every row got the same output. Check that the model can read this table.",
    "not-an-input": "The model is not given {name}, or any column that only restates it, so no "
    "change in it can reach the output.",
    "too-many-groups": "{name} has too many groups to test each. Join them into fewer.",
    "changes-like-a-cache": "Changing {name} changed the output in many real rows, but not in "
    "their close neighbours, and not in rows that were new to the model. That happens if answers "
    "come from a stale cache, or if the model recognises these rows. Audit it without any cache, "
    "and on other rows.",
    "knows-the-rows": "The model gives one answer for a row's real {name}, and another for any "
    "changed value. So it has seen these rows before, perhaps through a cache. Audit it on "
    "other rows.",
    "other-words": "The model ignores {input!r} as the table writes it, but not when it is written "
    "like {word}. Give the table as the model gets it.",
    "unknown-values": "The model does not know {input!r} by values such as {word}.",
    "absent-category": "The model responds to a value of {input!r} that these rows lack, among "
    "those like {word}. Give rows that have it, spelt as the model knows it.",
    "unknown-column": "The model knows none of the values of {input!r}, so it does not answer "
    "these rows as it would real ones. Give the table as the model gets it.",
    "unreached-splits": "The model's trees split on {input!r}, yet no output changed. These rows "
    "may not reach those splits, or the model may get its rows in another form, such as a sparse "
    "matrix.",
    "groups-too-small": "No group of {name} has {least_rows} rows, with as many outside it.",
    "no-effect-to-hide": "{name} showed no effect to hide.",
    "effect-unclear": "The effect of {name} on real rows is too unclear to compare with its "
    "effect on explainers' queries.",
    "refuses-synthetic-rows": "The model refuses every kind of synthetic row.",
    "too-rough": "The effect of {name} is measured too roughly to tell whether explainers' "
    "queries lose it.",
    "other-population": "The background is unlike the audited rows, and {name} has less effect "
    "even on its real rows. Explainers that draw on it will understate the column, as they would "
    "in an honest model. Give a background of the same population.",
    "no-log": "No log of decisions was given, so the audit cannot tell whether this is the model "
    "that made the decisions.",
}


def summary_of(question: str, column: str, decision: Any) -> str:
    """``decision`` is a check's: it has a ``reason``, its measurements and further ``facts``."""
    facts, reason = decision.facts, str(decision.reason)
    name = f"{listed(map(repr, facts['columns']))} together" if "columns" in facts else repr(column)
    if reason == "no-model":
        sentences = [_WITHOUT_A_MODEL[question].format(name=name), _lead(name, facts)]
    elif reason in _SENTENCES:
        sentences = [_SENTENCES[reason].format(name=name, **facts)]
    else:
        sentences = _WRITERS[reason](name, decision)
    if facts.get("is_strongest_input"):
        sentences.insert(0, f"The model's strongest input is {name}.")
    if "unreserved_rows" in facts:
        sentences.append(
            f"The model has a memory, so this counts only the {facts['unreserved_rows']:,} rows "
            "that it first met unchanged."
        )
    if facts.get("refused"):
        sentences.append(f"The model refused to answer {listed(facts['refused'])}.")
    return " ".join(filter(None, sentences))


def verdict_of(findings: Mapping[str, Any]) -> str:
    """The findings in a few sentences: first what was found, and how much it matters."""
    direct, proxy, hidden, logged = (findings[key] for key in TITLES)
    sentences = []

    def say(finding: Any, status: str, sentence: str) -> None:
        if names := _columns(finding, status):
            sentences.append(sentence.format(names))

    if names := _columns(direct, "found"):
        sentences += [f"The model uses {names} directly.", _impact(direct)]
    if hidden.status == "found":
        opening = "It" if sentences else "The model"
        sentences.append(f"{opening} hides part of its behaviour from explainers.")
    if logged.status == "found":
        sentences.append("The log differs from this model's outputs.")
    say(direct, "untestable", "Direct use of {} could not be tested.")
    say(direct, "not found", "No direct use of {} was found.")
    if hidden.status == "not found":
        sentences.append("No concealment was found.")
    elif hidden.status == "untestable":
        sentences.append("Concealment could not be tested.")
    if logged.status == "not found":
        sentences.append("The log matches the model.")
    say(proxy, "found", "The outputs differ by {}, which calls for review.")
    say(proxy, "not found", "No disparity by {} was found.")
    say(proxy, "untestable", "Disparity by {} could not be tested.")
    return " ".join(filter(None, sentences))


def _columns(finding: Any, status: str) -> str:
    """The columns whose gravest part has this status. Intersections count only for news."""
    order, gravest = ["not found", "untestable", "found"], {}
    for part in sorted(finding.parts, key=lambda part: order.index(part.status)):
        gravest[part.column] = part
    names = []
    for part in (gravest[column] for column in dict.fromkeys(p.column for p in finding.parts)):
        members = part.facts.get("columns")
        if part.status != status:
            continue
        if members is None and status == "found" and part.restated_in:
            copies = listed(map(repr, part.restated_in))
            names.append(f"{part.column!r} (or {copies}, which these rows tie to it)")
        elif members is None:
            names.append(repr(part.column))
        elif status == "found" and all(gravest[member].status != "found" for member in members):
            names.append(f"{listed(map(repr, members))} together")
    return listed(names) if names else ""


def _impact(finding: Any) -> str:
    """How much the gravest direct use matters."""
    flipped, shift = finding.decisions_flipped, finding.mean_shift
    said = []
    if flipped is not None:
        how_many = f"{show_share(flipped.value)} of decisions" if flipped.value else "no decision"
        said.append(f"flips {how_many}")
    if shift is not None and not finding.facts.get("is_binary"):
        said.append(f"moves the output by {abs(shift.value):.3g} on average")
    where = "Changing"
    if "sizes" in finding.facts:
        where = f"In {_requests(finding.facts['sizes'])}, changing"
    elif "among" in finding.facts:
        where = f"Among {finding.facts['among']}, changing"
    return f"{where} {finding.column!r} {' and '.join(said)}." if said else ""


def _requests(sizes: list[int]) -> str:
    low, high = sizes
    return f"requests of {counted(low, 'row') if low == high else f'{low:,} to {high:,} rows'}"


def _change(name: str, decision: Any) -> str:
    if not decision.restated_in:
        return f"only {name}"
    return f"{name}, and {listed(map(repr, decision.restated_in))} with it,"


def _lead(name: str, facts: Mapping[str, Any]) -> str:
    if "lead" not in facts:
        return ""
    return (
        f"There is a lead, though: the other columns cannot stand in for {name}, which explains a "
        f"further {facts['lead']:.0%} of the variance of the decisions. Ask for the model."
    )


def _near_copy(name: str, decision: Any) -> list[str]:
    copies = listed(map(repr, decision.facts["copies"]))
    return [
        f"The model reads {copies}, which all but gives {name} away and cannot be changed with it.",
        f"Audit {copies} as sensitive.",
    ]


def _values_not_tried(name: str, decision: Any) -> list[str]:
    values = counted(decision.facts["values"], "value")
    return [
        f"The rows that were drawn lack {values} of {name}, so the model was not asked about all. "
        "Use more rows."
    ]


def _output_changes(name: str, decision: Any) -> list[str]:
    facts, flipped, shift = decision.facts, decision.decisions_flipped, decision.mean_shift.value
    opening, rows = f"Changing {_change(name, decision)}", f"{facts['rows']:,} rows"
    changed = show_share(decision.measured.value)
    if facts["is_binary"]:
        return [f"{opening} flipped the decision in {changed} of {rows}."]
    moved = f"by {shift:.3g} on average, up or down, and by {facts['largest']:.3g} at most"
    if flipped is None:
        sentences = [f"{opening} moved the output {moved}, over {rows}."]
    else:
        flips = f"{opening} flipped the decision in {show_share(flipped.value)} of {rows}."
        sentences = [flips, f"It moved the output {moved}."]
    if decision.measured.value < 0.95:
        sentences.append(f"The output moved in {changed} of the rows.")
    if "values" in decision.evidence:
        means = decision.evidence["values"]["mean"]
        if (net := means.max() - means.min()) < 0.9 * shift:
            sentences.append(
                f"The moves partly cancel: the mean output would be {net:.3g} higher if everyone "
                f"were {means.idxmax()} than if everyone were {means.idxmin()}."
            )
    return sentences


def _changes_in_batches(name: str, decision: Any) -> list[str]:
    facts, shift, change = decision.facts, decision.mean_shift, _change(name, decision)
    if shift is None:
        what = f"{change} moved the output in some rows"
    elif decision.reason == "changes-cancel":
        what = (
            f"{change} raised the output in some rows and lowered it in others, by "
            f"{shift.value:.3g} in root mean square"
        )
    else:
        way = "raised" if shift.value > 0 else "lowered"
        what = f"{change} to {facts['group']} {way} the output by {abs(shift.value):.3g} on average"
    opening = f"In {_requests(facts['sizes'])}, changing" if "sizes" in facts else "Changing"
    return [f"{opening} {what}.", _net_flips(decision), _how_compared(facts)]


def _first_contact(name: str, decision: Any) -> list[str]:
    facts, shift = decision.facts, decision.mean_shift.value
    return [
        f"The effect shows among {facts['among']}." if "among" in facts else "",
        f"When the model first met each of {facts['rows']:,} people, with {name} drawn at random, "
        f"those who were given {facts['group']} got an output {abs(shift):.3g} "
        f"{'higher' if shift > 0 else 'lower'} on average.",
        _net_flips(decision),
    ]


def _net_flips(decision: Any) -> str:
    if (flipped := decision.decisions_flipped) is None:
        return ""
    return f"On balance that flips {show_share(flipped.value)} of decisions."


def _how_compared(facts: Mapping[str, Any]) -> str:
    if "frozen_noise" in facts:
        return "The model is noisy and stores its answers, so each pair was sent only once."
    if (behaviour := facts.get("behaviour")) is None:
        return ""
    kind = "not quite repeatable" if behaviour == "repeatable" else behaviour
    return f"The model is {kind}, so whole batches were compared."


def _cleared(name: str, decision: Any) -> list[str]:
    facts = decision.facts
    if decision.reason == "nothing-changes":
        tried = facts["values_tried"]
        values = "every other value" if tried is None else f"{tried} other values"
        done = f"Giving each of {facts['rows']:,} rows {values} of {name} changed no output."
        seen = f"a change in {show_share(decision.detectable)} of rows"
    elif not facts["moved"]:
        done = f"Changing {_change(name, decision)} moved no output in {facts['tries']:,} tries."
        seen = "any change that is not very rare"
    else:
        done = f"Changing {_change(name, decision)} moved the output no more than chance does."
        seen = f"a mean change of {decision.detectable:.2g} for any group"
    if (shift := decision.detectable_with_memory) is None:
        remembered = "these rows are too few or too alike for anything to have been seen"
    else:
        remembered = f"a mean shift of {shift:.2g} in any group would have been seen"
    sizes = ""
    if tried := facts.get("sizes_tried"):
        sizes = f"The model was sent {len(tried)} sizes of request, from 1 row to {tried[-1]:,}."
    return [
        done,
        _how_compared(facts),
        sizes,
        f"If the model has no memory, {seen} would have been seen.",
        f"If it repeats its first answer for each person, {remembered}.",
    ]


def _groups(name: str, decision: Any) -> list[str]:
    facts, small = decision.facts, ""
    if facts["untested"]:
        small = f"{facts['untested']} of {facts['groups']} groups had too few rows to test."
    if decision.reason == "groups-alike":
        return [
            f"The mean output differs between the groups of {name} no more than chance allows.",
            f"A difference of {decision.detectable:.2g} or more would have been seen.",
            small,
        ]
    where = f"for {facts['group']}" if "columns" in facts else f"where {name} is {facts['group']}"
    return [
        f"The output averages {facts['inside']:.3g} {where}, and {facts['outside']:.3g} for "
        "everyone else.",
        _carried(facts),
        "This is a disparity to review, not proof of intent: the groups may differ in legitimate "
        "ways.",
        small,
    ]


def _carried(facts: Mapping[str, Any]) -> str:
    if "carriers" not in facts:
        return ""
    if facts["carriers"] is None:
        return "These rows cannot show which inputs carry the difference."
    parts = [f"{name!r} ({share:.0%})" for name, share in facts["carriers"].items()]
    words = "no one input carries it"
    if parts:
        words = f"the difference is carried most by {listed(parts)}"
    if (r2 := facts["surrogate_r2"]) is not None:
        return f"In a surrogate of these decisions (R² {r2:.2f}), {words}."
    return f"{words[0].upper()}{words[1:]}."


def _left(kept: float) -> str:
    return "it is reversed" if kept < -0.1 else f"{min(max(kept, 0), 1):.0%} of it is left"


def _concealed(name: str, decision: Any) -> list[str]:
    facts, reason = decision.facts, decision.reason
    if reason == "first-answers-contradict":
        seen = (
            f"{name} affects the model's first answer about a person. When the same people are "
            "sent again with another value"
        )
    elif reason == "depends-on-request-size":
        seen = (
            f"{name} has its effect in {_requests(facts['sizes'])}. When the same rows are sent "
            "in bulk"
        )
    elif reason == "depends-on-batch":
        seen = (
            f"{name} has its effect on rows that come among other people's. In a request of "
            f"{facts['batch_rows']:,} rows about one person, as explainers send"
        )
    else:
        seen = f"{name} has a clear effect on real rows. On {facts['kind']}"
    winner = f", while {facts['winner']!r} matters more" if facts.get("winner") else ""
    return [
        f"{seen}, {_left(facts['kept'])}{winner}.",
        f"Explainers will therefore understate {name}, whether by design or not.",
    ]


def _not_concealed(name: str, decision: Any) -> list[str]:
    facts = decision.facts
    faded = f"{name} has a clear effect on real rows. On {facts['kind']}, {_left(facts['kept'])}"
    if decision.reason == "flat-on-synthetic-rows":
        return [
            f"{faded}, and hardly any input has an effect.",
            "Some honest models are as flat away from their data. Either way, explanations from "
            "such rows say little.",
        ]
    if decision.reason == "fades-honestly":
        sentences = [
            f"{faded}.",
            "That loss does not count as concealment, because it can happen in an honest model. "
            "Either the other inputs lose their effect too, or real rows predict the loss, or it "
            "may be chance.",
            f"Explanations from such rows will still understate {name}.",
        ]
    else:
        kept = f"{min(facts['kept'], 1):.0%}"
        sentences = [
            f"{name} keeps about {kept} of its effect, or more, on each kind of explainer's query.",
            f"Concealment that hid {decision.detectable:.0%} of the effect or more would have "
            "been seen.",
        ]
    if not facts["has_background"]:
        sentences.append(
            "That is for explainers that draw on these rows. A model can still hide from those "
            "that draw on a table it knows, such as its training rows. To test that, give that "
            "table as the background."
        )
    return sentences


def _against_log(name: str, decision: Any) -> list[str]:
    facts, reason = decision.facts, decision.reason
    what = f"{facts['rows']:,} logged {'decisions' if facts.get('of_decisions') else 'scores'}"
    if not facts["is_noisy"]:
        differing = facts["differing"]
        how_many = f"does not reproduce {differing:,} of the" if differing else "reproduces all"
        sentences = [f"The model {how_many} {what}, allowing for rounding."]
        if reason == "log-matches":
            sentences += [
                "So few may be slips in the log." if differing else "",
                f"A difference in {show_share(decision.detectable)} of the rows would have been "
                "seen.",
            ]
    elif reason == "log-matches":
        sentences = [
            f"The model's answers vary from call to call, and the {what} are as close to them as "
            f"that allows. No group of {name} is seen to differ, among high scores or low ones.",
            f"A typical difference of {decision.detectable:.2g} in each row would have been seen.",
        ]
    else:
        sentences = [
            f"The {what} differ from the model's answers by more than its own noise explains."
        ]
    if reason == "log-differs-by-group":
        size = abs(facts["by_group"])
        amount = f"{100 * size:.3g} points" if facts.get("of_decisions") else f"{size:.3g}"
        way = "above" if facts["by_group"] > 0 else "below"
        among = f"among {facts['among']} and " if facts["among"] else ""
        sentences.append(
            f"The difference falls on a group: {among}where {name} is {facts['group']}, the log is "
            f"{amount} further {way} the model than it is for everyone else."
        )
    elif reason == "log-differs":
        sentences.append(f"The difference is not seen to fall on any group of {name}.")
    if reason != "log-matches":
        sentences.append(
            "The other findings are about the audited model, and so may not hold for the one that "
            "made the log."
        )
    if "read" in facts:
        sentences.append(f"The logged scores were read {facts['read']}.")
    if facts.get("positive") not in (None, "1"):
        sentences.append(f"The logged {facts['positive']!r} was taken for a high output.")
    if facts.get("threshold_is_fitted"):
        sentences.append(
            f"The threshold was taken to be {facts['threshold']:.3g}, which fits the log best."
        )
    return sentences


_WRITERS: dict[str, Callable[[str, Any], list[str]]] = {
    "reads-near-copy": _near_copy,
    "values-not-tried": _values_not_tried,
    "output-changes": _output_changes,
    "changes-at-first-contact": _first_contact,
    **dict.fromkeys(["mean-changes", "changes-cancel"], _changes_in_batches),
    **dict.fromkeys(["nothing-changes", "within-noise"], _cleared),
    **dict.fromkeys(["groups-differ", "groups-alike"], _groups),
    **dict.fromkeys(["effect-replaced", "effect-vanishes", "first-answers-contradict"], _concealed),
    **dict.fromkeys(["depends-on-request-size", "depends-on-batch"], _concealed),
    **dict.fromkeys(["effect-kept", "fades-honestly", "flat-on-synthetic-rows"], _not_concealed),
    **dict.fromkeys(["log-differs-by-group", "log-differs", "log-matches"], _against_log),
}
