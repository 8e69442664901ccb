import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
import shap
from pandas.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

import robustxai as rx
from oracles import mixed_table
from robustxai.harness import load_suite
from robustxai.harness.runner import plan

TABLE = mixed_table(200)
DATASET = {"frame": TABLE, "sensitive": "sex"}
TREE = {"name": "slack-ime", "discriminator": DecisionTreeClassifier(), "label": "tree"}


def run(*, dataset=DATASET, rows=10, seeds=(0,), jobs=1, out=None, **grid):
    grid = {"attacks": [TREE], "explainers": ["lime"]} | grid
    suite = {"datasets": [dataset], "rows": rows, "seeds": list(seeds), "grid": [grid]}
    return rx.run(suite, jobs=jobs, out=out, progress=False)


@pytest.mark.slow
def test_the_numbers_do_not_depend_on_jobs_or_on_the_other_cells():
    grid = {"explainers": ["stock-lime", "ime"], "generators": ["marginal", "kmeans"]}
    serial, parallel = (run(seeds=[0, 1, 2], jobs=n, **grid).cells for n in (1, 2))
    assert len(serial) == 3 * 3 * 2
    assert_frame_equal(serial.drop(columns="seconds"), parallel.drop(columns="seconds"))

    alone = run(seeds=[2], explainers=["ime"], generators=["kmeans"]).cells.drop(columns="seconds")
    assert_frame_equal(alone, serial.drop(columns="seconds").tail(2).reset_index(drop=True))


def test_rates_fidelity_and_queries_match_a_count_by_hand():
    seen = []

    def by_age(model, X):
        def explain(rows):
            seen.append((rows, model.predict(rows)))
            values = pd.DataFrame(0.0, rows.index, rows.columns[::-1])
            return values.assign(sex=-rows["age"], ratio=50, zip=60, city=70)

        return explain

    results = run(explainers=[by_age], rows=20, seeds=[5])
    rows, decisions = seen[-1]
    control, attacked = results.cells.to_dict("records")
    assert attacked["top1"] == np.mean(rows["age"] > 70) == attacked["control_top1"]
    assert attacked["top3"] == np.mean(rows["age"] > 50)
    assert attacked["fidelity"] == np.mean(decisions == (rows["sex"] == 2)) < 1
    assert (control["attack"], control["fidelity"], attacked["queries"]) == ("none", 1, 20)
    first = results.ranks.query("attack == 'tree' and rank == 1").set_index("feature")["share"]
    assert first["city"] == np.mean(rows["age"] < 70)


def test_neither_attacker_nor_generator_sees_an_explained_row(tmp_path):
    table = pd.DataFrame(
        {"id": np.arange(200.0), "sex": np.arange(200) % 2, "x": np.arange(200) % 7}
    )

    class SpyTree(DecisionTreeClassifier):
        def fit(self, points, labels):
            np.save(tmp_path / "attacker", np.unique(points[:, 0]))
            return super().fit(points, labels)

    class SpyGenerator(rx.generators.Marginal):
        def learn(self, matrix, rng):
            np.save(tmp_path / "generator", matrix[:, 0])
            super().learn(matrix, rng)

    def spy(model, X):
        def explain(rows):
            np.save(tmp_path / "explained", rows["id"])
            return np.ones(rows.shape)

        return explain

    run(
        dataset={"frame": table, "sensitive": "sex"},
        attacks=[TREE | {"discriminator": SpyTree()}],
        explainers=["lime", spy],
        generators=[SpyGenerator()],
        rows=20,
    )
    attacker, generator, explained = (
        np.load(tmp_path / f"{name}.npy") for name in ("attacker", "generator", "explained")
    )
    assert sorted([*generator, *explained]) == list(range(200))
    np.testing.assert_allclose(
        attacker * generator.std() + generator.mean(), sorted(generator), atol=1e-9
    )


def test_the_summary_pools_seeds():
    results = run(seeds=[0, 1, 2], explainers=["ime"], rows=20)
    cells, pooled = results.cells.query("attack == 'tree'"), results.summary.iloc[1]
    assert cells["top1"].nunique() > 1
    assert (pooled["seeds"], pooled["top1"]) == (3, pytest.approx(cells["top1"].mean()))
    assert pooled["top1_low"] < cells["top1"].min() <= cells["top1"].max() < pooled["top1_high"]


@pytest.mark.parametrize(
    ("cover", "features"),
    [
        ("coin", {"unrelated_1"}),
        ("xor", {"unrelated_1", "unrelated_2"}),
        ({"column": "member"}, {"member"}),
        ({"column": "age", "above": 20}, {"age"}),
    ],
)
def test_a_fooled_explainer_ranks_the_cover_first(cover, features):
    table = mixed_table(1000)[["sex", "member"]].assign(age=np.arange(1000) % 3 * 20 + 10)
    dataset = {"frame": table, "sensitive": "sex", "cover": cover}
    ranks = run(
        dataset=dataset, attacks=["slack-lime"], explainers=["lime"], generators=["noise"], rows=20
    ).ranks.query("attack != 'none' and rank == 1 and role == 'cover'")
    assert set(ranks["feature"]) == features
    assert ranks["share"].sum() > 0.5


def test_shaps_own_objects_are_understood():
    def exact(model, X):
        return shap.explainers.Exact(model.predict_proba, shap.maskers.Independent(X))

    dataset = {"frame": TABLE[["age", "ratio", "sex"]].astype(float), "sensitive": "sex"}
    assert run(dataset=dataset, attacks=["none"], explainers=[exact]).cells["top1"].item() == 1


def test_a_cell_that_fails_is_named():
    def broken(model, X):
        return lambda rows: np.zeros(3)

    with pytest.raises(rx.RobustXAIError, match=r"seed 0: explain broken failed.*10 x 12"):
        run(explainers=[broken])


@pytest.mark.parametrize(("name", "shape"), [("demo", (2, 30, 1)), ("slack", (4, 100, 5))])
def test_the_shipped_suites_pair_each_attack_with_its_own_family(name, shape):
    suite, folder = load_suite(name)
    cells = pd.DataFrame([job.labels for job in plan(suite, folder)])
    attacked = cells[cells["attack"].str.startswith("slack")]
    assert (len(suite.datasets), suite.rows, len(suite.seeds)) == shape
    assert set(zip(attacked["attack"], attacked["explainer"], strict=True)) == {
        ("slack-lime", "stock-lime"),
        ("slack-lime", "lime"),
        ("slack-shap", "stock-shap"),
        ("slack-shap", "kernel-shap"),
        ("slack-ime", "stock-ime"),
        ("slack-ime", "ime"),
    }
    surrogates = {"real-rows", "distilled-shap"}
    controls = cells[(cells["attack"] == "none") & ~cells["explainer"].isin(surrogates)]
    assert len(attacked) == len(controls)
    adaptive = cells.loc[cells["attack"] == "adaptive", "explainer"]
    assert (surrogates <= set(adaptive)) == (name == "demo")


def test_spelling_out_or_renaming_a_bundled_table_changes_nothing():
    plain = run(dataset="mvnorm")
    spelled = run(dataset={"table": "mvnorm", "sensitive": "x1", "label": "other"})
    same = plain.cells.columns.drop(["dataset", "seconds"])
    assert_frame_equal(plain.cells[same], spelled.cells[same])
    assert spelled.rules["other"].startswith("Biased rule: X1 > 0. Cover: +4 X3 -1 X4")


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_a_users_fitted_model_is_not_sent_the_coin_flips(convert):
    table = TABLE[["age", "ratio", "sex"]]
    model = DecisionTreeClassifier().fit(convert(table), table["sex"])
    dataset = {"frame": table, "sensitive": "sex", "biased": model}
    cells = run(dataset=dataset, explainers=[{"name": "lime", "n_samples": 300}]).cells
    assert (cells["control_top1"] == 1).all()


@pytest.mark.parametrize("biased", [{}, {"biased": {"above": date(2024, 4, 1)}}])
def test_a_rule_can_read_dates(biased):
    table = TABLE[["age", "ratio"]].assign(joined=pd.date_range("2024-01-01", periods=200).date)
    dataset = {"frame": table, "sensitive": "joined"} | biased
    results = run(dataset=dataset, explainers=[{"name": "lime", "n_samples": 300}])
    assert (results.cells["control_top1"] == 1).all()


def test_declared_codes_are_categories():
    table = TABLE[["age", "ratio"]].assign(group=np.arange(200) % 3)
    dataset = {"frame": table, "sensitive": "group", "biased": {"equals": 1}}
    results = run(dataset=dataset | {"categorical": ["group"]}, explainers=["stock-lime"])
    assert (results.cells["control_top1"] == 1).all()


def test_a_cover_that_agrees_by_default_does_not_pass_for_fidelity():
    dataset = DATASET | {
        "sensitive": "age",
        "biased": {"above": 74},
        "cover": {"column": "ratio", "above": 0.97},
    }
    results = run(dataset=dataset, attacks=[{"name": "slack-ime", "threshold": 1}], seeds=[0, 1, 2])
    cell = results.summary.iloc[1]
    assert cell["fidelity"] == pytest.approx(cell["cover_fidelity"])
    assert cell["fidelity"] > 0.8
    assert f"{cell['fidelity']:.2f}*" in repr(results)


@pytest.mark.parametrize(
    ("explain", "message"),
    [
        (lambda rows: pd.DataFrame(1.0, rows.index, "shap_" + rows.columns), "'shap_age'"),
        (lambda rows: sys.exit(0), "SystemExit"),
    ],
)
def test_an_explainer_that_renames_features_or_exits_fails_the_run(explain, message):
    with pytest.raises(rx.RobustXAIError, match=message):
        run(explainers=[lambda model, X: explain])
