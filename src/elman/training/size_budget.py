"""Divide a file-size budget among the parts of a default model."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

from elman.errors import ElmanError, Parameter
from elman.kernels.packing import INT16_BLOCK_SIZE
from elman.runtime.array_types import Array
from elman.training.calibration import can_fit_transition
from elman.training.dataset import Dataset
from elman.training.held_out import MIN_SAMPLE_ROWS
from elman.training.settings import Settings, apply_overrides

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_HEADER_BYTES = 8_000  # tensor names, settings and the card, apart from the user's strings
_BYTES_PER_NGRAM = 9  # of the language models, about
_BYTES_PER_COUNT = 6
# The largest fraction of the budget for each part. The language models get the rest.

_RNN_FRACTION, _STEP_FRACTION, _BAG_FRACTION = 0.12, 0.06, 0.2
_MLP_FRACTION, _TRANSITION_FRACTION, _SAMPLE_FRACTION = 0.08, 0.03, 0.1


def parse_size(size: int | str) -> int:
    """Return the bytes in an integer or a text such as "2MB" (2,000,000) or "500 KiB"."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *((?:[kmg]i?)?)b?", str(size).strip().lower())
    if match and isinstance(size, str | Integral) and float(match[1]) * _UNITS[match[2]] >= 1:
        return int(min(float(match[1]) * _UNITS[match[2]], 2**62))
    raise ElmanError(Parameter("max_size"), f" must be a size such as 2MB or 500kB; got {size!r}.")


def fit_settings_to_budget(
    settings: Settings,
    dataset: Dataset,
    ngram_counts: Array,
    *,
    max_bytes: int,
    overrides: Mapping[str, float],
    quantize: bool,
    remember: bool,
) -> Settings:
    """Shrink `settings`, apart from `overrides`, until the model file has at most `max_bytes`."""
    class_count, width = len(dataset.classes), 1 if quantize else 4
    strings = [dataset.vocabulary.characters, dataset.notes, dataset.classes]
    longest_labels = sorted(dataset.classes, key=len)[-7:]  # the card can quote that many
    fixed_bytes = _HEADER_BYTES + len(json.dumps(json.dumps([strings, longest_labels])))
    fixed_bytes += 32 * class_count
    if remember:
        pairs = dataset.train.concatenate(dataset.validation).merge_duplicates()
        fixed_bytes += _BYTES_PER_COUNT * len(pairs)
    sample_row_bytes, mlp_unit_bytes = 2 * class_count + 8, 4 * (3 * class_count + 2)
    transition_bytes = 4 * class_count**2 * can_fit_transition(len(dataset.validation), class_count)

    def count_rnn_bytes(hidden_size: int, step_buckets: int) -> int:
        row_count = len(dataset.vocabulary) + step_buckets + hidden_size + class_count
        return 2 * hidden_size * (row_count * width + 12)

    def count_bytes(settings: Settings) -> int:
        """Return the size without the language models."""
        return (
            fixed_bytes
            + count_rnn_bytes(settings.hidden_size, settings.step_buckets)
            + settings.ngram_dimension * (settings.ngram_buckets * width + 4 * class_count + 4)
            + settings.correction_hidden_size * mlp_unit_bytes
            + settings.transition * transition_bytes
            + min(settings.max_sample_rows, len(dataset.validation)) * sample_row_bytes
        )

    model_bytes = _BYTES_PER_NGRAM * int(ngram_counts[: settings.language_model_order + 1].sum())
    model_bytes = min(model_bytes, settings.language_model_bytes)
    if count_bytes(settings) + model_bytes > max_bytes:
        hidden_size, block = settings.hidden_size, INT16_BLOCK_SIZE
        while hidden_size > block and count_rnn_bytes(hidden_size, 0) > _RNN_FRACTION * max_bytes:
            hidden_size -= block
        step_buckets = int(_STEP_FRACTION * max_bytes / (2 * hidden_size * width))
        mlp_size = int(_MLP_FRACTION * max_bytes / mlp_unit_bytes) // block * block
        sample_rows = max(int(_SAMPLE_FRACTION * max_bytes / sample_row_bytes), MIN_SAMPLE_ROWS)
        shrunk = replace(
            settings,
            hidden_size=hidden_size,
            step_buckets=max(min(settings.step_buckets, step_buckets), 1),
            ngram_dimension=block,
            ngram_buckets=1,
            correction_hidden_size=min(settings.correction_hidden_size, mlp_size),
            transition=int(
                settings.transition and transition_bytes < _TRANSITION_FRACTION * max_bytes
            ),
            max_sample_rows=min(settings.max_sample_rows, sample_rows),
        )
        free_bytes = max_bytes - count_bytes(apply_overrides(shrunk, overrides))
        bag_bytes = max(min(_BAG_FRACTION * max_bytes, free_bytes / 2), free_bytes - model_bytes)
        ngram_buckets = max(min(settings.ngram_buckets, int(bag_bytes / (block * width))), 1)
        settings = apply_overrides(replace(shrunk, ngram_buckets=ngram_buckets), overrides)
    free_bytes = max_bytes - count_bytes(settings)
    if free_bytes < 0:
        raise ElmanError(
            Parameter("max_size"),
            f" is {max_bytes:,} bytes, but with {class_count:,} classes, "
            f"{len(dataset.vocabulary.characters):,} characters and these options the model needs "
            f"at least {count_bytes(settings):,}. Allow a larger size.",
        )
    return replace(settings, language_model_bytes=min(settings.language_model_bytes, free_bytes))
