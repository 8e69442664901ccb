"""The tables of the benchmark."""

from functools import cache, partial

import pandas as pd

from robustxai.attacks.base import ROW
from robustxai.harness.studies.attacks.ranking import worst_cases, worst_cells
from robustxai.harness.studies.attacks.report.wording import labelled
from robustxai.harness.studies.leaderboard import report
from tools.tables.data import TABLE_NAMES, Rows, read

#: The README shows our two surrogates and our default, beside the stock packages.
_IN_THE_README = [
    "distilled-shap",
    "real-rows",
    "kernel-shap + marginal",
    "stock-shap",
    "stock-lime",
]


@cache
def board() -> pd.DataFrame:
    return labelled(worst_cases(read("worst_case")))


def ranking(title: str) -> Rows:
    return report.tables(board())[title]


def five_rows() -> Rows:
    headings, *rows = ranking(report.TITLES[ROW])
    return [headings, *(row for row in rows if row[0] in _IN_THE_README)]


def by_table() -> Rows:
    stored = labelled(read("worst_case"))
    names = stored.loc[stored["bias"] == "rule", "dataset"].unique().tolist()
    rows = [["Explainer", *map(TABLE_NAMES.get, names)]]
    for method in board()["method"]:
        worst = worst_cells(stored[stored["method"] == method], ROW, "top1").set_index("dataset")
        rates = [worst["top1"].reindex([name, f"{name}-small"]).dropna() for name in names]
        rows.append([method, *(" / ".join(map("{:.0%}".format, own)) for own in rates)])
    return rows


TABLES = {
    **{f"leaderboard-{name}": partial(ranking, title) for name, title in report.TITLES.items()},
    "leaderboard-no-attack": partial(ranking, "Without an attack"),
    "leaderboard-five-rows": five_rows,
    "leaderboard-by-table": by_table,
}
