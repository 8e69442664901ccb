"""What the columns of its table mean."""

from robustxai.report.summaries import Column

COLUMNS = {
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
}
