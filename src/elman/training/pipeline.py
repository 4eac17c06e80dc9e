"""Train and calibrate one network."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from elman.model.calibration import Calibration
from elman.model.model import Model
from elman.model.network import Network
from elman.runtime.array_types import Array
from elman.training.book.recipe import BookRecipe
from elman.training.context import TrainingContext
from elman.training.dataset import Dataset
from elman.training.default.recipe import DefaultRecipe
from elman.training.fine_tuning.base import BaseModel
from elman.training.fine_tuning.contradictions import (
    Corrections,
    find_contradictions,
    select_corrected_rows,
)
from elman.training.fine_tuning.counts import InheritedCounts, inherit_counts
from elman.training.held_out import build_held_out_sample
from elman.training.loop import fit_recipe
from elman.training.post_training import CalibratedModel, add_count_table, calibrate_model
from elman.training.rows import Rows, reweight_rows
from elman.training.settings import (
    adapt_settings_to_base,
    apply_overrides,
    choose_sample_size,
    choose_settings,
    get_values_by_key,
    size_tables,
)
from elman.training.shared_ngrams import find_shared_ngrams
from elman.training.size_budget import fit_settings_to_budget


@dataclass(frozen=True)
class TrainingOptions:
    """The validated options of `elman.train` that shape the model."""

    target: str
    recipe: str
    preset: str
    overrides: Mapping[str, float]  # by settings key, including "epochs"
    quantize: bool
    remember: bool
    max_bytes: int | None


class TrainedNetwork(NamedTuple):
    calibrated: CalibratedModel  # its model has the held-out sample and any count table
    best_epoch: int
    max_sample_rows: int


class TrainingResult(NamedTuple):
    model: Model  # without its card
    best_epoch: int
    validation: Rows
    probabilities: Array  # of `validation`, out of fold
    contradictions: Rows | None  # rows whose label contradicts the base model


def train_text_model(
    dataset: Dataset, options: TrainingOptions, context: TrainingContext, base: BaseModel | None
) -> TrainingResult:
    """Train a model that scores each text as a whole."""
    inherited = inherit_counts(base, dataset) if base else None
    contradictions = corrections = None
    if inherited and not options.remember:
        contradictions = find_contradictions(dataset, inherited.compute_probabilities)
        if rows := select_corrected_rows(dataset, contradictions):
            corrections = Corrections(rows, np.zeros((len(rows), len(dataset.classes)), np.float32))
    calibrated, best_epoch, _ = train_network(
        dataset, options, context, base=base, inherited=inherited, corrections=corrections
    )
    return TrainingResult(
        calibrated.model, best_epoch, calibrated.rows, calibrated.probabilities, contradictions
    )


def train_network(
    dataset: Dataset,
    options: TrainingOptions,
    context: TrainingContext,
    *,
    base: BaseModel | None = None,
    inherited: InheritedCounts | None = None,
    corrections: Corrections | None = None,
    folds: Array | None = None,
    phase: str = "Training",
) -> TrainedNetwork:
    """Fit, calibrate and correct a network. `folds` are the validation rows' calibration folds."""
    recipe: BookRecipe | DefaultRecipe
    if options.recipe == "book":
        epochs = int(options.overrides.get("epochs", 0)) or None
        recipe = BookRecipe(dataset, epochs=epochs, device=context.device)
        used_settings: dict[str, float] = {"epochs": recipe.epochs}
        allow_transition, max_sample_rows = False, choose_sample_size(len(dataset.classes))
    else:
        recipe = _create_default_recipe(dataset, options, context, base)
        settings, used_settings = recipe.settings, get_values_by_key(recipe.settings)
        allow_transition, max_sample_rows = bool(settings.transition), settings.max_sample_rows
    best_epoch, scales = fit_recipe(recipe, context, phase)
    model = Model(
        recipe.export_network(scales),
        dataset.vocabulary,
        dataset.classes,
        options.target,
        Calibration.create_identity(len(dataset.classes)),
        dataset.prior,
        reads_names=dataset.reads_names,
        settings=json.dumps(used_settings),
    )

    def correct_network(calibration: Calibration) -> Network:
        assert corrections is not None
        assert isinstance(recipe, DefaultRecipe)
        recipe.apply_corrections(corrections, scales, calibration)
        return recipe.export_network(scales)

    calibrated = calibrate_model(
        model,
        dataset,
        context,
        allow_transition=allow_transition,
        folds=folds,
        inherited=inherited,
        correct_network=correct_network if corrections else None,
        learnt_rows=dataset.train.concatenate(corrections.rows) if corrections else dataset.train,
    )
    sample = build_held_out_sample(calibrated.probabilities, calibrated.rows, max_sample_rows)
    model = replace(calibrated.model, held_out=sample)
    if options.remember:
        model = add_count_table(model, dataset, context.thread_count)
    return TrainedNetwork(calibrated._replace(model=model), best_epoch, max_sample_rows)


def _create_default_recipe(
    dataset: Dataset, options: TrainingOptions, context: TrainingContext, base: BaseModel | None
) -> DefaultRecipe:
    rows = reweight_rows(dataset.train)
    settings = choose_settings(
        rows=len(rows),
        characters=int(dataset.get_lengths(rows).sum()),
        classes=len(dataset.classes),
        preset=options.preset,
    )
    if base:
        settings = adapt_settings_to_base(settings, base.model, len(rows), base.relative_error)
    settings = apply_overrides(settings, options.overrides)
    context.report_progress(phase="Counting n-grams")
    shared = find_shared_ngrams(
        dataset.encoded,
        rows.texts,
        max_order=max(settings.max_order, settings.step_order, settings.language_model_order),
        min_text_count=settings.min_text_count,
    )
    if not base:
        settings = apply_overrides(size_tables(settings, shared.counts), options.overrides)
    if options.max_bytes:
        settings = fit_settings_to_budget(
            settings,
            dataset,
            shared.counts,
            max_bytes=options.max_bytes,
            overrides=options.overrides,
            quantize=options.quantize,
            remember=options.remember,
        )
    return DefaultRecipe(
        dataset, rows, settings, shared, context, quantize=options.quantize, base=base
    )
