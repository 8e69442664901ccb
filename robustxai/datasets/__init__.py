"""The bundled tables. Each has a card that gives its source, licence and columns."""

from robustxai.datasets.bundled import NAMES, load
from robustxai.datasets.dataset import Dataset, from_frame

__all__ = ["NAMES", "Dataset", "from_frame", "load"]
