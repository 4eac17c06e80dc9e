"""A predictor whose true posteriors are known: each class is a normal distribution."""

import numpy as np
import pandas as pd

from elman.analysis.shares.frames import compare_frame_groups, estimate_frame_shares
from elman.inference.predictor import ProbabilityBlock
from elman.inference.scoring import Scorer
from elman.kernels.packing import pad_columns
from elman.model.calibration import HeldOutSample

PRIOR = np.array([0.4, 0.25, 0.15, 0.1, 0.05, 0.05], np.float32)
SHIFTED_SHARES = np.array([0.05, 0.1, 0.15, 0.2, 0.5, 0.0])


def sample_probabilities(rng, shares, size, *, sharpness=1.0, bias=1.0):
    """Return probabilities and true classes. `sharpness` and `bias` miscalibrate unless 1."""
    labels = rng.choice(len(shares), size, p=shares / shares.sum())
    points = rng.normal(size=(size, len(shares))) + 2.5 * np.eye(len(shares))[labels]
    odds = np.exp(2.5 * sharpness * points) * PRIOR * bias
    return (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32), labels


def sample_held_out(rng, size=3000, shares=PRIOR, **options):
    return HeldOutSample.from_probabilities(
        *sample_probabilities(rng, shares, size, **options), np.ones(size)
    )


class TablePredictor:
    """Scores the text "7" with row 7 of `probabilities`."""

    target, model, regions, full_name_held_out = "label", None, None, None
    reads_names = reads_full_names = is_full_name = False

    def __init__(self, probabilities, held_out, prior=PRIOR):
        self.probabilities, self.held_out, self.prior = probabilities, held_out, prior
        self.classes = tuple(f"c{index}" for index in range(len(prior)))

    def predict_blocks(self, texts, name_format):
        rows = list(map(int, texts.to_strings()))
        yield ProbabilityBlock(
            slice(None),
            np.zeros(len(rows), np.uint8),
            pad_columns(self.probabilities[rows]),
            np.full(len(rows), self.is_full_name),
        )

    def estimate_shares(self, names=None, **columns):
        """Return the shares in class order. `columns` holds the values of column options."""
        frame, options = self._build_frame(names, columns), {name: name for name in columns}
        result = estimate_frame_shares(Scorer(self, 1), frame, "text", **options)
        return result.set_index("label").loc[list(self.classes)]

    def compare_groups(self, names=None, **columns):
        frame, options = self._build_frame(names, columns), {name: name for name in columns}
        result = compare_frame_groups(Scorer(self, 1), frame, "text", **options)
        return result.set_index("label").loc[list(self.classes)]

    def _build_frame(self, names, columns):
        names = np.arange(len(self.probabilities)) if names is None else np.asarray(names)
        return pd.DataFrame({"text": names.astype(str), **columns})
