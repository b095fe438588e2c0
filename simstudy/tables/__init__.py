"""Users' tables: reading them, and writing their text back safely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.tables.reading import read_matrix as read_matrix
    from simstudy.tables.reading import read_table as read_table
    from simstudy.tables.reading import read_vector as read_vector


def __getattr__(name: str) -> Any:
    """Import the readers when one is first used, so that a config without files does not wait for pandas."""
    if not name.startswith("read_"):
        raise AttributeError(name)
    return getattr(import_module("simstudy.tables.reading"), name)
