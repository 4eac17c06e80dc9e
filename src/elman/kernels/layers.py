"""The hidden layer and the softmax, shared by the output head and the logit-correction MLP."""

from typing import NamedTuple

from elman.kernels.gemm import set_product
from elman.kernels.jit import allocation_free_kernel, inlined
from elman.kernels.simd import LANES, exp, load, maximum, reduce_max, reduce_sum, store
from elman.runtime.array_types import Array

PADDING_LOGIT = -1e30  # the logit of the columns that pad the classes
BLOCK = 24  # texts per GEMM call


class HiddenLayer(NamedTuple):
    panels: Array
    vectors: Array  # rows: the weights' scales, the bias


@allocation_free_kernel
def apply_hidden_layer(inputs: Array, layer: HiddenLayer, out: Array) -> None:
    """`out = relu(inputs @ weights + bias)`, for the rows of `out`."""
    panels, vectors = layer
    set_product(out, None, inputs, None, len(out), panels, vectors)
    for row in range(len(out)):
        for j in range(0, out.shape[1], LANES):
            store(out, row, j, maximum(load(out, row, j) + load(vectors, 1, j), 0.0))


@inlined
def exponentiate_rows(logits: Array, rows: int, columns: int, sums: Array) -> None:
    """Replace `logits[:rows, :columns]` by exp(logit - the row's largest); fill in their `sums`.

    Each pass covers all rows, so that the latencies of different rows overlap.
    """
    for row in range(rows):
        lanes = load(logits, row, 0)
        for j in range(LANES, columns, LANES):
            lanes = maximum(lanes, load(logits, row, j))
        sums[row] = reduce_max(lanes)
    for row in range(rows):
        for j in range(0, columns, LANES):
            store(logits, row, j, exp(load(logits, row, j) - sums[row]))
    for row in range(rows):
        lanes = load(logits, row, 0)
        for j in range(LANES, columns, LANES):
            lanes += load(logits, row, j)
        sums[row] = reduce_sum(lanes)
