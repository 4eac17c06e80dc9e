from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import elman
from elman.model.calibration import Calibration, TransitionMatrix
from elman.training.calibration import apply_calibration, calibrate
from elman.training.rows import Rows


def test_calibration_recovers_a_known_distortion():
    random = np.random.default_rng(0)
    logits, bias = 2 * random.normal(size=(20_000, 4)), np.array([0.5, 0, 0, -0.5])
    labels = (logits + bias + random.gumbel(size=logits.shape)).argmax(axis=1)
    rows, prior = Rows(labels, labels, np.ones(len(labels))), np.full(4, 0.25, np.float32)
    found = calibrate(
        torch.tensor(2 * logits).float().softmax(dim=1).numpy(), rows, prior, with_transition=False
    )
    assert found.temperature == pytest.approx(2, rel=0.05)
    assert_allclose(found.bias - found.bias.mean(), bias, atol=0.08)
    assert found.noise_rate < 0.02


def test_transition_matrix_recovers_label_noise():
    random = np.random.default_rng(0)
    logits = 6 * random.normal(size=(20_000, 4))
    truth = np.array([[80, 18, 1, 1], [1, 97, 1, 1], [2, 2, 90, 6], [10, 1, 1, 88]]) / 100

    def softmax(values):
        return np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)

    chances = (softmax(logits / 1.5) @ truth).cumsum(axis=1)
    labels = (random.random((len(logits), 1)) > chances[:, :-1]).sum(axis=1)
    prior = np.float32(np.bincount(labels) / len(labels))
    rows = Rows(labels, labels, np.ones(len(labels)))
    found = calibrate(np.float32(softmax(logits)), rows, prior, with_transition=True)
    assert_allclose(found.transition.probabilities, truth, atol=0.02)
    assert_allclose(found.temperature, 1.5, atol=0.1)


def test_held_out_probabilities_are_out_of_fold():
    """The labels are noise, so no out-of-fold score beats the prior."""
    random = np.random.default_rng(0)
    texts = ["".join(letters) for letters in random.choice(list("abcdefghij"), (4500, 7))]
    labels = random.integers(60, size=len(texts))
    splits = np.where(np.arange(len(texts)) < 1200, "train", "val")
    model = elman.train(texts, labels, splits=splits, epochs=1, settings={"units": 32}).model
    held = model.held_out
    assert model.calibration.transition is not None
    assert held.log_probabilities[np.arange(3300), held.labels].mean(dtype=float) < -np.log(60)


def test_apply_calibration_matches_the_engine(tiny_model, sample):
    model, random = tiny_model.model, np.random.default_rng(0)
    class_count = len(model.classes)
    transition = TransitionMatrix(np.float32(random.dirichlet(np.ones(class_count), class_count)))
    calibration = Calibration(1.7, np.float32(random.normal(size=class_count)), 0.1, transition)
    raw, expected = (
        elman.Classifier(replace(model, calibration=each)).predict_proba(sample[0][:50])
        for each in (Calibration.create_identity(class_count), calibration)
    )
    assert_allclose(apply_calibration(raw, calibration, model.prior), expected, atol=1e-5)
