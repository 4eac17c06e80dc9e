"""Latin spellings of native-script names. Frames are as in `variants`."""

import re

import pandas as pd
from anyascii import anyascii

from recipes.world.variants import scale_counts


def parse_rules(text: str) -> dict[str, str]:
    """Parse replacement rules written as "old:new old:new"."""
    return dict(rule.split(":") for rule in text.split())


def apply_rules(names: pd.Series, rules: dict[str, str]) -> pd.Series:
    """Replace the longest match at each position. A rule that ends in $ matches only at the end."""
    pattern = re.compile("|".join(map(re.escape, sorted(rules, key=len, reverse=True))))
    return names.map(
        lambda name: pattern.sub(lambda match: rules[match[0]], name + "$").removesuffix("$")
    ).astype(str)


# The schemes in use, where they differ from anyascii. Abjads are omitted: they lack vowels.
_SCHEMES = {
    "Armenian": ["ու:u"],
    "Belarusian": ["г:h й:i я:ia ю:iu ў:u"],
    "Bulgarian": ["ъ:a щ:sht х:h"],
    "Central Asian": ["қ:k ғ:g"],
    "Georgian": ["ყ:k"],
    "Greek": ["ου:ou ού:ou αυ:av αύ:av ευ:ef εύ:ef"],
    "Macedonian": ["ц:c ч:c ш:s ж:z х:h"],
    "Russian": ["ий:y ия:ia", "ий:iy", "ий:ii й:i я:ia ю:iu", "кс:x ий:ij й:j я:ja ю:ju"],
    "Ukrainian": ["и:y г:h й:i", "и:y г:h й:y"],
}


def romanise_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the Latin spellings of the native-script rows; an origin's schemes split the count."""
    native = rows[rows.script != "Latin"]
    parts = []
    for origin, schemes in _SCHEMES.items():
        selected = native[native.origin == origin]
        for scheme in schemes:
            names = apply_rules(selected.name, parse_rules(scheme))
            names = names.map(lambda name: anyascii(name).replace("'", "").lower())
            parts.append(scale_counts(selected, 1 / len(schemes), name=names, script="Latin"))
    return pd.concat(parts, ignore_index=True)
