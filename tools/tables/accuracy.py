"""The tables of the explainers' accuracy, of over-reliance and of repairs."""

import pandas as pd

from tools.tables.data import TABLE_NAMES, Rows, read, span


def intervals() -> Rows:
    rows = [["Explainer", "Case", "Covered", "The worst feature", "Width"]]
    cases = read("accuracy-intervals").sort_values("explainer", kind="stable", ascending=False)
    for (explainer, case), own in cases.groupby(["explainer", "case"], sort=False):
        width = span(own["width"], ".1f") if own["width"].notna().any() else "no error was made"
        figures = span(own["covered"], ".0%"), f"{own['least'].min():.0%}", width
        rows.append([f"`{explainer}`", case, *figures])
    return rows


def ime() -> Rows:
    rows = [["Case", "Error asked", "The worst feature within it", "The most samples"]]
    for case, own in read("accuracy-ime").groupby("case", sort=False):
        styles = {"error": "g", "within": ".0%", "samples": ".1f"}
        rows.append([case, *(span(own[key], style) for key, style in styles.items())])
    return rows


def distilled() -> Rows:
    errors = read("distilled-error")
    rows = [["Model", *map(TABLE_NAMES.get, errors["table"].unique())]]
    for model, own in errors.groupby("model", sort=False):
        rows.append([model, *(f"{c.error:.3f} / {c.coverage:.0%}" for c in own.itertuples())])
    return rows


def blind_distilled() -> Rows:
    rows = [["Blind models", "Number", "Read", "Cannot be told", "Not read", "Top-1 rate"]]
    for is_noisy, own in read("blind-distilled").groupby("noisy"):
        first = (own["first"] * own["models"]).sum() / own["models"].sum()
        counts = _counts(own, ["read", "cannot be told", "not read"])
        rows.append(["noisy" if is_noisy else "without noise", *counts, f"{first:.2%}"])
    return rows


def blind_real_rows() -> Rows:
    statuses = ["used", "cannot be told from its proxies", "too few rows to tell"]
    statuses += ["too small to tell", "refused"]
    rows = [["Blind models", "Number", *map(str.capitalize, statuses)]]
    for has_proxies, own in read("blind-real-rows").groupby("proxies"):
        target = "the sensitive feature" if has_proxies else "the outcome"
        rows.append([f"trained to predict {target}", *_counts(own, statuses)])
    return rows


def _counts(table: pd.DataFrame, statuses: list[str]) -> list[str]:
    """Of all the models, and then of those with each status."""
    counts = table.set_index("status")["models"].reindex(statuses, fill_value=0)
    return [*map(str, [table["models"].sum(), *counts])]


def reliance_false_alarms() -> Rows:
    names = {
        "bundled tables": "fitted to the five bundled tables",
        "dominant feature": "fitted where one feature's true coefficient is eight times the next",
        "skewed amounts": "the true means of skewed amounts, where they could be tested",
    }
    sums = read("reliance-honest").groupby("case", sort=False).sum()
    rows = ([names[own.Index], str(own.models), str(own.named)] for own in sums.itertuples())
    return [["Models with no planted excess", "Number", "Features named"], *rows]


def reliance_power() -> Rows:
    headings = {"outcome": "Outcome", "rows": "Rows", "1": "True model"}
    headings |= {times: f"Times {times}" for times in "235"} | {"others": "Another feature"}
    runs = read("reliance-planted").sort_values(["outcome", "rows"])
    runs["rows"] = runs["rows"].map("{:,}".format)
    return [[*headings.values()], *runs[[*headings]].astype(str).to_numpy().tolist()]


def repairs() -> Rows:
    def scores(model: pd.Series, when: str) -> list[str]:
        return [f"{model[f'{key} {when}']:.3f}" for key in ("auc", "ks", "log_loss")]

    models = read("repair")
    rows = [["Model", "Constraints", "AUC", "KS", "Log-loss", "Mean change in a row's probability"]]
    rows.append(["free", "0", *scores(models.iloc[0], "before"), ""])
    for _, own in models.iterrows():
        rows.append(
            [own["model"], str(own["features"]), *scores(own, "after"), f"{own['change']:.3f}"]
        )
    return rows


TABLES = {
    "intervals": intervals,
    "ime": ime,
    "distilled": distilled,
    "blind-distilled": blind_distilled,
    "blind-real-rows": blind_real_rows,
    "reliance-false-alarms": reliance_false_alarms,
    "reliance-power": reliance_power,
    "repairs": repairs,
}
