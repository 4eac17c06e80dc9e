"""Test accuracy of the default recipe beside tuned n-gram baselines.

python -m benchmarks.accuracy [--data book cities origins nana] [--models elman fasttext svc]
"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import elman
from benchmarks.baselines import tune_fasttext, tune_svc
from benchmarks.datasets import DATASETS, read_dataset
from elman.model.calibration import Calibration
from elman.model.network import Matrix
from elman.training.calibration import calibrate
from elman.training.rows import Rows

BASELINES = {"fasttext": tune_fasttext, "svc": tune_svc}
# Models that are measured on the book's data only: name -> options of elman.train
BOOK_ONLY = {"book-recipe": {"recipe": "book"}, "fine-tuned": {"base": "world"}}
MODELS = ["elman", *BASELINES, *BOOK_ONLY]
Figures = dict[str, float]


def score_predictions(rows: pd.DataFrame, predicted: list[str | None]) -> Figures:
    test = rows[rows["split"] == "test"]
    predicted_labels = np.array([label or "" for label in predicted])
    is_correct = predicted_labels == test["label"].to_numpy()
    is_unseen = ~test["text"].isin(rows["text"][rows["split"] == "train"]).to_numpy()
    labels = sorted({*test["label"], *predicted_labels} - {""})
    return {
        "top-1": 100 * is_correct.mean(),
        "unseen top-1": 100 * is_correct[is_unseen].mean(),
        "macro-F1": f1_score(test["label"], predicted_labels, labels=labels, average="macro"),
    }


def measure_baseline(rows: pd.DataFrame, name: str) -> Figures:
    train, validation, test = (rows[rows["split"] == split] for split in ("train", "val", "test"))
    start = time.perf_counter()
    predict_labels = BASELINES[name](train, validation)
    seconds = time.perf_counter() - start
    return score_predictions(rows, predict_labels(test["text"].tolist())) | {"seconds": seconds}


def ablate_branches(
    classifier: elman.Classifier, validation: pd.DataFrame
) -> dict[str, elman.Classifier]:
    """Return the model with some branches zeroed, each time calibrated again."""

    def zero_matrix(matrix: Matrix) -> Matrix:
        return replace(matrix, scales=0 * matrix.scales)

    model, ablations = classifier.model, {}
    network, identity = model.network, Calibration.create_identity(len(model.classes))
    without_models = replace(network, language_models=None)
    networks = {
        "Elman alone": replace(
            without_models,
            ngram_bag=replace(network.ngram_bag, weights=zero_matrix(network.ngram_bag.weights)),
        ),
        "n-grams alone": replace(
            network, output=replace(network.output, weights=zero_matrix(network.output.weights))
        ),
        "without language models": without_models,
    }
    validation = validation.sample(min(len(validation), 20_000), random_state=0)
    labels = pd.Index(model.classes).get_indexer(validation["label"])
    for name, ablated in networks.items():
        raw = replace(model, network=ablated, calibration=identity)
        probabilities = elman.Classifier(raw).predict_proba(validation["text"])
        is_scored = (labels >= 0) & ~np.isnan(probabilities[:, 0])
        rows = Rows(labels, labels, validation["weight"].to_numpy()).take(is_scored)
        calibration = calibrate(
            probabilities[is_scored],
            rows,
            model.prior,
            with_transition=bool(model.calibration.transition),
        )
        ablations[name] = elman.Classifier(replace(raw, calibration=calibration))
    return ablations


def measure_elman(rows: pd.DataFrame, **options: object) -> Figures:
    seen, test = rows[rows["split"] != "test"], rows[rows["split"] == "test"]
    start, cpu_start = time.perf_counter(), time.process_time()
    classifier = elman.train(
        seen["text"], seen["label"], weights=seen["weight"], splits=seen["split"], **options
    )
    cost = {
        "seconds": time.perf_counter() - start,
        "CPU seconds": time.process_time() - cpu_start,
        "peak GB so far": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }
    figures = score_predictions(rows, classifier.predict(test["text"]).label)
    figures["ECE"] = classifier.evaluate(test["text"], test["label"]).calibration_error
    if rows["weight"].nunique() > 1:
        weighted = classifier.evaluate(test["text"], test["label"], weights=test["weight"])
        figures["weighted ECE"] = weighted.calibration_error
    if classifier.model.network.ngram_bag:
        for name, ablated in ablate_branches(classifier, rows[rows["split"] == "val"]).items():
            figures[name] = score_predictions(rows, ablated.predict(test["text"]).label)["top-1"]
    return figures | cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--float32", action="store_true", help="do not quantise")
    options = parser.parse_args()
    for data in options.data:
        rows = read_dataset(data)
        for model in options.models:
            if model in BASELINES:
                runs = [measure_baseline(rows, model)]
            elif model == "elman" or data == "book":
                chosen = {"quantise": not options.float32, **BOOK_ONLY.get(model, {})}
                seeds = range(3 if data == "book" and model != "book-recipe" else 1)
                runs = [measure_elman(rows, seed=seed, **chosen) for seed in seeds]
            else:
                continue
            figures = pd.DataFrame(runs).mean().items()
            print(data, model, *(f"| {name} {value:.4g}" for name, value in figures), flush=True)


if __name__ == "__main__":
    main()
