"""Dataclass fields with the key that they have in a model file."""

import dataclasses
from typing import Any


def stored_as(key: str, *, default: Any = dataclasses.MISSING) -> Any:
    """Declare a field that is saved under `key`, whatever its Python name."""
    return dataclasses.field(default=default, metadata={"key": key})


def get_stored_key(field: dataclasses.Field[Any]) -> str:
    return str(field.metadata["key"])
