"""A cached property that is computed once, and is safe to use after a fork."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

# Of the computations in progress, by process id, instance id and property name. A forked child
# therefore never waits for a lock that a thread of its parent holds.
_locks: dict[tuple[int, int, str], threading.Lock] = {}


class lazy_property(Generic[Value]):
    """Like `functools.cached_property`, which in Python 3.11 can deadlock after a fork.

    From 3.12 that takes no lock, so 16 threads would each build their own copy of an engine.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        name, values = self._compute.__name__, vars(instance)
        key = os.getpid(), id(instance), name
        try:
            with _locks.setdefault(key, threading.Lock()):
                if name not in values:
                    values[name] = self._compute(instance)
        finally:
            _locks.pop(key, None)
        value: Value = values[name]
        return value
