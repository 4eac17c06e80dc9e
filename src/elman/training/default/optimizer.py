"""One data-parallel step of the default network: Adagrad, Muon and AdamW on their own parts."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from elman.preprocessing.normalization import TokenizedTexts
from elman.training.context import MapFunction, TrainingContext
from elman.training.default.branches import TrainingPass
from elman.training.default.embedding_table import Bags
from elman.training.default.network import DefaultNetwork
from elman.training.rows import Rows
from elman.training.shared_ngrams import SharedNgrams

_SHARD_ROWS = 256  # in smaller shards, the interpreter's time per operation dominates


Result = TypeVar("Result")
# Maps rows and their (2, rows, classes) logits to a loss per row.
LossFunction = Callable[[Rows, Tensor], Tensor]


class _ShardGradients(NamedTuple):
    loss: float
    bags: list[Bags]  # per branch
    gradients: tuple[Tensor, ...]  # of each branch's bags, the recurrent matrices, the dense layers


class ShardedOptimizer:
    """Splits a batch into shards by its size alone, so threads do not change the result."""

    def __init__(
        self,
        module: DefaultNetwork,
        texts: TokenizedTexts,
        shared: SharedNgrams,
        context: TrainingContext,
    ) -> None:
        self._module, self._texts, self._shared = module, texts, shared
        is_cpu = context.device.type == "cpu"
        shard_count = max(module.settings.batch_size // _SHARD_ROWS, 1) if is_cpu else 1
        self._map: MapFunction = context.map if shard_count > 1 else map
        self._generators = np.random.default_rng([context.seed, 2]).spawn(shard_count)
        layers = module.elman_output, module.ngram_output, module.logit_correction
        self._dense: list[Tensor] = [
            parameter for layer in layers if layer for parameter in layer.parameters()
        ]
        self._recurrent = [branch.rnn.rnn_cell.weight_hh for branch in module.branches[:2]]
        self._moments = [list(map(torch.zeros_like, self._dense)) for _ in range(2)]
        self._step_counts = [parameter.new_zeros(()) for parameter in self._dense]

    def take_step(self, rows: Rows, compute_losses: LossFunction, rate_multiplier: float) -> float:
        """Step on the weighted losses of `rows`, which are longest first; return their mean."""
        shard_count = min(len(self._generators), len(rows))

        def compute_gradients(index: int) -> _ShardGradients:
            shard = rows.take(slice(index, None, shard_count))
            training = TrainingPass(self._generators[index], self._shared, [], [])
            with torch.enable_grad():
                losses = compute_losses(shard, self._module(self._texts, shard.texts, training))
                loss = losses @ torch.from_numpy(shard.weights).to(losses)
            inputs = [*training.probes, *self._recurrent, *self._dense]
            gradients = torch.autograd.grad(loss, inputs, materialize_grads=True)
            return _ShardGradients(loss.item(), training.bags, gradients)

        shards = self._run_tasks(
            [partial(compute_gradients, index) for index in range(shard_count)]
        )
        loss, branch_count = sum(shard.loss for shard in shards), len(self._module.branches)
        columns = zip(*(shard.gradients[branch_count:] for shard in shards), strict=True)
        forward_gradient, backward_gradient, *dense_gradients = map(_add_tensors, columns)
        if not (forward_gradient.norm() + backward_gradient.norm() + loss).isfinite():
            return 0.0  # a very long text overflowed
        settings = self._module.settings

        def update_table(index: int, rate: float) -> None:
            for shard in shards:
                self._module.branches[index].table.apply_gradients(
                    shard.bags[index], shard.gradients[index], rate_multiplier * rate
                )

        def update_direction(index: int, gradient: Tensor) -> None:
            update_table(index, settings.step_rate)
            branch = self._module.branches[:2][index]
            branch.apply_recurrent_gradient(gradient, rate_multiplier * settings.recurrent_rate)

        self._run_tasks(
            [
                partial(update_table, 2, settings.ngram_rate),
                partial(update_direction, 0, forward_gradient),
                partial(update_direction, 1, backward_gradient),
                partial(self._update_dense, dense_gradients, rate_multiplier * settings.dense_rate),
            ]
        )
        return loss / float(rows.weights.sum())

    def _run_tasks(self, tasks: list[Callable[[], Result]]) -> list[Result]:
        return list(self._map(operator.call, tasks))

    @torch.no_grad()
    def _update_dense(self, gradients: list[Tensor], rate: float) -> None:
        # The functional form, since `torch.optim.AdamW` takes over a second to import a compiler.
        adamw(
            self._dense,
            [gradient.contiguous() for gradient in gradients],
            self._moments[0],
            self._moments[1],
            [],
            self._step_counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=self._module.settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )


def _add_tensors(tensors: tuple[Tensor, ...]) -> Tensor:
    return reduce(torch.add, tensors)
