"""An evaluation as rows of text, for the terminal and the HTML report."""

from typing import NamedTuple

from elman.analysis.evaluation.result import Evaluation

_TARGET_ACCURACIES = (0.7, 0.8, 0.9, 0.95, 0.99)


class TextTable(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    text_column_count: int  # the remaining columns are numeric


def format_weight(weight: float) -> str:
    """Format a row count or a sum of weights."""
    return f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"


def _get_unit(result: Evaluation) -> str:
    return "Weight" if result.weighted else "Rows"


def format_metrics(result: Evaluation) -> list[tuple[str, str]]:
    """Return the name and value of each overall metric."""
    loss, error = result.log_loss, result.calibration_error
    return [
        ("Accuracy", f"{result.accuracy:.1%}"),
        ("Majority baseline", f"{result.majority_baseline:.1%}"),
        ("Top-3 accuracy", f"{result.top3_accuracy:.1%}"),
        ("Macro F1 (labels present)", f"{result.macro_f1_present:.3f}"),
        ("Mean recall", f"{result.macro_recall:.1%}"),
        ("Log loss", "-" if loss is None else f"{loss:.3f}"),
        ("Calibration error", "-" if error is None else f"{error:.3f}"),
    ]


def format_class_scores(result: Evaluation) -> TextTable:
    """Return a row for each label with non-zero support."""
    rows: list[tuple[str, ...]] = [
        (
            label,
            format_weight(scores.support),
            f"{scores.precision:.1%}" if scores.predicted else "-",
            f"{scores.recall:.1%}",
            f"{scores.f1:.3f}",
        )
        for label, scores in result.per_class.items()
        if scores.support
    ]
    return TextTable(("Label", _get_unit(result), "Precision", "Recall", "F1"), rows, 1)


def format_confusions(result: Evaluation) -> TextTable:
    rows: list[tuple[str, ...]] = [
        (pair.label, pair.predicted, format_weight(pair.support), f"{pair.share:.1%}")
        for pair in result.confusions
    ]
    return TextTable(("Label", "Predicted", _get_unit(result), "Of label"), rows, 2)


def format_mistakes(result: Evaluation) -> TextTable:
    rows: list[tuple[str, ...]] = [
        (mistake.text, mistake.label, mistake.predicted, f"{mistake.probability:.1%}")
        for mistake in result.mistakes
    ]
    return TextTable(("Text", "Label", "Predicted", "Probability"), rows, 3)


def format_calibration(result: Evaluation) -> TextTable:
    rows: list[tuple[str, ...]] = [
        (f"{b.low:.2f}-{b.high:.2f}", f"{b.share:.1%}", f"{b.confidence:.1%}", f"{b.accuracy:.1%}")
        for b in result.calibration
    ]
    return TextTable(("Probability", _get_unit(result), "Confidence", "Accuracy"), rows, 1)


def format_ranking_scores(result: Evaluation) -> TextTable:
    rows: list[tuple[str, ...]] = [
        (str(scores.k), f"{scores.precision:.1%}", f"{scores.recall:.1%}") for scores in result.at_k
    ]
    return TextTable(("k", "Precision at k", "Recall at k"), rows, 0)


def format_thresholds(result: Evaluation) -> TextTable:
    """Return the lowest `min_probability` that reaches each of several accuracies."""
    rows: list[tuple[str, ...]] = []
    for target in _TARGET_ACCURACIES:
        cells = "none", "-", "-"
        if point := result.find_threshold(target):
            cells = f"{point.min_probability:.2f}", f"{point.coverage:.1%}", f"{point.accuracy:.1%}"
        rows.append((f"{target:.0%}", *cells))
    return TextTable(("Target", "Threshold", "Labelled", "Accuracy"), rows, 0)


def format_notes(result: Evaluation) -> list[str]:
    """Describe the baseline, the macro averages, and the unscored, unknown and skipped rows."""
    averages = (
        "Macro F1 and mean recall average over the labels present in these rows "
        f"({result.present_label_count:,})."
    )
    if predicted_only_count := len(result.per_class) - result.present_label_count:
        averages += (
            f" With an F1 of 0 for each label that was only predicted ({predicted_only_count:,}),"
            f" as in scikit-learn, macro F1 is {result.macro_f1:.3f}."
        )
    notes = [f"The majority baseline always predicts {result.majority_label!r}.", averages]
    if count := result.multi_label_rows:
        notes.append(f"Rows with several labels, any of which is correct: {count:,}.")
    if count := result.unscored_rows:
        notes.append(f"Rows that could not be scored, counted as errors: {count:,}.")
    if result.unknown_labels:
        labels = ", ".join(repr(label[:40]) for label in result.unknown_labels[:5])
        if len(result.unknown_labels) > 5:
            labels += ", ..."
        notes.append(
            f"The model lacks the labels {labels}. "
            f"Rows with no other label, counted as errors: {result.unknown_label_rows:,}."
        )
    if count := result.skipped_rows:
        cause = "a blank label or a weight of 0" if result.weighted else "a blank label"
        notes.append(f"Rows skipped for {cause}: {count:,}.")
    return notes
