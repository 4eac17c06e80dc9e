"""The MLP that corrects the language models' sums; see `elman.model.network.LogitCorrection`."""

import math
from typing import NamedTuple

import numpy as np

from elman.kernels.gemm import add_product
from elman.kernels.jit import allocation_free_kernel
from elman.kernels.layers import (
    BLOCK,
    PADDING_LOGIT,
    HiddenLayer,
    apply_hidden_layer,
    exponentiate_rows,
)
from elman.kernels.packing import allocate_aligned_zeros, pack_panels, pad_columns
from elman.kernels.simd import LANES, load, reduce_sum, splat, store
from elman.model.network import LogitCorrection
from elman.runtime.array_types import Array, Float32Array


class CorrectionTables(NamedTuple):
    class_count: int
    sharpness: float
    mask: Float32Array  # (1, padded classes): `PADDING_LOGIT` in the padding, else 0
    hidden: HiddenLayer
    output_panels: Float32Array


class CorrectionWorkspace(NamedTuple):
    centered: Float32Array
    inputs: Float32Array
    hidden: Float32Array
    totals: Float32Array


def build_correction_tables(mlp: LogitCorrection) -> CorrectionTables:
    weights, class_count = mlp.hidden.weights, len(mlp.output.scales)
    mask = pad_columns(np.zeros((1, class_count), np.float32))
    mask[0, class_count:] = PADDING_LOGIT
    vectors = pad_columns(np.stack([weights.scales, mlp.hidden.bias]))
    hidden = HiddenLayer(pack_panels(weights.values), vectors)
    output_panels = pack_panels(mlp.output.dequantize())
    return CorrectionTables(class_count, mlp.sharpness, mask, hidden, output_panels)


def allocate_correction_workspace(tables: CorrectionTables) -> CorrectionWorkspace:
    column_count, hidden_size = tables.mask.shape[1], tables.hidden.vectors.shape[1]
    centered, inputs, hidden = (
        allocate_aligned_zeros((BLOCK, width), np.float32)
        for width in (column_count, 2 * column_count, hidden_size)
    )
    return CorrectionWorkspace(centered, inputs, hidden, np.empty(BLOCK, np.float32))


@allocation_free_kernel
def correct_logits(
    starts: Array, tables: CorrectionTables, workspace: CorrectionWorkspace, sums: Float32Array
) -> None:
    """Correct `sums` (texts, padded classes), whose padding is 0."""
    class_count, sharpness, mask, hidden_layer, output_panels = tables
    centered, inputs, hidden, totals = workspace
    column_count = sums.shape[1]
    for first in range(0, len(sums), BLOCK):
        block = sums[first : first + BLOCK]
        for i in range(len(block)):
            lanes = splat(0.0)
            for j in range(0, column_count, LANES):
                lanes += load(block, i, j)
            mean = reduce_sum(lanes) / class_count
            factor = sharpness / math.sqrt(max(starts[first + i + 1] - starts[first + i] - 2, 1))
            for j in range(0, column_count, LANES):
                store(centered, i, j, (load(block, i, j) - mean) * factor)
                store(inputs, i, j, load(centered, i, j) + load(mask, 0, j))
        exponentiate_rows(inputs, len(block), column_count, totals)
        for i in range(len(block)):
            inverse_total = 1 / totals[i]
            for j in range(0, column_count, LANES):
                store(inputs, i, j, load(inputs, i, j) * inverse_total)
            for j in range(0, column_count, LANES):  # overwrites the softmax's padding
                store(inputs, i, class_count + j, load(centered, i, j))
        apply_hidden_layer(inputs, hidden_layer, hidden[: len(block)])
        add_product(block, None, hidden, None, len(block), output_panels, None)
