"""Round and format float32 probabilities to six decimals."""

from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from elman.runtime.arrow_buffers import (
    build_numeric_array,
    get_numeric_values,
    get_validity_mask,
    wrap_string_buffers,
)


def round_probabilities(probabilities: pa.Array) -> pa.Array:
    """Return float32 values as float64 with six decimals, null where NaN."""
    values = get_numeric_values(probabilities, np.float32)
    valid = get_validity_mask(probabilities) & ~np.isnan(values)
    return build_numeric_array(np.where(valid, values, 0).astype(np.float64).round(6), valid)


def format_probabilities(probabilities: pa.Array, mark: str) -> pa.Array:
    """Return float32 values as strings such as 0.012500, with the decimal mark `mark`."""
    values = get_numeric_values(probabilities, np.float32)
    valid = get_validity_mask(probabilities) & ~np.isnan(values)
    values = np.where(valid, values, 0).astype(np.float64)
    if not ((values >= 0) & (values < 9)).all():  # outside the fixed-width format
        return round_probabilities(probabilities)
    # Each string is two 4-byte table entries: "0.01" and "2500".
    high, low = np.divmod(np.rint(values * 1e6).astype(np.int32), 10_000)
    halves = [
        _build_digit_table("{}" + mark + "{}{}", 3)[high],
        _build_digit_table("{}{}{}{}", 4)[low],
    ]
    data = np.stack(halves, axis=1).view(np.uint8).ravel()
    return wrap_string_buffers(data, np.arange(0, len(data) + 1, 8, dtype=np.int32), valid)


@cache
def _build_digit_table(pattern: str, digits: int) -> NDArray[np.uint32]:
    """Return each number of `digits` digits formatted by the 4-byte `pattern`, as uint32."""
    text = "".join(pattern.format(*each) for each in product("0123456789", repeat=digits))
    return np.frombuffer(text.encode(), np.uint32)
