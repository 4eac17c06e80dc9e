"""An embedding bag with sparse Adagrad updates."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from elman.kernels.embedding_bag import apply_adagrad_step, sum_bags
from elman.kernels.packing import allocate_aligned_zeros
from elman.runtime.array_types import Array


class Bags(NamedTuple):
    """Bag `i` has the entries `offsets[i]:offsets[i + 1]`."""

    indices: Array  # int32 table rows
    weights: Array  # float32
    offsets: Array  # int64


class EmbeddingTable(nn.Module):
    """Sums weighted bags of rows, and has one Adagrad accumulator per row.

    A dense gradient of the table would cost more than the rest of a step together.
    """

    weight: Tensor
    squares: Tensor

    def __init__(self, row_count: int, width: int, *, damping: float) -> None:
        super().__init__()
        weight = torch.from_numpy(allocate_aligned_zeros((row_count, width), np.float32))
        self.register_buffer("weight", weight)
        self.register_buffer("squares", torch.full((row_count,), damping), persistent=False)
        self.use_kernels = True

    def forward(self, bags: Bags) -> Tensor:
        if self.use_kernels and self.weight.is_cpu:
            sums = torch.empty(len(bags.offsets) - 1, self.weight.shape[1])
            sum_bags(self.weight.numpy(), *bags, sums.numpy())
            return sums
        indices, weights, offsets = self._move_to_device(bags)
        return functional.embedding_bag(
            indices, self.weight, offsets[:-1], mode="sum", per_sample_weights=weights
        )

    def apply_gradients(self, bags: Bags, gradients: Tensor, rate: float) -> None:
        """Take an Adagrad step. `gradients` are those of the sums of `bags`."""
        if self.use_kernels and self.weight.is_cpu:
            table, squares = self.weight.numpy(), self.squares.numpy()
            apply_adagrad_step(table, squares, *bags, gradients.contiguous().numpy(), rate)
            return
        indices, weights, offsets = self._move_to_device(bags)
        entry_gradients = gradients.repeat_interleave(offsets.diff(), dim=0) * weights[:, None]
        # With accumulate, index_put_ adds in a fixed order on CUDA; index_add_ does not.
        self.squares.index_put_((indices,), entry_gradients.square().mean(dim=1), accumulate=True)
        steps = entry_gradients * (-rate * self.squares[indices].rsqrt())[:, None]
        self.weight.index_put_((indices,), steps, accumulate=True)

    def _move_to_device(self, bags: Bags) -> tuple[Tensor, Tensor, Tensor]:
        indices, weights, offsets = (torch.from_numpy(part).to(self.weight.device) for part in bags)
        return indices.long(), weights, offsets


def attach_gradient_probe(sums: Tensor) -> tuple[Tensor, Tensor]:
    """Return `sums`, which may then be overwritten in place, and a leaf that gets its gradient."""
    probe = sums.new_empty(()).expand_as(sums).requires_grad_()
    return _ForwardGradient.apply(sums, probe), probe  # type: ignore[no-untyped-call]


class _ForwardGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sums: Tensor, _: Tensor) -> Tensor:
        ctx.mark_dirty(sums)
        return sums

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[None, Tensor]:
        return None, gradients
