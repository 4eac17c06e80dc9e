"""Divide rows into batches."""

from collections.abc import Iterator


def split_batches(row_count: int, max_size: int) -> Iterator[slice]:
    """Yield slices of nearly equal size, at most `max_size`, that cover `row_count` rows."""
    count = -(-row_count // max_size)
    return (slice(row_count * i // count, row_count * (i + 1) // count) for i in range(count))
