"""The n-gram baselines, each tuned on validation rows.

Frames have the columns `text`, `label` and `weight`. A fitted baseline maps texts to labels.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

PredictLabels = Callable[[list[str]], list[str]]

FASTTEXT_OPTIONS = {"minn": 2, "maxn": 5, "dim": 64, "verbose": 0}
FASTTEXT_SCHEDULES = [(3, 0.5), (5, 0.2), (5, 0.5), (10, 0.1), (10, 0.3)]  # epochs, rate
FASTTEXT_SMALL_DATA_SCHEDULES = [(10, 1.0), (25, 0.2), (25, 0.5), (50, 0.2)]
SVC_GRID = [(max_order, cost) for max_order in (4, 5) for cost in (0.1, 0.3, 1.0)]
SVC_SEARCH_ROWS = 60_000  # liblinear needs hours for the whole grid on a million rows


def measure_accuracy(predict: PredictLabels, rows: pd.DataFrame) -> float:
    return float(np.mean(np.array(predict(rows["text"].tolist())) == rows["label"].to_numpy()))


def write_fasttext_file(rows: pd.DataFrame, path: Path) -> None:
    """Write shuffled, lower-cased lines. fastText has no weights, so rows repeat in proportion."""
    random = np.random.default_rng(0)
    repeats = np.floor(rows["weight"].to_numpy() + random.random(len(rows))).astype(int)
    lines = "__label__" + rows["label"].str.replace(" ", "_") + " " + rows["text"].str.lower()
    shuffled = random.permutation(lines.to_numpy().repeat(repeats))
    path.write_text("\n".join(shuffled) + "\n", encoding="utf-8")


def train_fasttext(rows: pd.DataFrame, *, epochs: int, rate: float) -> Any:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "train.txt"
        write_fasttext_file(rows, path)
        return fasttext.train_supervised(
            str(path), epoch=epochs, lr=rate, thread=1, **FASTTEXT_OPTIONS
        )


def create_fasttext_predictor(model: Any) -> PredictLabels:
    def predict_labels(texts: list[str]) -> list[str]:
        predictions, _ = model.predict([text.lower() for text in texts])
        return [labels[0].removeprefix("__label__").replace("_", " ") for labels in predictions]

    return predict_labels


def tune_fasttext(train: pd.DataFrame, validation: pd.DataFrame) -> PredictLabels:
    extra_schedules = FASTTEXT_SMALL_DATA_SCHEDULES if len(train) < 150_000 else []
    predictors = (
        create_fasttext_predictor(train_fasttext(train, epochs=epochs, rate=rate))
        for epochs, rate in FASTTEXT_SCHEDULES + extra_schedules
    )
    return max(predictors, key=lambda predict: measure_accuracy(predict, validation))


def train_svc(rows: pd.DataFrame, max_order: int, cost: float) -> PredictLabels:
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, max_order), sublinear_tf=True)
    model = LinearSVC(C=cost, dual=True, tol=0.05, random_state=0)
    model.fit(vectorizer.fit_transform(rows["text"]), rows["label"], sample_weight=rows["weight"])
    model.coef_ = np.asfortranarray(model.coef_)
    return lambda texts: list(model.predict(vectorizer.transform(texts)))


def tune_svc(train: pd.DataFrame, validation: pd.DataFrame) -> PredictLabels:
    sample = train.sample(min(len(train), SVC_SEARCH_ROWS), random_state=0)
    best = max(SVC_GRID, key=lambda pair: measure_accuracy(train_svc(sample, *pair), validation))
    return train_svc(train, *best)
