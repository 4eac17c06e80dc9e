"""Build the surname and given-name models.

Each step is cached in the build directory, so an interrupted build resumes where it stopped.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

import elman
from recipes.world import held_out, network, weighting
from recipes.world.corpus import MIGRANT_SOURCE, Corpus, load_corpus
from recipes.world.count_table import attach_count_table
from recipes.world.sources.records import GIVEN, SURNAME
from recipes.world.variants import sample_compounds


class RoleSettings(NamedTuple):
    """The settings that differ between the two models."""

    other_role: str
    auxiliary_weight: float  # see `network.create_training_rows`
    compound_count: int
    max_entries: int  # of the count table; five bytes each
    noise_weight: float  # the minimum weight of a held-out label that is probably noise
    migrant_rate: float  # the proportion of every origin with a given name typical of the US


SETTINGS = {
    SURNAME: RoleSettings(GIVEN, 0.7, 36_000, 910_000, 0.1, 0.0),
    GIVEN: RoleSettings(SURNAME, 0.3, 0, 410_000, 0.2, 0.03),
}


class Dataset(NamedTuple):
    """The weighted corpus without the held-out people."""

    given: pd.DataFrame  # see `weighting.add_probability_mass`
    surname: pd.DataFrame
    people: pd.DataFrame  # the held-out people, with `weight`
    origins: pd.DataFrame  # `prior`, indexed by origin
    migrant_names: pd.DataFrame  # `name` and `probability`


def create_dataset(corpus: Corpus) -> Dataset:
    """Weight `corpus`, hold out a sample of its people, and add generated variants."""
    is_migrant = corpus.names.source == MIGRANT_SOURCE
    rows = weighting.compute_person_counts(corpus.names[~is_migrant])
    prior = weighting.compute_prior(rows)
    rows, people = held_out.split_people(corpus, rows)
    variants = weighting.add_variants(rows, corpus.spellings)
    given, surnames = (weighting.add_probability_mass(variants[r], prior) for r in (GIVEN, SURNAME))
    migrants = corpus.names[is_migrant]
    migrants = migrants[["name"]].assign(probability=migrants["count"] / migrants["count"].sum())
    people = held_out.add_weights(people, surnames)
    return Dataset(given, surnames, people, prior.to_frame("prior"), migrants)


_Tables = TypeVar("_Tables", Corpus, Dataset)


@dataclass
class Pipeline:
    """The build steps, cached in `directory`. See `downloads.fetch_source` for `mirror`."""

    directory: Path
    mirror: Path | None

    @cached_property
    def dataset(self) -> Dataset:
        read_sources = partial(load_corpus, self.directory / "downloads", self.mirror)
        return self._cache_tables(
            Dataset, lambda: create_dataset(self._cache_tables(Corpus, read_sources))
        )

    def build_model(self, role: str) -> elman.Classifier:
        """Return the calibrated model of `role`, with its count table."""
        return self._cache_model(f"{role}_model", partial(self._train_model, role))

    def _train_model(self, role: str) -> elman.Classifier:
        dataset, settings = self.dataset, SETTINGS[role]
        rows, prior = getattr(dataset, role), dataset.origins.prior
        training_rows = network.create_training_rows(
            rows, getattr(dataset, settings.other_role), settings.auxiliary_weight
        )
        out_of_fold = self._train_out_of_fold(role, training_rows)
        classifier = self._cache_model(
            f"{role}_network",
            lambda: network.train_network(self._denoise_rows(role, training_rows, out_of_fold)),
        )
        people = held_out.extract_role(dataset.people, role)
        confidences = out_of_fold.estimate_label_confidence(people, prior)
        factors = settings.noise_weight + (1 - settings.noise_weight) * confidences
        migrants = dataset.migrant_names.set_index("name").probability
        classifier = attach_count_table(
            classifier,
            out_of_fold,
            rows,
            prior,
            people.assign(weight=people.weight * factors),
            max_entries=settings.max_entries,
            migrant_mass=settings.migrant_rate * migrants,
        )
        regions = tuple(weighting.ORIGINS.region[list(classifier.classes)])
        # Given names are never scored alone, so that model needs no prediction sets.
        sample = held_out.score_sample(classifier, people) if role == SURNAME else None
        return elman.Classifier(replace(classifier.model, regions=regions, held_out=sample))

    def _train_out_of_fold(self, role: str, rows: pd.DataFrame) -> network.OutOfFoldClassifiers:
        folds = network.assign_folds(rows.name)
        classifiers = [
            self._cache_model(
                f"{role}_fold_{fold}",
                partial(network.train_network, rows[folds != fold], is_fold=True),
            )
            for fold in range(network.FOLD_COUNT)
        ]
        return network.OutOfFoldClassifiers(classifiers)

    def _denoise_rows(
        self, role: str, rows: pd.DataFrame, out_of_fold: network.OutOfFoldClassifiers
    ) -> pd.DataFrame:
        """Down-weight probable label noise, and add compound names."""
        confidences = out_of_fold.estimate_label_confidence(rows, self.dataset.origins.prior)
        rows = rows.assign(weight=rows.weight * confidences)
        if count := SETTINGS[role].compound_count:
            compounds = sample_compounds(rows[~rows.is_auxiliary], count, np.random.default_rng(0))
            rows = pd.concat([rows, compounds.assign(weight=rows.weight.mean())], ignore_index=True)
        return rows

    def _cache_model(self, name: str, create: Callable[[], elman.Classifier]) -> elman.Classifier:
        path = self.directory / f"{name}.elman"
        if not path.exists():
            print(f"Building {path}", flush=True)
            create().save(path)
        return elman.load(path)

    def _cache_tables(self, kind: type[_Tables], create: Callable[[], _Tables]) -> _Tables:
        paths = [
            self.directory / f"{kind.__name__.lower()}_{name}.parquet" for name in kind._fields
        ]
        if not all(path.exists() for path in paths):
            print(f"Building the {kind.__name__.lower()} in {self.directory}", flush=True)
            for table, path in zip(create(), paths, strict=True):
                table.to_parquet(path.with_suffix(".partial"))
                path.with_suffix(".partial").replace(path)
        return kind(*map(pd.read_parquet, paths))
