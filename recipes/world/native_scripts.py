"""Generate native-script spellings, which the sources mostly lack. Frames are as in `variants`."""

import re
from collections.abc import Iterator

import icu
import numpy as np
import pandas as pd

from recipes.world.romanisation import apply_rules, parse_rules
from recipes.world.variants import scale_counts

MAX_RULE_NAMES = 8_000  # per origin and scheme; the most frequent names are used
MAX_SECONDARY_NAMES = 1_200  # for scripts that identify the origin by themselves
ICU_RATE = 0.02  # letter-by-letter transliterations are often misspelt, so they count little
TRADITIONAL_HAN_RATE = 0.25
ARABIC_KEYBOARD_RATE = 0.15  # of Persian and Urdu names, typed with Arabic yeh and kaf
SYNTHETIC_NAME_COUNT = 300

_CYRILLIC = (
    "shch:щ sh:ш ch:ч zh:ж kh:х ts:ц ya:я yu:ю ye:е yo:ё a:а b:б v:в g:г d:д e:е z:з i:и k:к l:л "
    "m:м n:н o:о p:п r:р s:с t:т u:у f:ф h:х y:й x:кс "
)
_YUGOSLAV = "j:ј c:ц č:ч š:ш ž:ж nj:њ lj:љ dž:џ "
_RUSSIAN = "y:ы ay:ай ey:ей oy:ой iy:ий y$:ий ei$:ей sky:ский tsky:цкий ia$:ия "
_MONGOLIAN = "e:э j:ж ö:ө ü:ү ai:ай oi:ой ii:ий iin$:ийн yn$:ын y:ы "
_CYRILLIC_SCHEMES = [
    ("Belarusian", "i:і y:ы h:г au:аў ou:оў eu:еў ia:я ie:е iu:ю ei$:ей ai$:ай ich$:іч"),
    ("Bulgarian", "shch:шч sht:щ yo:йо ia$:ия tar$:тър dar$:дър"),
    ("Central Asian", "y:ы ay:ай ey:ей iy:ий j:дж q:к"),
    ("Central Asian", "ay:ай j:ж q:қ x:х h:ҳ o':ў g':ғ"),
    ("Macedonian", _YUGOSLAV + "ć:ќ gj:ѓ kj:ќ"),
    ("Mongolian", _MONGOLIAN),
    ("Mongolian", _MONGOLIAN + "u:ү o:ө"),
    ("Serbo-Croatian", _YUGOSLAV + "ć:ћ đ:ђ ic$:ић"),
    (
        "Ukrainian",
        "i:і y:и h:г ye:є ay:ай iy:ій ii$:ій yi:ий sky:ський skyi:ський ska$:ська iu:ю ia:ія "
        "ln:льн",
    ),
]
# The proportion of each origin's names to respell with Wikidata's spellings in a script.
_DICTIONARY_RATES = [
    ("Russian", "Cyrillic", 1.0),
    ("Belarusian", "Cyrillic", 1.5),
    ("Central Asian", "Cyrillic", 1.0),
    ("Ukrainian", "Cyrillic", 0.3),
    ("Bulgarian", "Cyrillic", 0.3),
    ("Arabic", "Arabic", 0.5),
    ("Persian", "Arabic", 0.2),
    ("Pakistani", "Arabic", 0.2),
    ("Israeli", "Hebrew", 1.0),
]
_ICU_TRANSFORMS = [
    ("Korean", "Latin", "Hangul", "Latin-Hangul"),
    ("Japanese", "Hiragana", "Katakana", "Hiragana-Katakana"),
    ("Greek", "Latin", "Greek", "Latin-Greek/UNGEGN"),
    ("Armenian", "Latin", "Armenian", "Latin-Armenian"),
]
# Informal Latin spellings omit vowel length, so each name gets a short and three long readings.
_ISO_15919 = "sh:ś chh:ch ch:c ee:ī oo:ū aa:ā w:v f:ph z:j x:kṣ q:k e:ē o:ō a$:ā i$:ī ng:ṅg y$:ya "
_BRAHMIC_SCRIPTS = {
    "Indian": ["Gurmukhi", "Gujarati", "Oriya", "Tamil", "Telugu", "Kannada", "Malayalam"],
    "Nepali": [],
    "Bengali": ["Bengali"],
    "Sri Lankan": ["Tamil"],
}
# The script, a locale that ICU has its letters for, and the only origin that uses it.
_EXCLUSIVE_SCRIPTS = [
    ("Ethiopic", "am", "Ethiopian"),
    ("Khmer", "km", "Khmer"),
    ("Myanmar", "my", "Burmese"),
    ("Sinhala", "si", "Sri Lankan"),
    ("Tibetan", "dz", "Tibetan"),
]
_ARABIC_NORMALISATION = str.maketrans("أإآةىیکہ", "اااهييكه")
_LOCAL_ARABIC_LETTERS = {"Persian": "ي:ی ى:ی ك:ک", "Pakistani": "ي:ی ى:ی ك:ک ه:ہ"}


def add_native_scripts(rows: pd.DataFrame, spellings: pd.DataFrame) -> pd.DataFrame:
    """Add spellings from the dictionary `spellings` (see `Corpus`) and from rules."""
    rows = rows.sort_values("person_count", ascending=False, kind="stable", ignore_index=True)
    latin = rows[rows.script == "Latin"]
    parts = [
        _restore_arabic_letters(rows, spellings),
        *_look_up_spellings(latin, spellings),
        *_transliterate_to_cyrillic(latin, spellings),
        *_transliterate_to_brahmic(rows),
        *_generate_script_samples(),
    ]
    for origin, source_script, script, transform in _ICU_TRANSFORMS:
        selected = _select_rows(rows, origin, source_script).head(MAX_SECONDARY_NAMES)
        names = _apply_transform(selected.name, transform)
        parts.append(scale_counts(selected, ICU_RATE, name=names, script=script))
    han = _select_rows(rows, "Chinese", "Han")
    traditional = _apply_transform(han.name, "Hans-Hant")
    parts.append(scale_counts(han, TRADITIONAL_HAN_RATE, name=traditional))
    rows = pd.concat(parts, ignore_index=True)
    # A Latin letter remains where no rule covers it.
    rows = rows[(rows.script == "Latin") | ~rows.name.str.contains("[a-z\u00c0-\u024f]")]
    return _localise_arabic_letters(rows)


def _select_rows(rows: pd.DataFrame, origin: str, script: str) -> pd.DataFrame:
    return rows[(rows.origin == origin) & (rows.script == script)]


def _apply_transform(names: pd.Series, transform: str) -> pd.Series:
    return names.map(icu.Transliterator.createInstance(transform).transliterate).astype(str)


def _look_up_spellings(latin: pd.DataFrame, spellings: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for origin, script, rate in _DICTIONARY_RATES:
        dictionary = spellings[spellings.script == script].set_index("latin").native
        selected = latin[latin.origin == origin]
        names = selected.name.map(dictionary)
        yield scale_counts(selected, rate, name=names, script=script).dropna(subset="name")


def _transliterate_to_cyrillic(
    latin: pd.DataFrame, spellings: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    in_dictionary = latin.name.isin(spellings.latin[spellings.script == "Cyrillic"])
    latin = latin[~(in_dictionary & (latin.origin == "Russian"))]
    for origin, scheme in [("Russian", _RUSSIAN), *_CYRILLIC_SCHEMES]:
        selected = latin[latin.origin == origin].head(MAX_RULE_NAMES)
        names = apply_rules(selected.name, parse_rules(_CYRILLIC + scheme))
        yield selected.assign(name=names, script="Cyrillic")


def _transliterate_to_brahmic(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Convert Latin to Devanagari, and Devanagari to each origin's other scripts."""
    for origin, scripts in _BRAHMIC_SCRIPTS.items():
        latin = _select_rows(rows, origin, "Latin").head(MAX_RULE_NAMES // 3)
        short = apply_rules(latin.name, parse_rules(_ISO_15919))
        short = short.str.replace("([^aiuāīūēō])$", r"\1a", regex=True)  # the inherent vowel
        readings = [
            short,
            short.map(lambda name: re.sub("a(?=.)(?![iu])", "ā", name, count=1)),
            short.map(lambda name: re.sub("a(?=[^aiuāīūēō]+[aāī]$)", "ā", name)),
            short.map(lambda name: re.sub("(?<=a)([^aiuāīūēō]+)a(?=[^iu])", r"\1ā", name, count=1)),
        ]
        generated = [
            scale_counts(latin, 0.1, name=_apply_transform(names, "Latin-Devanagari"))
            for names in readings
        ]
        devanagari = pd.concat(generated, ignore_index=True).assign(script="Devanagari")
        if origin in ("Indian", "Nepali"):
            yield devanagari
        devanagari = pd.concat([devanagari, _select_rows(rows, origin, "Devanagari")])
        devanagari = devanagari.nlargest(MAX_SECONDARY_NAMES, "person_count")
        if origin == "Sri Lankan":
            devanagari = devanagari.head(60)  # a minority script there; see `add_probability_mass`
        for script in scripts:
            names = _apply_transform(devanagari.name, f"Devanagari-{script}")
            yield devanagari.assign(name=names.to_numpy(), script=script)


def _generate_script_samples() -> Iterator[pd.DataFrame]:
    """Yield random letter sequences, so that every letter of an exclusive script is known."""
    generator = np.random.default_rng(0)
    for script, locale, origin in _EXCLUSIVE_SCRIPTS:
        exemplars = icu.LocaleData(locale).getExemplarSet(
            0, icu.ULocaleDataExemplarSetType.ES_STANDARD
        )
        letters = sorted(set("".join(exemplars)))
        lengths = generator.integers(2, 9, SYNTHETIC_NAME_COUNT)
        names = ["".join(generator.choice(letters, length)) for length in lengths]
        yield pd.DataFrame({"name": names, "origin": origin, "script": script, "person_count": 0.5})


def _restore_arabic_letters(rows: pd.DataFrame, spellings: pd.DataFrame) -> pd.DataFrame:
    """Move half of each normalised Arabic name's count to its standard orthography."""
    native = spellings.native[spellings.script == "Arabic"]
    dictionary = {word.translate(_ARABIC_NORMALISATION): word for word in reversed(native.tolist())}
    is_arabic = (rows.origin == "Arabic") & (rows.script == "Arabic")
    arabic = rows[is_arabic]
    names = arabic.name.map(lambda name: dictionary.get(name) or re.sub("ه$", "ة", name))
    parts = [scale_counts(rows, 1 - 0.5 * is_arabic), scale_counts(arabic, 0.5, name=names)]
    return pd.concat(parts, ignore_index=True)


def _localise_arabic_letters(rows: pd.DataFrame) -> pd.DataFrame:
    """Move most of the count of each Persian and Pakistani name to that language's letters."""
    is_local = (rows.script == "Arabic") & rows.origin.isin(list(_LOCAL_ARABIC_LETTERS))
    local = rows[is_local]
    normalised = local.name.str.translate(_ARABIC_NORMALISATION)
    parts = [rows[~is_local], scale_counts(local, ARABIC_KEYBOARD_RATE, name=normalised)]
    for origin, scheme in _LOCAL_ARABIC_LETTERS.items():
        selected = local[local.origin == origin]
        names = apply_rules(selected.name, parse_rules(scheme))
        parts.append(scale_counts(selected, 1 - ARABIC_KEYBOARD_RATE, name=names))
    return pd.concat(parts, ignore_index=True)
