"""What the columns of its table mean."""

from robustxai.report.summaries import Column

COLUMNS = {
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
}
