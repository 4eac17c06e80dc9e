"""The recurrence as a loop of ordinary torch operations, which every PyTorch tool can follow."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from elman.nn.layout import Layout, zero_padding

Cell = Callable[[Tensor, Tensor], Tensor]


def is_tracing() -> bool:
    """Whether `torch.jit.trace` is recording. Shapes are then tensors, and branches constants."""
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


def make_cell(weights: Sequence[Any], relu: bool) -> Cell:
    """Return `nn.RNNCell`'s formula, which unlike the module has batching rules for `vmap`.

    :param weights: W_ih, W_hh, b_ih and b_hh. If W_ih is None, inputs are already projected.
    """
    input_weight, weight, input_bias, bias = weights
    activate = torch.relu if relu else torch.tanh

    def compute_state(x: Tensor, state: Tensor) -> Tensor:
        term = x if input_weight is None else linear(x, input_weight, input_bias)
        return activate(term + linear(state, weight, bias))

    return compute_state


def loop_padded(
    cell: Cell, x: Tensor, initial: Tensor | None, lengths: Tensor | None, hidden_size: int
) -> Tensor:
    """Call `cell` on the whole batch at every step of (time, batch, input) `x`."""
    state = x.new_zeros(x.shape[1], hidden_size) if initial is None else initial
    states = []
    for step in zero_padding(x, lengths).unbind():
        state = cell(step, state)
        states.append(state)
    return zero_padding(torch.stack(states), lengths)


def loop_packed(
    cell: Cell, steps: Sequence[Tensor], initial: Tensor | None, hidden_size: int
) -> Tensor:
    """Call `cell` on each of `steps`, whose row counts never grow, and concatenate the states."""
    state = steps[0].new_zeros(steps[0].shape[0], hidden_size) if initial is None else initial
    states = []
    for step in steps:
        state = cell(step, state[: step.shape[0]])
        states.append(state)
    return torch.cat(states)


def needs_loop_backward(state_gradients: Tensor) -> bool:
    """Whether this backward pass is itself differentiated or vectorized."""
    return (
        torch.is_grad_enabled()
        or torch._C._functorch.is_legacy_batchedtensor(state_gradients)
        or torch._C._are_functorch_transforms_active()
    )


def compute_loop_gradients(ctx: Any, state_gradients: Tensor) -> tuple[Tensor | None, ...]:
    """Backward pass of a fused recurrence that recomputes it as a loop and differentiates that.

    :param ctx: has `layout` and `relu`, and saved x, the initial state, four weights and states.
    """
    create_graph = torch.is_grad_enabled()
    layout: Layout = ctx.layout
    with torch.enable_grad():
        # New views, so that one argument's gradient excludes paths through the others.
        arguments: list[Any] = [t if t is None else t.view_as(t) for t in ctx.saved_tensors[:-1]]
        x, initial, *weights = arguments
        cell, hidden_size = make_cell(weights, ctx.relu), state_gradients.shape[-1]
        if layout.packed_offsets is None:
            states = loop_padded(cell, x, initial, None, hidden_size)
        else:
            states = loop_packed(cell, x.split(layout.batch_sizes), initial, hidden_size)
    inputs = [t for t, needed in zip(arguments, ctx.needs_input_grad, strict=False) if needed]
    gradients = torch.autograd.grad(states, inputs, state_gradients, create_graph=create_graph)
    remaining = iter(gradients)
    return tuple(next(remaining) if needed else None for needed in ctx.needs_input_grad)
