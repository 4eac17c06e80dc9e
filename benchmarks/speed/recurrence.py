"""`ElmanRNN` beside `torch.nn.RNN`, and GEMM beside the core's peak, on one thread."""

from collections.abc import Iterator

import numba
import numpy as np
import torch
from numba import types
from numba.core import cgutils

from benchmarks.speed.timing import Row, format_row, time_interleaved
from elman.kernels.gemm import add_product
from elman.kernels.packing import pack_panels, pad_columns
from elman.kernels.simd import (
    FLOATS,
    LANES,
    emit_broadcast,
    emit_call,
    emit_multiply_add,
    intrinsic,
)
from elman.nn import ElmanRNN

SHAPES = [(10, 64, 100, 64), (100, 32, 64, 128), (10, 256, 64, 128), (16, 512, 64, 256)]
_CHAINS = 12


@intrinsic
def _multiply_add(_, start, count):
    """Independent chains of fused multiply-adds that touch no memory."""

    def emit(context, builder, _, values):
        factor = emit_broadcast(builder, values[0])
        slots = [cgutils.alloca_once_value(builder, FLOATS(float(k))) for k in range(_CHAINS)]
        with cgutils.for_range(builder, values[1]):
            for slot in slots:
                builder.store(emit_multiply_add(builder, builder.load(slot), factor, factor), slot)
        result = factor
        for slot in slots:
            result = builder.fadd(result, builder.load(slot))
        adder = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return emit_call(builder, adder, values[0].type, values[0], result)

    return types.float32(types.float32, types.int64), emit


@numba.njit
def _run_peak(start, count):
    return _multiply_add(start, count)


@numba.njit
def _run_products(out, rows, inputs, panels, count):
    for _ in range(count):
        add_product(out, rows, inputs, rows, len(rows), panels, None)


def measure_gemm() -> Iterator[Row]:
    count, rows = 2000, np.arange(24)
    operations = count * 24 * 128 * 128 * 2
    runners = {"peak": lambda: _run_peak(np.float32(0.5), operations // (2 * LANES * _CHAINS))}
    for dtype in ("float32", "int8"):
        inputs, panels = (
            pad_columns(np.ones((24, 128), dtype)),
            pack_panels(np.ones((128, 128), dtype)),
        )
        out = pad_columns(np.zeros((24, 128), np.float32))
        runners[dtype] = lambda a=(out, rows, inputs, panels): _run_products(*a, count)
    rates = {
        name: operations / seconds / 1e9 for name, seconds in time_interleaved(runners, 9).items()
    }
    peak = rates.pop("peak")
    for dtype, rate in rates.items():
        yield (
            f"The GEMM micro-kernel, {dtype}",
            f"{rate:.0f} GOP/s",
            f"float32 peak {peak:.0f} GOP/s",
            f"{rate / peak:.0%}",
        )


def measure_recurrence() -> Iterator[Row]:
    torch.set_num_threads(1)
    for shape in SHAPES:
        time, batch, inputs, hidden = shape
        rnn, baseline = ElmanRNN(inputs, hidden), torch.nn.RNN(inputs, hidden)
        x, gradient = (
            torch.randn(time, batch, inputs, requires_grad=True),
            torch.randn(time, batch, hidden),
        )
        own, other = time_interleaved(
            {
                "elman": lambda m=rnn, x=x, gradient=gradient: m(x).backward(gradient),
                "torch": lambda m=baseline, x=x, gradient=gradient: m(x)[0].backward(gradient),
            },
            round_count=30,
        ).values()
        job = f"`ElmanRNN` forward and backward, {shape}"
        yield format_row(job, own, "torch.nn.RNN", other)
    yield from measure_gemm()
