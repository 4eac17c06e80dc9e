"""The language models on their own, as training evaluates them."""

import numpy as np

from elman.inference.cpu.logit_correction import (
    allocate_correction_workspace,
    build_correction_tables,
    correct_logits,
)
from elman.inference.cpu.ngram_sums import allocate_ngram_workspace, sum_ngrams
from elman.inference.cpu.ngram_tables import build_ngram_tables
from elman.inference.cpu.trigram_tables import MAX_TRIGRAM_SIZE
from elman.kernels.packing import PANEL_WIDTH
from elman.model.network import LanguageModels
from elman.runtime.array_types import Array


class LanguageModelScorer:
    def __init__(self, models: LanguageModels) -> None:
        self._tables = build_ngram_tables(None, models, MAX_TRIGRAM_SIZE)
        mlp = models.logit_correction
        self._correction = build_correction_tables(mlp) if mlp else None

    def fill(self, tokens: Array, starts: Array, out: Array) -> None:
        """Fill `out` (texts, padded classes) with the corrected sums, before their scale."""
        bags = np.empty((len(out), PANEL_WIDTH), np.float32)
        sum_ngrams(tokens, starts, self._tables, allocate_ngram_workspace(self._tables), bags, out)
        if tables := self._correction:
            correct_logits(starts, tables, allocate_correction_workspace(tables), out)
