"""Kernels that reweight and rank probabilities."""

from elman.kernels.jit import allocation_free_kernel
from elman.kernels.simd import (
    LANES,
    disable_unrolling,
    load,
    maximum,
    reduce_max,
    select_if_greater,
    splat,
)
from elman.runtime.array_types import Array


@allocation_free_kernel
def reweight_probabilities(probabilities: Array, factors: Array, groups: Array, out: Array) -> None:
    """Multiply class `c` by `factors[c]`, renormalise, and add it to `out[row, groups[c]]`."""
    for row in range(len(out)):
        mass = 0.0
        for c in range(len(factors)):
            mass += probabilities[row, c] * factors[c]
        for c in range(len(factors)):
            out[row, groups[c]] += probabilities[row, c] * factors[c] / mass


@allocation_free_kernel
def select_top_k(probabilities: Array, countdown: Array, codes: Array, best: Array) -> None:
    """Fill each row of `codes` and `best` with its most probable classes; ties go to the first.

    `countdown[0]` is classes, classes - 1, ..., 1, then zeros. A NaN row gets the code -1.
    The chosen entries of `probabilities` are overwritten.
    """
    disable_unrolling()
    classes = int(countdown[0, 0])
    for row in range(len(codes)):
        for rank in range(codes.shape[1]):
            lanes = load(probabilities, row, 0)
            for j in range(LANES, classes, LANES):
                lanes = maximum(lanes, load(probabilities, row, j))
            peak, lanes = reduce_max(lanes), splat(0.0)
            for j in range(0, classes, LANES):
                marks = load(countdown, 0, j)
                lanes = maximum(
                    lanes, marks - select_if_greater(peak, load(probabilities, row, j), marks)
                )
            code = min(classes - int(reduce_max(lanes)), classes - 1)
            codes[row, rank], best[row, rank] = (code if peak >= 0 else -1), peak
            if peak >= 0:
                probabilities[row, code] = -1.0
