"""Run large jobs in child processes.

Parsing JSON or a workbook holds the GIL for seconds, so a thread would stall every other request.
A process also has its own memory limit, and can be killed.

`anyio.to_process` and `pebble` do not fit. Neither exposes a worker's standard error, the only way
to tell a failed native allocation (413) from a crash (500), and to keep cell values out of the log.
Both also run the caller's `__main__` module again in each worker.
"""

import io
import logging
import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import takewhile
from typing import BinaryIO, cast

import anyio
from anyio.to_thread import run_sync

from elman.classifier import Classifier
from elman.limits import MAX_WORKERS
from elman.service.http_errors import LimitError, WorkerError
from elman.service.messages import ParameterFormatter
from elman.service.responses import Progress
from elman.service.worker import MEMORY_LIMIT_MESSAGE, STARTED_MARKER, JobResult, Task

_BLOCK_BYTES = 262_144
_WORKER_CODE = "from elman.service.worker import main; main()"
# What Rust, C++, LLVM and glibc print before they end a process whose allocation failed.
_ALLOCATION_FAILURE = re.compile(
    rb"memory allocation of \d+ bytes failed|terminate called .*std::bad_alloc"
    rb"|LLVM ERROR: out of memory|cannot allocate memory for thread-local data"
)

_log = logging.getLogger("elman.service")


class Worker:
    """One child process. It is killed when this object is collected or the server exits."""

    def __init__(self, classifier: Classifier) -> None:
        environment = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            # By default both reserve memory that they never use, and the limit would count it.
            "ARROW_DEFAULT_MEMORY_POOL": "system",
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER_CODE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **environment},
            start_new_session=True,  # Ctrl-C is for the server
        )
        self._requests = cast(BinaryIO, self.process.stdin)
        self._responses = cast(BinaryIO, self.process.stdout)
        self._unsent_classifier: Classifier | None = classifier
        self.stop = weakref.finalize(self, _kill_process, self.process)
        self.is_reusable = False  # for another job
        self._stderr = _StderrReader(cast(BinaryIO, self.process.stderr))
        self._stderr.start()

    async def run(
        self, task: Task, body: io.BytesIO, progress: Progress, format_parameter: ParameterFormatter
    ) -> JobResult:
        """Run `task` and update `progress`. Read the response with `stream_response`."""
        self.is_reusable = False
        result = await run_sync(
            self._exchange, task, body, progress, format_parameter, abandon_on_cancel=True
        )
        self.is_reusable = result.is_reusable and not result.size
        return result

    async def stream_response(self, result: JobResult) -> AsyncIterator[bytes]:
        remaining_bytes = result.size
        while remaining_bytes:
            block = await run_sync(self._responses.read, min(remaining_bytes, _BLOCK_BYTES))
            if not block:
                raise WorkerError(await run_sync(self.describe_exit))
            remaining_bytes -= len(block)
            self.is_reusable = result.is_reusable and not remaining_bytes
            yield block

    def _exchange(
        self, task: Task, body: io.BytesIO, progress: Progress, format_parameter: ParameterFormatter
    ) -> JobResult:
        try:
            if self._unsent_classifier is not None:
                pickle.dump(self._unsent_classifier, self._requests, pickle.HIGHEST_PROTOCOL)
                self._unsent_classifier = None
            pickle.dump((task, format_parameter, body.seek(0, os.SEEK_END)), self._requests)
            body.seek(0)
            shutil.copyfileobj(body, self._requests, _BLOCK_BYTES)
            self._requests.flush()
            body.close()
            while not isinstance(message := pickle.load(self._responses), JobResult):
                progress["fraction"] = message
            return message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.process.wait()
            self._stderr.join()
            if self._stderr.allocation_failed:
                raise LimitError(MEMORY_LIMIT_MESSAGE) from None
            raise WorkerError(self.describe_exit()) from None

    def describe_exit(self) -> str:
        """Return the signal or exit status that ended the process, for the log."""
        code = self.process.wait()
        cause = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return f"a worker process that {cause}"


class _StderrReader(threading.Thread):
    """Logs a worker's start-up errors. Later lines may quote a cell, so none is logged or kept."""

    def __init__(self, pipe: BinaryIO) -> None:
        super().__init__(name="elman-stderr", daemon=True)
        self._pipe = pipe
        self.allocation_failed = False

    def run(self) -> None:
        with self._pipe as lines:
            for line in takewhile(lambda line: line != STARTED_MARKER, lines):
                if line.strip():
                    _log.error("Worker start-up: %s", line.decode(errors="replace").rstrip())
            for match in map(_ALLOCATION_FAILURE.match, lines):
                self.allocation_failed |= match is not None


def _kill_process(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            cast(BinaryIO, pipe).close()


class WorkerPool:
    """At most `MAX_WORKERS` processes, started when needed. Further jobs are queued."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._slots = anyio.Semaphore(MAX_WORKERS)
        self._idle: list[Worker] = []

    @asynccontextmanager
    async def acquire_worker(self) -> AsyncIterator[Worker]:
        async with self._slots:
            for dead in [worker for worker in self._idle if worker.process.poll() is not None]:
                _log.error("Replacing %s while idle", dead.describe_exit())
                self._idle.remove(dead)
            worker = self._idle.pop() if self._idle else Worker(self._classifier)
            try:
                yield worker
            finally:
                if worker.is_reusable:
                    self._idle.append(worker)
                else:
                    with anyio.CancelScope(shield=True):
                        await run_sync(worker.stop)

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().stop()
