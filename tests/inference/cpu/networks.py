"""Torch networks with random weights, the models made from them, and edge-case texts."""

from dataclasses import replace

import numpy as np
import torch

from elman import Classifier
from elman.model.calibration import Calibration
from elman.model.model import Model
from elman.model.network import Dense, LanguageModels, LogitCorrection, Matrix
from elman.nn import SurnameClassifier
from elman.preprocessing.utf8 import to_utf8
from elman.preprocessing.vocabulary import Vocabulary
from elman.training.book.recipe import convert_book_network
from elman.training.default.network import DefaultNetwork
from elman.training.default.quantization import quantize_network
from elman.training.settings import apply_overrides, choose_settings
from tests.inference.cpu.reference import hash_ids, list_ngrams

# More than 64 characters, so that some share their bits in the engine's sort keys.
LETTERS = "".join(map(chr, [*range(0x61, 0x7B), *range(0x4E00, 0x4E40)]))
BLEND = (0.7, 0.4)


def make_hard_texts(count=300):
    """Longest first: the longest allowed, shared starts and ends, repeats, unknown characters."""
    random = np.random.default_rng(0)

    def make_word(length, letters=LETTERS):
        return "".join(random.choice(list(letters), length))

    stem = make_word(1000)
    texts = [stem, stem[:999] + "a", "b" + stem[1:], stem[:770], "a", "b", "abc?", "?abc"]
    texts += [stem[:size] for size in range(1, 30)] + [stem[-size:] for size in range(1, 30)]
    texts += [make_word(random.integers(1, 10), "ab" + LETTERS[64]) for _ in range(count // 2)]
    texts += [make_word(random.integers(1, 16)) for _ in range(count // 2)]
    return sorted(texts, key=len, reverse=True)


def make_classifier(network):
    classes = len(network.output.bias)
    model = Model(
        network,
        Vocabulary(LETTERS, fold=network.recipe == "default"),
        tuple(f"class {number}" for number in range(classes)),
        "label",
        Calibration.create_identity(classes),
        np.full(classes, 1 / classes, np.float32),
    )
    return Classifier(model, threads=1)


def encode_texts(texts):
    return Vocabulary(LETTERS, fold=True).encode(to_utf8(texts))


def make_book_pair(units, classes):
    """The book's module and the classifier made from it."""
    torch.manual_seed(units)
    module = SurnameClassifier(11, 4 + len(LETTERS), classes, units).eval().requires_grad_(False)
    module.fc2.weight *= 8  # confident answers show small errors
    return module, make_classifier(convert_book_network(module.state_dict()))


def make_default_module(units=32, classes=5, *, use_kernels=True, **changes):
    torch.manual_seed(units)
    sizes = {"step_buckets": 101, "gram_width": 32, "gram_buckets": 257, "orders": 3}
    settings = choose_settings(rows=1000, characters=8000, classes=classes)
    settings = apply_overrides(settings, {"units": units} | sizes | changes)
    module = DefaultNetwork(4 + len(LETTERS), classes, settings)
    for branch in module.branches:
        branch.table.weight.normal_(std=0.5)
        branch.table.use_kernels = use_kernels
    return module.eval()


@torch.no_grad()
def make_quantized_classifier(units, classes, **changes):
    """Its ranges come from short texts, so long ones reach the largest state."""
    module, sample = (
        make_default_module(units, classes, **changes),
        encode_texts(make_hard_texts()[-40:]),
    )
    pooled = [
        branch(sample, np.arange(40)).numpy()
        for branch in (module.forward_branch, module.backward_branch)
    ]
    network = quantize_network(module.export(BLEND), pooled)
    return make_classifier(replace(network, language_models=make_language_models(classes)))


def make_language_models(classes, max_order=4):
    """Half the n-grams of the hard texts, with any number of classes, and the extreme keys."""
    random, texts = np.random.default_rng(classes), encode_texts(make_hard_texts()[4:])
    rows = np.split(texts.tokens[: texts.starts[-1]], texts.starts[1:-1])
    keys = sorted(
        {hash_ids(gram) >> 32 for row in rows for gram in list_ngrams(row.tolist(), max_order)}
    )
    keys = np.array([0, *keys[::2], 2**32 - 1], np.uint32)
    present = random.random((len(keys), classes)) < random.random((len(keys), 1)) ** 3
    present[np.arange(len(keys)), random.integers(classes, size=len(keys))] = True
    narrow = np.min_scalar_type(classes)
    sizes, labels = present.sum(axis=1, dtype=narrow), present.nonzero()[1].astype(narrow)
    values = random.integers(-128, 128, len(labels), np.int8)
    unseen = random.normal(size=classes).astype(np.float32)
    hidden, output = (
        Matrix(np.float32(random.normal(size=shape)), np.float32(random.random(shape[1]) * size))
        for shape, size in (((2 * classes, 40), 1), ((40, classes), 10))
    )
    mlp = LogitCorrection(0.01, Dense(hidden, np.float32(random.normal(size=40))), output)
    return LanguageModels(keys, sizes, labels, values, unseen, 0.002, max_order, mlp)
