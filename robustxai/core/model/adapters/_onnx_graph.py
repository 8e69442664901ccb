"""The categories and the classes that are stored in an ONNX graph's nodes."""

from typing import Any

#: An input's name, and the place of a column in it.
Column = tuple[str, int]

_CATEGORIES = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")
_CLASSES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")


def input_categories(
    graph: Any, widths: dict[str, int]
) -> tuple[dict[Column, list[Any]], dict[Column, str]]:
    """What each column's encoder knows, and the word that its imputer takes for missing.

    An encoder counts if it gets the column as it is, or only imputed.
    """
    from onnx.numpy_helper import to_array

    constants = {tensor.name: tensor for tensor in graph.initializer}
    held = {name: [(name, j) for j in range(width)] for name, width in widths.items()}
    categories, markers = {}, {}
    for node in graph.node:  # in the order of evaluation
        given = [held.get(name) for name in node.input]
        if node.op_type == "Concat" and all(given):
            held[node.output[0]] = [column for columns in given for column in columns or ()]
        elif node.op_type == "Where" and given[2]:
            held[node.output[0]] = given[2]
        elif not given or not given[0]:
            continue
        elif node.op_type in ("Identity", "Reshape", "Cast"):
            held[node.output[0]] = given[0]
        elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in constants:
            picks = to_array(constants[node.input[1]]).ravel()
            held[node.output[0]] = [given[0][j] for j in picks if j < len(given[0])]
        elif len(given[0]) == 1 and (values := _attribute(node, _CATEGORIES)):
            if node.op_type == "LabelEncoder" and len(values) == 1:  # an imputer seeks one word
                markers[given[0][0]] = values[0]
            else:
                categories[given[0][0]] = values
    return categories, markers


def class_labels(graph: Any, output: str) -> list[Any] | None:
    """The labels of the node nearest to this output that picks or names a class."""
    from onnx.numpy_helper import to_array

    constants = {tensor.name: tensor for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    waiting = [output]
    for name in waiting:
        if (node := makers.pop(name, None)) is None:
            continue
        if labels := _attribute(node, _CLASSES):
            return labels
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in constants:
            return to_array(constants[node.input[0]]).ravel().tolist()
        waiting += node.input
    return None


def _attribute(node: Any, names: tuple[str, ...]) -> list[Any]:
    for attribute in node.attribute:
        if attribute.name in names:
            return [word.decode() for word in attribute.strings] or list(attribute.ints)
    return []
