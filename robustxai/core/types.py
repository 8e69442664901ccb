"""Array types, and the size of a working batch."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]
SeedArray: TypeAlias = NDArray[np.uint64]
Table: TypeAlias = pd.DataFrame | NDArray[Any]

#: Cells in one batch of rows: 16 MB as floats.
BATCH_CELLS = 2**21


def batches(n_rows: int, width: int, cells: int = BATCH_CELLS) -> list[slice]:
    """Cut ``n_rows`` rows of this width into runs of at most ``cells`` cells."""
    size = max(1, cells // max(1, width))
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def query_cells(X: Table) -> int:
    """The cells to send in one call to a model that takes tables like ``X``."""
    # A call with a DataFrame often costs milliseconds. An array does best in the cache.
    return BATCH_CELLS // (2 if isinstance(X, pd.DataFrame) else 4)
