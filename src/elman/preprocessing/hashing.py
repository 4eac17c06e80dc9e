"""Hashing of character n-grams and whole texts. Training, inference and export all use this."""

import numpy as np

from elman.kernels.jit import inlined, kernel
from elman.runtime.array_types import Array

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
KEY_COUNT = 1 << 32  # an n-gram's key is its bucket among this many
_HALF = np.uint64(32)


@inlined
def extend_hash(state: np.uint64, token: int) -> np.uint64:
    """Return the hash of a sequence with one more token. The empty sequence hashes to 0."""
    return ((state ^ state >> _HALF) + np.uint64(token)) * HASH_MULTIPLIER


@inlined
def get_bucket(state: np.uint64, bucket_count: int) -> np.int64:
    return np.int64((state >> _HALF) * np.uint64(bucket_count) >> _HALF)


def extend_hashes(hashes: Array, tokens: Array) -> Array:
    """`extend_hash` for arrays, in NumPy."""
    return np.asarray(extend_hash.__wrapped__(hashes, tokens))  # type: ignore[attr-defined]


def compute_buckets(hashes: Array, bucket_count: int) -> Array:
    """`get_bucket` for an array, in NumPy."""
    return np.asarray(get_bucket.__wrapped__(hashes, bucket_count))  # type: ignore[attr-defined]


@inlined
def hash_tokens(tokens: Array, start: int, stop: int) -> np.uint64:
    state = np.uint64(0)
    for position in range(start, stop):
        state = extend_hash(state, tokens[position])
    return state


@inlined
def fill_step_ngrams(
    tokens: Array,
    position: int,
    boundary: int,
    direction: int,
    vocabulary_size: int,
    bucket_count: int,
    out: Array,
    row: int,
) -> None:
    """Fill `out[row]` with the input rows of the step that reads `tokens[position]`.

    They are the character's own row, then one for each longer n-gram that ends with it in
    reading `direction` (1 or -1). The boundary token at `boundary` repeats as needed.
    """
    out[row, 0] = tokens[position]
    state = extend_hash(np.uint64(0), tokens[position])
    for order in range(1, out.shape[1]):
        position -= direction * (position != boundary)
        state = extend_hash(state, tokens[position])
        out[row, order] = vocabulary_size + get_bucket(state, bucket_count)


@inlined
def append_text_ngrams(
    tokens: Array, start: int, stop: int, max_order: int, bucket_count: int, out: Array, count: int
) -> int:
    """Append the rows of all n-grams in `tokens[start:stop]` to `out[:count]`; return the count.

    The boundary tokens are part of n-grams, but are not n-grams by themselves.
    """
    for first in range(start, stop - 1):
        state = extend_hash(np.uint64(0), tokens[first])
        if first > start:
            out[count] = get_bucket(state, bucket_count)
            count += 1
        for position in range(first + 1, min(first + max_order, stop)):
            state = extend_hash(state, tokens[position])
            out[count] = get_bucket(state, bucket_count)
            count += 1
    return count


@kernel
def gather_text_ngrams(
    tokens: Array,
    starts: Array,
    rows: Array,
    max_order: int,
    bucket_count: int,
    out: Array,
    ends: Array,
) -> None:
    """The n-grams of text `rows[i]` go to `out[ends[i]:ends[i + 1]]`."""
    ends[0] = 0
    for i in range(len(rows)):
        start, stop = starts[rows[i]], starts[rows[i] + 1]
        ends[i + 1] = append_text_ngrams(tokens, start, stop, max_order, bucket_count, out, ends[i])


@kernel
def gather_step_ngrams(
    tokens: Array,
    starts: Array,
    rows: Array,
    offsets: Array,
    direction: int,
    vocabulary_size: int,
    bucket_count: int,
    out: Array,
) -> None:
    """Step `t` of text `rows[i]` goes to `out[offsets[t] + i]`. Rows are longest first."""
    for i in range(len(rows)):
        start, last = starts[rows[i]], starts[rows[i] + 1] - 1
        boundary = start if direction > 0 else last
        for t in range(last - start - 1):
            position = boundary + direction * (t + 1)
            fill_step_ngrams(
                tokens,
                position,
                boundary,
                direction,
                vocabulary_size,
                bucket_count,
                out,
                offsets[t] + i,
            )


@kernel
def gather_ngram_keys(tokens: Array, firsts: Array, length: int, out: Array) -> None:
    """The key of the n-gram of `length` tokens at each of `firsts`."""
    for i in range(len(out)):
        out[i] = get_bucket(hash_tokens(tokens, firsts[i], firsts[i] + length), KEY_COUNT)


@kernel
def hash_texts(tokens: Array, starts: Array, out: Array) -> None:
    """A 64-bit hash of each whole text."""
    for row in range(len(out)):
        out[row] = hash_tokens(tokens, starts[row], starts[row + 1])
