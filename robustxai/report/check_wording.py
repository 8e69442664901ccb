"""A check of attributions, in words."""

from typing import Any

import pandas as pd

from robustxai.core.text import counted, listed, show_cell

_OPENINGS = {
    "contradicted": "These attributions are contradicted by what the model does.",
    "consistent": "These attributions are consistent with what the model does.",
    "untestable": "These attributions can be neither confirmed nor contradicted.",
}
_SCALES = {"output": "", "log-odds": " in log-odds", "logarithms": " in logarithms"}
_RELATIONS = {
    "equal": "",
    "another unit": ", but for a unit,",
    "a monotone link": ", through a link,",
}

_SIZES = (
    "Its mean magnitude{unit} is {expected:.2g} by {source}, and they give it {at_most}{given:.2g}."
)

#: By reason. The first sentence of each may have to stand alone, in the verdict.
_SUMMARIES = {
    "too-few-rows": "They explain {rows}, and it takes at least 10 to tell.",
    "constant-output": "Every row gets the same output, so there is nothing to compare them with.",
    "small-table": "A log needs 300 distinct rows to show what its outputs depend on.",
    "poor-fit": "The columns account for too little of the outputs (R² {r2:z.2f}) to test them by.",
    "adds-up": "They add up to the outputs{scale} in {rows_on} of {rows}.{worst}",
    "does-not-add-up": (
        "They do not add up to the outputs in {rows_off:,} of {rows}, so they are not Shapley "
        "values of this model on these rows. The mean miss is {mean_miss:.2g}. If they were never "
        "meant to add up, say so with --method other (method=).{worst}"
    ),
    "other-order": (
        "They add up to the outputs only if the rows are put in another order, so they are matched "
        "to the wrong rows. If both tables have a column that names the rows, give it as --id."
    ),
    "few-rows-off": (
        "They do not add up in {rows_off:,} of {rows}, which is too few to rule on.{worst}"
    ),
    "need-not-add-up": (
        "They were not taken for Shapley values, so they need not add up. If they are said to be, "
        "test that with --method shap (method=)."
    ),
    "features-left-out": "They add up only if the features that they leave out make up the rest.",
    "scores-of-one-class": (
        "They may explain one class's raw score, which the probabilities do not show. Ask for "
        "attributions of the probability, or give the model's decision_function. If they are "
        "LIME's weights, say so with --method lime (method=)."
    ),
    "wrong-rows": "This cannot be told until they are matched to the right rows.",
    "agrees": (
        "Their correlation with {source} is {value:.2f} ({low:.2f} to {high:.2f}).{reversed}"
    ),
    "signs-reversed": (
        "They agree with {source} only if every sign is reversed. So they explain the opposite of "
        "this output."
    ),
    "misses-a-feature": (
        "They do not follow the effect of {missed!r}, which is one of the main features by "
        "{source}. Over all the features, their correlation is {value:.2f}."
    ),
    "agrees-in-part": (
        "Their correlation with {source} is {value:z.2f} ({low:z.2f} to {high:z.2f}), which is too "
        "low to confirm them and does not rule them out."
    ),
    "disagrees": (
        "Their correlation with {source} is only {value:z.2f} ({low:z.2f} to {high:z.2f}), which "
        "no difference between honest methods accounts for."
    ),
    "not-an-input": (
        "The model is not given {column!r}, so it is owed no credit. An audit shows whether other "
        "columns stand in for it."
    ),
    "not-read": (
        "Changing {column!r} alone does not change the output, so it is owed no credit. An audit "
        "shows whether other columns stand in for it."
    ),
    "too-small-to-matter": (
        "The effect of {column!r} is too small for an understatement to matter. " + _SIZES
    ),
    "use-unknown": "It cannot be told whether the model uses {column!r}, or only its proxies.",
    "not-in-these-rows": (
        "{column!r} matters in other rows of the table, but varies too little in the explained "
        "ones. Ask for attributions of random rows."
    ),
    "one-group": (
        "{column!r} gets {share} of its due, but the explained rows are so alike in it that "
        "another background could do that. Ask for attributions of rows from each group."
    ),
    "understated": "{gets}{credited}. " + _SIZES,
    "misplaced": (
        "The credit of {column!r} does not follow its effect from row to row{credited}. Its slope "
        "on {source} is {slope}, where 1 is right."
    ),
    "unclear-rows": (
        "The credit of {column!r} is large enough, but may not follow its effect from row to row. "
        "Its slope on {source} is {slope}, where 1 is right."
    ),
    "lacking-at-one-end": (
        "In the quarter of the rows with the {end} outputs, the credit of {column!r} has a slope "
        "of only {slope} on its effect, where 1 is right."
    ),
    "seldom-listed": (
        "{column!r} is listed in {listed:.0%} of the rows, and belongs in {due:.0%} by {source}. "
        "Ask for the attributions of all the features."
    ),
    "has-its-due": (
        "{gets}, which passes because an honest method can give as little as two thirds. " + _SIZES
    ),
    "conditional": (
        "They look like conditional Shapley values, which share a feature's credit with its "
        "proxies and so do not show what the model reads. Ask for interventional ones."
    ),
    "overstated": (
        "{column!r} is not understated: it gets {share} of its due. A method that shares credit "
        "among correlated features can give it that much."
    ),
    "unclear": (
        "{gets}, which may be an understatement or a difference between honest methods. "
        "Attributions of more rows may settle it."
    ),
}

_OF_A_LOG = (
    "Only a log was given. It shows which features the outputs are associated with, and not what "
    "the model would say of a changed row. So it cannot clear a feature that gets no credit, nor "
    "tell one from a close proxy or from a column that was not logged."
)


def summary(answer: Any, record: dict[str, Any]) -> str:
    facts = dict(answer.facts)
    if effect := answer.measured:
        facts |= effect._asdict()
        facts["share"] = "{:z.0%} ({:z.0%} to {:z.0%})".format(*effect[:3])
        facts["slope"] = "{:z.2f} ({:z.2f} to {:z.2f})".format(*effect[:3])
    # What was left out is taken to be as large as it can have been.
    facts["at_most"] = "at most " if facts.get("is_left_out") else ""
    if effect and "column" in facts:
        facts["gets"] = "{column!r} gets {at_most}{share} of its due".format(**facts)
    if "rows_off" in facts:
        worst = [*map(show_cell, facts["worst_rows"])]
        facts["rows_on"] = f"{facts['rows'] - facts['rows_off']:,}"
        facts["worst"] = f" The furthest off: {listed(worst)}." if worst else ""
        facts["scale"] = _SCALES[facts["scale"]] + _RELATIONS[facts["relation"]]
    if "rows" in facts:
        facts["rows"] = counted(facts["rows"], "row")
    if "source" in facts:
        own = "the model's distilled copy" if facts["source"] == "distilled copy" else None
        facts["source"] = own or f"a fit to the {'log' if record['source'] == 'log' else 'outputs'}"
    facts["reversed"] = " Their signs are for the other class." if facts.get("is_reversed") else ""
    facts["unit"] = _SCALES[record["scale"] or "output"]
    other = facts.get("credited")
    facts["credited"] = "" if other is None else f", and {other!r} gains the most"
    return _SUMMARIES[answer.reason].format(**facts)


def verdict(gravest: Any) -> str:
    return f"{_OPENINGS[gravest.status]} {_first_sentence(gravest)}"


def _first_sentence(answer: Any) -> str:
    """A column's name may hold a full stop, so they are counted from the end."""
    later = _SUMMARIES[answer.reason].count(". ") + bool(answer.facts.get("worst_rows"))
    return str(answer.summary.rsplit(". ", later)[0].removesuffix(".") + ".")


def questions(result: Any) -> list[tuple[str, Any]]:
    """Each question, with its answer."""
    return [
        ("Are they of this model and these rows?", result.additivity),
        ("Do they agree with what the model does?", result.agreement),
        *((f"Does {name!r} get its due?", own) for name, own in result.understatement.items()),
    ]


def notes(*, is_log: bool, n_rows: int, unexplained: pd.Index, unnamed: list[str]) -> list[str]:
    found = [_OF_A_LOG] if is_log else []
    if len(unexplained):
        names = listed(map(show_cell, unexplained[:3]))
        found.append(
            f"There are no attributions for {counted(len(unexplained), 'row')} of the table"
            f"{', such as' if len(unexplained) > 3 else ':'} {names}."
        )
    if not is_log and 2 * len(unexplained) < n_rows:
        found.append(
            "Whoever made the attributions has seen most of these rows, and a model can be made "
            "to recognise them. Add rows that its owner has not seen, if you have any."
        )
    if unnamed:
        found.append(f"The attributions never name {listed(map(repr, unnamed), 5)}.")
    return found
