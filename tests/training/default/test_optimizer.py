import numpy as np
import torch
from torch.nn.functional import cross_entropy

from elman.training.context import TrainingContext
from elman.training.default.network import DefaultNetwork
from elman.training.default.optimizer import ShardedOptimizer
from elman.training.settings import apply_overrides, choose_settings
from elman.training.shared_ngrams import find_shared_ngrams
from tests.training.builders import build_dataset

NO_DROPOUT = dict.fromkeys(
    ["character_dropout", "step_dropout", "pooled_dropout", "gram_dropout"], 0
)


def compute_losses(rows, logits):
    return cross_entropy(logits.mean(dim=0), torch.from_numpy(rows.labels), reduction="none")


def take_step(sample, *, use_kernels=True, **overrides):
    """Return the loss of one step, the module after it, and the change of each tensor."""
    dataset = build_dataset(*sample)
    sizes = {"units": 32, "orders": 3, "step_buckets": 101, "gram_buckets": 257}
    settings = choose_settings(rows=100, characters=800, classes=len(dataset.classes))
    torch.manual_seed(0)
    module = DefaultNetwork(
        len(dataset.vocabulary), len(dataset.classes), apply_overrides(settings, sizes | overrides)
    )
    for branch in module.branches:
        branch.table.weight.normal_(std=0.5)
        branch.table.use_kernels = use_kernels
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    shared = find_shared_ngrams(dataset.encoded, dataset.train.texts, max_order=5)
    optimizer = ShardedOptimizer(module, dataset.encoded, shared, TrainingContext())
    rows = dataset.train.take(dataset.sort_longest_first(dataset.train))
    loss = optimizer.take_step(rows, compute_losses, 1.0)
    changes = {name: tensor - before[name] for name, tensor in module.state_dict().items()}
    return loss, {name: change for name, change in changes.items() if change.any()}


def test_portable_path_takes_the_same_step_as_the_kernels(sample, monkeypatch):
    """The portable path is the one that CUDA runs."""
    expected = take_step(sample, dense_rate=0)
    monkeypatch.setattr("elman.nn.rnn.can_fuse", lambda *_: False)
    assert len(expected[1]) == 5  # three tables and two recurrent matrices
    actual = take_step(sample, use_kernels=False, dense_rate=0)
    torch.testing.assert_close(actual, expected, atol=2e-5, rtol=1e-3)


def test_shards_add_up_to_the_whole_batch(sample):
    # With a large initial accumulator, Adagrad is linear in the gradient.
    overrides = NO_DROPOUT | {"step_damping": 1e4, "gram_damping": 1e4, "gram_rate": 10}
    whole, sharded = (take_step(sample, batch=size, **overrides) for size in (8, 1024))
    np.testing.assert_allclose(sharded[0], whole[0], rtol=1e-5)
    torch.testing.assert_close(sharded[1], whole[1], atol=1e-4, rtol=1e-2)
