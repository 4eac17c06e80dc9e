"""Array layouts for the GEMM micro-kernel: aligned, padded to whole panels, in access order."""

import math
from typing import Any

import numpy as np

from elman.kernels.simd import FEATURES, LANES
from elman.runtime.array_types import Array

PANEL_VECTORS = 4 if LANES == 4 and FEATURES & {"neon", "fp-armv8"} else 2
PANEL_WIDTH = PANEL_VECTORS * LANES
# Integer inputs are 0..127 and `compute_block_sums` of the weights is at most INT16_BLOCK_LIMIT, so
# a CPU without an 8-bit dot product can sum INT16_BLOCK_SIZE products in two int16 lanes, exactly.
INT16_BLOCK_SIZE = 32
INT16_BLOCK_LIMIT = 32_767 // 127
CACHE_LINE_BYTES = 64
_HUGE_PAGE_BYTES = 1 << 21
NO_PANELS = np.empty((0, 0, PANEL_WIDTH), np.float32)  # stands for an absent matrix


def round_up_to_panel(size: int) -> int:
    return -(-size // PANEL_WIDTH) * PANEL_WIDTH


def allocate_aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros aligned to a cache line, so that no vector load crosses one.

    A large array is aligned to a huge page instead. NumPy requests such pages for allocations of
    4 MiB or more, and random look-ups in them rarely miss the TLB.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    alignment = _HUGE_PAGE_BYTES if size > _HUGE_PAGE_BYTES // 2 else CACHE_LINE_BYTES
    memory: Array = np.zeros(size + 2 * alignment, np.uint8)
    start = -memory.ctypes.data % alignment
    return np.reshape(memory[start : start + size].view(dtype), shape)


def pad_columns(matrix: Array) -> Array:
    """Return an aligned copy, zero-padded to a multiple of `PANEL_WIDTH` columns."""
    rows, columns = matrix.shape
    copy = allocate_aligned_zeros((rows, round_up_to_panel(columns)), matrix.dtype)
    copy[:, :columns] = matrix
    return copy


def pack_panels(matrix: Array) -> Array:
    """Lay a (depth, columns) matrix out as (panels, steps, PANEL_WIDTH * 4 bytes).

    A step is one float32 or four int8 of the depth. An int8 depth must be a multiple of
    `INT16_BLOCK_SIZE`.
    """
    group = 4 // matrix.itemsize
    steps, panels = len(matrix) // group, round_up_to_panel(matrix.shape[1]) // PANEL_WIDTH
    padded = pad_columns(matrix) if matrix.shape[1] % PANEL_WIDTH else matrix
    packed = allocate_aligned_zeros((panels, steps, PANEL_WIDTH, group), matrix.dtype)
    packed[:] = padded.reshape(steps, group, panels, PANEL_WIDTH).transpose(2, 0, 3, 1)
    return packed.reshape(panels, steps, PANEL_WIDTH * group)


def pack_padded_panels(matrix: Array) -> Array:
    """`pack_panels` for inputs whose width is padded to whole panels."""
    return pack_panels(pad_columns(matrix.T).T if len(matrix) % PANEL_WIDTH else matrix)


def compute_block_sums(matrix: Array) -> Array:
    """Return each column's largest sum of same-signed weights that share an int16 accumulator."""
    lanes = matrix.astype(np.float32).reshape(-1, INT16_BLOCK_SIZE // 4, 2, 2, matrix.shape[1])
    sums = [np.maximum(sign * lanes, 0).sum(axis=(1, 3)).max(axis=(0, 1)) for sign in (1, -1)]
    return np.asarray(np.maximum(*sums))
