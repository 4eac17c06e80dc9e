"""Count, prune, quantize and score the table of all classes' language models."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from elman.inference.cpu.language_models import LanguageModelScorer
from elman.kernels.jit import kernel
from elman.kernels.packing import round_up_to_panel
from elman.model.network import LanguageModels
from elman.runtime.array_types import Array, Float32Array
from elman.training.dataset import Dataset
from elman.training.language_models.kneser_ney import ClassTerms, ClassTexts, compute_class_terms
from elman.training.rows import Rows
from elman.training.shared_ngrams import SharedNgrams

_MAX_TOKENS = 16_000_000  # beyond it, rows are sampled
# Averages the two directions, and makes the logits about as overconfident as a trained branch's.
LOGIT_SCALE = 0.8 / 2
_KEY_BYTES = 4
_COUNT_DISCOUNT = 0.5  # an n-gram of a class recurs less often than it was counted


class TermTable(NamedTuple):
    """Unquantized logits, one per pair of n-gram and class, sorted by key and then class."""

    keys: Array  # uint32
    labels: Array
    values: Float32Array
    counts: Float32Array  # occurrences in the class's texts
    unseen: Array  # (classes,)
    max_order: int


def sample_counted_rows(dataset: Dataset, rows: Rows) -> Rows:
    """Return `rows` without duplicates, or a random sample of about `_MAX_TOKENS` tokens."""
    rows = rows.merge_duplicates()
    fraction = _MAX_TOKENS / (dataset.get_lengths(rows) + 2).sum()
    return rows.take(np.random.default_rng(0).random(len(rows)) < fraction)


def count_terms(
    dataset: Dataset,
    rows: Rows,
    shared: SharedNgrams,
    max_order: int,
    map_function: Callable[[Any, Iterable[Any]], Iterator[Any]] = map,
) -> TermTable:
    """Count the language models of `rows`, keeping only the n-grams in `shared`."""
    sizes = np.bincount(rows.labels, minlength=len(dataset.classes))
    indices_by_class = np.split(np.argsort(rows.labels, kind="stable"), np.cumsum(sizes)[:-1])
    encoded = dataset.encoded

    def count_class(indices: Array) -> ClassTerms:
        texts, weights = rows.texts[indices], rows.weights[indices]
        lengths = encoded.lengths(texts) + 2
        offsets = encoded.starts[texts] - (np.cumsum(lengths) - lengths)
        positions = np.repeat(offsets, lengths) + np.arange(lengths.sum())
        weights = (weights / (weights.sum() or 1) * len(weights)).astype(np.float32)
        class_texts = ClassTexts(
            encoded.tokens[positions], np.repeat(weights, lengths), shared.max_lengths[positions]
        )
        return compute_class_terms(class_texts, max_order, len(dataset.vocabulary))

    terms = merge_class_terms(list(map_function(count_class, indices_by_class)), max_order)
    return terms._replace(values=terms.values * LOGIT_SCALE, unseen=terms.unseen * LOGIT_SCALE)


def merge_class_terms(classes: list[ClassTerms], max_order: int) -> TermTable:
    """Sort the terms of all `classes` by key, adding those with the same key and class."""
    keys, values, counts, unseen = zip(*classes, strict=True)
    class_indices = np.arange(len(classes), dtype=np.min_scalar_type(len(classes)))
    labels = np.repeat(class_indices, list(map(len, keys)))
    # Sorting key << 32 | index is several times as fast as a stable argsort.
    packed = np.concatenate(keys).astype(np.uint64) << 32 | np.arange(len(labels), dtype=np.uint64)
    packed.sort()
    order = packed.astype(np.uint32)
    table = TermTable(
        (packed >> 32).astype(np.uint32),
        labels[order],
        np.concatenate(values)[order],
        np.concatenate(counts)[order],
        np.array(unseen),
        max_order,
    )
    is_repeat = (table.keys[1:] == table.keys[:-1]) & (table.labels[1:] == table.labels[:-1])
    repeats = np.flatnonzero(is_repeat) + 1
    firsts = np.flatnonzero(np.append(True, ~is_repeat)[: len(labels)])
    np.add.at(table.values, firsts[repeats - np.arange(len(repeats)) - 1], table.values[repeats])
    return _select_terms(table, firsts)


def _select_terms(terms: TermTable, selection: Array) -> TermTable:
    keys, labels, values, counts = (column[selection] for column in terms[:4])
    return TermTable(keys, labels, values, counts, terms.unseen, terms.max_order)


def count_table_bytes(terms: TermTable) -> int:
    """Return an upper bound on the stored size of `terms`."""
    key_count, width = int(np.count_nonzero(np.diff(terms.keys))) + 1, terms.labels.itemsize
    return int(key_count * (_KEY_BYTES + width) + len(terms.keys) * (width + 1))


def prune_terms(terms: TermTable, max_bytes: int, value_exponent: float) -> TermTable:
    """Keep the terms with the largest `count * |value| ** value_exponent` per stored byte."""
    if count_table_bytes(terms) <= max_bytes:
        return terms
    gains = (terms.counts - _COUNT_DISCOUNT) * np.abs(terms.values) ** np.float32(value_exponent)
    is_kept, width = np.empty(len(gains), np.bool_), terms.labels.itemsize

    def mark_terms(log_price: float) -> int:
        return _mark_terms(terms.keys, gains, 2**log_price, _KEY_BYTES + width, width + 1, is_kept)

    low, high = -16.0, 48.0
    for _ in range(13):
        middle = (low + high) / 2
        low, high = (middle, high) if mark_terms(middle) > max_bytes else (low, middle)
    mark_terms(high)
    return _select_terms(terms, is_kept)


@kernel
def _mark_terms(
    keys: Array, gains: Array, price: float, key_bytes: int, entry_bytes: int, is_kept: Array
) -> int:
    """Mark the terms that maximise total gain - `price` * bytes, and return those bytes."""
    total_bytes, start, surplus = 0, 0, 0.0
    for index in range(len(keys)):
        surplus += max(gains[index] - price * entry_bytes, 0.0)
        if index + 1 == len(keys) or keys[index + 1] != keys[index]:
            is_key_kept = surplus > price * key_bytes
            total_bytes += key_bytes * is_key_kept
            for entry in range(start, index + 1):
                is_kept[entry] = is_key_kept & (gains[entry] > price * entry_bytes)
                total_bytes += entry_bytes * is_kept[entry]
            start, surplus = index + 1, 0.0
    return total_bytes


def quantize_terms(terms: TermTable) -> LanguageModels | None:
    """Round `terms` to int8 and drop the zeros. Return None if no term is left."""
    scale = float(np.abs(terms.values).max(initial=LOGIT_SCALE)) / 127
    values = np.rint(terms.values / np.float32(scale)).astype(np.int8)
    is_kept = values != 0
    keys = terms.keys[is_kept]
    if not len(keys):
        return None
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    return LanguageModels(
        keys[starts],
        np.diff(starts, append=len(keys)).astype(terms.labels.dtype),
        terms.labels[is_kept],
        values[is_kept],
        np.asarray(terms.unseen / scale, np.float32),
        scale,
        terms.max_order,
    )


def create_logit_function(models: LanguageModels, dataset: Dataset) -> Callable[[Array], Array]:
    """Return a function from text indices to their logits."""
    scorer, class_count = LanguageModelScorer(models), len(models.unseen)

    def compute_logits(texts: Array) -> Array:
        tokens, starts, _ = dataset.encoded.take(texts)
        sums = np.empty((len(texts), round_up_to_panel(class_count)), np.float32)
        scorer.fill(tokens, starts, sums)
        return sums[:, :class_count] * np.float32(models.scale)

    return compute_logits
