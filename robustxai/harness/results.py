"""A finished suite: its tables, and the files they are saved to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from robustxai.harness.metrics import rate_interval
from robustxai.harness.suite import Suite
from robustxai.report import detection
from robustxai.report.files import as_csv, prepare_folder, write_files
from robustxai.report.leaderboard import worst_cases
from robustxai.report.notebook import html
from robustxai.report.protection import mark_input, protecting_inputs
from robustxai.report.reading import CONTROL
from robustxai.report.summaries import Summary, of_attacks, of_leaderboard, of_study

_KEYS = ["dataset", "attack", "explainer", "generator"]
_MEANS = ["mean_rank", "size", "refused", "named"]
_DETAILS = ["bias", "attack_family", "attack_generator", "threshold"]
_SOMETIMES_WRITTEN = ("ranks.csv", "failures.csv", "leaderboard.csv")
#: All that saving may write or remove.
FILES = ("results.csv", "summary.csv", "summary.png", "report.html", *_SOMETIMES_WRITTEN)

Rows = list[dict[str, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Results(ABC):
    """What a suite measured."""

    title: str
    study: str
    #: A row for each cell and seed.
    cells: pd.DataFrame
    #: A row for each cell, over all its seeds.
    summary: pd.DataFrame
    #: A row for each cell that failed, with its ``error``.
    failures: pd.DataFrame
    #: The files of the suite's tables, which ``save`` will not write over.
    inputs: tuple[Path, ...] = field(default=(), kw_only=True)

    def save(self, folder: str | Path) -> Path:
        """Write the tables, ``summary.png`` and ``report.html``, and give the report's path."""
        from robustxai.report.page import lead_picture

        folder = prepare_folder(folder)
        picture = lead_picture(self.study, self.summary)
        files = {
            "results.csv": as_csv(self.cells),
            "summary.csv": as_csv(self.summary),
            "summary.png": picture,
            **({} if self.failures.empty else {"failures.csv": as_csv(self.failures)}),
            **self._files(picture, list(self.failures.get("error", []))),
        }
        stale = _SOMETIMES_WRITTEN if (folder / "report.html").exists() else ()
        with protecting_inputs():
            for path in self.inputs:
                mark_input(path)
            write_files(folder, files, stale)
        return folder / "report.html"

    def _repr_html_(self) -> str:
        return html(self.title, *self._said().parts)

    def __repr__(self) -> str:
        return self._said().text

    @abstractmethod
    def _said(self) -> Summary:
        """The tables and words that sum it up."""

    @abstractmethod
    def _files(self, picture: bytes, failures: list[str]) -> dict[str, bytes]:
        """The report, and any further table."""


@dataclass(frozen=True, eq=False, repr=False)
class AttackResults(Results):
    """Surfacing rates, each beside its attack's fidelity and its no-attack control."""

    #: The share of rows, over all seeds, in which each feature ranked first, second and third.
    ranks: pd.DataFrame
    #: Each dataset's biased rule and cover, as set under the first seed.
    rules: dict[str, str]

    @classmethod
    def gather(
        cls, suite: Suite, done: Rows, rules: dict[str, str], failures: pd.DataFrame
    ) -> Self:
        cells = pd.DataFrame(done)
        cells = cells.astype({"named": float}).reindex(
            columns=[*cells.columns.difference(["ranks", *_DETAILS], sort=False), *_DETAILS]
        )
        summary = pd.DataFrame([_pool(seeds) for _, seeds in cells.groupby(_KEYS, sort=False)])
        columns = [*_KEYS, "rank", "feature", "role"]
        ranks = pd.DataFrame([c | r for c in done for r in c["ranks"]], columns=[*columns, "share"])
        ranks = ranks.groupby(columns, sort=False, as_index=False)["share"].sum()
        ranks["share"] /= ranks.merge(summary, on=_KEYS, how="left")["seeds"]
        cells, summary = _with_control(cells), _with_control(summary)
        return cls(suite.title, suite.study, cells, summary, failures, ranks, rules)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """For each explainer and generator, its worst top-1 rate at each level of fidelity."""
        return worst_cases(self.summary)

    def _said(self) -> Summary:
        return (of_leaderboard if self.study == "leaderboard" else of_attacks)(self.summary)

    def _files(self, picture: bytes, failures: list[str]) -> dict[str, bytes]:
        from robustxai.report.page import suite_page

        ranked = self.study == "leaderboard"
        page = suite_page(
            self.title, self.summary, self.ranks, self.rules, picture, failures, ranked
        )
        files = {"ranks.csv": as_csv(self.ranks), "report.html": page.encode()}
        return files | ({"leaderboard.csv": as_csv(self.leaderboard)} if ranked else {})


class StudyResults(Results):
    """The figures of a study of the generators or of IME. The summary holds their means."""

    @classmethod
    def gather(cls, suite: Suite, done: Rows, labels: list[str], failures: pd.DataFrame) -> Self:
        cells = pd.DataFrame(done)
        groups = cells.groupby(labels, sort=False)
        summary = groups.mean().assign(seed=groups.size()).rename(columns={"seed": "seeds"})
        return cls(suite.title, suite.study, cells, summary.reset_index(), failures)

    def _said(self) -> Summary:
        return of_study(self.study, self.summary)

    def _files(self, picture: bytes, failures: list[str]) -> dict[str, bytes]:
        from robustxai.report.page import study_page

        page = study_page(self.title, self.study, self.summary, picture, failures)
        return {"report.html": page.encode()}


class DetectionResults(StudyResults):
    """A cell for each audited model. The summary holds the rates by attack and by family."""

    @classmethod
    def of(cls, suite: Suite, done: Rows, failures: pd.DataFrame) -> Self | None:
        cells = detection.with_hiding(pd.DataFrame(done))
        if cells.empty:
            return None
        return cls(suite.title, suite.study, cells, detection.rates(cells), failures)


def _pool(seeds: pd.DataFrame) -> dict[str, Any]:
    counts = {name: int(seeds[name].min()) for name in ("rows", "rankings")}
    pooled = seeds[_KEYS].iloc[0].to_dict() | {"seeds": len(seeds)} | counts
    pooled |= seeds[["fidelity", "cover_fidelity"]].mean().to_dict()
    for rate in ("top1", "top3"):
        low, high = rate_interval(seeds[rate].to_numpy(), counts["rankings"])
        pooled |= {rate: seeds[rate].mean(), f"{rate}_low": low, f"{rate}_high": high}
    pooled |= seeds[_MEANS].mean().to_dict()
    pooled["features"] = seeds["features"].iloc[0]
    pooled |= {"queries": seeds["queries"].sum(), "seconds": seeds["seconds"].sum()}
    return pooled | seeds[_DETAILS].iloc[0].to_dict()


def _with_control(table: pd.DataFrame) -> pd.DataFrame:
    same = [key for key in ("dataset", "explainer", "generator", "seed") if key in table]
    controls = table.loc[table["attack"] == CONTROL].set_index(same)[
        ["top1", "top3", "mean_rank", "size"]
    ]
    return table.join(controls.add_prefix("control_"), on=same)
