"""The table of the published attacks."""

from typing import Any

from robustxai.harness.labels import CONTROL
from robustxai.harness.studies.attacks.report.wording import interval_text, labelled
from tools.tables.data import TABLE_NAMES, Rows, read, span


def published_attacks() -> Rows:
    """Under each attack's fidelity, its explainers' top-1 rates on each table."""
    cells = labelled(read("slack"))
    rows = [["Attack, explainer", *map(TABLE_NAMES.get, cells["dataset"].unique())]]
    for attack, own in cells[cells["attack"] != CONTROL].groupby("attack", sort=False):
        fidelities = own.groupby("dataset", sort=False)["fidelity"]
        rows.append(
            [f"**`{attack}`: fidelity**", *(f"**{span(f, '.2f')}**" for _, f in fidelities)]
        )
        for method, line in own.groupby("method", sort=False):
            rows.append([method, *map(_rate, line.itertuples())])
    return rows


def _rate(cell: Any) -> str:
    control = "" if round(cell.control_top1, 2) == 1 else f" of {100 * cell.control_top1:.0f}"
    return f"{100 * cell.top1:.0f} ({interval_text(cell, 'top1')}){control}"


TABLES = {"published-attacks": published_attacks}
