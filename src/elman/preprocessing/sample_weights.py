"""Validation of sample weights."""

from typing import Any

import numpy as np

from elman.errors import ElmanError
from elman.runtime.array_types import Array


def validate_weights(weights: Any, rows: int) -> Array:
    """Return one float64 weight per row; all 1 if `weights` is None."""
    if weights is None:
        return np.ones(rows)
    try:
        values = np.asarray(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise ElmanError(f"Weights must be numbers: {error}.") from error
    if values.shape != (rows,):
        raise ElmanError(f"There are {rows:,} texts but the weights have the shape {values.shape}.")
    invalid_rows = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
    if len(invalid_rows):
        raise ElmanError(
            f"Weights must be 0 or more, but weight {invalid_rows[0]} is {values[invalid_rows[0]]}."
        )
    if rows and not values.any():
        raise ElmanError("The weights are all zero; at least one must be more.")
    return values
