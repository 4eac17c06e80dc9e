import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from elman.runtime.lazy_property import lazy_property


class Gate:
    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    @lazy_property
    def value(self):
        self.entered.set()
        self.released.wait()
        return object()


def test_a_fork_during_computation_does_not_block_the_child():
    blocked, free = Gate(), Gate()
    free.released.set()
    thread = threading.Thread(target=lambda: blocked.value)
    thread.start()
    blocked.entered.wait()
    if (pid := os.fork()) == 0:
        signal.alarm(10)
        blocked.entered = blocked.released = free.released
        os._exit(0 if free.value is free.value and blocked.value is blocked.value else 1)
    blocked.released.set()
    thread.join()
    assert os.waitpid(pid, 0)[1] == 0


def test_concurrent_threads_compute_the_value_once():
    calls = []

    class Slow:
        @lazy_property
        def value(self):
            calls.append(None)
            time.sleep(0.05)
            return object()

    instance = Slow()
    with ThreadPoolExecutor(4) as pool:
        values = set(pool.map(lambda _: instance.value, range(4)))
    assert (len(calls), len(values)) == (1, 1)
