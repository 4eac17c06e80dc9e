"""The book's network and settings."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from elman.model.network import Dense, Matrix, Network, RnnDirection
from elman.nn import SurnameClassifier
from elman.preprocessing.vocabulary import PADDING
from elman.runtime.array_types import Array
from elman.training.dataset import Dataset
from elman.training.loop import Validation
from elman.training.rows import Rows


def convert_book_network(state: Mapping[str, Tensor]) -> Network:
    """Convert a `SurnameClassifier` state dict, folding the embedding into the input projection."""
    arrays = {name: value.detach().cpu().double().numpy() for name, value in state.items()}
    cell = {name.removeprefix("rnn.rnn_cell."): value for name, value in arrays.items()}
    table = arrays["emb.weight"] @ cell["weight_ih"].T + cell["bias_ih"] + cell["bias_hh"]
    time_steps = np.ones(table.shape[1], np.float32)
    direction = RnnDirection(
        Matrix.from_floats(table), Matrix.from_floats(cell["weight_hh"].T), time_steps
    )
    hidden, output = (
        Dense(
            Matrix.from_floats(arrays[f"{layer}.weight"].T),
            arrays[f"{layer}.bias"].astype(np.float32),
        )
        for layer in ("fc1", "fc2")
    )
    return Network("book", (direction,), 1, hidden, output, None)


class BookRecipe:
    """Adam, a loss weighted by 1 / class count, and a rate that halves on a plateau."""

    batch_size, tolerance = 64, 0.0

    def __init__(self, dataset: Dataset, *, epochs: int | None, device: torch.device) -> None:
        self.dataset, self.rows, self.epochs = dataset, dataset.train, epochs or 100
        self.epoch_size, self._device = len(self.rows), device
        self.module = SurnameClassifier(100, len(dataset.vocabulary), len(dataset.classes), 64)
        self.module.to(device)
        self._optimizer = torch.optim.Adam(self.module.parameters(), lr=1e-3)
        self._schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self._optimizer, factor=0.5, patience=1
        )

    def train_step(self, rows: Rows, fraction: float) -> float:
        self._optimizer.zero_grad()
        loss = self._compute_loss(self.compute_logits(rows.texts)[0], rows)
        loss.backward()
        self._optimizer.step()
        return loss.item()

    def compute_logits(self, texts: Array) -> Tensor:
        tokens, starts, _ = self.dataset.encoded
        lengths = starts[texts + 1] - starts[texts]
        time_steps = np.arange(lengths.max())
        positions = np.minimum(starts[texts, None] + time_steps, starts[-1] - 1)
        ids = np.where(time_steps < lengths[:, None], tokens[positions], PADDING)
        logits: Tensor = self.module(torch.from_numpy(ids).to(self._device), lengths)
        return logits[None]

    def validate_logits(self, logits: Tensor, rows: Rows) -> Validation:
        loss = float(self._compute_loss(logits[0], rows))
        self._schedule.step(loss)
        return Validation(loss, logits[0] + torch.from_numpy(np.log(self.dataset.prior)), [1.0])

    def export_network(self, scales: list[float] | None) -> Network:
        """Add the log prior to the bias, since the weighted loss assumes equally common classes."""
        network = convert_book_network(self.module.state_dict())
        bias = network.output.bias + np.log(self.dataset.prior)
        return replace(network, output=replace(network.output, bias=bias))

    def _compute_loss(self, logits: Tensor, rows: Rows) -> Tensor:
        weights = rows.weights / self.dataset.prior[rows.labels]
        row_weights = torch.from_numpy(weights / weights.sum()).to(logits)
        labels = torch.from_numpy(rows.labels).to(logits.device)
        return functional.cross_entropy(logits, labels, reduction="none") @ row_weights
