"""An ONNX file as a model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustxai.core.errors import InputError
from robustxai.core.extras import require_extra
from robustxai.core.types import Table

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}


class OnnxModel:
    """Takes one matrix of all the columns, or an input for each column, by name.

    It answers with the graph's probabilities if it has any, and otherwise with its first output.
    """

    def __init__(self, path: Path) -> None:
        for package in ("onnx", "onnxruntime"):
            require_extra("onnx", "An ONNX file", package)
        import onnx
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors are raised as well
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs = self._session.get_inputs()
        outputs = self._session.get_outputs()
        chances = [o for o in outputs if "map(" in o.type or "probab" in o.name.lower()]
        self._output = (chances or outputs)[0].name
        widths = [each.shape[1] if len(each.shape) == 2 else 1 for each in self._inputs]
        self._fixed_rows = any(each.shape[:1] == [1] for each in self._inputs)
        if any(len(each.shape) not in (1, 2) for each in self._inputs) or (
            len(widths) > 1 and set(widths) != {1}
        ):
            raise InputError(
                f"{path.name} must take one matrix or one input a column, not "
                + ", ".join(f"{each.name} {each.shape}" for each in self._inputs)
            )
        if len(widths) > 1:
            self.feature_names_in_ = [each.name for each in self._inputs]
            self.known_categories = _categories(onnx.load(path, load_external_data=False).graph)
        elif isinstance(widths[0], int):
            self.n_features_in_ = widths[0]

    def __call__(self, X: Table) -> Any:
        table = pd.DataFrame(X)
        parts = (
            [table] if len(self._inputs) == 1 else [table.iloc[:, [j]] for j in range(X.shape[1])]
        )
        feeds = {
            each.name: _tensor(part, each) for each, part in zip(self._inputs, parts, strict=True)
        }
        runs = [slice(i, i + 1) for i in range(len(table))] if self._fixed_rows else [slice(None)]
        replies = [
            self._session.run([self._output], {name: feed[run] for name, feed in feeds.items()})[0]
            for run in runs
        ]
        if isinstance(replies[0], list):  # for each row, a dict from class to probability
            return pd.DataFrame([row for reply in replies for row in reply])
        return np.concatenate(replies)


def _categories(graph: Any) -> dict[str, list[str]]:
    """The words that each input's encoder knows, where it gets the input as it is, or imputed."""
    from onnx.numpy_helper import to_array

    constants, known = {tensor.name: tensor for tensor in graph.initializer}, {}
    columns = {each.name: [each.name] for each in graph.input}  # the inputs that a tensor holds
    for node in graph.node:  # in the order of evaluation
        held = [columns.get(name) for name in node.input]
        words = [a.strings for a in node.attribute if a.name in ("cats_strings", "keys_strings")]
        if node.op_type == "Concat" and all(held):
            columns[node.output[0]] = [name for names in held for name in names or ()]
        elif node.op_type == "Where" and held[2]:
            columns[node.output[0]] = held[2]
        elif not held or not held[0]:
            continue
        elif node.op_type in ("Identity", "Reshape"):
            columns[node.output[0]] = held[0]
        elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in constants:
            picks = to_array(constants[node.input[1]]).ravel()
            columns[node.output[0]] = [held[0][j] for j in picks if j < len(held[0])]
        elif words and len(held[0]) == 1 and len(words[0]) > 1:  # an imputer looks for one word
            known[held[0][0]] = [word.decode() for word in words[0]]
    return known


def _tensor(cells: pd.DataFrame, spec: Any) -> np.ndarray:
    kind = spec.type.removeprefix("tensor(").removesuffix(")")
    if kind == "string":
        cells = cells.astype(object).fillna("").astype(str)
    elif "int" in kind and (cells.astype(float) % 1 != 0).any(axis=None):
        raise ValueError(f"Its input {spec.name!r} takes whole numbers only.")
    tensor = cells.to_numpy(_DTYPES.get(kind, kind))
    return tensor if len(spec.shape) == 2 else tensor[:, 0]
