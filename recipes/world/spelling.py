"""Rules about how a name is written, shared by all sources."""

import unicodedata
from collections import Counter
from functools import cache

import regex

MAX_LENGTH = 32

_PUNCTUATION = str.maketrans("’‘\u2010", "''-")
# Persian and the Indian scripts spell with the two zero-width joiners.
_NAME = regex.compile(r"['\p{L}][\p{L}\p{M}\u200c\u200d' -]*")
_WORD_START = regex.compile(r"(?<=^|[ '-]).")
_UNDECOMPOSED = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ı": "i", "æ": "ae", "ð": "d", "þ": "th"}
)


def clean_name(text: str) -> str:
    """Return `text` in NFC with plain punctuation and single spaces, or "" if it is not a name.

    A name has at most MAX_LENGTH characters: letters, marks, apostrophes, spaces and hyphens.
    """
    text = " ".join(unicodedata.normalize("NFC", text).translate(_PUNCTUATION).split())
    return text if len(text) <= MAX_LENGTH and _NAME.fullmatch(text) else ""


def fold_name(text: str) -> str:
    """Return only the letters of `text`, without case or accents, for matching spellings."""
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_UNDECOMPOSED)
    return "".join(filter(str.isalpha, letters))


def to_title_case(text: str) -> str:
    """Capitalise the first letter and each one after a space, hyphen or apostrophe."""
    return _WORD_START.sub(lambda match: match[0].upper(), text.lower())


def detect_script(text: str) -> str:
    """Return the script of most letters of `text` ("Latin", "Han"), or "" if it has none."""
    scripts = list(filter(None, map(_get_character_script, text)))
    return Counter(scripts).most_common(1)[0][0] if scripts else ""


@cache
def _get_character_script(character: str) -> str:
    if not character.isalpha():
        return ""
    word = regex.split("[ -]", unicodedata.name(character, ""))[0]
    return {"MODIFIER": "", "CJK": "Han", "IDEOGRAPHIC": "Han"}.get(word, word.title())
