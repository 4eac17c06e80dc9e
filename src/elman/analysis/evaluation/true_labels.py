"""Read the true labels, one or several per row, and match them to a model's labels."""

from typing import Any, NamedTuple

import numpy as np

from elman.errors import ElmanError
from elman.inference.postprocessing import LabelLevel
from elman.inference.predictor import Predictor
from elman.limits import MAX_CLASSES
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import Utf8Array, to_column, to_utf8
from elman.runtime.array_types import Array

_LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)


class TrueLabels(NamedTuple):
    """Row `rows[i]` has the label `codes[i]`. `rows` is sorted."""

    rows: Array
    codes: Array

    def filter_rows(self, is_included: Array) -> "TrueLabels":
        """Keep the rows of a mask, and renumber them."""
        mask = is_included[self.rows]
        return TrueLabels((np.cumsum(is_included) - 1)[self.rows[mask]], self.codes[mask])

    def deduplicate(self) -> "TrueLabels":
        """Drop the repeats of a label within a row."""
        return TrueLabels(*np.divmod(np.unique(self.rows << 32 | self.codes), 1 << 32))


def _flatten_labels(column: Any) -> tuple[Array, Utf8Array]:
    """Return the row index and the text of each label in a result of `to_column`."""
    if isinstance(column, list | tuple):
        if any(issubclass(cell_type, _LIST_TYPES) for cell_type in set(map(type, column))):
            lists = [cell if isinstance(cell, _LIST_TYPES) else [cell] for cell in column]
            rows = np.repeat(np.arange(len(lists)), [len(labels) for labels in lists])
            return rows, to_utf8([label for labels in lists for label in labels])
    elif column.type.num_fields and hasattr(column.type, "value_type"):  # an Arrow list type
        from elman.runtime.arrow_buffers import get_numeric_values

        lists = column.combine_chunks()
        rows = get_numeric_values(lists.value_parent_indices(), np.int64)
        return rows, to_utf8(to_column(lists.flatten()))
    return np.arange(len(column)), to_utf8(column)


class LabelEncoder:
    """Maps label texts to indices into `labels`: those of `level`, then any unknown ones.

    Texts match after `normalize_label`. A class or region maps to the label that contains it.
    """

    def __init__(self, predictor: Predictor, level: LabelLevel) -> None:
        self.labels = list(level.labels)
        self._class_count = len(self.labels)
        self._merges_classes = self._class_count < len(predictor.classes)
        class_codes: list[int] = level.groups.tolist()
        region_codes: dict[str, set[int]] = {}
        for region, code in zip(predictor.regions or (), class_codes, strict=False):
            region_codes.setdefault(region, set()).add(code)
        self._exact_codes = {
            region: min(codes)
            for region, codes in region_codes.items()
            if self._merges_classes and len(codes) == 1
        }
        self._exact_codes |= dict(zip(predictor.classes, class_codes, strict=True))
        self._exact_codes |= {label: code for code, label in enumerate(self.labels)}
        self._normalized_codes = {
            normalize_label(label): code for label, code in self._exact_codes.items()
        } | {"": -1}

    def encode_column(self, column: Any) -> TrueLabels:
        """Encode a result of `to_column`, whose cells may be lists. Blank labels are dropped."""
        rows, texts = _flatten_labels(column)
        factorizer = TextFactorizer()
        indices = factorizer.factorize(texts)
        distinct_codes = [self._encode_label(text) for text in factorizer.texts().to_strings()]
        codes = np.array(distinct_codes, np.int64)[indices]
        truth = TrueLabels(rows[codes >= 0], codes[codes >= 0])
        may_repeat = self._merges_classes and (np.diff(truth.rows) == 0).any()
        return truth.deduplicate() if may_repeat else truth

    def _encode_label(self, text: str) -> int:
        key = normalize_label(text)
        if key not in self._normalized_codes:
            if len(self.labels) - self._class_count == MAX_CLASSES:
                raise ElmanError(
                    f"There are over {MAX_CLASSES:,} labels that the model lacks, so the label "
                    "column looks like an id. Choose the column that holds the true labels."
                )
            self._normalized_codes[key] = len(self.labels)
            self.labels.append(" ".join(text.split()))
        return self._exact_codes.get(text, self._normalized_codes[key])
