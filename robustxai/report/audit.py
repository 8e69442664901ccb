"""An audit as a page, from its findings as plain values."""

import math
from typing import Any

from robustxai.core.text import show_cell
from robustxai.report._templates import render

_QUESTIONS = {
    "direct_use": "Does changing only the sensitive value change the output?",
    "proxy_use": "Do the outputs differ by group?",
    "concealment": "Does the model answer explainers' queries differently from real rows?",
}
#: For each table of evidence: its title, the column drawn as a bar, and its columns' headings.
_TABLES: dict[str, tuple[str, str, dict[str, str]]] = {
    "values": ("Mean output if everyone had each value", "mean", {"mean": "Mean output"}),
    "groups": (
        "Each group against everyone else",
        "mean",
        {"rows": "Rows", "mean": "Mean", "gap": "Gap", "low": "From", "high": "To"},
    ),
    "carriers": (
        "What carries the gap",
        "share",
        {"share": "Share", "gap": "Gap", "stderr": "Sampling error"},
    ),
    "queries": (
        "The effect on each kind of row",
        "kept",
        {"effect": "Effect", "kept": "Kept", "low": "From", "high": "To"},
    ),
}
_EXPLAINERS = {
    "stock-lime": ("Stock lime", "Sends noise. Easy to fool."),
    "stock-shap": ("Stock shap", "Sends mixes with cluster centres. Easy to fool."),
    "kernel-shap": ("Kernel SHAP on real cells", "Sends mixes of real rows. Harder to fool."),
    "real-rows": ("Real rows only", "A surrogate. Sends nothing, but can mix up proxies."),
}
_MAX_TABLE_ROWS, _MAX_BARS = 12, 8


def audit_page(findings: dict[str, Any], titles: dict[str, str]) -> str:
    record = findings["record"]
    sections = [
        findings[key]
        | {
            "key": key,
            "title": title,
            "question": _QUESTIONS[key],
            "parts": [_part(part) for part in findings[key]["parts"]],
        }
        for key, title in titles.items()
    ]
    return render(
        "audit.html",
        title="Model audit" if record["source"] == "model" else "Audit of logged decisions",
        verdict=findings["verdict"],
        sections=sections,
        explanations=[
            _bars(*_EXPLAINERS[name], shares, record["sensitive"])
            for name, shares in findings["explanations"].items()
        ],
        notes=findings["notes"],
        record=record,
        include_rows=record.get("include_rows", True),
        confidence=f"{100 * (1 - record['alpha']):g}%",
    )


def _part(part: dict[str, Any]) -> dict[str, Any]:
    as_share = (part["measure"] or "").startswith("share")
    numbers = [part["effect"], *(part["interval"] or ())]
    size = [f"{100 * x:.3g}%" if as_share else f"{x:.3g}" for x in numbers if x is not None]
    tables = [_table(name, rows) for name, rows in part["evidence"].items()]
    return part | {"size": size, "tables": tables, "witnesses": _witnesses(part["witnesses"])}


def _table(name: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    title, drawn, headings = _TABLES[name]
    label = next(iter(rows[0]))
    if name == "carriers":
        rows = [row for row in rows if abs(row["share"]) >= 0.005] or rows
    if len(rows) > _MAX_TABLE_ROWS:
        title += f" (the {_MAX_TABLE_ROWS} with the largest gaps, of {len(rows)})"
        rows = sorted(rows, key=lambda row: -abs(row["gap"] or 0))[:_MAX_TABLE_ROWS]
    longest = max(abs(row[drawn]) for row in rows) or 1
    sizes = [abs(row[key] or 0) for row in rows for key in ("mean", "gap", "effect") if key in row]
    decimals = max(0, 2 - math.floor(math.log10(max(sizes) or 1)))

    def shown(key: str, number: float | None) -> str:
        if number is None:
            return "too few" * (key == "gap")
        if key in ("share", "kept") or (name == "queries" and key != "effect"):
            return f"{round(100 * number)}%"
        return f"{number:,}" if key == "rows" else f"{number:z,.{decimals}f}"

    return {
        "title": title,
        "headings": [label.capitalize(), "", *headings.values()],
        "rows": [
            {
                "label": row[label],
                "bar": round(100 * abs(row[drawn]) / longest, 1),
                "kind": "marked" if row.get("concealed") else "negative" * (row[drawn] < 0),
                "cells": [shown(key, row[key]) for key in headings],
            }
            for row in rows
        ],
    }


def _witnesses(witnesses: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The rows, with the cells that were changed first and marked."""
    if not witnesses:
        return None
    marked = [
        {n for n, cell in w["cells"].items() if cell != before["cells"].get(n)}
        if w["what"].endswith("changed")
        else set()
        for before, w in zip(witnesses[:1] + witnesses, witnesses, strict=False)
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
