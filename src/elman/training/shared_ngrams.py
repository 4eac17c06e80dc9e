"""Find the n-grams that several training texts share. Only those update the embedding tables.

A row that an n-gram of one text had updated would show that the text was in the training data.
"""

from dataclasses import dataclass

import numpy as np

from elman.kernels.jit import kernel
from elman.limits import MAX_TEXT_CHARACTERS
from elman.preprocessing.hashing import KEY_COUNT, get_bucket, hash_tokens
from elman.preprocessing.normalization import TokenizedTexts
from elman.preprocessing.vocabulary import END
from elman.runtime.array_types import Array

_POSITION_BITS = 31
_MAX_TEXT_TOKENS = 8 * MAX_TEXT_CHARACTERS  # an upper bound, after decomposition


@dataclass(frozen=True)
class SharedNgrams:
    """Every prefix of a shared n-gram is shared, so one length per token describes them all."""

    max_lengths: Array  # uint8, per token: the length of the longest shared n-gram starting there
    counts: Array  # counts[n] is the number of distinct shared n-grams of n tokens


def find_shared_ngrams(
    texts: TokenizedTexts,
    training_indices: Array,
    *,
    max_order: int,
    min_text_count: int = 2,
    min_count: int = 1,
) -> SharedNgrams:
    """Find the n-grams that occur in `min_text_count` texts, and `min_count` times in all.

    Only the texts at `training_indices` count, and each counts once.
    """
    indices = np.flatnonzero(np.bincount(training_indices, minlength=len(texts.status)))
    max_lengths, counts = np.zeros(len(texts.tokens), np.uint8), np.zeros(max_order + 1, np.int64)
    buffer = np.empty(texts.starts[-1], np.int64)
    for order in range(1, max_order + 1):
        occurrences = buffer[: _list_occurrences(texts, indices, order, max_lengths, buffer)]
        occurrences.sort()
        counts[order] = _mark_shared(
            texts.tokens, occurrences, order, min_text_count, min_count, max_lengths
        )
    return SharedNgrams(max_lengths, counts)


@kernel
def _list_occurrences(
    texts: TokenizedTexts, indices: Array, order: int, max_lengths: Array, out: Array
) -> int:
    """Write key << 31 | position for each n-gram whose prefix and suffix are shared."""
    count = 0
    for index in indices:
        for position in range(texts.starts[index], texts.starts[index + 1] - order + 1):
            if order == 1 or min(max_lengths[position], max_lengths[position + 1]) >= order - 1:
                key = get_bucket(hash_tokens(texts.tokens, position, position + order), KEY_COUNT)
                out[count] = key << _POSITION_BITS | position
                count += 1
    return count


@kernel
def _mark_shared(
    tokens: Array,
    occurrences: Array,
    order: int,
    min_text_count: int,
    min_count: int,
    max_lengths: Array,
) -> int:
    """Set `max_lengths` for the sorted `occurrences` of shared n-grams; return their number."""
    shared_count, start, mask = 0, 0, (1 << _POSITION_BITS) - 1
    for stop in range(1, len(occurrences) + 1):
        if stop < len(occurrences) and (occurrences[stop] ^ occurrences[start]) <= mask:
            continue
        text_count, index = 1, start + 1
        while index < stop and text_count < min_text_count:
            position, following = occurrences[index - 1] & mask, occurrences[index] & mask
            is_other_text = following - position > _MAX_TEXT_TOKENS
            while position < following and not is_other_text:
                is_other_text = tokens[position] == END
                position += 1
            text_count, index = text_count + is_other_text, index + 1
        if text_count >= min_text_count and stop - start >= min_count:
            shared_count += 1
            for index in range(start, stop):
                max_lengths[occurrences[index] & mask] = order
        start = stop
    return shared_count


@kernel
def mask_text_ngrams(
    max_lengths: Array, starts: Array, rows: Array, max_order: int, weights: Array
) -> None:
    """Zero the `weights` of unshared n-grams, laid out as by `gather_text_ngrams`."""
    index = 0
    for row in rows:
        start, stop = starts[row], starts[row + 1]
        for first in range(start, stop - 1):
            for order in range(1 if first > start else 2, min(max_order, stop - first) + 1):
                weights[index] *= order <= max_lengths[first]
                index += 1


@kernel
def mask_step_ngrams(
    max_lengths: Array, starts: Array, rows: Array, offsets: Array, direction: int, weights: Array
) -> None:
    """Zero the `weights` of unshared n-grams, laid out as by `gather_step_ngrams`.

    Column 0 is the character's own row, which the vocabulary lists anyway.
    """
    for index in range(len(rows)):
        start, last = starts[rows[index]], starts[rows[index] + 1] - 1
        for step in range(last - start - 1):
            for column in range(1, weights.shape[1]):
                order = min(column, step + 1) + 1  # a repeated boundary token counts once
                first = start + step + 2 - order if direction > 0 else last - step - 1
                weights[offsets[step] + index, column] *= order <= max_lengths[first]
