import asyncio
import gzip
import http.client
import io
import json
import os
import signal
import socket
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elman.limits import (
    MAX_CONNECTIONS,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_TEXTS,
    MAX_WORKER_BYTES,
    MAX_WORKERS,
)
from elman.service import dispatcher, protocol, request_body, table_tasks, warm_up, worker
from elman.service.http_errors import LimitError
from elman.service.schemas import TableQuery
from elman.service.worker_pool import WorkerPool
from tests.service.files import build_workbook

MEGABYTE = b"a\n" * 500_000


def start_upload(client, length, sent=b""):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60)
    connection.request("POST", "/v1/annotate", sent, {"Content-Length": str(length)})
    return closing(connection)


def test_a_declared_size_is_refused_before_the_body(client):
    with start_upload(client, MAX_REQUEST_BYTES + 1) as connection:
        response = connection.getresponse()
        assert response.status == 413
        assert b"100 MB" in response.read()


def test_a_chunked_body_is_refused(client):
    response = client.post("/v1/columns", content=iter([MEGABYTE] * 101))
    assert response.status_code == 413


@pytest.mark.parametrize("address", ["/v1/predict", "/v1/shares"])
def test_a_gzip_bomb_is_refused(client, address):
    response = client.post(address, content=gzip.compress(MEGABYTE) * 1000)
    assert response.status_code == 413
    assert "unpacks to over 100 MB" in response.json()["detail"]


def test_a_workbook_counts_as_its_file_size(client):
    content = build_workbook(people=[["surname"], ["Rossi"]])
    with zipfile.ZipFile(file := io.BytesIO(content), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("docProps/padding.txt", MEGABYTE * 101)
    assert client.post("/v1/columns", content=file.getvalue()).json()["rows"] == [["Rossi"]]


def test_the_limit_on_texts_is_exact(client):
    texts = ['a,"b'] * MAX_REQUEST_TEXTS
    response = client.post("/v1/predict", json={"texts": texts, "top": 1, "level": None})
    assert len(response.json()["predictions"]) == MAX_REQUEST_TEXTS
    response = client.post("/v1/predict", json={"texts": [*texts, None]})
    assert response.status_code == 413
    assert "100,000 texts" in response.json()["detail"]


def test_the_limit_on_texts_holds_in_utf16(client):
    def post_texts(count):
        body = json.dumps({"texts": ["Ģ,Ĭ"] * count}, ensure_ascii=False)  # bytes 0x22 and 0x2C
        return client.post("/v1/predict", content=body.encode("utf-16")).status_code

    assert [post_texts(MAX_REQUEST_TEXTS), post_texts(MAX_REQUEST_TEXTS + 1)] == [200, 413]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.none() | st.text('\\",[]é\n'), min_size=1), st.integers(1, 9))
def test_texts_are_counted_wherever_blocks_end(texts, size):
    document = json.dumps(
        {"prior": {"[a,": 1, "b\\": 2}, "texts": texts, "top": 3, "given": texts}
    ).encode()
    counter = request_body.TextCounter()
    counts = [counter.add(document[at : at + size]) for at in range(0, len(document), size)]
    assert max(counts) == len(texts)


def test_large_uploads_do_not_block_small_requests(client):
    with ExitStack() as stack:
        for _ in range(MAX_WORKERS + 1):
            stack.enter_context(start_upload(client, 50_000_000, MEGABYTE * 2 + b"a\n"))
        assert client.post("/v1/predict", json={"texts": ["Rossi"]}).status_code == 200
        assert client.post("/v1/columns", content=b"surname\nLi\n").status_code == 200
    # Disconnecting released the large-job slots.
    assert client.post("/v1/columns?format=txt", content=MEGABYTE * 3).status_code == 200


def test_a_stalled_upload_is_dropped(client, monkeypatch):
    monkeypatch.setattr(request_body, "MAX_IDLE_SECONDS", 0.05)
    with start_upload(client, 100) as connection:
        assert connection.getresponse().status == 408


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\n"], ids=["silent", "partial"])
def test_idle_connections_time_out(start_server, model, monkeypatch, sent):
    monkeypatch.setattr(protocol, "MAX_IDLE_SECONDS", 0.5)
    with start_server(model) as client, ExitStack() as stack:
        address = ("127.0.0.1", client.base_url.port)
        connections = [
            stack.enter_context(socket.create_connection(address, timeout=60))
            for _ in range(MAX_CONNECTIONS - 1)
        ]
        for connection in connections:
            with suppress(ConnectionError):
                connection.sendall(sent)
        for connection in connections:
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""
        assert client.get("/health").status_code == 200


def test_the_idle_timeout_ignores_a_request_in_progress(start_server, model, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_IDLE_SECONDS", 0.5)
    content = b"surname\nRossi\n"
    with start_server(model) as client, start_upload(client, len(content)) as connection:
        time.sleep(1.2)
        connection.send(content)
        assert connection.getresponse().status == 200


def test_a_long_job_is_stopped(client, monkeypatch):
    monkeypatch.setattr(dispatcher, "MAX_JOB_SECONDS", 0.01)
    response = client.post("/v1/annotate?format=txt", content=MEGABYTE * 5)
    assert response.status_code == 413
    assert "minutes" in response.json()["detail"]


def test_a_reply_is_bounded(monkeypatch):
    monkeypatch.setattr(worker, "MAX_REPLY_BYTES", 10)
    response = worker.BoundedBuffer()
    response.write(b"0123456789")
    with pytest.raises(LimitError, match="response would be over"):
        response.write(b"!")


def allocate_in_python(*_):
    return bytes(MAX_WORKER_BYTES)


def allocate_in_rust(*_):
    """Calamine allocates a sheet's whole rectangle, here 3 GB, and aborts when that fails."""
    import openpyxl
    from python_calamine import CalamineWorkbook

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["CU1000000"] = 1
    book.save(file)
    CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue())).get_sheet_by_index(0)


def raise_signal(query: TableQuery, _):
    """Stands in for `run_columns_task`; `query.sheet` is the signal's name."""
    os.write(2, b"Secretovsky\n")
    signal.raise_signal(signal.Signals[query.sheet])


def sleep_forever(*_):
    time.sleep(600)


def report_progress_forever(query: TableQuery, context):
    context.get_progress = lambda: 0.25
    time.sleep(600)


@pytest.fixture
def workers(model, monkeypatch):
    """With these tasks under a module name that a worker can import."""
    monkeypatch.syspath_prepend(os.path.dirname(__file__))  # noqa: PTH120
    monkeypatch.setitem(sys.modules, "test_limits", sys.modules[__name__])
    for task in (
        allocate_in_python,
        allocate_in_rust,
        raise_signal,
        sleep_forever,
        report_progress_forever,
    ):
        monkeypatch.setattr(task, "__module__", "test_limits")
    return WorkerPool(model)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory limit")
def test_worker_memory_is_bounded(workers):
    async def run():
        async with workers.acquire_worker() as child:
            assert isinstance(
                (await child.run(allocate_in_python, io.BytesIO(), {}, str)).value, LimitError
            )
            with pytest.raises(LimitError, match="GB of memory"):
                await child.run(allocate_in_rust, io.BytesIO(), {}, str)

    asyncio.run(run())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGABRT", "SIGSEGV"])
def test_a_killed_worker_gives_500_and_a_log_line(
    workers, start_server, model, monkeypatch, caplog, name
):
    monkeypatch.setattr(table_tasks, "run_columns_task", raise_signal)
    with start_server(model) as client:
        assert client.post(f"/v1/columns?sheet={name}", content=b"a\nx\n").status_code == 500
    assert f"killed by signal {signal.Signals[name].value}" in caplog.text
    assert "Secretovsky" not in caplog.text


def test_disconnect_kills_the_worker(workers):
    children = []

    async def work():
        async with workers.acquire_worker() as child:
            children.append(child.process)
            await child.run(sleep_forever, io.BytesIO(), {}, str)

    with pytest.raises(dispatcher.ClientDisconnect):
        asyncio.run(dispatcher._run_until_disconnect(lambda: asyncio.sleep(0.05), work))
    assert children[0].poll() is not None


def wait_until(predicate):
    deadline = time.monotonic() + 120
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_job_reports_progress_until_its_client_leaves(workers, start_server, model, monkeypatch):
    monkeypatch.setattr(table_tasks, "run_columns_task", report_progress_forever)
    with start_server(model) as client:

        def get_progress(job_id):
            return client.get("/v1/progress", headers={"Elman-Job": job_id}).json()

        with closing(http.client.HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
            connection.request("POST", "/v1/columns", b"a\nx\n", {"Elman-Job": "mine"})
            wait_until(lambda: get_progress("mine") == {"stage": "running", "fraction": 0.25})
            assert get_progress("another")["stage"] is None
        wait_until(lambda: get_progress("mine")["stage"] is None)


def test_workers_wait_for_compilation_outside_the_job_timeout(start_server, model, monkeypatch):
    is_compiled, started_workers = threading.Event(), []
    monkeypatch.setattr(warm_up, "run_explain_task", lambda _: is_compiled.wait())
    monkeypatch.setattr(dispatcher, "MAX_JOB_SECONDS", 0.01)
    acquire_worker = WorkerPool.acquire_worker
    monkeypatch.setattr(
        WorkerPool, "acquire_worker", lambda pool: started_workers.append(1) or acquire_worker(pool)
    )
    with start_server(model) as client, ThreadPoolExecutor() as threads:
        response = threads.submit(client.post, "/v1/columns", content="surname\nRossi\n")
        time.sleep(0.3)
        stage, was_waiting = client.get("/v1/progress").json()["stage"], not started_workers
        monkeypatch.setattr(dispatcher, "MAX_JOB_SECONDS", 600)
        is_compiled.set()
        assert (stage, was_waiting, response.result().status_code) == ("compiling", True, 200)
