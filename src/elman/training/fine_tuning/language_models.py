"""Map a base model's language models to the classes of a fine-tuned model."""

import numpy as np
from scipy.sparse import csr_array

from elman.model.network import LanguageModels
from elman.runtime.array_types import Array
from elman.training.calibration import PRIOR_TOTAL_SCALE
from elman.training.fine_tuning.base import BaseModel
from elman.training.language_models.kneser_ney import ClassTerms
from elman.training.language_models.table import merge_class_terms, quantize_terms

_MAX_TABLE_GROWTH = 4  # hundreds of new classes would each copy a large model

_VALUES_PER_NAT = 16.0  # about, for int8 values


def blend_base_language_models(
    own: LanguageModels | None, base: BaseModel, base_weight: float
) -> LanguageModels | None:
    """Add `base_weight` times the base's logits to `own`. The base's MLP is not carried over."""
    models, class_weights = base.model.network.language_models, base.class_weights
    if not models or base_weight <= 0:
        return own
    sizes = np.bincount(models.labels, minlength=len(class_weights))
    if sizes @ np.count_nonzero(class_weights, axis=1) > _MAX_TABLE_GROWTH * len(models.labels):
        return own
    # A stored scale includes the weight of one of three branches, which will be fitted again.
    scale = models.scale * base_weight * 3 / PRIOR_TOTAL_SCALE
    classes, max_order = _mix_classes(models, class_weights, scale), models.max_order
    if own:
        own_classes = _mix_classes(own, np.eye(len(classes), dtype=np.float32), own.scale)
        classes = list(map(_concatenate_terms, classes, own_classes))
        max_order = max(max_order, own.max_order)
    return quantize_terms(merge_class_terms(classes, max_order))


def _mix_classes(models: LanguageModels, class_weights: Array, scale: float) -> list[ClassTerms]:
    """Return the terms of each column of `class_weights`: the log of its mean likelihood ratio."""
    offsets = np.append(0, np.cumsum(models.sizes, dtype=np.int64))
    excess_ratios = csr_array(
        (np.expm1(models.values / _VALUES_PER_NAT), models.labels, offsets),
        shape=(len(models.keys), len(class_weights)),
    )
    mixed = (excess_ratios @ csr_array(class_weights)).tocsc()
    values = (np.log1p(mixed.data) * _VALUES_PER_NAT * scale).astype(np.float32)
    return [
        ClassTerms(keys, class_values, np.ones_like(class_values), unseen)
        for keys, class_values, unseen in zip(
            np.split(models.keys[mixed.indices], mixed.indptr[1:-1]),
            np.split(values, mixed.indptr[1:-1]),
            models.unseen @ class_weights * scale,
            strict=True,
        )
    ]


def _concatenate_terms(first: ClassTerms, second: ClassTerms) -> ClassTerms:
    keys, values, counts = map(np.concatenate, zip(first[:3], second[:3], strict=True))
    return ClassTerms(keys, values, counts, first.unseen + second.unseen)
