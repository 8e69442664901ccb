import numpy as np
import pytest

import robustxai as rx
from robustxai.testing import assert_surfaces


def test_a_hardened_explainer_passes():
    results = assert_surfaces("lime", generator="mice", attack="slack-lime", rows=10)
    assert results.summary["generator"].tolist() == ["mice", "mice"]


def test_stock_lime_fails_with_the_figures():
    with pytest.raises(AssertionError, match=r"(?s)top 1 in 0% of rows, below 90%.*0\.99.*100%"):
        assert_surfaces("stock-lime", attack="slack-lime", rows=10)


def test_a_users_own_explainer_is_judged():
    def flips(model, X):
        def explain(rows):
            swapped = [rows.assign(**{c: X[c].iloc[: len(rows)].to_numpy()}) for c in X]
            return np.column_stack([model(rows) - model(table) for table in swapped])

        return explain

    assert_surfaces(flips, attack="slack-lime", min_rate=0.2)
    with pytest.raises(AssertionError, match="flips"):
        assert_surfaces(flips, attack="slack-lime")


def test_an_attack_without_fidelity_proves_nothing():
    with pytest.raises(AssertionError, match="does not test the explainer"):
        assert_surfaces("lime", attack="slack-ime", dataset="german", min_rate=0, min_fidelity=0.99)


def test_a_generator_for_an_explainer_that_takes_none_is_refused():
    with pytest.raises(rx.InputError, match="takes a generator"):
        assert_surfaces("stock-lime", generator="mice", attack="none", rows=1)


def test_a_top_three_of_three_features_is_refused(compas):
    dataset = {"frame": compas.X[["race", "age"]], "sensitive": "race"}
    with pytest.raises(rx.InputError, match="every one is in the top 3"):
        assert_surfaces("lime", attack="none", dataset=dataset, top=3, rows=1)
