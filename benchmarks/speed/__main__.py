"""Print the speed table of docs/benchmarks.md. Run it on an idle machine."""

import argparse
import os
import platform
import re
from pathlib import Path

from benchmarks.speed import book, files, prediction, recurrence, service
from elman.kernels.simd import LANES

PARTS = {
    "surnames": prediction.measure_surnames,
    "full-names": prediction.measure_full_names,
    "startup": prediction.measure_startup,
    "files": files.measure_files,
    "service": service.measure_service,
    "book": book.measure_book_network,
    "nn": recurrence.measure_recurrence,
}


def get_processor_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parts = parser.parse_args().parts
    print(f"{get_processor_name()}, {os.cpu_count()} cores, {32 * LANES}-bit vectors\n")
    print("| Job | elman | Baseline | Relative speed |\n| --- | --- | --- | --- |")
    for part in parts:
        for row in PARTS[part]():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
