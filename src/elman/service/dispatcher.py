"""Run each request in a thread or in a worker process, so large ones never block small ones."""

import asyncio
import io
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial

import anyio
from anyio.to_thread import run_sync
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from elman.classifier import Classifier
from elman.limits import MAX_IDLE_SECONDS, MAX_JOB_SECONDS, MAX_WORKERS
from elman.service.http_errors import LimitError
from elman.service.messages import (
    NOTES_HEADER,
    PARAMETER_FORMAT_KEY,
    encode_notes_header,
    format_json_key,
    format_page_control,
    format_query_parameter,
)
from elman.service.request_body import RequestBody, check_content
from elman.service.responses import Progress
from elman.service.warm_up import WarmUp
from elman.service.worker import Task, TaskContext
from elman.service.worker_pool import WorkerPool

_JOB_HEADER = "elman-job"
_MAX_INLINE_BYTES = 65_536  # of JSON that the server's own process parses
_LARGE_BYTES = 2_000_000  # past which the rest of a body is read only in a large-job slot
_MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "png": "image/png",
    "svg": "image/svg+xml",
    "pdf": "application/pdf",
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class Dispatcher:
    def __init__(self, classifier: Classifier) -> None:
        self._scorer = classifier.scorer
        # Not anyio's threads, whose cancel scopes slow down every small request.
        self._inline_threads = ThreadPoolExecutor(max(2, self._scorer.threads), "elman-inline")
        self._check_limiter = anyio.CapacityLimiter(MAX_WORKERS)
        self._large_slots = anyio.Semaphore(MAX_WORKERS - 1)  # leaves a worker for small tables
        self._progress_by_job: dict[str, Progress] = {}
        self.workers = WorkerPool(classifier)
        self.warm_up = WarmUp(self._scorer)

    def get_progress(self, request: Request) -> Progress:
        """Return the progress of the job that has the same `Elman-Job` header as `request`."""
        self.warm_up.start()
        if not self.warm_up.done.is_set():
            return Progress(stage="compiling", fraction=None)
        unknown = Progress(stage=None, fraction=None)
        return self._progress_by_job.get(request.headers.get(_JOB_HEADER, ""), unknown)

    def respond(
        self,
        request: Request,
        task: Task,
        *,
        name: str = "The body",
        is_inline: Callable[[bytes], bool] | None = None,
    ) -> Response:
        """Return a response that runs `task` on the body, which messages call `name`.

        :param is_inline: given for JSON; it selects the small bodies to run in a thread.
        """
        format_parameter = format_json_key if is_inline else format_query_parameter
        is_page = request.headers.get("elman-client") == "page"
        request.scope[PARAMETER_FORMAT_KEY] = format_page_control if is_page else format_parameter
        return _DeferredResponse(partial(self._respond, request, task, name, is_inline))

    async def _respond(
        self,
        request: Request,
        task: Task,
        name: str,
        is_inline: Callable[[bytes], bool] | None,
        send: Send,
    ) -> None:
        body = RequestBody(request)
        async with AsyncExitStack() as stack:
            file = stack.enter_context(body.file)
            if not await body.receive(_LARGE_BYTES):
                await stack.enter_async_context(self._large_slots)
                await body.receive(math.inf)
            if is_inline and file.tell() <= _MAX_INLINE_BYTES and is_inline(file.getvalue()):
                file.seek(0)
                format_parameter, output = request.scope[PARAMETER_FORMAT_KEY], io.BytesIO()
                context = TaskContext(self._scorer, file, output, format_parameter)
                await asyncio.wrap_future(self._inline_threads.submit(task, context))
                response = Response(output.getvalue(), media_type=_MEDIA_TYPES["json"])
                return await response(request.scope, request.receive, send)
            progress = Progress(stage="queued", fraction=None)
            if job_id := request.headers.get(_JOB_HEADER):
                self._progress_by_job[job_id] = progress
                stack.callback(self._progress_by_job.pop, job_id, None)
            check = partial(check_content, file, name, count_texts=is_inline is not None)
            await run_sync(check, limiter=self._check_limiter)
            job = partial(self._run_in_worker, request, task, file, progress, send)
            await _run_until_disconnect(request.receive, job)
            await send({"type": "http.response.body"})

    async def _run_in_worker(
        self, request: Request, task: Task, body: io.BytesIO, progress: Progress, send: Send
    ) -> None:
        self.warm_up.start()
        while not self.warm_up.done.is_set():  # not counted against `MAX_JOB_SECONDS`
            await anyio.sleep(0.05)
        async with self.workers.acquire_worker() as worker:
            progress["stage"] = "running"
            format_parameter = request.scope[PARAMETER_FORMAT_KEY]
            try:
                with anyio.fail_after(MAX_JOB_SECONDS):
                    result = await worker.run(task, body, progress, format_parameter)
            except TimeoutError:
                raise LimitError(f"This takes over {MAX_JOB_SECONDS // 60} minutes.") from None
            if isinstance(result.value, Exception):
                raise result.value
            extension, notes = result.value
            headers = {"content-type": _MEDIA_TYPES[extension], "content-length": result.size}
            if extension != "json":
                headers["content-disposition"] = f'attachment; filename="elman.{extension}"'
            if notes:
                headers[NOTES_HEADER] = encode_notes_header(notes)
            encoded = [(name.encode(), str(value).encode()) for name, value in headers.items()]
            await send({"type": "http.response.start", "status": 200, "headers": encoded})
            async for block in worker.stream_response(result):
                try:
                    with anyio.fail_after(MAX_IDLE_SECONDS):
                        await send({"type": "http.response.body", "body": block, "more_body": True})
                except TimeoutError:
                    raise ClientDisconnect from None


async def _run_until_disconnect(receive: Receive, job: Callable[[], Awaitable[None]]) -> None:
    """Await `job`, and cancel it if the client disconnects. The body must have been read."""
    error: Exception | None = ClientDisconnect()
    async with anyio.create_task_group() as tasks:

        async def cancel_on_disconnect() -> None:
            await receive()
            tasks.cancel_scope.cancel()

        tasks.start_soon(cancel_on_disconnect)
        try:
            await job()
            error = None
        except Exception as job_error:  # the task group would wrap it in an `ExceptionGroup`
            error = job_error
        tasks.cancel_scope.cancel()
    if error:
        raise error


class _DeferredResponse(Response):
    """Runs its job while it is sent, so the worker is held until the client has every byte."""

    def __init__(self, respond: Callable[[Send], Awaitable[None]]) -> None:
        super().__init__()
        self._respond = respond

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._respond(send)
