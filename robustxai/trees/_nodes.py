"""The trees in the form that the compiled loops take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustxai.core.types import BoolArray, FloatArray, IntArray

#: The columns of ``Nodes.table``.
LEFT, RIGHT, COLUMN, LOW, HIGH, LOOKUP = range(6)


class Nodes(NamedTuple):
    """All the trees in flat arrays, for compiled loops. A tree's nodes stand together."""

    #: Tree ``t`` has the nodes from ``starts[t]``, which is its root, to ``starts[t + 1]``.
    starts: IntArray
    groups: IntArray
    #: A row for each node. ``LEFT`` is -1 for a leaf. A bin of ``COLUMN`` goes left if it is from
    #: ``LOW`` to ``HIGH`` or, where ``LOOKUP`` is not -1, if ``lookups[LOOKUP + bin]``.
    table: NDArray[np.int32]
    lookups: BoolArray
    scores: FloatArray
