"""A read-only map from the hash of a word to a small integer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel, subroutine
from elman.preprocessing.hashing import hash_tokens
from elman.preprocessing.normalization import TokenizedTexts, normalize_texts
from elman.preprocessing.utf8 import to_utf8
from elman.runtime.array_types import Array

_VALUE_MASK = np.uint64(0xFFFF)


class WordTable(NamedTuple):
    entries: Array  # uint64, ascending: `hash & key_mask | value`, then a sentinel
    directory: Array  # uint32: the first entry for each value of `hash >> shift`
    shift: np.uint64
    key_mask: np.uint64


def build_word_table(hashes: Array, values: Array, *, key_bits: int) -> WordTable:
    """Index 16-bit `values` by the highest `key_bits` (at most 48) of their distinct `hashes`."""
    key_mask = np.uint64((1 << 64) - (1 << 64 - key_bits))
    entries = np.sort(hashes & key_mask | values.astype(np.uint64), kind="stable")
    directory_bits = max(len(entries).bit_length() - 1, 12)
    shift = np.uint64(64 - directory_bits)
    sizes = np.bincount((entries >> shift).astype(np.intp), minlength=1 << directory_bits)
    directory = (np.cumsum(sizes) - sizes).astype(np.uint32)
    return WordTable(np.append(entries, ~_VALUE_MASK), directory, shift, key_mask)


def hash_words(words: Sequence[str]) -> Array:
    """Return the hash of each folded word or phrase, as `look_up_word` expects it."""
    hashes = np.empty(len(words), np.uint64)
    hash_folded_words(normalize_texts(to_utf8(list(words)), fold=True), hashes)
    return hashes


@allocation_free_kernel
def hash_folded_words(words: TokenizedTexts, hashes: Array) -> None:
    for index in range(len(hashes)):
        start, stop = words.starts[index] + 1, words.starts[index + 1] - 1
        hashes[index] = hash_tokens(words.tokens, start, stop)


@subroutine
def look_up_word(table: WordTable, word_hash: np.uint64) -> int:
    """Return the value of the word with `word_hash`, or 0."""
    entries, directory, shift, key_mask = table
    key, index = word_hash & key_mask, np.uint64(directory[word_hash >> shift])
    while entries[index] < key:
        index += np.uint64(1)
    difference = entries[index] - key
    return int(np.int64(difference)) if difference <= _VALUE_MASK else 0
