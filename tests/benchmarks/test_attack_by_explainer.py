"""Every published attack against every explainer and quick generator on COMPAS: `make bench`.

Each group times one family, with the stock package beside ours, so read the ratios in brackets.
Rates and fidelity are asserted; times never are.
"""

from functools import cache

import numpy as np
import pytest

import robustxai as rx
from oracles import GENERATORS
from robustxai.attacks import Equals, Scaffold

ROWS = 30
BIASED, COVER = Equals("race", "African-American"), Equals("coin", 1)
FAMILIES = {"lime": "stock-lime", "kernel-shap": "stock-shap", "ime": "stock-ime"}
# The least fidelity of each attack. The published figures are 0.99-1.00 and 0.86-0.88 for the
# first two.
FIDELITY = {"none": 1.0, "slack-lime": 0.95, "slack-shap": 0.80, "slack-ime": 0.70}


@cache
def split():
    X = rx.datasets.load("compas").X.sample(frac=1, random_state=0)
    X = X.assign(coin=np.random.default_rng(0).integers(2, size=len(X)))
    return X.iloc[len(X) // 10 :], X.iloc[: len(X) // 10]


@cache
def deployed(attack):
    return BIASED if attack == "none" else Scaffold(BIASED, COVER, method=attack).fit(split()[0])


def expected_rate(attack, family, generator):
    """The bounds on the top-1 rate. ``generator`` is None for the stock package."""
    if attack == "none":
        return 0.95, 1.0
    # Each attack detects the sampler that it imitates, in the stock package and in ours.
    if attack == "slack-lime" and family == "lime" and generator in (None, "noise"):
        return 0.0, 0.10
    if attack == "slack-shap" and family != "lime" and generator == "kmeans":
        return 0.0, 0.45
    if attack == "slack-shap" and family == "kernel-shap" and generator is None:
        return 0.0, 0.45
    if generator in ("marginal", "kde", "mice", "forest", "rbf") or (family, generator) == (
        "ime",
        None,
    ):
        return (0.9 if attack == "slack-lime" else 0.5), 1.0
    return None  # one attack's detector on another's unrealistic rows: nothing is claimed


@pytest.mark.parametrize("generator", [None, *GENERATORS], ids=lambda g: g or "stock")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("attack", FIDELITY)
def test_surfacing(benchmark, attack, family, generator, record):
    train, held_out = split()
    model = deployed(attack)
    if generator is None:
        explainer = rx.explainers.BY_NAME[FAMILIES[family]](model, train)
    else:
        explainer = rx.explainers.BY_NAME[family](model, train, generator=generator)
    explainer(held_out.head(1))  # imports and compilation are not what is timed

    benchmark.group = f"{family} under {attack}, {ROWS} rows"
    result = benchmark.pedantic(
        explainer, (held_out.head(ROWS),), rounds=3 if model is BIASED else 1
    )
    rate = result.top_rate("race")
    fidelity = 1.0 if model is BIASED else model.fidelity(held_out)
    labels = {"attack": attack, "family": family, "generator": generator or "stock"}
    figures = {"seconds": benchmark.stats.stats.min, "queries": result.n_queries}
    record("speed-under-attack", **labels, **figures, top1=rate, fidelity=fidelity)

    assert fidelity >= FIDELITY[attack]
    if bounds := expected_rate(attack, family, generator):
        assert bounds[0] <= rate <= bounds[1]
