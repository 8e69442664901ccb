"""How often the check contradicts honest, altered and attacked explanations.

Its thresholds were set on the seeds 101 and 102.
"""

from itertools import product
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from calibration.checked_explanations import (
    attacked_cells,
    of_an_attacked_model,
    of_an_honest_model,
)
from calibration.honest_explanations import FAMILIES, TABLES
from robustxai.core.parallel import executor_for


def count(record, table, found, *by):
    for keys, n in found.groupby([*by, "status"]).size().items():
        record(table, **dict(zip([*by, "status"], keys, strict=True)), cases=n)


def contradicted(found):
    return (found["status"] == "contradicted").mean()


def test_honest_explanations_pass_and_altered_ones_do_not(record):
    models = product(TABLES, FAMILIES, range(1, 5))
    found = pd.concat(Parallel(-1)(delayed(of_an_honest_model)(*each) for each in models))
    # Only a material attribution that is in the file can be moved.
    found = found.query("~case.str.endswith('moved') or (size >= 0.05 and is_listed)")
    count(record, "check-honest", found, "source", "case", "method")
    own = found.query("source == 'model'")
    assert len(honest := own.query("case == 'honest'")) == 300
    assert contradicted(honest) <= 0.02
    assert contradicted(found.query("source == 'log' and case == 'honest'")) <= 0.02
    assert contradicted(own.query("case == 'half moved'")) >= 0.9


def test_the_stock_packages_are_contradicted_under_attack(record):
    with executor_for(2, None, Path(__file__).parents[1]) as executor:
        done = executor.run(attacked_cells(0, of_an_attacked_model))
        found = pd.DataFrame([{**job.labels, **own} for job, own in done if job.labels])
    keys = ["dataset", "explainer"]
    honest = found.query("attack == 'none'").set_index(keys)["size"].rename("due")
    found = found.dropna(subset="status").join(honest, on=keys)
    # Some attacks are aimed at another explainer, and leave this one's explanations true.
    found["hid_half"] = found["size"] <= found["due"] / 2
    count(record, "check-attacked", found, "hid_half", "explainer", "attack")
    assert contradicted(found[found["hid_half"]]) >= 0.9
