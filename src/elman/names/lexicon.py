"""The word lists in `data/`, as a table of flags."""

from collections import defaultdict
from functools import cache
from importlib import resources

import numpy as np

from elman.names import flags
from elman.names.word_table import WordTable, build_word_table, hash_words

_FLAGS_BY_LIST = {
    "abbreviations": flags.ABBREVIATION,
    "addresses": flags.ADDRESS,
    "conjunctions": flags.CONJUNCTION,
    "et_al": flags.ET_AL,
    "fillers": flags.FILLER,
    "function_words": flags.FUNCTION_WORD,
    "honorifics": flags.HONORIFIC,
    "legal_forms": flags.LEGAL_FORM,
    "markers": flags.MARKER,
    "organisations": flags.ORGANISATION,
    "particles": flags.PARTICLE,
    "patronymic_suffixes": flags.PATRONYMIC_SUFFIX,
    "placeholders": flags.PLACEHOLDER,
    "prefixes": flags.PREFIX,
    "suffixes": flags.SUFFIX,
    "titles": flags.TITLE,
}


@cache
def read_word_list(name: str) -> tuple[str, ...]:
    text = (resources.files(__package__) / "data" / f"{name}.txt").read_text(encoding="utf-8")
    return tuple(word for line in text.splitlines() for word in line.partition("#")[0].split())


@cache
def load_lexicon() -> WordTable:
    """Return the table from each listed word to the flags of its lists."""
    pairs = [(word, flag) for name, flag in _FLAGS_BY_LIST.items() for word in read_word_list(name)]
    flags_by_hash: defaultdict[int, int] = defaultdict(int)
    hashes = hash_words([word for word, _ in pairs]).tolist()
    for word_hash, (_, flag) in zip(hashes, pairs, strict=True):
        flags_by_hash[word_hash] |= flag
    keys, values = np.array(list(flags_by_hash.items()), np.uint64).T
    return build_word_table(keys, values, key_bits=48)
