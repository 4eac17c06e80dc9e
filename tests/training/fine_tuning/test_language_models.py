from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from elman.training.fine_tuning.base import map_base_classes
from elman.training.fine_tuning.language_models import blend_base_language_models
from elman.training.language_models.table import create_logit_function
from tests.training.builders import build_dataset, count_models


def test_kept_and_renamed_labels_inherit_their_models(train, words):
    model = train(*words(nen=80, ski=80, son=80), epochs=1).model
    texts, labels = words(ski=30, son=30)
    labels = ["SKI" if label == "ski" else "Swedish" for label in labels]
    dataset = build_dataset(texts, labels, vocabulary=model.vocabulary)
    base, own = map_base_classes(model, dataset, 1), count_models(dataset).models

    def compute_logits(models):
        return create_logit_function(models, dataset)(dataset.train.texts)

    original = compute_logits(model.network.language_models)[:, [1, 2]]
    inherited = compute_logits(blend_base_language_models(None, base, 0.5))
    blended = compute_logits(blend_base_language_models(own, base, 0.5))
    assert np.corrcoef(inherited.ravel(), original.ravel())[0, 1] > 0.999
    assert_allclose(blended, inherited + compute_logits(own), atol=0.5)


def test_grouped_label_inherits_the_models_of_all_its_members(train, words):
    model = train(*words(nen=80, ski=80, vitch=80), epochs=1).model
    texts, labels = words(nen=30, ski=30, vitch=30)
    groups = [label == "nen" for label in labels]
    dataset = build_dataset(texts, groups, vocabulary=model.vocabulary)
    models = blend_base_language_models(None, map_base_classes(model, dataset, 1), 1)
    logits = create_logit_function(models, dataset)(dataset.train.texts)
    assert (logits.argmax(axis=1) == dataset.train.labels).mean() > 0.95


def test_nothing_is_inherited_where_the_table_would_grow_fourfold(train, words):
    model = train(*words(nen=80, ski=80), epochs=1).model
    dataset = build_dataset(words(ski=100)[0], list(range(20)) * 5, vocabulary=model.vocabulary)
    base = map_base_classes(model, dataset, 1)
    assert blend_base_language_models(None, base, 0.5) is None
    bare = replace(model, network=replace(model.network, language_models=None))
    assert blend_base_language_models(None, base._replace(model=bare), 0.5) is None
