"""Accuracy as a function of the top probability: calibration, and coverage by threshold."""

import numpy as np

from elman.analysis.evaluation.result import CalibrationBin, CoveragePoint
from elman.runtime.array_types import Array

_BIN_COUNT = 15
_THRESHOLDS = np.arange(100) / 100


class ConfidenceHistogram:
    """Sums of weight, correct weight and weighted confidence, by bin and by threshold."""

    def __init__(self) -> None:
        self._bin_totals = np.zeros((3, _BIN_COUNT))
        self._threshold_totals = np.zeros((3, len(_THRESHOLDS)))

    def add_rows(self, confidence: Array, is_correct: Array, weights: Array) -> None:
        """Accumulate scored rows."""
        bins = np.searchsorted(np.arange(1, _BIN_COUNT) / _BIN_COUNT, confidence)
        # In float32, as `min_probability` compares them.
        thresholds = np.searchsorted(_THRESHOLDS[1:].astype(np.float32), confidence, side="right")
        for totals, indices in ((self._bin_totals, bins), (self._threshold_totals, thresholds)):
            for total, factor in zip(totals, (1, is_correct, confidence), strict=True):
                total += np.bincount(indices, weights * factor, len(total))

    def compute_calibration_error(self) -> float | None:
        weight, correct, confidence = self._bin_totals
        return float(np.abs(correct - confidence).sum() / weight.sum()) if weight.any() else None

    def list_bins(self) -> list[CalibrationBin]:
        total = float(self._bin_totals[0].sum())
        return [
            CalibrationBin(
                low=index / _BIN_COUNT,
                high=(index + 1) / _BIN_COUNT,
                share=weight / total,
                confidence=confidence / weight,
                accuracy=correct / weight,
            )
            for index, (weight, correct, confidence) in enumerate(self._bin_totals.T.tolist())
            if weight
        ]

    def list_coverage(self, total_weight: float) -> list[CoveragePoint]:
        """`total_weight` includes the unscored rows."""
        totals = np.cumsum(self._threshold_totals.T[::-1], axis=0)[::-1].tolist()
        return [
            CoveragePoint(threshold, min(weight / total_weight, 1.0), correct / weight)
            for threshold, (weight, correct, _) in zip(_THRESHOLDS.tolist(), totals, strict=True)
            if weight
        ]
