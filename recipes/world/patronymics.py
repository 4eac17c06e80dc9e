"""Names derived from a father's given name. Frames are as in `variants`."""

import re
from typing import NamedTuple

import pandas as pd

from recipes.world.romanisation import romanise_rows
from recipes.world.sources.records import GIVEN
from recipes.world.variants import scale_counts

MAX_FATHER_NAMES = 600  # per rule; the most frequent names are used
LATIN_RATE = 0.05  # Latin-script lists rarely print patronymics
CROSS_ROLE_RATE = 0.4
# The last name is commonly a given name, the bearer's own or the father's.
_ORIGINS_WITHOUT_SURNAMES = [
    "Burmese",
    "Ethiopian",
    "Indonesian",
    "Khmer",
    "Mongolian",
    "Somali",
    "Tibetan",
]
# Indigenous names serve in both roles, but the many European given names are rarely surnames.
_ORIGINS_WITH_SURNAMES_AS_GIVEN_NAMES = [
    "Central African",
    "East African",
    "Ghanaian",
    "Malagasy",
    "Nigerian",
    "Rwandan-Burundian",
    "Southern African",
    "Sri Lankan",
]


class Derivation(NamedTuple):
    """The first pattern of `endings` that matches the end of a given name is replaced."""

    origin: str
    script: str
    rate: float  # derived names per bearer of the given name
    endings: dict[str, str]  # "/" separates alternatives

    def derive_names(self, name: str) -> list[str]:
        """Return the derived forms of `name`; empty if no pattern matches, as for most women."""
        for pattern, choices in self.endings.items():
            if len(name) > 2 and (match := re.search(f"(?:{pattern})$", name)):
                return [name[: match.start()] + ending for ending in choices.split("/")]
        return []


_CONSONANT = "(?<=[бвгджзклмнпрстфхцчшқ])"
_RUSSIAN = {
    "ий": "ьевич/иевич/ьевна/иевна",
    "[йь]": "евич/евна",
    "(?<=пав)ел": "лович/ловна",
    "(?<=миха)ил": "йлович/йловна",
    "(?<=иль)я": "ич/инична",
    _CONSONANT: "ович/овна",
}
_UKRAINIAN = {"й": "йович/йович/ївна", "(?<=микол)а": "айович/аївна", "о": "ович/івна"}
_BULGARIAN = {"ър": "ров/рова", "(?<=георг)и": "иев/иева", "[йи]": "ев/ева", "о": "ов/ова"}
_MIDDLE_NAMES = [
    Derivation("Russian", "Cyrillic", 0.8, _RUSSIAN),
    Derivation("Belarusian", "Cyrillic", 0.8, _RUSSIAN),
    Derivation("Central Asian", "Cyrillic", 0.8, _RUSSIAN),
    Derivation("Central Asian", "Cyrillic", 0.15, {_CONSONANT: "ұлы/қызы"}),
    Derivation("Ukrainian", "Cyrillic", 0.8, _UKRAINIAN | {_CONSONANT: "ович/ович/івна"}),
    Derivation("Bulgarian", "Cyrillic", 0.6, _BULGARIAN | {_CONSONANT: "ов/ова"}),
    Derivation("Mongolian", "Cyrillic", 0.5, {"[аэоө]": "ын/ийн", _CONSONANT: "ын/ийн"}),
    Derivation("Armenian", "Armenian", 0.3, {"(?<![աեէիո])": "ի"}),
    Derivation("Greek", "Greek", 0.2, {"[οό][ςσ]": "ου", "(?<=[ηήαά])[ςσ]": ""}),
]
_TURKIC = {"(?<=[^aeouy])i": "iev/ieva/iyev", "y": "ev/eva/yev", "(?<=[b-df-hj-np-tz])": "ov/ova"}
_SURNAMES = [
    Derivation("Central Asian", "Latin", 0.4, _TURKIC),
    Derivation("Azerbaijani", "Latin", 0.2, _TURKIC),
]


def add_patronymics(given_rows: pd.DataFrame) -> pd.DataFrame:
    """Add patronymic middle names to the given names, in native script and romanised."""
    derived = _apply_derivations(given_rows, _MIDDLE_NAMES)
    latin = scale_counts(romanise_rows(derived), LATIN_RATE)
    return pd.concat([given_rows, derived, latin], ignore_index=True)


def derive_surnames(given_rows: pd.DataFrame) -> pd.DataFrame:
    """Return surnames formed from given names, for origins whose sources have few surnames."""
    # Russian residents' given names would produce Russian surnames, such as Sergeev.
    russian = given_rows[given_rows.origin == "Russian"].nlargest(MAX_FATHER_NAMES, "person_count")
    return _apply_derivations(given_rows[~given_rows.name.isin(russian.name)], _SURNAMES)


def select_cross_role_names(rows: pd.DataFrame, target_role: str) -> pd.DataFrame:
    """Return the rows of the other role that also occur in `target_role`, at CROSS_ROLE_RATE."""
    is_selected = rows.origin.isin(_ORIGINS_WITHOUT_SURNAMES)
    if target_role == GIVEN:
        is_selected |= rows.origin.isin(_ORIGINS_WITH_SURNAMES_AS_GIVEN_NAMES)
    return scale_counts(rows[is_selected], CROSS_ROLE_RATE)


def _apply_derivations(rows: pd.DataFrame, derivations: list[Derivation]) -> pd.DataFrame:
    parts = []
    for derivation in derivations:
        fathers = rows[(rows.origin == derivation.origin) & (rows.script == derivation.script)]
        fathers = fathers.nlargest(MAX_FATHER_NAMES, "person_count")
        names = fathers.name.astype(object).map(derivation.derive_names)
        rates = derivation.rate / names.map(len).clip(lower=1)
        parts.append(scale_counts(fathers, rates, name=names).explode("name").dropna(subset="name"))
    return pd.concat(parts, ignore_index=True).astype({"name": str, "person_count": float})
