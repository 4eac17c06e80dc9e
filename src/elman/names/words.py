"""The words of a batch of names, folded and looked up in the word lists and the role table."""

from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel
from elman.names import flags
from elman.names.lexicon import load_lexicon, read_word_list
from elman.names.tokenizer import WordSpans, tokenize_texts
from elman.names.word_table import WordTable, look_up_word
from elman.preprocessing.hashing import extend_hash, hash_tokens
from elman.preprocessing.normalization import TokenizedTexts, normalize_texts
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

_SUFFIX_LENGTH = 4  # of the entries of `patronymic_suffixes.txt`
_MIN_PATRONYMIC_LENGTH = 5


class Words(NamedTuple):
    texts: Utf8Array  # after repair; `spans` refers to its bytes
    spans: WordSpans
    folded: TokenizedTexts  # one row of code points per word
    frequencies: Array  # int64 per word: its value in the role table; 0 in a text of one word


def read_words(texts: Utf8Array, roles: WordTable) -> Words:
    """Tokenize `texts`, and add the flags of the word lists to each word."""
    texts, spans = tokenize_texts(texts)
    folded = normalize_texts(Utf8Array(texts.data, spans.starts, spans.stops), fold=True)
    words = Words(texts, spans, folded, np.zeros(len(spans.starts), np.int64))
    if _look_up_words(spans, folded, load_lexicon(), roles, words.frequencies):
        markers = {marker.encode() for marker in read_word_list("markers")}
        for word in np.flatnonzero(spans.flags & flags.MARKER).tolist():
            if texts.data[spans.starts[word] : spans.stops[word]].tobytes() not in markers:
                spans.flags[word] &= ~flags.MARKER
    return words


@allocation_free_kernel
def _look_up_words(
    spans: WordSpans,
    folded: TokenizedTexts,
    lexicon: WordTable,
    roles: WordTable,
    frequencies: Array,
) -> bool:
    """Return whether any word matches a marker when case is ignored."""
    tokens, word_flags, all_flags = folded.tokens, spans.flags, 0
    for row in range(len(spans.status)):
        first, end = spans.offsets[row], spans.offsets[row + 1]
        for word in range(first, end):
            start, stop = folded.starts[word] + 1, folded.starts[word + 1] - 1
            word_hash = hash_tokens(tokens, start, stop)
            listed = look_up_word(lexicon, word_hash) & ~flags.PATRONYMIC_SUFFIX
            if end - first > 1:
                frequencies[word] = np.int64(word_hash)
            if end - first > 2 and stop - start >= _MIN_PATRONYMIC_LENGTH:
                suffix_hash = hash_tokens(tokens, stop - _SUFFIX_LENGTH, stop)
                listed |= look_up_word(lexicon, suffix_hash) & flags.PATRONYMIC_SUFFIX
            if word == end - 1 > first and word_flags[word] & flags.IDEOGRAPH:
                # Han and Hangul entries are the last two syllables of a text.
                pair_hash = hash_tokens(tokens, folded.starts[word - 1] + 1, start - 2)
                for position in range(start, stop):
                    pair_hash = extend_hash(pair_hash, tokens[position])
                pair_flags = look_up_word(lexicon, pair_hash)
                listed |= pair_flags & flags.ORGANISATION * (end - first > 3)
                listed |= pair_flags & flags.PLACEHOLDER
                word_flags[word - 1] |= pair_flags & flags.PLACEHOLDER
            word_flags[word] |= listed
            all_flags |= listed
    # In a loop of its own, so that the cache misses of different words overlap.
    for word in range(len(frequencies)):
        if frequencies[word]:
            frequencies[word] = look_up_word(roles, np.uint64(frequencies[word]))
    return all_flags & flags.MARKER != 0
