"""Datasets and language models for the tests of training's parts."""

from elman.preprocessing.vocabulary import Vocabulary
from elman.training.context import TrainingContext
from elman.training.dataset import prepare_dataset
from elman.training.language_models.fitting import fit_language_models
from elman.training.settings import apply_overrides, choose_settings
from elman.training.shared_ngrams import find_shared_ngrams


def build_dataset(texts, labels, weights=None, vocabulary=None):
    """Return a dataset in which every row is a training row."""
    vocabulary = vocabulary or Vocabulary("", fold=True)
    return prepare_dataset(texts, labels, weights, None, vocabulary, validation_fraction=0, seed=0)


def count_models(dataset, context=None, **overrides):
    settings = apply_overrides(choose_settings(rows=100, characters=800, classes=2), overrides)
    shared = find_shared_ngrams(dataset.encoded, dataset.train.texts, max_order=8)
    context = context or TrainingContext()
    return fit_language_models(dataset, dataset.train, settings, shared, context)
