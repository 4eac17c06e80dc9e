"""Compute the columns that `annotate` adds, for table files and for frames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from elman.errors import ElmanError, Parameter
from elman.inference.label_groups import parse_groups
from elman.inference.postprocessing import Postprocessor, PredictionOptions
from elman.inference.predictions import Predictions
from elman.inference.predictor import validate_name_format
from elman.inference.priors import parse_prior
from elman.inference.scoring import Job, Scorer, is_auto_prior
from elman.names.people import People, split_people
from elman.preprocessing.name_columns import open_column, open_name_columns
from elman.preprocessing.utf8 import Utf8Array, to_column
from elman.runtime.array_types import Array
from elman.runtime.arrow_buffers import build_numeric_array, wrap_string_buffers
from elman.runtime.batching import split_batches
from elman.runtime.lazy_property import lazy_property

if TYPE_CHECKING:
    from elman.analysis.shares.auto_prior import GroupPriors

BATCH_ROWS = 131_072


class ColumnIndices(NamedTuple):
    """The columns of a table that an `Annotator` reads."""

    text: int
    given: int | None = None
    by: Sequence[int] = ()

    def to_list(self) -> list[int]:
        """Return the indices in the order of `Annotator.annotate`'s `columns`."""
        return [self.text, *([] if self.given is None else [self.given]), *self.by]


class Annotation(NamedTuple):
    columns: dict[str, pa.Array]
    status_counts: Counter[str]
    person_offsets: Array | None  # with `explode`: input row i gives rows [i] to [i + 1]


@dataclass(frozen=True, eq=False)
class Annotator:
    """Validated options of one `annotate` call. It is picklable, and threads can share it."""

    scorer: Scorer
    options: PredictionOptions
    prefix: str
    has_given: bool = False
    by_names: Sequence[str] = ()
    explode: bool = False
    needs_priors: bool = False  # the prior is "auto", and `estimate_priors` has not run
    priors: "GroupPriors | None" = None

    @classmethod
    def create(
        cls,
        scorer: Scorer,
        options: PredictionOptions,
        *,
        column_name: str,
        prefix: str | None = None,
        has_given: bool = False,
        by_names: Sequence[str] = (),
        explode: bool = False,
    ) -> Self:
        """Validate the options without reading a row."""
        prior, options = options.get("prior"), options.copy()
        is_auto = is_auto_prior(prior)
        if by_names and not is_auto:
            raise ElmanError(
                Parameter("by"),
                " gives each group its own ",
                Parameter("prior", "auto"),
                ". Pass both, or neither.",
            )
        if explode and has_given:
            raise ElmanError(
                Parameter("explode", True),
                " splits lists of full names, but with ",
                Parameter("given"),
                " each row is one person. Omit one of them.",
            )
        if explode and not scorer.predictor.reads_names:
            raise ElmanError(
                Parameter("explode", True),
                " needs a model that reads person names, such as the bundled one.",
            )
        name_format = options.get("name_format", "auto")
        validate_name_format(scorer.predictor, name_format, has_given=has_given)
        # Parsed now, since a lazy frame runs later, on other machines.
        options["prior"] = None if prior is None or is_auto else parse_prior(prior)
        options["groups"] = parse_groups(options.get("groups"))
        target = scorer.create_job(**options).predict([]).target
        prefix = prefix or "_".join(filter(None, [column_name, target]))
        return cls(scorer, options, prefix, has_given, by_names, explode, is_auto)

    def __reduce__(self) -> tuple[Any, ...]:
        """Omit the postprocessors, whose padding depends on the CPU."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def warnings(self) -> list[str]:
        """Messages about the options and the estimated priors."""
        return [*self.create_job().warnings, *(self.priors.warnings if self.priors else ())]

    @property
    def can_use_given(self) -> bool:
        """Whether a column of given names would be accepted, and none has been passed."""
        is_excluded = self.has_given or self.explode
        is_auto_format = self.options.get("name_format", "auto") == "auto"
        return self.scorer.predictor.reads_full_names and is_auto_format and not is_excluded

    def estimate_priors(self, batches: Iterable[tuple[Sequence[Any], Array | None]]) -> Self:
        """Return an annotator that predicts under the priors estimated from all `batches`.

        A batch is `columns` as for `annotate`, and optionally how many rows each row stands for.
        """
        from elman.analysis.shares.auto_prior import PriorEstimator

        name_format = self.options.get("name_format", "auto")
        estimator = PriorEstimator(self.scorer, self.by_names, name_format=name_format)
        for columns, row_counts in batches:
            for rows in split_batches(open_column(columns[0])[0], BATCH_ROWS):
                texts, keys, people = self._read_columns(columns, rows)
                counts = None if row_counts is None else row_counts[rows]
                if people and counts is not None:
                    counts = np.repeat(counts, np.diff(people.offsets))
                estimator.add(texts, keys, counts)
        return replace(self, needs_priors=False, priors=estimator.estimate())

    def create_job(self) -> Job:
        """Return a job for `annotate`. It caches results, and is for one thread at a time."""
        name_format, details = self.options.get("name_format"), self.options.get("details")
        postprocessor = self._get_postprocessor(0 if self.priors and not self.by_names else None)
        return Job(self.scorer, postprocessor, name_format or "auto", bool(details))

    def annotate_nothing(self) -> Annotation:
        """Return the added columns, without rows."""
        return self.annotate(self.create_job(), [[]] * (1 + self.has_given + len(self.by_names)))

    def annotate(self, job: Job, columns: Sequence[Any], rows: slice = slice(None)) -> Annotation:
        """Predict `rows` of `columns`: the texts, any given names, then one column per `by`."""
        if self.explode or self.by_names:
            texts, keys, people = self._read_columns(columns, rows)
            if keys and len(texts.starts):
                predictions = job.predict_partitions(texts, self._partition_rows(keys))
            else:
                predictions = job.predict(texts)
        else:  # the job's threads read the columns
            people, predictions = None, job.predict(*(column[rows] for column in columns))
        added = predictions.to_columns(self.prefix)
        if people:
            added = _build_person_columns(people, self.prefix) | added
        status_counts = Counter(predictions.status_counts())
        return Annotation(added, status_counts, people.offsets if people else None)

    def _read_columns(
        self, columns: Sequence[Any], rows: slice
    ) -> tuple[Utf8Array, list[Utf8Array], People | None]:
        """Return the texts to score and their `by` values. With `explode`, a text is a person."""
        row_count, read = open_column(columns[0])
        if self.has_given:
            read = open_name_columns(row_count, read, columns[1])
        keys = [open_column(column)[1](rows) for column in columns[1 + self.has_given :]]
        if not self.explode:
            return read(rows), keys, None
        people = split_people(self.scorer.predictor, read(rows))
        return people.names, [key.take(get_source_rows(people.offsets)) for key in keys], people

    def _partition_rows(self, keys: Sequence[Utf8Array]) -> Iterator[tuple[Array, Postprocessor]]:
        """Yield the rows of each `by` group, with the postprocessor that applies its prior."""
        assert self.priors is not None
        row_groups = self.priors.find_groups(keys)
        order = np.argsort(row_groups, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(row_groups[order])) + 1):
            yield rows, self._get_postprocessor(int(row_groups[rows[0]]))

    @lazy_property
    def _postprocessors(self) -> dict[int | None, Postprocessor]:
        return {}

    def _get_postprocessor(self, group: int | None) -> Postprocessor:
        """Return the postprocessor for `group`'s estimated prior, or for None, the options'."""
        if group not in self._postprocessors:
            options = self.options.copy()
            if self.priors and group is not None:
                options["prior"] = self.priors.get_prior(group)
            self._postprocessors[group] = self.scorer.create_job(**options).postprocessor
        return self._postprocessors[group]


def get_source_rows(person_offsets: Array) -> Array:
    """Return the input row of each output row."""
    return np.repeat(np.arange(len(person_offsets) - 1), np.diff(person_offsets))


def _build_person_columns(people: People, prefix: str) -> dict[str, pa.Array]:
    names = people.names
    sizes = names.stops - names.starts
    offsets = np.append(0, np.cumsum(sizes))
    data = names.data[np.repeat(names.starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
    positions = 1 + np.arange(len(sizes)) - people.offsets[get_source_rows(people.offsets)]
    return {
        f"{prefix}_name": wrap_string_buffers(data, offsets.astype(np.int32), sizes > 0),
        f"{prefix}_position": build_numeric_array(positions.astype(np.int32)),
    }


def create_auto_prior_job(
    scorer: Scorer,
    batches: Iterable[Sequence[Any]],
    options: PredictionOptions,
    *,
    has_given: bool = False,
) -> Job:
    """Return a job for `options` with `prior="auto"`, which is estimated from all `batches`.

    A batch is `[texts]`, or with `has_given`, `[surnames, given_names]`.
    """
    annotator = Annotator.create(scorer, options, column_name="", has_given=has_given)
    annotator = annotator.estimate_priors((columns, None) for columns in batches)
    job = annotator.create_job()
    job.warnings = annotator.warnings
    return job


def predict_with_auto_prior(
    scorer: Scorer, texts: Any, given: Any, options: PredictionOptions
) -> Predictions:
    """Estimate the prior from `texts`, which may be an iterator, and predict them under it."""
    columns = [to_column(texts)] if given is None else [to_column(texts), to_column(given)]
    job = create_auto_prior_job(scorer, [columns], options, has_given=given is not None)
    return job.predict(*columns)
