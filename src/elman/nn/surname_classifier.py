"""The book's classifier."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from elman.nn.gather import Lengths, column_gather
from elman.nn.rnn import ElmanRNN


class SurnameClassifier(nn.Module):
    """Embedding, Elman recurrence, last state, and two dense layers with dropout before each."""

    def __init__(
        self,
        embedding_size: int,
        num_embeddings: int,
        num_classes: int,
        rnn_hidden_size: int,
        batch_first: bool = True,
        padding_idx: int = 0,
    ) -> None:
        super().__init__()
        self.emb = nn.Embedding(num_embeddings, embedding_size, padding_idx=padding_idx)
        self.rnn = ElmanRNN(embedding_size, rnn_hidden_size, batch_first)
        self.fc1 = nn.Linear(rnn_hidden_size, rnn_hidden_size)
        self.fc2 = nn.Linear(rnn_hidden_size, num_classes)

    def forward(
        self, x_in: Tensor, x_lengths: Lengths | None = None, apply_softmax: bool = False
    ) -> Tensor:
        """Return logits, or probabilities with `apply_softmax`: (batch, classes).

        :param x_in: token ids, (batch, time), or (time, batch) without `batch_first`.
        :param x_lengths: by default each row ends at its last token that is not padding.
        """
        if x_in.dim() != 2:
            raise ValueError(f"Expected token ids in 2 dimensions, got shape {tuple(x_in.shape)}.")
        if x_lengths is None:
            x_lengths = self._infer_lengths(x_in if self.rnn.batch_first else x_in.T)
        states = self.rnn(self.emb(x_in), lengths=x_lengths)
        last = column_gather(states if self.rnn.batch_first else states.transpose(0, 1), x_lengths)
        hidden = functional.relu(self.fc1(functional.dropout(last, 0.5, self.training)))
        logits: Tensor = self.fc2(functional.dropout(hidden, 0.5, self.training))
        return logits.softmax(dim=1) if apply_softmax else logits

    def _infer_lengths(self, rows: Tensor) -> Tensor:
        padding = self.emb.padding_idx
        present = torch.ones_like(rows) if padding is None else rows != padding
        return (present.flip(1).cumsum(dim=1) > 0).sum(dim=1)
