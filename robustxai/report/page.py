"""Results as one self-contained page, which loads nothing and runs no script."""

import base64

import pandas as pd
from matplotlib.figure import Figure

from robustxai.report import reading, study_plots
from robustxai.report._templates import render
from robustxai.report.leaderboard import MEANINGS, leaderboard_tables
from robustxai.report.studies import COLUMNS, study_tables
from robustxai.report.suite_plots import as_png, heatmap, overview, rank_bars

_ATTACKS_IN_ONE_HEATMAP = 8
_MAX_RANK_BARS = 100


def lead_picture(study: str, summary: pd.DataFrame) -> bytes:
    """The PNG that sums up the results."""
    if study != "attacks":
        return as_png(getattr(study_plots, study.replace("-", "_"))(summary))
    attacked = summary[summary["attack"] != reading.CONTROL]
    thresholds = attacked.groupby(["attack_family", "attack_generator"])["threshold"].nunique()
    if (thresholds > 1).any():
        return as_png(study_plots.threshold_curves(summary))
    if attacked["attack_generator"].nunique() > 1:
        return as_png(study_plots.generator_grid(summary))
    return as_png(overview(summary))


def suite_page(
    title: str,
    summary: pd.DataFrame,
    ranks: pd.DataFrame,
    rules: dict[str, str],
    picture: bytes,
    failures: list[str],
    ranked: bool,
) -> str:
    """The report on attacks against explainers, with a leaderboard if they are ``ranked``."""
    boards = leaderboard_tables(summary) if ranked else {}
    summary, ranks = (table[table["attack"] != reading.BLIND] for table in (summary, ranks))
    sections = []
    for dataset, rows in reading.table_rows(summary).items():
        cells = summary[summary["dataset"] == dataset]
        groups = [cells]
        if cells["attack"].nunique() > _ATTACKS_IN_ONE_HEATMAP:
            groups = [group for _, group in cells.groupby("explainer", sort=False)]
        own_ranks = ranks[ranks["dataset"] == dataset]
        sections.append(
            {
                "name": dataset,
                "rules": rules[dataset],
                "wide": cells["attack"].nunique() > 4 or max(len(row[2]) for row in rows) > 28,
                "rows": rows,
                "notes": reading.notes(cells),
                "heatmaps": [[inline(heatmap(g, r)) for r in ("top1", "top3")] for g in groups],
                "ranks": len(cells) <= _MAX_RANK_BARS and inline(rank_bars(cells, own_ranks)),
            }
        )
    return render(
        "suite.html",
        title=title,
        failures=failures,
        scope=reading.scope(summary),
        overview=inline(picture),
        headings=reading.HEADINGS,
        sections=sections,
        boards=boards,
        meanings=MEANINGS,
    )


def study_page(
    title: str, study: str, summary: pd.DataFrame, picture: bytes, failures: list[str]
) -> str:
    """The report on any other study."""
    return render(
        "study.html",
        title=title,
        failures=failures,
        picture=inline(picture),
        columns=COLUMNS[study].values(),
        seeds=summary["seeds"].max() if "seeds" in summary else None,
        tables=study_tables(study, summary),
    )


def explanation_page(
    description: str, sections: dict[str, list[Figure]], notes: list[str], include_rows: bool
) -> str:
    pictures = {title: [*map(inline, figures)] for title, figures in sections.items() if figures}
    return render(
        "explanation.html",
        title="Explanation",
        description=description,
        sections=pictures,
        notes=notes,
        include_rows=include_rows,
    )


def inline(picture: Figure | bytes) -> str:
    png = picture if isinstance(picture, bytes) else as_png(picture)
    return "data:image/png;base64," + base64.b64encode(png).decode()
