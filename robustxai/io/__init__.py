"""Tables and models from files and servers."""

from robustxai.io.endpoint import Endpoint
from robustxai.io.inputs import table_for
from robustxai.io.models import load_model
from robustxai.io.tables import read_table

__all__ = ["Endpoint", "load_model", "read_table", "table_for"]
