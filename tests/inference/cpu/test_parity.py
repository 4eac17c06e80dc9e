"""The engine against torch, and against the formulas of the format's documentation."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from tests.inference.cpu import networks
from tests.inference.cpu.reference import Reference

TEXTS = networks.make_hard_texts()
ROWS = np.arange(len(TEXTS))


@pytest.mark.parametrize(("units", "classes"), [(1, 2), (7, 3), (33, 17), (64, 18), (100, 131)])
def test_book_network_matches_torch(units, classes):
    module, classifier = networks.make_book_pair(units, classes)
    tokens, starts, _ = networks.encode_texts(TEXTS)
    rows = torch.from_numpy(tokens[: starts[-1]]).long().split(np.diff(starts).tolist())
    # Float64 runs on torch's own recurrence, which shares no kernel with the engine.
    module.double()
    expected = [
        module(torch.nn.utils.rnn.pad_sequence(part, batch_first=True), apply_softmax=True)
        for part in (rows[:4], rows[4:])
    ]
    assert_allclose(classifier.predict_proba(TEXTS), torch.cat(expected), atol=1e-4)


@pytest.mark.parametrize("use_kernels", [True, False])
@pytest.mark.parametrize(
    ("units", "classes", "changes"),
    [(32, 2, {"orders": 1, "longest": 2}), (96, 37, {"orders": 4, "gram_width": 96})],
)
def test_float_default_network_matches_torch(units, classes, changes, use_kernels, monkeypatch):
    module = networks.make_default_module(units, classes, use_kernels=use_kernels, **changes)
    if not use_kernels:
        monkeypatch.setattr("elman.nn.rnn.can_fuse", lambda *_: False)
    with torch.no_grad():
        logits = module(networks.encode_texts(TEXTS), ROWS)
    expected = torch.tensordot(torch.tensor(networks.BLEND), logits, 1).softmax(dim=1)
    classifier = networks.make_classifier(module.export(networks.BLEND))
    assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize(("units", "classes"), [(32, 2), (96, 37), (32, 300)])
def test_integer_network_matches_the_documented_formulas(units, classes, tmp_path):
    classifier = networks.make_quantized_classifier(units, classes)
    classifier.save(tmp_path / "model")
    expected = Reference(tmp_path / "model").probabilities(TEXTS)
    assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["tiny_model", "book_model"])
def test_trained_models_match_the_documented_formulas(name, sample, request):
    texts = sample[0][::4]
    expected = Reference(request.getfixturevalue(f"{name}_path")).probabilities(texts)
    assert_allclose(request.getfixturevalue(name).predict_proba(texts), expected, atol=1e-5)


@pytest.mark.parametrize(("bag_order", "model_order"), [(2, 1), (3, 16), (16, 2)])
def test_any_ngram_orders_match_the_documented_formulas(bag_order, model_order, tmp_path):
    network = networks.make_quantized_classifier(32, 37, longest=bag_order).model.network
    models = networks.make_language_models(37, model_order)
    classifier = networks.make_classifier(replace(network, language_models=models))
    classifier.save(tmp_path / "model")
    texts = ["ab" * 150, *TEXTS[4::5]]
    expected = Reference(tmp_path / "model").probabilities(texts)
    assert_allclose(classifier.predict_proba(texts), expected, atol=1e-5)


def test_states_that_explode_still_give_probabilities():
    module = networks.make_default_module()
    module.forward_branch.rnn.rnn_cell.weight_hh.data.fill_(1.0)
    probabilities = networks.make_classifier(module.export(networks.BLEND)).predict_proba(TEXTS)
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
