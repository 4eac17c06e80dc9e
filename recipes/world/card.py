"""The model card, in Markdown."""

from collections.abc import Mapping

from elman.analysis.measures import Evaluation
from recipes.world.tables import SOURCES
from recipes.world.weighting import CORPUS_POWER, ORIGINS, POPULATION_POWER

INTRODUCTION = """\
# The world model

It estimates which of 69 origins, in 12 regions, a surname comes from. A surname suggests where a
name comes from; it establishes nobody's nationality or ethnicity.

**It is for** research on groups, such as the mix of origins among a field's authors.

**It is not for** decisions about a person: hiring, credit, housing, policing, immigration, or
choosing whom to address or exclude. Marriage, adoption, migration and colonial history all part
names from people.

## How it answers

An Elman network and character n-grams read the spelling. For a surname in the corpus, their answer
is blended with the corpus's own counts. Give it the surname alone, in any case, with or without
accents, in Latin or native script.

## Limits

- The sources record citizenship, residence or language, not etymology, and lean to Europe, to men
  and to athletes. The tables that turn their countries into origins are model-labelled.
- An origin is a naming tradition: Spanish covers Spanish-speaking America, Portuguese covers
  Brazil, and English covers Scotland. There is no American, Belgian or Swiss origin.
- Every name gets one of the 69 origins, even a name from none of them, or a word that is no name.
- Burmese, Ethiopian, Somali, Tamil, Mongolian, Tibetan and many Indonesian names have no surname.
- The Indian scripts, Katakana, part of the Cyrillic and most feminine forms, such as Nováková, were
  learnt from spellings made by rule. The figures below cover Latin spellings only.
- Urdu spellings mostly read as Persian or Arabic. Scripts that the sources lack, such as Khmer,
  Burmese and Ethiopic, are not scored.
"""

CREDIT = """\
The weights and counts are licensed under CC BY-SA 4.0
(https://creativecommons.org/licenses/by-sa/4.0/), because two sources are share-alike. The data
was cleaned, reweighted and regrouped; none of its makers endorses this model. Populations are from
GeoNames (CC BY 4.0). For the INE's tables: "Elaboración propia con datos extraídos del sitio web
del INE: www.ine.es".
"""


def _table(header: list[str], rows: list[list[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def model_card(
    reported: Evaluation,
    tuned: Evaluation,
    fasttext: tuple[float, float],
    prior: Mapping[str, float],
) -> str:
    """`reported` and `tuned` measure the twins on `ine_nationality` and on `openfootball`."""
    figures = [
        [name, f"{e.accuracy:.1%}", f"{e.top3_accuracy:.1%}", f"{e.calibration_error:.3f}"]
        for name, e in (
            ("Footballers (used for tuning)", tuned),
            ("Foreign residents of Spain", reported),
        )
    ]
    figures.append(["The same residents, by fastText", *(f"{share:.1%}" for share in fasttext), ""])
    measured = {
        label: [f"{score.precision:.0%}", f"{score.recall:.0%}"]
        for label, score in reported.per_class.items()
        if score.support
    }
    origins = [
        [origin, ORIGINS.region[origin], f"{share:.1%}", *measured.get(origin, ["", ""])]
        for origin, share in prior.items()
    ]
    confusions = [[c.label, c.predicted, f"{c.share:.0%}"] for c in reported.confusions][:12]
    sources = [[s.id, s.labelled_by, s.licence] for s in SOURCES.values()]
    return f"""{INTRODUCTION}
## Accuracy

The bundled model learnt from every source. These figures come from twins made the same way
without the source that they are measured on. The footballers (`openfootball`) count one each. For
the residents (`ine_nationality`, {len(measured)} origins), origins count equally and names by their
bearers. Some origins have only a few names there, so a rebuild can move these figures by a point;
and nationality is not a name's origin. The register omits names with under five bearers, and so
most stray labels: the model is too cautious there, and a little too confident on the footballers.
fastText (`minn=2 maxn=5 dim=64`) learnt from the same rows and weights as the twin's network.

{_table(["People", "Top 1", "Top 3", "Calibration error"], figures)}
The commonest confusions among the residents:

{_table(["Nationality's origin", "Answer", "Share of that origin"], confusions)}
## Origins

Probabilities assume the prior below, which is proportional to
population^{POPULATION_POWER} × (people in the corpus)^{CORPUS_POWER}.
`elman shares` estimates a list's own mix, and `--prior` applies a known one. Precision and recall
are on the residents, and blank for origins that they lack.

{_table(["Origin", "Region", "Prior", "Precision", "Recall"], origins)}
## Sources and licence

{CREDIT}
{_table(["Source", "Labelled by", "Licence"], sources)}"""
