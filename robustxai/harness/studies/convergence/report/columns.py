"""What the columns of its table mean."""

from robustxai.report.summaries import Column

COLUMNS = {
    "formula": Column("Formula", ",.0f", "Samples a row that the true variances ask for."),
    "samples": Column("Taken", ",.0f", "Samples a row that IME took."),
    "ratio": Column("Ratio", ".2f", "Taken over formula."),
    "hardest_ratio": Column("Hardest", ".2f", "The same for each row's most variable feature."),
    "within": Column("Within", ".1%", "Values within the asked error of the exact ones."),
    "hardest_within": Column("Hardest within", ".1%", "The same for that feature."),
    "short": Column("Short", ".1%", "Values cut short by the cap of a million queries a row."),
    "rms_error": Column("RMS error", ".4f", "Root mean square of all the errors."),
}
