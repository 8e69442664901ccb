from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)
from torch import nn

import robustxai as rx
from exhaustive import clipped, mlp, pieces, small_network, winning
from oracles import gaussian
from robustxai.verify import bounds, extremes, monotone, threshold
from robustxai.verify.program import Clock

BOX = {0: (-1, 1), 1: (-1, 1)}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("first", [0, 150])
def test_monotone_agrees_with_every_linear_piece(first):
    """Each network is tilted until its steepest fall is only just there, or only just gone."""
    solved = 0
    for seed in range(first, first + 150):
        layers = small_network(seed)
        corners, slopes, _ = min(pieces(layers), key=lambda piece: piece[1][0, 0])
        margin = [1e-2, -1e-2, 1e-7, -1e-7][seed % 4]
        layers[-1][0][0] = margin - slopes[0, 0]
        model = mlp(layers)
        verdict = monotone(model, {0: 1}, BOX)
        if margin < 0 and -margin * np.ptp(corners[:, 0]) < 1e-12:  # lost in the model's rounding
            assert verdict.status != "proved"
            continue
        assert verdict.status == ("proved" if margin > 0 else "refuted"), seed
        solved += "solver" in verdict.summary
        if margin < 0:
            rows = verdict.counterexample.to_numpy()
            assert (np.abs(rows) <= 1).all()
            assert rows[0, 0] < rows[1, 0]
            assert rows[0, 1] == rows[1, 1]
            assert np.diff(model.predict(rows)) < 0
    assert solved > 20


def test_the_order_of_three_classes_agrees_with_every_linear_piece():
    seen = Counter()
    for seed in range(120):
        layers = small_network(seed, 3)
        tilt = np.random.default_rng(seed).uniform(0, 4) * np.arange(3)
        layers[-1][0][0], layers[-1][1][:] = tilt, -2 * (len(layers) - 1) * tilt
        falls = any(
            A[0, high] < A[0, low]
            and all(len(winning(corners, A, b, k)) > 2 for k in (low, high))
            and any(
                abs((c @ A + b)[high] - (c @ A + b)[low]) < 1e-9
                for c in winning(corners, A, b, low)
            )
            for corners, A, b in pieces(layers)
            for low, high in combinations(range(3), 2)
        )
        model = mlp(layers, [0, 1, 2])
        verdict = monotone(model, {0: 1}, BOX)
        assert verdict.status == ("refuted" if falls else "proved"), seed
        seen["solver" if "solver" in verdict.summary else verdict.status] += 1
        if falls:
            assert model.predict(verdict.counterexample.to_numpy()).tolist() == verdict.outputs
            assert verdict.outputs[0] > verdict.outputs[1]
    assert min(seen["solver"], seen["refuted"]) > 15


def test_bounds_and_thresholds_agree_with_every_linear_piece():
    for seed in range(50):
        layers = small_network(seed)
        layers[-1][0][0] = 3
        model, parts = mlp(layers), pieces(layers)
        outputs = np.concatenate([corners @ A[:, 0] + b for corners, A, b in parts])
        low, high = outputs.min(), outputs.max()
        assert bounds(model, BOX, at_least=low - 1e-3, at_most=high + 1e-3).status == "proved"
        assert bounds(model, BOX, at_most=high - 1e-9).status != "proved"
        assert bounds(model, BOX, at_least=low + 1e-4).outputs[0] < low + 1e-4
        found = extremes(model, BOX)
        assert found.low <= low <= high <= found.high
        assert_allclose([[found.low, found.high], found.outputs], [[low, high]] * 2, atol=1e-3)
        if seed < 20:
            score = 0.8 * low + 0.2 * high
            last = np.vstack([clipped(c, -A[:, 0], score - b[0]) for c, A, b in parts])[:, 0].max()
            value = threshold(model, 0, BOX, at_least=score).value
            assert value is None if last == 1 else last <= value < last + 1e-3


@pytest.mark.parametrize("width", [1e-3, 1e-5, 1e-7])
def test_a_dent_that_random_rows_miss_is_found(width):
    """The output is x0, less a pyramid around one point."""
    first = np.array([[1, 1, -1, 0, 0], [0, 0, 0, 1, -1]]), np.array([2, -0.3, 0.3, 0.6, -0.6])
    second = np.array([[1, 0], *[[0, -1]] * 4]), np.array([0, width])
    model = mlp([first, second, ([[1], [-3]], [0])])
    rows = np.random.default_rng(0).uniform(-1, 1, (50_000, 2))
    assert (model.predict(rows + np.array([0.01, 0])) > model.predict(rows)).all()
    verdict = monotone(model, {0: 1}, BOX)
    assert_allclose(verdict.counterexample, [[0.3, -0.6]] * 2, atol=1.1 * width)
    assert monotone(model, {0: 1}, {0: (-1, 1), 1: (0, 1)}).status == "proved"


def test_units_that_share_a_kink_or_cancel_do_not_pass_for_a_fall():
    shared = mlp([([[1, 1, -1], [1, 1, -1]], [0, 0, 0]), ([[2], [-1], [-1]], [0])])
    cancelling = mlp([([[1, 1], [1, 1]], [0.2, 0.2]), ([[1], [-1]], [0])])
    for model in (shared, cancelling):
        assert monotone(model, {0: 1}, BOX).status == "proved"


X = pd.DataFrame(gaussian(200, 2) * [1e4, 0.01] + [5e4, 0], columns=["income", "rate"])
GRID = X.min() + (X.max() - X.min()).to_numpy() * pd.DataFrame(
    np.stack(np.meshgrid(*[np.linspace(0, 1, 300)] * 2), axis=2).reshape(-1, 2), columns=X.columns
)


@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(),
        StandardScaler(with_mean=False),
        MinMaxScaler(),
        MaxAbsScaler(),
        RobustScaler(),
    ],
)
def test_a_pipelines_scaler_is_part_of_the_network(scaler):
    y = np.where(X["income"] + 1e6 * X["rate"] > 5e4, "yes", "no")
    model = make_pipeline(scaler, MLPClassifier((6,), max_iter=30, random_state=0)).fit(X, y)
    found, probabilities = extremes(model, X), model.predict_proba(GRID)[:, 1]
    assert_allclose([found.low, found.high], [probabilities.min(), probabilities.max()], atol=2e-3)
    assert_allclose(model.predict_proba(found.rows)[:, 1], found.outputs)


class Own(nn.Module):
    def __init__(self, ending=torch.sigmoid):
        super().__init__()
        self.first, self.norm, self.last = nn.Linear(2, 6), nn.BatchNorm1d(6), nn.Linear(6, 1)
        self.drop, self.ending = nn.Dropout(), ending
        self.norm.running_mean.normal_()

    def forward(self, x):
        return self.ending(
            self.last(self.drop(nn.functional.relu(self.norm(self.first(x)))))
        ).squeeze(1)


@pytest.mark.parametrize(
    "make",
    [
        Own,
        lambda: nn.Linear(2, 1, bias=False),
        lambda: nn.Sequential(
            nn.Linear(2, 5), nn.ReLU(), nn.Linear(5, 4), nn.Linear(4, 1), nn.Tanh()
        ).double(),
        lambda: nn.Sequential(nn.Linear(2, 5), nn.ReLU(), nn.Linear(5, 2), nn.Softmax(1)),
    ],
)
def test_a_torch_module_is_traced(make):
    torch.manual_seed(1)
    model = make().eval()
    grid = torch.cartesian_prod(*[torch.linspace(-1, 1, 300)] * 2).to(
        next(model.parameters()).dtype
    )
    outputs = model(grid).detach().reshape(len(grid), -1)[:, -1].numpy()
    found = extremes(model, BOX)
    assert_allclose([found.low, found.high], [outputs.min(), outputs.max()], atol=2e-3)
    for sign in (1, -1):
        holds = (sign * np.diff(outputs.reshape(300, 300), axis=0)).min() > -1e-6
        assert monotone(model, {0: sign}, BOX).status == ("proved" if holds else "refuted")


def hooked():
    model = nn.Linear(2, 1)
    model.register_forward_hook(lambda module, given, output: output * (output != 0.123))
    return model


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Sequential(nn.Linear(2, 2), nn.GELU(), nn.Linear(2, 1)), "'gelu' cannot"),
        (lambda: nn.Sequential(nn.Linear(2, 2), nn.Sigmoid(), nn.Linear(2, 1)), "before the last"),
        (lambda: Own(lambda x: x * x.relu()).eval(), "cannot be encoded"),
        (lambda: Own(lambda x: x if x.sum() > 0 else -x).eval(), "cannot be traced"),
        (lambda: Own(lambda x: nn.functional.dropout(x)).eval(), "cannot be encoded"),
        (Own, r"\.eval\(\)"),
        (hooked, "hooks"),
        (lambda: torch.jit.script(nn.Linear(2, 1)), "TorchScript"),
        (lambda: Own(lambda x: -x if isinstance(x, torch.Tensor) else x).eval(), "answers differ"),
        (lambda: MLPRegressor(activation="tanh", max_iter=1).fit(X, X["rate"]), "'tanh' cannot"),
        (
            lambda: make_pipeline(PowerTransformer(), MLPRegressor(max_iter=1)).fit(X, X["rate"]),
            "cannot",
        ),
        (lambda: MLPRegressor(max_iter=1).fit(X, X), "output="),
        (
            lambda: MLPClassifier(max_iter=1).fit(X, np.resize(["low", "mid", "high"], 200)),
            "classes=",
        ),
        (MLPRegressor, "not fitted"),
    ],
)
def test_what_cannot_be_encoded_is_refused(make, message):
    with pytest.raises(rx.InputError, match=message):
        monotone(make(), {0: 1}, BOX)


def test_without_a_box_only_the_signs_can_prove():
    layers = [([[1, -1], [1, 1]], [0, 0]), ([[1], [-1]], [0])]
    assert "signs" in monotone(mlp(layers), {0: 1}).summary
    with pytest.raises(rx.InputError, match="finite range"):
        monotone(mlp(layers), {1: 1})


def test_the_stated_order_of_the_classes_counts():
    model = mlp([([[1], [0]], [2]), ([[6, 0, 3]], [-13, 0, -5])], ["high", "low", "mid"])
    assert monotone(model, {0: 1}, BOX, classes=["low", "mid", "high"]).status == "proved"
    assert monotone(model, {0: 1}, BOX, classes=["low", "high", "mid"]).outputs == ["mid", "high"]
    assert threshold(model, 0, BOX, label="high").value == pytest.approx(2 / 3, abs=1e-4)


@pytest.mark.parametrize("starved", [1, 2], ids=["above", "below"])
def test_a_close_call_at_one_limit_does_not_hide_a_search_cut_short_at_the_other(
    starved, monkeypatch
):
    layers = small_network(0)
    scores = np.concatenate([corners @ A[:, 0] + b[0] for corners, A, b in pieces(layers)])
    limits = {
        "at_least": scores.min() - (1e-3 if starved == 2 else 1e-14),
        "at_most": scores.max() + (1e-3 if starved == 1 else 1e-14),
    }
    assert "too close to call" in bounds(mlp(layers), BOX, **limits).summary
    monkeypatch.setattr(Clock, "share", lambda _, n: Clock(0 if n == starved else 60))
    assert "the time ran out" in bounds(mlp(layers), BOX, **limits).summary
