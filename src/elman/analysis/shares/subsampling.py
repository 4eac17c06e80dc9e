"""Priority sampling (Duffield, Lund and Thorup, 2007) of distinct texts, by their hashes."""

import numpy as np

from elman.kernels.jit import kernel
from elman.preprocessing.hashing import extend_hash, get_bucket
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

_BUCKET_COUNT = 2**31


def subsample_counts(texts: Utf8Array, counts: Array, sample_size: int) -> Array:
    """Return counts with the same expected values, of which at most `sample_size` are above 0.

    Frequent texts keep their counts. The result does not depend on the order of `texts`.
    """
    if len(counts) <= sample_size:
        return counts
    uniforms = np.empty(len(counts))
    _hash_to_uniform(texts, uniforms)
    priorities = counts / uniforms
    threshold = np.partition(priorities, -sample_size - 1)[-sample_size - 1]
    return np.where(priorities > threshold, np.maximum(counts, threshold), 0)


@kernel
def _hash_to_uniform(texts: Utf8Array, out: Array) -> None:
    for row in range(len(out)):
        state = np.uint64(0)
        for position in range(texts.starts[row], texts.stops[row]):
            state = extend_hash(state, texts.data[position] + 1)
        out[row] = (get_bucket(extend_hash(state, 0), _BUCKET_COUNT) + 0.5) / _BUCKET_COUNT
