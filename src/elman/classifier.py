"""The object that `elman.load` and `elman.train` return."""

import os
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any, Unpack

from elman.inference.input_warnings import emit_warnings
from elman.inference.postprocessing import LabelLevel, PredictionOptions
from elman.inference.predictions import Predictions
from elman.inference.scoring import Scorer, is_auto_prior
from elman.model.model import Model
from elman.model.serialization import deserialize_model, load_model, save_model, serialize_model
from elman.names.predictor import create_predictor
from elman.runtime.array_types import Float32Array

if TYPE_CHECKING:
    import pyarrow as pa
    from matplotlib.figure import Figure

    from elman.analysis.evaluation import Evaluation, EvaluationOptions
    from elman.analysis.explanation import Explanation
    from elman.analysis.plots import PlotOptions
    from elman.analysis.shares import ShareOptions

WORLD = "world"


def load(model: str | os.PathLike[str] = WORLD, *, threads: int | None = None) -> "Classifier":
    """Open a model file, or the bundled model of names. `threads` defaults to the usable cores."""
    if model != WORLD:
        return Classifier(load_model(model), threads=threads, path=model)
    with resources.as_file(resources.files("elman") / "pretrained" / "world.elman") as path:
        return Classifier(load_model(path), threads=threads, path=path)


def parse_names(texts: Any, *, name_format: str = "auto") -> "pa.Table":
    """Split person names into the columns `given` and `surname`, with the bundled model.

    The parts are as typed, but with encodings repaired, and null where there is none.
    """
    job = _load_bundled_scorer().create_job(name_format=name_format)
    return job.describe_names(texts).select(["given", "surname"])


@cache
def _load_bundled_scorer() -> Scorer:
    return load().scorer


def restore_classifier(data: bytes, threads: int | None) -> "Classifier":
    """Rebuild a pickled classifier from its model file. Pickles refer to this name: keep it."""
    return Classifier(deserialize_model(data), threads=threads)


class Classifier:
    """Labels short strings. Safe to share between threads, to pickle, and to use after a fork."""

    def __init__(
        self,
        model: Model,
        *,
        threads: int | None = None,
        path: str | os.PathLike[str] | None = None,
    ) -> None:
        """`path` is the file that `model` was loaded from, whose hash identifies it."""
        self._threads = threads
        self.model = model
        self.predictor = create_predictor(model)
        self.scorer = Scorer(self.predictor, threads, model_path=path)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_classifier, (serialize_model(self.model), self._threads)

    def __repr__(self) -> str:
        return f"<elman classifier: {self.target}, {len(self.classes):,} classes>"

    @property
    def classes(self) -> list[str]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self.model.classes)

    @property
    def regions(self) -> list[str]:
        """The labels at `level="region"`, in the order of their columns, if there are any."""
        return (
            list(LabelLevel.resolve(self.predictor, "region").labels) if self.model.regions else []
        )

    @property
    def target(self) -> str:
        """What the labels are, such as "origin"."""
        return self.model.target

    def predict(
        self, texts: Any, *, given: Any = None, **options: Unpack[PredictionOptions]
    ) -> Predictions:
        """Label any sequence or column of text. A bare `str` is one text.

        :param given: a parallel sequence of given names; `texts` then holds surnames.
        :param name_format: "auto", "surname", "given-first" or "surname-first".
        :param details: also return each name's `given`, `surname` and `known`.
        :param top: how many labels to rank.
        :param probabilities: also return every class's probability.
        :param min_probability: rows under it get the status `uncertain`, and no label.
        :param coverage: add the smallest sets that contain the true label this often.
        :param level: "region" predicts regions, if the model has them.
        :param groups: a mapping, frame or file that assigns labels to groups, to predict those.
        :param prior: shares or counts by label in the texts' population, or "auto" to estimate it.
        """
        if is_auto_prior(options.get("prior")):
            from elman.analysis.annotator import predict_with_auto_prior

            result = predict_with_auto_prior(self.scorer, texts, given, options)
        else:
            result = self.scorer.create_job(**options).predict(texts, given)
        emit_warnings(result.warnings)
        return result

    def predict_proba(
        self,
        texts: Any,
        *,
        given: Any = None,
        level: str | None = None,
        groups: Any = None,
        prior: Any = None,
        name_format: str = "auto",
    ) -> Float32Array:
        """Return float32 (texts, classes), with NaN rows where a text was not scored."""
        result = self.predict(
            texts,
            given=given,
            probabilities=True,
            level=level,
            groups=groups,
            prior=prior,
            name_format=name_format,
        )
        assert result.probabilities is not None
        return result.probabilities

    def predict_expression(
        self, texts: Any, *, given: Any = None, **options: Unpack[PredictionOptions]
    ) -> Any:
        """Return a Polars expression for a struct with the fields of `Predictions.to_arrow`.

        `texts` and `given` are expressions or column names, and `options` those of `predict`.
        """
        from elman.frames.expressions import build_polars_expression

        return build_polars_expression(self.scorer, texts, given, options)

    def annotate(
        self,
        frame: Any,
        column: Any,
        *,
        given: Any = None,
        explode: bool = False,
        by: Any = None,
        prefix: str | None = None,
        **options: Unpack[PredictionOptions],
    ) -> Any:
        """Return `frame` with prediction columns appended; `frame` itself is not changed.

        It is a pandas, Polars, Arrow, DuckDB, Dask or Spark table, and a lazy one stays lazy.

        :param given: a column of given names; `column` then holds surnames.
        :param explode: return one row per person where a cell lists several.
        :param by: with `prior="auto"`, a column or a list of columns whose groups each get a prior.
        :param prefix: the first added column's name; `<column>_<target>` by default.
        :param options: as for `predict`.
        """
        from elman.frames import annotate_frame

        return annotate_frame(
            self.scorer,
            frame,
            column,
            given=given,
            explode=explode,
            by=by,
            prefix=prefix,
            options=options,
        )

    def shares(
        self,
        frame: Any,
        column: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
        given: Any = None,
        weight: str | None = None,
        verified: Any = None,
        **options: "Unpack[ShareOptions]",
    ) -> Any:
        """Estimate label shares, with 95% intervals: `[by…,] label, share, low, high, names`.

        A frame gives the same kind of frame, a pandas or Polars column gives that library's, and
        any other sequence gives an Arrow table. `names` is the group's scored rows; a warning
        reports the others.

        :param by: a column, or several, whose groups are estimated separately.
        :param given: the column of given names, or a parallel sequence if `frame` is a sequence.
        :param weight: a column with the number of rows that each row represents.
        :param verified: like `given`: true labels for a random sample of rows, blank elsewhere.
        :param count: how the people in one cell count: "each", "fractional", "first" or "last".
        :param options: also `level`, `groups` and `name_format`, as for `predict`.
        """
        from elman.analysis.shares.frames import estimate_frame_shares

        return estimate_frame_shares(
            self.scorer,
            frame,
            column,
            by=by,
            given=given,
            weight=weight,
            verified=verified,
            **options,
        )

    def compare(
        self,
        frame: Any,
        column: str | None = None,
        *,
        by: str,
        reference: Any = None,
        given: str | None = None,
        weight: str | None = None,
        verified: str | None = None,
        **options: "Unpack[ShareOptions]",
    ) -> Any:
        """Test each group's shares against those of `reference`, by default the first group.

        Returns `group, reference, label, difference, low, high, p_value, p_adjusted`, in the kind
        of frame given. The other parameters are those of `shares`.
        """
        from elman.analysis.shares.frames import compare_frame_groups

        return compare_frame_groups(
            self.scorer,
            frame,
            column,
            by=by,
            reference=reference,
            given=given,
            weight=weight,
            verified=verified,
            **options,
        )

    def plot(
        self,
        result: Any,
        path: str | os.PathLike[str] | None = None,
        **options: "Unpack[PlotOptions]",
    ) -> "Figure":
        """Draw a result of `shares` or `compare`, and save it if `path` is given.

        :param path: a .png, .svg or .pdf file.
        :param labels: the labels to draw; by default the largest.
        :param select: values of the `by` columns, to draw only their groups.
        :param title: replaces the default title; "" omits it.
        """
        from elman.analysis.plots import plot_result

        return plot_result(self.scorer, result, path, **options)

    def explain(
        self,
        text: str,
        *,
        level: str | None = None,
        groups: Any = None,
        top: int = 5,
        name_format: str = "auto",
    ) -> "Explanation":
        """Return the evidence for the most probable label: by part of a name, and by character."""
        from elman.analysis.explanation import explain_text

        result = explain_text(
            self.scorer, text, level=level, groups=groups, top=top, name_format=name_format
        )
        emit_warnings(result.warnings)
        return result

    def evaluate(
        self,
        texts: Any,
        labels: Any,
        *,
        weights: Any = None,
        given: Any = None,
        **options: "Unpack[EvaluationOptions]",
    ) -> "Evaluation":
        """Measure the predictions for `texts` against their true `labels`, one or a list per row.

        :param top: the largest k for precision and recall at k.
        :param options: also `level`, `groups` and `name_format`, as for `predict`.
        """
        from elman.analysis.evaluation import evaluate

        return evaluate(self.scorer, texts, labels, weights, given=given, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file. An existing file is unchanged if that fails."""
        save_model(self.model, path)
