"""Load `elman serve` with concurrent clients; check every result, and the server's memory.

    python -m benchmarks.service_load [--seconds 60] [--clients 32] [--model world]

It starts its own server on 127.0.0.1 and stops it. The exit status is 1 after an error, a wrong
result, or memory that grew.
"""

import argparse
import csv
import http.client
import io
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import elman
from elman.analysis.explanation import explain_text
from elman.classifier import Classifier

NAMES = Path(__file__).parent.parent / "examples" / "surnames.csv"
REQUEST_MIX = {"predict 1": 60, "predict 100": 25, "explain": 13, "annotate 2,000": 2}  # in percent
DISTINCT_TEXT_COUNT = 50_000  # distinct texts
MAX_MEMORY_GROWTH = 1.1  # the most that the last third's memory may be of the middle third's
TOP = 3
GIVEN_NAMES = ("Anna", "Ji-hoon", "Margaret", "Mohammed", "Yuko")


class RequestGenerator:
    """Random requests, and the library's results to compare with."""

    def __init__(self, model: Classifier) -> None:
        with NAMES.open(encoding="utf-8", newline="") as file:
            names = [row["surname"] for row in csv.DictReader(file)]
        pick = random.Random(0).choice
        spliced = {pick(names)[:4] + pick(names)[-4:] for _ in range(DISTINCT_TEXT_COUNT)}
        full_names = [f"{pick(GIVEN_NAMES)} {name}" for name in names]
        self._texts = [*names, *full_names, *sorted(spliced), "", "🙂"]
        self._records = list(
            model.predict(self._texts, top=TOP).to_records(self._texts, ranked=True)
        )
        self._explanations = [explain_text(model.scorer, name).to_dict() for name in names[:500]]

    def send_and_verify(
        self, kind: str, connection: http.client.HTTPConnection, seed: float
    ) -> bool:
        generator = random.Random(seed)
        if kind == "explain":
            expected = generator.choice(self._explanations)
            body = json.dumps({"text": expected["text"]})
            return bool(json.loads(post(connection, "/v1/explain", body)) == expected)
        verb, count = kind.replace(",", "").split()
        records = generator.choices(self._records, k=int(count))
        texts = [record["text"] for record in records]
        if verb == "predict":
            response = post(connection, "/v1/predict", json.dumps({"texts": texts, "top": TOP}))
            return bool(json.loads(response)["predictions"] == records)
        csv.writer(table := io.StringIO()).writerows([("row", "surname"), *enumerate(texts)])
        response = post(connection, "/v1/annotate?column=surname", table.getvalue())
        rows = list(csv.reader(io.StringIO(response)))[1:]
        return len(rows) == len(records) and all(map(is_matching_row, rows, records))


def is_matching_row(row: list[str], record: dict[str, Any]) -> bool:
    _, text, label, probability, status = row
    same = (text, label or None, status) == (record["text"], record["label"], record["status"])
    return same and abs(float(probability or 0) - (record["probability"] or 0)) < 2e-6


def post(connection: http.client.HTTPConnection, path: str, body: str) -> str:
    connection.request("POST", path, body.encode())
    response = connection.getresponse()
    text = response.read().decode()
    if response.status != 200:
        raise http.client.HTTPException(f"status {response.status}: {text}")
    return text


def connect(port: int) -> "closing[http.client.HTTPConnection]":
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60))


def run_client(
    requests: RequestGenerator, port: int, seed: int, end: float
) -> list[tuple[str, str, float]]:
    """Each request's kind, outcome and seconds."""
    generator, log = random.Random(seed), []
    with connect(port) as connection:
        while (start := time.monotonic()) < end:
            [kind] = generator.choices(list(REQUEST_MIX), list(REQUEST_MIX.values()))
            try:
                right = requests.send_and_verify(kind, connection, generator.random())
            except (OSError, http.client.HTTPException) as error:
                print(f"{kind}: {error!r}", file=sys.stderr)
                return [*log, (kind, "error", time.monotonic() - start)]
            log.append((kind, "right" if right else "wrong", time.monotonic() - start))
    return log


@contextmanager
def server(model: str) -> Iterator[tuple[psutil.Process, int]]:
    command = [sys.executable, "-c", "from elman.cli.main import main; main()", "serve"]
    command += ["--model", model, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        try:
            line = process.stderr.readline()
            if not (address := re.search(r"127\.0\.0\.1:(\d+)", line)):
                sys.exit(f"The server did not start: {line}")
            yield psutil.Process(process.pid), int(address[1])
        finally:
            process.terminate()
            print(process.communicate(timeout=30)[1], end="", file=sys.stderr)


def measure_megabytes(process: psutil.Process) -> tuple[float, float]:
    """The resident memory of the server's own process, and of its workers."""
    workers = 0
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            workers += child.memory_info().rss
    return process.memory_info().rss / 1e6, workers / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--model", default="world")
    options = parser.parse_args()
    requests = RequestGenerator(elman.load(options.model))

    with server(options.model) as (process, port), ThreadPoolExecutor(options.clients) as pool:

        def warm_up(seed: int) -> bool:
            with connect(port) as connection:
                return all(requests.send_and_verify(kind, connection, seed) for kind in REQUEST_MIX)

        warm = all(pool.map(warm_up, range(options.clients)))  # which starts the workers
        start = time.monotonic()
        end = start + options.seconds
        clients = [
            pool.submit(run_client, requests, port, seed, end) for seed in range(options.clients)
        ]
        memory = []
        for _ in range(30):
            time.sleep(options.seconds / 30)
            memory.append(measure_megabytes(process))
        log = [entry for each in clients for entry in each.result()]
        seconds = time.monotonic() - start

    outcomes, latencies = Counter(outcome for _, outcome, _ in log), defaultdict(list)
    for kind, _, latency in log:
        latencies[kind].append(1000 * latency)
    print(
        f"{options.clients} clients, {seconds:.0f} s: {len(log) / seconds:,.0f} requests a second"
    )
    print(f"{len(log):,} requests, {outcomes['error']} errors, {outcomes['wrong']} wrong results")
    for kind, values in sorted(latencies.items()):
        median, slow = np.percentile(values, [50, 99])
        print(f"{kind:15}{len(values):8,}  median {median:6.0f} ms  99th percentile {slow:6.0f} ms")
    thirds = np.reshape(memory, (3, -1, 2)).max(axis=1)
    for name, values in zip(("server", "workers"), thirds.T, strict=True):
        print(f"Peak MB in each third, {name}: {', '.join(f'{each:.0f}' for each in values)}")
    is_memory_stable = (thirds[2] <= MAX_MEMORY_GROWTH * thirds[1]).all()
    return int(not (warm and is_memory_stable and outcomes["right"] == len(log)))


if __name__ == "__main__":
    sys.exit(main())
