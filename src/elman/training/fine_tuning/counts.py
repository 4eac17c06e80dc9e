"""Map a base model's public count table to the classes of a fine-tuned model."""

import hashlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from elman.model.count_table import COUNT_VALUES, CountTable, compute_text_hashes
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.batching import split_batches
from elman.training.calibration import minimize_objective, normalize_weights
from elman.training.dataset import Dataset
from elman.training.fine_tuning.base import PSEUDO_COUNT, BaseModel
from elman.training.prediction import blend_counts
from elman.training.rows import Rows

_PRIOR_TRUST_LOGIT = 2.5
_MAX_TRUST = 0.95  # the network always has some weight
_CONFLICT_RANGE = 0.15, 0.35  # the fraction of a label's rows over which trust falls to 0
_RANDOM_REMOVAL_RATE = 0.1
_BATCH_CELLS = 2_000_000  # rows times classes


class _Entries(NamedTuple):
    """One per pair of text and label."""

    hashes: Array
    texts: Array  # the rank of the hash
    labels: Array
    probabilities: Array  # count / (the text's total count + concentration)

    def take(self, mask: Array) -> "_Entries":
        return _Entries(*(column[mask] for column in self))


class InheritedCounts:
    """The base's counts under the new classes and prior, weighted per class by a fitted trust."""

    def __init__(self, base_table: CountTable, base: BaseModel, dataset: Dataset) -> None:
        self._base_table, self._dataset = base_table, dataset
        # Unmapped base classes (-1) take the prior mass of the labels that have no base class.
        has_no_source = np.bincount(base.targets + 1, minlength=len(base.prior) + 1)[1:] == 0
        new_prior = np.append(base.prior, base.prior[has_no_source].sum())
        base_prior = np.bincount(base.targets % len(new_prior), base.model.prior, len(new_prior))
        ratios = new_prior[base.targets] / base_prior[base.targets]
        counts = COUNT_VALUES[base_table.counts] * ratios[base_table.labels()]
        labels, hashes = base.targets[base_table.labels()], base_table.hashes()
        texts = np.unique(hashes, return_inverse=True)[1]
        probabilities = counts / (np.bincount(texts, counts)[texts] + base_table.concentration)
        self._entries = _Entries(hashes, texts, labels, probabilities).take(labels >= 0)
        self._full_table = self._remaining_table = self._build_table(np.ones(len(base.prior)))
        max_trust = np.interp(self._measure_conflicts(), _CONFLICT_RANGE, (_MAX_TRUST, 0))
        self._max_trust = torch.from_numpy(max_trust).float()

    def compute_probabilities(self, rows: Rows) -> Float32Array:
        """Return the term of each row's probabilities that comes from the base's counts."""
        return self._look_up_rows(self._full_table, rows)

    def remove_overruling_counts(self, rows: Rows, predict_proba: Callable[[Rows], Array]) -> None:
        """Remove the counts of texts for which they could overrule a label that the network learnt.

        Comparing the result with the public base would then list those texts. So a random
        `_RANDOM_REMOVAL_RATE` of the other texts of the overruling labels are removed too.
        """
        rows, overruled = rows.select_majority_labels(), [np.empty(0, np.int64)]
        for batch in self._split_rows(rows):
            count_terms = _MAX_TRUST * self.compute_probabilities(batch)
            is_disputed = (count_terms.argmax(axis=1) != batch.labels) & count_terms.any(axis=1)
            batch, count_terms = batch.take(is_disputed), count_terms[is_disputed]
            network = predict_proba(batch)
            blended = count_terms + (1 - count_terms.sum(axis=1, keepdims=True)) * network
            is_learnt = network.argmax(axis=1) == batch.labels
            overruled.append(batch.texts[is_learnt & (blended.argmax(axis=1) != batch.labels)])
        user_hashes, entries = compute_text_hashes(self._dataset.encoded), self._entries
        overruled_hashes = self._base_table.truncate_hashes(user_hashes[np.concatenate(overruled)])
        is_removed = np.isin(entries.hashes, overruled_hashes)
        if not is_removed.any():
            return
        order = np.argsort(entries.probabilities, kind="stable")
        top_labels = np.zeros(entries.texts.max() + 1, np.int64)
        top_labels[entries.texts[order]] = entries.labels[order]  # the last assignment holds
        # Seeded by all the training texts: with `seed`, anyone could repeat the draw and undo it.
        digest = hashlib.sha256(user_hashes[rows.texts].tobytes()).digest()
        is_drawn = (
            np.random.default_rng(list(digest)).random(len(top_labels)) < _RANDOM_REMOVAL_RATE
        )
        is_eligible = np.isin(top_labels, top_labels[entries.texts[is_removed]])
        self._entries = entries.take(~(is_removed | (is_eligible & is_drawn)[entries.texts]))
        self._remaining_table = self._build_table(np.ones(len(self._dataset.classes)))

    def fit_table(self, probabilities: Array, rows: Rows) -> CountTable | None:
        """Fit each class's trust. `probabilities` are the network's for the held-out `rows`."""
        count_terms = torch.from_numpy(self._look_up_rows(self._remaining_table, rows))
        label_cells = np.arange(len(rows)), rows.labels
        network = torch.tensor(probabilities[label_cells])
        row_weights, sample_size = normalize_weights(rows)

        def compute_trust(offset: Tensor, class_offsets: Tensor) -> Tensor:
            logits = _PRIOR_TRUST_LOGIT + 1.5 * offset + class_offsets
            return self._max_trust * torch.sigmoid(logits)

        def compute_objective(*parameters: Tensor) -> Tensor:
            trusted = count_terms * compute_trust(*parameters)
            likelihoods = trusted[label_cells] + (1 - trusted.sum(dim=1)) * network
            penalty = torch.cat(parameters).square().sum() / (2 * sample_size)
            return -torch.log(likelihoods + 1e-30) @ row_weights + penalty

        parameters = minimize_objective(compute_objective, [1, len(self._dataset.classes)])
        return self._build_table(compute_trust(*parameters).numpy())

    def _build_table(self, trust: Array) -> CountTable | None:
        """Return a table that gives each label `trust` times its count probability."""
        hashes, texts, labels, probabilities = self._entries
        probabilities = probabilities * trust[labels]
        counts = probabilities / np.maximum(1 - np.bincount(texts, probabilities)[texts], 1e-6)
        is_kept = counts >= COUNT_VALUES[0]
        if not is_kept.any():
            return None
        return CountTable.from_counts(
            hashes[is_kept],
            labels[is_kept],
            counts[is_kept],
            classes=len(trust),
            concentration=1.0,
            public=True,
            like=self._base_table,
        )

    def _measure_conflicts(self) -> Array:
        """Return, per class, the excess fraction of another label's rows that its counts claim.

        It is high where the user splits a class or relabels texts.
        """
        prior = self._dataset.prior
        rows = self._dataset.sample_training_rows(len(prior))
        if not len(rows):
            return np.zeros(len(prior))
        count_terms, weights = (
            self.compute_probabilities(rows),
            rows.weights / np.median(rows.weights),
        )
        used = np.flatnonzero(count_terms.any(axis=0))
        weighted = count_terms[:, used] * weights[:, None]
        cooccurrences = np.zeros((len(prior), len(used)))
        np.add.at(cooccurrences, rows.labels, weighted)
        expected = (count_terms + (1 - count_terms.sum(axis=1, keepdims=True)) * prior).T @ weighted
        sizes = np.minimum(prior[:, None] * weights.sum(), cooccurrences.sum(axis=0)) + PSEUDO_COUNT
        excess = (cooccurrences - expected - np.sqrt(expected + 1)) / sizes
        excess[used, np.arange(len(used))] = 0
        return np.bincount(used, excess.max(axis=0, initial=0), len(prior))

    def _look_up_rows(self, table: CountTable | None, rows: Rows) -> Float32Array:
        zeros = np.zeros((len(rows), len(self._dataset.classes)), np.float32)
        return blend_counts(table, zeros, self._dataset, rows) if table else zeros

    def _split_rows(self, rows: Rows) -> Iterator[Rows]:
        return map(rows.take, split_batches(len(rows), _BATCH_CELLS // len(self._dataset.classes)))


def inherit_counts(base: BaseModel, dataset: Dataset) -> InheritedCounts | None:
    """Return None unless the base has a count table of public texts."""
    table = base.model.count_table
    return InheritedCounts(table, base, dataset) if table and table.public else None
