"""The recurrence as one autograd operation over torch's matrix products, on any device.

cuDNN is not used: it has its own TF32 setting, on by default, and no second derivatives. These
products follow `torch.backends.cuda.matmul`, as `nn.RNNCell` does.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from elman.nn import stepwise
from elman.nn.layout import Layout
from elman.nn.loop import compute_loop_gradients, needs_loop_backward


class _Recurrence(torch.autograd.Function):
    """Without an input weight, `x` holds the input projections."""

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
        terms = x.clone() if input_weight is None else linear(x, input_weight)
        # `terms` keeps the states, so callers may modify the output before the backward pass.
        states: Tensor = stepwise.run_forward(
            terms, initial, weight, (input_bias, bias), layout, relu
        )
        ctx.save_for_backward(x, initial, input_weight, weight, input_bias, bias, terms)
        ctx.layout, ctx.relu = layout, relu
        return states

    @staticmethod
    def backward(ctx: Any, state_gradients: Tensor) -> tuple[Tensor | None, ...]:
        if needs_loop_backward(state_gradients):
            return compute_loop_gradients(ctx, state_gradients)
        x, initial, input_weight, weight, _, _, states = ctx.saved_tensors
        needed, layout = ctx.needs_input_grad, ctx.layout
        term_gradients, previous_states, initial_gradient = stepwise.run_backward(
            state_gradients.contiguous().flatten(0, -2),
            states.flatten(0, -2),
            initial,
            weight,
            layout,
            ctx.relu,
        )
        gradients: list[Tensor | None] = [None] * len(needed)
        transposed = term_gradients.T
        if needed[0]:
            rows = term_gradients if input_weight is None else term_gradients.mm(input_weight)
            gradients[0] = rows.view_as(x)
        if needed[1]:
            gradients[1] = initial_gradient
        if needed[2]:
            gradients[2] = transposed.mm(x.flatten(0, -2))
        if needed[3]:
            gradients[3] = transposed.mm(previous_states)
        if needed[4] or needed[5]:
            bias_gradient = term_gradients.sum(0)
            gradients[4:6] = bias_gradient, bias_gradient.clone()
        return tuple(gradients)


_apply_recurrence: Callable[..., Tensor] = _Recurrence.apply


def run_recurrence(
    x: Tensor, layout: Layout, initial: Tensor | None, weights: Sequence[Any], relu: bool
) -> Tensor:
    """Return the states. See `elman.nn.fused.run_fused`."""
    tensors = [t if t is None else t.contiguous() for t in (x, initial, *weights)]
    return _apply_recurrence(*tensors, layout, relu)
