from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from elman.training.context import TrainingContext
from elman.training.default.logit_correction import LogitCorrectionMlp
from elman.training.language_models.table import create_logit_function
from tests.training.builders import build_dataset, count_models


def measure_accuracy(dataset, logits):
    return np.mean(logits[dataset.train.texts].argmax(axis=1) == dataset.train.labels)


def compute_out_of_fold_logits(dataset, context=None):
    return count_models(dataset, context, arbiter_units=32).out_of_fold_logits


@pytest.mark.parametrize(("class_count", "hidden_size"), [(2, 32), (32, 64), (37, 96)])
def test_engine_matches_torch(sample, class_count, hidden_size):
    dataset = build_dataset(sample[0], np.arange(len(sample[0])) % class_count)
    models, texts = count_models(dataset).models, dataset.train.texts
    torch.manual_seed(0)
    module = LogitCorrectionMlp(class_count, hidden_size).requires_grad_(False)
    module.output.weight.normal_()
    plain = torch.from_numpy(create_logit_function(models, dataset)(texts))
    expected = module(plain, torch.from_numpy(dataset.get_lengths(dataset.train)).float())
    corrected = replace(models, logit_correction=module.export(models.scale))
    assert (expected - plain).abs().mean() > 1
    assert_allclose(create_logit_function(corrected, dataset)(texts), expected, atol=1e-3)


def test_out_of_fold_logits_predict_real_labels_but_not_shuffled_ones(words):
    texts, labels = words(nen=200, ski=200)
    real = build_dataset(texts, labels)
    shuffled = build_dataset(texts, np.random.default_rng(0).permutation(labels))
    in_sample = create_logit_function(count_models(shuffled).models, shuffled)(np.arange(400))
    assert measure_accuracy(real, compute_out_of_fold_logits(real)) > 0.95
    assert measure_accuracy(shuffled, compute_out_of_fold_logits(shuffled)) < 0.6
    assert measure_accuracy(shuffled, in_sample) > 0.75


def test_alternating_labels_are_in_every_fold(words):
    columns = words(nen=40, ski=40, son=40, ov=40)
    dataset = build_dataset(*(np.reshape(column, (4, -1)).T.ravel() for column in columns))
    assert measure_accuracy(dataset, compute_out_of_fold_logits(dataset)) > 0.9


def test_interrupt_skips_the_folds(words):
    context = TrainingContext()
    context.stop.set()
    assert not compute_out_of_fold_logits(build_dataset(*words(nen=20, ski=20)), context).any()


def test_mlp_is_trained_and_not_inherited(train, words):
    texts, labels = words(nen=80, ski=80, son=80)
    model = train(texts, labels, epochs=3, settings={"arbiter_units": 32})
    assert model.model.network.language_models.logit_correction.output.values.any()
    assert model.evaluate(texts, labels).accuracy > 0.95
    tuned = train(texts[:160], labels[:160], base=model, epochs=1)
    assert tuned.model.network.language_models.logit_correction is None
    assert tuned.evaluate(texts[:160], labels[:160]).accuracy > 0.95
