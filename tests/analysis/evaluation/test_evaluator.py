import tracemalloc
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import elman
from elman.analysis.evaluation import evaluator
from elman.analysis.evaluation.formatting import format_metrics
from elman.errors import ElmanError


@pytest.fixture(params=["plain", "weighted", "batched"])
def case(request, tiny_model, sample, monkeypatch):
    """The result for the sample; then true codes, probabilities and weights for a reference."""
    if request.param == "batched":
        monkeypatch.setattr(evaluator, "_BATCH_ROWS", 100)
        monkeypatch.setattr(evaluator, "_BATCH_PROBABILITIES", 30 * len(tiny_model.classes))
    scored = np.array(tiny_model.predict(sample[0]).status) == "ok"
    texts, labels = (np.array(part)[scored].tolist() for part in sample)
    weights = None if request.param == "plain" else np.random.default_rng(0).gamma(1, 1, len(texts))
    truth = np.array([tiny_model.classes.index(label) for label in labels])
    result = tiny_model.evaluate(texts, pa.array(labels), weights=weights)
    return result, truth, tiny_model.predict_proba(texts), weights


def test_metrics_match_scikit_learn(case):
    result, truth, probabilities, weights = case
    predicted, weighted = probabilities.argmax(axis=1), {"sample_weight": weights}
    options = {"labels": range(probabilities.shape[1]), **weighted}
    expected = {
        "rows": len(truth),
        "accuracy": metrics.accuracy_score(truth, predicted, **weighted),
        "top3_accuracy": metrics.top_k_accuracy_score(truth, probabilities, k=3, **options),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro", **weighted),
        "macro_recall": metrics.balanced_accuracy_score(truth, predicted, **weighted),
        "log_loss": metrics.log_loss(truth, probabilities, **options),
        "majority_baseline": np.bincount(truth, weights).max() / np.bincount(truth, weights).sum(),
    }
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, rel=1e-5)


def test_classes_and_confusions_match_scikit_learn(case, tiny_model):
    result, truth, probabilities, weights = case
    pair, code = (truth, probabilities.argmax(axis=1)), tiny_model.classes.index
    options = {"labels": list(map(code, result.per_class)), "sample_weight": weights}
    np.testing.assert_allclose(
        [
            [each.precision, each.recall, each.f1, each.support]
            for each in result.per_class.values()
        ],
        np.transpose(metrics.precision_recall_fscore_support(*pair, zero_division=0, **options)),
    )
    matrix, names = metrics.confusion_matrix(*pair, **options), list(result.per_class)
    np.testing.assert_allclose(np.array(result.matrix.cells)[:, :-1], matrix)
    np.fill_diagonal(matrix, 0)
    actual = [matrix[names.index(c.label), names.index(c.predicted)] for c in result.confusions]
    np.testing.assert_allclose(actual, np.sort(matrix, axis=None)[::-1][:25])
    np.testing.assert_allclose(actual, [each.support for each in result.confusions])


def test_calibration_coverage_and_mistakes_match_their_definitions(case):
    result, truth, probabilities, weights = case
    weights = np.ones(len(truth)) if weights is None else weights
    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = [(confidence > low / 15) & (confidence <= (low + 1) / 15) for low in range(15)]
    error = (
        sum(abs((weights * (correct - confidence))[inside].sum()) for inside in bins)
        / weights.sum()
    )
    assert result.calibration_error == pytest.approx(error, abs=1e-6)
    gaps = [each.share * abs(each.accuracy - each.confidence) for each in result.calibration]
    assert sum(gaps) == pytest.approx(error, abs=1e-6)
    assert len(result.coverage) == int(100 * confidence.max()) + 1
    for point in result.coverage:
        kept = confidence >= point.min_probability
        assert point.coverage == pytest.approx(np.average(kept, weights=weights))
        assert point.accuracy == pytest.approx(np.average(correct[kept], weights=weights[kept]))
    errors = sorted(set(zip(confidence[~correct], truth[~correct], strict=True)), reverse=True)
    assert [each.probability for each in result.mistakes] == [p for p, _ in errors[:25]]


def test_unscored_unknown_and_blank_rows():
    model = elman.load()
    rows = [
        ("Nakamoto", " JAPANESE "),
        ("Nakamoto", "Martian"),
        ("NAKAMOTO", "martian"),
        ("12345", "Japanese"),
        (None, "Japanese"),
        ("Nakamoto", None),
        ("Nakamoto", " "),
    ]
    result = model.evaluate(*zip(*rows, strict=True))
    confidence = float(model.predict("Nakamoto").probability[0])
    assert (result.rows, result.accuracy, result.top3_accuracy) == (5, 0.2, 0.2)
    assert (result.unscored_rows, result.unknown_label_rows, result.skipped_rows) == (2, 2, 2)
    assert result.log_loss == pytest.approx(-np.log(confidence))
    assert result.calibration_error == pytest.approx(confidence - 1 / 3)
    assert result.matrix.cells == [[1, 0, 2], [2, 0, 0]]
    assert result.unknown_labels == ["Martian"]
    assert [(each.text, each.label) for each in result.mistakes] == [("Nakamoto", "Martian")]


def test_integer_weights_equal_repeated_rows(tiny_model, sample):
    counts = np.arange(len(sample[0])) % 3
    weighted = tiny_model.evaluate(*sample, weights=counts)
    repeated = tiny_model.evaluate(*(np.repeat(part, counts) for part in sample))
    assert format_metrics(weighted) == format_metrics(repeated)
    assert weighted.per_class == repeated.per_class
    assert weighted.skipped_rows == Counter(counts)[0]


def test_region_level_maps_classes_to_regions():
    model = elman.load()
    region = model.predict("Nakamoto", level="region").label[0]
    result = model.evaluate(["Nakamoto"] * 3, ["korean", region, "Irish"], level="region")
    assert (result.target, result.accuracy, result.majority_label) == ("region", 2 / 3, region)


def test_memory_is_below_rows_times_classes(sample, monkeypatch):
    monkeypatch.setattr(evaluator, "_BATCH_ROWS", 2_000)
    model, (texts, labels) = elman.load(threads=1), (part * 100 for part in sample)
    model.evaluate(*sample)
    tracemalloc.start()
    model.evaluate(texts, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(texts) * len(model.classes) * 4 / 2


@pytest.mark.parametrize(
    ("labels", "weights", "cause"),
    [
        (["a"], None, "2 texts but 1 labels"),
        (["", None], None, "nothing to evaluate"),
        (["a", "b"], [1, -1], "0 or more"),
    ],
)
def test_invalid_arguments_raise(tiny_model, labels, weights, cause):
    with pytest.raises(ElmanError, match=cause):
        tiny_model.evaluate(["Rossi", "Lee"], labels, weights=weights)


def test_id_column_as_labels_raises(tiny_model):
    with pytest.raises(ElmanError, match="looks like an id"):
        tiny_model.evaluate(["Rossi"] * 10_001, range(10_001))


def test_given_names_are_scored_as_predict_scores_them(tiny_model):
    model, surnames, given = elman.load(), ["Lee", "Lee", "Rossi"], ["Ji-hoon", "Margaret", None]
    labels = model.predict(surnames, given=given).label
    assert model.evaluate(surnames, labels, given=given).accuracy == 1
    assert model.evaluate(surnames, labels).accuracy < 1
    with pytest.raises(ElmanError, match="2 values for 3"):
        model.evaluate(surnames, labels, given=given[:2])
    with pytest.raises(ElmanError, match="parses full names"):
        tiny_model.evaluate(surnames, labels, given=given)


def test_with_groups_a_label_is_a_class_a_region_or_a_group():
    model = elman.load()
    region = model.predict("Nakamoto", level="region").label[0]
    with pytest.warns(elman.errors.InputWarning, match="other"):
        result = model.evaluate(
            ["Nakamoto"] * 4, ["Korean", region, "asia", "Irish"], groups={region: "Asia"}
        )
    assert {label: scores.support for label, scores in result.per_class.items()} == {
        "Asia": 3,
        "other": 1,
    }
    assert result.accuracy == 0.75


@pytest.mark.parametrize("target", [0.7, 0.9])
def test_threshold_is_the_lowest_that_reaches_the_accuracy(tiny_model, sample, target):
    def measure_accuracy(threshold):
        labels = tiny_model.predict(sample[0], min_probability=threshold).label
        return np.mean([a == b for a, b in zip(labels, sample[1], strict=True) if a is not None])

    result = tiny_model.evaluate(*sample)
    expected = next(step / 100 for step in range(100) if measure_accuracy(step / 100) >= target)
    assert result.find_threshold(target).min_probability == expected
    assert result.find_threshold(1.01) is None
