"""The rows of a list after scoring, reduced to distinct names, and sums over them."""

from typing import NamedTuple

import numpy as np

from elman.inference.cpu.engine import MAX_BATCH_SIZE
from elman.inference.scoring import Scorer
from elman.kernels.jit import kernel
from elman.kernels.packing import pad_columns, round_up_to_panel
from elman.preprocessing.status import OK
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.batching import split_batches
from elman.runtime.threads import run_in_threads

MIN_PROBABILITY = 1e-9  # keeps likelihood ratios above 0 in single precision
_BATCH_FLOATS = 4_000_000


class ScoredNames(NamedTuple):
    """One row per distinct text."""

    status: Array
    ratios: Float32Array  # probability / prior, padded with 0 to whole SIMD vectors
    top_classes: Array
    is_full_name: Array


class Records(NamedTuple):
    """Cells of several people. Record `i` has the people `members[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    members: Array  # indices into the group's names
    counts: Array  # how many rows each person of the record counts as


class VerifiedRows(NamedTuple):
    """The distinct (name, true label) pairs of a group."""

    members: Array  # indices into the group's names
    labels: Array
    counts: Array


class GroupSample(NamedTuple):
    """One group's distinct names, each of which is a cluster of rows."""

    name_rows: Array  # indices into `ScoredNames`
    counts: Array
    records: Records | None = None
    verified: VerifiedRows | None = None


def score_names(scorer: Scorer, texts: Utf8Array, name_format: str) -> tuple[ScoredNames, Array]:
    """Return the scores of `texts`, and a hash of each text's probabilities."""
    predictor, text_count = scorer.predictor, len(texts.starts)
    class_count = len(predictor.classes)
    column_count = round_up_to_panel(class_count)
    names = ScoredNames(
        np.empty(text_count, np.uint8),
        np.empty((text_count, column_count), np.float32),
        np.empty(text_count, np.int16),
        np.zeros(text_count, np.bool_),
    )
    hashes = np.empty(text_count, np.uint64)
    multipliers = np.random.default_rng(0).integers(2**64, size=class_count, dtype=np.uint64)
    inverse_prior = pad_columns(1 / np.maximum(predictor.prior[None], np.float32(MIN_PROBABILITY)))

    def score_batch(rows: slice) -> None:
        for block in predictor.predict_blocks(texts.take(rows), name_format):
            probabilities = block.probabilities
            names.status[rows][block.rows] = block.status
            names.top_classes[rows][block.rows] = probabilities[:, :class_count].argmax(axis=1)
            if block.is_full_name is not None:
                names.is_full_name[rows][block.rows] = block.is_full_name
            hashes[rows][block.rows] = probabilities[:, :class_count].view(np.uint32) @ multipliers
            np.maximum(probabilities, MIN_PROBABILITY, out=probabilities)
            probabilities *= inverse_prior
            names.ratios[rows][block.rows] = probabilities

    batch_size = min(_BATCH_FLOATS // column_count, MAX_BATCH_SIZE)
    run_in_threads(score_batch, list(split_batches(text_count, batch_size)), scorer.threads)
    return names, hashes


def merge_spellings(status: Array, hashes: Array) -> tuple[Array, Array]:
    """Return each text's name index (-1 if unscored), and one text of each name.

    Texts with identical probabilities are one name. Names are sorted by hash, so that results do
    not depend on the order of the rows.
    """
    scored = np.flatnonzero(status == OK)
    name_indices = np.full(len(status), -1, np.int64)
    distinct_hashes, name_indices[scored] = np.unique(hashes[scored], return_inverse=True)
    name_rows = np.empty(len(distinct_hashes), np.int64)
    name_rows[name_indices[scored]] = scored
    return name_indices, name_rows


class Moments(NamedTuple):
    """`Σ w`, and by column `Σ w x` and `Σ w x²`."""

    weight: float
    first: Array
    second: Array

    def sum_squared_deviations(self, center: Array) -> Array:
        """Return `Σ w (x - center)²`."""
        return np.asarray(self.second - 2 * center * self.first + center**2 * self.weight)


def compute_moments(values: Float32Array, weights: Array, rows: Array | None = None) -> Moments:
    """Sum `values[rows]`, by default every row, with one of `weights` each."""
    first, second = np.zeros((2, values.shape[1]))
    rows = np.arange(len(weights)) if rows is None else rows
    _add_moments(values, rows, weights, first, second)
    return Moments(float(weights.sum()), first, second)


def compute_record_covariance(
    values: Float32Array, center: Array, sample: GroupSample, rows: Array | None = None
) -> Array:
    """Return what the correlation within records adds to the variance of the mean of `values`.

    Name `i` of `sample` has the values `values[rows[i]]`, by default `values[i]`.
    """
    covariance, records = np.zeros(len(center)), sample.records
    if records is not None:
        members = records.members if rows is None else rows[records.members]
        _add_record_covariance(values, center, records._replace(members=members), covariance)
    return np.asarray(np.maximum(covariance, 0) / sample.counts.sum() ** 2)


@kernel
def _add_moments(
    values: Float32Array, rows: Array, weights: Array, first: Array, second: Array
) -> None:
    for index in range(len(rows)):
        row, weight = values[rows[index]], weights[index]
        for k in range(len(row)):
            term = weight * row[k]
            first[k] += term
            second[k] += term * row[k]


@kernel
def _add_record_covariance(
    values: Float32Array, center: Array, records: Records, covariance: Array
) -> None:
    """Add `count² d[i] d[j]` for each ordered pair of a record's people; `d = values - center`."""
    previous_sum = np.empty(len(center))
    for record in range(len(records.counts)):
        factor = 2 * records.counts[record] ** 2
        previous_sum.fill(0)
        for index in range(records.offsets[record], records.offsets[record + 1]):
            row = values[records.members[index]]
            for k in range(len(center)):
                deviation = row[k] - center[k]
                covariance[k] += factor * deviation * previous_sum[k]
                previous_sum[k] += deviation
