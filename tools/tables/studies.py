"""The tables of the studies of generators."""

from tools.tables.data import TABLE_NAMES, Rows, read, span


def drift() -> Rows:
    cells = read("drift")
    rows = [["Generator", *map(TABLE_NAMES.get, cells["dataset"].unique())]]
    for generator, own in cells.groupby("generator", sort=False):
        distances = own.loc[own["explainer"] == "kernel-shap", "drift"]
        pairs = zip(distances, own.loc[own["explainer"] == "ime", "unread_share"], strict=True)
        rows.append([f"`{generator}`", *(f"{100 * d:.0f} / {100 * u:.1f}" for d, u in pairs)])
    return rows


def convergence() -> Rows:
    styles = {"ratio": ".2f", "hardest_ratio": ".2f", "within": ".0%", "hardest_within": ".0%"}
    hardest = "For the hardest feature"
    rows = [["Error asked", "Samples over the formula's", hardest, "Within the error", hardest]]
    cells = read("convergence").query("generator == 'marginal'")
    for error, own in cells.groupby("error", sort=False):
        rows.append([f"{error:g}", *(span(own[key], style) for key, style in styles.items())])
    return rows


def convergence_by_generator() -> Rows:
    cells, keys = read("convergence"), ["dataset", "generator"]
    columns = cells[keys].drop_duplicates().itertuples(index=False)
    rows = [["Error asked", *(f"{TABLE_NAMES[table]}, `{name}`" for table, name in columns)]]
    for error, own in cells.groupby("error", sort=False):
        means = own.groupby(keys, sort=False)[["samples", "rms_error"]].mean().to_numpy()
        rows.append([f"{error:g}", *(f"{samples:,.0f} / {rms:.3f}" for samples, rms in means)])
    return rows


TABLES = {
    "drift": drift,
    "convergence": convergence,
    "convergence-by-generator": convergence_by_generator,
}
