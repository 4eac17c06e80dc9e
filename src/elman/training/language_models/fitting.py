"""Fit the language models of a training run: the stored table, and out-of-fold logits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from elman.model.network import LanguageModels
from elman.runtime.array_types import Array
from elman.runtime.batching import split_batches
from elman.training.calibration import fit_logit_blend
from elman.training.context import MapFunction, TrainingContext
from elman.training.dataset import Dataset
from elman.training.language_models.table import (
    TermTable,
    count_table_bytes,
    count_terms,
    create_logit_function,
    prune_terms,
    quantize_terms,
    sample_counted_rows,
)
from elman.training.rows import Rows
from elman.training.settings import Settings
from elman.training.shared_ngrams import SharedNgrams, find_shared_ngrams

_FOLD_COUNT = 4
_VALUE_EXPONENTS = (1.0, 2.0, 0.5)  # of the pruning criterion; the first is the default
_MAX_SEARCH_BYTES = 8_000_000  # larger tables lose too little to pruning for a search to matter
_MAX_SEARCH_CELLS = 500_000  # validation rows times classes
_MAX_CONCURRENT_TOKENS = 32_000_000  # bounds the memory of folds that are counted in parallel


class FittedLanguageModels(NamedTuple):
    models: LanguageModels | None  # None if no n-gram is shared
    # Per text, centred float16 logits from models that were counted without it. Only with
    # `Settings.correction_hidden_size`: in-sample logits are too confident to train the MLP on.
    out_of_fold_logits: Array | None = None


def fit_language_models(
    dataset: Dataset, rows: Rows, settings: Settings, shared: SharedNgrams, context: TrainingContext
) -> FittedLanguageModels:
    """Count the models of `rows`. `shared` holds the n-grams that may update embedding tables."""
    max_order, max_bytes = settings.language_model_order, settings.language_model_bytes
    if not (max_order and max_bytes and settings.language_model_weight):
        return FittedLanguageModels(None)

    def count_rows(subset: Rows, map_function: MapFunction) -> TermTable:
        is_reusable = settings.min_text_count == settings.min_count == 2
        sample = sample_counted_rows(dataset, subset)
        listed = shared
        if not (is_reusable and subset is rows):
            listed = find_shared_ngrams(
                dataset.encoded, sample.texts, max_order=max_order, min_count=settings.min_count
            )
        return count_terms(dataset, sample, listed, max_order, map_function)

    def build_models(terms: TermTable, exponent: float) -> LanguageModels | None:
        models = quantize_terms(prune_terms(terms, max_bytes, exponent))
        return models and replace(models, scale=models.scale * settings.language_model_weight)

    context.report_progress(phase="Counting n-grams")
    terms, exponent = count_rows(rows, context.map), _VALUE_EXPONENTS[0]
    if max_bytes < min(count_table_bytes(terms), _MAX_SEARCH_BYTES) and len(dataset.validation):
        context.report_progress(phase="Pruning n-grams")
        losses = context.map(
            lambda candidate: _compute_validation_loss(build_models(terms, candidate), dataset),
            _VALUE_EXPONENTS,
        )
        exponent = _VALUE_EXPONENTS[np.argmin(list(losses))]
    models = build_models(terms, exponent)
    if not (models and settings.correction_hidden_size):
        return FittedLanguageModels(models)

    logits = np.zeros((len(dataset.encoded.status), len(dataset.classes)), np.float16)
    folds = rows.assign_folds(_FOLD_COUNT)

    def score_fold(fold: int) -> None:
        if context.stop.is_set() or (folds == fold).all():
            return
        if fold_models := build_models(count_rows(rows.take(folds != fold), map), exponent):
            texts = np.flatnonzero(np.bincount(rows.texts[folds == fold]))
            compute_logits = create_logit_function(fold_models, dataset)
            for batch in split_batches(len(texts), 4096):
                scores = torch.from_numpy(compute_logits(texts[batch]))
                logits[texts[batch]] = (scores - scores.mean(dim=1, keepdim=True)).half().numpy()

    concurrency = max(_MAX_CONCURRENT_TOKENS // len(dataset.encoded.tokens), 2)
    for group in split_batches(_FOLD_COUNT, concurrency):
        context.report_progress(phase="Counting n-grams out of fold")
        list(context.map(score_fold, range(_FOLD_COUNT)[group]))
    return FittedLanguageModels(models, logits)


def _compute_validation_loss(models: LanguageModels | None, dataset: Dataset) -> float:
    if models is None:
        return np.inf
    rows = dataset.validation.take(slice(_MAX_SEARCH_CELLS // len(dataset.classes)))
    logits = torch.from_numpy(create_logit_function(models, dataset)(rows.texts))
    return fit_logit_blend(logits[None], rows, dataset.prior, with_bias=True).loss
