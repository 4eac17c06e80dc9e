"""Train on the weighted corpus, and estimate label noise from out-of-fold predictions."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import elman
from elman.model.calibration import Calibration
from recipes.world.spelling import fold_name

SETTINGS = {
    "units": 32,
    "step_buckets": 8_192,
    "orders": 3,
    "longest": 5,
    "gram_width": 32,
    "gram_buckets": 65_536,
    "gram_damping": 2,
    "dense_rate": 0.006,
    "counted": 5,
    "least_count": 6,
    "arbiter_units": 0,  # it would add a third to the time, for 0.1 points of top-1
    "counted_weight": 1.8,  # chosen on held-out names, since training has no validation split
}
EPOCHS, FOLD_EPOCHS = 4, 2
FOLD_COUNT = 4
# The count table covers frequent names, so weights are sublinear in the count. They are sublinear
# in `unit_mass` too, or the network would memorise the few names of small origins.
COUNT_EXPONENT, UNIT_MASS_EXPONENT = 0.5, 0.5
AUXILIARY_NAME_COUNT = 2_500  # per origin
NOISE_LIKELIHOOD_RATIO = 0.2  # a label with this likelihood ratio keeps half its weight


def create_training_rows(
    rows: pd.DataFrame, other_role_rows: pd.DataFrame, auxiliary_weight: float
) -> pd.DataFrame:
    """Return `rows` with `weight`, plus each origin's most frequent Latin names in the other role.

    Those auxiliary names have the same orthography, and count `auxiliary_weight` times as much.
    """
    auxiliary = other_role_rows[other_role_rows.script == "Latin"].sample(frac=1, random_state=0)
    auxiliary = auxiliary.sort_values("person_count", ascending=False, kind="stable")
    auxiliary = auxiliary.groupby("origin").head(AUXILIARY_NAME_COUNT)
    both = pd.concat(
        [rows.assign(is_auxiliary=False), auxiliary.assign(is_auxiliary=True)], ignore_index=True
    )
    weights = np.minimum(both.person_count, both.person_count**COUNT_EXPONENT)
    weights *= both.unit_mass**UNIT_MASS_EXPONENT * np.where(both.is_auxiliary, auxiliary_weight, 1)
    return both.assign(weight=weights)


def train_network(rows: pd.DataFrame, *, is_fold: bool = False) -> elman.Classifier:
    """Return an uncalibrated classifier trained on all `rows`."""
    classifier = elman.train(
        rows.name,
        rows.origin,
        weights=rows.weight,
        target="origin",
        hold_out=0,
        epochs=FOLD_EPOCHS if is_fold else EPOCHS,
        settings=SETTINGS | {"least_count": 2} if is_fold else SETTINGS,
    )
    identity = Calibration.create_identity(len(classifier.classes))
    return elman.Classifier(replace(classifier.model, calibration=identity))


def assign_folds(names: pd.Series) -> np.ndarray:
    """Return each name's fold index. Spellings that differ only in accents share a fold."""
    return np.array([zlib.crc32(fold_name(name).encode()) % FOLD_COUNT for name in names.tolist()])


@dataclass(frozen=True)
class OutOfFoldClassifiers:
    """`classifiers[k]` was trained without the names of fold `k`."""

    classifiers: list[elman.Classifier]

    def predict_proba(self, names: pd.Series) -> np.ndarray:
        """Return (names, origins) probabilities, each from the classifier of the name's fold."""
        folds = assign_folds(names)
        probabilities = np.empty((len(names), len(self.classifiers[0].classes)), np.float32)
        for fold, classifier in enumerate(self.classifiers):
            probabilities[folds == fold] = classifier.predict_proba(names[folds == fold])
        return probabilities

    def estimate_label_confidence(self, rows: pd.DataFrame, prior: pd.Series) -> np.ndarray:
        """Return a value in [0, 1] per row; low for a label that is probably an immigrant's.

        It increases with the likelihood ratio P(spelling | origin) / P(spelling).
        """
        labels = prior.index.get_indexer(rows.origin)
        probabilities = self.predict_proba(rows.name)[np.arange(len(rows)), labels]
        ratios = probabilities / prior.to_numpy()[labels]
        # Labels in other scripts are rarely immigrants', and too few for a reliable estimate.
        is_estimated = (rows.script == "Latin") & ~np.isnan(ratios)
        return np.where(is_estimated, ratios / (ratios + NOISE_LIKELIHOOD_RATIO), 1)
