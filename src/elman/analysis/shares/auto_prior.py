"""Estimate the prior of `prior="auto"` from the list itself, per group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elman.analysis.shares.blas import run_with_serial_blas
from elman.analysis.shares.collector import Batch, NameCollector
from elman.analysis.shares.counter import GroupFactorizer
from elman.analysis.shares.mixture import fit_posteriors
from elman.analysis.shares.sample import MIN_PROBABILITY, compute_moments
from elman.inference.scoring import Scorer
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

# The fitted shares have the weight `_MAX_WEIGHT * n² / (n² + _HALF_WEIGHT_NAME_COUNT²)` for `n`
# distinct names. The model's prior has the rest, which bounds how far any class is lowered.
_MAX_WEIGHT = 0.9
_HALF_WEIGHT_NAME_COUNT = 75
_MAX_NAME_COUNT = 50_000  # that are scored per group, which bounds time and memory
_DISCOUNT = 2  # names subtracted from each class, so that no name raises its own prior
_EXPONENT = 0.8  # of the ratio to the model's prior, since EM exaggerates it on real lists


@dataclass(frozen=True, eq=False)
class GroupPriors:
    """`probabilities` is (groups + 1, classes). Its last row is the model's own prior."""

    classes: tuple[str, ...]
    probabilities: Array
    group_indices: dict[tuple[str, ...], int]  # by the exact key values
    warnings: list[str]

    def find_groups(self, keys: Sequence[Utf8Array]) -> Array:
        """Return each row's index in `probabilities`; the last one for values never added."""
        factorizer, default = GroupFactorizer(len(keys)), len(self.probabilities) - 1
        raw_groups = factorizer.factorize(keys, len(keys[0].starts))
        indices = [self.group_indices.get(values, default) for values in factorizer.get_values()]
        return np.asarray(np.array(indices, np.int64)[raw_groups])

    def get_prior(self, group: int = 0) -> dict[str, float]:
        """Return every class's share, as `prior=` accepts it."""
        return dict(zip(self.classes, self.probabilities[group].tolist(), strict=True))


class PriorEstimator:
    """Accumulates the batches of one list, and then estimates a prior for each group."""

    def __init__(
        self, scorer: Scorer, by_names: Sequence[str] = (), name_format: str = "auto"
    ) -> None:
        self._scorer = scorer
        self._collector = NameCollector(
            scorer, by_names, splits_cells=False, name_format=name_format
        )

    def add(
        self, texts: Utf8Array, keys: Sequence[Utf8Array] = (), counts: Array | None = None
    ) -> None:
        """Add a batch, with one array in `keys` per `by` column. `counts` defaults to 1 per row."""
        self._collector.add(Batch(texts, keys, None if counts is None else counts.astype(float)))

    def estimate(self) -> GroupPriors:
        self._collector.subsample_texts(_MAX_NAME_COUNT)
        names, groups, samples, _ = self._collector.score_list()
        predictor = self._scorer.predictor
        prior = np.maximum(predictor.prior, np.float32(MIN_PROBABILITY))
        probabilities = np.tile(prior.astype(np.float64), (len(samples) + 1, 1))

        def estimate_group(group: int) -> None:
            name_rows, counts = samples[group].name_rows, samples[group].counts
            if len(counts):
                posteriors = fit_posteriors(names.ratios.take(name_rows, axis=0), counts, prior)
                shares = compute_moments(posteriors, counts / counts.sum()).first
                probabilities[group] = _shrink_shares(shares, prior, len(counts))

        run_with_serial_blas(estimate_group, range(len(samples)), self._scorer.threads)
        raw_values = self._collector.group_factorizer.get_values()
        group_indices = dict(zip(raw_values, groups.raw_to_group.tolist(), strict=True))
        return GroupPriors(predictor.classes, probabilities, group_indices, groups.warnings)


def _shrink_shares(shares: Array, prior: Array, name_count: int) -> Array:
    """Shrink the `shares` fitted to `name_count` distinct names towards the model's `prior`."""
    weight = _MAX_WEIGHT / (1 + (_HALF_WEIGHT_NAME_COUNT / name_count) ** 2)
    discounted = weight * np.maximum(shares - _DISCOUNT / name_count, 0)
    shrunk = prior * (discounted / prior + 1 - discounted.sum()) ** _EXPONENT
    return np.asarray(shrunk / shrunk.sum())
