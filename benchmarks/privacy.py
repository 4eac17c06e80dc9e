"""How well parts of a model file tell its training texts from other texts (ROC AUC).

python -m benchmarks.privacy
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import elman
from elman.model.model import Model
from elman.preprocessing.hashing import gather_ngram_keys, gather_step_ngrams, gather_text_ngrams
from elman.preprocessing.normalization import TokenizedTexts
from elman.preprocessing.utf8 import to_utf8
from elman.runtime.array_types import Array

SURNAMES_PATH = Path(__file__).parent.parent / "examples" / "surnames.csv"


def list_bag_rows(model: Model, texts: TokenizedTexts) -> list[Array]:
    """Return each text's row indices in the n-gram table."""
    bag, text_count = model.network.ngram_bag, len(texts.status)
    rows = np.empty(len(texts.tokens) * bag.max_order, np.int32)
    ends = np.empty(text_count + 1, np.int64)
    gather_text_ngrams(
        texts.tokens,
        texts.starts,
        np.arange(text_count),
        bag.max_order,
        len(bag.table.values),
        rows,
        ends,
    )
    return np.split(rows[: ends[-1]], ends[1:-1])


def list_step_rows(model: Model, texts: TokenizedTexts) -> list[Array]:
    """Return each text's hashed row indices in the forward direction's table."""
    character_count, result = len(model.vocabulary), []
    bucket_count = len(model.network.directions[0].table.values) - character_count
    for index, length in enumerate(np.diff(texts.starts) - 2):
        rows = np.empty((length, model.network.orders), np.int32)
        arguments = np.array([index]), np.arange(length), 1, character_count, bucket_count
        gather_step_ngrams(texts.tokens, texts.starts, *arguments, rows)
        result.append(rows[:, 1:].ravel())
    return result


def score_rows(name: str, table: Array, rows: list[Array]) -> dict[str, list[float]]:
    norms = np.linalg.norm(table, axis=1)
    return {
        f"{name}: fraction of non-zero rows": [(norms[part] > 0).mean() for part in rows],
        f"{name}: smallest row norm": [norms[part].min(initial=np.inf) for part in rows],
        f"{name}: mean row norm": [norms[part].mean() for part in rows],
    }


def score_language_models(model: Model, texts: TokenizedTexts) -> list[float]:
    """Return the fraction of each text's n-grams that the language models list."""
    models, text_count = model.network.language_models, len(texts.status)
    text_indices = np.repeat(np.arange(text_count), np.diff(texts.starts))
    found, totals = np.zeros((2, text_count))
    for order in range(2, models.max_order + 1):
        positions = np.flatnonzero(text_indices[: 1 - order] == text_indices[order - 1 :]).astype(
            np.int32
        )
        keys = np.empty(len(positions), np.int64)
        gather_ngram_keys(texts.tokens, positions, order, keys)
        found += np.bincount(text_indices[positions], np.isin(keys, models.keys), text_count)
        totals += np.bincount(text_indices[positions], minlength=text_count)
    return list(found / totals)


def subtract_base(table: Array, base: Array) -> Array:
    """Return the change from `base`, without what is within the 8-bit rounding error."""
    difference = table - base
    return difference * (np.abs(difference) > np.abs(table).max(axis=0) / 250)


def measure_auc(rows: pd.DataFrame, base: elman.Classifier | None) -> dict[str, float]:
    """Train on the `train` and `val` rows, and tell the `train` rows from the `test` rows."""
    classifier = elman.train(rows["surname"], rows["origin"], splits=rows["split"], base=base)
    rows = rows[(np.array(classifier.predict(rows["surname"]).status) == "ok")]
    model, probabilities = classifier.model, classifier.predict_proba(rows["surname"])
    texts = classifier.predictor.encode(to_utf8(rows["surname"].tolist()))
    labels = pd.Index(model.classes).get_indexer(rows["origin"])
    table = model.network.ngram_bag.table.dequantize()
    scores = {
        "confidence": probabilities.max(axis=1),
        "probability of the true label": probabilities[np.arange(len(rows)), labels],
        "language models: fraction of listed n-grams": score_language_models(model, texts),
    }
    if base:
        table = subtract_base(table, base.model.network.ngram_bag.table.dequantize())
    else:
        step_table = model.network.directions[0].table.dequantize()
        scores |= score_rows("step table", step_table, list_step_rows(model, texts))
    scores |= score_rows("n-gram table", table, list_bag_rows(model, texts))

    def compute_auc(values: Array, split: str) -> float:
        is_compared = rows["split"].isin([split, "test"])
        return roc_auc_score(rows["split"][is_compared] == split, np.array(values)[is_compared])

    differences = np.log(probabilities)[:, None] - model.held_out.log_probabilities
    distances = np.abs(differences).mean(axis=2).min(axis=1)
    distances_in_label = np.where(
        labels[:, None] == model.held_out.labels, np.abs(differences).mean(axis=2), 1e6
    ).min(axis=1)
    return {name: compute_auc(values, "train") for name, values in scores.items()} | {
        "held-out sample: nearest row, for validation texts": compute_auc(-distances, "val"),
        "held-out sample: nearest row of the same label": compute_auc(-distances_in_label, "val"),
    }


def main() -> None:
    rows = pd.read_csv(SURNAMES_PATH, keep_default_na=False).drop_duplicates("surname")
    random = np.random.default_rng(0)
    rows["split"] = random.choice(["train", "val", "test"], len(rows), p=[0.72, 0.08, 0.2])
    for title, base in (("default", None), ("fine-tuned", elman.load())):
        for name, auc in measure_auc(rows, base).items():
            print(f"{title} | {name} | {auc:.3f}", flush=True)


if __name__ == "__main__":
    main()
