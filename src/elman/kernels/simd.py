"""A register of float32 lanes as a Numba value, so that a kernel reads like its formula.

`load` converts from the array's type and `store` converts back, so one kernel serves float and
8-bit arrays. The operators are plain IEEE and never fused, so every CPU rounds identically.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, models, register_model

from elman.kernels.cpu_features import get_cpu_features

FEATURES = get_cpu_features()
LANES = 16 if "avx512bw" in FEATURES else 8 if "avx2" in FEATURES else 4

INT32 = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(INT32, LANES)

intrinsic: Callable[[Callable[..., Any]], Any] = numba_intrinsic


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_vector = _VectorType(f"float32x{LANES}")
register_model(_VectorType)(
    lambda manager, value_type: models.PrimitiveModel(manager, value_type, FLOATS)
)


def emit_call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def emit_broadcast(builder: Any, scalar: Any) -> Any:
    """Emit a vector with `scalar` in every lane."""
    undefined = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(undefined, scalar, INT32(0))
    return builder.shuffle_vector(first, undefined, ir.Constant(INTEGERS, None))


def emit_address(
    context: Any, builder: Any, value_type: Any, array: Any, *index: Any, span: Any = 1
) -> Any:
    """Emit a pointer to `array[index]`. NUMBA_BOUNDSCHECK covers the `span` items from there."""
    field_index = context.data_model_manager[value_type].get_field_position
    if value_type.layout == "C" and not context.enable_boundscheck:  # less IR compiles faster
        data, offset = builder.extract_value(array, field_index("data")), index[0]
        for axis in range(1, len(index)):
            size = builder.extract_value(array, [field_index("shape"), axis])
            offset = builder.add(builder.mul(offset, size), index[axis])
        return builder.gep(data, [offset])
    view = context.make_array(value_type)(context, builder, array)
    if context.enable_boundscheck:
        span = index[-1].type(span) if isinstance(span, int) else span
        last = builder.sub(builder.add(index[-1], span), span.type(1))
        cgutils.get_item_pointer(
            context, builder, value_type, view, [*index[:-1], last], boundscheck=True
        )
    return cgutils.get_item_pointer(
        context, builder, value_type, view, list(index), boundscheck=context.enable_boundscheck
    )


def emit_load(builder: Any, pointer: Any, value_type: Any) -> Any:
    return builder.load(builder.bitcast(pointer, value_type.as_pointer()), align=1)


def emit_store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    target = builder.bitcast(pointer, cgutils.voidptr_t)
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), target, INT32(0), INT32(3), INT32(1))


def emit_shape(context: Any, builder: Any, array_type: Any, array: Any) -> list[Any]:
    shape = context.make_array(array_type)(context, builder, array).shape
    return list(cgutils.unpack_tuple(builder, shape))


def emit_minimum(builder: Any, left: Any, right: Any) -> Any:
    """Emit the smaller of two int64 values."""
    return emit_call(builder, "llvm.smin.i64", left.type, left, right)


def _emit_vector(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    if value_type == _vector:
        return value
    return emit_broadcast(builder, context.cast(builder, value, value_type, types.float32))


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + LANES]`, as floats."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = emit_address(context, builder, array, *arguments, span=LANES)
        lanes = emit_load(
            builder, pointer, ir.VectorType(context.get_value_type(array.dtype), LANES)
        )
        return lanes if array.dtype == types.float32 else builder.sitofp(lanes, FLOATS)

    return _vector(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """`array[row, column : column + LANES] = value`. Into int8 it is rounded; 0..127 fit."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        lanes = _emit_vector(context, builder, value, arguments[3])
        if array.dtype == types.int8:
            lanes = builder.fadd(lanes, FLOATS(0.5))
            lanes = builder.trunc(
                builder.fptosi(lanes, INTEGERS), ir.VectorType(ir.IntType(8), LANES)
            )
        emit_store(
            builder, emit_address(context, builder, array, *arguments[:3], span=LANES), lanes
        )

    return types.void(array, types.intp, types.intp, value), emit


@intrinsic
def store_row_maximum(
    _: Any, out: Any, row: Any, column: Any, a: Any, i: Any, b: Any, j: Any
) -> Any:
    """`out[row, column : column + width] = maximum(a[i], b[j])`, without converting to float."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        span = LANES if out.dtype == types.float32 else 32
        value_type = ir.VectorType(context.get_value_type(out.dtype), span)
        width = emit_shape(context, builder, a, values[3])[1]
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(span)) as (
            offset,
            _,
        ):
            left = emit_load(
                builder,
                emit_address(context, builder, a, *values[3:5], offset, span=span),
                value_type,
            )
            right = emit_load(
                builder,
                emit_address(context, builder, b, *values[5:7], offset, span=span),
                value_type,
            )
            target = emit_address(
                context, builder, out, *values[:2], builder.add(values[2], offset), span=span
            )
            compare = builder.fcmp_ordered if out.dtype == types.float32 else builder.icmp_signed
            emit_store(builder, target, builder.select(compare(">", right, left), right, left))

    return types.void(out, types.intp, types.intp, a, types.intp, b, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch `array[index]`: an item, or the first 64 items and the last item of a row."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        size = values[1].type
        pointers = [emit_address(context, builder, array, *values, *[size(0)] * (array.ndim - 1))]
        if array.ndim > 1:
            last = builder.sub(emit_shape(context, builder, array, values[0])[1], size(1))
            pointers.append(builder.gep(pointers[0], [last]))
        if array.ndim > 1 and array.dtype == types.float32:
            pointers += [builder.gep(pointers[0], [size(column)]) for column in (16, 32, 48)]
        for pointer in pointers:
            emit_prefetch(builder, pointer)

    return types.void(array, types.intp), emit


@intrinsic
def disable_unrolling(_: Any) -> Any:
    """Keep the calling kernel's loops rolled: short ones mispredict less, and compile faster."""

    def emit(_: Any, builder: Any, *__: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), emit


@intrinsic
def load_static_row(_: Any, array: Any, row: Any, size: Any) -> Any:
    """`array[row, : len(size)]` as a tuple, which lives in registers."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        columns = (values[1].type(column) for column in range(len(size)))
        items = [
            builder.load(emit_address(context, builder, array, *values[:2], c)) for c in columns
        ]
        return cgutils.pack_array(builder, items)

    return types.UniTuple(array.dtype, len(size))(array, types.intp, size), emit


@intrinsic
def load_sum(_: Any, array: Any, rows: Any, column: Any) -> Any:
    """The sum of `load(array, row, column)` over a tuple of rows."""
    is_float = array.dtype == types.float32

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value_type = ir.VectorType(context.get_value_type(array.dtype), LANES)
        parts = [
            emit_load(
                builder,
                emit_address(context, builder, array, values[0], row, values[2], span=LANES),
                value_type,
            )
            for row in cgutils.unpack_tuple(builder, values[1])
        ]
        if is_float:
            return reduce(builder.fadd, parts)
        return builder.sitofp(
            reduce(builder.add, (builder.sext(p, INTEGERS) for p in parts)), FLOATS
        )

    return _vector(array, rows, types.intp), emit


def _emit_extremum(builder: Any, comparison: str, left: Any, right: Any) -> Any:
    """Emit the lanewise minimum or maximum. A NaN in `left` propagates."""
    return builder.select(builder.fcmp_ordered(comparison, right, left), right, left)


def _make_lanewise_typer(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `formula(builder, *vectors)` into the typer of an intrinsic that also takes scalars."""

    def typer(*argument_types: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(signature.args, arguments, strict=True)
            return formula(builder, *(_emit_vector(context, builder, *pair) for pair in pairs))

        return _vector(*argument_types), emit

    return typer


def emit_multiply_add(builder: Any, *operands: Any) -> Any:
    """Emit a * b + c, fused where the CPU can."""
    return emit_call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *operands)


def _emit_polynomial(builder: Any, x: Any, *coefficients: float) -> Any:
    value = FLOATS(coefficients[0])
    for coefficient in coefficients[1:]:
        value = emit_multiply_add(builder, value, x, FLOATS(coefficient))
    return value


def _emit_exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2^n * exp(r), where x = n ln 2 + r."""
    x = _emit_extremum(builder, ">", x, FLOATS(-80.0))
    rounding_bias = FLOATS(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
    shifted = emit_multiply_add(builder, x, FLOATS(1.4426950408889634), rounding_bias)
    n = builder.fsub(shifted, rounding_bias)
    r = emit_multiply_add(builder, n, FLOATS(-0.693359375), x)  # ln 2, split into two terms
    r = emit_multiply_add(builder, n, FLOATS(2.12194440e-4), r)
    series = builder.fmul(
        r, _emit_polynomial(builder, r, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0)
    )
    exponent = builder.add(builder.bitcast(shifted, INTEGERS), INTEGERS(127))
    power = builder.bitcast(builder.shl(exponent, INTEGERS(23)), FLOATS)
    return emit_multiply_add(builder, power, series, power)


def _emit_log(builder: Any, x: Any) -> Any:
    """log(x) = n ln 2 + 2 artanh((m - 1) / (m + 1)), where x = 2^n * m and m is near 1."""
    bits = builder.bitcast(x, INTEGERS)
    n = builder.ashr(builder.sub(bits, INTEGERS(0x3F3504F3)), INTEGERS(23))  # the bits of √½
    m = builder.bitcast(builder.sub(bits, builder.shl(n, INTEGERS(23))), FLOATS)
    t = builder.fdiv(builder.fsub(m, FLOATS(1.0)), builder.fadd(m, FLOATS(1.0)))
    series = builder.fmul(
        t, _emit_polynomial(builder, builder.fmul(t, t), 2 / 7, 2 / 5, 2 / 3, 2.0)
    )
    return emit_multiply_add(builder, builder.sitofp(n, FLOATS), FLOATS(0.6931471805599453), series)


def _emit_tanh(builder: Any, x: Any) -> Any:
    """Emit the minimax rational approximation of tanh on [-8, 8]."""
    x = _emit_extremum(builder, "<", _emit_extremum(builder, ">", x, FLOATS(-8.0)), FLOATS(8.0))
    square = builder.fmul(x, x)
    odd = _emit_polynomial(
        builder, square, 1.52924464e-8, 2.1939115e-5, 3.57431266e-3, 0.134467945, 1
    )
    even = _emit_polynomial(
        builder, square, 8.54768871e-7, 3.41571751e-4, 0.0261748023, 0.467801243, 1
    )
    return builder.fdiv(builder.fmul(x, odd), even)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _make_lanewise_typer(lambda _, lanes: lanes)(value)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _make_lanewise_typer(lambda builder, a, b: _emit_extremum(builder, ">", a, b))(
        left, right
    )


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return _make_lanewise_typer(lambda builder, a, b: _emit_extremum(builder, "<", a, b))(
        left, right
    )


@intrinsic
def select_if_greater(_: Any, left: Any, right: Any, value: Any) -> Any:
    """`value` in the lanes where `left > right`, and 0 in the others."""

    def formula(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), lanes, FLOATS(0.0))

    return _make_lanewise_typer(formula)(left, right, value)


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """Only for lanes <= 0. Relative error under 3e-7; never less than exp(-80)."""
    return _make_lanewise_typer(_emit_exp)(value)


@intrinsic
def log(_: Any, value: Any) -> Any:
    """Only for positive, normal lanes. The error is under 1e-7 plus rounding."""
    return _make_lanewise_typer(_emit_log)(value)


@intrinsic
def tanh(_: Any, value: Any) -> Any:
    """Error under 4e-7; never outside -1..1."""
    return _make_lanewise_typer(_emit_tanh)(value)


def emit_reduction(builder: Any, combine: Callable[..., Any], lanes: Any) -> Any:
    """Emit a vector whose every lane is all of `lanes` combined."""
    step = LANES // 2
    while step:
        swap = ir.Constant(INTEGERS, [lane ^ step for lane in range(LANES)])
        lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, swap))
        step //= 2
    return lanes


def _make_reduction(combine: Callable[..., Any]) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.extract_element(emit_reduction(builder, combine, arguments[0]), INT32(0))

    return types.float32(_vector), emit


@intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _make_reduction(ir.IRBuilder.fadd)


@intrinsic
def reduce_max(_: Any, value: Any) -> Any:
    """The largest lane."""
    return _make_reduction(lambda builder, a, b: _emit_extremum(builder, ">", a, b))


class _Arithmetic(AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _: Any) -> Any:
        return _vector(*arguments) if _vector in arguments else None


for _operators, _instruction in (
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub,), ir.IRBuilder.fsub),
    ((operator.mul,), ir.IRBuilder.fmul),
):
    for _operator in _operators:
        infer_global(_operator)(_Arithmetic)
        for _pair in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
            lower_builtin(_operator, *_pair)(_make_lanewise_typer(_instruction)()[1])
