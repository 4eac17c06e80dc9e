"""From a fitted network to a model: cross-fitted calibration, and the count table."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from elman.model.calibration import Calibration
from elman.model.count_table import (
    COUNT_VALUES,
    ENTRIES_PER_BUCKET,
    CountTable,
    compute_text_hashes,
)
from elman.model.model import Model
from elman.model.network import Network
from elman.runtime.array_types import Array
from elman.training.calibration import apply_calibration, calibrate, can_fit_transition
from elman.training.context import TrainingContext
from elman.training.dataset import Dataset
from elman.training.fine_tuning.counts import InheritedCounts
from elman.training.prediction import blend_counts, predict_probabilities
from elman.training.rows import Rows

MAX_CALIBRATION_CELLS = 4_000_000  # rows times classes
FOLD_COUNT = 2


class CalibratedModel(NamedTuple):
    """A calibration is optimistic on its own rows, so each fold is scored under the other's."""

    model: Model  # calibrated on all `rows`
    fold_models: list[Model]  # each calibrated without that fold
    rows: Rows
    probabilities: Array  # of `rows`, out of fold


def calibrate_model(
    model: Model,
    dataset: Dataset,
    context: TrainingContext,
    *,
    allow_transition: bool,
    folds: Array | None,
    inherited: InheritedCounts | None,
    correct_network: Callable[[Calibration], Network] | None,
    learnt_rows: Rows,
) -> CalibratedModel:
    """Calibrate `model`, whose network has not seen the validation rows.

    :param folds: one per validation row; None for random ones.
    :param correct_network: trains it further, on rows that may be validation rows.
    :param learnt_rows: rows whose labels `inherited` must not overrule.
    """
    context.report_progress(phase="Calibrating")
    rows = dataset.validation.take(slice(MAX_CALIBRATION_CELLS // len(dataset.classes)))
    folds = rows.assign_folds(FOLD_COUNT) if folds is None else folds[: len(rows)]
    raw = predict_probabilities(model, dataset, rows, context.thread_count)
    with_transition = allow_transition and can_fit_transition(len(rows), len(dataset.classes))
    masks = [folds != fold for fold in range(-1, FOLD_COUNT)]  # the first has all rows

    def fit_calibration(mask: Array) -> Calibration:
        return calibrate(raw[mask], rows.take(mask), model.prior, with_transition=with_transition)

    models = [replace(model, calibration=each) for each in context.map(fit_calibration, masks)]
    if correct_network:
        models[0] = replace(models[0], network=correct_network(models[0].calibration))
    if inherited:
        inherited.remove_overruling_counts(
            learnt_rows,
            lambda part: predict_probabilities(models[0], dataset, part, context.thread_count),
        )
        for index, mask in enumerate(masks):
            calibrated = apply_calibration(raw[mask], models[index].calibration, model.prior)
            table = inherited.fit_table(calibrated, rows.take(mask))
            models[index] = replace(models[index], count_table=table)
    probabilities = np.empty_like(raw)
    for fold_model, mask in zip(models[1:], masks[1:], strict=True):
        scores = apply_calibration(raw[~mask], fold_model.calibration, model.prior)
        if fold_model.count_table:
            scores = blend_counts(fold_model.count_table, scores, dataset, rows.take(~mask))
        probabilities[~mask] = scores
    return CalibratedModel(models[0], models[1:], rows, probabilities)


def add_count_table(model: Model, dataset: Dataset, thread_count: int) -> Model:
    """Add the label counts of the training and validation texts."""
    rows = dataset.train.concatenate(dataset.validation)
    unit = float(np.median(rows.weights))
    rows = rows.merge_duplicates()
    concentration = _fit_dirichlet_concentration(model, dataset, unit, thread_count)
    parts = [(compute_text_hashes(dataset.encoded)[rows.texts], rows.labels, rows.weights / unit)]
    inherited = model.count_table
    # Inherited counts fix the number of buckets, so they are dropped if those would overflow.
    if inherited and len(rows) > ENTRIES_PER_BUCKET * len(inherited.sizes):
        inherited = None
    if inherited:
        hashes = inherited.hashes()
        is_kept = ~np.isin(hashes, inherited.truncate_hashes(parts[0][0]))
        counts = COUNT_VALUES[inherited.counts[is_kept]] * concentration / inherited.concentration
        parts.append((hashes[is_kept], inherited.labels()[is_kept], counts))
    hashes, labels, counts = map(np.concatenate, zip(*parts, strict=True))
    table = CountTable.from_counts(
        hashes,
        labels,
        counts,
        classes=len(model.classes),
        concentration=concentration,
        like=inherited,
    )
    return replace(model, count_table=table)


def _fit_dirichlet_concentration(
    model: Model, dataset: Dataset, unit: float, thread_count: int
) -> float:
    """Return the concentration in [0.01, 100] that best explains the validation label counts.

    Each text's counts are Dirichlet-multinomial around the network's probabilities. The
    concentration has a standard log-normal prior.
    """
    rows = dataset.validation.merge_duplicates()
    last_text = rows.texts[: MAX_CALIBRATION_CELLS // len(model.classes)].max(initial=0)
    rows = rows.take(rows.texts <= last_text)
    probabilities = predict_probabilities(model, dataset, rows, thread_count)
    counts = rows.weights / unit
    totals = np.bincount(np.unique(rows.texts, return_inverse=True)[1], counts)
    candidates = torch.logspace(-2, 2, 25, dtype=torch.float64)[:, None]
    alphas = candidates * torch.from_numpy(probabilities[np.arange(len(rows)), rows.labels])
    scores = ((alphas + torch.from_numpy(counts)).lgamma() - alphas.lgamma()).sum(dim=1)
    scores -= ((candidates + torch.from_numpy(totals)).lgamma() - candidates.lgamma()).sum(dim=1)
    return float(candidates[(scores - candidates[:, 0].log().square() / 2).argmax()])
