"""Precomputed sums for the short n-grams of the most frequent tokens.

Row `(a * size + b) * size + c` of a table is the sum of the rows of the n-grams `a`, `ab` and
`abc`. It replaces three hashed look-ups by one direct one. Token ids ascend from the most frequent
character, so a small `size` covers most positions of most texts.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from elman.kernels.packing import allocate_aligned_zeros, round_up_to_panel
from elman.model.network import LanguageModels, NgramBag
from elman.preprocessing.hashing import KEY_COUNT, compute_buckets, extend_hashes
from elman.preprocessing.vocabulary import BEGIN, END
from elman.runtime.array_types import Array

TRIGRAM_ORDER = 3
MAX_TRIGRAM_SIZE = 36
_MAX_VALUES = 8_000_000  # of both tables


class TrigramTables(NamedTuple):
    size: int  # token ids below it have rows
    bag_rows: Array  # int16, or float32 for a float bag
    model_rows: Array  # int16


def build_trigram_tables(
    bag: NgramBag | None, models: LanguageModels | None, vocabulary_size: int
) -> TrigramTables:
    bag_values = bag.table.values if bag else np.zeros((1, 1), np.int8)
    widths = bag_values.shape[1], len(models.unseen) if models else 1
    size = min(vocabulary_size, MAX_TRIGRAM_SIZE, int((_MAX_VALUES / sum(widths)) ** (1 / 3)))
    dtypes = np.result_type(bag_values.dtype, np.int16), np.int16
    bag_rows, model_rows = (
        allocate_aligned_zeros((size**TRIGRAM_ORDER, round_up_to_panel(width)), dtype)
        for width, dtype in zip(widths, dtypes, strict=True)
    )
    if bag:
        _fill_table(bag_rows, size, bag.max_order, partial(_get_bag_rows, bag))
    if models:
        ends = np.cumsum(models.sizes, dtype=np.int32)
        _fill_table(model_rows, size, models.max_order, partial(_get_model_rows, models, ends))
    return TrigramTables(size, bag_rows, model_rows)


def _fill_table(
    table: Array, size: int, max_order: int, get_rows: Callable[[Array], Array]
) -> None:
    """A boundary token alone is no n-gram, and (a, END, END) stands for the bigram (a, END)."""
    tokens, hashes = np.arange(size, dtype=np.uint64), np.zeros(1, np.uint64)
    for order in range(1, min(max_order, TRIGRAM_ORDER) + 1):
        hashes = extend_hashes(hashes[:, None], tokens).ravel()
        rows = get_rows(hashes)
        if order == 1:
            rows[BEGIN : BEGIN + 1] = 0
        if order == TRIGRAM_ORDER:
            rows.reshape(size, size, -1)[:, END : END + 1] = 0
        table.reshape(len(rows), -1, table.shape[1])[:, :, : rows.shape[1]] += rows[:, None]


def _get_bag_rows(bag: NgramBag, hashes: Array) -> Array:
    return bag.table.values.take(compute_buckets(hashes, len(bag.table.values)), axis=0)


def _get_model_rows(models: LanguageModels, ends: Array, hashes: Array) -> Array:
    """Return one dense row per hash. `ends` is the cumulative sum of `models.sizes`."""
    keys = compute_buckets(hashes, KEY_COUNT).astype(np.uint32)
    order = np.argsort(keys)  # sorted queries make the binary searches cache-friendly
    ranks = np.minimum(np.searchsorted(models.keys, keys[order]), len(models.keys) - 1)
    sizes = models.sizes[ranks].astype(np.int64) * (models.keys[ranks] == keys[order])
    entries = np.repeat(ends[ranks] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
    rows = np.zeros((len(keys), round_up_to_panel(len(models.unseen))), np.int8)
    indices = np.repeat(order * rows.shape[1], sizes) + models.labels[entries]
    rows.ravel()[indices] = models.values[entries]
    return rows
