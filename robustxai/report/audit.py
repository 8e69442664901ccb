"""An audit as a page, from its findings as plain values."""

import math
from typing import Any

from robustxai.core.text import show_cell, show_share
from robustxai.report.audit_wording import TITLES
from robustxai.report.rendering import render

_QUESTIONS = {
    "direct_use": "Does changing only the sensitive value change the output?",
    "proxy_use": "Do the outputs differ by group?",
    "concealment": "Does the model answer explainers' queries differently from real rows?",
    "inconsistency": "Do the logged decisions differ from this model's?",
}
#: For each table of evidence: its title, the column drawn as a bar, and its columns' headings.
_TABLES: dict[str, tuple[str, str, dict[str, str]]] = {
    "values": ("Mean output if everyone had each value", "mean", {"mean": "Mean output"}),
    "groups": (
        "Each group's mean output against everyone else's",
        "mean",
        {"rows": "Rows", "mean": "Mean", "gap": "Difference", "low": "From", "high": "To"},
    ),
    "carriers": (
        "What carries the difference",
        "share",
        {"share": "Share", "gap": "Difference", "stderr": "Sampling error"},
    ),
    "queries": (
        "The share of the effect that each kind of row shows",
        "kept",
        {"kept": "Kept", "low": "From", "high": "To"},
    ),
    "log": (
        "The log minus the model: each group against everyone else",
        "logged",
        {"rows": "Rows", "logged": "Log", "model": "Model", "gap": "Difference"}
        | {"low": "From", "high": "To"},
    ),
}
_RATES = {
    "approval_rate": "Favourable",
    "impact_ratio": "Impact ratio",
    "positive_rate": "Positive",
    "positive_ratio": "Impact ratio if positive is favourable",
    "negative_ratio": "Impact ratio if negative is favourable",
    "error_rate": "Errors",
    "false_positive_rate": "False positives",
    "false_negative_rate": "False negatives",
}
_IMPACT_RATIOS = {
    "impact_ratio": "",
    "positive_ratio": ", if people want a positive decision",
    "negative_ratio": ", if people want a negative decision, as with a risk",
}
_EXPLAINERS = {
    "stock-lime": ("Stock lime", "Sends noise. Easy to fool."),
    "stock-shap": ("Stock shap", "Sends mixes with cluster centres. Easy to fool."),
    "kernel-shap": ("Kernel SHAP on real cells", "Sends mixes of real rows. Harder to fool."),
    "distilled-shap": ("Distilled copy", "Sends real rows with one cell redrawn. Hardest to fool."),
    "real-rows": ("Real rows only", "A surrogate. Sends nothing, but can mix up proxies."),
}
_MAX_TABLE_ROWS, _MAX_BARS = 12, 8


def audit_page(findings: dict[str, Any]) -> str:
    record = findings["record"]
    sections = [
        (key, title, _QUESTIONS[key], findings[key]["status"], _parts(key, findings[key]["parts"]))
        for key, title in TITLES.items()
    ]
    return render(
        "audit.html",
        title="Audit of logged decisions" if record["source"] == "log" else "Model audit",
        verdict=findings["verdict"],
        figures=_figures(findings),
        sections=sections,
        explanations=[
            _bars(*_EXPLAINERS[name], shares, record["sensitive"])
            for name, shares in findings["explanations"].items()
        ],
        outputs=[*dict.fromkeys(part["output"] for part in findings["direct_use"]["parts"])],
        notes=findings["notes"],
        record=record,
        has_decisions=any("decisions" in p["evidence"] for p in findings["proxy_use"]["parts"]),
        include_rows=record["include_rows"],
        confidence=f"{100 * (1 - record['alpha']):g}%",
    )


def _figures(findings: dict[str, Any]) -> list[tuple[list[str], str]]:
    """How much the findings matter: each a size with its interval, and what it is the size of."""
    direct, logged, figures = findings["direct_use"], findings["inconsistency"], []
    facts = next(part["facts"] for part in direct["parts"] if part["summary"] == direct["summary"])
    when = f"when {direct['column']} changes"
    if "sizes" in facts:
        when += ", in some sizes of request"
    elif "among" in facts:
        when += f", among {facts['among']}"
    if flipped := direct["decisions_flipped"]:
        figures.append((_size(flipped), f"of decisions flip {when}"))
    if (shift := direct["mean_shift"]) and not facts.get("is_binary"):
        if shift["effect"] < 0:
            low, high = shift["interval"]
            shift = shift | {"effect": -shift["effect"], "interval": [-high, -low]}
        figures.append((_size(shift), f"mean shift in the output {when}"))
    if logged["status"] == "found" and logged["unit"] == "share":
        figures.append((_size(logged), "of the log's rows differ from the model"))
    return figures + impact_ratios(findings)


def impact_ratios(findings: dict[str, Any]) -> list[tuple[list[str], str]]:
    """The lowest that comes with a disparity, or one for each way that decisions may be wanted."""
    has_one_output = len({part["output"] for part in findings["direct_use"]["parts"]}) == 1
    disparities = [part for part in findings["proxy_use"]["parts"] if part["status"] == "found"]
    return [
        figure
        for name, condition in _IMPACT_RATIOS.items()
        if has_one_output or not condition
        for figure in _lowest_ratio(disparities, name, condition)
    ]


def _lowest_ratio(
    parts: list[dict[str, Any]], name: str, condition: str
) -> list[tuple[list[str], str]]:
    """That of the group that is most surely approved less often, so a tiny one does not lead."""
    ratios = [
        (row, part)
        for part in parts
        for row in part["evidence"].get("decisions", ())
        if row.get(f"{name}_high") is not None and row[f"{name}_high"] < 1
    ]
    if not ratios:
        return []
    row, part = min(ratios, key=lambda ratio: ratio[0][f"{name}_high"])
    size = [f"{row[name + end]:.2f}" for end in ("", "_low", "_high")]
    return [(size, f"impact ratio for {row['group']} ({part['column']}){condition}")]


def _size(measured: dict[str, Any]) -> list[str]:
    numbers = [measured["effect"], *measured["interval"]]
    if measured["unit"] != "share":
        return [f"{x:.3g}" for x in numbers]
    return [show_share(x) if 0 <= x <= 1 else f"{x:.0%}" for x in numbers]


def _parts(question: str, parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The parts to show: once each, where several say the same and have no evidence."""
    if len({part["summary"] for part in parts}) == 1 and not any(p["evidence"] for p in parts):
        parts = parts[:1]
    shown, witnessed = [], []
    for part in parts:
        witnesses = [] if part["witnesses"] in witnessed else part["witnesses"]
        witnessed.append(witnesses)
        # The share of rows that move at all says little beside these two.
        sizes = [part[key] for key in ("decisions_flipped", "mean_shift") if part[key]]
        if part["facts"].get("is_binary"):
            sizes = sizes[:1]
        status = part["status"]
        says_something = status == "found" or (status == "not found" and part["effect"])
        if not sizes and part["effect"] is not None and says_something:
            sizes = [part]
        evidence = dict(part["evidence"])
        rates = evidence.pop("decisions", None)
        details = {
            "sizes": [(own["measure"], _size(own)) for own in sizes],
            "rates": rates and _rates(rates, part["facts"]["favourable"]),
            "tables": [_table(name, rows) for name, rows in evidence.items()],
            "witnesses": _witnesses(witnesses, has_twins=question in ("direct_use", "concealment")),
        }
        shown.append(part | details)
    return shown


def _rates(rows: list[dict[str, Any]], favourable: str | None) -> dict[str, Any]:
    """The decisions by group, each figure with its interval."""
    names, title = [name for name in _RATES if name in rows[0]], "Decisions by group"
    if len(rows) > _MAX_TABLE_ROWS:
        title += f" (the {_MAX_TABLE_ROWS} largest of {len(rows)})"
        rows = sorted(rows, key=lambda row: -row["rows"])[:_MAX_TABLE_ROWS]

    def cell(row: dict[str, Any], name: str) -> tuple[str, str]:
        numbers = [row[f"{name}{end}"] for end in ("", "_low", "_high")]
        if None in numbers:
            return "", ""
        value, low, high = (f"{x:.2f}" if name in _IMPACT_RATIOS else f"{x:.1%}" for x in numbers)
        return value, "the reference" if numbers[1] == numbers[2] else f"{low} to {high}"

    return {
        "title": title,
        "headings": [_RATES[name] for name in names],
        "favourable": favourable,
        "rows": [(r["group"], f"{r['rows']:,}", [cell(r, name) for name in names]) for r in rows],
    }


def _table(name: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    title, drawn, headings = _TABLES[name]
    label = next(iter(rows[0]))
    if name == "carriers":
        rows = [row for row in rows if abs(row["share"]) >= 0.005] or rows
    if len(rows) > _MAX_TABLE_ROWS:
        title += f" (the {_MAX_TABLE_ROWS} that differ most, of {len(rows)})"
        rows = sorted(rows, key=lambda row: -abs(row.get("gap") or 0))[:_MAX_TABLE_ROWS]
    longest = max(abs(row[drawn] or 0) for row in rows) or 1
    sizes = [abs(row.get(key) or 0) for row in rows for key in ("mean", "gap", "logged")]
    decimals = max(0, 2 - math.floor(math.log10(max(sizes) or 1)))

    def shown(key: str, number: float | None) -> str:
        if number is None:
            return "too few" if key == "gap" else ""
        if key == "share" or name == "queries":
            return f"{round(100 * number)}%"
        return f"{number:,}" if key == "rows" else f"{number:z,.{decimals}f}"

    def line(row: dict[str, Any]) -> dict[str, Any]:
        size, cells = row[drawn] or 0, [shown(key, row[key]) for key in headings]
        kind = "marked" if row.get("concealed") else "negative" if size < 0 else ""
        bar = round(100 * abs(size) / longest, 1)
        return {"label": row[label], "bar": bar, "kind": kind, "cells": cells}

    labels = [label.capitalize(), "", *headings.values()]
    return {"title": title, "headings": labels, "rows": [*map(line, rows)]}


def _witnesses(witnesses: list[dict[str, Any]], has_twins: bool) -> dict[str, Any] | None:
    """If every second row is the twin of the one before, its changed cells come first, marked."""
    if not witnesses:
        return None
    marked = [
        {n for n, cell in w["cells"].items() if cell != witnesses[i - 1]["cells"].get(n)}
        if has_twins and i % 2
        else set()
        for i, w in enumerate(witnesses)
    ]
    given = dict.fromkeys(name for w in witnesses for name in w["cells"])
    names = sorted(given, key=lambda name: not any(name in m for m in marked))
    rows = [
        {
            "labels": [w["what"], w["row"], show_cell(w["output"])],
            "first": i == 0 or w["pair"] != witnesses[i - 1]["pair"],
            "cells": [(show_cell(w["cells"].get(name, "")), name in marks) for name in names],
        }
        for i, (w, marks) in enumerate(zip(witnesses, marked, strict=True))
    ]
    return {"names": names, "rows": rows}


def _bars(
    title: str, caption: str, shares: dict[str, float | None], sensitive: list[str]
) -> dict[str, Any]:
    ranked = sorted(((s, n) for n, s in shares.items() if s is not None), key=lambda x: -x[0])
    rows = [
        {"name": name, "share": share, "sensitive": name in sensitive}
        for place, (share, name) in enumerate(ranked)
        if place < _MAX_BARS or name in sensitive
    ]
    return {"title": title, "caption": caption, "rows": rows}
