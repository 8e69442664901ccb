"""Edits by hand. Each gives a new model of the same kind, with the same splits."""

from typing import Any, Literal

from robustxai.core.errors import InputError, check_between, check_count, suggest
from robustxai.core.model.whitebox import LARGEST
from robustxai.trees import Booster, Tree, read_booster


def set_leaf(model: Any, tree: int, leaf: int, value: float) -> Any:
    """The model with this leaf's value, which is on the raw scale, such as log-odds."""
    encoded = read_booster(model)
    _node(tree_of(encoded, tree), leaf, leaf=True)
    return encoded.edited({(tree, leaf): check_between("value", value, -LARGEST, LARGEST)})


def prune_leaf(model: Any, tree: int, leaf: int) -> Any:
    """The model with this leaf at its parent's value. Only the leaf's own rows change."""
    encoded = read_booster(model)
    return _pruned(encoded, tree, _node(tree_of(encoded, tree), leaf, leaf=True), "parent")


def prune_subtree(
    model: Any, tree: int, node: int, *, to: Literal["parent", "own"] = "parent"
) -> Any:
    """The model with every leaf under this node at the value of its parent, or at its own."""
    if to not in ("parent", "own"):
        raise InputError(f'to must be "parent" or "own", not {to!r}.')
    encoded = read_booster(model)
    return _pruned(encoded, tree, _node(tree_of(encoded, tree), node, leaf=False), to)


def tree_of(model: Booster, number: int) -> Tree:
    if check_count("tree", number, minimum=0) >= len(model.trees):
        raise InputError(f"The model uses trees 0 to {len(model.trees) - 1}, not {number}.")
    return model.trees[number]


def _node(tree: Tree, number: int, *, leaf: bool) -> int:
    kind = "leaf" if leaf else "node"
    nodes = {tree.numbers[n]: n for n in (0, *tree.parents) if leaf != bool(tree.children[n])}
    if check_count(kind, number, minimum=0) not in nodes:
        raise InputError(f"That tree has no {kind} {number}. {suggest('', sorted(nodes))}")
    return nodes[number]


def _pruned(model: Booster, number: int, node: int, to: str) -> Any:
    tree = model.trees[number]
    if to == "parent" and node not in tree.parents:
        raise InputError('That is the root, which has no parent. Use set_leaf, or to="own".')
    value = tree.values[tree.parents[node] if to == "parent" else node]
    return model.edited({(number, tree.numbers[leaf]): value for leaf in tree.leaves(node)})
