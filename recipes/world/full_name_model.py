"""Join the surname and given-name models into one model of full names."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import elman
from elman.model.calibration import HeldOutSample
from elman.model.model import STRUCTURE_SHAPE, FullNameModel, Model, RoleFrequencies
from elman.names.parser import GIVEN_FIRST, SURNAME_FIRST
from elman.names.roles import encode_frequencies
from elman.names.word_table import hash_words

# Chosen on the `val` rows of the lists of people, by log loss, top-1 and calibration error.
EXPONENTS = (0.84, 0.7, 0.84, 0.65, 0.35)  # in the order of `elman.names.combiner`
NOISE_RATE = 0.016
MOBILITY, ENGLISH_MOBILITY = 0.003, 0.08
ENGLISH_SPEAKING = ("English", "Irish", "Welsh")
ROLE_WORD_COUNT = 440_000  # six bytes each
HELD_OUT_ROW_COUNT = 7_000


def combine_models(
    surname: Model, given: Model, roles: pd.DataFrame, people: pd.DataFrame
) -> elman.Classifier:
    """Return the full-name classifier. `people` were held out of both models."""
    parameters = FullNameModel(
        given=replace(given, card="", held_out=None),
        roles=build_role_frequencies(roles),
        structure=build_structure_table(surname.classes, surname.prior),
        exponents=np.float32(EXPONENTS),
        mobility=np.float32(
            np.where(np.isin(surname.classes, ENGLISH_SPEAKING), ENGLISH_MOBILITY, MOBILITY)
        ),
        noise_rate=NOISE_RATE,
    )
    model = replace(surname, reads_names=True, full_names=parameters)
    sample = score_held_out_people(elman.Classifier(model), people)
    return elman.Classifier(replace(model, full_names=replace(parameters, held_out=sample)))


def build_role_frequencies(roles: pd.DataFrame) -> RoleFrequencies:
    """Keep the most frequent words. Given names count twice, as unseen words pass for surnames."""
    keys = (hash_words(roles.word.tolist()) >> 32).astype(np.uint32)
    totals = roles[["given", "surname"]].groupby(keys).sum()
    kept = totals.loc[(2 * totals.given + totals.surname).nlargest(ROLE_WORD_COUNT).index]
    kept = kept.sort_index()
    codes = encode_frequencies(kept.given.to_numpy(), kept.surname.to_numpy())
    return RoleFrequencies(kept.index.to_numpy(np.uint32), codes)


def build_structure_table(classes: tuple[str, ...], prior: np.ndarray) -> np.ndarray:
    """Return log P(shape | origin) / P(shape), for each order and number of parts."""
    rates = pd.read_csv(Path(__file__).with_name("name_structure.csv"), index_col="origin")
    rates = rates.reindex(classes).fillna(rates.loc["other"])
    surname_first, second_surname, second_given = rates.to_numpy().T
    table = np.ones((*STRUCTURE_SHAPE, len(classes)))
    table[GIVEN_FIRST] *= 1 - surname_first
    table[SURNAME_FIRST] *= surname_first
    table[:, 1, 1:] *= 1 - second_surname
    table[:, 2] *= second_surname
    table[:, :, 1] *= 1 - second_given
    table[:, :, 2] *= second_given
    return np.log(table / (table @ prior)[..., None]).astype(np.float32)


def score_held_out_people(classifier: elman.Classifier, people: pd.DataFrame) -> HeldOutSample:
    """Draw people by weight, at even steps from the worst prediction to the best."""
    probabilities = classifier.predict_proba(people.surname, given=people.given)
    labels = pd.Index(classifier.classes).get_indexer(people.origin)
    scores = probabilities[np.arange(len(labels)), labels]
    order = np.argsort(scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
    totals = np.cumsum(people.weight.to_numpy()[order])
    steps = (np.arange(HELD_OUT_ROW_COUNT) + 0.5) * totals[-1] / HELD_OUT_ROW_COUNT
    rows, draw_counts = np.unique(order[np.searchsorted(totals, steps)], return_counts=True)
    return HeldOutSample.from_probabilities(probabilities[rows], labels[rows], draw_counts)
