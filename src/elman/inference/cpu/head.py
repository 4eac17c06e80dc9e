"""The output head: from pooled states, bag vectors and language-model sums to probabilities."""

from typing import NamedTuple

import numpy as np

from elman.kernels.gemm import add_product
from elman.kernels.jit import allocation_free_kernel
from elman.kernels.layers import BLOCK, PADDING_LOGIT, exponentiate_rows
from elman.kernels.packing import NO_PANELS, pack_padded_panels, pack_panels, pad_columns
from elman.kernels.simd import LANES, disable_unrolling, load, store
from elman.model.model import Model
from elman.preprocessing.status import OK
from elman.runtime.array_types import Array, Float32Array

_SCALES, _BIAS, _NOISE = range(3)  # rows of `HeadTables.vectors`


class HeadTables(NamedTuple):
    """The temperature is folded into every weight. An absent matrix is `NO_PANELS`."""

    panels: Array
    vectors: Float32Array
    bag_panels: Float32Array
    transition_panels: Float32Array
    language_model_scale: float
    signal_rate: float  # 1 - the noise rate


class HeadWorkspace(NamedTuple):
    softmax: Float32Array  # (BLOCK, padded classes)
    totals: Float32Array  # (BLOCK,)


def build_head_tables(model: Model) -> HeadTables:
    calibration, output, bag = model.calibration, model.network.output, model.network.ngram_bag
    models, transition = model.network.language_models, calibration.transition
    inverse_temperature = np.float32(1 / calibration.temperature)
    bias = output.bias * inverse_temperature + calibration.bias
    noise = np.float32(calibration.noise_rate) * model.prior
    vectors = pad_columns(np.stack([output.weights.scales * inverse_temperature, bias, noise]))
    vectors[_BIAS, len(bias) :] = PADDING_LOGIT
    bag_panels = NO_PANELS
    if bag:
        weights = bag.weights.dequantize() * bag.table.scales[:, None] * inverse_temperature
        bag_panels = pack_panels(weights)
    return HeadTables(
        pack_padded_panels(output.weights.values),
        vectors,
        bag_panels,
        pack_panels(transition.probabilities) if transition else NO_PANELS,
        models.scale / calibration.temperature if models else 0.0,
        1 - calibration.noise_rate,
    )


def allocate_head_workspace(tables: HeadTables) -> HeadWorkspace:
    softmax = pad_columns(np.zeros((BLOCK, tables.vectors.shape[1]), np.float32))
    return HeadWorkspace(softmax, np.empty(BLOCK, np.float32))


@allocation_free_kernel
def compute_probabilities(
    status: Array,
    features: Array,
    bags: Float32Array,
    tables: HeadTables,
    workspace: HeadWorkspace,
    out: Float32Array,
) -> None:
    """Fill `out` (texts, padded classes), with NaN in rows that are not OK.

    If the model has language models, `out` holds their sums on entry.
    """
    disable_unrolling()
    panels, vectors, bag_panels, transition_panels, sum_scale, signal_rate = tables
    softmax, totals = workspace
    column_count = out.shape[1]
    for first in range(0, len(out), BLOCK):
        size, logits = min(BLOCK, len(out) - first), out[first:]
        for i in range(size):
            for j in range(0, column_count, LANES):
                bias = load(vectors, _BIAS, j)
                store(logits, i, j, bias + load(logits, i, j) * sum_scale if sum_scale else bias)
        add_product(logits, None, features[first:], None, size, panels, vectors)
        if len(bag_panels):
            add_product(logits, None, bags[first:], None, size, bag_panels, None)
        exponentiate_rows(logits, size, column_count, totals)
        for i in range(size):
            factor = signal_rate / totals[i] if status[first + i] == OK else np.nan
            for j in range(0, column_count, LANES):
                value, noise = load(logits, i, j) * factor, load(vectors, _NOISE, j)
                store(softmax, i, j, value)
                store(logits, i, j, noise if len(transition_panels) else value + noise)
        if len(transition_panels):
            add_product(logits, None, softmax, None, size, transition_panels, None)
