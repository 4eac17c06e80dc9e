"""Read a list batch by batch: split cells into people, and count them by group and name."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from elman.analysis.shares.counter import GroupFactorizer, PairCounter
from elman.analysis.shares.grouping import Groups, merge_groups
from elman.analysis.shares.sample import (
    GroupSample,
    Records,
    ScoredNames,
    VerifiedRows,
    merge_spellings,
    score_names,
)
from elman.analysis.shares.subsampling import subsample_counts
from elman.analysis.shares.verified import VerifiedLabelParser
from elman.errors import ElmanError, Parameter
from elman.inference.postprocessing import LabelLevel
from elman.inference.predictor import validate_name_format
from elman.inference.scoring import Scorer
from elman.names.people import split_people
from elman.names.plain_words import find_plain_words
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.name_columns import join_name_columns
from elman.preprocessing.status import STATUSES
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

COUNT_MODES = ("each", "fractional", "first", "last")
_MAX_ROW_COUNT = 10**12
_LABEL_BITS = 16  # of a key that packs a group and a label


class ShareOptions(TypedDict, total=False):
    """The keyword options of `shares` and `compare` that do not name a column."""

    level: str | None
    groups: Any
    name_format: str
    count: str


class Batch(NamedTuple):
    """Parallel columns of some rows."""

    texts: Utf8Array
    keys: Sequence[Utf8Array] = ()  # one per `by` column
    weights: Array | None = None
    given: Utf8Array | None = None
    verified: Utf8Array | None = None


class ScoredList(NamedTuple):
    """All rows, scored. `samples` is parallel to `groups.values`."""

    names: ScoredNames
    groups: Groups
    samples: list[GroupSample]
    status_counts: dict[str, float]  # only those above 0


class NameCollector:
    """Accumulates the batches of one list. The options are those of `ShareOptions`."""

    def __init__(
        self,
        scorer: Scorer,
        by_names: Sequence[str],
        *,
        has_given: bool = False,
        has_verified: bool = False,
        splits_cells: bool = True,
        level: str | None = None,
        groups: Any = None,
        name_format: str = "auto",
        count: str = "each",
    ) -> None:
        validate_name_format(scorer.predictor, name_format, has_given=has_given)
        if count not in COUNT_MODES:
            choices = ", ".join(map(repr, COUNT_MODES))
            raise ElmanError(Parameter("count"), f" must be one of {choices}; got {count!r}.")
        for index, name in enumerate(by_names):
            if name in by_names[:index]:
                raise ElmanError(Parameter("by"), f" names {name!r} twice. Name each column once.")
        self.scorer, self.by_names, self.has_verified = scorer, by_names, has_verified
        self.level = LabelLevel.resolve(scorer.predictor, level, groups)
        self.group_factorizer = GroupFactorizer(len(by_names))
        if count != "each" and (name_format == "surname" or has_given):
            other = Parameter("given") if has_given else Parameter("name_format", name_format)
            raise ElmanError(
                Parameter("count", count),
                " applies to lists of people, but with ",
                other,
                " each cell is one person. Omit one of them.",
            )
        self._name_format, self._count_mode = name_format, count
        self._splits_cells = splits_cells and name_format != "surname" and not has_given
        self._label_parser = VerifiedLabelParser(scorer.predictor, self.level)
        self._texts = TextFactorizer()
        self._text_counter, self._verified_counter = PairCounter(), PairCounter()
        # Per batch: the raw group, size and count of each record, and its people's text indices.
        self._record_parts: list[tuple[Array, Array, Array, Array]] = []

    def add(self, batch: Batch) -> None:
        texts, counts, row_count = batch.texts, batch.weights, len(batch.texts.starts)
        if not row_count:
            return
        groups = self.group_factorizer.factorize(batch.keys, row_count)
        if batch.given is not None:
            texts = join_name_columns(texts, batch.given)
        texts, sizes = self._select_people(texts)
        labels = None if batch.verified is None else self._label_parser.parse(batch.verified)
        text_indices = self._texts.factorize(texts)
        if sizes is not None:
            is_record = sizes > 1
            if labels is not None and (labels[is_record] >= 0).any():
                raise ElmanError(
                    Parameter("verified"),
                    " has one label for a cell of several people. Use one row per person, as "
                    "`elman annotate --explode` writes, or pass ",
                    Parameter("count", "first"),
                    ".",
                )
            counts = np.ones(row_count) if counts is None else counts
            counts = counts / sizes if self._count_mode == "fractional" else counts
            members = text_indices[np.repeat(is_record, sizes)]
            self._record_parts.append(
                (groups[is_record], sizes[is_record], counts[is_record], members)
            )
            groups, counts = np.repeat(groups, sizes), np.repeat(counts, sizes)
            labels = None if labels is None else np.repeat(labels, sizes)
        self._text_counter.add(groups, text_indices, counts)
        if labels is not None:
            rows = np.flatnonzero(labels >= 0)
            self._verified_counter.add(
                groups[rows] << _LABEL_BITS | labels[rows],
                text_indices[rows],
                None if counts is None else counts[rows],
            )

    def subsample_texts(self, sample_size: int) -> None:
        """Keep at most `sample_size` texts per raw group. Not for records or verified rows."""
        assert not self._record_parts
        if self._texts.count <= sample_size:
            return
        groups, indices, counts = self._text_counter.get_pairs()
        texts = self._texts.texts()
        self._texts, self._text_counter = TextFactorizer(), PairCounter()
        for rows in _split_by_group(groups, groups[-1] + 1):
            counts[rows] = subsample_counts(texts.take(indices[rows]), counts[rows], sample_size)
        kept = np.flatnonzero(counts)
        new_indices = self._texts.factorize(texts.take(indices[kept]))
        self._text_counter.add(groups[kept], new_indices, counts[kept])

    def score_list(self) -> ScoredList:
        """Score each distinct text once, and merge the spellings of names and of groups."""
        raw_groups, text_indices, counts = self._text_counter.get_pairs()
        if not counts.sum() <= _MAX_ROW_COUNT:
            raise ElmanError(
                f"The weights add up to over {_MAX_ROW_COUNT:,}. They must count rows."
            )
        names, hashes = score_names(self.scorer, self._texts.texts(), self._name_format)
        name_indices, name_rows = merge_spellings(names.status, hashes)
        status_totals = np.bincount(names.status[text_indices], counts, len(STATUSES)).tolist()
        raw_values = self.group_factorizer.get_values()
        groups = merge_groups(
            self.by_names, raw_values, np.bincount(raw_groups, counts, len(raw_values))
        )
        group_indices, members, counts = _count_scored(
            groups.raw_to_group[raw_groups], name_indices[text_indices], counts
        )
        group_rows = _split_by_group(group_indices, len(groups.values))
        group_names = [members[rows] for rows in group_rows]
        samples = map(
            GroupSample,
            [name_rows[each] for each in group_names],
            [counts[rows] for rows in group_rows],
            self._build_records(groups, name_indices, hashes, group_names),
            self._build_verified_rows(groups, name_indices, group_names),
        )
        status_counts = {
            s: total for s, total in zip(STATUSES, status_totals, strict=True) if total
        }
        return ScoredList(names, groups, list(samples), status_counts)

    def _select_people(self, cells: Utf8Array) -> tuple[Utf8Array, Array | None]:
        """Return the people that count, and how many each cell has; None if each has one."""
        if not self._splits_cells or find_plain_words(cells).all():
            return cells, None
        names, offsets = split_people(self.scorer.predictor, cells)
        if self._count_mode == "first":
            return names.take(offsets[:-1]), None
        if self._count_mode == "last":
            return names.take(offsets[1:] - 1), None
        return names, np.diff(offsets) if offsets[-1] > len(cells.starts) else None

    def _build_records(
        self, groups: Groups, name_indices: Array, hashes: Array, group_names: Sequence[Array]
    ) -> list[Records | None]:
        """Return each group's records. Those with the same scored people are one cluster."""
        if not self._record_parts:
            return [None] * len(group_names)
        raw_groups, sizes, counts, texts = map(
            np.concatenate, zip(*self._record_parts, strict=True)
        )
        is_kept = (name_indices[texts] >= 0) & np.repeat(counts > 0, sizes)
        starts = np.cumsum(sizes) - sizes
        record_hashes = np.add.reduceat(np.where(is_kept, hashes[texts], np.uint64(0)), starts)
        sizes, members = np.add.reduceat(is_kept, starts), name_indices[texts[is_kept]]
        _, first_records, distinct_indices = np.unique(
            record_hashes, return_index=True, return_inverse=True
        )
        counter = PairCounter()
        counter.add(groups.raw_to_group[raw_groups], distinct_indices, counts)
        group_indices, distinct_indices, counts = counter.get_pairs()
        records = first_records[distinct_indices]
        starts, sizes = (np.cumsum(sizes) - sizes)[records], sizes[records]
        offsets = np.append(0, np.cumsum(sizes))
        members = members[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
        return [
            Records(
                offsets[rows.start : rows.stop + 1] - offsets[rows.start],
                np.searchsorted(names, members[offsets[rows.start] : offsets[rows.stop]]),
                counts[rows],
            )
            for names, rows in zip(
                group_names, _split_by_group(group_indices, len(group_names)), strict=True
            )
        ]

    def _build_verified_rows(
        self, groups: Groups, name_indices: Array, group_names: Sequence[Array]
    ) -> list[VerifiedRows | None]:
        keys, text_indices, counts = self._verified_counter.get_pairs()
        label_mask = (1 << _LABEL_BITS) - 1
        keys = groups.raw_to_group[keys >> _LABEL_BITS] << _LABEL_BITS | keys & label_mask
        keys, members, counts = _count_scored(keys, name_indices[text_indices], counts)
        group_rows = _split_by_group(keys >> _LABEL_BITS, len(group_names))
        return [
            VerifiedRows(
                np.searchsorted(names, members[rows]), keys[rows] & label_mask, counts[rows]
            )
            if rows.stop > rows.start
            else None
            for names, rows in zip(group_names, group_rows, strict=True)
        ]


def _count_scored(groups: Array, name_indices: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Sum `counts` by group and name, without unscored names and counts of 0."""
    is_kept, counter = (name_indices >= 0) & (counts > 0), PairCounter()
    counter.add(groups[is_kept], name_indices[is_kept], counts[is_kept])
    return counter.get_pairs()


def _split_by_group(sorted_groups: Array, group_count: int) -> list[slice]:
    offsets = np.searchsorted(sorted_groups, np.arange(group_count + 1)).tolist()
    return list(map(slice, offsets[:-1], offsets[1:]))
