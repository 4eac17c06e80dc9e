"""Turn a dataset of full names into one of surnames and one of given names."""

import sys
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from elman.model.model import MAX_COUNTED_PARTS, Model
from elman.names.parts import Parts, collect_parts
from elman.names.predictor import NamePredictor
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.normalization import normalize_texts
from elman.preprocessing.status import OK
from elman.preprocessing.utf8 import to_utf8
from elman.preprocessing.vocabulary import Vocabulary
from elman.runtime.array_types import Array
from elman.runtime.batching import split_batches
from elman.training.dataset import Dataset, encode_texts
from elman.training.rows import Rows

_BATCH_SIZE = 16_384


class PartTexts(NamedTuple):
    """The surnames, or the given names, of all texts in order."""

    texts: list[str]
    counts: list[int]  # per full name


class PartDataset(NamedTuple):
    """Full name `i` has the texts `indices[offsets[i]:offsets[i + 1]]` of `dataset`."""

    dataset: Dataset
    offsets: Array
    indices: Array

    def expand_rows(self, rows: Rows) -> tuple[Rows, Array]:
        """Return a row per scorable part of the full names `rows`, and its index in `rows`."""
        starts = self.offsets[rows.texts]
        counts = self.offsets[rows.texts + 1] - starts
        sources = np.repeat(np.arange(len(rows)), counts)
        ranks = np.arange(len(sources)) - (np.cumsum(counts) - counts)[sources]
        texts = self.indices[starts[sources] + ranks]
        is_scored = self.dataset.encoded.status[texts] == OK
        return replace(rows.take(sources), texts=texts).take(is_scored), sources[is_scored]


def parse_dataset(base: Model, dataset: Dataset) -> tuple[PartTexts, PartTexts]:
    """Return the surnames and the given names in `base`'s most probable parse of each text."""
    predictor, surnames, given_names = NamePredictor(base), PartTexts([], []), PartTexts([], [])
    for batch in split_batches(len(dataset.raw.starts), _BATCH_SIZE):
        parts = predictor.score_parts(dataset.raw.take(batch), "auto")
        best_parses = np.concatenate([best for _, best in predictor.combine_parts(parts)])
        # A name in a script that `base` lacks has parses, but no most probable one.
        first_parses = parts.parses.offsets[: len(best_parses) + 1]
        fallbacks = np.where(np.diff(first_parses) > 0, first_parses[:-1], -1)
        best_parses = np.where(best_parses >= 0, best_parses, fallbacks)
        for result, is_surname in ((surnames, True), (given_names, False)):
            # Collected again, since scoring replaces the code points by token ids.
            collected = collect_parts(parts.words, parts.parses, is_surname=is_surname)
            _append_parts(result, collected, best_parses)
    return surnames, given_names


def _append_parts(result: PartTexts, parts: Parts, parses: Array) -> None:
    tokens, starts, _ = parts.texts
    characters = tokens[: starts[-1]].tobytes().decode(f"utf-32-{sys.byteorder[0]}e")
    texts = [characters[start + 1 : stop - 1] for start, stop in pairwise(starts.tolist())]
    for parse in parses.tolist():
        terms = slice(*parts.offsets[parse : parse + 2]) if parse >= 0 else slice(0)
        indices = parts.indices[terms][:MAX_COUNTED_PARTS].tolist()
        result.texts.extend(texts[index] for index in indices)
        result.counts.append(len(indices))


def build_part_dataset(
    names: Dataset, parts: PartTexts, vocabulary: Vocabulary, *, drop_rare_characters: bool
) -> PartDataset:
    """Give each of `parts` the label, weight and split of its name. Classes and prior stay."""
    factorizer = TextFactorizer()
    indices = factorizer.factorize(to_utf8(parts.texts))
    raw = factorizer.texts()
    normalized = normalize_texts(raw, fold=True)
    dataset = replace(names, raw=raw, encoded=normalized, reads_names=False)
    part = PartDataset(dataset, np.cumsum([0, *parts.counts]), indices)
    training_texts = part.expand_rows(names.train)[0].texts
    vocabulary, encoded = encode_texts(
        normalized, training_texts, vocabulary, drop_rare=drop_rare_characters
    )
    part = part._replace(dataset=replace(dataset, encoded=encoded, vocabulary=vocabulary))
    train, validation, test = (
        part.expand_rows(rows)[0] for rows in (names.train, names.validation, names.test)
    )
    return part._replace(
        dataset=replace(part.dataset, train=train, validation=validation, test=test)
    )
