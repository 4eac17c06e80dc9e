"""Run kernels in parallel. Threads last for one call, so a forked child inherits no pool."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from elman.errors import ElmanError, Parameter

Item = TypeVar("Item")


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads`, or by default the cores that this process may use, up to 16."""
    if threads is None:
        usable = getattr(os, "sched_getaffinity", None)
        return min(len(usable(0)) if usable else os.cpu_count() or 1, 16)
    if threads < 1:
        raise ElmanError(Parameter("threads"), f" must be at least 1, got {threads}.")
    return threads


def run_in_threads(work: Callable[[Item], object], items: Sequence[Item], threads: int) -> None:
    if threads == 1 or len(items) <= 1:
        for item in items:
            work(item)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, items))
