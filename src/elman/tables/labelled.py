"""A table of labelled texts, as `train` and `evaluate` read it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from elman.errors import Parameter, TableError
from elman.runtime.array_types import Array
from elman.runtime.arrow_buffers import build_numeric_array, get_numeric_values
from elman.tables.cells import can_hold_lists, get_list_column, get_text_column
from elman.tables.column_selection import choose_text_and_label, suggest_given_column
from elman.tables.table import Table, normalize_column_name
from elman.tables.weights import get_weight_column


class LabelledRows(NamedTuple):
    """One batch of rows. A column that the table lacks is None."""

    texts: pa.Array
    labels: pa.Array  # the first label of each row; null if it has none
    weights: Array | None
    splits: pa.Array | None
    given: pa.Array | None = None
    label_lists: pa.ListArray | None = None  # every label of each row, without nulls


class LabelledTable:
    """An open table with its text, label, weight, split and given-name columns resolved.

    `target` is the name of the label column. With `has_label_lists`, a row may have several labels.
    With `reads_names`, an unused column of given names is suggested in the notes of `table`.
    """

    def __init__(
        self,
        table: Table,
        *,
        column: str | None,
        label: str | None,
        weight: str | None,
        given: str | None = None,
        reads_names: bool = False,
    ) -> None:
        self._table = table
        self.name = table.name
        self._weight = None if weight is None else table.find_column(weight)
        self._given = None if given is None else table.find_column(given)
        exclude = [index for index in (self._weight, self._given) if index is not None]
        self._text, self._label = choose_text_and_label(table, column, label, exclude=exclude)
        if self._given in (self._text, self._label):
            raise TableError(
                Parameter("given", given), " is the text or label column. Name another column."
            )
        if reads_names and given is None:
            suggest_given_column(table, self._text)
        has_split = "split" in map(normalize_column_name, table.columns)
        split = table.find_column("split") if has_split else None
        self._split = None if split in (self._text, self._label, *exclude) else split
        self.has_splits = self._split is not None
        self.has_label_lists = can_hold_lists(table.schema.field(self._label).type)
        self.target = " ".join(table.columns[self._label].split()) or "label"

    def iterate_batches(
        self, update: Callable[[float | None, str], None]
    ) -> Iterator[LabelledRows]:
        """Yield every row in order. After each batch, call `update(fraction, description)`."""
        table, weight, row_count = self._table, self._weight, 0
        for batch in table.iterate_batches():
            lists = get_list_column(batch, self._label) if self.has_label_lists else None
            yield LabelledRows(
                get_text_column(batch, self._text),
                get_text_column(batch, self._label) if lists is None else _take_first_items(lists),
                None if weight is None else get_weight_column(table, batch, weight),
                None if self._split is None else get_text_column(batch, self._split),
                None if self._given is None else get_text_column(batch, self._given),
                lists,
            )
            row_count += batch.num_rows
            update(table.get_progress(), f"{row_count:,} {'row' if row_count == 1 else 'rows'}")


def _take_first_items(lists: pa.ListArray) -> pa.Array:
    offsets = get_numeric_values(lists.offsets, np.int32)
    return lists.values.take(build_numeric_array(offsets[:-1], offsets[:-1] < offsets[1:]))
