"""A base model, and how its classes map to those of the fine-tuned model."""

from typing import NamedTuple

import numpy as np

from elman.model.model import Model
from elman.runtime.array_types import Array, Float32Array
from elman.training.dataset import Dataset
from elman.training.prediction import predict_probabilities

_MIN_AGREEMENT = 0.4  # 0 is chance, and 1 is every row
PSEUDO_COUNT = 2  # rows assumed to agree only by chance


class BaseModel(NamedTuple):
    model: Model
    targets: Array  # per base class: the new class that it belongs to, or -1
    class_weights: Float32Array  # (base classes, classes): each new class as a mix of base classes
    prior: Float32Array  # of the new classes
    relative_error: float = (
        1.0  # the mapped model's error rate over the majority baseline's, up to 1
    )

    @property
    def bias(self) -> Array:
        """The base's output bias for the new classes and their prior."""
        model = self.model
        ratios = model.network.output.bias + model.calibration.bias - np.log(model.prior)
        return np.asarray(ratios @ self.class_weights + np.log(self.prior))

    def map_probabilities(self, probabilities: Array) -> Array:
        """Convert the base's `probabilities` to the new classes and prior."""
        scores = (probabilities / self.model.prior) @ self.class_weights * self.prior + 1e-30
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def map_base_classes(model: Model, dataset: Dataset, thread_count: int) -> BaseModel:
    """Map each base class to the label of that name, or else to the label that its texts have.

    A label that gets no base class starts from the one that `model` most often predicts for it.
    """
    rows = dataset.sample_training_rows(len(model.classes))
    probabilities = np.nan_to_num(predict_probabilities(model, dataset, rows, thread_count))
    # Squared, so that confident predictions decide.
    evidence = probabilities**2 * (rows.weights / np.median(rows.weights))[:, None]
    cooccurrences = np.zeros((len(dataset.classes), len(model.classes)))
    np.add.at(cooccurrences, rows.labels, evidence)
    chance, totals = np.minimum(dataset.prior[:, None], 0.999), cooccurrences.sum(axis=0)
    agreement = (cooccurrences - chance * totals) / ((1 - chance) * (totals + PSEUDO_COUNT / 2))
    targets = np.where(agreement.max(axis=0) >= _MIN_AGREEMENT, agreement.argmax(axis=0), -1)
    for label, index in enumerate(model.find_class_indices(dataset.classes)):
        if index is not None:
            targets[index] = label
    is_member = targets[:, None] == np.arange(len(dataset.classes))
    unmapped = np.flatnonzero(~is_member.any(axis=0))
    is_member[cooccurrences[unmapped].argmax(axis=1), unmapped] = True
    weights = is_member * (totals + PSEUDO_COUNT)[:, None]
    class_weights = (weights / weights.sum(axis=0)).astype(np.float32)
    base = BaseModel(model, targets, class_weights, dataset.prior)
    is_wrong = base.map_probabilities(probabilities).argmax(axis=1) != rows.labels
    error_rate = np.average(is_wrong, weights=rows.weights)
    return base._replace(relative_error=min(float(error_rate / (1 - chance.max())), 1))
