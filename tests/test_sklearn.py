import enum
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import elman
from elman.sklearn import ElmanClassifier

SIZES = {"units": 32, "step_buckets": 256, "gram_buckets": 2048, "batch": 32}
STEMS = [first + vowel for first in "bdgklmnprt" for vowel in "aeiu"]
TEXTS = [stem + ending for stem in STEMS for ending in ("owski", "moto")]
Direction = enum.Enum("Direction", ["LEFT", "RIGHT"])


def create_estimator(**options):
    return ElmanClassifier(**{"epochs": 6, "threads": 1, "settings": SIZES} | options)


def make_labels(first="Polish", second="Japanese"):
    return [first, second] * len(STEMS)


@pytest.fixture(scope="module")
def fitted():
    return create_estimator().fit([*TEXTS, "sokowski"], [*make_labels(), "Polish"])


def test_it_is_elman_train(fitted):
    trained = elman.train(
        [*TEXTS, "sokowski"], [*make_labels(), "Polish"], epochs=6, threads=1, settings=SIZES
    )
    assert fitted.classes_.tolist() == fitted.classifier_.classes == ["Japanese", "Polish"]
    np.testing.assert_array_equal(fitted.predict_proba(TEXTS), trained.predict_proba(TEXTS))
    assert fitted.predict(["zowski", "zamoto"]).tolist() == ["Polish", "Japanese"]


@pytest.mark.parametrize(
    "shape",
    [
        np.array,
        pd.Series,
        pl.Series,
        lambda texts: np.array(texts)[:, None],
        lambda texts: [[text] for text in texts],
        pd.DataFrame,
        lambda texts: pl.DataFrame({"a": texts}),
        lambda texts: pa.table({"a": texts}),
    ],
)
def test_one_column_in_any_form(fitted, shape):
    np.testing.assert_array_equal(fitted.predict_proba(shape(TEXTS)), fitted.predict_proba(TEXTS))


@pytest.mark.parametrize(
    "pair",
    [
        (10, 2),
        (True, False),
        (2.0, -1.0),
        ("a", "A"),
        ("", " "),
        ("b ", "B  c"),
        (1, "1"),
        (("x", 2), ("x", 1)),
        (Direction.RIGHT, Direction.LEFT),
        (b"b", b"a"),
    ],
    ids=repr,
)
def test_labels_of_any_type_come_back_as_given(pair):
    model = create_estimator().fit(TEXTS, make_labels(*pair))
    found = model.predict(TEXTS[:2]).tolist()
    assert [(label, type(label)) for label in found] == [(label, type(label)) for label in pair]
    assert model.classes_[model.predict_proba(TEXTS[:2]).argmax(axis=1)].tolist() == found
    if isinstance(pair[1], int | float):
        assert model.classes_.tolist() == sorted(pair)


def test_unscored_texts_get_the_prior(fitted):
    texts, prior = [None, "", "🙂", "x" * 2000], fitted.classifier_.model.prior
    np.testing.assert_array_equal(fitted.predict_proba(texts), [prior] * 4)
    assert fitted.predict(texts).tolist() == [fitted.classes_[prior.argmax()]] * 4
    assert (fitted.predict([]).shape, fitted.predict_proba([]).shape) == ((0,), (0, 2))


def test_weights_count_and_a_weightless_class_keeps_its_column():
    model = create_estimator().fit(
        [*TEXTS, "li"], [*make_labels(3, 2), 1], sample_weight=[*make_labels(1, 9), 0]
    )
    assert model.classes_.tolist() == [1, 2, 3]
    np.testing.assert_allclose(model.predict_proba([None]), [[0, 0.9, 0.1]], atol=0.03)
    assert model.predict([None, "zamoto"]).tolist() == [2, 2]


def test_pipeline_cross_validation_and_grid_search():
    frame = pd.DataFrame({"year": 2000, "surname": TEXTS}, index=[0] * len(TEXTS))
    pick = ColumnTransformer([("surname", "passthrough", ["surname"])])
    pipeline = make_pipeline(pick, create_estimator())
    assert cross_val_score(pipeline, frame, make_labels(), cv=2, scoring="roc_auc").min() > 0.95
    grid = {"elmanclassifier__quantise": [True, False]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert (
        search.fit(frame, pd.Categorical(make_labels())).best_estimator_.score(frame, make_labels())
        == 1
    )


def test_clone_forgets_the_fit_and_keeps_the_parameters(fitted):
    copy = clone(fitted)
    assert is_classifier(copy)
    assert copy.get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(TEXTS)


def test_fine_tuning_survives_clone(fitted):
    tuned = clone(ElmanClassifier(base=fitted.classifier_, epochs=1, random_state=None, threads=1))
    with pytest.warns(DataConversionWarning):
        tuned.fit(TEXTS[:4], np.array(make_labels()[:4])[:, None])
    assert tuned.score(TEXTS, make_labels()) == 1


def test_a_pickle_predicts_without_torch(fitted):
    script = """
import pickle, sys
print(*pickle.load(sys.stdin.buffer).predict(["zowski", "zamoto"]), "torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(fitted))
    assert output.split() == [b"Polish", b"Japanese", b"False"]


@pytest.mark.parametrize(
    ("texts", "y", "message"),
    [
        ("Li", ["a"], "in a list"),
        (np.array([["a", "b"]] * 2), ["a", "b"], "one column of text, and has 2"),
        (TEXTS, None, "y is None"),
        (TEXTS, make_labels("a", None), "missing labels"),
        (TEXTS, make_labels(1.0, np.nan), "missing labels"),
        (TEXTS, make_labels(0.5, 1.5), "Unknown label type"),
        (TEXTS, make_labels("a", "a"), "at least two labels"),
        (TEXTS, make_labels()[1:], "80 texts but 79 labels"),
        (TEXTS, [[0, 1]] * len(TEXTS), "1d array"),
        ([], [], "at least two labels"),
    ],
)
def test_bad_input_names_its_cause(texts, y, message):
    with pytest.raises(ValueError, match=message):
        create_estimator().fit(texts, y)


# These pass several numeric columns, index the one column as a matrix, or need numeric features.
INAPPLICABLE_CHECKS = {
    "check_classifiers_one_label_sample_weights",
    "check_classifiers_train",
    "check_dict_unchanged",
    "check_dont_overwrite_parameters",
    "check_estimator_sparse_array",
    "check_f_contiguous_array_estimator",
    "check_fit1d",
    "check_fit2d_1feature",
    "check_fit2d_1sample",
    "check_fit2d_predict1d",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weights_not_overwritten",
    "check_sample_weights_shape",
}
CHECKS = [
    pytest.param(estimator, check, id=check.func.__name__)
    for estimator, check in estimator_checks_generator(create_estimator(epochs=1))
    if check.func.__name__ not in INAPPLICABLE_CHECKS
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_applicable_estimator_checks(estimator, check):
    check(estimator)
