"""Predict from person names: screen, parse, score each part, and combine."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from elman.inference.cpu.engine import MAX_BATCH_SIZE
from elman.inference.predictor import NetworkPredictor, ProbabilityBlock
from elman.kernels.packing import pad_columns, round_up_to_panel
from elman.limits import MAX_TEXT_CHARACTERS
from elman.model.model import Model
from elman.names import combiner
from elman.names.cleaning import clean_names
from elman.names.combiner import CombinerTables, Evidence, combine_parts, compute_given_evidence
from elman.names.details import (
    NamePart,
    ScoredParts,
    describe_cleaned_names,
    describe_parses,
    list_parts,
)
from elman.names.parser import MAX_PARSES, parse_words
from elman.names.parts import collect_parts
from elman.names.plain_words import find_listed_words, find_plain_words
from elman.names.roles import EMPTY_ROLE_TABLE
from elman.names.screening import screen_words
from elman.names.word_table import WordTable, build_word_table
from elman.names.words import read_words
from elman.preprocessing.normalization import TokenizedTexts, normalize_texts
from elman.preprocessing.status import OK, UNKNOWN_CHARACTERS
from elman.preprocessing.utf8 import Utf8Array, to_utf8
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.batching import split_batches
from elman.runtime.lazy_property import lazy_property

if TYPE_CHECKING:
    import pyarrow as pa

_MAX_TEXT_BYTES = 4 * MAX_TEXT_CHARACTERS + 4
_BLOCK_FLOATS = 80_000  # probabilities per block: they stay in the second-level cache
_BATCH_FLOATS = 6_400_000  # per batch of names, which bounds the memory for their parts


def create_predictor(model: Model) -> NetworkPredictor:
    """Return the predictor that `model`'s metadata calls for."""
    return NamePredictor(model) if model.reads_names else NetworkPredictor(model)


class NamePredictor(NetworkPredictor):
    """A `Predictor` for a model that reads person names.

    Without `model.full_names`, the network scores each cleaned name as one text.
    """

    @lazy_property
    def given_predictor(self) -> NetworkPredictor:
        assert self.model.full_names is not None
        return NetworkPredictor(self.model.full_names.given)

    @lazy_property
    def role_table(self) -> WordTable:
        if self.model.full_names is None:
            return EMPTY_ROLE_TABLE
        roles = self.model.full_names.roles
        return build_word_table(roles.keys.astype(np.uint64) << 32, roles.codes, key_bits=32)

    @lazy_property
    def _combiner_tables(self) -> CombinerTables:
        parameters, prior = self.model.full_names, self.prior
        assert parameters is not None
        vectors = pad_columns(np.stack([prior, np.log(prior), 1 / prior, parameters.mobility]))
        vectors[combiner.LOG_PRIOR, len(prior) :] = -1e30
        structure = pad_columns(parameters.structure.reshape(-1, len(prior)))
        return CombinerTables(vectors, structure, parameters.exponents, parameters.noise_rate)

    def predict_blocks(self, texts: Utf8Array, name_format: str) -> Iterator[ProbabilityBlock]:
        is_plain = find_plain_words(texts)
        if plain_count := np.count_nonzero(is_plain):
            rows = None if plain_count == len(is_plain) else np.flatnonzero(is_plain)
            words = normalize_texts(texts if rows is None else texts.take(rows), fold=True)
            is_listed = find_listed_words(words)
            if np.count_nonzero(is_listed):
                rows = np.flatnonzero(is_plain)
                is_plain[rows[is_listed]] = False
                rows, words = rows[~is_listed], words.take(np.flatnonzero(~is_listed))
            blocks = self.predict_normalized(words)
            if rows is None:
                yield from blocks
                return
            yield from (block._replace(rows=rows[block.rows]) for block in blocks)
        # Only a prefix of a longer text is read, so that it gets its status quickly.
        texts = texts._replace(stops=np.minimum(texts.stops, texts.starts + _MAX_TEXT_BYTES))
        other_rows = np.flatnonzero(~is_plain)
        for batch in split_batches(
            len(other_rows), _BATCH_FLOATS // round_up_to_panel(len(self.classes))
        ):
            rows = other_rows[batch]
            for block in self._predict_names(texts.take(rows), name_format):
                yield block._replace(rows=rows[block.rows])

    def encode(self, texts: Utf8Array) -> TokenizedTexts:
        return self.model.vocabulary.map_to_ids(clean_names(texts, screen=False))

    def describe_names(self, texts: Utf8Array, name_format: str) -> "pa.RecordBatch":
        if self.model.full_names is None:
            return super().describe_names(texts, name_format)
        if name_format == "surname":
            return describe_cleaned_names(texts, self.find_known(self.encode(texts)))
        parts = self.score_parts(texts, name_format)
        return describe_parses(
            parts, self._find_best_parses(parts), self.find_known(parts.surnames.texts)
        )

    def list_parts(self, text: str, name_format: str) -> list[NamePart]:
        """Return the parts of the most probable parse of `text`, each with its own evidence."""
        if self.model.full_names is None or name_format == "surname":
            return []
        parts = self.score_parts(to_utf8([text]), name_format)
        return list_parts(parts, int(self._find_best_parses(parts)[0]), self.prior)

    def _find_best_parses(self, parts: ScoredParts) -> Array:
        best_parses = [best for _, best in self.combine_parts(parts)]
        return np.concatenate([np.empty(0, np.int64), *best_parses])

    def score_parts(self, texts: Utf8Array, name_format: str) -> ScoredParts:
        """Parse `texts`, and score each distinct surname and given name once."""
        words = read_words(texts, self.role_table)
        screen_words(words.spans, words.frequencies)
        parses = parse_words(words, self.role_table, name_format)
        surnames, given_names = (
            collect_parts(words, parses, is_surname=is_surname) for is_surname in (True, False)
        )
        column_count = round_up_to_panel(len(self.classes))
        surname_values = np.empty((len(surnames.texts.status), column_count), np.float32)
        for rows, probabilities in _score_all(self, surnames.texts):
            surname_values[rows] = probabilities
        given_values = np.empty((len(given_names.texts.status), column_count), np.float32)
        for rows, probabilities in _score_all(self.given_predictor, given_names.texts):
            compute_given_evidence(probabilities, self._combiner_tables.vectors, given_values[rows])
        return ScoredParts(
            words,
            parses,
            surnames,
            given_names,
            Evidence(surnames.offsets, surnames.indices, surname_values),
            Evidence(given_names.offsets, given_names.indices, given_values),
        )

    def combine_parts(self, parts: ScoredParts) -> Iterator[tuple[ProbabilityBlock, Array]]:
        """Yield blocks of probabilities, each with its rows' most probable parses (-1 for none)."""
        status, column_count = parts.words.spans.status, round_up_to_panel(len(self.classes))
        block_size = max(_BLOCK_FLOATS // column_count, 1)
        buffer = np.empty((min(block_size, len(status)), column_count), np.float32)
        logits = np.empty((MAX_PARSES, column_count), np.float32)
        for rows in split_batches(len(status), block_size):
            size = rows.stop - rows.start
            result = combiner.Combined(
                buffer[:size], np.empty(size, np.int64), np.empty(size, bool)
            )
            combine_parts(
                parts.parses,
                rows.start,
                parts.surname_evidence,
                parts.given_evidence,
                self._combiner_tables,
                logits,
                result,
            )
            status[rows][(result.best_parses < 0) & (status[rows] == OK)] = UNKNOWN_CHARACTERS
            block = ProbabilityBlock(rows, status[rows], result.probabilities, result.is_full_name)
            yield block, result.best_parses

    def _predict_names(self, texts: Utf8Array, name_format: str) -> Iterator[ProbabilityBlock]:
        if self.model.full_names is None or name_format == "surname":
            return self.predict_normalized(clean_names(texts, screen=name_format != "surname"))
        return (block for block, _ in self.combine_parts(self.score_parts(texts, name_format)))


def _score_all(
    predictor: NetworkPredictor, texts: TokenizedTexts
) -> Iterator[tuple[slice, Float32Array]]:
    """Yield rows and their padded probabilities, for any number of normalized `texts`."""
    predictor.model.vocabulary.map_to_ids(texts)
    for batch in split_batches(len(texts.status), MAX_BATCH_SIZE):
        starts, status = texts.starts[batch.start : batch.stop + 1], texts.status[batch]
        for rows, block in predictor.engine.run(TokenizedTexts(texts.tokens, starts, status)):
            first = batch.start + rows.start
            yield slice(first, first + len(block)), block
