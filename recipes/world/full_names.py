"""Split a source's full name into given names and surnames, using its known country."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from recipes.world.tables import Label

_QUALIFIER = re.compile(r"\s*\(.*?\)|,.*")
_NOT_A_NAME = re.compile(
    r"""[\d&/"!]| (of|the|and|no|in) |^(Prince|Princess|King|Queen|Pope|Saint|Emperor|Empress"""
    r"|Duke|Duchess|Archduke|Archduchess|Count|Countess|Lady|Lord|Consort|Infante|Infanta"
    r"|DJ|MC|Lil|List|The) "
)
_SUFFIX = re.compile(r"(Jr|Sr|Jnr|Snr)\.?|Júnior|Junior|Filho|Neto|[IVX]+")
_PARTICLE = re.compile(
    r"(?i:van|von|de|del|della|di|da|dos|du|la|le|el|al|ben|abu|abou|mac|mc|ó|ní|ter|ten|der|den)"
    # Capitalised, these are often names of their own.
    r"|delle|dei|degli|das|do|des|lo|los|las|te|'t|zu|nic|ua|st\.|saint|op|het"
    r"|vande|vanden|vander|عبد|ابو|ال|بو|ولد|ايت"
)
# Countries that put the surname first at home, grouped by the surnames they share.
_GROUPS = {
    "CN": "CN", "TW": "CN", "HK": "CN", "KR": "KR", "KP": "KR", "VN": "VN", "KH": "KH", "JP": "JP",
}  # fmt: skip
_TWO_SURNAME_ORIGINS = {"Spanish", "Portuguese", "Catalan", "Basque", "Filipino"}
_SYLLABIC_ORIGINS = {"Chinese", "Korean"}


def split_words(full_name: str) -> list[str]:
    """Return a name's two to six words without qualifiers and suffixes such as Jr.

    Returns no words for names without a surname: monarchs, bands, stage names, mononyms.
    """
    name = _QUALIFIER.sub("", full_name).strip()
    words = [] if _NOT_A_NAME.search(name) else name.split()
    while words and _SUFFIX.fullmatch(words[-1]):
        words.pop()
    return words if 2 <= len(words) <= 6 else []


def tokenize_given_names(given: str, origin: str) -> list[str]:
    """Return the words of `given` without initials and particles; "Wai Man" becomes "Wai-Man"."""
    words = [word for word in given.split() if "." not in word and not word.islower()]
    is_two_syllables = len(words) == 2 and all(len(word) <= 6 and word.isalpha() for word in words)
    return ["-".join(words)] if origin in _SYLLABIC_ORIGINS and is_two_syllables else words


class NameSplitter:
    """Splits full names by how often each word is first or last among the fitted `people`.

    East Asian names appear in both orders. Surnames repeat far more than given names, so those
    counts identify the surname. They also identify the first of two Iberian surnames.
    """

    def __init__(self, people: Iterable[tuple[str, Label]]) -> None:
        self._first_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._last_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for full_name, label in people:
            group = (
                "Iberian" if label.origin in _TWO_SURNAME_ORIGINS else _GROUPS.get(label.country)
            )
            if group and (words := split_words(full_name)):
                self._first_counts[group][words[0]] += 1
                self._last_counts[group][words[-1]] += 1

    def split_name(self, full_name: str, label: Label) -> tuple[str, list[str]]:
        """Return the given names as one text, and the surnames with their particles.

        The list is empty if the name has no surname.
        """
        if not (words := split_words(full_name)):
            return "", []
        if self._is_surname_first(words, label.country):
            surnames = [words.pop(0)]
        elif label.country in _GROUPS and label.country != "JP":
            surnames = [words.pop()]  # Van, De and Al are syllables of given names there
        else:
            surnames = [_pop_surname(words)]
        if label.origin in _TWO_SURNAME_ORIGINS:
            if len(words) > 2 and words[-1] in ("y", "i", "e"):
                words.pop()
            first_count = self._first_counts["Iberian"][words[-1]]
            if len(words) > 1 and self._last_counts["Iberian"][words[-1]] > first_count:
                surnames.insert(0, _pop_surname(words))
        if len(surnames[-1]) < 2 or surnames[-1].islower() or surnames[-1].endswith("."):
            return "", []
        return " ".join(words), surnames

    def _is_surname_first(self, words: list[str], country: str) -> bool:
        if not (group := _GROUPS.get(country)):
            return False
        if group == "JP":
            # English texts reverse most Japanese names, so the native order needs evidence.
            counts = self._last_counts[group]
            return counts[words[0]] >= 5 and counts[words[0]] > 3 * counts[words[-1]]
        return self._first_counts[group][words[0]] >= self._first_counts[group][words[-1]]


def _pop_surname(words: list[str]) -> str:
    """Remove and return the last word with its particles ("van der Sar"); `words[0]` stays."""
    surname = words.pop()
    while len(words) > 1 and _PARTICLE.fullmatch(words[-1]):
        surname = f"{words.pop()} {surname}"
    return surname
