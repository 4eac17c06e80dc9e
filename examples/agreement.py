"""Does "the consultants that love the parent" take "is" or "are"?

    python examples/agreement.py DATA --plot agreement.png

An Elman network carries the subject's number in its hidden state, however far off the verb is.
DATA is a directory with agreement_templates.csv and agreement_blimp.csv; see docs/examples.md.
"""

import argparse
import copy
import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from elman.nn import ElmanRNN, column_gather

Rows = list[dict[str, str]]
Mask = NDArray[np.bool_]
Predictor = Callable[[Rows], Mask]  # true where the verb should be plural
UNKNOWN = 0


def split_words(row: dict[str, str]) -> list[str]:
    return row["prefix"].lower().split()


def get_plural_mask(rows: Rows) -> Mask:
    return np.array([row["number"] == "plural" for row in rows])


def compute_distance(row: dict[str, str]) -> int:
    """Return the word offset from the subject's noun to the verb; 1 if they are adjacent."""
    if row["template"] == "sent_comp":  # "the bankers knew the consultant"
        return 1
    noun = 2 if split_words(row)[1] == "television" else 1  # "television show" is the one compound
    return len(split_words(row)) - noun


class NumberClassifier(nn.Module):
    """A word-level RNN that classifies from its final hidden state."""

    def __init__(self, rows: Rows, hidden_size: int = 32) -> None:
        super().__init__()
        vocabulary = sorted({word for row in rows for word in split_words(row)})
        self.ids = {word: index for index, word in enumerate(vocabulary, start=1)}
        self.embedding = nn.Embedding(len(vocabulary) + 1, hidden_size, padding_idx=UNKNOWN)
        self.rnn = ElmanRNN(hidden_size, hidden_size, batch_first=True)
        self.output = nn.Linear(hidden_size, 1)

    def forward(self, rows: Rows) -> Tensor:
        ids = [
            torch.tensor([self.ids.get(word, UNKNOWN) for word in split_words(row)]) for row in rows
        ]
        states = self.rnn(self.embedding(pad_sequence(ids, batch_first=True)))
        logits: Tensor = self.output(column_gather(states, [len(row) for row in ids]))
        return logits[:, 0]

    def compute_loss(self, rows: Rows) -> Tensor:
        targets = torch.from_numpy(get_plural_mask(rows)).float()
        return nn.functional.binary_cross_entropy_with_logits(self(rows), targets)


def fit_elman(train: Rows, validation: Rows, epochs: int) -> Predictor:
    """Train a `NumberClassifier`, and keep the epoch with the lowest loss on `validation`."""
    model = NumberClassifier(train)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    checkpoints = []
    for _ in range(epochs):
        for batch in torch.randperm(len(train)).split(32):
            optimizer.zero_grad()
            model.compute_loss([train[index] for index in batch.tolist()]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        checkpoints.append((model.compute_loss(validation).item(), copy.deepcopy(model)))
    _, best = min(checkpoints, key=lambda checkpoint: checkpoint[0])
    return lambda rows: np.asarray(best(rows) > 0)


def fit_ngram_baseline(train: Rows, validation: Rows, *, window: int | None = None) -> Predictor:
    """Logistic regression on word 1- and 2-grams, of the prefix or its last `window` words."""
    vectorizer = CountVectorizer(
        preprocessor=lambda row: " ".join(
            split_words(row)[-window:] if window else split_words(row)
        ),
        token_pattern=r"\S+",
        ngram_range=(1, 2),
    )
    counts, held_out = vectorizer.fit_transform(train), vectorizer.transform(validation)
    models = [LogisticRegression(C=c).fit(counts, get_plural_mask(train)) for c in (0.1, 1, 10)]
    best = max(models, key=lambda model: model.score(held_out, get_plural_mask(validation)))
    return lambda rows: best.predict(vectorizer.transform(rows))


def plot_accuracy(rows: Rows, correct: dict[str, Mask], path: Path) -> None:
    distances = np.array([compute_distance(row) for row in rows])
    unique_distances, counts = np.unique(distances, return_counts=True)
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for (name, mask), style in zip(correct.items(), ("o-", "x--", "s-"), strict=True):
        axes.plot(
            unique_distances,
            [100 * mask[distances == d].mean() for d in unique_distances],
            style,
            label=name,
        )
    axes.axhline(50, color="grey", linestyle=":", label="chance")
    axes.set_xticks(
        unique_distances,
        [f"{d}\n({count})" for d, count in zip(unique_distances, counts, strict=True)],
    )
    axes.set(xlabel="words from subject to verb (test rows)", ylabel="accuracy, %", ylim=(0, 105))
    axes.legend(loc="lower left")
    figure.savefig(path)


def read_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Learn subject-verb agreement.")
    parser.add_argument("data", type=Path, help="directory with the two agreement_*.csv files")
    parser.add_argument("--plot", type=Path, default=Path("agreement.png"))
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    try:
        templates = read_rows(options.data / "agreement_templates.csv")
        blimp = read_rows(options.data / "agreement_blimp.csv")
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing; docs/examples.md describes it.")
    torch.manual_seed(options.seed)

    train, validation, test = (
        [row for row in templates if row["split"] == split] for split in ("train", "val", "test")
    )
    predictors = {
        "Elman network": fit_elman(train, validation, options.epochs),
        "n-grams, whole prefix": fit_ngram_baseline(train, validation),
        "n-grams, last 4 words": fit_ngram_baseline(train, validation, window=4),
    }
    correct = {name: predict(test) == get_plural_mask(test) for name, predict in predictors.items()}
    for name, predict in predictors.items():
        transfer = predict(blimp) == get_plural_mask(blimp)
        print(f"{name}: templates {correct[name].mean():.3f}, BLiMP {transfer.mean():.3f}")
    plot_accuracy(test, correct, options.plot)


if __name__ == "__main__":
    main()
