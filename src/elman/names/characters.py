"""The character classes of the name tokenizer, computed one block of code points at a time."""

import unicodedata

import numpy as np

from elman.kernels.jit import subroutine
from elman.preprocessing.normalization import CODE_POINTS

(
    UNCLASSIFIED,
    UPPER,
    LOWER,
    UNCASED,
    SYLLABLE,
    MARK,
    INVISIBLE,
    IGNORABLE,
    JOINER,
    DIGIT,
    SPACE,
    FULL_STOP,
    COMMA,
    SEPARATOR,
    OPENING,
    CLOSING,
    QUOTE,
    SYMBOL,
) = range(18)
BLOCK_SIZE = 128
BLOCK_COUNT = CODE_POINTS // BLOCK_SIZE
CHARACTER_CLASSES = np.zeros(CODE_POINTS, np.uint8)

# Unicode's default-ignorable code points that are not format characters, and the Arabic tatweel.
IGNORABLE_CODE_POINTS = frozenset(
    [
        *(0x34F, 0x640, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x3164, 0xFFA0),
        *range(0x180B, 0x1810),
        *range(0xFE00, 0xFE10),
        *range(0xE0100, 0xE01F0),
    ]
)
_PUNCTUATION = {
    **dict.fromkeys("'’‘‛ʼʻʹ′`´΄＇-‐‑‒–—―−?\ufffd", JOINER),
    **dict.fromkeys(".．。", FULL_STOP),
    **dict.fromkeys(",，、،", COMMA),
    **dict.fromkeys(";；؛&＆|", SEPARATOR),
    **dict.fromkeys("([{（［【「", OPENING),
    **dict.fromkeys(")]}）］】」", CLOSING),
    **dict.fromkeys('"“”„«»', QUOTE),
    **dict.fromkeys("ªº", SYMBOL),
}
_CATEGORIES = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER, "Cc": INVISIBLE, "Cf": INVISIBLE}
_MAJOR_CATEGORIES = {"L": UNCASED, "M": MARK, "N": DIGIT}
_SYLLABLE_NAMES = ("CJK", "HANGUL SYLLABLE", "HANGUL CHOSEONG", "IDEOGRAPHIC ITERATION")


@subroutine
def is_mojibake(previous: int, code_point: int) -> bool:
    """Whether two adjacent code points may be UTF-8 bytes that were decoded as a code page."""
    if previous < 0x80 or code_point < 0x80:
        return False
    is_cp1252_extra = 0x152 <= code_point <= 0x2DC or 0x2013 <= code_point <= 0x2122
    return code_point < 0xC0 or (is_cp1252_extra and (0xC2 <= previous < 0xE0 or previous > 0x2000))


def classify_block(block: int) -> None:
    """Fill in `CHARACTER_CLASSES` for the code points of `block`."""
    code_points = range(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE)
    classes = [_classify_character(chr(code_point)) for code_point in code_points]
    CHARACTER_CLASSES[code_points.start : code_points.stop] = classes


def _classify_character(character: str) -> int:
    if ord(character) in IGNORABLE_CODE_POINTS:
        return IGNORABLE
    if character.isspace():
        return SPACE
    if character in _PUNCTUATION:
        return _PUNCTUATION[character]
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category[0] == "L" and name.startswith(_SYLLABLE_NAMES):
        return SYLLABLE
    if name.startswith(("HANGUL JUNGSEONG", "HANGUL JONGSEONG")):
        return MARK
    if name.startswith("GEORGIAN LETTER"):  # lower case by category, but written without capitals
        return UNCASED
    return _CATEGORIES.get(category) or _MAJOR_CATEGORIES.get(category[0], SYMBOL)
