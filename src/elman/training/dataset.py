"""Validate, clean, split and encode labelled rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from elman.errors import ElmanError
from elman.model.count_table import compute_text_hashes
from elman.names.cleaning import clean_names
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.normalization import TokenizedTexts, normalize_texts
from elman.preprocessing.sample_weights import validate_weights
from elman.preprocessing.splits import TEST, TRAIN, VALIDATION, encode_splits
from elman.preprocessing.status import EMPTY, MULTIPLE_NAMES, NOT_A_NAME, OK, TOO_LONG
from elman.preprocessing.utf8 import Utf8Array, to_column, to_utf8
from elman.preprocessing.vocabulary import Vocabulary
from elman.runtime.array_types import Array, Float32Array
from elman.training.labels import clean_labels, flatten_labels, validate_classes
from elman.training.rows import HEAVY_WEIGHT_RATIO, Rows
from elman.training.shared_ngrams import find_shared_ngrams

_MAX_VALIDATION_TEXTS = 40_000
_MIN_RELATIVE_WEIGHT = 1e-15  # of the largest
_MAX_SAMPLE_CELLS = 4_000_000  # rows times classes
_MAX_BATCH_ROWS = 1024
_MAX_BATCH_CHARACTERS = 64_000  # were every text as long as the batch's longest
_MAX_LISTED_MERGES = 20


@dataclass(frozen=True)
class Dataset:
    raw: Utf8Array
    encoded: TokenizedTexts
    vocabulary: Vocabulary
    classes: tuple[str, ...]
    prior: Float32Array
    train: Rows
    validation: Rows  # in random order
    test: Rows  # a label that training lacks is -1
    notes: list[str]
    has_random_split: bool = False  # the validation rows were drawn, not given
    reads_names: bool = False

    def get_lengths(self, rows: Rows) -> Array:
        return self.encoded.lengths(rows.texts)

    def sort_longest_first(self, rows: Rows) -> Array:
        """Return the indices that sort `rows` by descending length, as packed batches need."""
        return np.argsort(-self.get_lengths(rows), kind="stable")

    def iterate_batches(self, rows: Rows) -> Iterator[Array]:
        """Yield the texts of `rows`, which are longest first, in batches of bounded memory."""
        lengths, start = self.get_lengths(rows), 0
        while start < len(rows):
            size = min(_MAX_BATCH_CHARACTERS // lengths[start], _MAX_BATCH_ROWS)
            yield rows.texts[start : start + size]
            start += size

    def sample_training_rows(self, class_count: int) -> Rows:
        """Return random training rows, few enough to hold `class_count` scores for each."""
        order = np.random.default_rng(0).permutation(len(self.train))
        return self.train.take(order[: _MAX_SAMPLE_CELLS // class_count])


def prepare_dataset(
    texts: Any,
    labels: Any,
    weights: Any,
    splits: Any,
    vocabulary: Vocabulary,
    *,
    validation_fraction: float,
    seed: int,
    drop_rare_characters: bool = False,
    reads_names: bool = False,
) -> Dataset:
    """Split and encode the rows. `vocabulary` is extended by the training texts.

    If no row is "val", `validation_fraction` of the texts are held out. An input row with a list
    of labels gives one row per label.
    """
    text_column = texts if isinstance(texts, Utf8Array) else to_utf8(to_column(texts))
    label_column, label_counts = flatten_labels(labels)
    row_count = len(text_column.starts)
    split_ids = np.full(row_count, TRAIN) if splits is None else encode_splits(splits)
    for name, size in (("labels", len(label_counts)), ("splits", len(split_ids))):
        if size != row_count:
            raise ElmanError(
                f"There are {row_count:,} texts but {size:,} {name}; give one per text."
            )
    cleaned, factorizer = clean_labels(label_column), TextFactorizer()
    text_indices, raw = factorizer.factorize(text_column), factorizer.texts()
    preprocess: Callable[[Utf8Array], TokenizedTexts] = partial(
        normalize_texts, fold=vocabulary.fold
    )
    if reads_names:
        preprocess = partial(clean_names, screen=True)
    normalized = preprocess(raw)
    rows = Rows(
        np.repeat(_find_first_equal_texts(normalized)[text_indices], label_counts),
        cleaned.codes,
        np.repeat(_rescale_weights(validate_weights(weights, row_count)), label_counts),
    )
    split_ids = np.repeat(split_ids, label_counts)

    merges = [f"Merged the labels {', '.join(map(repr, group))}." for group in cleaned.merged]
    notes = merges[:_MAX_LISTED_MERGES]
    if len(merges) > len(notes):
        notes.append(f"Merged the spellings of {len(merges) - len(notes):,} more labels.")
    if multilabel_count := np.count_nonzero(label_counts > 1):
        notes.append(f"Rows with several labels ({multilabel_count:,}) count once for each label.")
    is_usable = _find_usable_rows(rows, normalized.status[rows.texts], split_ids, notes)
    rows, split_ids = rows.take(is_usable), split_ids[is_usable]

    present = np.unique(rows.labels[split_ids == TRAIN])
    classes = tuple(cleaned.classes[code] for code in present)
    recoded = np.full(len(cleaned.classes), -1)
    recoded[present] = np.arange(len(present))
    rows = replace(rows, labels=recoded[rows.labels])
    validate_classes(classes, rows.labels[split_ids == TRAIN])
    if has_random_split := not (split_ids == VALIDATION).any():
        pool = np.flatnonzero(split_ids == TRAIN)
        candidates = rows.take(pool)
        if not vocabulary.fold:
            folded_indices = _find_first_equal_texts(normalize_texts(raw, fold=True))
            candidates = replace(candidates, texts=folded_indices[candidates.texts])
        split_ids[pool[_select_validation_rows(candidates, validation_fraction, seed)]] = VALIDATION

    def encode_training_split() -> tuple[Vocabulary, TokenizedTexts]:
        training_texts = rows.texts[split_ids == TRAIN]
        return encode_texts(normalized, training_texts, vocabulary, drop_rare=drop_rare_characters)

    extended, encoded = encode_training_split()
    is_unscored = (split_ids == VALIDATION) & (encoded.status[rows.texts] != OK)
    if is_unscored.any():
        notes.append(
            f"Of {np.sum(split_ids == VALIDATION):,} validation rows, {is_unscored.sum():,} had "
            "mostly unknown characters and were "
            f"{'trained on instead' if has_random_split else 'left out'}. "
            "New texts like them get no label."
        )
        if has_random_split:
            split_ids[is_unscored] = TRAIN
            extended, encoded = encode_training_split()
    is_scored = (rows.labels >= 0) & (encoded.status[rows.texts] == OK)
    train, validation = (
        rows.take(split_ids == TRAIN),
        rows.take((split_ids == VALIDATION) & is_scored),
    )
    totals = np.bincount(train.labels, train.weights)
    return Dataset(
        raw,
        encoded,
        extended,
        classes,
        np.asarray(np.maximum(totals / totals.sum(), 1e-12), np.float32),
        train,
        validation.take(np.random.default_rng(seed).permutation(len(validation))),
        rows.take(split_ids == TEST),
        notes,
        has_random_split,
        reads_names,
    )


def encode_texts(
    normalized: TokenizedTexts, training_texts: Array, base: Vocabulary, *, drop_rare: bool
) -> tuple[Vocabulary, TokenizedTexts]:
    """Extend `base` by the characters of `training_texts`; return it with all texts' token ids.

    :param drop_rare: omit the characters of only one training text, since they identify it. They
        stay if the text could not be scored without them, as with a one-character Han surname.
    """

    def encode_with(vocabulary: Vocabulary) -> TokenizedTexts:
        tokens = normalized.tokens[: normalized.starts[-1]].copy()
        copy = TokenizedTexts(tokens, normalized.starts, normalized.status.copy())
        return vocabulary.map_to_ids(copy)

    is_training = np.bincount(training_texts, minlength=len(normalized.status)) > 0
    extended = base.extend_with(normalized, is_training)
    encoded = encode_with(extended)
    if not drop_rare:
        return extended, encoded
    shared = find_shared_ngrams(encoded, training_texts, max_order=1)
    is_shared = np.bincount(encoded.tokens[shared.max_lengths > 0], minlength=len(extended)) > 0
    if is_shared[len(base) :].all():
        return extended, encoded
    kept = compress(extended.characters[len(base.characters) :], is_shared[len(base) :])
    reduced = Vocabulary(base.characters + "".join(kept), base.fold)
    extended = reduced.extend_with(normalized, is_training & (encode_with(reduced).status != OK))
    return extended, encode_with(extended)


def _find_usable_rows(rows: Rows, status: Array, split_ids: Array, notes: list[str]) -> Array:
    """Return a mask of the rows to keep, and append the reasons for the others to `notes`."""
    is_usable = np.ones(len(rows), bool)
    for reason, is_skipped in (
        ("a blank label", rows.labels < 0),
        ("no text", status == EMPTY),
        ("too long a text", status == TOO_LONG),
        ("a text that is not a person's name", status == NOT_A_NAME),
        ("several names", status == MULTIPLE_NAMES),
        ("a weight of 0", rows.weights == 0),
        ("no split", split_ids < 0),
    ):
        if count := int(np.count_nonzero(is_skipped & is_usable)):
            notes.append(f"Skipped {count:,} {'rows' if count > 1 else 'row'} with {reason}.")
        is_usable &= ~is_skipped
    return is_usable


def _rescale_weights(weights: Array) -> Array:
    """Scale the largest weight to about 1 by a power of two, so that no sum overflows."""
    scaled = np.ldexp(weights, 1 - np.frexp(weights.max(initial=0))[1])
    return np.where(weights > 0, np.maximum(scaled, _MIN_RELATIVE_WEIGHT), 0.0)


def _find_first_equal_texts(texts: TokenizedTexts) -> Array:
    """Return, for each text, the index of the first one with the same normal form."""
    # The status separates empty from overlong texts, which both have no tokens.
    keys = compute_text_hashes(texts) + texts.status
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first_indices[inverse])


def _select_validation_rows(rows: Rows, fraction: float, seed: int) -> Array:
    """Return a mask of the rows to hold out. All rows of a text are in one split.

    Every class keeps three training rows. Heavy texts are never held out: the model should learn
    them, and a few of them would dominate its calibration.
    """
    labels, (distinct_texts, texts) = rows.labels, np.unique(rows.texts, return_inverse=True)
    draws = np.random.default_rng(seed).random(len(distinct_texts))
    is_held_out = draws < min(fraction, _MAX_VALIDATION_TEXTS / len(distinct_texts))
    totals = np.bincount(texts, rows.weights)
    is_held_out &= totals <= HEAVY_WEIGHT_RATIO * np.median(totals)
    order = np.lexsort((-draws[texts], labels))
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    is_held_out[texts[order[ranks < 3]]] = False
    return np.asarray(is_held_out[texts])
