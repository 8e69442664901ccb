"""Test whether a tabular model can fool its explainer, and explain it more robustly."""

from importlib import metadata

import lazy_loader

# The stub beside this file lists the names. Each is imported on first use, so that the command line
# answers --help without loading pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = metadata.version(__name__)
