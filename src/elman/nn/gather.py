"""Sequence lengths, and the vector at the end of each sequence."""

from collections.abc import Sequence

import torch
from torch import Tensor

from elman.nn.loop import is_tracing
from elman.runtime.array_types import Array

Lengths = Tensor | Array | Sequence[int]


def validate_lengths(lengths: Lengths, batch: int, time: int) -> Tensor:
    """Return `lengths` as int64, or raise ValueError unless each row has one, from 1 to `time`."""
    tensor = lengths if isinstance(lengths, Tensor) else torch.as_tensor(lengths)
    integers = tensor.long()
    if is_tracing():
        return integers
    if tensor.shape != (batch,):
        raise ValueError(f"Expected {batch} lengths, one per row, got shape {tuple(tensor.shape)}.")
    if not torch.compiler.is_compiling():
        # Under vmap, control flow can depend only on the underlying values of all samples.
        values = torch.func.debug_unwrap(tensor)
        invalid = (values < 1) | (values > time) | (values != values.long())
        if invalid.any():
            raise ValueError(
                f"Lengths must be whole numbers from 1 to {time}, got {values[invalid][0].item()}."
            )
    return integers


def column_gather(y_out: Tensor, x_lengths: Lengths) -> Tensor:
    """From `y_out` (batch, time, feature), each row's vector at `length - 1`: (batch, feature)."""
    if y_out.dim() != 3:
        raise ValueError(f"Expected (batch, time, feature), got shape {tuple(y_out.shape)}.")
    batch, time, feature_count = y_out.shape
    last = validate_lengths(x_lengths, batch, time).to(y_out.device) - 1
    # Unlike indexing, gather rejects the -1 of a zero length in traced and compiled code too.
    return y_out.gather(1, last[:, None, None].expand(-1, 1, feature_count)).squeeze(1)
