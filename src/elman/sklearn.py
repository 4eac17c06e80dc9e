"""A scikit-learn estimator. Fitting needs torch; predicting does not."""

import contextlib
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import narwhals as nw
import numpy as np

import elman
from elman.errors import ElmanError, require_extra
from elman.limits import MAX_TEXT_CHARACTERS
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import cell_to_text, is_missing
from elman.runtime.array_types import Array

require_extra("train", "sklearn")

from scipy.sparse import issparse  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d  # noqa: E402


class ElmanClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify short strings. The parameters are `elman.train`'s, with `random_state` as its seed.

    `X` is a sequence or column of text, or an array or frame with one column. `y` holds any
    hashable labels. A text that cannot be scored gets the training mix of classes.

    After `fit`, `classes_` holds the labels and `classifier_` the `elman.Classifier`.
    """

    def __init__(
        self,
        *,
        recipe: str = "default",
        base: Any = None,
        preset: str = "default",
        max_size: int | str | None = None,
        reads_names: bool | None = None,
        epochs: int | None = None,
        remember: bool = False,
        quantise: bool = True,
        settings: Mapping[str, float] | None = None,
        device: Any = "auto",
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.recipe = recipe
        self.base = base
        self.preset = preset
        self.max_size = max_size
        self.reads_names = reads_names
        self.epochs = epochs
        self.remember = remember
        self.quantise = quantise
        self.settings = settings
        self.device = device
        self.threads = threads
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        classes, codes = _encode_labels(y)
        names = _name_classes(classes)
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.classifier_ = elman.train(
            _select_text_column(X),
            np.array(names, object)[codes],
            weights=None if sample_weight is None else np.asarray(sample_weight),
            seed=int(seed),
            **options,
        )
        self.classes_, self.n_features_in_ = classes, 1
        # A class whose rows were all blank or of weight 0 is in `classes_` but not in the model.
        indices = {normalize_label(name): index for index, name in enumerate(names)}
        self._class_indices = np.array(
            [indices[normalize_label(name)] for name in self.classifier_.classes]
        )
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        codes = self.classifier_.predict(_select_text_column(X)).codes[:, 0]
        majority_index = self._class_indices[self.classifier_.model.prior.argmax()]
        labels = self.classes_[
            np.append(self._class_indices, majority_index)
        ]  # the code -1 takes the last
        return np.asarray(labels.take(codes))

    def predict_proba(self, X: Any) -> Array:
        """Float32 (texts, len(classes_))."""
        check_is_fitted(self)
        model_probabilities = self.classifier_.predict_proba(_select_text_column(X))
        model_probabilities[np.isnan(model_probabilities[:, 0])] = self.classifier_.model.prior
        if np.array_equal(self._class_indices, np.arange(len(self.classes_))):
            return np.asarray(model_probabilities)
        probabilities = np.zeros((len(model_probabilities), len(self.classes_)), np.float32)
        probabilities[:, self._class_indices] = model_probabilities
        return probabilities


def _select_text_column(X: Any) -> Any:
    """Return the one column of `X`."""
    if isinstance(X, str | bytes):
        raise ElmanError("X must hold one text per row. Put a single text in a list.")
    if isinstance(X, list | tuple):
        if not (X and isinstance(X[0], list | tuple)):
            return X
        X = np.array(X, object)
    if issparse(X):
        raise ElmanError("X is a sparse matrix. Pass the texts themselves, without a vectorizer.")
    if hasattr(X, "__array__") and not hasattr(X, "__len__"):
        X = np.asarray(X)
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2:
        return X
    if shape[1] == 0:
        raise ElmanError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if shape[1] != 1:
        raise ElmanError(
            f"X must have one column of text, and has {shape[1]:,}. "
            "Select it first, as with a ColumnTransformer."
        )
    return nw.to_native(nw.from_native(X, pass_through=True)[:, 0], pass_through=True)


def _encode_labels(y: Any) -> tuple[Array, Array]:
    """Return the distinct labels, sorted if they can be, and each row's index among them."""
    if y is None:
        raise ElmanError("fit requires y to be passed, but the target y is None. Give the labels.")
    # NumPy would turn tuples into rows, and numbers among strings into strings.
    if isinstance(y, list | tuple) and not _is_uniform(y):
        y = np.fromiter(y, object)
    labels = column_or_1d(np.asarray(y), warn=True)
    rows = labels.tolist()
    distinct = list(dict.fromkeys(rows))
    if any(map(is_missing, distinct)):
        raise ElmanError("y has missing labels. Drop those rows first.")
    if labels.dtype != object:
        check_classification_targets(labels)
        return np.unique(labels, return_inverse=True)
    with contextlib.suppress(TypeError):
        distinct = sorted(distinct)
    indices = {label: index for index, label in enumerate(distinct)}
    return np.fromiter(distinct, object), np.array([indices[label] for label in rows], np.intp)


def _is_uniform(labels: Any) -> bool:
    types = set(map(type, labels))
    plain = types <= {str, int, float, bool, list}
    return len(types) == 1 and (plain or isinstance(labels[0], np.generic | np.ndarray))


def _name_classes(classes: Array) -> list[str]:
    """Return the model's name for each class.

    Text, numbers and booleans get the name that `elman.train` gives them. Other objects get a
    code, as do labels that training would merge or skip.
    """
    labels = classes.tolist()
    with contextlib.suppress(ElmanError):  # cell_to_text refuses a container or an arbitrary object
        names = list(map(cell_to_text, labels))
        keys = set(map(normalize_label, names)) - {""}
        if len(keys) == len(names) and max(map(len, names), default=0) <= MAX_TEXT_CHARACTERS:
            return names
    return [f"{code:05}" for code in range(len(labels))]
