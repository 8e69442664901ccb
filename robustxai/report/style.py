"""One look for all plots. The colours are Okabe and Ito's, safe for colour-blind readers."""

from typing import Any

BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
GREY, PALE, INK = "#8a8f98", "#dfe2e6", "#1f2328"
PALETTE = [BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", GREY, "#b3a800", "#5d3a9b"]

STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs is text
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": PALE,
}


def shorten(text: object, limit: int = 44) -> str:
    """The text on one line, cut in the middle if it would crowd out the plot."""
    line = " ".join(str(text).split())
    return line if len(line) <= limit else f"{line[: limit - 14]}…{line[-13:]}"
