"""Bind an `Annotator` to a frame's columns, and compute Arrow tables of added columns."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from elman.analysis.annotator import BATCH_ROWS, Annotator, ColumnIndices
from elman.errors import ElmanError, Message, Parameter
from elman.inference.input_warnings import StatusMonitor, emit_warnings
from elman.inference.predictions import decode_dictionary
from elman.inference.scoring import Scorer
from elman.preprocessing.utf8 import cell_to_text, is_missing, to_column
from elman.runtime.array_types import Array
from elman.runtime.batching import split_batches
from elman.tables.cells import can_hold_lists, get_text_column


class AddedColumns(NamedTuple):
    table: pa.Table  # labels are plain strings, a type that every frame library has
    person_offsets: Array | None  # see `Annotation`

    def to_nested_array(self) -> pa.Array:
        """Return one struct per input row or, with `explode`, one list of structs."""
        structs = pa.StructArray.from_arrays(
            [column.combine_chunks() for column in self.table.columns], fields=self.table.schema
        )
        if self.person_offsets is None:
            return structs
        return pa.ListArray.from_arrays(self.person_offsets.astype(np.int32), structs)


@dataclass(eq=False)
class FrameAnnotator:
    """The state of one `annotate` call on a frame. Workers receive one copy per process."""

    annotator: Annotator
    indices: ColumnIndices
    monitor: StatusMonitor = field(default_factory=StatusMonitor)

    def get_empty_result(self) -> AddedColumns:
        """Return the added columns without rows, for their names and types."""
        return self.compute_columns([[] for _ in self.indices.to_list()])

    def check_new_names(
        self, existing_names: Collection[Any], *, ignore_case: bool = False
    ) -> None:
        for name in self.get_empty_result().table.column_names:
            if (name.lower() if ignore_case else name) in existing_names:
                raise ElmanError(
                    f"The frame already has a column {name!r}. Pass ",
                    Parameter("prefix"),
                    " to give the added columns other names.",
                )

    def estimate_priors(self, columns: Iterable[Any], row_counts: Array | None = None) -> None:
        """Resolve `prior="auto"`, if it is pending, from all the rows of the frame."""
        if self.annotator.needs_priors:
            counts = None if row_counts is None else row_counts.astype(np.float64)
            self.annotator = self.annotator.estimate_priors([(self._to_columns(columns), counts)])

    def copy_for_workers(self) -> Self:
        """Return a copy that scores on one thread, since a cluster runs one task per core."""
        scorer = Scorer(self.annotator.scorer.predictor, threads=1)
        return replace(self, annotator=replace(self.annotator, scorer=scorer))

    def compute_columns(self, columns: Iterable[Any]) -> AddedColumns:
        """Predict from the frame's columns at `indices.to_list()`."""
        columns, job = self._to_columns(columns), self.annotator.create_job()
        batches, person_counts = [], [np.zeros(1, np.int64)]
        for rows in split_batches(max(len(columns[0]), 1), BATCH_ROWS):
            added, status_counts, offsets = self.annotator.annotate(job, columns, rows)
            batches.append(pa.record_batch({n: decode_dictionary(c) for n, c in added.items()}))
            self.monitor.status_counts.update(status_counts)
            if offsets is not None:
                person_counts.append(np.diff(offsets))
        offsets = np.concatenate(person_counts).cumsum() if self.annotator.explode else None
        return AddedColumns(pa.Table.from_batches(batches), offsets)

    def emit_batch_warnings(self) -> None:
        """Issue the new warnings about a lazy frame, after one of its batches."""
        messages = self.monitor.get_new_warnings()
        emit_warnings((Message("So far, ", message) for message in messages), stacklevel=1)

    def _to_columns(self, columns: Iterable[Any]) -> Sequence[Any]:
        texts, *others = map(to_column, columns)
        if self.annotator.scorer.predictor.reads_names and not self.annotator.has_given:
            texts = _join_name_lists(texts)
        return [texts, *others]


def _join_name_lists(column: Any) -> Any:
    """Return `column` with each list of names joined into one cell. Other cells are unchanged."""
    if isinstance(column, pa.ChunkedArray):
        if not can_hold_lists(column.type):
            return column
        batches = pa.table({"names": column}).to_batches(BATCH_ROWS)
        chunks = [get_text_column(batch, 0, join_lists=True) for batch in batches]
        return pa.chunked_array(chunks, pa.string())
    if not isinstance(next(filterfalse(is_missing, column), None), list | np.ndarray):
        return column
    return [
        "; ".join(filter(None, map(cell_to_text, cell)))
        if isinstance(cell, list | np.ndarray)
        else cell
        for cell in column
    ]
