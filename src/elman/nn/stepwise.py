"""The two passes of the recurrence as one in-place matrix product per step, on any device."""

import torch
from torch import Tensor

from elman.nn.layout import Layout


def run_forward(
    terms: Tensor,
    initial: Tensor | None,
    weight: Tensor,
    biases: tuple[Tensor | None, Tensor | None],
    layout: Layout,
    relu: bool,
) -> Tensor:
    """Overwrite the contiguous input projections `terms` with the states, and return a copy."""
    if biases[0] is not None and biases[1] is not None:
        terms += biases[0] + biases[1]
    transposed, activate = weight.T, torch.relu_ if relu else torch.tanh_
    sizes = layout.batch_sizes
    state = terms.new_zeros(layout.batch, len(weight)) if initial is None else initial
    for step, size in zip(terms.flatten(0, -2).split(sizes), sizes, strict=True):
        state = activate(step.addmm_(_take_rows(state, size), transposed))
    return terms.clone()


def run_backward(
    state_gradients: Tensor,
    states: Tensor,
    initial: Tensor | None,
    weight: Tensor,
    layout: Layout,
    relu: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the gradients of the terms, each row's previous state, and `initial`'s gradient.

    :param state_gradients: contiguous, (rows, hidden), as `states` is.
    """
    sizes, gradients = layout.batch_sizes, state_gradients.clone()
    steps, state_steps = gradients.split(sizes), states.split(sizes)
    # The Python loop is the bottleneck, so the activation's derivative is taken for all steps.
    derivatives = (states <= 0 if relu else 1 - states.square()).split(sizes)
    for index in reversed(range(layout.time)):
        if relu:
            steps[index].masked_fill_(derivatives[index], 0)
        else:
            steps[index].mul_(derivatives[index])
        if index:
            _take_rows(steps[index - 1], sizes[index]).addmm_(steps[index], weight)
    first = torch.zeros_like(steps[0]) if initial is None else initial
    previous = torch.cat([first, *map(_take_rows, state_steps, sizes[1:])])
    return gradients, previous, None if initial is None else steps[0] @ weight


def _take_rows(matrix: Tensor, count: int) -> Tensor:
    return matrix if matrix.shape[0] == count else matrix[:count]
