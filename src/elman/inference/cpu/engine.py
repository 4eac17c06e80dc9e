"""A model's arrays, laid out for this CPU, and the order in which the kernels run on them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from elman.inference.cpu import head, logit_correction, ngram_sums, recurrence
from elman.inference.cpu.count_table import CountTableBlender
from elman.inference.cpu.ngram_tables import build_ngram_tables
from elman.kernels.jit import drop_field_names
from elman.kernels.layers import BLOCK, HiddenLayer, apply_hidden_layer
from elman.kernels.packing import allocate_aligned_zeros, pack_padded_panels, pad_columns
from elman.model.model import Model
from elman.preprocessing.normalization import TokenizedTexts
from elman.runtime.array_types import Array, Float32Array

MAX_BATCH_SIZE = 1 << recurrence.ROW_BITS
_BLOCK_FLOATS = 80_000  # per block of texts, so that it stays in the second-level cache
_FEATURE_BYTES = 1 << 22


class _Workspace(NamedTuple):
    """The scratch memory of one run."""

    recurrence: recurrence.RecurrenceWorkspace
    ngrams: ngram_sums.NgramWorkspace
    correction: logit_correction.CorrectionWorkspace | None
    head: head.HeadWorkspace
    vectors: Float32Array  # a block's bag vectors, or the book's hidden layer
    features: Array  # reused, since fresh memory costs page faults


class Engine:
    """Any number of threads can run it: each run takes a workspace from a lock-free pool."""

    def __init__(self, model: Model) -> None:
        network, models = model.network, model.network.language_models
        self._recurrence = recurrence.build_recurrence_tables(model)
        self._ngrams = build_ngram_tables(
            network.ngram_bag, models, len(model.vocabulary) if network.ngram_bag else 0
        )
        self._hidden, self._vector_width = None, self._ngrams.bag_rows.shape[1]
        if layer := network.hidden:
            vectors = pad_columns(np.stack([layer.weights.scales, layer.bias]))
            self._hidden = HiddenLayer(pack_padded_panels(layer.weights.values), vectors)
            self._vector_width = vectors.shape[1]
        mlp = models.logit_correction if models else None
        self._correction = logit_correction.build_correction_tables(mlp) if mlp else None
        self._head = head.build_head_tables(model)
        self._count_table = CountTableBlender(model.count_table) if model.count_table else None
        self._column_count = self._head.vectors.shape[1]
        self._block_size = max(_BLOCK_FLOATS // max(self._column_count, self._vector_width), BLOCK)
        self._workspaces: list[_Workspace] = []

    def run(self, texts: TokenizedTexts) -> Iterator[tuple[slice, Float32Array]]:
        """Yield rows and their probabilities (padded with columns of about 0), block by block.

        Takes at most `MAX_BATCH_SIZE` texts of token ids. Each block's memory is used for the next.
        """
        try:
            workspace = self._workspaces.pop()
        except IndexError:
            workspace = self._allocate_workspace()
        tokens, starts, status = texts
        features = self._compute_features(texts, workspace)
        size = min(len(status), self._block_size)
        allocate = allocate_aligned_zeros if size > BLOCK else np.empty
        block = allocate((size, self._column_count), np.float32)
        for first in range(0, len(status), size):
            rows, out = slice(first, first + size), block[: len(status) - first]
            inputs, vectors, bounds = features[first:], workspace.vectors, starts[first:]
            if self._hidden:
                apply_hidden_layer(inputs, self._hidden, vectors[: len(out)])
                inputs = vectors
            else:
                ngram_sums.sum_ngrams(tokens, bounds, self._ngrams, workspace.ngrams, vectors, out)
            if self._correction and workspace.correction:
                logit_correction.correct_logits(bounds, self._correction, workspace.correction, out)
            head.compute_probabilities(
                status[rows], inputs, vectors, drop_field_names(self._head), workspace.head, out
            )
            if self._count_table:
                self._count_table.blend(tokens, bounds, out)
            yield rows, out
        self._workspaces.append(workspace)

    def _allocate_workspace(self) -> _Workspace:
        correction, table = self._correction, self._recurrence.table
        feature_count = len(self._recurrence.panels) * table.shape[1]
        row_count = min(_FEATURE_BYTES // (feature_count * table.itemsize), MAX_BATCH_SIZE)
        return _Workspace(
            drop_field_names(recurrence.allocate_recurrence_workspace(self._recurrence)),
            ngram_sums.allocate_ngram_workspace(self._ngrams),
            logit_correction.allocate_correction_workspace(correction) if correction else None,
            drop_field_names(head.allocate_head_workspace(self._head)),
            allocate_aligned_zeros((self._block_size, self._vector_width), np.float32),
            np.empty((row_count, feature_count), table.dtype),
        )

    def _compute_features(self, texts: TokenizedTexts, workspace: _Workspace) -> Array:
        tables, (tokens, starts, status) = self._recurrence, texts
        keys = np.zeros((len(tables.panels), len(status)), np.int64)
        if len(status) > 1:
            recurrence.compute_prefix_keys(tokens, starts, keys)
            keys.sort()
        shape = len(status), workspace.features.shape[1]
        is_small = len(status) <= len(workspace.features)
        features = workspace.features if is_small else np.empty(shape, tables.table.dtype)
        recurrence.run_recurrence(
            tokens, starts, keys, drop_field_names(tables), workspace.recurrence, features
        )
        return features
