"""Run a predictor over a column: deduplication, caching, batching and threads."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from elman.inference.cpu.engine import MAX_BATCH_SIZE
from elman.inference.postprocessing import Postprocessor, PredictionOptions
from elman.inference.predictions import PredictionArrays, Predictions
from elman.inference.predictor import Predictor, validate_name_format
from elman.inference.provenance import Provenance
from elman.preprocessing.deduplication import TextFactorizer, ensure_capacity
from elman.preprocessing.name_columns import ReadRows, open_column, open_name_columns
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array
from elman.runtime.batching import split_batches
from elman.runtime.lazy_property import lazy_property
from elman.runtime.threads import resolve_thread_count, run_in_threads

if TYPE_CHECKING:
    import pyarrow as pa

_CACHE_BYTES = 48_000_000  # limit for a job's cached texts, and again for their predictions
_CACHE_ENTRY_BYTES = 40  # of the hash table, per text
_MIN_CACHED_ROWS = 64  # below it, deduplication costs more than it saves
_MIN_THREAD_ROWS = 1_000  # with fewer, starting a thread costs more than it saves
_MAX_PARALLEL_ROWS = 4 * MAX_BATCH_SIZE  # in all threads together, which bounds their memory
_MAX_RUN_BYTES = 2_000_000  # of text per call of the predictor


def is_auto_prior(prior: Any) -> bool:
    """Return whether `prior` must be estimated first; see `elman.analysis.annotator`."""
    return isinstance(prior, str) and prior == "auto"


class Scorer:
    """A predictor and a thread count. It keeps no state between calls, so threads can share it."""

    def __init__(
        self,
        predictor: Predictor,
        threads: int | None = None,
        *,
        model_path: str | os.PathLike[str] | None = None,
    ) -> None:
        self.predictor, self.threads = predictor, resolve_thread_count(threads)
        self.provenance = Provenance(predictor.model, model_path)
        self._arguments = predictor, threads

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, self._arguments  # the default thread count depends on the machine

    @lazy_property
    def _default_postprocessor(self) -> Postprocessor:
        return Postprocessor(self.predictor)

    def create_job(self, **options: Unpack[PredictionOptions]) -> "Job":
        """Validate `options`, and return a job that applies them."""
        name_format, details = options.pop("name_format", "auto"), options.pop("details", False)
        validate_name_format(self.predictor, name_format)
        if not options:
            return Job(self, self._default_postprocessor, name_format, details)
        postprocessor = Postprocessor(self.predictor, **options)  # type: ignore[misc]
        return Job(self, postprocessor, name_format, details)


class Job:
    """Scores any number of batches with one set of options, on behalf of one thread.

    Results are cached for the job's lifetime, within a bound, so a repeated text is scored once.
    """

    def __init__(
        self, scorer: Scorer, postprocessor: Postprocessor, name_format: str, details: bool
    ) -> None:
        self._scorer, self.postprocessor = scorer, postprocessor
        self._name_format, self._details = name_format, details
        self.warnings = postprocessor.warnings  # about the options
        self._cache: tuple[TextFactorizer, PredictionArrays] | None = None

    def predict(self, texts: Any, given: Any = None) -> Predictions:
        """`texts` and `given` are sequences or columns of text, or `Utf8Array`s."""
        row_count, read = open_column(texts)
        if given is not None:
            validate_name_format(self._scorer.predictor, self._name_format, has_given=True)
            read = open_name_columns(row_count, read, given)
        arrays = self.postprocessor.allocate_arrays(row_count)
        if row_count >= _MIN_CACHED_ROWS:
            capacity = _CACHE_BYTES // (_CACHE_ENTRY_BYTES + sum(part[0].nbytes for part in arrays))
            for rows in split_batches(row_count, min(capacity // 2, _MAX_PARALLEL_ROWS)):
                cached, indices = self._update_cache(read, rows, capacity)
                for source, target in zip(cached, arrays, strict=True):
                    if target.size:
                        np.take(source, indices, axis=0, out=target[rows], mode="clip")
        elif row_count:
            self._score_texts(read(slice(None)), arrays)
        return self._build_predictions(arrays, read)

    def predict_partitions(
        self, texts: Utf8Array, partitions: Iterable[tuple[Array, Postprocessor]]
    ) -> Predictions:
        """Predict each subset of rows with its own postprocessor, which may differ in its prior."""
        arrays = self.postprocessor.allocate_arrays(len(texts.starts))
        for rows, postprocessor in partitions:
            job = Job(self._scorer, postprocessor, self._name_format, details=False)
            for source, target in zip(job.predict(texts.take(rows)).arrays, arrays, strict=True):
                target[rows] = source
        return self._build_predictions(arrays, texts.take)

    def _build_predictions(self, arrays: PredictionArrays, read: ReadRows) -> Predictions:
        level, row_count = self.postprocessor.level, len(arrays.status)
        details = self._describe_names(read, row_count) if self._details else None
        return Predictions(arrays, level.labels, level.target, self.warnings, details)

    def describe_names(self, texts: Any) -> "pa.Table":
        """Return the columns that `details` adds, without the predictions."""
        row_count, read = open_column(texts)
        return self._describe_names(read, row_count)

    def _describe_names(self, read: ReadRows, row_count: int) -> "pa.Table":
        import pyarrow as pa

        from elman.runtime.arrow_buffers import build_numeric_array

        batches: dict[int, pa.RecordBatch] = {}

        def describe_chunk(rows: slice) -> None:
            factorizer = TextFactorizer()
            indices = factorizer.factorize(read(rows))
            distinct = self._scorer.predictor.describe_names(factorizer.texts(), self._name_format)
            batches[rows.start] = distinct.take(build_numeric_array(indices))

        for rows in split_batches(max(row_count, 1), _MAX_PARALLEL_ROWS):
            self._run_in_chunks(describe_chunk, rows)
        return pa.Table.from_batches([batches[start] for start in sorted(batches)])

    def _run_in_chunks(self, process_chunk: Callable[[slice], None], rows: slice) -> None:
        """Divide `rows` evenly among the threads, in chunks of at most `MAX_BATCH_SIZE`."""
        count = rows.stop - rows.start
        thread_count = max(1, min(self._scorer.threads, count // _MIN_THREAD_ROWS))
        chunk_count = -(-count // (MAX_BATCH_SIZE * thread_count)) * thread_count
        chunks = [
            slice(rows.start + chunk.start, rows.start + chunk.stop)
            for chunk in split_batches(count, -(-count // chunk_count))
        ]
        run_in_threads(process_chunk, chunks, thread_count)

    def _update_cache(
        self, read: ReadRows, rows: slice, capacity: int
    ) -> tuple[PredictionArrays, Array]:
        """Score the new texts among `rows`. Return the cache, and each row's index in it."""
        distinct, cached = self._cache or (TextFactorizer(), self.postprocessor.allocate_arrays(0))
        self._cache = None  # an interrupted call must not leave a partly filled cache
        count = rows.stop - rows.start
        if distinct.count + count > capacity or distinct.bytes > _CACHE_BYTES:
            distinct = TextFactorizer()
        distinct.reserve(count)
        cached = PredictionArrays(
            *(ensure_capacity(part, distinct.count, distinct.count + count) for part in cached)
        )
        indices, lock = np.empty(count, np.int64), threading.Lock()

        def score_chunk(chunk: slice) -> None:
            """Only factorization holds the lock; reading and scoring run in parallel."""
            texts = read(chunk)
            with lock:
                first_new = distinct.count
                indices[chunk.start - rows.start : chunk.stop - rows.start] = distinct.factorize(
                    texts
                )
                new_texts = distinct.texts(first_new)
            if size := len(new_texts.starts):
                run_count = int(new_texts.stops[-1] - new_texts.starts[0]) // _MAX_RUN_BYTES + 1
                for run in split_batches(size, -(-size // run_count)):
                    self._score_texts(
                        new_texts.take(run),
                        PredictionArrays(*(part[first_new:][run] for part in cached)),
                    )

        self._run_in_chunks(score_chunk, rows)
        self._cache = distinct, cached
        return cached, indices

    def _score_texts(self, texts: Utf8Array, out: PredictionArrays) -> None:
        for block in self._scorer.predictor.predict_blocks(texts, self._name_format):
            self.postprocessor.apply(block, out)
