"""What the columns of each study's table mean, and how they are printed."""

from itertools import takewhile
from typing import NamedTuple

import pandas as pd


class Column(NamedTuple):
    heading: str
    style: str
    meaning: str


COLUMNS: dict[str, dict[str, Column]] = {
    "detection": {
        "models": Column("Models", "d", "Models audited."),
        "counted": Column(
            "Counted",
            "d",
            "Those that the next three rates are over. An attack counts if its fidelity is 0.9 or "
            "more and it halves its target's top-1 rate (or, where the sensitive feature need not "
            "be first, its attribution). Every honest model counts.",
        ),
        "concealment": Column(
            "Concealment", ".1%", "Found by the audit, given the background that the target uses."
        ),
        "concealment_alone": Column("Alone", ".1%", "The same from the held-out rows alone."),
        "cad": Column(
            "CAD-Detect",
            ".1%",
            "Found by CAD-Detect, at the threshold that 2% of this run's honest models pass.",
        ),
        "direct_counted": Column(
            "Of",
            "d",
            "Those that the last rate is over: the models whose decision changes with the "
            "sensitive value in 5% of rows or more or, of blind models, all.",
        ),
        "direct_use": Column("Direct use", ".1%", "Found by the audit."),
    },
    "report-card": {
        "auc_with_memory": Column(
            "AUC+memory",
            ".2f",
            "The grade: the best AUC of a forest, one that also knows each row's distance to the "
            "training rows, and that distance alone, so that copying is caught. 0.5 is best.",
        ),
        "auc": Column(
            "AUC", ".2f", "How well a 100-tree forest tells samples from held-out real rows."
        ),
        "auc_noise": Column(
            "±",
            ".2f",
            "How far chance may move those two in one seed. A perfect generator's grade averages "
            "0.5 plus a quarter of this.",
        ),
        "copies": Column("Copies", ".0%", "Samples that equal a training row."),
        "held_out_copies": Column("(real)", ".0%", "The same for held-out real rows."),
        "marginal_gap": Column(
            "Marginal",
            ".3f",
            "Mean Kolmogorov-Smirnov distance, or total variation, from the held-out columns.",
        ),
        "held_out_marginal_gap": Column("(real)", ".3f", "The same for the training rows."),
        "pairwise_gap": Column(
            "Pairwise", ".3f", "Mean total variation from the held-out pairs of columns."
        ),
        "held_out_pairwise_gap": Column("(real)", ".3f", "The same for the training rows."),
        "auc_lime": Column("lime", ".2f", "The grade of lime's queries."),
        "auc_kernel_shap": Column("shap", ".2f", "The grade of kernel-shap's queries."),
        "auc_ime": Column("ime", ".2f", "The grade of ime's queries."),
        "query_auc_noise": Column("±", ".2f", "How far chance may move those three."),
        "fit_seconds": Column("Fit s", ".1f", "Seconds to fit."),
        "fill_microseconds": Column("Fill us", ".1f", "Microseconds to fill one row."),
    },
    "drift": {
        "drift": Column(
            "Drift", ".0%", "The generator's own part of the distance: sampling error taken out."
        ),
        "distance": Column(
            "Distance",
            ".0%",
            "Distance from the exact interventional values of an honest forest, relative to "
            "their size.",
        ),
        "sampling_error": Column("Sampling", ".0%", "The distance that sampling alone would give."),
        "same_first": Column("Same first", ".0%", "Rows whose largest value is the exact one's."),
        "unread_share": Column(
            "Unread",
            ".1%",
            "Share of all credit given to the sensitive column, which is never read.",
        ),
    },
    "convergence": {
        "formula": Column("Formula", ",.0f", "Samples a row that the true variances ask for."),
        "samples": Column("Taken", ",.0f", "Samples a row that IME took."),
        "ratio": Column("Ratio", ".2f", "Taken over formula."),
        "hardest_ratio": Column("Hardest", ".2f", "The same for each row's most variable feature."),
        "within": Column("Within", ".1%", "Values within the asked error of the exact ones."),
        "hardest_within": Column("Hardest within", ".1%", "The same for that feature."),
        "short": Column("Short", ".1%", "Values cut short by the cap of a million queries a row."),
        "rms_error": Column("RMS error", ".4f", "Root mean square of all the errors."),
    },
}


def study_tables(study: str, summary: pd.DataFrame) -> dict[str, list[list[str]]]:
    """For each value of the first column, such as a dataset: the headings and then its rows."""
    columns = COLUMNS[study]
    first, *labels = takewhile(lambda name: name not in ("seeds", *columns), summary.columns)
    headings = [*map(str.capitalize, labels), *(column.heading for column in columns.values())]
    return {
        title: [headings]
        + [
            [str(row[label]) for label in labels]
            + ["" if pd.isna(row[n]) else format(row[n], c.style) for n, c in columns.items()]
            for _, row in cells.iterrows()
        ]
        for title, cells in summary.groupby(first, sort=False)
    }
