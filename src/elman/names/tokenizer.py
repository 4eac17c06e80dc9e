"""Split texts into words, and record each word's shape and the punctuation around it."""

from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel
from elman.limits import MAX_TEXT_CHARACTERS
from elman.names import characters, flags
from elman.names.characters import CHARACTER_CLASSES
from elman.names.repair import repair_texts
from elman.preprocessing.name_columns import COLUMN_SEPARATOR
from elman.preprocessing.normalization import decode_code_point
from elman.preprocessing.status import EMPTY, OK, TOO_LONG, UNKNOWN_CHARACTERS
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

_COLUMN_SEPARATOR = COLUMN_SEPARATOR[0]
_AT, _COLON, _SLASH, _HASH, _LOWER_A, _LOWER_Z, _ZERO, _NINE = b"@:/#az09"
_LINE_FEED, _IDEOGRAPHIC_COMMA, _MIDDLE_DOT, _BULLET = map(ord, "\n、·•")


class WordSpans(NamedTuple):
    """Text `i` has the words `offsets[i]:offsets[i + 1]`; word `j` spans `starts[j]:stops[j]`."""

    offsets: Array  # int64
    starts: Array  # int64 byte positions
    stops: Array  # int64
    flags: Array  # int64; see `elman.names.flags`
    status: Array  # uint8, per text


def tokenize_texts(texts: Utf8Array) -> tuple[Utf8Array, WordSpans]:
    """Return `texts` with their encodings repaired, and the words of those."""
    texts, row_count = repair_texts(texts), len(texts.starts)
    capacity = 4 * row_count + 16
    while True:
        word_arrays = np.empty((3, capacity), np.int64)
        offsets, status = np.empty(row_count + 1, np.int64), np.empty(row_count, np.uint8)
        spans = WordSpans(offsets, word_arrays[0], word_arrays[1], word_arrays[2], status)
        word_count = _scan_texts(texts, CHARACTER_CLASSES, spans)
        if word_count < capacity:
            starts, stops, word_flags = word_arrays[:, :word_count]
            return texts, WordSpans(offsets, starts, stops, word_flags, status)
        capacity = word_count + 1


@allocation_free_kernel
def _scan_texts(texts: Utf8Array, classes: Array, spans: WordSpans) -> int:
    """Fill `spans` as far as it has capacity, and return the number of words."""
    data, word_count = texts.data, 0
    word_starts, word_stops, word_flags = spans.starts, spans.stops, spans.flags
    last_index = len(word_starts) - 1
    for row in range(len(texts.starts)):
        spans.offsets[row] = chunk_first_word = word_count
        position, stop = texts.starts[row], texts.stops[row]
        context = pending = 0  # flags for all following words, and for the next word alone
        word_start = word_stop = -1
        shape = upper_count = lower_count = letter_count = run_length = longest_run = 0
        repeat_count = character_count = bracket_depth = digit_count = previous = 0
        is_visible = is_quoted = follows_digit = is_identifier = False
        while position <= stop:
            start, code_point, kind = position, 0, characters.SPACE
            position += 1
            if start < stop:
                code_point = int(np.int64(data[np.uint64(start)]))
                if code_point == _COLUMN_SEPARATOR:
                    code_point = -1
                else:
                    if code_point >= 0x80:
                        code_point, position = decode_code_point(data, start, stop)
                    kind = classes[np.uint64(code_point)]
                    character_count += 1
            is_letter = kind <= characters.SYLLABLE
            if word_start >= 0:
                if kind == characters.MARK:
                    word_stop, previous = position, code_point
                    continue
                if kind == characters.INVISIBLE or (
                    kind == characters.JOINER and not shape & flags.IDEOGRAPH
                ):
                    run_length *= kind == characters.INVISIBLE
                    previous = code_point
                    continue
                if not is_letter or kind == characters.SYLLABLE or shape & flags.IDEOGRAPH:
                    is_cased = upper_count + lower_count > 0
                    shape |= flags.UPPERCASE * (is_cased and lower_count == 0)
                    shape |= flags.LOWERCASE * (is_cased and upper_count == 0)
                    shape |= flags.SINGLE_LETTERS * (is_cased and longest_run == 1)
                    shape |= flags.SHORT * (letter_count <= 3)
                    shape |= flags.IDENTIFIER * (
                        follows_digit and lower_count == letter_count <= 2
                    )  # 3rd
                    shape |= flags.DOTTED * (kind == characters.FULL_STOP)
                    index = np.uint64(min(word_count, last_index))
                    word_starts[index], word_stops[index] = word_start, word_stop
                    word_flags[index] = shape | flags.IDENTIFIER * (
                        repeat_count >= 4 or 2 <= repeat_count == letter_count - 1
                    )
                    word_count += 1
                    word_start = -1
                    pending = flags.ATTACHED * is_letter
            if is_letter:
                if word_start < 0:
                    word_start = start
                    shape = context | pending | flags.IDEOGRAPH * (kind == characters.SYLLABLE)
                    follows_digit = _ZERO <= previous <= _NINE
                    shape |= flags.ENCLOSED * (is_quoted or bracket_depth > 0)
                    upper_count = lower_count = letter_count = run_length = longest_run = 0
                    repeat_count = previous = 0
                    is_visible = True
                upper_count += kind == characters.UPPER
                lower_count += kind == characters.LOWER
                letter_count += 1
                run_length += 1
                longest_run = max(longest_run, run_length)
                is_repeat = code_point | 0x20 == previous | 0x20 and code_point < 0x80
                repeat_count = repeat_count + 1 if is_repeat else repeat_count * (repeat_count >= 4)
                # Most letters are plain lower case, which needs none of the tests above.
                run_start = position
                while position < stop and kind != characters.SYLLABLE:
                    following = int(np.int64(data[np.uint64(position)]))
                    if not _LOWER_A <= following <= _LOWER_Z or following == code_point | 0x20:
                        break
                    code_point, position = following, position + 1
                skipped = position - run_start
                if skipped:
                    lower_count, letter_count = lower_count + skipped, letter_count + skipped
                    run_length, character_count = run_length + skipped, character_count + skipped
                    longest_run = max(longest_run, run_length)
                    repeat_count *= repeat_count >= 4
                word_stop, previous = position, code_point
                continue

            following = int(np.int64(data[np.uint64(position)])) if position < stop else 0x20
            is_visible |= kind != characters.SPACE and kind != characters.INVISIBLE
            if kind == characters.DIGIT and code_point < 0x80:
                pending |= flags.NEAR_NUMBER * (bracket_depth == 0)
                digit_count += 1
            elif kind in (characters.COMMA, characters.SEPARATOR):
                boundary = flags.AFTER_COMMA if kind == characters.COMMA else flags.AFTER_SEPARATOR
                pending |= flags.AFTER_ENCLOSED_COMMA if bracket_depth else boundary
            elif kind == characters.OPENING:
                bracket_depth += 1
            elif kind == characters.CLOSING:
                bracket_depth = max(bracket_depth - 1, 0)
            elif kind == characters.QUOTE:
                is_quoted = not is_quoted
            is_spaced = following == 0x20 and code_point in (_SLASH, _MIDDLE_DOT, _BULLET)
            if is_spaced or code_point in (_LINE_FEED, _IDEOGRAPHIC_COMMA):
                pending |= flags.AFTER_BREAK
            is_identifier |= code_point == _HASH and following > _AT  # "#REF!"
            is_identifier |= code_point == _AT or (code_point == _COLON and following == _SLASH)
            if characters.SPACE <= kind <= characters.OPENING and kind != characters.FULL_STOP:
                # A chunk of text without spaces ends. "AB-1234" is a code; "Smith12" is a name.
                if is_identifier or (digit_count and word_count > chunk_first_word):
                    chunk_end = min(word_count, last_index)
                    for word in range(chunk_first_word, chunk_end):
                        is_code = word_flags[word] & flags.NEAR_NUMBER and word > chunk_first_word
                        is_identifier |= is_code != 0
                        is_identifier |= digit_count >= 3 and word_flags[word] & flags.SHORT != 0
                    for word in range(chunk_first_word, chunk_end):
                        word_flags[word] |= flags.IDENTIFIER * is_identifier
                chunk_first_word, digit_count, is_identifier = word_count, 0, False
            if code_point < 0:
                for word in range(spans.offsets[row], min(word_count, last_index)):
                    word_flags[word] |= flags.SURNAME_COLUMN
                context, pending, bracket_depth, is_quoted = flags.GIVEN_COLUMN, 0, 0, False
            previous = code_point

        if word_count > spans.offsets[row]:
            word_flags[min(word_count - 1, last_index)] |= pending & flags.NEAR_NUMBER
        status = OK if word_count > spans.offsets[row] else UNKNOWN_CHARACTERS
        status = TOO_LONG if character_count > MAX_TEXT_CHARACTERS else status
        status = status if is_visible or status == TOO_LONG else EMPTY
        spans.status[row] = status
    spans.offsets[len(texts.starts)] = word_count
    return word_count
