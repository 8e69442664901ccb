"""Small models, and everything that they can answer, found without the package."""

import json
from itertools import pairwise, product

import lightgbm
import numpy as np
import xgboost
from sklearn.neural_network import MLPClassifier, MLPRegressor

N_CODES = 5


def small_ensemble(seed):
    """A booster on x0, x1 and perhaps categorical x2. Its target rises in x0, more or less."""
    rng = np.random.default_rng(seed)
    coded, gappy, binary, zeros = rng.random(4) < [0.4, 0.5, 0.4, 0.2]
    X = rng.integers(-2, 3, (150, 3)) * rng.choice([1, 0.1, 1e6 / 3])
    X = X.astype(float)
    X[:, 2] = rng.integers(N_CODES, size=150) if coded else X[:, 2]
    Z = X / X.std(axis=0)
    y = rng.uniform(0, 4) * Z[:, 0] + Z[:, 1] * (Z[:, 2] > 0.4) + np.sin(3 * Z[:, 2])
    y = y + rng.normal(0, rng.choice([0.1, 1]), 150)
    y = y > np.median(y) if binary else y
    X[rng.random(X.shape) < 0.08 * gappy] = np.nan
    rounds, held = int(rng.integers(2, 9)), rng.random() < 0.15
    if seed % 2:
        options = {"num_leaves": 6, "min_data_in_leaf": 3, "learning_rate": 0.7, "verbose": -1}
        options |= {"zero_as_missing": bool(zeros), "min_data_per_group": 3, "cat_smooth": 1}
        options |= {"objective": "binary" if binary else "l2", "max_cat_to_onehot": 2}
        options |= {"monotone_constraints": [int(held), 0, 0], "num_threads": 1}
        data = lightgbm.Dataset(X, y, categorical_feature=[2] * int(coded))
        return lightgbm.train(options, data, rounds), coded
    options = {"max_depth": 3, "eta": 0.7, "max_cat_to_onehot": 2, "nthread": 1}
    options |= {"objective": "binary:logistic" if binary else "reg:squarederror"}
    options |= {"monotone_constraints": (int(held), 0, 0)}
    data = xgboost.DMatrix(
        X, y, feature_types=["q", "q", "c" if coded else "q"], enable_categorical=True
    )
    return xgboost.train(options, data, rounds), coded


def predict(booster, rows):
    rows = np.asarray(rows, dtype=float)
    return (booster.predict if isinstance(booster, lightgbm.Booster) else booster.inplace_predict)(
        rows
    )


def everything(booster, coded, box):
    """Each feature's values on and beside every split, and the outputs on that grid."""
    splits = [{0.0, -1e-30, 1e-30} for _ in range(3)]
    if isinstance(booster, lightgbm.Booster):
        nodes = booster.trees_to_dataframe().query("decision_type == '<='")
        for name, threshold in zip(nodes["split_feature"], nodes["threshold"], strict=True):
            splits[int(name[-1])] |= {threshold, np.nextafter(threshold, np.inf)}
    else:
        for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
            "trees"
        ]:
            for j, at, left in zip(
                tree["split_indices"], tree["split_conditions"], tree["left_children"], strict=True
            ):
                if left >= 0 and at == at:
                    splits[j] |= {
                        float(np.float32(at)),
                        float(np.nextafter(np.float32(at), np.float32(-np.inf))),
                    }
    axes = []
    for j, own in enumerate(splits):
        low, high = box.get(j, (-1e30, 1e30))
        own = range(N_CODES + 1) if coded and j == 2 else {low, high, *own}
        axes.append(sorted(v for v in own if low <= v <= high) + [np.nan] * (j not in box))
    outputs = predict(booster, [*product(*axes)]).reshape([*map(len, axes)])
    return [np.array(axis) for axis in axes], outputs.astype(float)


def mlp(layers, classes=None):
    """scikit-learn's own network, with these weights."""
    model = MLPRegressor() if classes is None else MLPClassifier()
    model.set_params(hidden_layer_sizes=[len(b) for _, b in layers[:-1]])
    rows = np.zeros((1, len(layers[0][0])))
    model.partial_fit(rows, [0.0]) if classes is None else model.partial_fit(
        rows, classes[:1], classes=classes
    )
    model.coefs_ = [np.array(w, dtype=float) for w, _ in layers]
    model.intercepts_ = [np.array(b, dtype=float) for _, b in layers]
    return model


def small_network(seed, n_outputs=1):
    """Layers on two inputs. The first unit of each passes x0 on, but no output reads it."""
    rng = np.random.default_rng(seed)
    widths = [2, *rng.integers(3, 7, rng.integers(1, 3)), n_outputs]
    layers = [(rng.normal(size=(a, b)), rng.normal(size=b) / 2) for a, b in pairwise(widths)]
    for weights, biases in layers[:-1]:
        weights[0], weights[:, 0], biases[0] = 0, 0, 2
        weights[0, 0] = 1
    layers[0][0][0, 1:] = rng.normal(size=widths[1] - 1)
    layers[-1][0][0] = 0
    return layers


def pieces(layers):
    """The linear pieces on [-1, 1]^2: each one's corners, and its outputs' slopes and offsets."""
    found = [(np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]]), np.eye(2), np.zeros(2))]
    for depth, (weights, biases) in enumerate(layers, 1):
        found = [(corners, A @ weights, b @ weights + biases) for corners, A, b in found]
        if depth == len(layers):
            break
        for unit in range(len(biases)):
            off = np.arange(len(biases)) != unit
            found = [
                (part, A * (off | (sign > 0)), b * (off | (sign > 0)))
                for corners, A, b in found
                for sign in ((1, -1) if A[:, unit].any() or b[unit] else (1,))
                if len(part := clipped(corners, sign * A[:, unit], sign * b[unit])) > 2
            ]
    return found


def clipped(corners, slope, offset):
    """The part of a polygon on which a linear function is not negative."""
    values, kept = corners @ slope + offset, []
    for k in range(len(corners)):
        if values[k - 1] * values[k] < 0:
            share = values[k - 1] / (values[k - 1] - values[k])
            kept.append(corners[k - 1] + share * (corners[k] - corners[k - 1]))
        if values[k] >= 0:
            kept.append(corners[k])
    return np.reshape(kept, (-1, 2))


def winning(corners, A, b, k):
    """The part of a piece in which class ``k`` has the highest score."""
    for other in range(len(b)):
        corners = clipped(corners, A[:, k] - A[:, other], b[k] - b[other])
    return corners
