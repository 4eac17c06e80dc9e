"""Score a dataset's rows with the inference engine, and so with quantized weights."""

import numpy as np

from elman.inference.cpu.count_table import CountTableBlender
from elman.inference.scoring import Scorer
from elman.kernels.packing import pad_columns
from elman.model.count_table import CountTable
from elman.model.model import Model
from elman.names.predictor import create_predictor
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.batching import split_batches
from elman.training.dataset import Dataset
from elman.training.rows import Rows


def predict_probabilities(model: Model, dataset: Dataset, rows: Rows, thread_count: int) -> Array:
    job = Scorer(create_predictor(model), thread_count).create_job(probabilities=True)
    return np.asarray(job.predict(dataset.raw.take(rows.texts)).probabilities)


def predict_class_indices(model: Model, dataset: Dataset, rows: Rows, thread_count: int) -> Array:
    """Return the class index that `model` predicts for each of `rows`; -1 if it is not scored."""
    job = Scorer(create_predictor(model), thread_count).create_job()
    indices = np.empty(len(rows), np.int64)
    for batch in split_batches(len(rows), 1 << 18):
        indices[batch] = job.predict(dataset.raw.take(rows.texts[batch])).codes[:, 0]
    return indices


def blend_counts(
    table: CountTable, probabilities: Array, dataset: Dataset, rows: Rows
) -> Float32Array:
    """Return the `probabilities` of `rows` with the counts of `table` blended in."""
    tokens, starts, _ = dataset.encoded.take(rows.texts)
    padded = pad_columns(probabilities.astype(np.float32))
    CountTableBlender(table).blend(tokens, starts, padded)
    return padded[:, : probabilities.shape[1]]
