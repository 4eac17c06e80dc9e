"""When the recurrence can run as one autograd operation, and which implementation runs it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from elman.nn import numba_recurrence, torch_recurrence
from elman.nn.layout import Layout
from elman.nn.loop import is_tracing
from elman.runtime.array_types import Array

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def can_fuse(x: Tensor, initial: Tensor | None, weights: Sequence[Tensor]) -> bool:
    """Whether all are plain, non-empty tensors of one dtype and device, with no tracer active."""
    if torch.compiler.is_compiling() or is_tracing():
        return False
    if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
        return False
    dtype, device = x.dtype, x.device
    if x.is_meta or not dtype.is_floating_point or torch.is_autocast_enabled(device.type):
        return False
    return all(
        type(t) in _PLAIN_TYPES and t.dtype is dtype and t.device == device and t.numel()
        for t in ((x, *weights) if initial is None else (x, initial, *weights))
    )


def compute_step_offsets(batch_sizes: Tensor, row_count: int) -> Array:
    """Return the first row of each step of packed sequences, followed by `row_count`."""
    sizes = batch_sizes.tolist()
    if sum(sizes) != row_count or sizes != sorted(sizes, reverse=True) or sizes[-1] < 0:
        raise ValueError(
            f"Expected batch_sizes that never grow and add up to the {row_count} rows."
        )
    return np.cumsum([0, *sizes])


def run_fused(
    x: Tensor,
    layout: Layout,
    initial: Tensor | None,
    weights: Sequence[Tensor | None],
    relu: bool,
) -> Tensor:
    """Return the state for each row of `x`, for arguments that `can_fuse` accepts.

    :param x: packed (rows, input), or padded (time, batch, input).
    :param weights: W_ih, W_hh, b_ih and b_hh. If all but W_hh are None, `x` is already projected.
    """
    if x.is_cpu and x.dtype is torch.float32:
        return numba_recurrence.run_recurrence(x, layout, initial, weights, relu)
    return torch_recurrence.run_recurrence(x, layout, initial, weights, relu)


def run_projected_recurrence(terms: Tensor, levels: Array, weight: Tensor) -> Tensor:
    """Return h[t] = relu(terms[t] + weight h[t-1]) for packed rows, on the device of `terms`.

    :param terms: (rows, hidden) input projections. Float32 on the CPU is overwritten, and `hidden`
        must then be a multiple of 32.
    :param levels: step offsets from `compute_step_offsets`.
    """
    layout = Layout.from_offsets(levels)
    return run_fused(terms, layout, None, (None, weight, None, None), True)
