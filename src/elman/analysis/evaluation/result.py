"""The result of an evaluation. Fractions are weighted; fields named `*rows` are unweighted."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class ClassScores:
    """As in scikit-learn, a ratio with a zero denominator is 0."""

    precision: float
    recall: float
    f1: float
    support: float  # the weight of the rows that have this label
    predicted: float  # the weight of the rows that were predicted as it


@dataclass(frozen=True)
class Confusion:
    label: str
    predicted: str
    support: float
    share: float  # of the rows that have `label`


@dataclass(frozen=True)
class CalibrationBin:
    """The scored rows whose top probability is above `low`, and at most `high`."""

    low: float
    high: float
    share: float
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class CoveragePoint:
    """The fraction of rows with a top probability of `min_probability` or more; their accuracy."""

    min_probability: float
    coverage: float
    accuracy: float


@dataclass(frozen=True)
class RankingScores:
    """Precision and recall of the `k` likeliest labels, as `fasttext test` defines them."""

    k: int
    precision: float
    recall: float


@dataclass(frozen=True)
class Mistake:
    text: str
    label: str
    predicted: str
    probability: float


@dataclass(frozen=True)
class ConfusionMatrix:
    """`cells[i][j]` is the weight of the rows of `labels[i]` predicted as `answers[j]`.

    Both hold the most frequent labels. A last column sums other predictions and unscored rows.
    """

    labels: list[str]
    answers: list[str]
    cells: list[list[float]]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A prediction is correct if it is any of the row's labels. An unscored row is an error."""

    rows: int
    accuracy: float
    top3_accuracy: float
    macro_f1: float  # over the labels that are true or predicted of some row
    macro_f1_present: float  # over the labels present: those that are true of some row
    macro_recall: float  # over the labels present
    present_label_count: int
    log_loss: float | None  # over scored rows whose label the model has; None without any
    calibration_error: float | None  # over scored rows
    majority_baseline: float
    majority_label: str
    target: str
    weighted: bool
    unscored_rows: int
    unknown_label_rows: int
    multi_label_rows: int
    skipped_rows: int  # with a blank label or a weight of 0; not part of `rows`
    at_k: list[RankingScores] = field(repr=False)
    unknown_labels: list[str] = field(repr=False)
    per_class: dict[str, ClassScores] = field(repr=False)  # by descending support
    confusions: list[Confusion] = field(repr=False)  # the most frequent
    calibration: list[CalibrationBin] = field(repr=False)  # the non-empty bins of 15
    coverage: list[CoveragePoint] = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)  # the most confident
    matrix: ConfusionMatrix = field(repr=False)
    warnings: list[str] = field(repr=False)  # about the input

    def find_threshold(self, accuracy: float) -> CoveragePoint | None:
        """Return the lowest `min_probability` at which the labelled rows reach `accuracy`."""
        return next((point for point in self.coverage if point.accuracy >= accuracy), None)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-serializable values."""
        return asdict(self)
