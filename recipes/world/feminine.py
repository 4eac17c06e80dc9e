"""Feminine forms of surnames. Only about one in seven of the biographies is a woman's."""

import re
from typing import NamedTuple

import pandas as pd

FEMALE_SHARE = 0.4  # their share of those who bear a surname with two forms


class InflectionRules(NamedTuple):
    feminine: str  # matches the end of a woman's surname
    endings: dict[
        str, str
    ]  # the first pattern to match the end of a man's; "/" separates alternatives

    def inflect_surname(self, surname: str) -> list[str]:
        """Return the feminine forms of `surname`; empty if it does not inflect."""
        for pattern, choices in self.endings.items():
            if len(surname) > 3 and (match := re.search(f"(?:{pattern})$", surname)):
                return [surname[: match.start()] + ending for ending in choices.split("/")]
        return []


_POSSESSIVE = {"(?<=[oeë]v)": "a"}
_ADJECTIVE = "(?<=sk)(?:[iy][ijy]?)"
_RUSSIAN = InflectionRules(
    "[oeë]va|[iy]na|ska[iy]a", _POSSESSIVE | {"(?<=[iy]n)": "a", _ADJECTIVE: "aya"}
)
_BALKAN = InflectionRules("[oe]va|ska", _POSSESSIVE | {_ADJECTIVE: "a"})
_CZECH = InflectionRules(
    "ov[aá]|á|[cs]ka",
    {"ý": "á", "(?<=[cs]k)y": "a", "ek": "ková", "ec": "cová", "[ao]|(?<![eiuyíů])": "ová"},
)
_FORMS = {
    "Azerbaijani": InflectionRules("[oe]va", _POSSESSIVE),
    "Belarusian": _RUSSIAN,
    "Bulgarian": _BALKAN,
    "Central Asian": _RUSSIAN,
    "Czech": _CZECH,
    "Greek": InflectionRules("ou|a|i", {"(?<=[ia]d)is": "ou", "os": "ou", "as": "a", "is": "i"}),
    "Icelandic": InflectionRules("d[oó]ttir", {"son": "dóttir"}),
    "Latvian": InflectionRules("[ae]", {"is": "e", "[sš]": "a"}),
    "Lithuanian": InflectionRules(
        "(?:ien|[iyuū]t)[eė]",
        {"as": "ienė/aitė", "[iy]s": "ienė/ytė", "ius": "ienė/iūtė", "us": "ienė/utė"},
    ),
    "Macedonian": _BALKAN,
    "Polish": InflectionRules("[csz]ka", {"(?<=[csz]k)i": "a"}),
    "Russian": _RUSSIAN,
    "Slovak": _CZECH,
    "Ukrainian": InflectionRules("[oe]va|[iy]na|ska", _RUSSIAN.endings | {_ADJECTIVE: "a"}),
}


def add_feminine_forms(rows: pd.DataFrame) -> pd.DataFrame:
    """Move counts from masculine Latin surnames to their feminine forms, up to FEMALE_SHARE.

    `rows` has `name`, `origin`, `script` and `person_count`.
    """
    rows, parts = rows.reset_index(drop=True), []
    for origin, forms in _FORMS.items():
        latin = rows[(rows.origin == origin) & (rows.script == "Latin")]
        feminine = latin.name.str.contains(f"(?:{forms.feminine})$")
        men = latin[~feminine].assign(name=latin.name[~feminine].map(forms.inflect_surname))
        men = men[men.name.map(len) > 0]
        if len(men):
            moved_share = max(
                FEMALE_SHARE
                - (1 - FEMALE_SHARE) * latin.person_count[feminine].sum() / men.person_count.sum(),
                0,
            )
            rows.loc[men.index, "person_count"] *= 1 - moved_share
            women = men.assign(person_count=men.person_count * moved_share / men.name.map(len))
            parts.append(women[women.person_count > 0].explode("name"))
    return pd.concat([rows, *parts], ignore_index=True)
