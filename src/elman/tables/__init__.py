"""Tables as users save them: files to Arrow batches, and back with columns added."""

from elman.tables.cells import get_text_column
from elman.tables.column_selection import (
    choose_text_and_label,
    choose_text_column,
    find_given_column,
    suggest_given_column,
)
from elman.tables.reading import open_table
from elman.tables.table import Table
from elman.tables.weights import get_weight_column
from elman.tables.writing import TableWriter, open_table_writer

__all__ = [
    "Table",
    "TableWriter",
    "choose_text_and_label",
    "choose_text_column",
    "find_given_column",
    "get_text_column",
    "get_weight_column",
    "open_table",
    "open_table_writer",
    "suggest_given_column",
]
