"""The distinct parts of a batch's parses, as texts for the surname and given-name networks."""

from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel
from elman.names import flags
from elman.names.parser import MAX_PARSES, SPACE, Parses, find_part_stop, hash_part
from elman.names.words import Words
from elman.preprocessing.hashing import get_bucket
from elman.preprocessing.normalization import TokenizedTexts
from elman.preprocessing.status import OK
from elman.runtime.array_types import Array


class Parts(NamedTuple):
    """Parse `i` has the parts `indices[offsets[i]:offsets[i + 1]]`, which are rows of `texts`."""

    offsets: Array  # int64
    indices: Array  # int64
    stops: Array  # int64: where each of `indices` ends in `Parses.units`
    texts: TokenizedTexts  # folded code points


def collect_parts(words: Words, parses: Parses, *, is_surname: bool) -> Parts:
    """Divide the surname, or the given names, of each parse into parts, and deduplicate those."""
    parse_count = int(parses.offsets[-1])
    ranges = parses.ranges[:parse_count, :2] if is_surname else parses.ranges[:parse_count, 2:]
    capacity = int((ranges[:, 1] - ranges[:, 0]).sum())
    tokens = np.empty(MAX_PARSES * int(words.folded.starts[-1]), np.int32)
    texts = TokenizedTexts(
        tokens, np.zeros(capacity + 1, np.int64), np.full(capacity, OK, np.uint8)
    )
    parts = Parts(
        np.empty(parse_count + 1, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        texts,
    )
    slots = np.zeros((2 * capacity + 1, 2), np.int64)
    part_count = _collect_parts(words, parses, is_surname, slots, parts)
    texts = TokenizedTexts(tokens, texts.starts[: part_count + 1], texts.status[:part_count])
    return parts._replace(texts=texts)


@allocation_free_kernel
def _collect_parts(
    words: Words, parses: Parses, is_surname: bool, slots: Array, parts: Parts
) -> int:
    """Return the number of distinct parts. A slot holds a 64-bit hash and its part's index + 1."""
    word_flags, units, folded, texts = words.spans.flags, parses.units, words.folded, parts.texts
    term_count = part_count = token_count = 0
    for parse in range(len(parts.offsets) - 1):
        parts.offsets[parse] = term_count
        column = 0 if is_surname else 2
        start, range_stop = parses.ranges[parse, column], parses.ranges[parse, column + 1]
        while start < range_stop:
            stop = find_part_stop(word_flags, units, start, range_stop, is_surname)
            part_hash = hash_part(words, units, start, stop)
            slot = int(get_bucket(part_hash, len(slots)))
            while slots[slot, 1] and slots[slot, 0] != np.int64(part_hash):
                slot = slot + 1 if slot + 1 < len(slots) else 0
            if not slots[slot, 1]:
                part_count += 1
                slots[slot, 0], slots[slot, 1] = np.int64(part_hash), part_count
                for unit in range(start, stop):
                    word = units[unit]
                    texts.tokens[token_count] = SPACE * (unit > start)
                    token_count += unit == start or not word_flags[word] & flags.ATTACHED
                    for position in range(folded.starts[word] + 1, folded.starts[word + 1] - 1):
                        texts.tokens[np.uint64(token_count)] = folded.tokens[np.uint64(position)]
                        token_count += 1
                texts.tokens[token_count] = 0
                token_count += 1
                texts.starts[part_count] = token_count
            parts.indices[term_count], parts.stops[term_count] = slots[slot, 1] - 1, stop
            term_count, start = term_count + 1, stop
    parts.offsets[len(parts.offsets) - 1] = term_count
    return part_count
