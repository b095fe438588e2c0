"""Users' tables: reading them, and writing their text back safely."""

from simstudy.tables.cells import as_text, from_text
from simstudy.tables.table import Table, read_matrix, read_table, read_text, read_vector

__all__ = ["Table", "as_text", "from_text", "read_matrix", "read_table", "read_text", "read_vector"]
