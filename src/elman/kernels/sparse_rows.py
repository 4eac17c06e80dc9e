"""Intrinsics that look up and expand sparse rows without a data-dependent branch."""

from typing import Any

from llvmlite import ir
from numba import types

from elman.kernels.simd import INT32, emit_address, emit_call, emit_load, emit_store, intrinsic

GROUP_SIZE = 8  # int32 values that are compared or copied at once
_GROUP = ir.VectorType(INT32, GROUP_SIZE)


def _emit_group(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_GROUP(None), builder.trunc(scalar, INT32), INT32(0))
    return builder.shuffle_vector(first, first, _GROUP(None))


@intrinsic
def find_key(_: Any, buckets: Any, bucket: Any, key: Any) -> Any:
    """The first column of `buckets[bucket, : GROUP_SIZE - 1]` that equals `key`, else the next."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        size = values[1].type
        pointer = emit_address(context, builder, buckets, *values[:2], size(0), span=GROUP_SIZE)
        keys = emit_load(builder, pointer, _GROUP)
        matches = builder.icmp_signed("==", keys, _emit_group(builder, values[2]))
        mask = builder.zext(builder.bitcast(matches, ir.IntType(GROUP_SIZE)), size)
        mask = builder.or_(mask, size(1 << GROUP_SIZE - 1))
        return emit_call(builder, "llvm.cttz.i64", size, mask, ir.IntType(1)(1))

    return types.intp(buckets, types.intp, types.intp), emit


@intrinsic
def unpack_entries(
    _: Any, indices: Any, values: Any, target: Any, entries: Any, source: Any, offset: Any
) -> Any:
    """Unpack `GROUP_SIZE` entries from index `source` to index `target` of `indices` and `values`.

    An entry is an int32, `value << 16 | column`. Its index is `offset + column`.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def get_pointer(array: int, index: int) -> Any:
            operands = signature.args[array], arguments[array], arguments[index]
            return emit_address(context, builder, *operands, span=GROUP_SIZE)

        group = emit_load(builder, get_pointer(3, 4), _GROUP)
        columns = builder.and_(group, _GROUP(0xFFFF))
        emit_store(
            builder, get_pointer(0, 2), builder.add(columns, _emit_group(builder, arguments[5]))
        )
        floats = ir.VectorType(ir.FloatType(), GROUP_SIZE)
        emit_store(
            builder, get_pointer(1, 2), builder.sitofp(builder.ashr(group, _GROUP(16)), floats)
        )

    return types.void(indices, values, types.intp, entries, types.intp, types.intp), emit
