"""The default recipe's loss, schedule and export."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from elman.model.calibration import Calibration
from elman.model.network import Network
from elman.runtime.array_types import Array
from elman.training.calibration import PRIOR_TOTAL_SCALE, fit_logit_blend
from elman.training.context import TrainingContext
from elman.training.dataset import Dataset
from elman.training.default.branches import to_numpy
from elman.training.default.network import DefaultNetwork
from elman.training.default.optimizer import ShardedOptimizer
from elman.training.default.quantization import quantize_network
from elman.training.fine_tuning.base import BaseModel
from elman.training.fine_tuning.contradictions import Corrections
from elman.training.fine_tuning.language_models import blend_base_language_models
from elman.training.language_models.fitting import fit_language_models
from elman.training.language_models.table import create_logit_function
from elman.training.loop import Validation
from elman.training.rows import Rows
from elman.training.settings import Settings
from elman.training.shared_ngrams import SharedNgrams

_WARM_UP_FRACTION = 0.03
_QUANTIZATION_SAMPLE_SIZE = 4096  # rows whose states set the quantization scales
_CORRECTION_MARGIN = 1.5  # logits by which a corrected row's label must lead
_CORRECTION_RATE = 0.3  # of the peak learning rates
_MAX_CORRECTION_STEPS = 300

_BASE_SCALE = PRIOR_TOTAL_SCALE / 3  # so that an unchanged branch gets the base's weight


class DefaultRecipe:
    """A linear warm-up, then a linear decay of all learning rates to zero."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Rows,
        settings: Settings,
        shared: SharedNgrams,
        context: TrainingContext,
        *,
        quantize: bool,
        base: BaseModel | None = None,
    ) -> None:
        """`rows` come from `reweight_rows`."""
        self.dataset, self.rows, self._context = dataset, rows, context
        self._quantize, self._base = quantize, base
        self.epochs, self.batch_size = settings.epochs, settings.batch_size
        self.epoch_size = settings.max_epoch_rows
        # Later epochs have lower rates, so one is kept unless it is clearly worse.
        self.tolerance = 1 / max(len(dataset.validation), 1) ** 0.5
        self._random = np.random.default_rng([context.seed, 1])
        if base:
            settings = replace(settings, correction_hidden_size=0)
        models, self._out_of_fold_logits = fit_language_models(
            dataset, rows, settings, shared, context
        )
        if base and settings.language_model_order:
            models = blend_base_language_models(models, base, 1 - settings.language_model_weight)
        self._models = models
        self._score_language_models = create_logit_function(models, dataset) if models else None
        if self._out_of_fold_logits is None:
            settings = replace(settings, correction_hidden_size=0)
        self.settings = settings
        self.module = DefaultNetwork(len(dataset.vocabulary), len(dataset.classes), settings)
        if base:
            self.module.load_base_weights(base.model, base.class_weights, base.bias, _BASE_SCALE)
        self.module.to(context.device)
        self._optimizer = ShardedOptimizer(self.module, dataset.encoded, shared, context)

    def train_step(self, rows: Rows, fraction: float) -> float:
        multiplier = min(fraction / _WARM_UP_FRACTION, (1 - fraction) / (1 - _WARM_UP_FRACTION))
        loss = self._optimizer.take_step(rows, self._compute_losses, multiplier)
        return loss / (1 + 2 * self.settings.branch_loss_weight)

    def compute_logits(self, texts: Array) -> Tensor:
        logits: Tensor = self.module(self.dataset.encoded, texts).nan_to_num(0, 0, 0)
        if not self._score_language_models:
            return logits
        model_logits = self._correct_logits(self._score_language_models(texts), texts)
        return torch.cat([logits, model_logits[None]])

    def validate_logits(self, logits: Tensor, rows: Rows) -> Validation:
        """Use the loss at the best blend, since calibration removes overconfidence later."""
        blend = fit_logit_blend(logits, rows, self.dataset.prior, with_bias=False)
        blended = torch.tensordot(torch.tensor(blend.scales), logits, 1)
        return Validation(blend.loss, blended, blend.scales)

    @torch.no_grad()
    def export_network(self, scales: list[float] | None) -> Network:
        """`scales` are the weights of the branches; None if there was no validation."""
        scales = scales or self._get_prior_scales()
        network = self.module.export((scales[0], scales[1]))
        if models := self._models:
            mlp = self.module.logit_correction
            correction = mlp.export(models.scale) if mlp else None
            models = replace(models, scale=models.scale * scales[2], logit_correction=correction)
            network = replace(network, language_models=models)
        if not self._quantize:
            return network
        dataset = self.dataset
        sample = self.rows.take(
            self._random.permutation(len(self.rows))[:_QUANTIZATION_SAMPLE_SIZE]
        )
        batches = list(dataset.iterate_batches(sample.take(dataset.sort_longest_first(sample))))
        pooled = [
            to_numpy(torch.cat([branch(dataset.encoded, texts) for texts in batches]))
            for branch in self.module.branches[:2]
        ]
        return quantize_network(network, pooled, self._base.model.network if self._base else None)

    def _compute_losses(self, rows: Rows, logits: Tensor) -> Tensor:
        """Return the noise-robust loss of the branches' mean, plus a fraction of each one's own."""
        total, branch_count, settings = logits.sum(dim=0), 2, self.settings
        if self._out_of_fold_logits is not None:
            model_logits = self._correct_logits(self._out_of_fold_logits[rows.texts], rows.texts)
            total, branch_count = total + model_logits, 3
        stacked = torch.cat([logits.flatten(0, 1), total / branch_count])
        labels = self._to_tensor(np.tile(rows.labels, 3))
        clean = cross_entropy(stacked, labels, reduction="none").neg().exp().view(3, -1)
        noise = self._to_tensor(settings.label_noise * self.dataset.prior[rows.labels])
        weight = settings.branch_loss_weight
        log_likelihoods = noise.add(clean, alpha=1 - settings.label_noise).log()
        return log_likelihoods.new_tensor([-weight, -weight, -1]) @ log_likelihoods

    @torch.no_grad()
    def apply_corrections(
        self, corrections: Corrections, scales: list[float] | None, calibration: Calibration
    ) -> None:
        """Train until each of `corrections` leads by a margin, under `scales` and `calibration`.

        The epochs leave such rows wrong: their loss treats an improbable label as noise, and
        leaves out the inherited language models. Random training rows limit the side effects.
        """
        dataset = self.dataset
        factors = self._to_tensor(np.array(scales or self._get_prior_scales(), np.float32))
        factors /= calibration.temperature

        def compute_losses(rows: Rows, logits: Tensor) -> Tensor:
            blended = torch.tensordot(factors[:2], logits, 1)
            if self._score_language_models:
                blended = blended + factors[2] * self._to_tensor(
                    self._score_language_models(rows.texts)
                )
            # Replayed rows of other texts get no offset.
            indices = np.searchsorted(targets.texts, rows.texts).clip(max=len(targets) - 1)
            is_corrected = targets.texts[indices, None] == rows.texts[:, None]
            blended = blended + self._to_tensor(offsets[indices] * is_corrected)
            return cross_entropy(blended, self._to_tensor(rows.labels), reduction="none")

        targets, offsets = corrections.rows, corrections.offsets + calibration.bias
        order = dataset.sort_longest_first(targets)
        ordered = replace(targets, weights=np.ones(len(targets))).take(order)
        for _ in range(_MAX_CORRECTION_STEPS):
            logits = to_numpy(torch.tensordot(factors, self.compute_logits(ordered.texts), 1))
            logits += offsets[order]
            logits[np.arange(len(ordered)), ordered.labels] -= _CORRECTION_MARGIN
            pending = ordered.take(logits.argmax(axis=1) != ordered.labels)
            if not len(pending) or self._context.stop.is_set():
                return
            replayed = self.rows.take(self._random.integers(len(self.rows), size=self.batch_size))
            weight = max(self.batch_size / (4 * len(pending)), 1)
            rows = replace(pending, weights=pending.weights * weight).concatenate(replayed)
            rows = rows.take(dataset.sort_longest_first(rows))
            self._optimizer.take_step(rows, compute_losses, _CORRECTION_RATE)

    def _get_prior_scales(self) -> list[float]:
        branch_count = 3 if self._models else 2
        return [PRIOR_TOTAL_SCALE / branch_count] * branch_count

    def _correct_logits(self, model_logits: Array, texts: Array) -> Tensor:
        logits = self._to_tensor(model_logits).float()
        if not self.module.logit_correction:
            return logits
        lengths = self._to_tensor(self.dataset.encoded.lengths(texts).astype(np.float32))
        corrected: Tensor = self.module.logit_correction(logits, lengths)
        return corrected

    def _to_tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._context.device)
