"""The recurrence as one autograd operation over the Numba kernels: float32 on the CPU."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from elman.kernels.packing import PANEL_WIDTH, round_up_to_panel
from elman.kernels.rnn import GradientBuffers, PackedBatch, run_backward, run_forward
from elman.nn.layout import Layout
from elman.nn.loop import compute_loop_gradients, needs_loop_backward
from elman.runtime.array_types import Array
from elman.runtime.threads import run_in_threads

_MIN_PRODUCTS_PER_THREAD = 20_000_000  # multiply-adds of a forward pass
_EMPTY = np.empty((0, 0), np.float32)


def run_recurrence(
    x: Tensor, layout: Layout, initial: Tensor | None, weights: Sequence[Any], relu: bool
) -> Tensor:
    """Return the states. See `elman.nn.fused.run_fused`."""
    width = weights[1].shape[0]
    if not (extra := -width % PANEL_WIDTH):
        return _apply_recurrence(x, initial, *weights, layout, relu)
    paddings = (0, 0, 0, extra), (0, extra, 0, extra), (0, extra), (0, extra)
    initial = None if initial is None else pad(initial, (0, extra))
    states = _apply_recurrence(x, initial, *map(pad, weights, paddings), layout, relu)
    return states[..., :width].contiguous()


def _to_matrix(tensor: Tensor | None) -> Array:
    """Return `tensor` as a contiguous 2-D array. Gradient mode must be off."""
    if tensor is None:
        return _EMPTY
    array = np.ascontiguousarray(tensor.numpy())
    return array if array.ndim == 2 else array.reshape(-1, array.shape[-1])


def _split_batch(offsets: Array, products_per_row: int) -> list[tuple[int, int]]:
    """Return ranges of sequences with about equal step counts, one for each of torch's threads."""
    batch, row_count = int(offsets[1]), int(offsets[-1])
    useful_threads = row_count * products_per_row // _MIN_PRODUCTS_PER_THREAD
    thread_count = min(torch.get_num_threads(), useful_threads, batch // 8)
    if thread_count < 2:
        return [(0, batch)]
    lengths = len(offsets) - 1 - np.cumsum(np.bincount(np.diff(offsets)))[:batch]
    row_bounds = np.arange(1, thread_count) * row_count / thread_count
    bounds = np.searchsorted(np.cumsum(lengths), row_bounds, "right")
    return list(pairwise([0, *bounds.tolist(), batch]))


class _Recurrence(torch.autograd.Function):
    """Without an input weight, `x` holds the input projections, and becomes the states."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        initial: Tensor | None,
        input_weight: Tensor | None,
        weight: Tensor,
        input_bias: Tensor | None,
        bias: Tensor | None,
        layout: Layout,
        relu: bool,
    ) -> Tensor:
        matrix, input_matrix, offsets = _to_matrix(weight), _to_matrix(input_weight), layout.offsets
        width, input_size = len(matrix), input_matrix.shape[1]
        if input_size:
            states, inputs = x.new_empty(*x.shape[:-1], width), x
        else:
            states, inputs = x, None
            ctx.mark_dirty(x)
        ranges = _split_batch(offsets, width * (width + input_size))
        batch = PackedBatch(
            _to_matrix(inputs),
            _to_matrix(initial),
            offsets,
            input_matrix,
            matrix,
            relu,
            _to_matrix(states),
        )
        total_bias = _to_matrix(input_bias) + _to_matrix(bias)
        run_in_threads(lambda bounds: run_forward(batch, total_bias, *bounds), ranges, len(ranges))
        ctx.save_for_backward(inputs, initial, input_weight, weight, input_bias, bias, states)
        ctx.layout, ctx.relu, ctx.ranges = layout, relu, ranges
        # A copy, so that callers may modify it before the backward pass.
        return states.clone() if input_size and any(ctx.needs_input_grad) else states

    @staticmethod
    def backward(ctx: Any, state_gradients: Tensor) -> tuple[Tensor | None, ...]:
        if needs_loop_backward(state_gradients):
            return compute_loop_gradients(ctx, state_gradients)
        x, initial, input_weight, weight, _, _, states = ctx.saved_tensors
        inputs, matrix, needed = _to_matrix(x), _to_matrix(weight), ctx.needs_input_grad
        width, input_size, incoming = len(matrix), inputs.shape[1], _to_matrix(state_gradients)
        # With projected inputs the kernel uses this buffer as its workspace.
        row_count = len(incoming) if x is None or needed[0] else 0
        input_gradients = states.new_empty(
            row_count, round_up_to_panel(input_size) or width
        ).numpy()
        initial_gradient = np.zeros((ctx.layout.batch, width), np.float32)
        results: list[Any] = [None] * len(ctx.ranges)
        batch = PackedBatch(
            inputs,
            _to_matrix(initial),
            ctx.layout.offsets,
            _to_matrix(input_weight),
            matrix,
            ctx.relu,
            _to_matrix(states),
        )
        buffers = GradientBuffers(incoming, initial_gradient, input_gradients)

        def run_range(index: int) -> None:
            results[index] = run_backward(batch, buffers, *ctx.ranges[index])

        run_in_threads(run_range, range(len(results)), len(results))
        input_weight_gradient, weight_gradient, bias_gradient = (
            torch.from_numpy(reduce(np.add, parts)) for parts in zip(*results, strict=True)
        )
        x_gradient = None
        if needed[0]:
            rows = input_gradients[:, : input_size or width]
            x_gradient = torch.from_numpy(rows.reshape(*state_gradients.shape[:-1], -1))
        gradients = (
            x_gradient,
            torch.from_numpy(initial_gradient),
            input_weight_gradient,
            weight_gradient,
            bias_gradient,
            bias_gradient.clone(),
            None,
            None,
        )
        return tuple(part if need else None for part, need in zip(gradients, needed, strict=True))


_apply_recurrence: Callable[..., Tensor] = _Recurrence.apply
