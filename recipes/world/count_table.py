"""Calibrate a network on held-out people, and store the counts that correct it for known names."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array

import elman
from elman.model.count_table import CountTable, compute_text_hashes
from elman.preprocessing.utf8 import to_utf8
from elman.training.calibration import calibrate
from elman.training.rows import Rows
from recipes.world.count_model import CountModel, Evidence
from recipes.world.network import OutOfFoldClassifiers

MIN_NATIVE_TOTAL = 4  # the minimum total count of a known name in a non-Latin script
_BATCH_SIZE = 512


class NameIndex:
    """The corpus's names that are distinct after `classifier`'s normalisation, with counts."""

    def __init__(self, classifier: elman.Classifier, rows: pd.DataFrame, prior: pd.Series) -> None:
        self._vocabulary = classifier.model.vocabulary
        indices, hashes = pd.factorize(self._hash_names(rows.name))
        first_rows = rows[~pd.Index(indices).duplicated()]
        self.hashes, self.names = pd.Index(hashes), first_rows.name
        self.is_latin = (first_rows.script == "Latin").to_numpy()
        cells = indices, prior.index.get_indexer(rows.origin)
        self.person_counts, self.mass = (
            csr_array((rows[column].to_numpy(np.float32), cells))
            for column in ("person_count", "mass")
        )
        origin_sizes = rows[rows.script == "Latin"].groupby("origin").person_count.sum()
        cooccurrence = ((self.mass / self.mass.sum(axis=1)[:, None]).T @ self.mass).toarray()
        np.fill_diagonal(cooccurrence, 1e-12)
        cooccurrence /= cooccurrence.sum(axis=1, keepdims=True)
        self._origin_statistics = [
            torch.tensor(np.float32(part)) for part in (prior, origin_sizes, cooccurrence)
        ]

    def find_names(self, names: pd.Series | pd.Index) -> np.ndarray:
        """Return each name's index, or -1 if the corpus lacks it."""
        return self.hashes.get_indexer(self._hash_names(names))

    def get_evidence(self, indices: np.ndarray | slice, probabilities: np.ndarray) -> Evidence:
        """Return the counts of the names at `indices`, with their out-of-fold `probabilities`."""
        parts = self.person_counts[indices].toarray(), self.mass[indices].toarray(), probabilities
        return Evidence(*map(torch.from_numpy, parts), *self._origin_statistics)

    def _hash_names(self, names: pd.Series | pd.Index) -> np.ndarray:
        return compute_text_hashes(self._vocabulary.encode(to_utf8(names.tolist())))


def attach_count_table(
    classifier: elman.Classifier,
    out_of_fold: OutOfFoldClassifiers,
    rows: pd.DataFrame,
    prior: pd.Series,
    people: pd.DataFrame,
    *,
    max_entries: int,
    migrant_mass: pd.Series,
) -> elman.Classifier:
    """Return `classifier`, calibrated and with a count table of the names in `rows`.

    :param people: held-out `name`, `origin` and `weight`.
    :param migrant_mass: by name, probability mass to distribute over the origins by `prior`.
    """
    index, prior_values = NameIndex(classifier, rows, prior), prior.to_numpy(np.float32)
    labels, indices = prior.index.get_indexer(people.origin), index.find_names(people.name)
    uncalibrated = classifier.predict_proba(people.name)
    is_unknown = (indices < 0) & ~np.isnan(uncalibrated[:, 0])
    unknown_rows = Rows(labels, labels, people.weight.to_numpy()).take(is_unknown)
    calibration = calibrate(
        uncalibrated[is_unknown], unknown_rows, prior_values, with_transition=True
    )
    model = replace(classifier.model, calibration=calibration, prior=prior_values)

    probabilities = out_of_fold.predict_proba(people.name)
    is_known = (indices >= 0) & index.is_latin[indices] & ~np.isnan(probabilities[:, 0])
    evidence = index.get_evidence(indices[is_known], probabilities[is_known])
    count_model = CountModel(evidence, labels[is_known], people.weight[is_known])
    targets = _compute_targets(index, count_model, classifier, out_of_fold, prior_values)

    mass, migrant_indices = index.mass.sum(axis=1), index.find_names(migrant_mass.index)
    is_listed = migrant_indices >= 0
    added = np.bincount(migrant_indices[is_listed], migrant_mass[is_listed], len(mass))
    targets += np.float32(added / (added + mass))[:, None] * (prior_values - targets)

    predictions = elman.Classifier(model).predict_proba(index.names)
    predictions[np.isnan(predictions[:, 0])] = prior_values
    indices, labels, counts = fit_counts(targets, predictions, mass, max_entries)
    table = CountTable.from_counts(
        index.hashes.to_numpy()[indices],
        labels,
        counts,
        classes=len(prior),
        concentration=1.0,
        public=True,
    )
    return elman.Classifier(replace(model, count_table=table))


def _compute_targets(
    index: NameIndex,
    count_model: CountModel,
    classifier: elman.Classifier,
    out_of_fold: OutOfFoldClassifiers,
    prior: np.ndarray,
) -> np.ndarray:
    """Return the (names, origins) probabilities that the finished model should reproduce."""
    targets = out_of_fold.predict_proba(index.names)
    # Other scripts have few held-out people and little label noise, so they use smoothed counts.
    is_modelled = index.is_latin & ~np.isnan(targets[:, 0])
    targets[~is_modelled] = classifier.predict_proba(index.names[~is_modelled])
    targets[np.isnan(targets[:, 0])] = prior
    for start in range(0, len(targets), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        evidence = index.get_evidence(batch, targets[batch])
        logits = evidence.smooth_counts(min_total=MIN_NATIVE_TOTAL).log()
        if is_modelled[batch].any():
            logits = count_model(evidence).where(torch.from_numpy(is_modelled[batch, None]), logits)
        targets[batch] = logits.softmax(dim=1)
    return targets


def fit_counts(
    targets: np.ndarray, predictions: np.ndarray, weights: np.ndarray, max_entries: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return sparse counts such that (counts + predictions) / (total + 1) approximates `targets`.

    The result is the rows, columns and values of at most `max_entries` cells. Those cells match
    `targets` exactly, and the rest of each row is rescaled. Cells are ranked by the log loss that
    they save, times their row's entry of `weights`.
    """
    scales = np.ones((len(targets), 1), np.float32)
    for _ in range(4):
        ratios = np.maximum(targets / (scales * predictions), 1)
        gains = targets * (np.log(ratios) - 1 + 1 / ratios) * weights[:, None]
        selected = gains > np.partition(gains.ravel(), -max_entries - 1)[-max_entries - 1]
        target_rest, predicted_rest = (
            (part * ~selected).sum(axis=1, keepdims=True) for part in (targets, predictions)
        )
        scales = np.clip(target_rest / np.maximum(predicted_rest, 1e-30), 1e-5, 1)
    counts = targets / scales - predictions
    rows, columns = np.nonzero(selected & (counts > 0))
    return rows, columns, counts[rows, columns]
