"""How common a word is as a given name and as a surname, as one byte each.

A code `k` from 1 to 255 stands for `2 ** (k / 8 - 12)` bearers per million people, and 0 for none.
"""

import numpy as np

from elman.kernels.jit import inlined
from elman.names.word_table import build_word_table
from elman.runtime.array_types import Array

CODES_PER_DOUBLING = 8
ONE_PER_MILLION = 12 * CODES_PER_DOUBLING
EMPTY_ROLE_TABLE = build_word_table(np.zeros(0, np.uint64), np.zeros(0, np.uint16), key_bits=32)


def encode_frequencies(given: Array, surname: Array) -> Array:
    """Return uint16 values of the role table, from frequencies per million people."""
    frequencies = np.stack([given, surname])
    codes = CODES_PER_DOUBLING * np.log2(np.maximum(frequencies, 1e-9)) + ONE_PER_MILLION
    codes = np.where(frequencies > 0, np.clip(np.rint(codes), 1, 255), 0).astype(np.uint16)
    return np.asarray(codes[0] << 8 | codes[1])


@inlined
def get_given_code(frequencies: int) -> int:
    return frequencies >> 8


@inlined
def get_surname_code(frequencies: int) -> int:
    return frequencies & 0xFF
