"""Sample held-out people, remove them from the counts, and weight them."""

import numpy as np
import pandas as pd

import elman
from elman.model.calibration import HeldOutSample
from recipes.world.corpus import Corpus, count_name_parts
from recipes.world.full_names import tokenize_given_names
from recipes.world.sources.records import GIVEN
from recipes.world.variants import UNACCENTED_RATE, remove_accents
from recipes.world.weighting import KEY_COLUMNS, compute_person_counts, lower_names

MAX_PEOPLE_PER_GROUP = 1_200  # a group is an origin and a script
MAX_CORPUS_FRACTION = 0.07  # of a group's person count, in either role
RESPELLED_FRACTION = 0.3  # of the held-out people whom the dictionary covers
RESPELLED_SCRIPTS = {
    "Russian": "Cyrillic",
    "Belarusian": "Cyrillic",
    "Central Asian": "Cyrillic",
    "Ukrainian": "Cyrillic",
    "Bulgarian": "Cyrillic",
    "Israeli": "Hebrew",
}
STORED_SAMPLE_SIZE = 7_500
_GROUP_COLUMNS = ["origin", "script"]


def split_people(corpus: Corpus, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `rows` (see `compute_person_counts`) without a sample of people, and that sample.

    Counts are subtracted after the sources are merged, which removes the people from Wikidata's
    anonymous counts too.
    """
    people = corpus.people[corpus.people.is_verbatim].sample(frac=1, random_state=0)
    totals = (
        rows.groupby([*_GROUP_COLUMNS, "role"]).person_count.sum().groupby(_GROUP_COLUMNS).min()
    )
    limits = (MAX_CORPUS_FRACTION * totals).clip(upper=MAX_PEOPLE_PER_GROUP).rename("limit")
    ranks = people.groupby(_GROUP_COLUMNS).cumcount()
    people = people[ranks + 1 <= people.join(limits, on=_GROUP_COLUMNS).limit]
    keys = ["role", *KEY_COLUMNS]
    removed = compute_person_counts(count_name_parts(people)).set_index(keys).person_count
    rows = rows.join(removed.rename("removed"), on=keys)
    rows["person_count"] -= rows.pop("removed").fillna(0)
    people = people.assign(surname=people.surnames.map(" ".join)).reset_index(drop=True)
    people = _respell_people(people, corpus.spellings)
    return rows[rows.person_count > 0], people[
        ["given", "surname", "name", *_GROUP_COLUMNS, "source"]
    ]


def _respell_people(people: pd.DataFrame, spellings: pd.DataFrame) -> pd.DataFrame:
    """Replace some names by Wikidata's native spellings of their words."""
    people = people.copy()
    for origin, script in RESPELLED_SCRIPTS.items():
        dictionary = spellings[spellings.script == script].set_index("latin").native
        group = people[(people.origin == origin) & (people.script == "Latin")]
        given, surname = (
            lower_names(group[column]).map(dictionary).dropna().map(str.capitalize)
            for column in ("given", "surname")
        )
        index = given.index.intersection(surname.index)
        for row in index[: int(RESPELLED_FRACTION * len(index))]:
            values = given[row], surname[row], f"{given[row]} {surname[row]}"
            people.loc[row, ["given", "surname", "name"]] = values
            people.loc[row, ["script", "source"]] = script, "wikidata_spellings"
    return people


def add_weights(people: pd.DataFrame, surname_rows: pd.DataFrame) -> pd.DataFrame:
    """Add `weight`, which follows the mass of each origin and script; small groups get less."""
    masses = people.join(surname_rows.groupby(_GROUP_COLUMNS).mass.sum(), on=_GROUP_COLUMNS).mass
    weights = masses / (people.groupby(_GROUP_COLUMNS).origin.transform("size") + 30)
    return people.assign(weight=weights / weights.mean())


def extract_role(people: pd.DataFrame, role: str) -> pd.DataFrame:
    """Return `people` with `name` set to the surname or the first given name, as lists spell it."""
    if role == GIVEN:
        pairs = zip(people.given, people.origin, strict=True)
        names = pd.Series([next(iter(tokenize_given_names(*pair)), "") for pair in pairs])
    else:
        names = people.surname
    names = lower_names(names)
    draws = np.random.default_rng(0).random(len(people))
    is_unaccented = (people.script == "Latin") & (draws < UNACCENTED_RATE)
    people = people.assign(name=names.mask(is_unaccented, names.map(remove_accents)))
    return people[people.name != ""].reset_index(drop=True)


def score_sample(classifier: elman.Classifier, people: pd.DataFrame) -> HeldOutSample:
    """Return the probabilities that a model file stores for prediction sets and intervals."""
    people = people.sample(min(STORED_SAMPLE_SIZE, len(people)), random_state=0)
    probabilities = classifier.predict_proba(people.name)
    is_scored = ~np.isnan(probabilities[:, 0])
    labels = pd.Index(classifier.classes).get_indexer(people.origin)[is_scored]
    return HeldOutSample.from_probabilities(
        probabilities[is_scored], labels, people.weight.to_numpy()[is_scored]
    )
