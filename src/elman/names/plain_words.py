"""Find the texts that are one unremarkable word, so that they can skip the parser."""

import numpy as np

from elman.kernels.jit import allocation_free_kernel, drop_field_names
from elman.limits import MAX_TEXT_CHARACTERS
from elman.names import characters
from elman.names.characters import CHARACTER_CLASSES, classify_block, is_mojibake
from elman.names.flags import NOT_A_NAME_ALONE
from elman.names.lexicon import load_lexicon
from elman.names.word_table import WordTable, look_up_word
from elman.preprocessing.hashing import hash_tokens
from elman.preprocessing.normalization import TokenizedTexts, decode_code_point
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

_FIRST_IDEOGRAPH = 0x3400  # later code points are rarely plain, and span many blocks


def find_plain_words(texts: Utf8Array) -> Array:
    """Return a mask of the texts that the tokenizer would return whole, as one unflagged word.

    The test is conservative: a text that fails it takes the slower path to the same result.
    """
    mask = np.empty(len(texts.starts), np.bool_)
    while (block := _find_plain_words(drop_field_names(texts), CHARACTER_CLASSES, mask)) >= 0:
        classify_block(block)
    return mask


def find_listed_words(words: TokenizedTexts) -> Array:
    """Return a mask of the folded `words` that screening may reject."""
    mask = np.empty(len(words.status), np.bool_)
    _find_listed_words(words.tokens, words.starts, drop_field_names(load_lexicon()), mask)
    return mask


@allocation_free_kernel
def _find_plain_words(texts: Utf8Array, classes: Array, mask: Array) -> int:
    """Return a block of code points that must be classified first, or -1."""
    data, starts, stops = texts
    for row in range(len(mask)):
        position, stop = starts[row], stops[row]
        is_plain = stop - position <= MAX_TEXT_CHARACTERS
        previous = run_length = longest_run = repeat_count = 0
        while is_plain and position < stop:
            code_point = int(np.int64(data[np.uint64(position)]))
            position += 1
            if code_point >= 0x80:
                code_point, position = decode_code_point(data, position - 1, stop)
                is_plain = code_point < _FIRST_IDEOGRAPH and not is_mojibake(previous, code_point)
            kind = classes[np.uint64(code_point)]
            if kind == characters.UNCLASSIFIED and is_plain:
                return code_point // characters.BLOCK_SIZE
            is_letter = kind <= characters.UNCASED
            is_inner = run_length > 0 and (kind == characters.JOINER or kind == characters.MARK)
            run_length = (run_length + is_letter) * (kind != characters.JOINER)
            longest_run = max(longest_run, run_length)
            repeat_count = (repeat_count + 1) * (code_point | 0x20 == previous | 0x20)
            is_plain &= (is_letter or is_inner) and repeat_count < 2
            previous = code_point
        mask[row] = is_plain and run_length > 0 and longest_run > 1
    return -1


@allocation_free_kernel
def _find_listed_words(tokens: Array, starts: Array, lexicon: WordTable, mask: Array) -> None:
    for row in range(len(mask)):
        word_hash = hash_tokens(tokens, starts[row] + 1, starts[row + 1] - 1)
        mask[row] = look_up_word(lexicon, word_hash) & NOT_A_NAME_ALONE != 0
