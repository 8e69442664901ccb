"""What the columns of its table mean."""

from robustxai.report.summaries import Column

COLUMNS = {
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
}
