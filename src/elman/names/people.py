"""Split cells that list several people, such as author lists."""

from typing import NamedTuple

import numpy as np

from elman.inference.predictor import Predictor
from elman.names import flags
from elman.names.predictor import NamePredictor
from elman.names.screening import screen_words
from elman.names.words import read_words
from elman.preprocessing.status import MULTIPLE_NAMES
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

_FULL_STOP = ord(".")


class People(NamedTuple):
    """Cell `i` has the names `offsets[i]:offsets[i + 1]`, in order: always at least one."""

    names: Utf8Array
    offsets: Array  # int64


def split_people(predictor: Predictor, cells: Utf8Array) -> People:
    """Split each cell that `predictor` would give the status `multiple_names`.

    Any other cell is returned whole, with its encoding repaired. Organisations and placeholders
    in a list of people are omitted.
    """
    if not isinstance(predictor, NamePredictor):
        return People(cells, np.arange(len(cells.starts) + 1))
    words = read_words(cells, predictor.role_table)
    texts, spans = words.texts, words.spans
    screen_words(spans, words.frequencies)
    is_list = spans.status == MULTIPLE_NAMES
    word_rows = np.repeat(np.arange(len(is_list)), np.diff(spans.offsets))
    kept = np.flatnonzero(is_list[word_rows] & (spans.flags & flags.DROPPED == 0))
    first_indices = np.flatnonzero(spans.flags[kept] & flags.PERSON_START)
    first_words, last_words = kept[first_indices], kept[np.roll(first_indices, -1) - 1]

    counts = np.maximum(np.bincount(word_rows[first_words], minlength=len(is_list)), 1)
    starts, stops = np.repeat(texts.starts, counts), np.repeat(texts.stops, counts)
    is_listed = np.repeat(is_list, counts)
    last_stops = spans.stops[last_words]
    following = texts.data[np.minimum(last_stops, len(texts.data) - 1)]
    is_dotted = (spans.flags[last_words] & flags.DOTTED != 0) & (following == _FULL_STOP)
    starts[is_listed], stops[is_listed] = spans.starts[first_words], last_stops + is_dotted
    return People(Utf8Array(texts.data, starts, stops), np.append(0, np.cumsum(counts)))
