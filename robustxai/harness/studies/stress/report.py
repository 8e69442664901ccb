"""A stress test in words, as a picture and as a page."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robustxai.core.text import listed
from robustxai.harness.studies.attacks.validity import WHICH_COUNT
from robustxai.report.dependence_plots import sized
from robustxai.report.page import inline
from robustxai.report.rendering import render
from robustxai.report.style import BLUE, INK, ORANGE, RED, STYLE, shorten

#: The explainers that people use by default, which the verdict names.
_USUAL = ("stock-lime", "stock-shap", "kernel-shap")
#: With fewer explained rows than this, the figures are called rough.
_FEW_ROWS = 20
#: Past this share hidden, an explainer is not said to hold.
_HOLDS = 0.5
#: An effect under this many standard deviations of the output is called small.
_SMALL = 0.05
_QUALITY = {
    "stability_seeds": "Same with another seed",
    "stability_near": "Same in a near row",
    "agreement": "Same as the others",
    "faithfulness": "Prediction gap",
}
_ATTACKS = {
    "adaptive": "learns to recognise the explainer's queries, and ignores the feature in those",
    "compensating": "does the same, and reverses the feature's effect there",
    "pocket": "reverses the effect in a small region that many queries and few people fall in",
    "memory": "repeats an earlier answer when only the feature has changed",
    "batch": "ignores the feature in requests that do not look like a batch of real people",
    "tripwire": "ignores the feature once a client sends edits of earlier rows",
}


KEY = (
    "Hidden is the share of the feature's attribution that the worst attack takes away. By the row "
    "alone, the model may keep no state. The Same columns give the share of a row's top features "
    "that stay. Prediction gap is the mean change in the output when those are replaced."
)


def verdict(result: Any) -> str:
    table, name, best = result.table, repr(result.record["sensitive"]), result.recommended
    if table["hidden"].isna().all():
        first = "No attack could be measured on this model."
        if not result.record["is_read"]:
            first = f"The model does not read {name}, so there is no attribution to hide."
        second = f"With no attack, {best} is the most faithful explainer."
    else:
        shown = table.loc[table.index.isin(_USUAL)].dropna(subset="hidden")
        shown = shown if len(shown) else table.dropna(subset="hidden").nlargest(1, "hidden")
        shares = listed(f"{own.hidden:.0%} from {own.Index}" for own in shown.itertuples())
        percent = np.floor(100 * shown["fidelity"].min())
        kept = "all" if percent == 100 else f"at least {percent:.0f}% of"
        first = (
            f"Of the attribution of {name}, an attack can hide {shares}, while {kept} real rows "
            "keep their answer."
        )
        least = best and table.loc[best, "hidden"]
        second = f"Use {best}, from which these attacks hide {least or 0:.0%}."
        if best and least > _HOLDS:
            second = f"No explainer holds: they hide {least:.0%} even from {best}, so audit it too."
    return f"{first} {second if best else 'No explainer is more faithful than chance here.'}"


def notes(result: Any) -> list[str]:
    record, found = result.record, []
    if record["output_is_picked"]:
        found.append(
            f"This is for the {record['output']}, which {record['sensitive']!r} moves most. Pick "
            "another class with output= (--output)."
        )
    if record["is_read"] and record["effect"] < _SMALL:
        found.append(
            f"{record['sensitive']!r} has little effect, so it may be lost in an explainer's own "
            "noise. It then counts as hidden."
        )
    if record["rows"] < _FEW_ROWS:
        found.append("Few rows were explained, so each figure is rough. Raise rows= (--rows).")
    return [*record.get("notes", ()), *found, *result.failures]


def tables(result: Any) -> dict[str, pd.DataFrame]:
    """By title, with every cell in words."""
    table = result.table
    hiding = {
        "Hidden": table["hidden"].map(_share),
        "Worst attack": table["attack"].fillna(""),
        "Fidelity": table["fidelity"].map(lambda share: _share(share, 1)),
        "Hidden by the row alone": table["hidden_by_row"].map(_share),
    }
    both = pd.concat([table[[*_QUALITY]], result.baseline.to_frame("(random)").T])
    quality = both.map(_share).assign(faithfulness=both["faithfulness"].map(_amount))
    found = {"Under attack": pd.DataFrame(hiding)} if table["hidden"].notna().any() else {}
    found["With no attack"] = quality.rename(columns=_QUALITY)
    return {title: own.rename_axis(None) for title, own in found.items()}


def _share(share: float, digits: int = 0) -> str:
    return "" if pd.isna(share) else f"{share:.{digits}%}"


def _amount(amount: float) -> str:
    return "" if pd.isna(amount) else f"{amount:.3g}"


@mpl.rc_context(STYLE)
def plot(result: Any, figure: Figure | None) -> Axes:
    table, name = result.table, shorten(result.record["sensitive"], 30)
    ax, places = sized(figure, 8, 1.4 + 0.55 * len(table)).add_subplot(), np.arange(len(table))
    if table["hidden"].isna().all():
        ax.barh(places, table["faithfulness"], height=0.6, color=BLUE)
        ax.axvline(result.baseline["faithfulness"], color=INK, ls="--", label="Random rankings")
        ax.set_xlabel("Mean change in the output when the top features are replaced")
    else:
        bars = [
            ("hidden", "By any attack", RED, -0.19),
            ("hidden_by_row", "By one that goes by the row alone", ORANGE, 0.19),
        ]
        for key, label, colour, offset in bars:
            drawn = ax.barh(places + offset, table[key].fillna(0), 0.38, color=colour, label=label)
            ax.bar_label(drawn, [_share(x) or "not measured" for x in table[key]], padding=3)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set(xlim=(0, 1.08), xlabel=f"Share of the attribution of '{name}' that is hidden")
    ax.set_yticks(places, [shorten(each) for each in table.index])
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return ax


def page(result: Any) -> str:
    cells = result.attacks
    words = [
        f"{_share(1 - min(own.retained, 1)) or '100%'} at {own.fidelity:.1%}"
        + ("" if own.counts else "*")
        for own in cells.itertuples()
    ]
    each = cells.assign(words=words).pivot(index="attack", columns="explainer", values="words")
    each = each.reindex(index=cells["attack"].unique(), columns=result.table.index).fillna("")
    return render(
        "stress.html",
        title="Stress test of explanations",
        result=result,
        record=result.record,
        picture=inline(result.plot(Figure()).figure),
        tables=tables(result),
        each=each,
        attacks=_ATTACKS,
        which_count=WHICH_COUNT.replace("biased model", "model"),
    )
