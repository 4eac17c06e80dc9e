"""How the steps of a batch of sequences are arranged as rows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from elman.runtime.array_types import Array


@dataclass
class Layout:
    """Time-major rows: step `t` of sequence `i` is row `offsets[t] + i`.

    :param packed_offsets: for packed sequences, the first row of each step and the row count.
        Without it every step has `batch` rows.
    """

    time: int
    batch: int
    packed_offsets: Array | None = None

    @classmethod
    def from_offsets(cls, offsets: Array) -> "Layout":
        return cls(len(offsets) - 1, int(offsets[1]), packed_offsets=offsets)

    @property
    def offsets(self) -> Array:
        if self.packed_offsets is None:
            return np.arange(0, self.time * self.batch + 1, self.batch)
        return self.packed_offsets

    @property
    def batch_sizes(self) -> list[int]:
        """The row count of each step."""
        sizes: list[int] = np.diff(self.offsets).tolist()
        return sizes


def zero_padding(sequences: Tensor, lengths: Tensor | None) -> Tensor:
    """Return (time, batch, feature) `sequences` with zeros after each one's length."""
    if lengths is None:
        return sequences
    steps = torch.arange(sequences.shape[0], device=sequences.device)
    return torch.where((steps[:, None] < lengths.to(sequences.device))[..., None], sequences, 0)
