"""Read fastText's training format: one text a line, with tokens such as `__label__it`."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from elman.runtime.arrow_buffers import build_string_array, get_numeric_values
from elman.tables.cells import group_by_row
from elman.tables.csv.rows import read_batches
from elman.tables.formats import Format
from elman.tables.table import Layout, Table

_PREFIX = "__label__"
_LABELLED_FIRST_LINE = re.compile(rb"\s*+([^\r\n]*[ \t])?__label__[^\s,;]+(\s|$)")
_SCHEMA = pa.schema([("text", pa.string()), ("label", pa.list_(pa.string()))])


def is_fasttext(head: bytes) -> bool:
    """Return whether the first non-blank line of `head` has a label token."""
    return bool(_LABELLED_FIRST_LINE.match(head))


def read_fasttext(name: str, blocks: Iterator[bytes]) -> Table:
    """Open UTF-8 `blocks` as the columns `text` and `label`, a list of strings."""
    schema = pa.schema([("line", pa.string())])
    lines = read_batches(name, blocks, schema=schema, separator=None, quoted=False, line=1)
    batches = (_split_labels(batch.column(0)) for batch in lines)
    table = Table(name, schema=_SCHEMA, batches=batches, layout=Layout(format=Format.FASTTEXT))
    table.default_column = 0
    return table


def _split_labels(lines: pa.Array) -> pa.RecordBatch:
    import pyarrow.compute as pc

    token_lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    tokens = token_lists.flatten()
    rows = get_numeric_values(pc.list_parent_indices(token_lists), np.int64)
    is_label = get_numeric_values(pc.starts_with(tokens, _PREFIX).cast(pa.uint8()), np.uint8) > 0
    words = group_by_row(tokens, rows, ~is_label, len(lines))
    labels = group_by_row(tokens, rows, is_label, len(lines))
    names = pc.utf8_slice_codeunits(labels.values, len(_PREFIX))
    texts = pc.binary_join(words, build_string_array([" "])[0])
    return pa.record_batch([texts, pa.ListArray.from_arrays(labels.offsets, names)], schema=_SCHEMA)
