"""What priors and groupings share: a table of one value per label, matched to a model's labels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from elman.preprocessing.labels import normalize_label

_LISTED_LABEL_COUNT = 5


class LabelMatcher:
    """Finds a label by its exact spelling, or else in any case and spacing."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._exact_indices = {label: index for index, label in enumerate(labels)}
        self._key_indices = {normalize_label(label): index for index, label in enumerate(labels)}

    def find_index(self, label: str) -> int | None:
        return self._exact_indices.get(label, self._key_indices.get(normalize_label(label)))


def find_columns(
    column_names: Sequence[object], value_names: Sequence[str]
) -> tuple[int, int] | None:
    """Return the indices of the column `label` and of the first of `value_names`, if both exist."""
    from elman.tables.table import normalize_column_name

    # The last of each name: `shares` puts the grouping columns first.
    indices = {normalize_column_name(str(name)): index for index, name in enumerate(column_names)}
    value_indices = [indices[name] for name in value_names if name in indices]
    return (indices["label"], value_indices[0]) if "label" in indices and value_indices else None


def get_label_items(table: Any, value_names: Sequence[str]) -> Iterable[tuple[Any, ...]] | None:
    """Return the (label, value) pairs of a mapping, a Series or a frame; None for anything else."""
    if isinstance(table, Mapping):
        return table.items()
    import narwhals as nw

    if nw.dependencies.is_dask_dataframe(table):
        table = table.compute()
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        indices = find_columns(frame.collect_schema().names(), value_names)
        return frame.select(nw.nth(*indices)).lazy().collect().rows() if indices else None
    return list(table.items()) if hasattr(table, "items") else None


def format_labels(labels: Sequence[str]) -> str:
    """Quote the first few of `labels`, for a message."""
    listed = ", ".join(map(repr, labels[:_LISTED_LABEL_COUNT]))
    return f"{listed}, ..." if len(labels) > _LISTED_LABEL_COUNT else listed
