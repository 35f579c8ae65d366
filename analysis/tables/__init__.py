"""Tables as people save them: one reader and one writer for every command."""

from speechnorms.analysis.tables.cells import (
    booleans,
    categories,
    is_simulated,
    labels,
    numbers,
    source_of,
    texts,
    where,
)
from speechnorms.analysis.tables.columns import find_column, require_column
from speechnorms.analysis.tables.reading import read_table
from speechnorms.analysis.tables.writing import write_table

__all__ = [
    "booleans",
    "categories",
    "find_column",
    "is_simulated",
    "labels",
    "numbers",
    "read_table",
    "require_column",
    "source_of",
    "texts",
    "where",
    "write_table",
]
