"""Rows whose label contradicts a base model.

Fine-tuning must predict the user's label for them. The network is trained until it does
(`DefaultRecipe`), and then the counts that would overrule it are removed (`InheritedCounts`).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from elman.runtime.array_types import Array, Float32Array
from elman.runtime.batching import split_batches
from elman.training.dataset import Dataset
from elman.training.rows import Rows

# More contradictions than this are either a pattern, which the epochs learn, or label noise.
MAX_CORRECTED_TEXTS = 64
_MIN_MARGIN = 0.25  # by how much another label's probability exceeds that of the row's own
_BATCH_CELLS = 2_000_000  # rows times classes


class Corrections(NamedTuple):
    rows: Rows  # one per text, by ascending text index
    offsets: Float32Array  # (rows, classes): added to the network's logits


def list_learnable_rows(dataset: Dataset) -> Rows:
    """Return the training rows, and the validation rows unless the user chose them."""
    if dataset.has_random_split:
        return dataset.train.concatenate(dataset.validation)
    return dataset.train


def find_contradictions(dataset: Dataset, predict_base: Callable[[Rows], Array]) -> Rows:
    """Return one row for each text whose majority label `predict_base` clearly contradicts."""
    rows = list_learnable_rows(dataset).select_majority_labels()
    margins = np.empty(len(rows))
    for batch in split_batches(len(rows), _BATCH_CELLS // len(dataset.classes)):
        probabilities, labels = predict_base(rows.take(batch)), rows.labels[batch]
        margins[batch] = probabilities.max(axis=1) - probabilities[np.arange(len(labels)), labels]
    return rows.take(margins > _MIN_MARGIN)


def select_corrected_rows(dataset: Dataset, contradictions: Rows) -> Rows | None:
    """Return the rows to train until they are predicted correctly, if any."""
    if not 0 < len(contradictions) <= MAX_CORRECTED_TEXTS:
        return None
    # With few texts, correcting some would flip others, so all are trained to the margin.
    rows = list_learnable_rows(dataset).select_majority_labels()
    return rows if len(rows) <= MAX_CORRECTED_TEXTS else contradictions
