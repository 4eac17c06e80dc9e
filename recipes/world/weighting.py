"""Convert counts in many units to one estimate of each name's frequency within its origin."""

import numpy as np
import pandas as pd

from recipes.world import patronymics, variants
from recipes.world.feminine import add_feminine_forms
from recipes.world.native_scripts import add_native_scripts
from recipes.world.romanisation import romanise_rows
from recipes.world.sources.records import GIVEN, SURNAME
from recipes.world.tables import read_table

ORIGINS = pd.DataFrame(read_table("origins")).set_index("origin").sort_index()
POPULATIONS = ORIGINS.population_millions.astype(float)
# These share many people with `wikidata`, so the larger of their sum and its count is used.
OVERLAPPING_SOURCES = ["nana", "olympics", "arabic_names"]
PERSON_SOURCES = [
    *OVERLAPPING_SOURCES,
    *("wikidata", "openfootball", "lk_candidates", "my_candidates", "in_candidates", "camellia"),
]
# A register's effective sample size per distinct name; relatives are not independent samples.
REGISTER_SAMPLE_SIZES = {
    "ine_nationality": 3,
    "ine_spain": 3,
    "dvv_finland": 2,
    "given_registers": 2,
    "georgian_voters": 3,
    "japanese_names": 10,
    "sinonym": 20,
}
CURATED_SOURCES = ["faker", "mimesis"]  # short lists of an origin's most frequent names
MIN_PERSON_COUNT = 0.02
POPULATION_EXPONENT, CORPUS_EXPONENT = 0.35, 0.35
NATIVE_SCRIPT_SHARE = 0.05  # of an origin's prior, per script
INDIAN_SCRIPT_FACTOR = 0.4  # India's native-script lists are divided among eight scripts
KEY_COLUMNS = ["name", "origin", "script"]


def lower_names(names: pd.Series) -> pd.Series:
    """Lower-case `names`; unlike `str.lower`, map a dotted capital I to one character."""
    return names.map(lambda name: name.replace("İ", "i").lower()).astype(str)


def compute_person_counts(names: pd.DataFrame) -> pd.DataFrame:
    """Return one row per role and KEY_COLUMNS, with `person_count`: an effective sample size."""
    groups = names.groupby(["source", "role", "origin", "script"])["count"]
    name_counts, totals = groups.transform("size"), groups.transform("sum")
    register_scales = names.source.map(REGISTER_SAMPLE_SIZES) * name_counts / totals
    person_counts = np.select(
        [
            names.source.isin(PERSON_SOURCES),
            names.source.isin(list(REGISTER_SAMPLE_SIZES)),
            names.source.isin(CURATED_SOURCES),
        ],
        [
            names["count"],
            names["count"] * np.minimum(1, register_scales),
            np.clip(40 / np.sqrt(name_counts), 1, 3),
        ],
        default=1,
    )
    is_overlapping, is_wikidata = names.source.isin(OVERLAPPING_SOURCES), names.source == "wikidata"
    rows = names.assign(
        name=lower_names(names.name),
        overlapping=person_counts * is_overlapping,
        wikidata=person_counts * is_wikidata,
        independent=person_counts * ~(is_overlapping | is_wikidata),
    )
    sums = rows.groupby(["role", *KEY_COLUMNS])[["overlapping", "wikidata", "independent"]].sum()
    combined = np.maximum(sums.overlapping, sums.wikidata) + sums.independent
    return combined.rename("person_count").reset_index()


def add_variants(rows: pd.DataFrame, spellings: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each role's rows with their generated spellings, forms and scripts."""
    given, surnames = (rows[rows.role == role].drop(columns="role") for role in (GIVEN, SURNAME))
    given, surnames = (_merge_rows(part, romanise_rows(part)) for part in (given, surnames))
    given, surnames = (
        _merge_rows(given, patronymics.select_cross_role_names(surnames, GIVEN)),
        _merge_rows(
            add_feminine_forms(surnames),
            patronymics.select_cross_role_names(given, SURNAME),
            patronymics.derive_surnames(given),
        ),
    )
    given = patronymics.add_patronymics(_merge_rows(add_native_scripts(given, spellings)))
    surnames = add_native_scripts(surnames, spellings)
    given, surnames = map(variants.add_unaccented_spellings, (given, surnames))
    return {
        GIVEN: _merge_rows(variants.add_separator_variants(given)),
        SURNAME: _merge_rows(variants.add_joined_particles(surnames)),
    }


def _merge_rows(*parts: pd.DataFrame) -> pd.DataFrame:
    rows = pd.concat(parts).astype({"name": str, "person_count": float})
    rows = rows.groupby(KEY_COLUMNS, as_index=False).person_count.sum()
    return rows[(rows.person_count >= MIN_PERSON_COUNT) & (rows.name != "")].reset_index(drop=True)


def compute_prior(rows: pd.DataFrame) -> pd.Series:
    """Return each origin's prior probability, from its population and its surname counts.

    Lists of authors, patients or customers follow neither the world's population nor Wikipedia's
    coverage, so the prior depends only weakly on each.
    """
    person_counts = rows[rows.role == SURNAME].groupby("origin").person_count.sum()
    weights = POPULATIONS**POPULATION_EXPONENT * person_counts**CORPUS_EXPONENT
    return weights / weights.sum()


def add_probability_mass(rows: pd.DataFrame, prior: pd.Series) -> pd.DataFrame:
    """Add `mass`, the joint probability of name and origin, and `unit_mass`, that per person."""
    groups = rows.groupby(["origin", "script"]).person_count
    name_counts = groups.transform("size")
    # A script with few names is taken to be a minority script of that origin.
    native_shares = NATIVE_SCRIPT_SHARE * name_counts / (name_counts + 200)
    native_shares[rows.origin == "Indian"] *= INDIAN_SCRIPT_FACTOR
    script_shares = np.where(rows.script == "Latin", 1, native_shares)
    unit_mass = rows.origin.map(prior) * script_shares / groups.transform("sum")
    return rows.assign(unit_mass=unit_mass, mass=unit_mass * rows.person_count)
