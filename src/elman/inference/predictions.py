"""The predictions for a sequence of texts."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from elman.inference.input_warnings import get_status_warnings
from elman.preprocessing.status import OK, STATUSES
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.lazy_property import lazy_property

if TYPE_CHECKING:
    import pyarrow as pa

SET_SEPARATOR = "|"


class PredictionArrays(NamedTuple):
    """One row per text. An array that the options did not request has no columns."""

    status: Array  # uint8
    codes: Array  # int16 (texts, top); -1 where not scored
    best: Float32Array  # (texts, top); NaN where not scored
    probabilities: Float32Array  # (texts, classes)
    sets: Array  # int16 (texts, classes): the members, likeliest first, then -1


class Predictions:
    """One entry per input, in order. Only rows whose status is `ok` have a label."""

    def __init__(
        self,
        arrays: PredictionArrays,
        classes: tuple[str, ...],
        target: str,
        option_warnings: Sequence[str] = (),
        details: "pa.Table | None" = None,
    ) -> None:
        self.arrays, self.classes, self.target = arrays, classes, target
        self._option_warnings, self._details = option_warnings, details

    def __len__(self) -> int:
        return len(self.arrays.status)

    def __repr__(self) -> str:
        head = Predictions(PredictionArrays(*(part[:5] for part in self.arrays)), self.classes, "")
        rows = zip(head.label, head.probability, head.status, strict=True)
        cells = [f"{label} {p:.2f}" if label else status for label, p, status in rows]
        ellipsis = ", ..." if len(self) > len(head) else ""
        return f"<{len(self):,} predictions: {', '.join(cells)}{ellipsis}>"

    @property
    def label(self) -> list[str | None]:
        if len(self) == 1:  # skip building the array of all class names
            status, codes = self.arrays[:2]
            return [self.classes[codes.item(0)] if status.item(0) == OK else None]
        return self._labels

    @lazy_property
    def _labels(self) -> list[str | None]:
        return self._get_labels(self.codes[:, 0])

    @property
    def probability(self) -> Float32Array:
        """The probability of the likeliest label; NaN where the text was not scored."""
        return np.ascontiguousarray(self.arrays.best[:, 0])

    @lazy_property
    def status(self) -> list[str]:
        return list(np.array(STATUSES, object)[self.arrays.status].tolist())

    @lazy_property
    def codes(self) -> Array:
        """(texts, top) indices in `classes`, likeliest first; -1 where there is no label."""
        return np.where(self.arrays.status[:, None] == OK, self.arrays.codes, np.int16(-1))

    @property
    def top_labels(self) -> list[list[str | None]]:
        return self._get_labels(self.codes)

    @property
    def top_probabilities(self) -> Float32Array:
        return self.arrays.best

    @property
    def probabilities(self) -> Float32Array | None:
        """(texts, classes), if requested."""
        return self.arrays.probabilities if self.arrays.probabilities.shape[1] else None

    @lazy_property
    def sets(self) -> list[list[str] | None] | None:
        """With `coverage`, each scored text's labels, likeliest first."""
        if not self.arrays.sets.shape[1]:
            return None
        sizes = (self.arrays.sets >= 0).sum(axis=1).tolist()
        names = self._get_labels(self.arrays.sets[self.arrays.sets >= 0])
        ends = np.cumsum(sizes).tolist()
        return [names[end - size : end] or None for end, size in zip(ends, sizes, strict=True)]

    @property
    def given(self) -> list[str | None] | None:
        """With `details`, each text's given names as parsed."""
        return self._get_detail("given")

    @property
    def surname(self) -> list[str | None] | None:
        """With `details`, each text's surname as parsed."""
        return self._get_detail("surname")

    @property
    def known(self) -> list[bool | None] | None:
        """With `details`, whether each surname is in the model's count table."""
        return self._get_detail("known")

    def _get_detail(self, name: str) -> list[Any] | None:
        return None if self._details is None else list(self._details[name].to_pylist())

    @property
    def warnings(self) -> list[str]:
        """Messages about the options and the texts, such as a column that holds no names."""
        if len(self) == 1:
            return list(self._option_warnings)
        return [*self._option_warnings, *get_status_warnings(self.status_counts())]

    def status_counts(self) -> dict[str, int]:
        counts = np.bincount(self.arrays.status, minlength=len(STATUSES)).tolist()
        return dict(zip(STATUSES, counts, strict=True))

    def to_records(self, texts: Sequence[str | None], *, ranked: bool) -> Iterator[dict[str, Any]]:
        """Yield a JSON record for each of the predicted `texts`. `ranked` adds `top`."""
        probabilities = self.top_probabilities.astype(float).round(6).tolist()
        rows = zip(texts, self.top_labels, probabilities, self.status, strict=True)
        details = None if self._details is None else self._details.to_pylist()
        for row, (text, labels, best, status) in enumerate(rows):
            record: dict[str, Any] = {
                "text": text,
                "label": labels[0],
                "probability": None if math.isnan(best[0]) else best[0],
                "status": status,
            }
            if ranked:
                pairs = zip(labels, best, strict=True)
                record["top"] = [{"label": label, "probability": p} for label, p in pairs if label]
            if self.sets is not None:
                record["set"] = self.sets[row]
            yield record if details is None else record | details[row]

    def to_columns(self, prefix: str) -> dict[str, "pa.Array"]:
        """Return the columns that `annotate` adds. Labels and statuses are dictionary-encoded."""
        from elman.runtime.arrow_buffers import build_label_array, build_numeric_array, join_labels

        arrays, columns = self.arrays, {}
        for rank in range(arrays.codes.shape[1]):
            name = f"{prefix}_{rank + 1}" if rank else prefix
            columns[name] = build_label_array(self.codes[:, rank], self.classes)
            columns[f"{name}_probability"] = build_numeric_array(arrays.best[:, rank])
            if rank == 0:
                columns[f"{prefix}_status"] = build_label_array(arrays.status, STATUSES)
        for label, column in zip(self.classes, arrays.probabilities.T, strict=False):
            columns[f"{prefix}_p_{label}"] = build_numeric_array(column)
        if arrays.sets.shape[1]:
            columns[f"{prefix}_set"] = join_labels(arrays.sets, self.classes, SET_SEPARATOR)
        if self._details is not None:
            for name in self._details.column_names:
                columns[f"{prefix}_{name}"] = self._details[name].combine_chunks()
        return columns

    def to_arrow(self) -> "pa.Table":
        """The columns `label`, `probability` and `status`, then any that options added."""
        import pyarrow as pa

        columns = self.to_columns("label").items()
        return pa.table(
            {get_short_column_name(name): decode_dictionary(column) for name, column in columns}
        )

    def _get_labels(self, codes: Array) -> list[Any]:
        names: list[Any] = np.array([*self.classes, None], object).take(codes).tolist()
        return names


def get_short_column_name(name: str) -> str:
    """Return the name in `to_arrow` of a column of `to_columns("label")`."""
    suffix = name.removeprefix("label_")
    return suffix if suffix in ("probability", "status", "given", "surname", "known") else name


def decode_dictionary(column: "pa.Array") -> "pa.Array":
    """Return `column` without dictionary encoding."""
    return column.cast(getattr(column.type, "value_type", column.type))
