"""Calibration parameters, which map logits to probabilities, and the held-out sample."""

from dataclasses import dataclass

import numpy as np

from elman.runtime.array_types import Array, Float32Array
from elman.runtime.stored_fields import stored_as


@dataclass(frozen=True)
class TransitionMatrix:
    """Label noise: `probabilities[j, k]` is P(label `k` | class `j`)."""

    probabilities: Float32Array = stored_as("shares")


@dataclass(frozen=True)
class Calibration:
    """p = (1 - noise_rate) * softmax(logits / temperature + bias) @ transition + noise_rate * prior

    `noise_rate` is the proportion of rows whose label is independent of their text.
    """

    temperature: float = stored_as("temperature")
    bias: Float32Array = stored_as("bias")
    noise_rate: float = stored_as("floor")
    transition: TransitionMatrix | None = stored_as("mixing", default=None)

    @classmethod
    def create_identity(cls, classes: int) -> "Calibration":
        return cls(1.0, np.zeros(classes, np.float32), 0.0)


@dataclass(frozen=True)
class HeldOutSample:
    """The final probabilities and true labels of rows that training never saw; no texts."""

    log_probabilities: Array = stored_as("log_probabilities")  # float16 (rows, classes)
    labels: Array = stored_as("labels")  # int32
    weights: Float32Array = stored_as("weights")

    @classmethod
    def from_probabilities(
        cls, probabilities: Array, labels: Array, weights: Array
    ) -> "HeldOutSample":
        logs = np.log(np.maximum(probabilities, 1e-30)).astype(np.float16)
        return cls(logs, labels.astype(np.int32), (weights / weights.mean()).astype(np.float32))

    def probabilities(self) -> Float32Array:
        values: Float32Array = np.exp(self.log_probabilities, dtype=np.float32)
        values /= values.sum(axis=1, keepdims=True)
        return values


def compute_conformal_threshold(
    probabilities: Array, labels: Array, weights: Array, coverage: float
) -> float:
    """Return the split-conformal threshold for `coverage`. A set always holds the top label."""
    scores = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    scores[probabilities.argmax(axis=1) == labels] = 2.0  # covered at any threshold
    order = np.argsort(-scores, kind="stable")
    weights = weights.astype(np.float64)
    test_weight = np.square(weights).sum() / weights.sum()
    last = np.searchsorted(np.cumsum(weights[order]), coverage * (weights.sum() + test_weight))
    return float(scores[order[last]]) if last < len(order) else 0.0
