"""Timers and table rows that the speed benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import psutil

ELMAN = str(Path(sys.executable).with_name("elman"))
Row = tuple[str, str, str, str]  # the job, elman's result, the baseline's, and their ratio


def time_interleaved(
    runners: Mapping[str, Callable[[], object]], round_count: int = 5
) -> dict[str, float]:
    """Return each runner's least seconds. They alternate, so machine noise affects them alike."""
    best = dict.fromkeys(runners, float("inf"))
    for _ in range(round_count):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def time_runner(run: Callable[[], object], round_count: int = 5) -> float:
    return time_interleaved({"": run}, round_count)[""]


def make_command(*arguments: object, **environment: str) -> Callable[[], str]:
    """Return a function that runs the command and returns its standard output."""
    words, variables = [str(argument) for argument in arguments], os.environ | environment
    return lambda: (
        subprocess.run(words, env=variables, check=True, capture_output=True, text=True).stdout
    )


def measure_command(*arguments: object) -> tuple[float, float]:
    """Return the wall seconds and the peak resident megabytes of a command."""
    start, peak = time.perf_counter(), 0
    words = [str(argument) for argument in arguments]
    with psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{' '.join(words)} failed")
    return time.perf_counter() - start, peak / 1e6


def format_duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
        if seconds * scale >= 1 or unit == "µs":
            return f"{seconds * scale:.3g} {unit}"
    raise AssertionError


def format_row(
    job: str, seconds: float, baseline: str, baseline_seconds: float, suffix: str = ""
) -> Row:
    """Return a row whose ratio is the speed relative to the baseline: above 1 is faster."""
    ratio = baseline_seconds / seconds
    baseline_cell = f"{baseline} {format_duration(baseline_seconds)}"
    return (
        job,
        format_duration(seconds) + suffix,
        baseline_cell,
        f"{ratio:#.2g}x".replace(".x", "x"),
    )
