"""Time `elman train` beside fastText, and compare their accuracy and file size.

python -m benchmarks.training [--data book cities origins nana] [--runs default fast small]

Each run is a whole command in a new process, on two threads, from a file to a saved model. fastText
gets its file already lower-cased and labelled. `--reference` adds the default run of another
checkout of elman.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd

import elman
from benchmarks.baselines import FASTTEXT_OPTIONS, create_fasttext_predictor, write_fasttext_file
from benchmarks.datasets import DATASETS, read_dataset

THREAD_COUNT = 2
SMALL_BYTES = 1_000_000
# run: (options of `elman train`, data sets)
RUNS = {
    "default": ([], list(DATASETS)),
    "fast": (["--preset", "fast"], ["origins", "nana"]),
    "small": (["--max-size", str(SMALL_BYTES)], ["cities", "origins"]),
}
# (epochs, learning rate), from the grids that `baselines.tune_fasttext` searches
SCHEDULES = {"book": (25, 0.5), "cities": (5, 0.5), "origins": (5, 0.2), "nana": (5, 0.5)}
FASTTEXT_PROGRAM = """
import fasttext, sys
fasttext.train_supervised(sys.argv[1], **{options!r}).save_model(sys.argv[2])
"""


def time_command(arguments: list[str], source: Path | None = None) -> tuple[float, float]:
    """Run Python with `arguments`, and return its wall-clock and CPU seconds."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    start, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)
    after = os.times()
    return time.perf_counter() - start, sum(after[2:4]) - sum(before[2:4])


def print_result(
    title: str, predicted: list[str], test: pd.DataFrame, path: Path, seconds: tuple[float, float]
) -> None:
    accuracy = 100 * np.mean(np.array(predicted) == test["label"].to_numpy())
    print(
        f"{title} | top-1 {accuracy:.2f} | {path.stat().st_size / 1e6:.2f} MB "
        f"| {seconds[0]:.1f} s | {seconds[1]:.1f} CPU s",
        flush=True,
    )


def build_train_arguments(table: Path, output: Path) -> list[str]:
    columns = ["--column", "text", "--label", "label", "--weight", "weight"]
    threads = ["--threads", str(THREAD_COUNT)]
    return ["-m", "elman", "train", str(table), "-o", str(output), *columns, *threads]


def measure_fasttext(name: str, rows: pd.DataFrame, directory: Path, *, quantize: bool) -> None:
    path, output = directory / "train.txt", directory / "fasttext.bin"
    write_fasttext_file(rows[rows["split"] == "train"], path)
    epochs, rate = SCHEDULES[name]
    options = FASTTEXT_OPTIONS | {"epoch": epochs, "lr": rate, "thread": THREAD_COUNT}
    seconds = time_command(["-c", FASTTEXT_PROGRAM.format(options=options), str(path), str(output)])
    test, model = rows[rows["split"] == "test"], fasttext.load_model(str(output))
    texts = test["text"].tolist()
    print_result(f"{name} fastText", create_fasttext_predictor(model)(texts), test, output, seconds)
    if not quantize:
        return
    # A kept row costs 64 / 4 code bytes, a norm and an index; the codebook and output about 90 kB.
    cutoff, start, cpu_start = (
        (SMALL_BYTES - 90_000) // 26,
        time.perf_counter(),
        time.process_time(),
    )
    model.quantize(
        str(path), cutoff=cutoff, dsub=4, qnorm=True, retrain=True, thread=THREAD_COUNT, verbose=0
    )
    model.save_model(str(output))
    seconds = seconds[0] + time.perf_counter() - start, seconds[1] + time.process_time() - cpu_start
    predicted = create_fasttext_predictor(model)(texts)
    print_result(f"{name} fastText quantized", predicted, test, output, seconds)


def measure_dataset(name: str, runs: list[str], reference: Path | None, directory: Path) -> None:
    rows, table, output = read_dataset(name), directory / "rows.csv", directory / "model.elman"
    test, columns = rows[rows["split"] == "test"], ["text", "label", "weight", "split"]
    rows.loc[rows["split"] != "test", columns].to_csv(table, index=False)
    commands = [(run, RUNS[run][0], None) for run in runs if name in RUNS[run][1]]
    if reference:
        commands.append(("reference", [], reference))
    for title, options, source in commands:
        seconds = time_command([*build_train_arguments(table, output), *options], source)
        predicted = elman.load(output).predict(test["text"]).label
        print_result(f"{name} elman {title}", predicted, test, output, seconds)
    measure_fasttext(name, rows, directory, quantize="small" in runs and name in RUNS["small"][1])


def compile_kernels(reference: Path | None, directory: Path) -> None:
    """Train on a sample with each network shape, so that no timed run compiles a kernel."""
    table = directory / "rows.csv"
    rows = read_dataset("cities")[["text", "label", "weight"]]
    arguments = [*build_train_arguments(table, directory / "model.elman"), "--epochs", "1"]
    rows.sample(3000, random_state=0).to_csv(table, index=False)
    for source in {None, reference}:
        time_command(arguments, source)
    rows.sample(40_000, random_state=0).to_csv(table, index=False)
    for options, _ in RUNS.values():
        time_command([*arguments, *options])
    if reference:
        time_command(arguments, reference)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--reference", type=Path, help="the src directory of another checkout")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        compile_kernels(options.reference, Path(directory))
        for name in options.data:
            measure_dataset(name, options.runs, options.reference, Path(directory))


if __name__ == "__main__":
    main()
