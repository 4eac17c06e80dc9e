"""The GEMM micro-kernel behind inference and training, for float32 and int8.

It keeps the accumulators of a few rows by `PANEL_WIDTH` columns in registers while it iterates over
the depth. Rows are accumulated separately and in a fixed order, so no result depends on its batch.
"""

from itertools import chain
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from elman.kernels.packing import CACHE_LINE_BYTES, INT16_BLOCK_SIZE, PANEL_VECTORS, PANEL_WIDTH
from elman.kernels.simd import (
    FEATURES,
    FLOATS,
    INT32,
    INTEGERS,
    LANES,
    emit_address,
    emit_broadcast,
    emit_call,
    emit_load,
    emit_minimum,
    emit_multiply_add,
    emit_prefetch,
    emit_shape,
    emit_store,
    intrinsic,
)

_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
_HAS_VNNI = ("avx512vnni" if LANES == 16 else "avxvnni") in FEATURES


def _select_lanes(builder: Any, vector: Any, first: int, stride: int) -> Any:
    lanes = list(range(first, vector.type.count, stride))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(lanes))(lanes))


def _add_floats(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    factors = (builder.bitcast(value, FLOATS) for value in (inputs, weights))
    return emit_multiply_add(builder, *factors, sums)


def _add_quads(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Add four products of bytes to each int32 lane."""
    name = f"x86.avx512.vpdpbusd.{32 * LANES}" if _HAS_VNNI else "aarch64.neon.sdot.v4i32.v16i8"
    factors = (builder.bitcast(value, _BYTES) for value in (inputs, weights))
    return emit_call(builder, f"llvm.{name}", INTEGERS, sums, *factors)


def _add_pairs(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Add two products of bytes to each int16 lane."""
    factors = [builder.bitcast(value, _BYTES) for value in (inputs, weights)]
    if LANES > 4:
        name = "avx512.pmaddubs.w.512" if LANES == 16 else "avx2.pmadd.ub.sw"
        return builder.add(sums, emit_call(builder, f"llvm.x86.{name}", _SHORTS, *factors))
    wide = ir.VectorType(ir.IntType(16), 4 * LANES)
    products = builder.mul(*(builder.sext(factor, wide) for factor in factors))
    return builder.add(sums, builder.add(*(_select_lanes(builder, products, k, 2) for k in (0, 1))))


def _widen_pairs(builder: Any, sums: Any) -> Any:
    """Add neighbouring int16 lanes into int32 lanes."""
    if LANES > 4:
        name = "avx512.pmaddw.d.512" if LANES == 16 else "avx2.pmadd.wd"
        return emit_call(builder, f"llvm.x86.{name}", INTEGERS, sums, _SHORTS(1))
    return builder.add(
        *(builder.sext(_select_lanes(builder, sums, k, 2), INTEGERS) for k in (0, 1))
    )


def _sum_products(
    builder: Any,
    sources: list[Any],
    stride: Any,
    weights: Any,
    start: Any,
    stop: Any,
    add: Any,
    lanes: Any,
) -> list[Any]:
    """Emit the inner loop over steps; return its sums, row by row. Pointers are to 4-byte steps."""
    size = start.type
    slots = [[cgutils.alloca_once(builder, lanes) for _ in range(PANEL_VECTORS)] for _ in sources]
    for slot in chain(*slots):
        builder.store(lanes(None), slot)
    with cgutils.for_range(builder, stop, start) as step:
        weight_row = builder.gep(weights, [builder.mul(step.index, size(PANEL_WIDTH))])
        pointers = (
            builder.gep(weight_row, [size(vector * LANES)]) for vector in range(PANEL_VECTORS)
        )
        columns = [emit_load(builder, pointer, INTEGERS) for pointer in pointers]
        for source, row in zip(sources, slots, strict=True):
            pointer = builder.gep(source, [builder.mul(step.index, stride)])
            inputs = emit_broadcast(builder, emit_load(builder, pointer, INT32))
            for column, slot in zip(columns, row, strict=True):
                builder.store(add(builder, builder.load(slot), inputs, column), slot)
    return [builder.load(slot) for slot in chain(*slots)]


def _emit_micro_kernel(
    builder: Any, sources: list[Any], stride: Any, weights: Any, steps: Any, is_float: bool
) -> list[Any]:
    """Emit the micro-kernel; return its sums as floats, row by row."""
    size = steps.type
    if is_float:
        return _sum_products(builder, sources, stride, weights, size(0), steps, _add_floats, FLOATS)
    if _HAS_VNNI or "dotprod" in FEATURES:
        sums = _sum_products(
            builder, sources, stride, weights, size(0), steps, _add_quads, INTEGERS
        )
        return [builder.sitofp(lanes, FLOATS) for lanes in sums]
    slots = [cgutils.alloca_once(builder, INTEGERS) for _ in range(len(sources) * PANEL_VECTORS)]
    for slot in slots:
        builder.store(INTEGERS(None), slot)
    block_steps = size(INT16_BLOCK_SIZE // 4)
    with cgutils.for_range_slice(builder, size(0), steps, block_steps) as (start, _):
        stop = emit_minimum(builder, builder.add(start, block_steps), steps)
        block_sums = _sum_products(
            builder, sources, stride, weights, start, stop, _add_pairs, _SHORTS
        )
        for slot, lanes in zip(slots, block_sums, strict=True):
            builder.store(builder.add(builder.load(slot), _widen_pairs(builder, lanes)), slot)
    return [builder.sitofp(builder.load(slot), FLOATS) for slot in slots]


@intrinsic
def set_product(
    _: Any,
    out: Any,
    out_rows: Any,
    inputs: Any,
    input_rows: Any,
    count: Any,
    panels: Any,
    scales: Any,
) -> Any:
    """`out[out_rows[i]] = (inputs[input_rows[i]] @ matrix) * scales[0]` for i below `count`.

    `panels` is `pack_panels(matrix)`; `scales` is (1, columns), or None. `out` is float32.
    None for `out_rows` or `input_rows` stands for 0, 1, 2, ...
    Float32 `inputs` may be a transposed view, and may use only the first rows of `matrix`.
    """
    return _make_product(
        (out, out_rows, inputs, input_rows, types.intp, panels, scales), accumulate=False
    )


@intrinsic
def add_product(
    _: Any,
    out: Any,
    out_rows: Any,
    inputs: Any,
    input_rows: Any,
    count: Any,
    panels: Any,
    scales: Any,
) -> Any:
    """As `set_product`, with `+=`."""
    return _make_product(
        (out, out_rows, inputs, input_rows, types.intp, panels, scales), accumulate=True
    )


def _make_product(argument_types: tuple[Any, ...], *, accumulate: bool) -> Any:
    _, _, inputs, _, _, panels, scales = argument_types
    is_float = panels.dtype == types.float32
    group_size = 8 if LANES == 16 else 6 if is_float else 4

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        def get_pointer(argument: int, *index: Any, span: Any = 1) -> Any:
            pointer = emit_address(
                context, builder, argument_types[argument], values[argument], *index, span=span
            )
            return builder.bitcast(pointer, INT32.as_pointer())

        def load_row_index(argument: int, index: Any) -> Any:
            if argument_types[argument] == types.none:
                return index
            row = builder.load(
                emit_address(context, builder, argument_types[argument], values[argument], index)
            )
            return context.cast(builder, row, argument_types[argument].dtype, types.intp)

        # An over-aligned variable makes LLVM align the stack frame, and so the register spills.
        anchor = cgutils.alloca_once(builder, INT32)
        anchor.align = CACHE_LINE_BYTES
        emit_prefetch(builder, anchor)
        end = values[4]
        size = end.type
        panel_count, steps, _ = emit_shape(context, builder, panels, values[5])
        input_count, depth = emit_shape(context, builder, inputs, values[2])
        stride = {"C": size(1), "F": input_count}[inputs.layout]
        if is_float:
            depth = steps = emit_minimum(builder, steps, depth)
        else:
            depth = builder.mul(steps, size(4))
        with cgutils.for_range_slice(builder, size(0), end, size(group_size)) as (first_row, _):
            # An incomplete last group repeats its last row; the repeats write the same values.
            last = builder.sub(end, size(1))
            indices = [builder.add(first_row, size(row)) for row in range(group_size)]
            indices = [emit_minimum(builder, index, last) for index in indices]
            sources = [
                get_pointer(2, load_row_index(3, index), size(0), span=depth) for index in indices
            ]
            targets = [
                get_pointer(
                    0,
                    load_row_index(1, index),
                    size(0),
                    span=builder.mul(panel_count, size(PANEL_WIDTH)),
                )
                for index in indices
            ]
            with cgutils.for_range(builder, panel_count) as panel:
                weights = get_pointer(5, panel.index, size(0), size(0))
                sums = _emit_micro_kernel(builder, sources, stride, weights, steps, is_float)
                first_column = builder.mul(panel.index, size(PANEL_WIDTH))
                results = []
                for cell, lanes in enumerate(sums):
                    column = builder.add(first_column, size(cell % PANEL_VECTORS * LANES))
                    if scales != types.none:
                        scale = emit_load(
                            builder, get_pointer(6, size(0), column, span=LANES), FLOATS
                        )
                        lanes = builder.fmul(lanes, scale)
                    target = builder.gep(targets[cell // PANEL_VECTORS], [column])
                    if accumulate:
                        lanes = builder.fadd(emit_load(builder, target, FLOATS), lanes)
                    results.append((target, lanes))
                for target, result in results:
                    emit_store(builder, target, result)

    return types.void(*argument_types), emit
