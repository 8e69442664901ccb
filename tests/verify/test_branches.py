"""Torch modules with branches, LeakyReLU units and constrained weights."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, parametrize

import robustxai as rx
from exhaustive import pieces
from robustxai.verify import bounds, extremes, monotone, threshold
from robustxai.verify._torch import from_torch

BOX = {0: (-1, 1), 1: (-1, 1)}
AXIS = torch.linspace(-1, 1, 301, dtype=torch.float64)
GRID = torch.cartesian_prod(AXIS, AXIS)


class Net(nn.Module):
    """Its forward is ``function(self, x)``."""

    def __init__(self, function, seed=0, **parts):
        super().__init__()
        torch.manual_seed(seed)
        self.function = function
        self.a, self.b, self.both = nn.Linear(1, 3), nn.Linear(1, 3), nn.Linear(2, 3)
        self.mid, self.join, self.last = nn.Linear(3, 3), nn.Linear(6, 3), nn.Linear(3, 1)
        for name, part in parts.items():
            setattr(self, name, part)
        self.double().eval()

    def forward(self, x):
        return self.function(self, x)


def answers(model, rows):
    dtype = next(model.parameters()).dtype
    return model(torch.tensor(np.asarray(rows), dtype=dtype)).detach().numpy()


def on_grid(model):
    return answers(model, GRID).reshape(len(AXIS), len(AXIS))


def concatenated(m, x):
    left, right = F.relu(m.a(x[:, :1])), F.leaky_relu(m.mid(m.b(x[:, 1:]).relu()), 0.2)
    return m.last(torch.relu(m.join(torch.cat([left, right], dim=1))))


def residual(m, x):
    h = m.both(x)
    h = h - F.leaky_relu(m.mid(h.relu()), -0.5)
    return m.last(h).squeeze(-1) + 0.1 * x[:, 0]


def in_place(m, x):
    h = m.both(x)
    same = h
    h += m.a(x[..., 0].unsqueeze(1)).relu_()
    F.leaky_relu(h, 0.3, True)
    h *= 2
    h -= 0.1
    h /= 3
    return m.last(F.relu(m.mid(same), inplace=True) + same)


def split(m, x):
    first, second = x.split(1, 1)
    parts = torch.stack([m.a(first).relu(), nn.LeakyReLU(3.0)(m.b(second))], -1)
    return 1 - m.last(parts.mean(2)).view(x.size(0), -1) / 2


def indexed(m, x):
    x = (x.double() - torch.tensor([0.5, -0.2])) / torch.tensor([[2.0, -3.0]])
    u, v = x.unbind(1)
    h = m.a(x[:, [1]]).relu() + m.b(x[:, np.array([True, False])]).relu()
    h = torch.add(h.cumsum(1), m.both(torch.stack((v, u), axis=1)), alpha=-2)
    return (-h.relu()).sum(dim=-1, keepdim=True).reshape(x.shape[0])


def constrained(m, x):
    h = F.leaky_relu(F.linear(x, m.both.weight.abs(), m.both.bias))
    h = (h @ F.softplus(m.mid.weight).T + m.mid.bias).relu()
    return F.linear(h, m.last.weight.exp()) - h.narrow(1, 0, 1) * m.last.bias.clamp(min=0.7)


def reused_weight(m, x):
    weight = m.both.weight.clone()
    h = F.linear(x, weight).relu()
    weight.mul_(-2)
    return m.last(h + F.linear(x, weight).relu())


def picked(m, x):
    first, _ = x.chunk(2, dim=-1)
    h = m.a(first).relu() - m.b(x.index_select(1, torch.tensor([1]))).relu()
    return m.last(m.mid(h.clone().contiguous()).flatten(1).relu())


FORWARDS = [concatenated, residual, in_place, split, indexed, constrained, reused_weight, picked]


@pytest.mark.parametrize("forward", FORWARDS)
def test_the_layers_compute_what_the_module_does(forward):
    rows = np.random.default_rng(0).normal(size=(500, 2)) * np.geomspace(0.01, 100, 500)[:, None]
    for seed in range(3):
        model = Net(forward, seed)
        expected = answers(model, rows).reshape(-1, 1)
        assert_allclose(from_torch(model, None, 2).raw(rows), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("forward", FORWARDS)
def test_extremes_and_bounds_agree_with_a_grid(forward):
    model = Net(forward, 1)
    outputs, found = on_grid(model), extremes(model, BOX)
    low, high, step = outputs.min(), outputs.max(), 0.01 * np.ptp(outputs)
    assert found.low <= low < high <= found.high
    assert_allclose([found.low, found.high], [low, high], atol=step)
    assert bounds(model, BOX, at_least=low - step, at_most=high + step).status == "proved"
    verdict = bounds(model, BOX, at_most=high - step / 10)
    assert answers(model, verdict.counterexample).item() > high - step / 10


@pytest.mark.parametrize("forward", [concatenated, residual, in_place, split, indexed])
def test_monotone_agrees_with_a_grid(forward):
    """A skip from x0 tilts each network until its steepest fall is just there, or just gone."""
    seen = Counter()
    for seed in range(12):
        plain, nudged = Net(forward, seed), GRID + torch.tensor([1e-7, 0], dtype=torch.float64)
        slopes = (answers(plain, nudged) - answers(plain, GRID)) / 1e-7
        margin = [1e-3, -1e-3][seed % 2]
        tilt = margin - slopes.min()
        model = Net(lambda m, x, tilt=tilt: forward(m, x).flatten() + tilt * x[:, 0], seed)
        verdict = monotone(model, {0: 1}, BOX)
        seen[verdict.status] += 1
        if margin < 0 or verdict.status != "proved":  # the grid can miss a thin piece
            assert verdict.status == "refuted", seed
            (before, other), (after, same) = pair = verdict.counterexample.to_numpy()
            assert -1 <= before < after <= 1
            assert other == same
            assert np.diff(answers(model, pair)) < 0
    assert seen["proved"] >= 5


@pytest.mark.slow
def test_leaky_networks_agree_with_every_linear_piece():
    """The oracle gets each LeakyReLU as two ReLUs, and adds the skip to their slopes itself."""
    solved = 0
    for seed in range(80):
        slope = [0.01, 0.3, -0.5, 2.0, -1.0][seed % 5]
        margin = [1e-2, -1e-2, 1e-7, -1e-7][seed % 4]
        plain = Net(None, seed)
        layers, reader = [], np.eye(2)
        for part in (plain.both, plain.mid, plain.last):
            weights, biases = reader @ part.weight.detach().numpy().T, part.bias.detach().numpy()
            layers.append((np.hstack([weights, -weights]), np.r_[biases, -biases]))
            reader = np.vstack([np.eye(3), -slope * np.eye(3)])
        solid = [
            (slopes[0, 0], np.ptp(corners[:, 0]))
            for corners, slopes, _ in pieces(layers)
            if np.linalg.matrix_rank(corners - corners[0], 1e-9) == 2
        ]
        steepest, length = min(solid)

        def forward(m, x, slope=slope, tilt=margin - steepest):
            h = F.leaky_relu(m.mid(F.leaky_relu(m.both(x), slope)), slope)
            return m.last(h)[:, 0] + tilt * x[:, 0]

        verdict = monotone(model := Net(forward, seed), {0: 1}, BOX)
        assert length > 1e-4
        assert verdict.status == ("proved" if margin > 0 else "refuted"), seed
        solved += "solver" in verdict.summary
        if margin < 0:
            assert np.diff(answers(model, verdict.counterexample)) < 0
    assert solved > 20


@pytest.mark.parametrize("slope", [-2, -1, -0.01, 0, 0.01, 1, 2.5])
@pytest.mark.parametrize("inplace", [False, True])
def test_a_leaky_relu_of_any_slope_has_its_closed_form(slope, inplace):
    model = nn.Sequential(nn.LeakyReLU(slope, inplace), nn.Linear(1, 1, bias=False))
    nn.init.ones_(model[1].weight)
    box = {0: (-2, 1)}
    values, found = [-2 * slope, 0, 1], extremes(model, box)
    assert_allclose([found.low, found.high], [min(values), max(values)], atol=1e-3)
    if slope >= 0:
        assert "signs" in monotone(model, {0: 1}).summary
    else:
        assert monotone(model, {0: 1}, box).status == "refuted"
        assert monotone(model, {0: -1}, {0: (-2, 0)}).status == "proved"
    if slope > 0:
        value = threshold(model, 0, box, at_least=-slope).value
        assert -1 <= value < -0.99


@pytest.mark.parametrize("width", [1e-3, 1e-6])
def test_a_dent_in_a_branch_that_random_rows_miss_is_found(width):
    """The output is x0, less a pyramid around one point. It is taken off through an alias."""

    def dented(m, x):
        output = alias = x[:, 0].clone()
        distance = F.leaky_relu(x - torch.tensor([0.25, -0.5]), -1.0).sum(1)
        alias -= 3 * (width - distance).relu()
        return output

    verdict = monotone(model := Net(dented), {0: 1}, BOX)
    assert_allclose(verdict.counterexample, [[0.25, -0.5]] * 2, atol=1.1 * width)
    assert np.diff(answers(model, verdict.counterexample)) < 0
    assert monotone(model, {0: 1}, {0: (-1, 1), 1: (0, 1)}).status == "proved"


class Positive(nn.Linear):
    def __init__(self, n_in, n_out, constraint):
        super().__init__(n_in, n_out)
        self.constraint = constraint

    def forward(self, x):
        return F.linear(x, self.constraint(self.weight), self.bias)


class Projected(nn.Linear):
    def forward(self, x):
        self.weight.data.clamp_(min=0)
        return super().forward(x)


def parametrized(n_in, n_out):
    return parametrize.register_parametrization(nn.Linear(n_in, n_out), "weight", nn.Softplus())


POSITIVE = {
    "abs": lambda *shape: Positive(*shape, torch.abs),
    "softplus": lambda *shape: Positive(*shape, nn.Softplus()),
    "exp": lambda *shape: Positive(*shape, torch.exp),
    "clamp": lambda *shape: Positive(*shape, lambda weight: weight.clamp(min=0)),
    "projected": Projected,
    "parametrized": parametrized,
}


class Ratings(nn.Module):
    """Partially monotone, after Ehlers et al.: more income never lowers the rating."""

    def __init__(self, positive, activation=nn.LeakyReLU):
        super().__init__()
        self.register_buffer("mean", torch.tensor([40_000.0, 15.0]))
        self.register_buffer("spread", torch.tensor([15_000.0, 8.0]))
        self.income = nn.Sequential(positive(1, 4), activation())
        self.years = nn.Sequential(nn.Linear(1, 4), activation(), nn.Linear(4, 4), activation())
        self.joint = nn.Sequential(positive(8, 4), activation())
        self.steps = nn.Linear(4, 4)

    def forward(self, x):
        x = (x - self.mean) / self.spread
        joined = self.joint(torch.cat([self.income(x[:, :1]), self.years(x[:, 1:])], dim=1))
        return F.linear(joined, self.steps.weight.abs().cumsum(0), self.steps.bias)


@pytest.mark.parametrize("activation", [nn.ReLU, nn.LeakyReLU])
@pytest.mark.parametrize("constraint", POSITIVE)
def test_the_signs_prove_a_partially_monotone_network(constraint, activation):
    torch.manual_seed(0)
    verdict = monotone(Ratings(POSITIVE[constraint], activation), {0: 1})
    assert verdict.status == "proved"
    assert "the signs of its weights" in verdict.summary


def test_the_signs_see_through_a_skip_from_the_input():
    def skipping(m, x):
        return F.linear(m.mid(m.b(x[:, 1:]).relu()).relu() - x[:, :1], m.last.weight.abs()).relu()

    assert "signs" in monotone(Net(skipping), {0: -1}).summary
    with pytest.raises(rx.InputError, match="finite range"):
        monotone(Net(skipping), {0: 1})


def test_a_trained_partially_monotone_network_has_a_guaranteed_income(tmp_path):
    torch.manual_seed(0)
    X = torch.rand(200, 2) * torch.tensor([60_000, 30]) + torch.tensor([10_000, 0])
    worth = X[:, 0] - 60 * (X[:, 1] - 15) ** 2
    y = torch.bucketize(worth, torch.tensor([25_000, 35_000, 45_000]))
    model = Ratings(POSITIVE["abs"])
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        F.cross_entropy(model(X), y).backward()
        optimiser.step()
    assert "signs" in monotone(model, {0: 1}).summary

    verdict = monotone(model, {1: 1}, X)
    before, after = answers(model, verdict.counterexample).argmax(axis=1)
    assert verdict.outputs == [before, after]
    assert after < before

    found = threshold(model, 0, {0: (0, 100_000), 1: (5, 10)}, label=3)
    grid = torch.cartesian_prod(torch.arange(0, 100_001.0, 20), torch.linspace(5, 10, 51))
    last_miss = grid[model(grid).argmax(dim=1) != 3, 0].max()
    assert found.status == "proved"
    assert last_miss < found.value <= last_miss + 120  # the grid, and float32's rounding
    found.save(tmp_path)
    assert json.loads((tmp_path / "proof.json").read_text())["value"] == found.value


def test_torchs_weight_norm_is_read():
    torch.manual_seed(0)
    first = parametrizations.weight_norm(nn.Linear(2, 4))
    model = nn.Sequential(first, nn.LeakyReLU(), nn.Linear(4, 1))
    outputs = on_grid(model)
    assert_allclose(extremes(model, BOX).outputs, [outputs.min(), outputs.max()], atol=2e-3)


def test_a_module_that_picks_columns_takes_as_many_as_it_reads_or_as_the_table_has():
    model = Net(lambda m, x: x[:, 0:1] - x[:, 2:3].relu())
    assert extremes(model, dict.fromkeys(range(3), (-1, 1))).rows.shape == (2, 3)
    assert extremes(model, np.eye(5)).rows.shape == (2, 5)


@pytest.mark.parametrize(
    "forward", [lambda m, x: x[:, 0] - x[:, -1], lambda m, x: -x[:, 1:].sum(1)]
)
def test_a_module_whose_meaning_depends_on_its_width_needs_a_table(forward):
    with pytest.raises(rx.InputError, match="how many columns"):
        monotone(Net(forward), {1: -1}, BOX)
    assert monotone(Net(forward), {2: -1}, np.eye(3)).status == "proved"
    assert monotone(Net(forward), {2: 1}, np.eye(3)).status == "refuted"


def through_a_view(m, x):
    h = m.both(x)
    h[:, :1].relu_()
    return m.last(h)


def under_a_view(m, x):
    h = m.both(x)
    view = h[:, :1]
    h += 1
    return view


def assigned(m, x):
    h = m.both(x)
    h[:, 0] = 0
    return m.last(h)


def data_replaced(m, x):
    h = m.both(x)
    h.data = h.relu()
    return m.last(h)


def accumulated(m, x):
    total = torch.zeros(2, 3, dtype=torch.float64)
    total.add_(m.both(x))
    return m.last(total) + x[:, :1]


def drifting(m, x):
    m.last.bias.data += 1e-9
    return m.last(m.both(x))


def relu(x):
    """Not torch's, whatever its name."""
    return x.clamp(0, 100)


torch.fx.wrap("relu")


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda m, x: x[:, 0] * x[:, 1], "'mul'.*not linear"),
        (lambda m, x: 1 / m.both(x), "'truediv'.*not linear"),
        (lambda m, x: F.linear(x, x), "'linear'.*not linear"),
        (lambda m, x: torch.maximum(x[:, 0], x[:, 1]), "'maximum'"),
        (lambda m, x: m.last(F.elu(m.both(x))), "'elu'"),
        (lambda m, x: m.last(relu(m.both(x))), "'relu'"),
        (lambda m, x: m.last(nn.InstanceNorm1d(3)(m.both(x))), "'InstanceNorm1d'"),
        (lambda m, x: m.both(x.half().double()), "'half'"),
        (lambda m, x: m.both(x.float().double()), "'float'"),
        (lambda m, x: m.both(x).T, "'T'"),
        (lambda m, x: m.both(x).div(2, rounding_mode="floor"), "'div'.*rounding_mode"),
        (lambda m, x: m.last(m.both(x).sigmoid() + m.both(x)), "sigmoid before the last"),
        (lambda m, x: m.both(x).softmax(0), "'softmax'.*across a row"),
        (lambda m, x: m.both(x - x.mean(0)), "'mean'.*mixes rows"),
        (lambda m, x: m.both(x.cumsum(-2)), "'cumsum'.*mixes rows"),
        (lambda m, x: m.both(x - x[:1]), "'getitem'.*picks rows"),
        (lambda m, x: m.both(x[:1000]), "'getitem'.*picks rows"),
        (lambda m, x: m.both(x)[:, 0] + m.both(x)[:, :1], "'add'.*mixes rows"),
        (lambda m, x: m.both(torch.cat([x, x])), "'cat'.*mixes rows"),
        (lambda m, x: m.both(x).view(-1, 1), "'view'.*mixes rows"),
        (lambda m, x: m.both(x).flatten(), "'flatten'.*mixes rows"),
        (lambda m, x: m.both(x) / x.size(0), "'truediv'"),
        (lambda m, x: m.both(x).squeeze()[:, 0], "single row"),
        (lambda m, x: F.batch_norm(m.both(x), None, None, training=True), "'batch_norm'.*training"),
        (lambda m, x: m.last(m.both(x)) + torch.randn(1), "random numbers"),
        (lambda m, x: m.last(m.both(x)) * np.inf, "NaN or infinite"),
        (lambda m, x: (m.both(x), x), "one tensor"),
        (lambda m, x: m.last(m.a(x[:, :1]) + m.join(m.both(x))), "runs on no table"),
        (through_a_view, "in-place 'relu'"),
        (under_a_view, "in-place 'add'"),
        (assigned, "'setitem'"),
        (data_replaced, "'data'"),
        (accumulated, "'add'"),
        (drifting, "from one call to the next"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(forward, message):
    with pytest.raises(rx.InputError, match=message):
        monotone(Net(forward), {0: 1}, BOX)


def test_every_class_score_is_checked_against_the_module():
    """The traced scores are half the real ones, so the predicted classes are the same."""
    model = Net(lambda m, x: m.both(x) * (2 if isinstance(x, torch.Tensor) else 1))
    with pytest.raises(rx.InputError, match="answers differ"):
        monotone(model, {0: 1}, BOX)


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(-1)])
def test_a_label_is_proved_where_a_grid_has_no_other(ending):
    model = Net(lambda m, x: ending(F.leaky_relu(m.both(x)) + 4 * x[:, :1] * torch.arange(3)))
    last_miss = GRID[model(GRID).argmax(dim=1) != 2, 0].max()
    assert last_miss < threshold(model, 0, BOX, label=2).value < last_miss + 0.01
