"""Apply the prediction options to probabilities: label level, prior, top-k and prediction sets."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from elman.errors import ElmanError, Parameter
from elman.inference.cpu.ranking import reweight_probabilities, select_top_k
from elman.inference.label_groups import match_groups
from elman.inference.predictions import PredictionArrays
from elman.inference.predictor import Predictor, ProbabilityBlock
from elman.inference.priors import match_prior
from elman.kernels.packing import pad_columns, round_up_to_panel
from elman.model.calibration import HeldOutSample, compute_conformal_threshold
from elman.preprocessing.status import UNCERTAIN
from elman.runtime.array_types import Array, Float32Array


class PredictionOptions(TypedDict, total=False):
    """The keyword options of `Classifier.predict` and `Classifier.annotate`."""

    top: int
    probabilities: bool
    min_probability: float
    coverage: float | None
    level: str | None
    groups: Any
    prior: Any
    name_format: str
    details: bool


@dataclass(frozen=True)
class LabelLevel:
    """The labels of a result: the model's classes, its regions or the user's groups."""

    target: str
    labels: tuple[str, ...]
    groups: Array  # each class's index in `labels`
    warnings: tuple[str, ...] = ()  # about omitted labels; each is a `Message`

    @classmethod
    def resolve(cls, predictor: Predictor, level: str | None, groups: Any = None) -> "LabelLevel":
        """Return the level that `level` names, or that `groups` defines (see `match_groups`)."""
        if level in (None, predictor.target):
            if groups is None:
                return cls(predictor.target, predictor.classes, np.arange(len(predictor.classes)))
            matched = match_groups(predictor, groups)
            return cls("group", matched.names, matched.class_to_group, tuple(matched.warnings))
        if level != "region" or predictor.regions is None:
            levels = [predictor.target, "region"] if predictor.regions else [predictor.target]
            choices = " or ".join(map(repr, levels))
            raise ElmanError(f"This model has no level {level!r}. Use {choices}.")
        if groups is not None:
            raise ElmanError(
                "Pass ",
                Parameter("groups"),
                " or ",
                Parameter("level", level),
                ", not both. A grouping may have regions as its labels.",
            )
        regions, class_to_region = np.unique(predictor.regions, return_inverse=True)
        return cls("region", tuple(regions.tolist()), class_to_region)

    def sum_by_label(self, class_values: Array) -> Array:
        """Sum one value per class into one per label."""
        return np.bincount(self.groups, class_values, len(self.labels))


def require_held_out_sample(
    predictor: Predictor, purpose: str, *, full_names: bool = False
) -> HeldOutSample:
    """Return the held-out sample of full names or of other texts, or else the one that exists."""
    samples = predictor.held_out, predictor.full_name_held_out
    sample = samples[full_names] or samples[not full_names]
    if sample is None:
        raise ElmanError(
            f"This model keeps no held-out sample, which {purpose} need. "
            "Train one with `elman train`, on enough rows to hold out 20: a few hundred."
        )
    return sample


class Postprocessor:
    """Validated options, to apply to blocks of probabilities from any thread."""

    def __init__(
        self,
        predictor: Predictor,
        *,
        top: int = 1,
        probabilities: bool = False,
        min_probability: float = 0.0,
        coverage: float | None = None,
        level: str | None = None,
        groups: Any = None,
        prior: Any = None,
    ) -> None:
        if top < 1:
            raise ElmanError(Parameter("top"), f" must be at least 1, got {top}.")
        if not 0 <= min_probability <= 1:
            raise ElmanError(
                Parameter("min_probability"), f" must be from 0 to 1, got {min_probability}."
            )
        self.level = LabelLevel.resolve(predictor, level, groups)
        label_count = len(self.level.labels)
        self._min_probability = min_probability
        self._widths = (
            min(top, label_count),
            label_count if probabilities else 0,
            0 if coverage is None else label_count,
        )
        self._reverse_indices = pad_columns(np.arange(label_count, 0, -1, dtype=np.float32)[None])
        self.warnings = list(self.level.warnings)  # about the options; each is a `Message`
        self._factors: Array | None = None
        if prior is not None:
            self._factors, prior_warnings = match_prior(predictor, prior)
            self.warnings += prior_warnings
        elif self.level.labels is not predictor.classes:
            self._factors = np.ones(len(predictor.classes))
        if coverage is not None:
            self._threshold, self._full_name_threshold = (
                self._compute_threshold(predictor, coverage, full_names, prior is not None)
                for full_names in (False, True)
            )

    def allocate_arrays(self, rows: int) -> PredictionArrays:
        top, probabilities, sets = self._widths
        return PredictionArrays(
            np.empty(rows, np.uint8),
            np.empty((rows, top), np.int16),
            np.empty((rows, top), np.float32),
            np.empty((rows, probabilities), np.float32),
            np.empty((rows, sets), np.int16),
        )

    def apply(self, block: ProbabilityBlock, out: PredictionArrays) -> None:
        """Fill the rows of `out` that `block` covers. Overwrites the block's probabilities."""
        if isinstance(block.rows, slice):
            self._fill_arrays(block, out, block.rows)
            return
        arrays = self.allocate_arrays(len(block.rows))
        self._fill_arrays(block, arrays, slice(None))
        for source, target in zip(arrays, out, strict=True):
            if target.size:
                target[block.rows] = source

    def _fill_arrays(self, block: ProbabilityBlock, out: PredictionArrays, rows: slice) -> None:
        out.status[rows] = block.status
        probabilities = self._reweight_and_merge(block.probabilities)
        _, probability_count, set_width = self._widths
        if probability_count:
            out.probabilities[rows] = probabilities[:, :probability_count]
        if set_width:
            is_full_name = False if block.is_full_name is None else block.is_full_name[:, None]
            threshold = np.where(is_full_name, self._full_name_threshold, self._threshold)
            is_member = probabilities[:, :set_width] >= threshold.astype(np.float32)
            sizes = np.maximum(is_member.sum(axis=1), 1)
            members = np.empty((len(sizes), sizes.max()), np.int16)
            unused = np.empty(members.shape, np.float32)
            select_top_k(probabilities.copy(), self._reverse_indices, members, unused)
            members[np.arange(members.shape[1]) >= sizes[:, None]] = -1
            out.sets[rows] = -1
            out.sets[rows, : members.shape[1]] = members
        select_top_k(probabilities, self._reverse_indices, out.codes[rows], out.best[rows])
        if self._min_probability:
            out.status[rows][out.best[rows, 0] < self._min_probability] = UNCERTAIN

    def _reweight_and_merge(self, block: Float32Array) -> Float32Array:
        if self._factors is None:
            return block
        out = np.zeros((len(block), round_up_to_panel(len(self.level.labels))), np.float32)
        reweight_probabilities(block, self._factors, self.level.groups, out)
        return out

    def _compute_threshold(
        self, predictor: Predictor, coverage: float, full_names: bool, reweighted: bool
    ) -> float:
        if not 0 < coverage < 1:
            raise ElmanError(
                Parameter("coverage"), f" must be between 0 and 1, such as 0.9; got {coverage}."
            )
        held_out = require_held_out_sample(predictor, "prediction sets", full_names=full_names)
        labels = held_out.labels
        weights: Array = held_out.weights
        if reweighted and self._factors is not None:
            # The sample must represent the population that the prior describes.
            weights = (
                weights
                * (self._factors * predictor.prior)[labels]
                / np.bincount(labels, weights)[labels]
            )
        probabilities = self._reweight_and_merge(held_out.probabilities())
        return compute_conformal_threshold(
            probabilities, self.level.groups[labels], weights, coverage
        )
