"""From texts to the arrays that an exported model takes."""

from typing import Any

import numpy as np

from elman.classifier import Classifier
from elman.model.count_table import compute_text_hashes
from elman.model.model import Model
from elman.model.network import NgramBag
from elman.preprocessing.hashing import gather_step_ngrams, gather_text_ngrams
from elman.preprocessing.normalization import TokenizedTexts
from elman.preprocessing.status import OK
from elman.preprocessing.utf8 import to_column, to_utf8
from elman.runtime.array_types import Array

DIRECTION_NAMES = ("forward", "backward")


def onnx_inputs(classifier: Classifier, texts: Any) -> dict[str, Array]:
    """The feed for one batch: any sequence or column of text, padded to its longest.

    A text that `predict(name_format="surname")` would not score has the length 0, and gives NaN.
    """
    model = classifier.model
    network = model.network
    encoded = classifier.predictor.encode(to_utf8(to_column(texts)))
    rows = np.flatnonzero(encoded.status == OK)
    lengths = np.zeros(len(encoded.status), np.int32)
    lengths[rows] = np.diff(encoded.starts)[rows] - (0 if network.recipe == "book" else 2)
    inputs = {"lengths": lengths}
    if network.recipe == "book":
        inputs["forward"] = _pad_rows(encoded.tokens, encoded.starts[:-1], lengths)[:, :, None]
    else:
        for name, direction in zip(DIRECTION_NAMES, (1, -1), strict=True):
            inputs[name] = _build_step_rows(model, encoded, rows, lengths, direction)
    if network.ngram_bag:
        inputs["grams"], inputs["gram_counts"] = _build_bag_rows(network.ngram_bag, encoded, rows)
    if model.count_table:
        hashes = compute_text_hashes(encoded)
        inputs["hashes"] = np.stack([hashes >> 32, hashes & 0xFFFFFFFF], axis=1).astype(np.int64)
    return inputs


def _build_step_rows(
    model: Model, encoded: TokenizedTexts, rows: Array, lengths: Array, direction: int
) -> Array:
    network, characters = model.network, len(model.vocabulary)
    time = int(lengths.max(initial=1))
    by_step = np.zeros((time, len(rows), network.orders), np.int32)
    gather_step_ngrams(
        encoded.tokens,
        encoded.starts,
        rows,
        np.arange(time) * len(rows),
        direction,
        characters,
        len(network.directions[0].table.values) - characters,
        by_step.reshape(-1, network.orders),
    )
    step_rows = np.zeros((len(lengths), time, network.orders), np.int32)
    step_rows[rows] = by_step.swapaxes(0, 1)
    return step_rows


def _build_bag_rows(bag: NgramBag, encoded: TokenizedTexts, rows: Array) -> tuple[Array, Array]:
    found = np.empty(int(encoded.starts[-1]) * bag.max_order, np.int32)
    ends = np.empty(len(rows) + 1, np.int64)
    buckets = len(bag.table.values)
    gather_text_ngrams(encoded.tokens, encoded.starts, rows, bag.max_order, buckets, found, ends)
    firsts, counts = (
        np.zeros(len(encoded.status), np.int64),
        np.zeros_like(encoded.status, np.int32),
    )
    firsts[rows], counts[rows] = ends[:-1], np.diff(ends)
    return _pad_rows(found, firsts, counts), counts


def _pad_rows(values: Array, firsts: Array, counts: Array) -> Array:
    """Row `i` is `counts[i]` values from `firsts[i]` on, then zeros; there is at least 1 column."""
    columns = np.arange(counts.max(initial=1))
    is_valid = columns < counts[:, None]
    out = np.zeros(is_valid.shape, np.int32)
    out[is_valid] = values[(firsts[:, None] + columns)[is_valid]]
    return out
