"""Estimate and compare all groups of a list, and report what limits the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from elman.analysis.shares.blas import run_with_serial_blas
from elman.analysis.shares.collector import NameCollector
from elman.analysis.shares.differences import (
    Differences,
    adjust_p_values,
    compute_bounds,
    compute_p_values,
    estimate_differences,
)
from elman.analysis.shares.estimator import Estimate, ShareEstimator
from elman.analysis.shares.grouping import normalize_value
from elman.analysis.shares.results import MIN_ADJUSTED_SHARE, SHARE_COLUMNS, Comparison, Shares
from elman.errors import ElmanError, Message, Parameter
from elman.inference.input_warnings import get_status_warnings
from elman.inference.label_tables import format_labels
from elman.preprocessing.utf8 import cell_to_text
from elman.runtime.array_types import Array
from elman.runtime.arrow_buffers import build_numeric_array

_MIDNIGHT = " 00:00:00"  # a date matches a timestamp
_MIN_NAME_COUNT = 30  # of distinct names in a group, below which there is a warning
_MAX_NAME_FRACTION = 0.2  # of a group's rows under one name, above which there is a warning


def validate_by_names(by_names: Sequence[str]) -> None:
    """Raise if a `by` column of `shares` has the name of a result column."""
    for name in by_names:
        if name in SHARE_COLUMNS:
            raise ElmanError(
                f"The result has its own column {name!r}. Rename yours to use it in ",
                Parameter("by"),
                ".",
            )


class ShareAggregator:
    """Scores the rows in `collector`, and estimates each group's shares.

    `keys` has each `by` column's cells, one per raw group. `source_groups` is (columns, groups):
    the raw group whose cell represents each value.
    """

    def __init__(self, collector: NameCollector, keys: Sequence[pa.Array] = ()) -> None:
        self._collector, level = collector, collector.level
        names, groups, self._samples, status_counts = collector.score_list()
        self.source_groups = groups.source_groups
        unscored = {status: count for status, count in status_counts.items() if status != "ok"}
        status_warnings = get_status_warnings(status_counts)
        if "ok" not in status_counts:
            raise ElmanError(
                f"There is no text to estimate shares from ({_format_counts(unscored)}). ",
                *status_warnings[:1] or [Message("Check ", Parameter("column"), ".")],
            )
        if collector.has_verified and not any(sample.verified for sample in self._samples):
            raise ElmanError(Parameter("verified"), " has no label on any row that can be scored.")
        self._estimator = ShareEstimator(collector.scorer.predictor, level, names)
        estimates = np.full((len(Estimate._fields), len(groups.values), len(level.labels)), np.nan)

        def estimate_group(group: int) -> None:
            estimates[:, group] = self._estimator.estimate(self._samples[group])

        row_counts = np.array([sample.counts.sum() for sample in self._samples])
        scored_groups = np.flatnonzero(row_counts).tolist()
        run_with_serial_blas(estimate_group, scored_groups, collector.scorer.threads)
        share, low, high, self._variance = estimates
        row_counts = np.where(row_counts < 1, row_counts, row_counts.round(6))  # fractions' sums
        notes = [*level.warnings, *groups.warnings, *status_warnings]
        if unscored:
            notes.append(f"Rows left out of the shares: {_format_counts(unscored)}.")
        key_columns = zip(collector.by_names, keys, groups.source_groups, strict=False)
        self.shares = Shares(
            target=level.target,
            labels=level.labels,
            groups=groups.values,
            share=share,
            low=low,
            high=high,
            names=row_counts if (row_counts % 1).any() else row_counts.astype(np.int64),
            unscored=unscored,
            notes=notes + self._get_group_warnings(),
            keys={name: key.take(build_numeric_array(rows)) for name, key, rows in key_columns},
        )

    def compare_groups(self, reference: Any) -> Comparison:
        """Compare each group with the one whose value is `reference`, or with the first."""
        index = self._find_reference(reference)
        results: list[Differences] = []
        if self._collector.has_verified:
            results.append(self._subtract_verified_shares(index))
        else:
            run_with_serial_blas(
                lambda _: results.append(
                    estimate_differences(self._estimator, self._samples, index)
                ),
                [index],
                1,
            )
        [differences] = results
        differences.difference[index] = np.nan
        differences = differences._replace(difference=np.clip(differences.difference, -1, 1))
        p_values = compute_p_values(differences)
        # A filter on the pooled share is independent of the tests, so Holm's guarantee holds.
        row_counts = self.shares.names[:, None]
        label_counts = self.shares.share * row_counts
        pooled_shares = (label_counts + label_counts[index]) / (row_counts + row_counts[index])
        family = np.where(pooled_shares >= MIN_ADJUSTED_SHARE, p_values, np.nan)
        return Comparison(
            self.shares,
            index,
            differences.difference,
            *compute_bounds(differences),
            p_values,
            adjust_p_values(family),
        )

    def _find_reference(self, reference: Any) -> int:
        values = [value for (value,) in self.shares.groups]
        scored_groups: list[int] = np.flatnonzero(self.shares.names).tolist()
        if len(scored_groups) < 2:
            raise ElmanError(
                "A comparison needs two groups with scored rows, but ",
                Parameter("by"),
                f" gives only {values[scored_groups[0]]!r}.",
            )
        if reference is None:
            return scored_groups[0]
        text = cell_to_text(reference)
        key = normalize_value(text).removesuffix(_MIDNIGHT)
        for group in scored_groups:
            if normalize_value(values[group]).removesuffix(_MIDNIGHT) == key:
                return group
        raise ElmanError(
            Parameter("reference"),
            f" is {text[:60]!r}, but the groups with scored rows are "
            f"{format_labels([values[group][:60] for group in scored_groups])}.",
        )

    def _subtract_verified_shares(self, reference: int) -> Differences:
        share, variance = self.shares.share, self._variance
        unverified = np.flatnonzero(np.isnan(variance[:, 0]) & (self.shares.names > 0))
        if len(unverified):
            raise ElmanError(
                Parameter("verified"),
                f" has no label in the group {self.shares.groups[unverified[0]][0][:60]!r}. "
                "Verify a random sample of every group's rows.",
            )
        confusion: Array = np.zeros(share.shape[1])
        return Differences(share - share[reference], variance + variance[reference], confusion)

    def _get_group_warnings(self) -> list[str]:
        counts = [sample.counts for sample in self._samples]
        name_counts = np.array(list(map(len, counts)))
        is_dominated = [each.max(initial=0) > _MAX_NAME_FRACTION * each.sum() for each in counts]
        is_unverified = [self._collector.has_verified and not s.verified for s in self._samples]
        masks = {
            "no text could be scored, so there are no shares": name_counts == 0,
            f"there are under {_MIN_NAME_COUNT} distinct names, so the shares are imprecise": (
                (name_counts > 0) & (name_counts < _MIN_NAME_COUNT)
            ),
            f"one name has over {_MAX_NAME_FRACTION:.0%} of the rows, so the shares depend on it": (
                (name_counts >= _MIN_NAME_COUNT) & is_dominated
            ),
            "no row is verified, so the intervals rely on the model": (
                (name_counts > 0) & is_unverified
            ),
        }
        warnings: list[str] = []
        for problem, mask in masks.items():
            if mask.any():
                scope = f"{mask.sum():,} of {len(mask):,} groups" if len(mask) > 1 else "this list"
                warnings.append(Message(f"In {scope}, {problem}."))
        return warnings


def _format_counts(status_counts: dict[str, float]) -> str:
    return ", ".join(f"{n:,.10g} {status}" for status, n in status_counts.items()) or "no rows"
