"""The characters that a model knows, and their ids."""

import unicodedata
from dataclasses import dataclass

import numpy as np

from elman.kernels.jit import allocation_free_kernel, drop_field_names
from elman.kernels.simd import disable_unrolling
from elman.preprocessing.normalization import TokenizedTexts, normalize_texts
from elman.preprocessing.status import OK, UNKNOWN_CHARACTERS
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array
from elman.runtime.lazy_property import lazy_property
from elman.runtime.stored_fields import stored_as

PADDING, UNKNOWN, BEGIN, END, FIRST_CHARACTER = range(5)
_JOINERS = " -'."


@dataclass(frozen=True)
class Vocabulary:
    """Character `i` of `characters` has the id `FIRST_CHARACTER + i`."""

    characters: str = stored_as("characters")
    fold: bool = stored_as("fold")  # whether text is case-folded and decomposed, or kept as typed

    def __len__(self) -> int:
        return FIRST_CHARACTER + len(self.characters)

    def extend_with(self, texts: TokenizedTexts, rows: Array) -> "Vocabulary":
        """Add the new characters of the normalized texts that the mask `rows` selects."""
        is_character = np.repeat(rows, np.diff(texts.starts))
        is_character[texts.starts[:-1]] = is_character[texts.starts[1:] - 1] = False
        counts = np.bincount(texts.tokens[: len(is_character)][is_character])
        by_frequency = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        known = set(self.characters)
        new = (character for character in map(chr, by_frequency) if character not in known)
        return Vocabulary(self.characters + "".join(new), self.fold)

    @lazy_property
    def _id_table(self) -> Array:
        """By code point: id << 1 | whether the character only joins or marks others."""
        points = [ord(character) for character in self.characters + _JOINERS + "\u036f"]
        table = np.full(max(points) + 2, UNKNOWN << 1, np.int32)
        table[points[: len(self.characters)]] = np.arange(FIRST_CHARACTER, len(self)) << 1
        table[[ord(character) for character in _JOINERS]] |= 1
        table[[point for point in range(0x300, 0x370) if unicodedata.combining(chr(point))]] |= 1
        return table

    def encode(self, texts: Utf8Array) -> TokenizedTexts:
        """Normalize `texts` and turn them into ids."""
        return self.map_to_ids(normalize_texts(texts, fold=self.fold))

    def map_to_ids(self, texts: TokenizedTexts) -> TokenizedTexts:
        """Turn code points into ids, in place, and flag texts that are mostly unknown."""
        _map_to_ids(drop_field_names(texts), self._id_table)
        return texts


@allocation_free_kernel
def _map_to_ids(texts: TokenizedTexts, table: Array) -> None:
    disable_unrolling()
    tokens, starts, status = texts
    for row in range(len(status)):
        known = unknown = 0
        for position in range(np.uint64(starts[row] + 1), np.uint64(starts[row + 1] - 1)):
            entry = table[np.uint64(min(tokens[position], len(table) - 1))]
            tokens[position] = entry >> 1
            unknown += entry == UNKNOWN << 1
            known += (entry != UNKNOWN << 1) & ~entry & 1
        tokens[starts[row]] = BEGIN
        tokens[starts[row + 1] - 1] = END
        if status[row] == OK and (unknown > known or known == 0):
            status[row] = UNKNOWN_CHARACTERS
