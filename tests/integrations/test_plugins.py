"""The real lime and shap, with our generators plugged in."""

import lime.explanation
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from lime import lime_tabular
from numpy.testing import assert_allclose

import robustxai as rx
from oracles import GENERATORS, Recorder, brute_force, gaussian, tangled
from robustxai.attacks import Equals, Scaffold
from robustxai.integrations import LimeTabularExplainer, Masker


@pytest.fixture(scope="module")
def codes(compas):
    """COMPAS as lime wants it, with the attack on lime."""
    table = compas.X.head(2000).assign(coin=np.random.default_rng(0).integers(2, size=2000))
    X = rx.Schema(table).encode(table)
    options = {"feature_names": list(table), "categorical_features": [1, 2, 4, 5, 7]}
    return X, options, Scaffold(Equals(2, 0), Equals(7, 1)).fit(X[100:])


@pytest.mark.parametrize("binned", [False, True])
def test_one_changed_line_lets_lime_see_through_the_attack(codes, binned):
    X, options, model = codes

    def first(kind, **more):
        explainer = kind(X[100:], **options, discretize_continuous=binned, random_state=0, **more)
        found = [explainer.explain_instance(x, model.predict_proba, num_samples=500) for x in X[:8]]
        assert isinstance(found[0], lime.explanation.Explanation)
        return {explanation.as_list()[0][0].partition("=")[0] for explanation in found}

    if not binned:  # the published attack is on lime without bins
        assert first(lime_tabular.LimeTabularExplainer) == {"coin"}
    assert first(LimeTabularExplainer, generator="mice") == {"race"}


@pytest.mark.parametrize("generator", GENERATORS)
def test_lime_gets_a_linear_models_slopes_from_any_generator(generator):
    X = np.column_stack([gaussian(300, 2) * [1, 3], np.arange(300) % 2])

    def explain():
        explainer = LimeTabularExplainer(
            X,
            "regression",
            None,
            None,
            [2],
            discretize_continuous=False,
            random_state=1,
            generator=generator,
        )
        return explainer.explain_instance(X[1], lambda Z: Z @ [2, -1, 4])

    weights = dict(explain().as_map()[1])
    assert_allclose([weights[j] for j in range(3)], [*([2, -1] * X.std(axis=0)[:2]), 4], rtol=0.02)
    assert explain().as_list() == explain().as_list()


def statistics_of(X):
    """What lime would otherwise work out from the table. Its last column is a category."""
    fitted = lime_tabular.LimeTabularExplainer(X, categorical_features=[2])
    keys = ("means", "stds", "mins", "maxs")
    stats = {key: getattr(fitted.discretizer, key) for key in keys}
    stats["bins"] = {j: np.percentile(X[:, j], [25, 50, 75]).tolist() for j in (0, 1)}
    return stats | {k: getattr(fitted, k) for k in ("feature_values", "feature_frequencies")}


def test_lime_never_samples_the_placeholder_that_comes_with_statistics():
    X = np.column_stack([gaussian(500, 2) * [1, 3] + 10, np.arange(500) % 3])
    options = {"categorical_features": [2], "training_data_stats": statistics_of(X)}
    model = Recorder(lambda Z: Z @ [2, -1, 4])

    def weights(kind, **more):
        explainer = kind(np.zeros((5, 3)), "regression", random_state=0, **options, **more)
        return explainer.explain_instance(X[2], model).as_list()

    assert weights(LimeTabularExplainer) == weights(lime_tabular.LimeTabularExplainer)
    weights(LimeTabularExplainer, generator=rx.generators.Marginal().fit(X, categorical=[2]))
    assert np.isin(model.tables[-1], X).all()
    with pytest.raises(rx.InputError, match="no real rows to learn from"):
        weights(LimeTabularExplainer, generator="mice")


def test_lime_and_the_generator_both_see_categories_that_come_from_an_iterator():
    X = np.column_stack([gaussian(90, 1), np.arange(90) % 3])
    explainer = LimeTabularExplainer(X, categorical_features=iter([1]), discretize_continuous=False)
    assert explainer.categorical_features == [1]
    assert explainer.generator.schema.categorical.tolist() == [False, True]


def test_lime_refuses_what_it_cannot_take(mixed):
    with pytest.raises(rx.InputError, match=r"robustxai\.Lime takes any table"):
        LimeTabularExplainer(mixed)


@pytest.mark.parametrize("algorithm", ["exact", "permutation"])
def test_the_masker_gives_shap_the_game_of_its_own_draws(algorithm):
    X = gaussian(200, 5)
    masker = Masker(X, n_samples=30)
    (donors,) = masker(np.zeros(5, dtype=bool), X[0])
    explainer = shap.Explainer(tangled, masker, algorithm=algorithm)
    values = explainer(X[:2], max_evals=2000).values
    tolerance = 1e-9 if algorithm == "exact" else 0.05
    assert_allclose(values, [brute_force(tangled, x, donors) for x in X[:2]], atol=tolerance)


@pytest.mark.parametrize("generator", ["marginal", "forest"])
def test_shaps_plots_work_and_the_model_gets_its_own_dtypes(mixed, generator):
    model = Recorder(lambda X: (X["zip"] == "02134") * 2.0 + X["joined"].isna())
    rows = mixed.head(6)
    found = shap.Explainer(model, Masker(mixed, generator, n_samples=40), seed=0)(
        rows, max_evals=100
    )
    assert isinstance(found, shap.Explanation)
    assert_allclose(found.base_values + found.values.sum(axis=1), model.f(rows), atol=1e-9)
    for table in model.tables:
        pd.testing.assert_series_equal(table.dtypes, mixed.dtypes)
    for draw, shown in [(shap.plots.beeswarm, found), (shap.plots.waterfall, found[0])]:
        figure = plt.figure()
        draw(shown, show=False)
        labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
        assert "zip" in labels[-1]
        plt.close("all")


def test_a_short_background_gives_shaps_own_values():
    X = gaussian(40, 5)[[0, *range(40)]]
    ours, stock = (shap.ExactExplainer(tangled, masker)(X[:2]).values for masker in (Masker(X), X))
    assert_allclose(ours, stock, atol=1e-9)


def test_rows_whose_columns_are_in_another_order_are_refused():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=[*"abc"])
    explainer = shap.Explainer(lambda rows: rows["a"].to_numpy(), Masker(X))
    assert explainer(X.head(2))[:, "a"].values == pytest.approx(X["a"].head(2) - X["a"].mean())
    with pytest.raises(rx.InputError, match="another order"):
        explainer(X.head(2)[[*"cab"]])
