"""The parts of the default network that read text: two RNN directions and the n-gram bag.

Each takes the indices of texts, longest first. A forward pass changes no state, so threads can run
it concurrently. A branch reads the rows of all n-grams, but updates only those of shared ones.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from elman.kernels.rnn import pool_backward, pool_forward
from elman.nn import ElmanRNN
from elman.nn.fused import run_projected_recurrence
from elman.preprocessing.hashing import gather_step_ngrams, gather_text_ngrams
from elman.preprocessing.normalization import TokenizedTexts
from elman.runtime.array_types import Array
from elman.training.default.embedding_table import Bags, EmbeddingTable, attach_gradient_probe
from elman.training.settings import Settings
from elman.training.shared_ngrams import SharedNgrams, mask_step_ngrams, mask_text_ngrams


class TrainingPass(NamedTuple):
    """The state of one forward pass with dropout. Each branch appends to the two lists."""

    random: np.random.Generator
    shared: SharedNgrams
    bags: list[Bags]  # with weight 0 for unshared n-grams
    probes: list[Tensor]  # leaves whose gradients are those of the bags' sums

    def record_bags(self, bags: Bags, sums: Tensor) -> Tensor:
        sums, probe = attach_gradient_probe(sums)
        self.bags.append(bags)
        self.probes.append(probe)
        return sums


def to_numpy(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()


def draw_dropout_mask(training: TrainingPass | None, size: int, rate: float) -> Array:
    """Return zeros at `rate`, else 1 / (1 - rate). It is several times as fast as torch's."""
    if not (training and rate):
        return np.ones(size, np.float32)
    draws = training.random.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
    return np.asarray((draws >= int(rate * 2**16)) * np.float32(1 / (1 - rate)))


class RnnBranch(nn.Module):
    """A max-pooled ReLU Elman network. Its input is a character and the n-grams that end there."""

    momentum: Tensor

    def __init__(self, direction: int, vocabulary_size: int, settings: Settings) -> None:
        super().__init__()
        self.direction, self.vocabulary_size, self.settings = direction, vocabulary_size, settings
        hidden_size = settings.hidden_size
        self.table = EmbeddingTable(
            vocabulary_size + settings.step_buckets, hidden_size, damping=settings.step_damping
        )
        self.table.weight[:vocabulary_size].normal_(std=0.3)
        # The table is the input matrix of one-hot inputs, so the module's own is the identity.
        self.rnn = ElmanRNN(hidden_size, hidden_size, nonlinearity="relu").requires_grad_(False)
        cell = self.rnn.rnn_cell
        nn.init.eye_(cell.weight_ih)
        nn.init.zeros_(cell.bias_ih)
        nn.init.zeros_(cell.bias_hh)
        nn.init.orthogonal_(cell.weight_hh, gain=0.5).requires_grad_()
        self.register_buffer("momentum", torch.zeros(hidden_size, hidden_size), persistent=False)

    def forward(
        self, texts: TokenizedTexts, rows: Array, training: TrainingPass | None = None
    ) -> Tensor:
        settings, order = self.settings, self.settings.step_order
        batch_sizes = len(rows) - np.cumsum(np.bincount(texts.lengths(rows)))[:-1]
        step_offsets = np.append(0, np.cumsum(batch_sizes))
        indices = np.empty((step_offsets[-1], order), np.int32)
        layout = texts.starts, rows, step_offsets, self.direction
        gather_step_ngrams(
            texts.tokens, *layout, self.vocabulary_size, settings.step_buckets, indices
        )
        weights = draw_dropout_mask(training, len(indices), settings.character_dropout)
        if order > 1:
            character_weights = weights
            weights = draw_dropout_mask(training, indices.size, settings.step_dropout)
            weights[::order] = character_weights
        bags = Bags(indices.ravel(), weights, np.arange(0, indices.size + 1, order))
        projections = self.table(bags)
        if training:
            if order > 1:
                mask_step_ngrams(training.shared.max_lengths, *layout, weights.reshape(-1, order))
            projections = training.record_bags(bags, projections)
        if self.table.use_kernels and projections.is_cpu:
            states = run_projected_recurrence(
                projections, step_offsets, self.rnn.rnn_cell.weight_hh
            )
            pooled: Tensor = _MaxPool.apply(states, step_offsets)  # type: ignore[no-untyped-call]
            return pooled
        sizes = torch.from_numpy(batch_sizes)
        states = self.rnn.forward_packed(PackedSequence(projections, sizes))
        return pad_packed_sequence(PackedSequence(states, sizes))[0].amax(dim=0)

    @torch.no_grad()
    def apply_recurrent_gradient(self, gradient: Tensor, rate: float) -> None:
        """Take a Muon step: the recurrent matrix follows its orthogonalized Nesterov momentum."""
        weight = self.rnn.rnn_cell.weight_hh
        step = _orthogonalize_matrix(gradient.lerp(self.momentum.lerp_(gradient, 0.05), 0.95))
        weight.mul_(1 - rate * self.settings.weight_decay)
        weight.sub_(step, alpha=0.2 * rate * len(weight) ** 0.5)


class NgramBranch(nn.Module):
    """The sum of a text's n-gram vectors, over the square root of their number."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.table = EmbeddingTable(
            settings.ngram_buckets, settings.ngram_dimension, damping=settings.ngram_damping
        )

    def forward(
        self, texts: TokenizedTexts, rows: Array, training: TrainingPass | None = None
    ) -> Tensor:
        settings, max_order = self.settings, self.settings.max_order
        indices = np.empty((texts.lengths(rows) + 2).sum() * max_order, np.int32)
        offsets = np.empty(len(rows) + 1, np.int64)
        gather_text_ngrams(
            texts.tokens, texts.starts, rows, max_order, settings.ngram_buckets, indices, offsets
        )
        counts = offsets[1:] - offsets[:-1]
        weights = np.repeat(counts.astype(np.float32) ** -0.5, counts)
        weights *= draw_dropout_mask(training, len(weights), settings.ngram_dropout)
        bags = Bags(indices[: offsets[-1]], weights, offsets)
        sums: Tensor = self.table(bags)
        if not training:
            return sums
        mask_text_ngrams(training.shared.max_lengths, texts.starts, rows, max_order, weights)
        return training.record_bags(bags, sums)


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1 by Newton-Schulz steps. Torch's Muon needs bfloat16."""
    result: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        square = result @ result.T
        polynomial = torch.addmm(square, square, square, beta=-4.775, alpha=2.0315)
        result = torch.addmm(result, polynomial, result, beta=3.4445)
    return result


class _MaxPool(torch.autograd.Function):
    """Each sequence's largest state, unit by unit, for states that are never negative."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, step_offsets: Array) -> Tensor:
        pooled = torch.zeros(int(step_offsets[1]), states.shape[1])
        pool_forward(states.detach().numpy(), step_offsets, pooled.numpy())
        ctx.save_for_backward(states, pooled)
        ctx.step_offsets = step_offsets
        return pooled

    @staticmethod
    def backward(ctx: Any, pooled_gradients: Tensor) -> tuple[Tensor, None]:
        states, pooled = (saved.detach().numpy() for saved in ctx.saved_tensors)
        gradients, incoming = torch.empty(states.shape), pooled_gradients.contiguous().numpy()
        pool_backward(states, ctx.step_offsets, pooled, incoming, gradients.numpy())
        return gradients, None
