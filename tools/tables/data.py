"""The committed result files, from which the manual's tables are made."""

from pathlib import Path

import pandas as pd

from robustxai.harness.benchmark import stored_path

DATA = Path(__file__).parents[2] / "docs/results/data"
_ENTRY = ["explainer", "generator"]
#: A table's headings, and then its rows.
Rows = list[list[str]]
TABLE_NAMES = {
    "compas": "COMPAS",
    "german": "German",
    "communities": "Communities",
    "mvnorm": "MvNormData",
    "credit": "Credit",
}


def path_of(name: str) -> Path:
    """The benchmark's file ships with the package, which places users' explainers in it."""
    return stored_path() if name == "worst_case" else DATA / f"{name}.csv"


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(path_of(name))


def store(name: str, summary: pd.DataFrame) -> None:
    """Replace a suite's file. In the benchmark's, replace only the entries that were run."""
    if name == "worst_case":
        stored = read(name)
        is_rerun = stored.set_index(_ENTRY).index.isin(summary.set_index(_ENTRY).index)
        summary = pd.concat([table for table in (stored[~is_rerun], summary) if len(table)])
    summary.to_csv(path_of(name), index=False, float_format="%.6g", lineterminator="\n")


def span(values: pd.Series, style: str) -> str:
    """Such as "1.2-3.4", or one figure if the least and the greatest look alike."""
    low, high = (format(value, style) for value in (values.min(), values.max()))
    return low if low == high else f"{low.removesuffix('%')}-{high}"
