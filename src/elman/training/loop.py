"""The training loop of both recipes: epochs, validation and early stopping."""

import math
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from elman.runtime.array_types import Array
from elman.runtime.batching import split_batches
from elman.training.context import TrainingContext
from elman.training.dataset import Dataset
from elman.training.rows import Rows

_MAX_VALIDATION_CELLS = 500_000  # rows times classes, scored after each epoch
_MIN_VALIDATION_ROWS = 150  # unless there are fewer
_EARLY_STOPPING_EPOCHS = 5  # without a new best


class Validation(NamedTuple):
    loss: float
    logits: Tensor  # (rows, classes)
    scales: list[float]  # the weight of each branch in `logits`


class Recipe(Protocol):
    """A network with its loss and optimizer. Each batch is sorted longest text first."""

    dataset: Dataset
    rows: Rows  # shuffled for each epoch
    epochs: int
    epoch_size: int  # how many of the shuffled rows an epoch takes, at most
    batch_size: int
    tolerance: float  # how much higher a later epoch's loss may be and still be kept

    @property
    def module(self) -> torch.nn.Module: ...

    def train_step(self, rows: Rows, fraction: float) -> float:
        """Take one step, and return its mean loss. `fraction` runs from 0 to 1 over all epochs."""

    def compute_logits(self, texts: Array) -> Tensor:
        """Return logits of shape (branches, texts, classes). Threads may call it concurrently."""

    def validate_logits(self, logits: Tensor, rows: Rows) -> Validation: ...


class FitResult(NamedTuple):
    best_epoch: int  # 0 if none finished
    scales: list[float] | None  # of that epoch's validation


def fit_recipe(recipe: Recipe, context: TrainingContext, phase: str = "Training") -> FitResult:
    """Train until the last epoch, early stopping or `context.stop`; load the best epoch."""
    dataset, module = recipe.dataset, recipe.module
    random = np.random.default_rng([context.seed, 0])
    validation_size = max(_MAX_VALIDATION_CELLS // len(dataset.classes), _MIN_VALIDATION_ROWS)
    validation_rows = dataset.validation.take(slice(validation_size))
    batches = list(split_batches(min(len(recipe.rows), recipe.epoch_size), recipe.batch_size))
    best_state: dict[str, Tensor] = {}
    best_epoch, best_scales, lowest_loss = 0, None, math.inf
    for epoch in range(1, recipe.epochs + 1):
        module.train()
        shuffled, loss_sum = recipe.rows.take(random.permutation(len(recipe.rows))), 0.0
        for index, batch in enumerate(batches):
            rows = shuffled.take(batch)
            fraction = (epoch - 1 + (index + 0.5) / len(batches)) / recipe.epochs
            loss_sum += recipe.train_step(rows.take(dataset.sort_longest_first(rows)), fraction)
            context.report_progress(
                phase=phase,
                epoch=epoch,
                epochs=recipe.epochs,
                fraction=fraction,
                loss=loss_sum / (index + 1),
            )
            if context.stop.is_set():
                break
        if context.stop.is_set():
            break
        if not len(validation_rows):
            best_epoch = epoch
            continue
        validation = _validate_recipe(recipe, validation_rows, context)
        if validation.loss < lowest_loss + recipe.tolerance:
            best_epoch, best_scales = epoch, validation.scales
            lowest_loss = min(validation.loss, lowest_loss)
            best_state.clear()  # first, since the tables can be large
            if epoch < recipe.epochs:
                best_state = {name: part.clone() for name, part in module.state_dict().items()}
        elif epoch - best_epoch >= _EARLY_STOPPING_EPOCHS:
            break
    if best_state:
        module.load_state_dict(best_state)
        best_state.clear()
    module.eval()
    return FitResult(best_epoch, best_scales)


def _validate_recipe(recipe: Recipe, rows: Rows, context: TrainingContext) -> Validation:
    recipe.module.eval()
    rows = rows.take(recipe.dataset.sort_longest_first(rows))
    parts = context.map(
        torch.no_grad()(recipe.compute_logits), recipe.dataset.iterate_batches(rows)
    )
    validation = recipe.validate_logits(torch.cat(list(parts), dim=1).cpu(), rows)
    is_correct = validation.logits.argmax(dim=1).numpy() == rows.labels
    accuracy = float(np.average(is_correct, weights=rows.weights))
    context.progress = replace(context.progress, validation_loss=validation.loss, accuracy=accuracy)
    return validation
