import random
from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import elman
from elman.analysis.evaluation import Evaluator, evaluator
from elman.analysis.evaluation.table import evaluate_table
from elman.inference.predictor import ProbabilityBlock
from elman.inference.scoring import Scorer
from elman.kernels.packing import pad_columns
from elman.tables import open_table
from elman.tables.labelled import LabelledTable


@pytest.fixture(scope="module")
def rows(sample):
    """Texts with 0 to 3 labels each, among them repeated and unknown labels."""
    generator, extra_labels = random.Random(0), [*sorted(set(sample[1])), "Martian"]
    label_lists = [
        [label, *generator.choices(extra_labels, k=2)][
            generator.randrange(2) : generator.randint(1, 3)
        ]
        for label in sample[1]
    ]
    return list(sample[0]), label_lists


@pytest.mark.parametrize("top", [1, 4, 99])
def test_scores_at_k_match_a_plain_loop(tiny_model, rows, top, monkeypatch):
    monkeypatch.setattr(evaluator, "_BATCH_ROWS", 100)
    monkeypatch.setattr(evaluator, "_BATCH_PROBABILITIES", 30 * len(tiny_model.classes))
    texts, label_lists = ["12345", *rows[0]], [tiny_model.classes[:2], *rows[1]]
    weights = np.random.default_rng(0).integers(1, 4, len(texts))
    result = tiny_model.evaluate(texts, label_lists, weights=weights, top=top)
    rankings = tiny_model.predict(texts, top=top).top_labels
    assert len(result.at_k) == min(top, len(tiny_model.classes))
    for scores in result.at_k:
        hits = predicted_count = true_count = 0
        for ranking, labels, weight in zip(rankings, label_lists, weights, strict=True):
            if known := [label for label in labels if label in tiny_model.classes]:
                hits += weight * len(set((ranking or [])[: scores.k]) & set(known))
                predicted_count += weight * scores.k
                true_count += weight * len(known)
        expected = hits / predicted_count, hits / true_count
        assert (scores.precision, scores.recall) == pytest.approx(expected)


def test_scores_at_k_match_fasttext_on_its_own_predictions(rows, tmp_path):
    fasttext = pytest.importorskip("fasttext")
    lines = [
        " ".join([*(f"__label__{label}" for label in labels), text]) + "\n"
        for text, labels in zip(*rows, strict=True)
        if labels
    ]
    train_path, test_path = tmp_path / "train.txt", tmp_path / "test.txt"
    train_path.write_text("".join(line for line in lines[::2] if "Martian" not in line), "utf-8")
    test_path.write_text("".join(lines), "utf-8")
    reference = fasttext.train_supervised(
        str(train_path), minn=2, maxn=4, dim=10, bucket=5_000, lr=1, thread=1, verbose=0
    )

    def predict_blocks(texts, name_format):
        rankings = zip(*reference.predict(texts.to_strings(), k=-1), strict=True)
        by_label = [dict(zip(*ranking, strict=True)) for ranking in rankings]
        matrix = np.float32([[row[label] for label in reference.labels] for row in by_label])
        yield ProbabilityBlock(slice(None), np.zeros(len(matrix), np.uint8), pad_columns(matrix))

    predictor = SimpleNamespace(
        classes=tuple(label.removeprefix("__label__") for label in reference.labels),
        predict_blocks=predict_blocks,
        target="label",
        regions=None,
        reads_full_names=False,
        model=None,
    )
    with open_table(test_path) as table:
        labelled = LabelledTable(table, column=None, label=None, weight=None)
        result = evaluate_table(Evaluator(Scorer(predictor, 1)), labelled).evaluation
    assert [scores.k for scores in result.at_k] == [1, 2, 3, 4, 5]
    for scores in result.at_k:
        actual = result.rows - result.unknown_label_rows, scores.precision, scores.recall
        assert actual == pytest.approx(reference.test(str(test_path), k=scores.k), abs=1e-12)


def test_class_scores_match_scikit_learn(tiny_model, rows):
    texts, label_lists = zip(*(row for row in zip(*rows, strict=True) if row[1]), strict=True)
    result, predicted = tiny_model.evaluate(texts, label_lists), tiny_model.predict(texts).label
    binarizer = MultiLabelBinarizer(classes=list(result.per_class))
    expected = metrics.precision_recall_fscore_support(
        binarizer.fit_transform(label_lists),
        binarizer.transform([[label] if label else [] for label in predicted]),
        zero_division=0,
    )
    actual = [[s.precision, s.recall, s.f1, s.support] for s in result.per_class.values()]
    np.testing.assert_allclose(actual, np.transpose(expected))
    is_correct = [label in labels for label, labels in zip(predicted, label_lists, strict=True)]
    assert result.accuracy == pytest.approx(np.mean(is_correct))


@pytest.mark.parametrize(
    "convert",
    [
        lambda lists: pa.chunked_array([lists[:7], lists[7:]]),
        lambda lists: pa.array([["x"], *(labels or None for labels in lists)])[1:],
        lambda lists: pl.Series(lists, dtype=pl.List(pl.String)),
        lambda lists: pa.array(lists).to_pandas(),
    ],
    ids=["arrow", "sliced with nulls", "polars", "pandas"],
)
def test_list_columns_equal_python_lists(tiny_model, rows, convert, monkeypatch):
    monkeypatch.setattr(evaluator, "_BATCH_ROWS", 100)
    assert tiny_model.evaluate(rows[0], convert(rows[1])) == tiny_model.evaluate(*rows)


def test_lists_of_one_label_equal_plain_labels(tiny_model, sample):
    result = tiny_model.evaluate(sample[0], [[label] for label in sample[1]])
    assert result == tiny_model.evaluate(*sample)
    assert result.at_k == []


def test_predicting_one_true_label_is_no_confusion_of_the_others():
    model, labels = elman.load(), ["Japanese", "Korean"]
    result = model.evaluate(["Nakamoto"], [labels])
    likelihood = model.predict_proba("Nakamoto")[0, list(map(model.classes.index, labels))].sum()
    assert (result.accuracy, result.confusions, result.mistakes) == (1, [], [])
    assert result.log_loss == pytest.approx(-np.log(likelihood), abs=1e-6)
    assert model.evaluate(["Nakamoto"], [labels], level="region", top=1).at_k[0].recall == 1
