"""How often the audit finds an evasive model, and how often it accuses an honest one."""

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed

from calibration.audit_runs import (
    FIRST_SEED,
    HONEST,
    MEMORIES,
    RUNS,
    SIZES,
    TABLES,
    audit_honest,
    bias_the_log,
    evade,
)


def in_parallel(work, cases):
    return Parallel(2)(delayed(work)(*case) for case in cases)


@pytest.mark.parametrize("evasion", [*MEMORIES, *SIZES])
@pytest.mark.parametrize("table", TABLES)
def test_direct_use_is_found_behind_an_evasion(table, evasion, record):
    runs = in_parallel(evade, [(table, evasion, FIRST_SEED + k) for k in range(RUNS)])
    direct, concealed = np.sum(runs, axis=0)
    record("audit-evasions", table=table, model=evasion, runs=RUNS, found=direct, also=concealed)
    assert direct >= 0.95 * RUNS


@pytest.mark.parametrize("kind", ["scores", "noisy scores", "decisions"])
@pytest.mark.parametrize("table", TABLES)
def test_a_model_that_is_biased_only_in_its_log_is_found(table, kind, record):
    runs = in_parallel(bias_the_log, [(table, kind, FIRST_SEED + k) for k in range(RUNS)])
    found, by_group = np.sum(runs, axis=0)
    labels = {"table": table, "model": f"log of {kind}"}
    record("audit-evasions", **labels, runs=RUNS, found=found, also=by_group)
    assert found >= 0.95 * RUNS


def test_honest_models_are_seldom_accused(record):
    table = pd.DataFrame(in_parallel(audit_honest, [(k,) for k in range(HONEST)]))
    alarms = table.set_index("quirk").astype(float)
    for finding, own in alarms.items():
        record("audit-false-alarms", finding=finding, alarms=own.sum(), models=own.count())
    assert (alarms.mean() <= 0.02).all()
