"""Compare a model's predictions with true labels, in batches."""

from collections import Counter
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from elman.analysis.evaluation.confidence import ConfidenceHistogram
from elman.analysis.evaluation.confusion import SparseConfusion
from elman.analysis.evaluation.result import Evaluation, Mistake, RankingScores
from elman.analysis.evaluation.true_labels import LabelEncoder, TrueLabels
from elman.errors import ElmanError, Message, Parameter
from elman.inference.input_warnings import emit_warnings, get_status_warnings
from elman.inference.postprocessing import LabelLevel
from elman.inference.predictor import validate_name_format
from elman.inference.scoring import Scorer
from elman.preprocessing.name_columns import COLUMN_SEPARATOR, open_column, open_name_columns
from elman.preprocessing.sample_weights import validate_weights
from elman.preprocessing.utf8 import Utf8Array, to_column
from elman.runtime.array_types import Array
from elman.runtime.batching import split_batches

_DEFAULT_TOP = 5
_MAX_LISTED = 25  # the length of the lists of confusions and of mistakes
_BATCH_ROWS = 1 << 17
_BATCH_PROBABILITIES = 2_000_000
_MIN_PROBABILITY = 1e-15  # keeps the log loss finite


class EvaluationOptions(TypedDict, total=False):
    """The keyword options of `Evaluator`."""

    level: str | None
    groups: Any
    name_format: str
    top: int | None


class _Scores(NamedTuple):
    predicted: Array  # per row: the top label's code, or -1 if the row is unscored
    confidence: Array  # per row: the top probability
    ranks: Array  # per true label: its rank from 0, or the length of the ranking if it is absent
    likelihood: Array  # per true label: its probability, or 0 if the model lacks it


def evaluate(
    scorer: Scorer,
    texts: Any,
    labels: Any,
    weights: Any = None,
    *,
    given: Any = None,
    **options: Unpack[EvaluationOptions],
) -> Evaluation:
    """Measure `scorer` on parallel sequences or columns. A cell of `labels` may be a list."""
    evaluator = Evaluator(scorer, **options)
    evaluator.add_rows(texts, labels, weights, given=given)
    result = evaluator.compute_result()
    emit_warnings(result.warnings, stacklevel=3)  # the caller of `Classifier.evaluate`
    return result


class Evaluator:
    """Accumulates metrics in memory that is independent of the row count.

    :param top: the largest k of `Evaluation.at_k`. By default it is 5 if some row has several
        labels, and `at_k` is otherwise empty.
    """

    def __init__(
        self,
        scorer: Scorer,
        *,
        level: str | None = None,
        groups: Any = None,
        name_format: str = "auto",
        top: int | None = None,
    ) -> None:
        if top is not None and top < 1:
            raise ElmanError(Parameter("top"), f" must be at least 1, got {top}.")
        self._predictor, self._name_format, self._top = scorer.predictor, name_format, top
        self._level = LabelLevel.resolve(scorer.predictor, level, groups)
        self._class_count = len(self._level.labels)
        self._rank_count = min(max(top or _DEFAULT_TOP, 3), self._class_count)
        self._job = scorer.create_job(
            top=self._rank_count,
            probabilities=True,
            level=level,
            groups=groups,
            name_format=name_format,
        )
        self._encoder = LabelEncoder(scorer.predictor, self._level)
        self._confusion = SparseConfusion(self._encoder.labels)
        self._histogram = ConfidenceHistogram()
        self._status_counts: Counter[str] = Counter()
        self._mistakes: dict[int, Mistake] = {}
        self._is_weighted = False
        self._row_count = self._skipped_count = self._unscored_count = 0
        self._unknown_count = self._multi_label_count = 0
        self._total_weight = self._top3_weight = self._loss = self._loss_weight = 0.0
        # Of the rows and the labels that count towards precision and recall at k.
        self._known_row_weight = self._known_label_weight = 0.0
        self._hits_by_rank = np.zeros(self._rank_count)

    def add_rows(self, texts: Any, labels: Any, weights: Any = None, *, given: Any = None) -> None:
        """Accumulate rows. Those without a label, or with a weight of 0, are skipped."""
        (row_count, read_texts), labels = open_column(texts), to_column(labels)
        if len(labels) != row_count:
            raise ElmanError(
                f"There are {row_count:,} texts but {len(labels):,} labels; give one per text."
            )
        if given is not None:
            validate_name_format(self._predictor, self._name_format, has_given=True)
            read_texts = open_name_columns(row_count, read_texts, given)
        self._is_weighted |= weights is not None
        weights = np.ones(row_count) if weights is None else validate_weights(weights, row_count)
        for rows in split_batches(row_count, _BATCH_ROWS):
            truth = self._encoder.encode_column(labels[rows])
            has_label = np.bincount(truth.rows, minlength=len(weights[rows])) > 0
            is_included = has_label & (weights[rows] > 0)
            self._skipped_count += int(np.count_nonzero(~is_included))
            self._accumulate(
                read_texts(rows).take(is_included),
                truth.filter_rows(is_included),
                weights[rows][is_included],
            )

    def _score_rows(self, texts: Utf8Array, truth: TrueLabels) -> _Scores:
        row_count = len(texts.starts)
        scores = _Scores(
            np.empty(row_count, np.int64),
            np.empty(row_count, np.float32),
            np.empty(len(truth.rows), np.int64),
            np.empty(len(truth.rows), np.float32),
        )
        for rows in split_batches(row_count, _BATCH_PROBABILITIES // self._class_count):
            result = self._job.predict(texts.take(rows))
            assert result.probabilities is not None
            self._status_counts.update(result.status_counts())
            scores.predicted[rows], scores.confidence[rows] = result.codes[:, 0], result.probability
            pairs = slice(*np.searchsorted(truth.rows, [rows.start, rows.stop]))
            indices, codes = truth.rows[pairs] - rows.start, truth.codes[pairs]
            matches = np.ones((len(codes), self._rank_count + 1), bool)
            matches[:, :-1] = result.codes[indices] == codes[:, None]
            scores.ranks[pairs] = matches.argmax(axis=1)
            likelihood = result.probabilities[indices, np.minimum(codes, self._class_count - 1)]
            scores.likelihood[pairs] = np.where(codes < self._class_count, likelihood, 0)
        return scores

    def _accumulate(self, texts: Utf8Array, truth: TrueLabels, weights: Array) -> None:
        row_count = len(weights)
        # fastText counts a repeated label in the denominator of recall, and nowhere else.
        known_label_rows = truth.rows[truth.codes < self._class_count]
        self._known_label_weight += float(weights[known_label_rows].sum())
        if len(truth.rows) > row_count:
            truth = truth.deduplicate()
        scores = self._score_rows(texts, truth)

        def sum_by_row(values: Array) -> Array:
            return np.bincount(truth.rows, values, row_count)

        is_scored, is_correct = scores.predicted >= 0, sum_by_row(scores.ranks == 0) > 0
        is_known = sum_by_row(truth.codes < self._class_count) > 0
        self._row_count += row_count
        self._unscored_count += int(np.count_nonzero(~is_scored))
        self._unknown_count += int(np.count_nonzero(~is_known))
        self._multi_label_count += int(np.count_nonzero(np.bincount(truth.rows) > 1))
        self._total_weight += float(weights.sum())
        self._known_row_weight += float(weights[is_known].sum())
        is_top3 = sum_by_row(scores.ranks < min(3, self._rank_count)) > 0
        self._top3_weight += float(weights[is_top3].sum())
        hits = np.bincount(scores.ranks, weights[truth.rows], self._rank_count + 1)
        self._hits_by_rank += hits[:-1]

        has_loss = is_scored & is_known
        likelihood = np.clip(sum_by_row(scores.likelihood)[has_loss], _MIN_PROBABILITY, 1)
        self._loss -= float((np.log(likelihood) * weights[has_loss]).sum())
        self._loss_weight += float(weights[has_loss].sum())

        self._confusion.add_rows(truth, scores.predicted, is_correct, weights)
        self._histogram.add_rows(
            scores.confidence[is_scored], is_correct[is_scored], weights[is_scored]
        )
        self._update_mistakes(texts, truth, scores, np.flatnonzero(is_scored & ~is_correct))

    def _update_mistakes(
        self, texts: Utf8Array, truth: TrueLabels, scores: _Scores, rows: Array
    ) -> None:
        """Merge the most confident of the misclassified `rows` into the list of mistakes."""
        # Positive floats sort like their bits. Duplicate mistakes have the same key.
        bits = scores.confidence[rows].view(np.int32).astype(np.int64)
        first_codes = truth.codes[np.searchsorted(truth.rows, rows)]
        keys, indices = np.unique(bits << 32 | first_codes, return_index=True)
        labels = self._encoder.labels
        for key, row in zip(keys[-_MAX_LISTED:], rows[indices[-_MAX_LISTED:]], strict=True):
            parts = texts.data[texts.starts[row] : texts.stops[row]].tobytes()
            codes = truth.codes[slice(*np.searchsorted(truth.rows, [row, row + 1]))]
            mistake = Mistake(
                b", ".join(filter(None, parts.split(COLUMN_SEPARATOR))).decode(errors="replace"),
                ", ".join(labels[code] for code in codes),
                labels[scores.predicted[row]],
                float(scores.confidence[row]),
            )
            self._mistakes.setdefault(int(key), mistake)
        self._mistakes = dict(sorted(self._mistakes.items(), reverse=True)[:_MAX_LISTED])

    def compute_result(self) -> Evaluation:
        if not self._row_count:
            requirement = "a label and a weight above 0" if self._is_weighted else "a label"
            raise ElmanError(
                f"There is nothing to evaluate: no row has {requirement}. "
                "Check that the labels are in the chosen column."
            )
        total = self._total_weight
        if not np.isfinite(total + self._known_label_weight + self._loss):
            raise ElmanError("The sum of the weights overflows. Scale them down.")
        per_class = self._confusion.compute_class_scores()
        majority_label = next(iter(per_class))
        present_scores = [scores for scores in per_class.values() if scores.support]
        unknown_labels = self._encoder.labels[self._class_count :]
        return Evaluation(
            rows=self._row_count,
            accuracy=min(float(self._hits_by_rank[0]) / total, 1.0),
            top3_accuracy=min(self._top3_weight / total, 1.0),
            macro_f1=float(np.mean([scores.f1 for scores in per_class.values()])),
            macro_f1_present=float(np.mean([scores.f1 for scores in present_scores])),
            macro_recall=float(np.mean([scores.recall for scores in present_scores])),
            present_label_count=len(present_scores),
            log_loss=self._loss / self._loss_weight if self._loss_weight else None,
            calibration_error=self._histogram.compute_calibration_error(),
            majority_baseline=min(per_class[majority_label].support / total, 1.0),
            majority_label=majority_label,
            target=self._level.target,
            weighted=self._is_weighted,
            unscored_rows=self._unscored_count,
            unknown_label_rows=self._unknown_count,
            multi_label_rows=self._multi_label_count,
            skipped_rows=self._skipped_count,
            at_k=self._compute_ranking_scores(),
            unknown_labels=[label for label in unknown_labels if label in per_class],
            per_class=per_class,
            confusions=self._confusion.list_confusions(_MAX_LISTED),
            calibration=self._histogram.list_bins(),
            coverage=self._histogram.list_coverage(total),
            mistakes=list(self._mistakes.values()),
            matrix=self._confusion.build_matrix(),
            warnings=self._get_warnings(),
        )

    def _compute_ranking_scores(self) -> list[RankingScores]:
        if not self._known_row_weight or not (self._top or self._multi_label_count):
            return []
        hits = np.cumsum(self._hits_by_rank)[: self._top].tolist()
        return [
            RankingScores(k, hit / (k * self._known_row_weight), hit / self._known_label_weight)
            for k, hit in enumerate(hits, start=1)
        ]

    def _get_warnings(self) -> list[str]:
        warnings = [*self._level.warnings, *get_status_warnings(self._status_counts)]
        if self._unknown_count == self._row_count:
            warnings.append(
                Message(
                    "The model has none of these labels. Check the label column, the model and ",
                    Parameter("level"),
                    ".",
                )
            )
        return warnings
