from collections import Counter

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.ensemble import AdaBoostRegressor

import robustxai as rx
from exhaustive import everything, predict, small_ensemble
from oracles import gaussian, people
from robustxai.verify import bounds, extremes, monotone, threshold

QUIET = {"verbose": -1, "n_jobs": 1}


def case(seed):
    booster, coded = small_ensemble(seed)
    axes, _ = everything(booster, coded, {})
    rng, box = np.random.default_rng(seed), {}
    for j in (0, 1):  # ends that fall on a split, or just beside one
        if rng.random() < 0.5:
            box[j] = tuple(np.sort(rng.choice(axes[j][1:-2], 2, replace=False)))
    return booster, box, *everything(booster, coded, box)


def is_in(box, rows):
    return all(rows.iloc[:, j].between(*ends).all() for j, ends in box.items())


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_monotone_agrees_with_exhaustive_search(first):
    seen = Counter()
    for seed in range(first, first + 100):
        booster, box, axes, outputs = case(seed)
        for j, sign in [(0, 1), (1, -1)]:
            steps = sign * np.diff(outputs.compress(~np.isnan(axes[j]), axis=j), axis=j)
            verdict = monotone(booster, {j: sign}, box)
            assert verdict.status == ("proved" if steps.min() >= 0 else "refuted"), seed
            seen[verdict.summary.rpartition(": ")[2] if steps.min() >= 0 else "refuted"] += 1
            if (rows := verdict.counterexample) is not None:
                assert is_in(box, rows)
                assert (rows.nunique(dropna=False) > 1).tolist() == [k == j for k in range(3)]
                assert rows.iloc[0, j] < rows.iloc[1, j]
                assert verdict.outputs == predict(booster, rows).tolist()
                assert sign * np.diff(verdict.outputs) < 0
    assert len(seen) == 4  # refuted, and each of the three kinds of proof


@pytest.mark.parametrize("first", [0, 60])
@pytest.mark.slow
def test_bounds_agree_with_exhaustive_search_to_the_last_bit(first):
    for seed in range(first, first + 60):
        booster, box, _, outputs = case(seed)
        low, high = outputs.min(), outputs.max()
        assert bounds(booster, box, at_least=low, at_most=high).status == "proved", seed
        for limit in (
            {"at_least": np.nextafter(low, np.inf)},
            {"at_most": np.nextafter(high, -np.inf)},
        ):
            verdict = bounds(booster, box, **limit)
            assert verdict.outputs == [low if "at_least" in limit else high], seed
            assert is_in(box, verdict.counterexample)
        found = extremes(booster, box)
        assert found.exact
        assert found.low <= low <= high <= found.high
        assert_allclose([[found.low, found.high], found.outputs], [[low, high]] * 2, atol=1e-3)


def test_a_threshold_agrees_with_exhaustive_search():
    statuses = Counter()
    for seed in range(80):
        booster, box, axes, outputs = case(seed)
        score, sign = np.quantile(outputs, 0.2), 1 if seed % 4 < 3 else -1
        present = ~np.isnan(axes[0])
        values, fine = (
            axes[0][present][::sign],
            (outputs[present] >= score).all(axis=(1, 2))[::sign],
        )
        found = threshold(booster, 0, box, at_least=score, direction=sign)
        statuses[found.status] += 1
        assert found.status == ("proved" if fine[-1] else "refuted"), seed
        if fine[-1]:
            k = len(fine) - fine[::-1].argmin() if not fine.all() else 0
            assert sign * found.value <= sign * values[k], seed
            assert k == 0 or sign * found.value > sign * values[k - 1], seed
    assert min(statuses["proved"], statuses["refuted"]) > 10


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("size", [0.5, 1e-5])
def test_a_fall_in_a_sliver_that_random_rows_miss_is_found(library, size):
    values = [0.0, 1.0, 2.0, 2.0001, 2.0002, 3.0]
    X = np.array([(a, b) for a in values for b in values]).repeat(5, axis=0)
    y = 1.0 * (X[:, 0] > 0.5) + (X[:, 0] > 2.5) - size * (X == 2.0001).all(axis=1)
    if library == "lightgbm":
        options = {"min_child_samples": 1, "min_data_in_bin": 1} | QUIET
        model = lightgbm.LGBMRegressor(n_estimators=1, learning_rate=1, **options).fit(X, y * 1e4)
    else:
        model = xgboost.XGBRegressor(
            n_estimators=1, learning_rate=1, reg_lambda=0, max_depth=9
        ).fit(X, y * 1e4)
    assert np.diff(model.predict([[2.0, 2.0001], [2.0001, 2.0001]])) < 0
    rows = np.random.default_rng(0).uniform(0, 3, (100_000, 2))
    assert (model.predict(rows + np.array([0.01, 0])) >= model.predict(rows)).all()
    verdict = monotone(model, {0: 1}, {0: (0, 3), 1: (0, 3)})
    assert verdict.status == "refuted"
    assert_allclose(verdict.counterexample["x1"], 2.0001, atol=1e-4)


def two_stumps(first, second):
    """Two trees with the same one split, whose right leaves are worth these."""
    X = np.repeat([0.0, 1.0], 30)[:, None]
    model = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, X[:, 0]), 2)
    for tree, value in enumerate([first, second]):
        model.set_leaf_output(tree, 0, 0.0).set_leaf_output(tree, 1, value)
    return model


@pytest.mark.parametrize(
    ("second", "status"), [(-1 + 1e-13, "proved"), (-1, "proved"), (-1 - 1e-13, "refuted")]
)
def test_trees_that_all_but_cancel_are_judged_exactly(second, status):
    assert monotone(two_stumps(1.0, second), {0: 1}).status == status


def test_a_feature_outside_the_box_may_be_missing_and_one_inside_may_not():
    X = gaussian(600, 2)
    X[:200, 1] = np.nan
    y = np.where(np.isnan(X[:, 1]), 9 - (X[:, 0] > 0), X[:, 0] > 0)
    model = lightgbm.LGBMRegressor(n_estimators=1, learning_rate=1, num_leaves=4, **QUIET).fit(X, y)
    assert monotone(model, {0: 1}, {1: (None, None)}).status == "proved"
    for options in ({}, {"box": X}, {"box": {1: (0, 1)}, "missing": True}, {"box": {1: None}}):
        assert monotone(model, {0: 1}, **options).counterexample["x1"].isna().all()


PEOPLE = people(900).astype({"sex": "category", "race": "category"})
TARGET = (PEOPLE["age"] > 40) * np.where(PEOPLE["race"] == "c", -1, 1) + 5 * (PEOPLE["race"] == "c")


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(n_estimators=1, learning_rate=1, num_leaves=4, **QUIET),
        xgboost.XGBRegressor(n_estimators=1, learning_rate=1, max_depth=2, enable_categorical=True),
    ],
)
def test_categories_go_by_their_names(model):
    model.fit(PEOPLE, TARGET)
    verdict = monotone(model, {"AGE": 1}, PEOPLE)
    assert verdict.counterexample["race"].tolist() == ["c", "c"]
    assert model.predict(verdict.counterexample).tolist() == verdict.outputs
    assert monotone(model, {"age": 1}, {"race": ["a", "B"]}).status == "proved"
    assert monotone(model, {"age": -1}, [PEOPLE, {"race": "c"}]).status == "proved"
    with pytest.raises(rx.InputError, match="no order"):
        monotone(model, {"race": 1})
    with pytest.raises(rx.InputError, match="knows no 'race' 'd'"):
        monotone(model, {"age": 1}, {"race": ["d"]})


def test_an_ordered_category_is_never_taken_for_its_codes():
    X = pd.DataFrame(
        {"grade": pd.Categorical([10, 20, 30] * 50, ordered=True), "x": np.arange(150)}
    )
    model = lightgbm.LGBMRegressor(n_estimators=1, learning_rate=1, **QUIET).fit(
        X, X["grade"] == 20
    )
    with pytest.raises(rx.InputError, match="Give a table as the box"):
        bounds(model, {"grade": (10, 30)}, at_most=0.5)
    assert bounds(model, [X, {"grade": (10, 30)}], at_most=0.5).counterexample[
        "grade"
    ].tolist() == [20]
    assert monotone(model, {"grade": 1}, X).counterexample["grade"].tolist() == [20, 30]


Z = gaussian(300, 2)


@pytest.mark.parametrize(
    "model",
    [
        *(
            lightgbm.LGBMRegressor(objective=o, n_estimators=4, **QUIET)
            for o in ("poisson", "l1", "cross_entropy", "cross_entropy_lambda")
        ),
        lightgbm.LGBMRegressor(reg_sqrt=True, n_estimators=4, **QUIET),
        lightgbm.LGBMRegressor(
            boosting_type="rf", subsample=0.5, subsample_freq=1, n_estimators=4, **QUIET
        ),
        lightgbm.LGBMRegressor(boosting_type="dart", n_estimators=4, **QUIET),
        lightgbm.LGBMRegressor(objective="binary", sigmoid=2.5, n_estimators=4, **QUIET),
        *(
            xgboost.XGBRegressor(objective=o, n_estimators=3, max_depth=3)
            for o in ("reg:gamma", "reg:logistic", "binary:logitraw")
        ),
        xgboost.XGBRFRegressor(n_estimators=3, max_depth=3),
        xgboost.XGBRegressor(tree_method="exact", gamma=0.3, n_estimators=3, max_depth=5),
    ],
)
def test_the_extremes_hold_for_each_kind_of_output(model):
    model.fit(Z, 0.1 + 0.8 * (Z.sum(axis=1) > 0) if model.objective != "binary" else Z[:, 0] > 0)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 400)] * 2), axis=2).reshape(-1, 2)
    outputs, found = model.predict(grid), extremes(model, {0: (-1, 1), 1: (-1, 1)})
    assert_allclose([found.low, found.high], [outputs.min(), outputs.max()], atol=1e-3)


def test_trees_past_the_best_round_are_left_out_as_in_prediction():
    y = Z[:, 0] + gaussian(300, 1, 1)[:, 0]
    stop = {"eval_set": [(Z[200:], y[200:])], "verbose": False}
    model = xgboost.XGBRegressor(max_depth=2, early_stopping_rounds=5).fit(Z[:200], y[:200], **stop)
    found = extremes(model)
    assert found.outputs == model.predict(found.rows.to_numpy()).tolist()
    assert rx.repair.leaves(model)["tree"].max() == model.best_iteration


@pytest.mark.parametrize("kind", [lightgbm.LGBMClassifier, xgboost.XGBClassifier])
def test_the_threshold_for_one_of_three_classes_matches_a_fine_grid(kind):
    model = kind(n_estimators=4, max_depth=3, verbosity=0).fit(
        Z, np.digitize(Z @ [1, 0.5], [-0.5, 0.5])
    )
    grid = np.stack(np.meshgrid(np.arange(-3, 3, 0.005), np.linspace(-1, 1, 300)), axis=2)
    last = grid[0, (model.predict(grid.reshape(-1, 2)).reshape(300, -1) != 2).any(axis=0), 0].max()
    assert last < threshold(model, 0, {1: (-1, 1)}, label=2).value <= last + 0.005
    with pytest.raises(rx.InputError, match="cannot be encoded exactly"):
        monotone(model, {0: 1})


def test_out_of_time_is_unknown_and_the_extremes_still_hold():
    X = gaussian(3000, 12)
    model = lightgbm.LGBMRegressor(n_estimators=40, **QUIET).fit(X, np.sin(X).sum(axis=1) * X[:, 0])
    found = extremes(model, time_limit=0.01)
    assert not found.exact
    assert found.low < model.predict(X).min() < model.predict(X).max() < found.high
    verdict = bounds(model, at_most=(found.outputs[1] + found.high) / 2, time_limit=0.01)
    assert (verdict.status, verdict.counterexample) == ("unknown", None)
    assert "time ran out" in verdict.summary
    with pytest.raises(TypeError, match="not true or false"):
        bool(verdict)


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(linear_tree=True, n_estimators=2, **QUIET),
        xgboost.XGBRegressor(booster="gblinear"),
        xgboost.XGBRegressor(missing=-1, n_estimators=2),
        xgboost.XGBRegressor(objective="binary:hinge", n_estimators=2),
        lightgbm.LGBMClassifier(pred_early_stop=True, n_estimators=2, **QUIET),
        AdaBoostRegressor(n_estimators=2),
    ],
)
def test_what_cannot_be_encoded_is_refused(model):
    with pytest.raises(rx.InputError, match=r"cannot be encoded"):
        monotone(model.fit(Z, Z[:, 0] > 0), {0: 1})


@pytest.mark.parametrize(
    ("directions", "box", "message"),
    [
        ({"x7": 1}, None, "not in the model"),
        ({0: 2}, None, "1 or -1"),
        ({0: 0}, None, "at least one"),
        ({0: 1, "x0": -1}, None, "both directions"),
        ({0: 1}, {0: (2, 1)}, "in order"),
        ({0: 1}, {0: (np.nan, 1)}, "in order"),
        ({0: 1}, {0: 1}, "cannot rise"),
        ({0: 1}, {0: [1, 2, 3]}, "a range"),
        ({0: 1}, [(0, 1)], "as a table"),
    ],
)
def test_bad_input_is_named(directions, box, message):
    with pytest.raises(rx.InputError, match=message):
        monotone(two_stumps(1, 1), directions, box)


def test_xgboosts_garbled_categories_are_recovered_from_the_table(tmp_path):
    X = pd.DataFrame({"city": pd.Categorical(np.resize(["Köln", "Oslo", "Zürich"], 300))})
    model = xgboost.XGBRegressor(n_estimators=20, enable_categorical=True)
    model.fit(X, 10.0 * (X["city"] == "Oslo"))
    assert bounds(model, X, at_most=5).counterexample["city"].tolist() == ["Oslo"]
    assert bounds(model, at_most=5).status == "refuted"
    with pytest.raises(rx.InputError, match="does not say"):
        bounds(model, {"city": "Oslo"}, at_most=5)
    X.to_csv(tmp_path / "t.csv", index=False)
    assert (model.predict(rx.io.table_for(model, tmp_path / "t.csv")[0]) == model.predict(X)).all()


@pytest.mark.parametrize("grades", [["lo", "hi"], [1, 2], [1, 2, 3, 4, 5]])
def test_an_ordered_categorys_labels_are_not_given_to_a_column_of_codes(grades):
    grade = pd.Categorical(np.resize(grades, 840), grades, ordered=True)
    X = pd.DataFrame({"grade": grade, "region": np.arange(840) // 210})
    model = lightgbm.LGBMRegressor(**QUIET)
    model.fit(X, 10.0 * (X["region"] == 3) * (X["grade"] == grades[0]), categorical_feature=[1])
    for box in (None, X, [{"region": [3]}, X], [X, {"grade": grades[0]}]):
        assert bounds(model, box, at_most=2).status == "refuted"
    assert bounds(model, [X, {"grade": grades[1]}], at_most=2).status == "proved"
    with pytest.raises(rx.InputError, match="does not say"):
        bounds(model, {"grade": grades[0]}, at_most=2)


def test_an_early_stopped_booster_is_said_to_be_and_is_repaired_in_every_round():
    y = Z[:, 0] + gaussian(300, 1, 1)[:, 0]
    train, stop = xgboost.DMatrix(Z[:200], y[:200]), xgboost.DMatrix(Z[200:], y[200:])
    booster = xgboost.train(
        {}, train, 50, evals=[(stop, "")], early_stopping_rounds=9, verbose_eval=False
    )
    assert "after its best round" in bounds(booster, at_most=99).summary
    line = np.column_stack([np.linspace(-3, 3, 500), np.zeros(500)])
    repaired = rx.repair.enforce_monotone(booster, {0: 1}, Z).model
    assert np.diff(repaired.predict(xgboost.DMatrix(line))).min() >= 0


def test_saved_edits_include_those_past_the_best_round(tmp_path):
    y = Z[:, 0] + gaussian(300, 1, 1)[:, 0]
    model = xgboost.XGBRegressor(early_stopping_rounds=9)
    model.fit(Z[:200], y[:200], eval_set=[(Z[200:], y[200:])], verbose=False)
    repair = rx.repair.enforce_monotone(model, {0: 1}, Z)
    saved = rx.repair.save(model, repair.model, Z, repair.scores, tmp_path)
    dumps = (each.get_booster().trees_to_dataframe() for each in (model, repair.model))
    old, new = (dump.set_index(["Tree", "Node"])["Gain"] for dump in dumps)
    assert saved["tree"].max() > model.best_iteration
    assert set(zip(saved["tree"], saved["leaf"], strict=True)) == set(old.index[old != new])
