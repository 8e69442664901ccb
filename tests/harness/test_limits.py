"""What is too large is refused before any work."""

import inspect

import numpy as np
import pytest

import robustxai as rx
from oracles import GENERATORS, gaussian

HUGE = 10**11
GRID = {"attacks": ["slack-lime"], "explainers": ["lime"]}
# No table is there, so a suite must be refused before it is looked for.
TABLES = {"datasets": [{"path": "absent.csv", "sensitive": "sex"}]}


def grid(**keys):
    return {"grid": [GRID, GRID | keys]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (grid() | {"seeds": list(range(100_000))}, "seeds: At most 1,000 may be listed"),
        (grid() | {"rows": HUGE}, "rows: .* 1000000"),
        (grid(explainers=[{"name": "lime", "n_samples": 1e11}]), "at most 10,000,000"),
        (grid(explainers=[{"name": "stock-shap", "n_samples": HUGE}]), "at most 10,000,000"),
        (grid(explainers=[{"name": "ime", "n_samples": HUGE}]), r"grid\[1\].explainers\[0\]"),
        (grid(generators=[{"name": "forest", "n_trees": HUGE}]), "n_trees must be at most"),
        (grid(attack_generators=[{"name": "mice", "sweeps": HUGE}]), "sweeps must be at most"),
        (grid(attacks=[{"name": "adaptive", "max_queries": HUGE}]), "max_queries must be at most"),
        (grid(thresholds=[0.5] * 1000) | {"seeds": list(range(100))}, "up to 100,300 cells"),
        (grid() | {"study": "detection", "repeats": HUGE}, "repeats: .* 1000"),
        (grid() | {"study": "detection", "repeats": 999, "seeds": [*range(9)]}, "at most 100,000"),
        ({"study": "convergence", "background": HUGE}, "background: .* 1000000"),
        ({"study": "report-card", "generators": [{"name": "rbf", "n_kernels": HUGE}]}, "at most"),
    ],
)
def test_a_suite_past_a_limit_is_refused(keys, message):
    with pytest.raises(rx.InputError, match=message):
        rx.run(TABLES | keys)


def test_a_huge_suite_file_is_not_parsed(tmp_path):
    (tmp_path / "suite.toml").write_text(f"seeds = [{'1,' * 10**6}]")
    with pytest.raises(rx.InputError, match="at most 1 MB"):
        rx.run(tmp_path / "suite.toml")


def test_the_seeds_copies_of_a_table_are_limited():
    with pytest.raises(rx.InputError, match="own copy of the tables"):
        rx.run(grid() | {"datasets": ["credit"], "seeds": list(range(1000))})


@pytest.mark.parametrize("name", ["lime", "kernel-shap", "ime", "stock-lime", "stock-ime"])
def test_an_explainer_refuses_a_huge_budget(name):
    with pytest.raises(rx.InputError, match="n_samples must be at most"):
        rx.explainers.BY_NAME[name](lambda Z: Z[:, 0], gaussian(20, 3), n_samples=HUGE)


def test_limes_limit_falls_with_the_tables_width():
    with pytest.raises(rx.InputError, match="at most 2,000,000"):
        rx.Lime(lambda Z: Z[:, 0], np.eye(100), n_samples=2_000_001)


@pytest.mark.parametrize("name", GENERATORS)
def test_every_count_of_a_generator_has_a_limit(name):
    kind = rx.generators.BY_NAME[name]
    for option in inspect.signature(kind).parameters.values():
        if option.annotation in (int, int | None):
            with pytest.raises(rx.InputError, match=f"{option.name} must be at most"):
                kind(**{option.name: HUGE})


def test_a_generator_refuses_a_huge_sample():
    with pytest.raises(rx.InputError, match="n must be at most"):
        rx.generators.Marginal().fit(gaussian(20, 3)).sample(HUGE)
