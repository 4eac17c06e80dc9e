"""The child process that runs large jobs, one at a time.

It reads a pickled classifier from standard input, then for each job a pickled `(task, parameter
formatter, body size)` and the body. It writes any number of pickled progress fractions, a pickled
`JobResult` and the response. Its only peer is the server.
"""

import io
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from elman.errors import ElmanError, render_message
from elman.inference.scoring import Scorer
from elman.limits import MAX_REPLY_BYTES, MAX_WORKER_BYTES
from elman.service.http_errors import LimitError, WorkerError, format_redacted_traceback
from elman.service.messages import ParameterFormatter, format_query_parameter

STARTED_MARKER = b"elman worker started\n"  # on standard error; later lines may hold user text
_MAX_REUSABLE_JOB_SECONDS = 3  # a job this long may have grown the heap, and a restart costs less
_PROGRESS_SECONDS = 0.25
MEMORY_LIMIT_MESSAGE = f"This needs over {MAX_WORKER_BYTES / 1e9:g} GB of memory, the limit here."


@dataclass
class TaskContext:
    scorer: Scorer
    body: BinaryIO
    output: BinaryIO  # receives the response body
    format_parameter: ParameterFormatter = format_query_parameter
    get_progress: Callable[[], float | None] | None = None  # a task may set it; in [0, 1]

    def render_notes(self, notes: Iterable[str]) -> list[str]:
        """Return the distinct `notes`, in order, with parameters in the client's syntax."""
        return list(dict.fromkeys(render_message(note, self.format_parameter) for note in notes))


class TaskResult(NamedTuple):
    extension: str = "json"  # of the response's file format
    notes: Sequence[str] = ()  # for the response header, where the format has no field for them


Task = Callable[[TaskContext], TaskResult]


class JobResult(NamedTuple):
    value: TaskResult | Exception
    size: int  # of the response body that follows
    is_reusable: bool  # whether the process may take another job


def main() -> None:
    requests, responses = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    scorer = pickle.load(requests).scorer
    if sys.platform == "linux":  # elsewhere the system does not enforce it
        import resource

        for kind, limit in ((resource.RLIMIT_DATA, MAX_WORKER_BYTES), (resource.RLIMIT_CORE, 0)):
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard), hard))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a library's output may quote a cell
    os.write(2, b"\n" + STARTED_MARKER)
    while requests.peek(1):
        _run_job(scorer, requests, responses)


def _run_job(scorer: Scorer, requests: BinaryIO, responses: BinaryIO) -> None:
    task, format_parameter, body_size = pickle.load(requests)
    body, output, start = io.BytesIO(requests.read(body_size)), BoundedBuffer(), time.process_time()
    context = TaskContext(scorer, body, output, format_parameter)
    try:
        with _report_progress(context, responses):
            value, size = task(context), output.tell()
    except Exception as error:
        value, size = _convert_error(error), 0
    is_short = time.process_time() - start < _MAX_REUSABLE_JOB_SECONDS
    is_reusable = is_short and not isinstance(value, LimitError | WorkerError)
    pickle.dump(JobResult(value, size, is_reusable), responses)
    responses.write(output.getbuffer()[:size])
    responses.flush()


@contextmanager
def _report_progress(context: TaskContext, responses: BinaryIO) -> Iterator[None]:
    is_finished = threading.Event()

    def send_fractions() -> None:
        while not is_finished.wait(_PROGRESS_SECONDS):
            if context.get_progress:
                pickle.dump(context.get_progress(), responses)
                responses.flush()

    thread = threading.Thread(target=send_fractions, name="elman-progress")
    thread.start()
    try:
        yield
    finally:
        is_finished.set()
        thread.join()


def _convert_error(error: Exception) -> Exception:
    if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
        return LimitError(MEMORY_LIMIT_MESSAGE)
    return error if isinstance(error, ElmanError) else WorkerError(format_redacted_traceback(error))


class BoundedBuffer(io.BytesIO):
    """Holds a whole response, so that a late error cannot yield a truncated table."""

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MAX_REPLY_BYTES:
            raise LimitError(f"The response would be over {MAX_REPLY_BYTES // 1_000_000} MB.")
        return super().write(data)
