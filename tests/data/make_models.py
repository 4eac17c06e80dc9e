"""Save tiny models in the current format, and predictions: `python -m tests.data.make_models`.

Run it once, after raising `FORMAT_VERSION`. The files of earlier formats must never change.
They are trained on examples/surnames.csv, whose credits apply.
"""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import elman
from elman.model.calibration import TransitionMatrix
from elman.model.count_table import COUNT_VALUES, CountTable
from elman.model.model import STRUCTURE_SHAPE, FullNameModel, RoleFrequencies
from elman.model.serialization import FORMAT_VERSION
from elman.names.roles import encode_frequencies
from elman.names.word_table import hash_words

DIRECTORY = Path(__file__).parent
TEXTS = [
    "Kowalski",
    "Rossi",
    "Virtanen",
    " ROSSI ",
    "Müller",
    "Mu\u0308ller",
    "O’Brien",
    "Yılmaz",
    "García López",
    "Li",
    "Nowak-Smith王",
    "ab" * 500,
    "",
    "12345",
    "a" * 1001,
    "Anna Rossi",
    "Nowak, Jan Maria",
    "Virtanen Aino",
    "N/A",
]


def train_models():
    with (DIRECTORY.parent.parent / "examples" / "surnames.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.reader(file) if row[1] in ("Finnish", "Italian", "Polish")][::2]
    rows += [["Kowalski", "Polish"]] * 3 + [["Rossi", "Italian"], ["Rossi", "Finnish"]]
    texts, labels = zip(*rows, strict=True)
    options = {"target": "origin", "epochs": 6, "device": "cpu", "reads_names": False}
    options["settings"] = {"units": 32, "step_buckets": 32, "gram_width": 32, "gram_buckets": 128}
    yield "float", elman.train(texts, labels, quantise=False, **options)
    larger = {"settings": options["settings"] | {"arbiter_units": 32}}
    known = elman.train(texts, labels, remember=True, **options | larger).model
    transition = TransitionMatrix(
        np.float32([[0.9, 0.02, 0.08], [0.05, 0.85, 0.1], [0.01, 0.04, 0.95]])
    )
    known = replace(known, calibration=replace(known.calibration, transition=transition))
    table = known.count_table  # as a base of 100 classes would leave it
    entries = table.hashes(), table.labels(), COUNT_VALUES[table.counts]
    wider = CountTable.from_counts(
        *entries, classes=100, concentration=table.concentration, public=True, like=table
    )
    known = replace(known, count_table=wider)
    yield "known", elman.Classifier(replace(known, regions=("North", "South", "North")))
    yield "names", elman.Classifier(add_full_names(known, options))
    yield "book", elman.train(texts, labels, recipe="book", **options | {"settings": None})


def add_full_names(model, options):
    given_names = {
        "Finnish": "Aino Eero Juhani Kaisa Mikko Tuuli",
        "Italian": "Anna Chiara Giulia Luca Marco Paolo",
        "Polish": "Agnieszka Jan Kasia Maria Piotr Wojciech",
    }
    rows = [(name, label) for label, names in given_names.items() for name in names.split()]
    texts, labels = zip(*rows, strict=True)
    given = replace(elman.train(texts, labels, **options).model, prior=model.prior)
    keys = (hash_words([*texts, "Rossi", "Nowak", "Virtanen"]) >> 32).astype(np.uint32)
    is_given, order = np.arange(len(keys)) < len(texts), np.argsort(keys)
    codes = encode_frequencies(1000.0 * is_given, 1000.0 * ~is_given)
    parameters = FullNameModel(
        given,
        RoleFrequencies(keys[order], codes[order]),
        np.random.default_rng(0).normal(0, 0.3, (*STRUCTURE_SHAPE, 3)).astype(np.float32),
        np.float32([0.9, 0.6, 0.7, 0.35, 0.2]),
        np.float32([0.05, 0.2, 0.1]),
        0.02,
        model.held_out,
    )
    return replace(model, reads_names=True, full_names=parameters)


def main():
    for kind, model in train_models():
        path = DIRECTORY / f"format{FORMAT_VERSION}_{kind}.elman"
        if path.exists():
            raise SystemExit(f"{path} exists. Raise FORMAT_VERSION first.")
        model.save(path)
        result = model.predict(TEXTS, probabilities=True)
        rows = zip(TEXTS, result.status, result.label, result.probabilities.tolist(), strict=True)
        lines = [
            json.dumps([text, status, label, label and [round(p, 6) for p in probabilities]])
            for text, status, label, probabilities in rows
        ]
        path.with_suffix(".jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
