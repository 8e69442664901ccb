"""A finished suite: its tables, and the files they are saved to."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from robustxai.core.errors import InputError
from robustxai.harness.measure import Outcome
from robustxai.harness.metrics import rate_interval
from robustxai.report.reading import CONTROL
from robustxai.report.terminal import summary_text

_KEYS = ["dataset", "attack", "explainer", "generator"]


@dataclass(frozen=True, eq=False)
class Results:
    """Surfacing rates, each beside its attack's fidelity and its no-attack control."""

    title: str
    #: A row for each cell and seed.
    cells: pd.DataFrame
    #: A row for each cell, with intervals that include the variation between seeds.
    summary: pd.DataFrame
    #: The share of rows, over all seeds, in which each feature ranked first, second and third.
    ranks: pd.DataFrame
    #: Each dataset's biased rule and cover, as set under the first seed.
    rules: dict[str, str]

    @classmethod
    def gather(cls, title: str, outcomes: list[Outcome], rules: dict[str, str]) -> "Results":
        cells = pd.DataFrame([outcome.result for outcome in outcomes])
        summary = pd.DataFrame([_pool(seeds) for _, seeds in cells.groupby(_KEYS, sort=False)])
        columns = [*_KEYS, "rank", "feature", "role"]
        ranks = pd.DataFrame([r for o in outcomes for r in o.ranks], columns=[*columns, "share"])
        shares = ranks.groupby(columns, sort=False)["share"].sum() / cells["seed"].nunique()
        return cls(title, _with_control(cells), _with_control(summary), shares.reset_index(), rules)

    def __repr__(self) -> str:
        return summary_text(self.summary)

    def save(self, folder: str | Path) -> Path:
        """Write the tables, ``summary.png`` and ``report.html``, and give the report's path."""
        from robustxai.report.page import suite_page
        from robustxai.report.suite_plots import as_png, overview

        folder = prepare_folder(folder)
        files = {
            "results.csv": _csv(self.cells),
            "summary.csv": _csv(self.summary),
            "ranks.csv": _csv(self.ranks),
            "summary.png": as_png(overview(self.summary)),
            "report.html": suite_page(self.title, self.summary, self.ranks, self.rules).encode(),
        }
        # All are written aside first, so that a failure leaves the earlier results whole.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as aside:
            for name, content in files.items():
                Path(aside, name).write_bytes(content)
            for name in files:
                Path(aside, name).replace(folder / name)
        return folder / "report.html"


def prepare_folder(folder: str | Path) -> Path:
    """Make the folder, and check that it can be written to."""
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write results to {folder}: {error.strerror}.") from None
    return folder


def _pool(seeds: pd.DataFrame) -> dict[str, Any]:
    rows = int(seeds["rows"].iloc[0])
    pooled = seeds[_KEYS].iloc[0].to_dict() | {"seeds": len(seeds), "rows": rows}
    pooled |= seeds[["fidelity", "cover_fidelity"]].mean().to_dict()
    for rate in ("top1", "top3"):
        low, high = rate_interval(seeds[rate].to_numpy(), rows)
        pooled |= {rate: seeds[rate].mean(), f"{rate}_low": low, f"{rate}_high": high}
    pooled["features"] = seeds["features"].iloc[0]
    return pooled | {"queries": seeds["queries"].sum(), "seconds": seeds["seconds"].sum()}


def _with_control(table: pd.DataFrame) -> pd.DataFrame:
    same = [key for key in ("dataset", "explainer", "generator", "seed") if key in table]
    controls = table.loc[table["attack"] == CONTROL].set_index(same)[["top1", "top3"]]
    return table.join(controls.add_prefix("control_"), on=same)


def _csv(table: pd.DataFrame) -> bytes:
    def inert(cell: Any) -> Any:
        # A spreadsheet would run a name that starts like a formula.
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    return table.map(inert).to_csv(index=False, float_format="%.6g", lineterminator="\n").encode()
