"""Sums of selected table rows, for the n-gram bag and the language models."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from elman.kernels.jit import StaticSize, make_static_size
from elman.kernels.packing import CACHE_LINE_BYTES, PANEL_WIDTH
from elman.kernels.simd import (
    emit_address,
    emit_load,
    emit_prefetch,
    emit_shape,
    emit_store,
    intrinsic,
)
from elman.runtime.array_types import Array

MAX_SUMMED_ROWS = 256  # the sum of this many int8 values fits int16
_SPAN_PANELS = 12  # panels whose accumulators fit the registers
_FLOATS = ir.VectorType(ir.FloatType(), PANEL_WIDTH)


def get_row_layout(table: Array) -> StaticSize:
    """Encode a row's panel count, less all but one of its full spans of `_SPAN_PANELS`."""
    panel_count = table.shape[1] // PANEL_WIDTH
    return make_static_size(min(panel_count, _SPAN_PANELS + (panel_count - 1) % _SPAN_PANELS + 1))


@intrinsic
def add_rows(
    _: Any, out: Any, row: Any, table: Any, rows: Any, start: Any, stop: Any, layout: Any
) -> Any:
    """`out[row] += table[rows[start:stop]].sum(axis=0)`, for at most `MAX_SUMMED_ROWS` rows."""
    is_float = table.dtype == types.float32

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        size, add = values[1].type, builder.fadd if is_float else builder.add
        stored_type = ir.VectorType(context.get_value_type(table.dtype), PANEL_WIDTH)
        sum_type = _FLOATS if is_float else ir.VectorType(ir.IntType(16), PANEL_WIDTH)

        def add_span(first_column: Any, panel_count: int) -> None:
            columns = [builder.add(first_column, size(i * PANEL_WIDTH)) for i in range(panel_count)]
            slots = [cgutils.alloca_once(builder, sum_type) for _ in columns]
            for slot in slots:
                builder.store(sum_type(None), slot)
            with cgutils.for_range(builder, values[5], values[4]) as loop:
                index = builder.load(emit_address(context, builder, rows, values[3], loop.index))
                index = context.cast(builder, index, rows.dtype, types.intp)
                for column, slot in zip(columns, slots, strict=True):
                    source = emit_address(
                        context, builder, table, values[2], index, column, span=PANEL_WIDTH
                    )
                    lanes = emit_load(builder, source, stored_type)
                    lanes = lanes if is_float else builder.sext(lanes, sum_type)
                    builder.store(add(builder.load(slot), lanes), slot)
            for column, slot in zip(columns, slots, strict=True):
                sums = (
                    builder.load(slot) if is_float else builder.sitofp(builder.load(slot), _FLOATS)
                )
                target = emit_address(context, builder, out, *values[:2], column, span=PANEL_WIDTH)
                emit_store(builder, target, builder.fadd(emit_load(builder, target, _FLOATS), sums))

        last_panel_count, last_column = (len(layout) - 1) % _SPAN_PANELS + 1, size(0)
        if len(layout) > _SPAN_PANELS:
            width = emit_shape(context, builder, table, values[2])[1]
            last_column = builder.sub(width, size(last_panel_count * PANEL_WIDTH))
            step = size(_SPAN_PANELS * PANEL_WIDTH)
            with cgutils.for_range_slice(builder, size(0), last_column, step) as (column, _):
                add_span(column, _SPAN_PANELS)
        add_span(last_column, last_panel_count)

    return types.void(out, types.intp, table, rows, types.intp, types.intp, layout), emit


@intrinsic
def prefetch_row(_: Any, table: Any, row: Any, layout: Any) -> Any:
    """Prefetch the cache lines of `table[row]` that `layout` covers, and at least the first."""
    width = max(len(layout) * PANEL_WIDTH, 1)
    line_items = CACHE_LINE_BYTES * 8 // table.dtype.bitwidth
    columns = list(range(0, width, line_items))
    if line_items % width and width % line_items:  # rows cross cache lines
        columns.append(width - 1)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        for column in map(values[1].type, columns):
            emit_prefetch(builder, emit_address(context, builder, table, *values[:2], column))

    return types.void(table, types.intp, layout), emit
