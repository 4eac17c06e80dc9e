"""Keep NumPy's BLAS from starting threads of its own, so that `threads` bounds the CPU use."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache

from threadpoolctl import ThreadpoolController

from elman.runtime.threads import run_in_threads

# OpenBLAS has one thread count per process, and threadpoolctl lets only the thread that set it
# restore it, so concurrent callers must not overlap.
_lock = threading.Lock()


def run_with_serial_blas(work: Callable[[int], None], items: Sequence[int], threads: int) -> None:
    """Call `work` on each item, on `threads` threads, with BLAS limited to one thread in each."""
    controller = _find_blas_libraries()

    def run_item(item: int) -> None:
        with controller.limit(limits=1):  # MKL and OpenMP builds have a limit per thread
            work(item)

    with _lock, controller.limit(limits=1):
        run_in_threads(run_item, items, threads)


@cache
def _find_blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _reset_lock() -> None:
    """Replace the lock in a forked child, where the thread that held it does not exist."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)
