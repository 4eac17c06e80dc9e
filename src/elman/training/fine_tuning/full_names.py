"""Fine-tune a model that parses full names: its two networks, and then their combination."""

from dataclasses import replace

import numpy as np

from elman.model.model import FullNameModel, Model
from elman.runtime.array_types import Array
from elman.training.context import TrainingContext
from elman.training.dataset import Dataset
from elman.training.fine_tuning.base import BaseModel
from elman.training.fine_tuning.combination import (
    fit_combination,
    map_combination,
    predict_full_names,
)
from elman.training.fine_tuning.contradictions import (
    MAX_CORRECTED_TEXTS,
    Corrections,
    find_contradictions,
    list_learnable_rows,
    select_corrected_rows,
)
from elman.training.fine_tuning.counts import inherit_counts
from elman.training.fine_tuning.name_parts import PartDataset, build_part_dataset, parse_dataset
from elman.training.held_out import build_held_out_sample
from elman.training.pipeline import TrainedNetwork, TrainingOptions, TrainingResult, train_network
from elman.training.post_training import FOLD_COUNT, MAX_CALIBRATION_CELLS
from elman.training.prediction import predict_probabilities
from elman.training.rows import Rows

_SURNAME_MARGIN = 2.0  # extra logits by which a corrected surname must lead, against given names
# Real lists have about one such name in eight, and learning 50 of them costs 2 points of accuracy.
_MAX_CORRECTED_FULL_NAMES = 16
_FROZEN = {"epochs": 1, "epoch_rows": 1, "counted_weight": 0} | dict.fromkeys(
    ["dense_rate", "recurrent_rate", "step_rate", "gram_rate"], 0
)


def train_full_name_model(
    dataset: Dataset, options: TrainingOptions, context: TrainingContext, base: BaseModel
) -> TrainingResult:
    """Fine-tune `base`, which has `full_names`. A row may be a full name or a surname."""
    assert base.model.full_names is not None
    given_base = base._replace(model=base.model.full_names.given)
    context.report_progress(phase="Parsing names")
    surnames, given_names = (
        build_part_dataset(
            dataset, parts, part_base.model.vocabulary, drop_rare_characters=not options.remember
        )
        for parts, part_base in zip(
            parse_dataset(base.model, dataset), (base, given_base), strict=True
        )
    )
    folds = dataset.validation.assign_folds(FOLD_COUNT)

    def predict_base(rows: Rows) -> Array:
        probabilities = predict_probabilities(base.model, dataset, rows, context.thread_count)
        return base.map_probabilities(np.nan_to_num(probabilities))

    contradictions = find_contradictions(dataset, predict_base)
    has_given = np.diff(given_names.offsets)[contradictions.texts] > 0
    is_small = len(list_learnable_rows(dataset)) <= MAX_CORRECTED_TEXTS
    is_corrected = ~has_given | (is_small or has_given.sum() <= _MAX_CORRECTED_FULL_NAMES)
    corrected = select_corrected_rows(dataset, contradictions.take(is_corrected))

    def train_part(
        part: PartDataset, part_base: BaseModel, corrections: Corrections | None, phase: str
    ) -> TrainedNetwork:
        return train_network(
            part.dataset,
            options,
            context,
            base=part_base,
            inherited=inherit_counts(part_base, part.dataset),
            corrections=corrections,
            folds=folds[part.expand_rows(dataset.validation)[1]],
            phase=phase,
        )

    corrections = None
    if corrected:
        has_given = np.diff(given_names.offsets)[corrected.texts] > 0
        corrections = _select_part_corrections(surnames, corrected, _SURNAME_MARGIN * has_given)
    surname = train_part(surnames, base, corrections, "Training on surnames")
    if len(given_names.dataset.train):
        if corrected and not is_small:
            # A given name is shared widely, so it is relabelled only where the surname is too weak.
            scores = np.log(dataset.prior) + _sum_evidence(
                surnames, corrected, surname.calibrated.model
            )
            scores += _sum_evidence(given_names, corrected, given_base.model, given_base)
            scores[np.arange(len(corrected)), corrected.labels] -= 1
            corrected = corrected.take(scores.argmax(axis=1) != corrected.labels)
        corrections = None
        if corrected:
            corrections = _select_part_corrections(given_names, corrected, np.zeros(len(corrected)))
        given = train_part(given_names, given_base, corrections, "Training on given names")
    else:
        given = _map_given_model(surnames.dataset, options, context, given_base)

    context.report_progress(phase="Calibrating full names")
    start = map_combination(base)

    def fit_model(surname_model: Model, given_model: Model, rows: Rows) -> Model:
        full_names = replace(start, given=replace(given_model, held_out=None))
        model = replace(surname_model, reads_names=True, full_names=full_names)
        return fit_combination(model, dataset, rows)

    rows = dataset.validation.take(slice(MAX_CALIBRATION_CELLS // len(dataset.classes)))
    probabilities = np.empty((len(rows), len(dataset.classes)), np.float32)
    is_full_name = np.empty(len(rows), bool)
    for fold in np.unique(folds[: len(rows)]):
        mask = folds[: len(rows)] == fold
        fold_models = surname.calibrated.fold_models[fold], given.calibrated.fold_models[fold]
        probabilities[mask], is_full_name[mask] = predict_full_names(
            fit_model(*fold_models, rows.take(~mask)), dataset, rows.take(mask)
        )
    model = fit_model(surname.calibrated.model, given.calibrated.model, rows)
    is_scored = ~np.isnan(probabilities[:, 0])
    is_sampled = is_scored & is_full_name
    sample = build_held_out_sample(
        probabilities[is_sampled], rows.take(is_sampled), surname.max_sample_rows
    )
    assert isinstance(model.full_names, FullNameModel)
    return TrainingResult(
        replace(model, full_names=replace(model.full_names, held_out=sample)),
        surname.best_epoch,
        rows.take(is_scored),
        probabilities[is_scored],
        None if options.remember else contradictions,
    )


def _select_part_corrections(
    part: PartDataset, names: Rows, extra_margins: Array
) -> Corrections | None:
    """Return the parts of the corrected `names`, unless most of a part's rows say otherwise."""
    rows, sources = part.expand_rows(names)
    majority = list_learnable_rows(part.dataset).select_majority_labels()
    majority_labels = np.full(len(part.dataset.encoded.status), -1)
    majority_labels[majority.texts] = majority.labels
    indices = np.flatnonzero(majority_labels[rows.texts] == rows.labels)
    indices = indices[np.unique(rows.texts[indices], return_index=True)[1]]
    offsets = np.zeros((len(indices), len(part.dataset.classes)), np.float32)
    offsets[np.arange(len(indices)), rows.labels[indices]] = -extra_margins[sources[indices]]
    return Corrections(rows.take(indices), offsets) if len(indices) else None


def _sum_evidence(
    part: PartDataset, names: Rows, model: Model, mapping: BaseModel | None = None
) -> Array:
    """Return, for each of `names`, the sum of log(p / prior) over its parts under `model`."""
    rows, sources = part.expand_rows(names)
    probabilities = predict_probabilities(model, part.dataset, rows, 1)
    probabilities = mapping.map_probabilities(probabilities) if mapping else probabilities
    sums = np.zeros((len(names), len(part.dataset.classes)))
    np.add.at(sums, sources, np.nan_to_num(np.log(probabilities / part.dataset.prior + 1e-9)))
    return sums


def _map_given_model(
    surnames: Dataset, options: TrainingOptions, context: TrainingContext, base: BaseModel
) -> TrainedNetwork:
    """Map the given-name model to the new classes, where no row has a given name to train on."""
    vocabulary = base.model.vocabulary
    encoded = vocabulary.encode(surnames.raw)
    no_rows = surnames.train.take(slice(0))
    # The surnames only stand in for the texts that set the quantization scales.
    dataset = replace(surnames, encoded=encoded, vocabulary=vocabulary, validation=no_rows)
    return train_network(
        dataset,
        replace(options, overrides=_FROZEN, remember=False),
        replace(context, callback=None),
        base=base,
        inherited=inherit_counts(base, replace(dataset, train=no_rows)),
    )
