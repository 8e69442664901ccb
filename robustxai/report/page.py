"""A suite's results as one self-contained page."""

import base64
from importlib.metadata import version

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from robustxai.report import reading
from robustxai.report.suite_plots import as_png, heatmap, overview, rank_bars

_PACKAGES = ("robustxai", "lime", "shap", "scikit-learn", "numpy", "pandas")


def suite_page(
    title: str, summary: pd.DataFrame, ranks: pd.DataFrame, rules: dict[str, str]
) -> str:
    """The HTML of the report. It loads nothing, and runs no script."""
    sections = []
    for dataset, rows in reading.table_rows(summary).items():
        cells = summary[summary["dataset"] == dataset]
        sections.append(
            {
                "name": dataset,
                "rules": rules[dataset],
                "wide": cells["attack"].nunique() > 4 or max(len(row[2]) for row in rows) > 28,
                "rows": rows,
                "notes": reading.notes(cells),
                "top1": _inline(heatmap(cells, "top1")),
                "top3": _inline(heatmap(cells, "top3")),
                "ranks": _inline(rank_bars(cells, ranks[ranks["dataset"] == dataset])),
            }
        )
    templates = Environment(
        loader=PackageLoader("robustxai.report"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("suite.html").render(
        title=title,
        scope=reading.scope(summary),
        overview=_inline(overview(summary)),
        headings=reading.HEADINGS,
        sections=sections,
        versions=", ".join(f"{package} {version(package)}" for package in _PACKAGES),
    )


def _inline(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(as_png(figure)).decode()
