"""The LightGBM settings of every model that the package fits itself."""

from typing import Any

#: With these, the same rows give the same trees on any number of threads, and nothing is printed.
REPEATABLE: dict[str, Any] = {"deterministic": True, "force_col_wise": True, "verbose": -1}
