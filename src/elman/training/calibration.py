"""Fit temperatures, class biases, and the noise rate or transition matrix, on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from elman.model.calibration import Calibration, TransitionMatrix
from elman.runtime.array_types import Array, Float32Array
from elman.training.rows import Rows

_BIAS_PRIOR_STD = 0.25
_LOG_SCALE_PRIOR_STD = 0.3
PRIOR_TOTAL_SCALE = 0.7  # the prior mode of the sum of several branches' scales
_MAX_ITERATIONS = 25


class LogitBlend(NamedTuple):
    scales: list[float]
    bias: Float32Array
    noise_rate: float
    loss: float


def fit_logit_blend(logits: Tensor, rows: Rows, prior: Array, *, with_bias: bool) -> LogitBlend:
    """Fit p = (1 - noise_rate) softmax(scales . logits + bias) + noise_rate * prior, by MAP.

    `logits` is (branches, rows, classes).
    """
    branch_count, _, class_count = logits.shape
    labels, (row_weights, sample_size) = torch.from_numpy(rows.labels), normalize_weights(rows)
    noise_probabilities = torch.from_numpy(prior)[labels]
    # Preconditioning: the loss has about the same curvature along every parameter.
    bias_unit = (torch.from_numpy(prior) + 1 / (sample_size * _BIAS_PRIOR_STD**2)).rsqrt()
    prior_scale = PRIOR_TOTAL_SCALE / branch_count if branch_count > 1 else 1

    def compute_blend(
        log_scales: Tensor, noise_logit: Tensor, bias: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        scales = log_scales.clamp(-4, 4).exp() * prior_scale
        noise_rate = 0.5 * torch.sigmoid(4 * noise_logit - 3)
        blended = torch.tensordot(scales, logits, 1)
        bias = bias * bias_unit if with_bias else torch.zeros(class_count)
        blended = blended + bias if with_bias else blended
        clean = (-torch.nn.functional.cross_entropy(blended, labels, reduction="none")).exp()
        likelihoods = (1 - noise_rate) * clean + noise_rate * noise_probabilities
        return scales, bias, noise_rate, -torch.log(likelihoods + 1e-30) @ row_weights

    def compute_objective(log_scales: Tensor, noise_logit: Tensor, free_bias: Tensor) -> Tensor:
        _, bias, _, loss = compute_blend(log_scales, noise_logit, free_bias)
        deviations = [log_scales / _LOG_SCALE_PRIOR_STD, 4 * noise_logit, bias / _BIAS_PRIOR_STD]
        return loss + torch.cat(deviations).square().sum() / (2 * sample_size)

    sizes = [branch_count, 1, class_count if with_bias else 0]
    scales, bias, noise_rate, loss = compute_blend(*minimize_objective(compute_objective, sizes))
    return LogitBlend(scales.tolist(), bias.numpy(), float(noise_rate), float(loss))


def can_fit_transition(row_count: int, class_count: int) -> bool:
    """A transition matrix needs many rows, and costs `class_count ** 2` operations per text."""
    return row_count >= 3000 and class_count <= 256


def calibrate(
    probabilities: Array, rows: Rows, prior: Array, *, with_transition: bool
) -> Calibration:
    """Fit a calibration to `probabilities`, which are those of `rows` without one."""
    logits = torch.from_numpy(np.log(np.maximum(probabilities, 1e-36)))
    blend = fit_logit_blend(logits[None], rows, prior, with_bias=not with_transition)
    if with_transition:
        return _fit_transition_matrix(logits, rows, torch.from_numpy(prior), blend)
    return Calibration(1 / blend.scales[0], blend.bias, blend.noise_rate)


def apply_calibration(probabilities: Array, calibration: Calibration, prior: Array) -> Array:
    """Return what a model gives under `calibration`, from its `probabilities` without one."""
    logits = np.log(np.maximum(probabilities, 1e-36)) / calibration.temperature + calibration.bias
    result = torch.from_numpy(logits).softmax(dim=1)
    if calibration.transition:
        result = result @ torch.from_numpy(calibration.transition.probabilities)
    noise_rate = calibration.noise_rate
    return np.asarray((1 - noise_rate) * result.numpy() + noise_rate * prior)


def _fit_transition_matrix(
    logits: Tensor, rows: Rows, prior: Tensor, start: LogitBlend
) -> Calibration:
    """Replace the noise rate of `start` by a noise rate and a noise distribution per class.

    Each parameter has a standard normal prior, whose mode is `start`.
    """
    labels, (row_weights, sample_size) = torch.from_numpy(rows.labels), normalize_weights(rows)
    class_count, noise_logit = len(prior), torch.tensor(max(start.noise_rate, 0.01)).logit()
    sizes = [1, 1, class_count, class_count, class_count, class_count**2]
    units = [1, 3, 12, 10, 10, 30]  # preconditioning, as in `fit_logit_blend`

    def compute_parameters(*free: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        scaled = [unit * part for unit, part in zip(units, free, strict=True)]
        log_scale, noise_offset, bias, class_offsets, label_logits, pair_logits = scaled
        noise_rates = torch.sigmoid(noise_logit + noise_offset + class_offsets)
        noise_logits = prior.log() + label_logits + pair_logits.view(class_count, class_count)
        transition = noise_rates[:, None] * noise_logits.softmax(dim=1) + (1 - noise_rates).diag()
        scale = start.scales[0] * log_scale.clamp(-1, 1).exp()
        return scale, _BIAS_PRIOR_STD * bias, transition, torch.cat(scaled).square().sum()

    def compute_objective(*free: Tensor) -> Tensor:
        scale, bias, transition, penalty = compute_parameters(*free)
        clean = torch.addcmul(bias, logits, scale).softmax(dim=1)
        likelihoods = (clean * transition.T.contiguous().index_select(0, labels)).sum(dim=1)
        return -torch.log(likelihoods + 1e-30) @ row_weights + penalty / (2 * sample_size)

    scale, bias, transition, _ = compute_parameters(*minimize_objective(compute_objective, sizes))
    return Calibration(1 / float(scale), bias.numpy(), 0.0, TransitionMatrix(transition.numpy()))


def normalize_weights(rows: Rows) -> tuple[Tensor, float]:
    """Return the weights of `rows` scaled to sum to 1, and the effective sample size."""
    weights = torch.from_numpy(rows.weights / max(rows.weights.sum(), 1e-300)).float()
    return weights, 1 / max(float(weights.square().sum()), 1e-9) if len(rows) else 1.0


def minimize_objective(objective: Callable[..., Tensor], sizes: list[int]) -> list[Tensor]:
    """Minimize `objective`, a function of one vector per entry of `sizes`, by L-BFGS from zero.

    SciPy's optimizer is used because `torch.optim` takes over a second to import its compiler.
    """

    @torch.enable_grad()
    def compute_gradient(point: Array) -> tuple[float, Array]:
        parameters = torch.from_numpy(point).float().requires_grad_()
        value = objective(*parameters.split(sizes))
        return value.item(), torch.autograd.grad(value, parameters)[0].double().numpy()

    options = {"maxiter": _MAX_ITERATIONS, "maxfun": 2 * _MAX_ITERATIONS, "ftol": 1e-5}
    result = minimize(
        compute_gradient, np.zeros(sum(sizes)), jac=True, method="L-BFGS-B", options=options
    )
    return list(torch.from_numpy(result.x).float().split(sizes))
