"""Report how names were parsed: their parts as typed, and each part's evidence."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from elman.kernels.jit import kernel
from elman.names import flags
from elman.names.cleaning import find_kept_words
from elman.names.combiner import Evidence
from elman.names.parser import SPACE, Parses
from elman.names.parts import Parts
from elman.names.words import Words
from elman.preprocessing.status import OK
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array, Float32Array

if TYPE_CHECKING:
    import pyarrow as pa

_FULL_STOP = ord(".")


class ScoredParts(NamedTuple):
    """A batch of names with its parses, their parts, and the parts' probabilities."""

    words: Words
    parses: Parses
    surnames: Parts
    given_names: Parts
    surname_evidence: Evidence
    given_evidence: Evidence


class NamePart(NamedTuple):
    text: str
    role: str  # "surname" or "given"
    probabilities: Float32Array  # from this part alone; NaN if it cannot be scored


def describe_parses(parts: ScoredParts, best_parses: Array, is_known: Array) -> "pa.RecordBatch":
    """Return the `details` columns. `is_known` is a mask of the distinct surname parts."""
    parsed_rows = np.flatnonzero(best_parses >= 0)
    chosen = best_parses[parsed_rows]
    ranges = np.zeros((len(best_parses), 4), np.int64)
    ranges[parsed_rows] = parts.parses.ranges[chosen]
    offsets = parts.surnames.offsets
    unknown_totals = np.append(0, np.cumsum(~is_known[parts.surnames.indices[: offsets[-1]]]))
    known = np.zeros(len(best_parses), np.bool_)
    known[parsed_rows] = unknown_totals[offsets[chosen + 1]] == unknown_totals[offsets[chosen]]
    return _build_batch(parts.words, parts.parses.units, ranges, known)


def describe_cleaned_names(texts: Utf8Array, is_known: Array) -> "pa.RecordBatch":
    """Return the `details` columns of texts that are each read as one surname."""
    words, is_kept = find_kept_words(texts, screen=False)
    offsets = np.append(0, np.cumsum(is_kept))[words.spans.offsets]
    ranges = np.zeros((len(is_known), 4), np.int64)
    ranges[:, 0], ranges[:, 1] = offsets[:-1], offsets[1:]
    ranges[words.spans.status != OK] = 0
    return _build_batch(words, np.flatnonzero(is_kept), ranges, is_known)


def list_parts(parts: ScoredParts, parse: int, prior: Float32Array) -> list[NamePart]:
    """Return the given names and then the surnames of `parse`, or nothing if it is -1."""
    if parse < 0:
        return []
    result = []
    surname_start, _, given_start, _ = parts.parses.ranges[parse].tolist()
    for role, start, role_parts, evidence in (
        ("given", given_start, parts.given_names, parts.given_evidence),
        ("surname", surname_start, parts.surnames, parts.surname_evidence),
    ):
        terms = slice(*role_parts.offsets[parse : parse + 2])
        bounds = np.append(start, role_parts.stops[terms])
        texts = _join_typed_words(parts.words, parts.parses.units, bounds[:-1], bounds[1:])
        for text, index in zip(texts.to_pylist(), role_parts.indices[terms], strict=True):
            values = evidence.values[index, : len(prior)]
            if role == "given":
                values = prior * np.exp(values)
                values /= values.sum()
            result.append(NamePart(text, role, values))
    return result


def _build_batch(words: Words, units: Array, ranges: Array, known: Array) -> "pa.RecordBatch":
    import pyarrow as pa

    from elman.runtime.arrow_buffers import build_numeric_array

    surname_starts, surname_stops, given_starts, given_stops = np.ascontiguousarray(ranges.T)
    has_surname = surname_stops > surname_starts
    return pa.record_batch(
        {
            "given": _join_typed_words(words, units, given_starts, given_stops),
            "surname": _join_typed_words(words, units, surname_starts, surname_stops),
            "known": build_numeric_array(known.view(np.uint8), has_surname).cast(pa.bool_()),
        }
    )


def _join_typed_words(words: Words, units: Array, starts: Array, stops: Array) -> "pa.Array":
    """Return the words `units[starts[i]:stops[i]]` as typed, or null where there are none."""
    from elman.runtime.arrow_buffers import wrap_string_buffers

    data = np.empty(int((words.spans.stops - words.spans.starts + 2).sum()), np.uint8)
    offsets = np.zeros(len(starts) + 1, np.int32)
    _copy_words(words, units, starts, stops, data, offsets)
    return wrap_string_buffers(data, offsets, stops > starts)


@kernel
def _copy_words(
    words: Words, units: Array, starts: Array, stops: Array, data: Array, offsets: Array
) -> None:
    spans, end = words.spans, 0
    for row in range(len(starts)):
        for unit in range(starts[row], stops[row]):
            word = units[unit]
            if unit > starts[row] and not spans.flags[word] & flags.ATTACHED:
                previous = spans.flags[units[unit - 1]]
                data[end] = _FULL_STOP  # "St. John"
                end += previous & flags.DOTTED != 0 and previous & flags.SHORT != 0
                data[end] = SPACE
                end += 1
            for position in range(spans.starts[word], spans.stops[word]):
                data[end] = words.texts.data[position]
                end += 1
        offsets[row + 1] = end
