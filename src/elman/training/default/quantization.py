"""Quantize a float32 default network to int8."""

from dataclasses import replace

import numpy as np

from elman.kernels.packing import INT16_BLOCK_LIMIT, INT16_BLOCK_SIZE, compute_block_sums
from elman.model.network import Dense, Matrix, Network, RnnDirection
from elman.runtime.array_types import Array

_TINY = np.float32(1e-10)


def quantize_network(network: Network, pooled: list[Array], base: Network | None = None) -> Network:
    """`pooled` holds each direction's pooled states on sample texts, which set the state scales."""
    directions = []
    for index, (direction, states) in enumerate(zip(network.directions, pooled, strict=True)):
        peaks = np.quantile(np.nan_to_num(states, posinf=0), 0.999, axis=0)
        # The lower bound keeps units that are near zero on the sample from saturating.
        peaks = np.maximum(1.1 * peaks, max(np.median(peaks) / 4, 1e-3))
        state_scales = (peaks / 127).astype(np.float32)
        if base and base.is_quantized:  # a few fine-tuning texts do not cover its range
            state_scales = np.maximum(state_scales, base.directions[index].state_scales)
        weights = _quantize_weights(direction.weights.dequantize() * state_scales[:, None])
        directions.append(
            RnnDirection(_quantize_table(direction.table.values), weights, state_scales)
        )
    state_scales = np.concatenate([direction.state_scales for direction in directions])
    output = Dense(
        _quantize_weights(network.output.weights.dequantize() * state_scales[:, None]),
        network.output.bias,
    )
    assert network.ngram_bag is not None
    ngrams = replace(network.ngram_bag, table=_quantize_table(network.ngram_bag.table.values))
    return replace(network, directions=tuple(directions), output=output, ngram_bag=ngrams)


def _round_to_int8(matrix: Array, scales: Array) -> Matrix:
    values = np.empty(matrix.shape, np.int8)
    for start in range(0, len(matrix), 1 << 14):  # a table can be half a gigabyte
        values[start : start + (1 << 14)] = np.rint(matrix[start : start + (1 << 14)] / scales)
    return Matrix(values, scales)


def _compute_scales(matrix: Array) -> Array:
    return np.asarray(np.maximum(np.maximum(matrix.max(axis=0), -matrix.min(axis=0)) / 127, _TINY))


def _quantize_table(matrix: Array) -> Matrix:
    return _round_to_int8(matrix, _compute_scales(matrix))


def _quantize_weights(matrix: Array) -> Matrix:
    """Quantize `matrix` so that the GEMM micro-kernel's block sums fit int16 after rounding."""
    return _round_to_int8(
        matrix,
        np.maximum(
            _compute_scales(matrix),
            compute_block_sums(matrix) / (INT16_BLOCK_LIMIT - INT16_BLOCK_SIZE // 4 - 1),
        ),
    )
