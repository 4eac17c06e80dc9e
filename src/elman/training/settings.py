"""The default recipe's hyperparameters, and the rule that derives them from the data."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any

from elman.errors import ElmanError
from elman.kernels.packing import INT16_BLOCK_SIZE
from elman.limits import MAX_HIDDEN_SIZE, MAX_NGRAM_ORDER
from elman.model.model import Model
from elman.runtime.array_types import Array

PRESETS = ("default", "fast")
_LARGE_ROW_COUNT = 33_000
_MAX_CORRECTED_LENGTH = 24  # mean characters; longer texts do better without logit correction
_MAX_CORRECTION_CELLS = 200_000_000  # rows times classes of float16 out-of-fold logits
_MIN_FAST_EPOCH_ROWS = 100_000
_POSITIVE = range(1, 2**31)
_WIDTHS = range(INT16_BLOCK_SIZE, MAX_HIDDEN_SIZE + 1, INT16_BLOCK_SIZE)


def _declare(key: str, allowed: range | float, default: Any = MISSING) -> Any:
    """Declare the field for the public `key`. `allowed` is a range, or a float's upper bound."""
    return field(default=default, metadata={"key": key, "allowed": allowed})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/training.md gives the meaning and default of each key."""

    epochs: int = _declare("epochs", _POSITIVE)
    batch_size: int = _declare("batch", _POSITIVE)
    max_epoch_rows: int = _declare("epoch_rows", _POSITIVE, _POSITIVE[-1])
    hidden_size: int = _declare("units", _WIDTHS)
    step_order: int = _declare("orders", range(1, MAX_NGRAM_ORDER + 1), 2)
    step_buckets: int = _declare("step_buckets", _POSITIVE, 1)
    max_order: int = _declare("longest", range(2, MAX_NGRAM_ORDER + 1))
    ngram_dimension: int = _declare("gram_width", _WIDTHS)
    ngram_buckets: int = _declare("gram_buckets", _POSITIVE, 1)
    min_text_count: int = _declare("min_text_count", _POSITIVE, 2)
    language_model_order: int = _declare("counted", range(MAX_NGRAM_ORDER + 1))
    min_count: int = _declare("least_count", _POSITIVE, 2)
    language_model_weight: float = _declare("counted_weight", math.inf, 1.0)
    language_model_bytes: int = _declare("language_model_bytes", range(2**31), 28_000_000)
    correction_hidden_size: int = _declare("arbiter_units", range(0, _WIDTHS.stop, _WIDTHS.step), 0)
    character_dropout: float = _declare("character_dropout", 1)
    step_dropout: float = _declare("step_dropout", 1)
    pooled_dropout: float = _declare("pooled_dropout", 1)
    ngram_dropout: float = _declare("gram_dropout", 1)
    label_noise: float = _declare("noise", 1, 0.15)
    branch_loss_weight: float = _declare("own_loss", math.inf, 0.5)
    dense_rate: float = _declare("dense_rate", math.inf)
    recurrent_rate: float = _declare("recurrent_rate", math.inf, 0.01)
    step_rate: float = _declare("step_rate", math.inf, 0.5)
    ngram_rate: float = _declare("gram_rate", math.inf)
    step_damping: float = _declare("step_damping", math.inf, 0.1)
    ngram_damping: float = _declare("gram_damping", math.inf, 2.0)
    weight_decay: float = _declare("weight_decay", math.inf, 0.05)
    transition: int = _declare("transition_matrix", range(2), 1)
    max_sample_rows: int = _declare("held_out_rows", range(2**31))


FIELDS_BY_KEY = {each.metadata["key"]: each for each in fields(Settings)}


def choose_settings(
    *, rows: int, characters: int, classes: int, preset: str = "default"
) -> Settings:
    """`rows` counts distinct pairs of text and label, and `characters` their total length.

    The bucket counts are left at 1, for `size_tables` or `adapt_settings_to_base` to set.
    """
    is_large, is_long = rows >= _LARGE_ROW_COUNT, characters > _MAX_CORRECTED_LENGTH * rows
    # 0 from 300,000 rows up, 1 from 7,500 down: less data gets more epochs and more dropout.
    scarcity = min(max(math.log(300_000 / rows) / math.log(40), 0), 1)
    epochs = (3.2 if is_large else 4) * 5**scarcity * min(1, 300_000 / rows) ** 0.25
    batch_size = 2 ** round(math.log2((2.5 if rows >= 5000 else 1.25) * math.sqrt(rows)))
    # Texts of several words gain from n-grams that can hold a whole word.
    max_order = min(max(int(characters / rows / 1.8), 5), 8)
    settings = Settings(
        epochs=max(round(epochs), 2),
        batch_size=min(max(batch_size, 8), 1024),
        # With many rows, the language models supply what a wider recurrence would learn.
        hidden_size=32 if is_large or is_long else 64,
        step_order=3 if is_large else 2,
        max_order=max_order,
        ngram_dimension=32 if classes <= 32 else 64,
        language_model_order=max(max_order, 6),
        character_dropout=0.1 * scarcity,
        step_dropout=0.25 + 0.35 * scarcity,
        pooled_dropout=0.1 + 0.2 * scarcity,
        ngram_dropout=0.2 * scarcity,
        dense_rate=0.01 if is_large else 0.006,
        ngram_rate=0.3**scarcity,
        max_sample_rows=choose_sample_size(classes),
    )
    if preset == "fast":
        return replace(
            settings,
            epochs=math.ceil(settings.epochs / 5),
            max_epoch_rows=max(_MIN_FAST_EPOCH_ROWS, rows - 300_000),
            hidden_size=32,
            step_order=1 if is_large else 2,
            ngram_dimension=32,
            dense_rate=2 * settings.dense_rate,
            transition=0,
        )
    if is_large and not is_long and rows * classes <= _MAX_CORRECTION_CELLS:
        return replace(settings, step_order=1, ngram_damping=8.0, correction_hidden_size=64)
    return settings


def choose_sample_size(class_count: int) -> int:
    """Return the largest number of rows in the held-out sample."""
    return min(2_000_000 // class_count, 10_000)


def get_values_by_key(settings: Settings) -> dict[str, float]:
    return {key: getattr(settings, each.name) for key, each in FIELDS_BY_KEY.items()}


def size_tables(settings: Settings, ngram_counts: Array) -> Settings:
    """Set the bucket counts from `ngram_counts[n]`, the number of shared n-grams of n tokens."""
    step_count = int(ngram_counts[2 : settings.step_order + 1].sum())
    bag_count = int(ngram_counts[: settings.max_order + 1].sum())
    # Most rows of the bag's table are in use, so a row does not identify an n-gram.
    ngram_buckets = min(bag_count, max(56_000, bag_count // 32), 100_000)
    return replace(
        settings,
        step_buckets=min(max(3 * step_count, 256), 1 << 15) if settings.step_order > 1 else 1,
        ngram_buckets=max(ngram_buckets, 256),
    )


def adapt_settings_to_base(
    settings: Settings, base: Model, rows: int, relative_error: float
) -> Settings:
    """Take `base`'s sizes and lower the rates. With few `rows`, its language models dominate."""
    network = base.network
    assert network.ngram_bag is not None
    table_rows, units = network.directions[0].table.values.shape
    ngram_buckets, ngram_dimension = network.ngram_bag.table.values.shape
    return replace(
        settings,
        hidden_size=units,
        step_buckets=table_rows - len(base.vocabulary),
        step_order=network.orders,
        ngram_buckets=ngram_buckets,
        ngram_dimension=ngram_dimension,
        max_order=network.ngram_bag.max_order,
        # Where the base already predicts the labels, more epochs only overfit.
        epochs=max(
            round(settings.epochs * min(2 * relative_error, 1) ** 2), min(settings.epochs, 4)
        ),
        min_text_count=5,  # a comparison with the base shows exactly which rows were updated
        language_model_weight=max(rows / (rows + 10_000), 1.6 * (relative_error - 0.5)),
        recurrent_rate=settings.recurrent_rate / 5,
        step_damping=settings.step_damping * 30,
    )


def apply_overrides(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """Apply `overrides`, and validate every value, since kernels have no bounds checks."""
    values: dict[str, Any] = validate_overrides({**get_values_by_key(settings), **overrides})
    return Settings(**{FIELDS_BY_KEY[key].name: value for key, value in values.items()})


def validate_overrides(overrides: Mapping[str, Any]) -> dict[str, float]:
    """Return `overrides` as Python numbers, or raise for an unknown key or an invalid value."""
    values: dict[str, float] = {}
    for key, value in overrides.items():
        if key not in FIELDS_BY_KEY:
            raise ElmanError(f"There is no setting {key!r}. Use {', '.join(FIELDS_BY_KEY)}.")
        allowed = FIELDS_BY_KEY[key].metadata["allowed"]
        if isinstance(allowed, range):
            if not (isinstance(value, Integral) and int(value) in allowed):
                examples = ", ".join(map(str, allowed[:2]))
                examples += f", ..., {allowed[-1]}" if len(allowed) > 2 else ""
                raise ElmanError(f"{key} must be one of {examples}; got {value!r}.")
            values[key] = int(value)
        elif isinstance(value, Real) and 0 <= float(value) < allowed:
            values[key] = float(value)
        else:
            raise ElmanError(f"{key} must be at least 0 and under {allowed}; got {value!r}.")
    return values
