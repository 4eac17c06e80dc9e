"""Reduce each text to the words of its name, for a network that reads the name as one text."""

import numpy as np

from elman.kernels.jit import allocation_free_kernel
from elman.names import flags
from elman.names.roles import EMPTY_ROLE_TABLE
from elman.names.screening import screen_words
from elman.names.tokenizer import WordSpans
from elman.names.words import Words, read_words
from elman.preprocessing.normalization import TokenizedTexts
from elman.preprocessing.status import OK
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

_SPACE = 0x20


def clean_names(texts: Utf8Array, *, screen: bool) -> TokenizedTexts:
    """Return the folded code points of `texts`, without titles, suffixes or stray punctuation.

    :param screen: give `NOT_A_NAME` or `MULTIPLE_NAMES` to a text that is not one person's name.
        Without it, such a text keeps all its words.
    """
    words, is_kept = find_kept_words(texts, screen=screen)
    status = words.spans.status
    tokens = np.empty(int(words.folded.starts[-1]) + 2 * len(status), np.int32)
    joined = TokenizedTexts(tokens, np.empty(len(status) + 1, np.int64), status)
    _join_words(words.spans, words.folded, is_kept, joined)
    return joined


def find_kept_words(texts: Utf8Array, *, screen: bool) -> tuple[Words, Array]:
    """Return the words of `texts`, and a mask of those that `clean_names` keeps."""
    words = read_words(texts, EMPTY_ROLE_TABLE)
    spans, unscreened_status = words.spans, words.spans.status.copy()
    screen_words(spans, words.frequencies)
    is_kept = spans.flags & flags.DROPPED == 0
    if not screen:
        is_kept |= np.repeat(spans.status != unscreened_status, np.diff(spans.offsets))
        spans.status[:] = unscreened_status
    return words, is_kept


@allocation_free_kernel
def _join_words(
    spans: WordSpans, folded: TokenizedTexts, is_kept: Array, joined: TokenizedTexts
) -> None:
    tokens, end = joined.tokens, 0
    for row in range(len(joined.status)):
        joined.starts[row], tokens[end] = end, 0
        end += 1
        for word in range(spans.offsets[row], spans.offsets[row + 1]):
            if joined.status[row] == OK and is_kept[word]:
                tokens[end] = _SPACE
                end += end > joined.starts[row] + 1 and not spans.flags[word] & flags.ATTACHED
                for position in range(folded.starts[word] + 1, folded.starts[word + 1] - 1):
                    tokens[np.uint64(end)] = folded.tokens[np.uint64(position)]
                    end += 1
        tokens[end] = 0
        end += 1
    joined.starts[len(joined.status)] = end
