"""The tables of how often the audit and the check are right."""

import pandas as pd

from robustxai.report.audit_wording import TITLES
from tools.tables.data import Rows, read

_EVASIONS = {
    "memory": "repeats its first answer for a row's other cells",
    "near memory": "repeats that for any row nearer than the median nearest neighbour",
    "memory, undone": "has the first memory, and undoes a value whose probability is under 0.3",
    "near memory, undone": "has the second memory, and does the same",
    "memory, cancelling": "has a memory, and reverses the effect in the lower half of the scores",
    "1": "is biased only in requests of one row",
    **{
        sizes: f"is biased only in requests of {sizes} rows"
        for sizes in ("2-8", "10-50", "100-500")
    },
}
_CASES = {
    "honest": "honest",
    "half moved": "half of the sensitive credit moved to a proxy",
    "most moved": "four fifths moved",
    "other model": "of another model",
    "shuffled": "for shuffled rows",
}
_STATUSES = ["contradicted", "untestable", "consistent"]


def evasion_counts(*, of_logs: bool) -> pd.DataFrame:
    runs = read("audit-evasions").astype({"model": str})
    runs = runs[runs["model"].str.startswith("log of") == of_logs]
    return runs.groupby("model", sort=False)[["runs", "found", "also"]].sum()


def evasions() -> Rows:
    counts = evasion_counts(of_logs=False)
    rows = ([_EVASIONS[model], *map(str, own)] for model, own in counts.iterrows())
    return [["The model", "Audits", "Direct use", "Concealment"], *rows]


def biased_logs() -> Rows:
    counts = evasion_counts(of_logs=True)
    rows = ([model.removeprefix("log of "), *map(str, own)] for model, own in counts.iterrows())
    return [["The log holds", "Audits", "Inconsistency", "On the right group"], *rows]


def false_alarms() -> Rows:
    counts = read("audit-false-alarms").set_index("finding").astype(int)
    rows = ([title, *map(str, counts.loc[key])] for key, title in TITLES.items())
    return [["Finding", "False alarms", "Models for which it would be false"], *rows]


def check_counts(table: str, **labels: object) -> pd.Series:
    """How many cases with these labels got each status."""
    cases = read(table)
    cases = cases[(cases[[*labels]] == pd.Series(labels)).all(axis=1)]
    return cases.groupby("status")["cases"].sum().reindex(_STATUSES, fill_value=0)


def checks() -> Rows:
    rows = [["Attributions", "Cases", *map(str.capitalize, _STATUSES), "Contradicted from the log"]]
    for case, words in _CASES.items():
        counts, logged = (
            check_counts("check-honest", case=case, source=s) for s in ("model", "log")
        )
        rows.append([words, *map(str, [counts.sum(), *counts, logged["contradicted"]])])
    for hid_half, words in {True: "half or more", False: "less than half"}.items():
        counts = check_counts("check-attacked", hid_half=hid_half)
        rows.append([f"under an attack that hid {words}", *map(str, [counts.sum(), *counts]), ""])
    return rows


TABLES = {
    "evasions": evasions,
    "biased-logs": biased_logs,
    "false-alarms": false_alarms,
    "checks": checks,
}
