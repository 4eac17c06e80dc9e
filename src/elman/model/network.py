"""A trained network as plain arrays. docs/model-format.md gives its formulas."""

from dataclasses import dataclass

import numpy as np

from elman.runtime.array_types import Array, Float32Array
from elman.runtime.stored_fields import stored_as


@dataclass(frozen=True)
class Matrix:
    """`values * scales`: float32 or int8 values (rows, columns), with one scale per column."""

    values: Array = stored_as("values")
    scales: Float32Array = stored_as("scales")

    @classmethod
    def from_floats(cls, values: Array) -> "Matrix":
        return cls(np.ascontiguousarray(values, np.float32), np.ones(values.shape[1], np.float32))

    def dequantize(self) -> Float32Array:
        return np.multiply(self.values, self.scales, dtype=np.float32)


@dataclass(frozen=True)
class RnnDirection:
    """One direction of the recurrence: h[t] = f(sum of table rows + h[t-1] @ weights).

    States are kept as multiples of `state_scales`, which later weights incorporate.
    """

    table: Matrix = stored_as("table")  # (vocabulary + hashed n-grams, hidden)
    weights: Matrix = stored_as("weights")  # (hidden, hidden)
    state_scales: Float32Array = stored_as("steps")


@dataclass(frozen=True)
class Dense:
    weights: Matrix = stored_as("weights")  # (inputs, outputs)
    bias: Float32Array = stored_as("bias")


@dataclass(frozen=True)
class NgramBag:
    """A text's hashed n-grams: their rows' sum / sqrt(count) @ weights is added to the logits."""

    table: Matrix = stored_as("table")  # (buckets, width)
    weights: Matrix = stored_as("weights")  # (width, classes), float32
    max_order: int = stored_as("longest")


@dataclass(frozen=True)
class LogitCorrection:
    """An MLP that corrects the language models' sums for correlations between classes.

    With `centered = (sums - their mean) * sharpness / sqrt(characters)`, it adds
    `relu([softmax(centered), centered] @ hidden) @ output` to them.
    """

    sharpness: float = stored_as("sharpness")
    hidden: Dense = stored_as("hidden")  # (2 * classes, units), float32
    output: Matrix = stored_as("output")  # (units, classes), float32


@dataclass(frozen=True)
class LanguageModels:
    """Per-class character language models, as a sparse table of n-grams by class.

    Their sums are `the values of the text's n-grams + its characters * unseen`. Those are
    corrected by `logit_correction`, if any, multiplied by `scale` and added to the logits.
    """

    keys: Array = stored_as("keys")  # uint32, ascending: one for each n-gram
    sizes: Array = stored_as("sizes")  # uint8, or uint16 past 255 classes: values per n-gram
    labels: Array = stored_as("labels")  # of the same type, ascending within an n-gram
    values: Array = stored_as("values")  # int8
    unseen: Float32Array = stored_as("unseen")
    scale: float = stored_as("scale")
    max_order: int = stored_as("longest")
    logit_correction: LogitCorrection | None = stored_as("arbiter", default=None)


@dataclass(frozen=True)
class Network:
    """The book recipe has one tanh direction, its last state and a hidden layer. The default recipe
    has two ReLU directions, max-pooled, an n-gram bag and, optionally, language models.
    """

    recipe: str = stored_as("recipe")
    directions: tuple[RnnDirection, ...] = stored_as("readers")  # forwards, then backwards
    orders: int = stored_as("orders")  # table rows per step: the n-grams that end at a character
    hidden: Dense | None = stored_as("hidden")
    output: Dense = stored_as("output")
    ngram_bag: NgramBag | None = stored_as("grams")
    language_models: LanguageModels | None = stored_as("language_models", default=None)

    @property
    def is_quantized(self) -> bool:
        return bool(self.directions[0].weights.values.dtype == np.int8)

    @property
    def clip_value(self) -> float:
        """The largest ReLU state, in units of `state_scales`. It also prevents float overflow."""
        return 127.0 if self.is_quantized else 1e6
