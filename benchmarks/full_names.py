"""The bundled model on full names, beside fastText:  python -m benchmarks.full_names

fastText trains on the file that `python -m recipes.world` writes, and reads each name as elman
parsed it: in lower case, without titles, initials or punctuation.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd

import elman
from benchmarks.people import read_people, read_people_lists

SCHEDULES = [(1, 0.5), (2, 0.25), (2, 1.0), (5, 0.5)]  # epochs and learning rate
ENGLISH_GIVEN_NAMES = """
James John Robert Michael William David Richard Joseph Thomas Charles Matthew Andrew Kevin Brian
Mary Patricia Jennifer Linda Elizabeth Barbara Susan Jessica Sarah Karen Emily Amy Megan Margaret
""".split()  # noqa: SIM905


def clean_for_fasttext(names: pd.Series) -> list[str]:
    """Return "given surname", or both unspaced for Han and Hangul, as in the training file."""
    parts = elman.parse_names(names).to_pandas().fillna("")
    is_unspaced = parts.surname.str.match("[\u3400-\u9fff\uac00-\ud7af]")
    texts = (parts.surname + parts.given).where(is_unspaced, parts.given + " " + parts.surname)
    return texts.str.lower().str.strip().tolist()


def compute_fasttext_accuracy(baseline: object, rows: pd.DataFrame) -> float:
    labels, _ = baseline.predict(clean_for_fasttext(rows.name))
    predicted = [label.removeprefix("__label__").replace("_", " ") for (label,) in labels]
    return float(np.mean(rows.origin == predicted))


def load_baseline(training_file: Path) -> object:
    """Return fastText with the best schedule on `val`. It is cached beside `training_file`."""
    path, best_accuracy = training_file.with_suffix(".bin"), 0.0
    for epochs, rate in [] if path.exists() else SCHEDULES:
        baseline = fasttext.train_supervised(
            str(training_file), minn=2, maxn=5, dim=64, epoch=epochs, lr=rate, thread=2, verbose=0
        )
        lists = read_people_lists("val").values()
        accuracy = np.mean([compute_fasttext_accuracy(baseline, rows) for rows in lists])
        print(f"fastText, {epochs} epochs at {rate}: {accuracy:.2%} on val", flush=True)
        if accuracy > best_accuracy:
            best_accuracy = accuracy
            baseline.save_model(str(path))
    return fasttext.load_model(str(path))


def time_interleaved(*runners: Callable[[], object], round_count: int = 7) -> np.ndarray:
    """Return each runner's least CPU seconds."""
    seconds = np.empty((round_count, len(runners)))
    for round_index, runner_index in np.ndindex(seconds.shape):
        start = time.process_time()
        runners[runner_index]()
        seconds[round_index, runner_index] = time.process_time() - start
    return seconds.min(axis=0)


def print_lists(model: elman.Classifier, baseline: object, split: str) -> None:
    print("| List | Top-1 | fastText | Names a second | fastText | Ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for title, rows in read_people_lists(split).items():
        names, cleaned = rows.name.tolist(), clean_for_fasttext(rows.name)
        rates = len(rows) / time_interleaved(
            lambda names=names: model.predict(names).label, partial(baseline.predict, cleaned)
        )
        print(
            f"| {title} | {model.evaluate(names, rows.origin).accuracy:.1%} "
            f"| {compute_fasttext_accuracy(baseline, rows):.1%} "
            f"| {rates[0] / 1e3:,.0f}k | {rates[1] / 1e3:,.0f}k | {rates[0] / rates[1]:.1f}x |"
        )


def print_forms(model: elman.Classifier, split: str) -> None:
    """Print top-1 for each way to write the chess players' names."""
    rows = read_people("chess", split).query("given != ''")
    given, surname = rows.given, rows.surname
    forms = {
        "Separate columns": model.predict(surname, given=given),
        "`Given Surname`": model.predict(given + " " + surname),
        "`Surname Given`": model.predict(surname + " " + given),
        "`Surname G.`": model.predict(surname + " " + given.str[0] + "."),
        "`Surname`": model.predict(surname),
        "`Surname`, with `--name-format surname`": model.predict(surname, name_format="surname"),
    }
    print("\n| Form | Top-1 |\n| --- | --- |")
    for title, result in forms.items():
        print(f"| {title} | {np.mean(rows.origin == result.label):.2%} |")

    distinctive = surname[forms["`Surname`"].probability >= 0.85].drop_duplicates()
    expected = model.predict(distinctive).label
    is_kept = [
        np.equal(model.predict(name + " " + distinctive).label, np.array(expected, object))
        for name in ENGLISH_GIVEN_NAMES
    ]
    print(f"\nDistinctive surnames keep their origin in {np.mean(is_kept):.1%} of pairings.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--training-file", type=Path, default="build/world/fasttext-train.txt")
    options = parser.parse_args()
    model = elman.load(threads=1)
    print_lists(model, load_baseline(options.training_file), options.split)
    print_forms(model, options.split)


if __name__ == "__main__":
    main()
