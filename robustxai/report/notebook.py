"""Results in a notebook: short words and tables, in which users' text stays text."""

from html import escape

import pandas as pd

from robustxai.core.text import show_cell


def html(heading: str, *parts: str | pd.DataFrame | None) -> str:
    """Empty parts are left out."""
    shown = [f"<p><strong>{escape(heading)}</strong></p>"]
    for part in parts:
        if isinstance(part, pd.DataFrame):
            limits = {"max_rows": 40, "max_cols": 30}
            shown.append(part.to_html(float_format=show_cell, na_rep="missing", border=0, **limits))
        elif part:
            shown.append(f"<p>{escape(part)}</p>")
    # These classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(shown)}</div>'
