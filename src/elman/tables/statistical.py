"""Read Stata and SPSS files with pyreadstat."""

import io
import math
from typing import Any, BinaryIO

import pyarrow as pa

from elman.errors import TableError, require_extra
from elman.limits import MAX_SHEET_CELLS
from elman.tables.cells import build_spreadsheet_array
from elman.tables.formats import Format
from elman.tables.source import check_unpacked_size
from elman.tables.table import Layout, Table, check_column_count, get_batch_size


def read_statistical(name: str, file: BinaryIO, *, program: str, encoding: str | None) -> Table:
    """Read a whole "Stata" or "SPSS" file. A value that has a label is replaced by it."""
    require_extra("stats", "pyreadstat")
    import pyreadstat

    check_unpacked_size(name, file.seek(0, io.SEEK_END))
    read = pyreadstat.read_dta if program == "Stata" else pyreadstat.read_sav

    def read_file(**options: Any) -> Any:
        file.seek(0)
        try:
            return read(file, output_format="dict", encoding=encoding, **options)
        except MemoryError:
            raise
        except Exception as error:  # the library raises many types
            raise TableError(
                f"{name} is damaged or is not a {program} file ({error}). Export it as CSV."
            ) from error

    _, metadata = read_file(metadataonly=True)
    check_column_count(name, metadata.number_columns)
    row_limit = MAX_SHEET_CELLS // metadata.number_columns
    row_count = metadata.number_rows or 0  # an SPSS file need not state it
    if row_count <= row_limit:
        values, metadata = read_file(row_limit=row_count or row_limit + 1)
        row_count = len(values[metadata.column_names[0]])
    if row_count > row_limit:
        raise TableError(
            f"{name} has over {MAX_SHEET_CELLS:,} cells, the limit for a {program} file. "
            "Save a copy with only the variables that you need, or export it as CSV."
        )
    labels = metadata.variable_value_labels
    columns = [_build_column(values.pop(each), labels.get(each, {})) for each in list(values)]
    table = pa.table(columns, names=metadata.column_names)
    return Table(
        name,
        schema=table.schema,
        batches=iter(table.to_batches(get_batch_size(len(columns)))),
        layout=Layout(format=Format.STATISTICAL),
        row_count=row_count,
    )


def _build_column(values: Any, labels: dict[object, str]) -> pa.Array:
    values = values if isinstance(values, list) else values.tolist()
    return build_spreadsheet_array(
        [
            None if isinstance(value, float) and math.isnan(value) else labels.get(value, value)
            for value in values
        ]
    )
