"""Kernels have no bounds checks, so every shape and index of a loaded model is validated here.

Throughout, `key` is the stored name of a field or tensor, as in docs/model-format.md.
"""

import numpy as np

from elman.kernels.packing import INT16_BLOCK_LIMIT, INT16_BLOCK_SIZE, compute_block_sums
from elman.limits import MAX_CLASSES, MAX_HIDDEN_SIZE, MAX_NGRAM_ORDER
from elman.model.calibration import Calibration, HeldOutSample
from elman.model.count_table import CountTable, get_label_bit_count
from elman.model.model import EXPONENT_COUNT, STRUCTURE_SHAPE, FullNameModel, Model
from elman.model.network import Dense, LanguageModels, Matrix, Network
from elman.runtime.array_types import Array

_MAX_MAGNITUDE = 1e6
_MAX_LANGUAGE_MODEL_VALUES = 1 << 29


def validate_model(model: Model, prefix: str = "") -> None:
    """Raise ValueError, naming the field and its actual and expected values, if `model` is invalid.

    :param prefix: the stored path of a nested model, ending in a dot.
    """
    class_count, characters = len(model.classes), model.vocabulary.characters
    _check_range(f"the length of {prefix}classes", class_count, 2, MAX_CLASSES)
    _check_equal(f"the number of distinct {prefix}classes", len(set(model.classes)), class_count)
    if model.regions is not None:
        _check_equal(f"the length of {prefix}regions", len(model.regions), class_count)
    subject = f"the number of distinct {prefix}vocabulary.characters"
    _check_equal(subject, len(set(characters)), len(characters))
    _check_network(f"{prefix}network", model.network, len(model.vocabulary), class_count)
    _check_calibration(f"{prefix}calibration", model.calibration, class_count)
    _check_distribution(f"{prefix}prior", model.prior, class_count)
    if model.count_table:
        _check_count_table(f"{prefix}known", model.count_table, class_count)
    if model.held_out:
        _check_held_out(f"{prefix}held_out", model.held_out, class_count)
    if model.full_names:
        _check_equal("reads_names, with full_names,", model.reads_names, True)
        _check_equal("vocabulary.fold, with full_names,", model.vocabulary.fold, True)
        _check_full_names("full_names", model.full_names, model.classes)


def _check_equal(subject: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise ValueError(f"{subject} is {actual}; expected {expected}")


def _check_range(subject: str, actual: float, low: float, high: float) -> None:
    if not low <= actual <= high:  # also true for NaN
        raise ValueError(f"{subject} is {actual}; expected {low:.10g} to {high:.10g}")


def _check_values(key: str, tensor: Array, low: float, high: float) -> None:
    _check_range(f"the minimum of tensor {key}", tensor.min().item(), low, high)
    _check_range(f"the maximum of tensor {key}", tensor.max().item(), low, high)


def _check_presence(key: str, value: object, is_expected: bool) -> None:
    states = ("absent", "present")
    _check_equal(key, states[value is not None], states[is_expected])


def _check_tensor(key: str, tensor: Array, dtype: str, *shape: int | None) -> None:
    """Check the dtype, the shape and float32 magnitudes. None allows any size but 0."""
    _check_equal(f"the dtype of tensor {key}", tensor.dtype.name, dtype)
    sizes = zip(shape, tensor.shape, strict=False)
    if tensor.ndim != len(shape) or not tensor.size or any(e not in (None, a) for e, a in sizes):
        expected = ", ".join("1 or more" if size is None else str(size) for size in shape)
        raise ValueError(f"tensor {key} has shape {tensor.shape}; expected ({expected})")
    if dtype == "float32":
        _check_values(key, tensor, -_MAX_MAGNITUDE, _MAX_MAGNITUDE)


def _check_distribution(key: str, tensor: Array, *shape: int) -> None:
    _check_tensor(key, tensor, "float32", *shape)
    _check_values(key, tensor, np.float32(1e-30).item(), 1.001)
    _check_values(f"{key}, summed over classes,", tensor.sum(axis=-1), 0.999, 1.001)


def _check_matrix(key: str, matrix: Matrix, dtype: str, *shape: int | None) -> int:
    """Return the column count, which is at most `MAX_HIDDEN_SIZE` unless `shape` gives it."""
    _check_tensor(f"{key}.values", matrix.values, dtype, *shape)
    column_count: int = matrix.values.shape[1]
    _check_tensor(f"{key}.scales", matrix.scales, "float32", column_count)
    if shape[1] is None:
        _check_range(f"the width of tensor {key}.values", column_count, 1, MAX_HIDDEN_SIZE)
    return column_count


def _check_weights(key: str, matrix: Matrix, dtype: str, *shape: int | None) -> int:
    """`_check_matrix` for a GEMM operand, whose int8 products must not overflow int16."""
    column_count = _check_matrix(key, matrix, dtype, *shape)
    if dtype == "int8":
        block_sum = int(compute_block_sums(matrix.values).max())
        _check_range(
            f"the largest block sum of tensor {key}.values", block_sum, 0, INT16_BLOCK_LIMIT
        )
    return column_count


def _check_dense(key: str, layer: Dense, dtype: str, *shape: int | None) -> int:
    column_count = _check_weights(f"{key}.weights", layer.weights, dtype, *shape)
    _check_tensor(f"{key}.bias", layer.bias, "float32", column_count)
    return column_count


def _check_network(key: str, network: Network, vocabulary_size: int, class_count: int) -> None:
    is_book = network.recipe == "book"
    if not is_book and network.recipe != "default":
        raise ValueError(f"{key}.recipe is {network.recipe!r}; expected 'default' or 'book'")
    _check_equal(f"the length of {key}.readers", len(network.directions), 1 if is_book else 2)
    _check_range(f"{key}.orders", network.orders, 1, 1 if is_book else MAX_NGRAM_ORDER)
    dtype = "int8" if network.is_quantized and not is_book else "float32"
    table_key, table = f"{key}.readers.0.table", network.directions[0].table
    hidden_size, row_count = _check_matrix(table_key, table, dtype, None, None), len(table.values)
    shape_text = f"tensor {table_key}.values has shape {table.values.shape}"
    if not is_book and hidden_size % INT16_BLOCK_SIZE:
        raise ValueError(f"{shape_text}; hidden_size must be a multiple of {INT16_BLOCK_SIZE}")
    if row_count < (min_row_count := vocabulary_size + (network.orders > 1)):
        raise ValueError(f"{shape_text}; expected at least {min_row_count} rows")
    for index, direction in enumerate(network.directions):
        path = f"{key}.readers.{index}"
        _check_matrix(f"{path}.table", direction.table, dtype, row_count, hidden_size)
        _check_weights(f"{path}.weights", direction.weights, dtype, hidden_size, hidden_size)
        _check_tensor(f"{path}.steps", direction.state_scales, "float32", hidden_size)
        _check_values(f"{path}.steps", direction.state_scales, np.float32(1e-12).item(), 1e6)
    _check_presence(f"{key}.hidden", network.hidden, is_book)
    _check_presence(f"{key}.grams", network.ngram_bag, not is_book)
    feature_count = hidden_size * len(network.directions)
    if network.hidden:
        feature_count = _check_dense(f"{key}.hidden", network.hidden, dtype, feature_count, None)
    _check_dense(f"{key}.output", network.output, dtype, feature_count, class_count)
    if bag := network.ngram_bag:
        width = _check_matrix(f"{key}.grams.table", bag.table, dtype, None, None)
        _check_weights(f"{key}.grams.weights", bag.weights, "float32", width, class_count)
        _check_range(f"{key}.grams.longest", bag.max_order, 2, MAX_NGRAM_ORDER)
    if models := network.language_models:
        _check_presence(f"{key}.language_models", models, not is_book)
        _check_language_models(f"{key}.language_models", models, class_count)


def _check_ascending(subject: str, is_ascending: Array) -> None:
    if not is_ascending.all():
        index = is_ascending.argmin() + 1
        raise ValueError(f"{subject} does not increase at index {index}; expected ascending order")


def _check_language_models(key: str, models: LanguageModels, class_count: int) -> None:
    label_dtype = np.min_scalar_type(class_count).name
    _check_tensor(f"{key}.keys", models.keys, "uint32", None)
    _check_ascending(f"tensor {key}.keys", models.keys[1:] > models.keys[:-1])
    _check_tensor(f"{key}.sizes", models.sizes, label_dtype, len(models.keys))
    _check_values(f"{key}.sizes", models.sizes, 1, class_count)
    ends = np.cumsum(models.sizes, dtype=np.int64)
    _check_range(f"the sum of tensor {key}.sizes", ends[-1], 1, _MAX_LANGUAGE_MODEL_VALUES - 1)
    _check_tensor(f"{key}.labels", models.labels, label_dtype, ends[-1])
    _check_values(f"{key}.labels", models.labels, 0, class_count - 1)
    is_ascending = models.labels[1:] > models.labels[:-1]
    is_ascending[ends[:-1] - 1] = True  # each n-gram's labels start again
    _check_ascending(f"an n-gram's part of tensor {key}.labels", is_ascending)
    _check_tensor(f"{key}.values", models.values, "int8", ends[-1])
    _check_tensor(f"{key}.unseen", models.unseen, "float32", class_count)
    _check_range(f"{key}.scale", models.scale, -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    _check_range(f"{key}.longest", models.max_order, 1, MAX_NGRAM_ORDER)
    if mlp := models.logit_correction:
        path = f"{key}.arbiter"
        width = _check_dense(f"{path}.hidden", mlp.hidden, "float32", 2 * class_count, None)
        _check_weights(f"{path}.output", mlp.output, "float32", width, class_count)
        _check_range(f"{path}.sharpness", mlp.sharpness, -_MAX_MAGNITUDE, _MAX_MAGNITUDE)


def _check_noise_rate(key: str, noise_rate: float) -> None:
    if not 0 <= noise_rate < 1:
        raise ValueError(f"{key} is {noise_rate}; expected at least 0 and less than 1")


def _check_calibration(key: str, calibration: Calibration, class_count: int) -> None:
    _check_range(f"{key}.temperature", calibration.temperature, 1e-3, 1e3)
    _check_noise_rate(f"{key}.floor", calibration.noise_rate)
    _check_tensor(f"{key}.bias", calibration.bias, "float32", class_count)
    if matrix := calibration.transition:
        _check_distribution(f"{key}.mixing.shares", matrix.probabilities, class_count, class_count)


def _check_count_table(key: str, table: CountTable, class_count: int) -> None:
    _check_tensor(f"{key}.sizes", table.sizes, "uint16", None)
    entry_count = int(table.sizes.sum(dtype=np.int64))
    _check_tensor(f"{key}.entries", table.entries, "uint32", entry_count)
    _check_tensor(f"{key}.counts", table.counts, "uint8", entry_count)
    _check_range(f"{key}.bits", table.bits, get_label_bit_count(class_count), 24)
    subject = f"the largest class in tensor {key}.entries"
    _check_range(subject, table.labels().max(), 0, class_count - 1)
    _check_range(f"{key}.strength", table.concentration, 1e-6, 1e6)


def _check_held_out(key: str, sample: HeldOutSample, class_count: int) -> None:
    _check_tensor(f"{key}.labels", sample.labels, "int32", None)
    _check_values(f"{key}.labels", sample.labels, 0, class_count - 1)
    _check_tensor(f"{key}.weights", sample.weights, "float32", len(sample.labels))
    _check_values(f"{key}.weights", sample.weights, 1e-45, _MAX_MAGNITUDE)
    logs_key, logs = f"{key}.log_probabilities", sample.log_probabilities
    _check_tensor(logs_key, logs, "float16", len(sample.labels), class_count)
    # Float16 comparisons are slow. As integers, the values from -0 down to -80 form one range.
    bits = logs.view(np.uint16)
    if not ((bits == 0) | (bits - np.uint16(0x8000) <= 0x5500)).all():
        _check_values(logs_key, logs, -80, 0)


def _check_full_names(key: str, parameters: FullNameModel, classes: tuple[str, ...]) -> None:
    given, roles, class_count = parameters.given, parameters.roles, len(classes)
    _check_presence(f"{key}.given.full_names", given.full_names, False)
    _check_equal(f"{key}.given.classes", given.classes, classes)
    validate_model(given, f"{key}.given.")
    _check_tensor(f"{key}.roles.keys", roles.keys, "uint32", None)
    _check_tensor(f"{key}.roles.codes", roles.codes, "uint16", len(roles.keys))
    _check_tensor(
        f"{key}.structure", parameters.structure, "float32", *STRUCTURE_SHAPE, class_count
    )
    _check_tensor(f"{key}.exponents", parameters.exponents, "float32", EXPONENT_COUNT)
    _check_tensor(f"{key}.mobility", parameters.mobility, "float32", class_count)
    _check_values(f"{key}.mobility", parameters.mobility, 0, 1)
    _check_noise_rate(f"{key}.noise_rate", parameters.noise_rate)
    if parameters.held_out:
        _check_held_out(f"{key}.held_out", parameters.held_out, class_count)
