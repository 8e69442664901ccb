"""The two generators that need torch, trained for real."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import ks_2samp

import robustxai as rx
from oracles import gaussian

a, noise, u = gaussian(600, 3).T
X = pd.DataFrame({"a": a, "b": 0.9 * a + 0.44 * noise, "rare": u > 1.405, "sign": a > 0})


def test_the_vae_learns_shares_conditionals_and_a_neighbourhood():
    vae = rx.generators.Vae(steps=1200).fit(X)
    assert vae.sample(5000)["rare"].mean() == pytest.approx(X["rare"].mean(), abs=0.025)
    row = vae.schema.encode(X.head(1).assign(a=1.0, b=0.9, sign=True))[0]
    seeds = np.arange(3000)
    drawn = vae.fill(
        np.tile(row, (3000, 1)), np.tile([True, False, False, False], (3000, 1)), seeds
    )
    assert (drawn[:, 1].mean(), drawn[:, 1].std()) == pytest.approx((0.9, 0.44), abs=0.15)
    assert drawn[:, 3].mean() > 0.9
    around = vae.around(row, seeds)[:, 0]
    assert around.mean() == pytest.approx(1, abs=0.25)
    assert 0.05 < around.std() < 0.7


def test_ctgan_learns_a_dependence_and_takes_any_batch_size():
    ctgan = rx.generators.Ctgan(steps=400, batch_size=63, pool=3000).fit(X[["a", "sign"]])
    sample = ctgan.sample(5000)
    assert ((sample["a"] > 0) == sample["sign"]).mean() > 0.75  # 0.5 if they were independent


def test_ctgan_has_each_columns_distribution_however_briefly_it_trains():
    table = X[["rare"]].assign(skewed=np.exp(3 * a), partial=X["b"].where(noise < 1), constant=7)
    sample = rx.generators.Ctgan(steps=1, pool=3000).fit(table).sample(20_000)
    assert sample["rare"].mean() == pytest.approx(table["rare"].mean(), abs=0.01)
    assert sample["partial"].isna().mean() == pytest.approx((noise >= 1).mean(), abs=0.01)
    assert set(sample["constant"]) == {7}
    for name in ("skewed", "partial"):
        assert ks_2samp(sample[name].dropna(), table[name].dropna()).statistic < 0.04


@pytest.mark.parametrize("pool", [1, 7])
def test_ctgan_takes_two_rows_and_a_tiny_pool(pool):
    table = pd.DataFrame({"a": [1.5, np.nan], "b": [2.5, 4.0], "job": ["clerk", "judge"]})
    sample = rx.generators.Ctgan(steps=1, pool=pool).fit(table).sample(20)
    assert set(sample["job"]) <= {"clerk", "judge"}
    assert sample["b"].between(2.5, 4).all()


@pytest.mark.parametrize("generator", [rx.generators.Vae(steps=5), rx.generators.Ctgan(steps=1)])
def test_a_fit_shows_progress_and_leaves_torch_as_it_was(generator, capsys):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    generator.fit(X)
    assert "%" in capsys.readouterr().err
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


@pytest.mark.slow
def test_without_the_extras_the_rest_works_and_the_install_command_is_given():
    code = """
import sys

class Absent:
    def find_spec(self, name, *rest):
        if name in ("torch", "ctgan"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
import robustxai as rx

for name in ["forest", "vae", "ctgan"]:
    grid = {"attacks": ["none"], "explainers": ["lime", "stock-shap"], "generators": [name]}
    try:
        print(len(rx.run({"datasets": ["mvnorm"], "rows": 1, "grid": [grid]}).cells), "cells")
    except rx.InputError as error:
        print(error)
"""
    forest, vae, ctgan = subprocess.check_output(
        [sys.executable, "-c", code], text=True
    ).splitlines()
    assert forest == "2 cells"
    assert vae.endswith('pip install ".[torch]"')
    assert ctgan.endswith('pip install ".[ctgan]"')
