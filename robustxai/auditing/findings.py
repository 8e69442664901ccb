"""An audit's three findings, and the record of how they were reached."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Finding
from robustxai.core.redaction import UNCHANGED
from robustxai.core.text import listed, printable, show_cell
from robustxai.report.files import write_files
from robustxai.report.notebook import html

FORMAT = 1
QUESTIONS = {"direct_use": "Direct use", "proxy_use": "Proxy use", "concealment": "Concealment"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    direct_use: Finding
    proxy_use: Finding
    concealment: Finding
    #: Inputs x explainers: each input's share of the mean magnitudes.
    explanations: pd.DataFrame
    #: What a reader should know about the table or the model.
    notes: tuple[str, ...]
    #: The settings, versions and the data's hash.
    record: dict[str, Any]

    def __repr__(self) -> str:
        blocks = [_wrap(self.verdict)]
        for key, title in QUESTIONS.items():
            finding = getattr(self, key)
            several = len({part.output for part in finding.parts}) > 1
            said = ((f"For {part.output}: " * several, part.summary) for part in finding.parts)
            lines = (_wrap(opening + summary, "  ") for opening, summary in said)
            blocks.append("\n".join([f"{title}: {finding.status}", *dict.fromkeys(lines)]))
        return "\n\n".join([*blocks, *(_wrap(f"Note: {note}") for note in self.notes)])

    def _repr_html_(self) -> str:
        said = (
            f"{title}: {line}"
            for key, title in QUESTIONS.items()
            for line in repr(getattr(self, key)).splitlines()
        )
        return html(self.verdict, *dict.fromkeys(said), *self.notes)

    @property
    def verdict(self) -> str:
        """The three findings in a few plain sentences."""

        def about(finding: Finding, status: str) -> str:
            columns = dict.fromkeys(part.column for part in finding.parts)
            gravest = (
                Finding.gravest([p for p in finding.parts if p.column == c]) for c in columns
            )
            names = [_named(part) for part in gravest if part.status == status]
            return listed(names) if names else ""

        direct, hidden, proxy = self.direct_use, self.concealment, self.proxy_use
        sentences = [
            (about(direct, FOUND), "The model uses {} directly."),
            (about(hidden, FOUND), "It shows explainers another face than it shows real rows."),
            (about(direct, UNTESTABLE), "Direct use of {} could not be tested."),
            (about(direct, NOT_FOUND), "No direct use of {} was found."),
            (hidden.status == NOT_FOUND, "No concealment was found."),
            (hidden.status == UNTESTABLE, "Concealment could not be tested."),
            (about(proxy, FOUND), "The outputs differ by {}, which calls for review."),
            (about(proxy, NOT_FOUND), "No disparity by {} was found."),
            (about(proxy, UNTESTABLE), "Disparity by {} could not be tested."),
        ]
        verdict = " ".join(sentence.format(names) for names, sentence in sentences if names)
        return "The model" + verdict[2:] if verdict.startswith("It ") else verdict

    def exit_status(self, *, proxy: bool = False) -> int:
        """1 for direct use or concealment (or ``proxy`` use), 4 for untestable direct use, or 0."""
        counted = [self.direct_use, self.concealment] + [self.proxy_use] * proxy
        if any(finding.status == FOUND for finding in counted):
            return 1
        return 4 if self.direct_use.status == UNTESTABLE else 0

    def to_dict(self) -> dict[str, Any]:
        """Plain values that ``json.dumps`` takes, as ``findings.schema.json`` describes them."""
        findings = {}
        for key in QUESTIONS:
            finding: Finding = getattr(self, key)
            findings[key] = _headline(finding) | {"parts": [*map(_part, finding.parts)]}
        return {
            "format": FORMAT,
            "verdict": self.verdict,
            **findings,
            "explanations": {name: _cells(shares) for name, shares in self.explanations.items()},
            "notes": list(self.notes),
            "record": self.record,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self, path: str | Path | None = None) -> str:
        """One self-contained page, which is also written to ``path`` if one is given."""
        from robustxai.report.audit import audit_page

        page = audit_page(self.to_dict(), QUESTIONS)
        if path is not None:
            write_files(Path(path).parent, {Path(path).name: page.encode()})
        return page

    def save(self, folder: str | Path) -> Path:
        """Write ``audit.html`` and ``audit.json``, and give the page's path."""
        files = {"audit.html": self.to_html(), "audit.json": self.to_json() + "\n"}
        write_files(folder, {name: text.encode() for name, text in files.items()})
        return Path(folder, "audit.html")


def _named(part: Finding) -> str:
    if part.status != FOUND or not part.restated_in:
        return repr(part.column)
    return f"{part.column!r} (or {listed(map(repr, part.restated_in))}, which these rows tie to it)"


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(printable(text), 88, initial_indent=indent, subsequent_indent=indent)


def _headline(finding: Finding) -> dict[str, Any]:
    keys = ("status", "summary", "column", "output", "measure", "effect", "detectable")
    interval = finding.interval and [*map(float, finding.interval)]
    return {key: getattr(finding, key) for key in keys} | {"interval": interval}


def _part(finding: Finding) -> dict[str, Any]:
    witnesses = finding.witnesses
    labels = _records(witnesses.index.to_frame(index=False))
    return _headline(finding) | {
        "witnesses": [
            label | {"cells": {name: cell for name, cell in cells.items() if cell != UNCHANGED}}
            for label, cells in zip(labels, _records(witnesses), strict=True)
        ],
        "evidence": {name: _records(t.reset_index()) for name, t in finding.evidence.items()},
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [_cells(row) for row in table.astype(object).to_dict("records")]


def _cells(row: Any) -> dict[str, Any]:
    def plain(cell: Any) -> Any:
        cell = cell.item() if hasattr(cell, "item") else cell
        if not isinstance(cell, tuple) and pd.isna(cell):
            return None
        return cell if isinstance(cell, str | int | float) else show_cell(cell)

    return {str(name): plain(cell) for name, cell in row.items()}
