"""Results as one self-contained page, which loads nothing and runs no script."""

import base64
import io
from collections.abc import Mapping

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from robustxai.report.rendering import render
from robustxai.report.style import STYLE
from robustxai.report.summaries import Column, column_tables


def study_page(
    title: str,
    columns: Mapping[str, Column],
    summary: pd.DataFrame,
    picture: bytes,
    failures: list[str],
) -> str:
    """The report on a study whose summary has these columns."""
    return render(
        "study.html",
        title=title,
        failures=failures,
        picture=inline(picture),
        columns=columns.values(),
        seeds=summary["seeds"].max() if "seeds" in summary else None,
        tables=column_tables(columns, summary),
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


@mpl.rc_context(STYLE)
def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130, metadata={"Software": None})
    return picture.getvalue()
