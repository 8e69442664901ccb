"""Edits to boosted trees, a monotone network, and guards for training and scoring."""

from robustxai.repair._compare import compare
from robustxai.repair._edits import prune_leaf, prune_subtree, set_leaf
from robustxai.repair._enforce import Repair, enforce_monotone
from robustxai.repair._guard import FlaggedRows, Guard, RefusedRows
from robustxai.repair._injection import MissingInjector
from robustxai.repair._leaves import draw_tree, leaves
from robustxai.repair._network import MonotoneClassifier
from robustxai.repair.files import save

__all__ = [
    "FlaggedRows",
    "Guard",
    "MissingInjector",
    "MonotoneClassifier",
    "RefusedRows",
    "Repair",
    "compare",
    "draw_tree",
    "enforce_monotone",
    "leaves",
    "prune_leaf",
    "prune_subtree",
    "save",
    "set_leaf",
]
