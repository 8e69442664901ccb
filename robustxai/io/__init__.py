"""Tables from files."""

from robustxai.io.tables import read_table

__all__ = ["read_table"]
