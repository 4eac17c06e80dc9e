"""The default recipe's network in torch, and its conversion to and from plain arrays."""

import numpy as np
import torch
from torch import Tensor, nn

from elman.model.model import Model
from elman.model.network import Dense, Matrix, Network, NgramBag, RnnDirection
from elman.preprocessing.normalization import TokenizedTexts
from elman.runtime.array_types import Array
from elman.training.default.branches import (
    NgramBranch,
    RnnBranch,
    TrainingPass,
    draw_dropout_mask,
    to_numpy,
)
from elman.training.default.logit_correction import LogitCorrectionMlp
from elman.training.settings import Settings


class DefaultNetwork(nn.Module):
    """Gives two sets of logits: the bidirectional Elman network's and the n-gram bag's."""

    def __init__(self, vocabulary_size: int, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.forward_branch = RnnBranch(1, vocabulary_size, settings)
        self.backward_branch = RnnBranch(-1, vocabulary_size, settings)
        self.ngrams = NgramBranch(settings)
        self.elman_output = nn.Linear(2 * settings.hidden_size, class_count)
        self.ngram_output = nn.Linear(settings.ngram_dimension, class_count)
        size = settings.correction_hidden_size
        self.logit_correction = LogitCorrectionMlp(class_count, size) if size else None

    @property
    def branches(self) -> tuple[RnnBranch, RnnBranch, NgramBranch]:
        return self.forward_branch, self.backward_branch, self.ngrams

    def forward(
        self, texts: TokenizedTexts, rows: Array, training: TrainingPass | None = None
    ) -> Tensor:
        """Return (2, rows, classes) logits for the texts at `rows`, which must be longest first."""
        *states, ngram_sums = (branch(texts, rows, training) for branch in self.branches)
        pooled = torch.cat(states, dim=1)
        if training:
            mask = draw_dropout_mask(training, pooled.numel(), self.settings.pooled_dropout)
            pooled = pooled * torch.from_numpy(mask).view_as(pooled).to(pooled.device)
        return torch.stack([self.elman_output(pooled), self.ngram_output(ngram_sums)])

    def export(self, scales: tuple[float, float]) -> Network:
        """Return a float32 network whose logits are `scales[0] * elman + scales[1] * ngrams`."""
        directions = tuple(
            RnnDirection(
                Matrix.from_floats(to_numpy(branch.table.weight)),
                Matrix.from_floats(to_numpy(branch.rnn.rnn_cell.weight_hh.T)),
                np.ones(self.settings.hidden_size, np.float32),
            )
            for branch in self.branches[:2]
        )
        layers = self.elman_output, self.ngram_output
        elman_weights, ngram_weights = (
            Matrix(
                np.ascontiguousarray(to_numpy(layer.weight.T)),
                np.full(len(layer.bias), scale, np.float32),
            )
            for layer, scale in zip(layers, scales, strict=True)
        )
        bias = to_numpy(scales[0] * layers[0].bias + scales[1] * layers[1].bias)
        table = Matrix.from_floats(to_numpy(self.ngrams.table.weight))
        bag = NgramBag(table, ngram_weights, self.settings.max_order)
        output = Dense(elman_weights, bias)
        return Network("default", directions, self.settings.step_order, None, output, bag)

    @torch.no_grad()
    def load_base_weights(
        self, base: Model, class_weights: Array, bias: Array, scale: float
    ) -> None:
        """Copy `base`'s weights, so that `scale` times the sum of both logits reproduces its own.

        :param class_weights: (base classes, classes); it maps the output layers.
        :param bias: of the sum.
        """
        network, base_size = base.network, len(base.vocabulary)
        assert network.ngram_bag is not None
        for branch, direction in zip(self.branches[:2], network.directions, strict=True):
            table = torch.from_numpy(direction.table.dequantize())
            branch.table.weight[:base_size] = table[:base_size]
            branch.table.weight[branch.vocabulary_size :] = table[base_size:]
            weights = direction.weights.dequantize() / direction.state_scales[:, None]
            branch.rnn.rnn_cell.weight_hh.copy_(torch.from_numpy(weights.T))
        self.ngrams.table.weight.copy_(torch.from_numpy(network.ngram_bag.table.dequantize()))
        state_scales = np.concatenate([direction.state_scales for direction in network.directions])
        for layer, weights in (
            (self.elman_output, network.output.weights.dequantize() / state_scales[:, None]),
            (self.ngram_output, network.ngram_bag.weights.dequantize()),
        ):
            layer.weight.copy_(torch.from_numpy((weights @ class_weights).T / scale))
            layer.bias.copy_(torch.from_numpy(bias / (2 * scale)))
