"""Text normalization, which maps equivalent spellings to one token sequence.

Folded text is NFKD and case-folded, with one kind of space, hyphen and apostrophe, no outer or
doubled spaces and no invisible characters. Accents stay, as separate marks, except those that
capitals lose: the dot of Turkish i and Greek accents.
"""

import unicodedata
from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel, drop_field_names, inlined
from elman.kernels.simd import disable_unrolling
from elman.limits import MAX_TEXT_CHARACTERS
from elman.preprocessing.status import EMPTY, OK, TOO_LONG
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

CODE_POINTS = 0x110000
_MAX_DECOMPOSITION = 4  # every canonical decomposition fits; longer ligatures stay whole
_BLOCK_SIZE = 128
_GREEK = 1 << 29
_SPACE, _LETTER_I, _DOT_ABOVE = 0x20, 0x69, 0x307
_REPLACEMENTS = str.maketrans(
    dict.fromkeys("’‘‛ʼʻʹ′`´΄＇", "'") | dict.fromkeys("‐‑‒–—―−", "-") | {"ı": "i"}
)

# Row c: the decomposition of c, each as code point | combining class << 21 | _GREEK, then -1.
# Rows are zero until their block is first used.
_FOLDS = np.zeros((CODE_POINTS, _MAX_DECOMPOSITION), np.int32)


class TokenizedTexts(NamedTuple):
    """Text `i` is `tokens[starts[i]:starts[i + 1]]`: a begin slot, its characters, an end slot.

    Tokens are code points until a vocabulary turns them into ids.
    """

    tokens: Array  # int32
    starts: Array  # int64
    status: Array  # uint8; an empty or overlong text has no characters

    def take(self, rows: Array) -> "TokenizedTexts":
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(self.starts[rows + 1] - self.starts[rows], out=starts[1:])
        tokens = np.empty(starts[-1], self.tokens.dtype)
        _copy_tokens(self.tokens, self.starts[rows], starts, tokens)
        return TokenizedTexts(tokens, starts, self.status[rows])

    def lengths(self, rows: Array) -> Array:
        """Characters per row, without the boundary tokens."""
        return np.asarray(self.starts[rows + 1] - self.starts[rows] - 2)

    def characters(self, row: int) -> str:
        """The normalized text, while tokens are code points."""
        return "".join(map(chr, self.tokens[self.starts[row] + 1 : self.starts[row + 1] - 1]))


@allocation_free_kernel
def _copy_tokens(tokens: Array, sources: Array, starts: Array, out: Array) -> None:
    """Copy the tokens from `sources[i]` on to `out[starts[i]:starts[i + 1]]`."""
    disable_unrolling()
    for i in range(len(sources)):
        for k in range(starts[i + 1] - starts[i]):
            out[np.uint64(starts[i] + k)] = tokens[np.uint64(sources[i] + k)]


def _fold_character(character: str) -> str:
    if character.isspace():
        return " "
    if unicodedata.category(character) in ("Cc", "Cf"):
        return ""
    folded = unicodedata.normalize("NFD", character).translate(_REPLACEMENTS)
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", folded).casefold())
    return folded.translate(_REPLACEMENTS) if len(folded) <= _MAX_DECOMPOSITION else character


def _fill_fold_block(block: int) -> None:
    rows = np.full((_BLOCK_SIZE, _MAX_DECOMPOSITION), -1, np.int32)
    for row, code_point in zip(
        rows, range(block * _BLOCK_SIZE, (block + 1) * _BLOCK_SIZE), strict=True
    ):
        for slot, component in enumerate(_fold_character(chr(code_point))):
            greek = _GREEK * ("\u0370" <= component <= "\u03ff")
            row[slot] = ord(component) | unicodedata.combining(component) << 21 | greek
    block_rows = _FOLDS[block * _BLOCK_SIZE : (block + 1) * _BLOCK_SIZE]
    block_rows[:, 1:] = rows[:, 1:]
    block_rows[:, 0] = rows[:, 0]  # last, because it marks the row as ready for other threads


def normalize_texts(texts: Utf8Array, *, fold: bool) -> TokenizedTexts:
    """Decode `texts`. Without `fold`, characters stay exactly as typed."""
    rows = len(texts.starts)
    size = len(texts.data) if rows == 1 else int((texts.stops - texts.starts).sum())
    capacity = min(2 * size, _MAX_DECOMPOSITION * MAX_TEXT_CHARACTERS * rows) + 2 * rows
    result = TokenizedTexts(
        np.empty(capacity, np.int32), np.empty(rows + 1, np.int64), np.empty(rows, np.uint8)
    )
    while not _normalize_texts(drop_field_names(texts), _FOLDS, fold, drop_field_names(result)):
        tokens = result.tokens[: result.starts[-1]]
        for block in set((~tokens[tokens < 0] // _BLOCK_SIZE).tolist()):
            _fill_fold_block(block)
    return result


@inlined
def decode_code_point(data: Array, position: int, stop: int) -> tuple[int, int]:
    """The code point at `position` and the position after it. Safe on invalid UTF-8.

    Half a surrogate pair becomes U+FFFD, since a model file could not hold it.
    """
    code_point = int(np.int64(data[position]))  # Numba's int() alone would keep it unsigned
    position += 1
    if code_point >= 0x80:
        continuation_count = 1 + (code_point >= 0xE0) + (code_point >= 0xF0)
        code_point &= 0x3F >> continuation_count
        while continuation_count and position < stop:
            code_point = code_point << 6 | data[position] & 0x3F
            position += 1
            continuation_count -= 1
        if continuation_count or code_point >= CODE_POINTS or 0xD800 <= code_point < 0xE000:
            code_point = 0xFFFD
    return code_point, position


@allocation_free_kernel
def _normalize_texts(texts: Utf8Array, folds: Array, fold: bool, result: TokenizedTexts) -> bool:
    """Return False if `folds` lacks characters; `tokens` holds them, inverted."""
    disable_unrolling()
    data, starts, stops = texts
    tokens, token_starts, status = result
    is_complete = True
    end = 0
    for row in range(len(starts)):
        token_starts[row] = end
        tokens[end] = 0
        end += 1
        first, position, stop = end, starts[row], stops[row]
        characters, base, is_visible = 0, _SPACE, False
        while position < stop and characters < MAX_TEXT_CHARACTERS:
            byte = data[np.uint64(position)]
            if (
                byte < 0x80 and folds[byte, 0] > _SPACE
            ):  # most are one byte that folds to one code point
                base, is_visible = folds[byte, 0], True
                tokens[np.uint64(end)] = base if fold else byte
                end, position, characters = end + 1, position + 1, characters + 1
                continue
            code_point, position = decode_code_point(data, position, stop)
            characters += 1
            entry = folds[code_point, 0]  # read once: another thread may be filling the row
            if entry == 0 or not fold:
                is_complete &= entry != 0
                is_visible |= entry != _SPACE
                tokens[end] = code_point if entry else ~code_point
                end += 1
                continue
            for slot in range(_MAX_DECOMPOSITION):
                component = folds[code_point, slot]
                if component < 0:
                    break
                combining_class = component >> 21 & 0xFF
                if combining_class == 0:
                    if component != _SPACE or (end > first and tokens[end - 1] != _SPACE):
                        tokens[end] = component & 0x1FFFFF
                        end += 1
                    is_visible |= component != _SPACE
                    base = component
                elif not (
                    base & _GREEK or (base == _LETTER_I and component & 0x1FFFFF == _DOT_ABOVE)
                ):
                    # Marks sort by combining class, which is kept in the high bits until the end.
                    index = end
                    while index > first and tokens[index - 1] >> 21 > combining_class:
                        tokens[index] = tokens[index - 1]
                        index -= 1
                    tokens[index] = component
                    end += 1
                    is_visible = True
        if characters < stop - starts[row]:
            for index in range(first, end):
                if tokens[index] > 0:
                    tokens[index] &= 0x1FFFFF
        if fold and end > first and tokens[end - 1] == _SPACE:
            end -= 1
        status[row] = TOO_LONG if position < stop else OK if is_visible else EMPTY
        if status[row] != OK and is_complete:
            end = first
        tokens[end] = 0
        end += 1
    token_starts[len(starts)] = end
    return is_complete
