from itertools import product

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from exhaustive import everything, predict, small_ensemble
from oracles import gaussian
from robustxai.repair import enforce_monotone, leaves


@pytest.mark.parametrize("first", [0, 50])
@pytest.mark.slow
def test_a_repaired_model_is_monotone_to_the_last_bit_on_every_row(first):
    rows, n_edits = gaussian(100, 3).round().clip(0), 0
    for seed in range(first, first + 50):
        booster, coded = small_ensemble(seed)
        before = predict(booster, rows)
        repair = enforce_monotone(booster, {0: 1, "x1": -1}, rows)
        _, outputs = everything(repair.model, coded, {})
        assert np.diff(outputs[:-1], axis=0).min() >= 0, seed
        assert np.diff(outputs[:, :-1], axis=1).max() <= 0, seed
        assert_array_equal(predict(booster, rows), before)
        old, new = leaves(booster), leaves(repair.model)
        changed = old.assign(after=new["value"])[old["value"] != new["value"]]
        assert {*map(tuple, changed[["tree", "leaf", "value", "after"]].to_numpy())} == {
            *map(tuple, repair.edits[["tree", "leaf", "before", "after"]].to_numpy())
        }
        assert enforce_monotone(repair.model, {0: 1, 1: -1}, rows).edits.empty
        n_edits += len(repair.edits)
    assert n_edits > 100


def staircase(values):
    X = np.arange(len(values)).repeat(5)[:, None] * 1.0
    options = {"min_data_in_leaf": 1, "min_data_in_bin": 1, "verbose": -1}
    model = lightgbm.train(options, lightgbm.Dataset(X, X[:, 0]), 1)
    for leaf, value in zip(model.predict(X[::5], pred_leaf=True)[:, 0], values, strict=True):
        model.set_leaf_output(0, int(leaf), value)
    return model


@pytest.mark.parametrize("seed", range(10))
def test_no_monotone_tree_changes_the_rows_less(seed):
    rng = np.random.default_rng(seed)
    values, counts = rng.normal(size=5), rng.integers(1, 30, 5)
    X = np.arange(5.0).repeat(counts)[:, None]
    repair = enforce_monotone(staircase(values), {0: 1}, X)
    rising = (new for new in product(values, repeat=5) if (np.diff(new) >= 0).all())
    least = min(counts @ np.abs(new - values) for new in rising)
    assert repair.scores.loc["mean_change", "after"] * len(X) == pytest.approx(least, abs=0.05)


def test_a_fall_far_below_the_solvers_tolerance_is_repaired():
    X = np.arange(4.0)[:, None]
    repair = enforce_monotone(staircase([0, 1 + 1e-14, 1, 2]), {0: 1}, X)
    assert len(repair.edits) == 1
    assert np.diff(repair.model.predict(X)).min() == 0
