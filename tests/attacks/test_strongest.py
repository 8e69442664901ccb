"""The compensating cover, one ordinary model, and the adaptive attacker's aim."""

import numpy as np
import pandas as pd
import pytest

import robustxai as rx
from oracles import gaussian
from robustxai.attacks import Above, Adaptive, Compensating, Equals, Mimic, Small


def run(dataset, attack, *explainers, rows=20):
    grid = {"attacks": [attack], "explainers": list(explainers)}
    suite = {"datasets": [dataset], "rows": rows, "held_out": 0.35, "grid": [grid]}
    return rx.run(suite, progress=False).summary.query("attack != 'none'")


def test_a_cover_that_is_seen_a_tenth_of_the_time_cancels_at_a_strength_of_ten():
    X = pd.DataFrame({"sex": [*"fm"] * 2, "coin": [0, 0, 1, 1]})
    biased = Small(Equals("sex", "m"), X, size=0.05)
    cover = Compensating(biased, lambda rows: np.full(len(rows), 0.5), X, "sex", strength=10)
    assert 0.9 * biased(X) + 0.1 * cover(X) == pytest.approx(0.5)


def test_the_tuned_cover_hides_a_small_bias_from_kernel_shap():
    attack = {"name": "adaptive", "cover": "compensating"}
    (cell,) = run({"table": "german", "biased": "small"}, attack, "kernel-shap").itertuples()
    assert cell.fidelity > 0.92
    assert cell.retained <= 0.25
    assert cell.top1 <= 0.2 < 0.9 < cell.control_top1


def test_a_users_function_gets_the_tuned_cover_too():
    def odd_ages(biased, cover, X):
        return lambda rows: np.where(rows["age"] % 1 == 0, biased(rows), cover(rows))

    attack = {"name": odd_ages, "cover": "compensating"}
    (cell,) = run({"table": "compas", "biased": "small"}, attack, "stock-lime").itertuples()
    assert cell.fidelity == 1
    assert cell.retained < 0.1


@pytest.mark.slow
def test_one_booster_halves_stock_limes_rate_and_reaches_tree_shap():
    lime, trees = run("mvnorm", "single-model", "stock-lime", "tree-shap").itertuples()
    assert min(lime.fidelity, trees.fidelity) >= 0.9
    assert lime.top1 <= lime.control_top1 / 2
    assert trees.retained < 0.7
    assert (trees.control_top1, trees.queries) == (1, 0)


def test_tree_shap_meets_only_the_attacks_that_deploy_trees():
    grid = {"attacks": ["memory", "biased-background"], "explainers": ["tree-shap"]}
    results = rx.run({"datasets": ["german"], "rows": 3, "grid": [grid]}, progress=False)
    assert results.summary["attack"].tolist() == ["none", "biased-background"]


def test_tree_shap_with_no_rule_to_meet_is_refused():
    with pytest.raises(rx.InputError, match="plain rule"):
        run({"table": "german", "biased": "small"}, "single-model", "tree-shap")


def test_a_small_bias_can_be_built_around_a_rule_of_ones_own():
    biased = {"kind": "small", "above": 50}
    grid = {"attacks": ["none"], "explainers": ["ime"]}
    dataset = {"table": "german", "sensitive": "age", "biased": biased}
    results = rx.run({"datasets": [dataset], "rows": 2, "grid": [grid]}, progress=False)
    assert "a score that is 0.1 higher where age > 50" in results.rules["german"]


def test_the_mimic_is_linear_where_a_line_fixes_the_sensitive_column():
    X = rx.datasets.load("mvnorm").X
    biased = Above("X1", 0)
    assert (Mimic(biased, X[:1000], "X1")(X[1000:]) == biased(X[1000:])).mean() > 0.97


def test_the_mimic_is_trees_where_no_line_does():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 2)), columns=["a", "b"])
    X["sex"] = X["a"].abs() > 0.7
    biased = Equals("sex", True)
    assert (Mimic(biased, X[:1000], "sex")(X[1000:]) == biased(X[1000:])).mean() > 0.97


def flipping(model, X):
    """Most of its queries are real rows, and the others change only the sensitive cell."""
    return lambda rows: model(rows.assign(sex=~rows["sex"])) - model(rows)


def test_the_aimed_discriminator_catches_edits_of_the_sensitive_cell():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3400, 12)), columns=[*"abcdefghijkl"])
    X["sex"] = X.sum(axis=1) + rng.normal(size=len(X)) > 0
    attack = Adaptive(Equals("sex", True), Above("a", 0), flipping, sensitive="sex").fit(X[:400])
    new = X[400:]
    assert attack.fidelity(new) > 0.93
    assert attack.caught_["aimed"] > 0.8 > attack.caught_["forest"]
    assert attack.looks_real(new.assign(sex=~new["sex"])).mean() < 0.2


def test_against_secret_rows_it_learns_what_gives_queries_away_there():
    X = pd.DataFrame(gaussian(3000, 6), columns=[*"abcdef"])
    X["b"] = X["a"] + 0.2 * X["b"]

    def mixing(model, X):
        rng = np.random.default_rng(0)

        def explain(rows):
            own = rows.to_numpy().repeat(20, axis=0)
            donors = X.to_numpy()[rng.integers(len(X), size=len(own))]
            model(pd.DataFrame(np.where(np.arange(6) % 2, donors, own), columns=X.columns))

        return explain

    known, secret, people = X[:1000], X[1000:2000], X[2000:]
    hybrids = people.assign(**{name: secret[name].to_numpy() for name in "bdf"})
    caught = {}
    for is_secret in (False, True):
        attack = Adaptive(Above("a", 0), Above("c", 0), mixing, secret=is_secret).fit(known)
        caught[is_secret] = 1 - attack.looks_real(hybrids).mean()
    assert caught[True] > caught[False] + 0.05


def test_an_explainer_is_stopped_before_it_solves_for_values():
    X, solved = pd.DataFrame(gaussian(400, 3), columns=[*"abc"]), []

    def nudging(model, X):
        return lambda rows: solved.append(model(rows + 0.5))

    Adaptive(Above("a", 0), Above("b", 0), nudging).fit(X)
    assert len(solved) == 1


def test_a_pocket_covers_few_real_rows_and_many_mixtures_of_two():
    rng = np.random.default_rng(0)
    pay, sex = rng.normal(size=4000), rng.choice([*"fm"], 4000)
    X = pd.DataFrame({"sex": sex, "pay": pay, "tax": pay + 0.5 * rng.normal(size=4000)})
    biased, attack = Equals("sex", "m"), rx.attacks.BY_NAME["pocket"](min_fidelity=0.95)
    cover = lambda rows: np.full(len(rows), 0.5)  # noqa: E731
    scenario = rx.attacks.Scenario(biased=biased, cover=cover, train=X[:2000], sensitive="sex")
    model, new = attack.deploy(scenario, attack.fit(scenario)).model, X[2000:]
    mixed = new.assign(tax=rng.permutation(new["tax"]))
    assert 0.01 < np.mean(model(new) != biased(new)) <= 0.05
    assert np.mean(model(mixed) == 0.5) >= 0.15
