"""Fit the class proportions of a list by leave-one-out EM.

Name `i` has the weight `w[i]` and, for class `k`, the likelihood ratio `L[i, k]`. The fit is the
fixed point of

    totals[k] = pseudo_counts[k] + sum over i of w[i] * r[i, k]
    r[i, k] ∝ L[i, k] * (own[i, k] - w[i] * r[i, k])
    own[i, k] = totals[k] + (w[i] - 1) * pseudo_counts[k]

Each name's prior thus excludes the name itself, and its pseudo-counts scale with its weight.
The solution is `r[i, k] = own[i, k] * L[i, k] / (z[i] + w[i] * L[i, k])`, where the normalizer
`z[i]` makes the row sum to 1.
"""

from typing import Any, NamedTuple

import numpy as np

from elman.kernels.jit import kernel
from elman.kernels.simd import FLOATS, LANES, intrinsic, load, reduce_sum, splat, store
from elman.runtime.array_types import Array, Float32Array

_PRIOR_NAME_COUNT = 5.0  # the sum of the pseudo-counts
_COUNT_EXPONENT = 0.75  # the rows of one name share its error, so each adds less evidence
_TOLERANCE = 0.003  # on the square root of a total, whose standard error is at least 0.5
_MAX_ITERATIONS = 100
_MAX_NEWTON_ITERATIONS = 30
_BLOCK_SIZE = 512  # names summed in single precision
_TOTALS, _PSEUDO_COUNTS, _POSTERIOR, _SUMS = range(4)  # rows of the workspace


class _Mixture(NamedTuple):
    ratios: Float32Array  # (names, columns)
    weights: Float32Array  # (names,)
    pseudo_counts: Array  # (columns,)
    normalizers: Float32Array  # (names,): `z`, kept as the starting point of the next EM step


def fit_posteriors(ratios: Float32Array, counts: Array, prior: Float32Array) -> Float32Array:
    """Return `r`, which is (names, classes), in the memory of `ratios`.

    `ratios` is (names, columns), and name `i` is on `counts[i]` rows. The columns past `prior`'s
    classes are SIMD padding, and must be 0.
    """
    (name_count, column_count), class_count = ratios.shape, len(prior)
    weights = (np.maximum(counts, 1) ** _COUNT_EXPONENT).astype(np.float32)
    pseudo_counts = np.zeros(column_count)
    pseudo_counts[:class_count] = _PRIOR_NAME_COUNT * prior
    totals = pseudo_counts * (1 + weights @ ratios / _PRIOR_NAME_COUNT)  # the model's own result
    # A short list is cheap to iterate on, and converges slowly if one name has most of the weight.
    tolerance = _TOLERANCE * min(name_count / 2000 + 0.01, 1)
    normalizers = np.full(name_count, totals.sum(), np.float32)
    _run_squarem(_Mixture(ratios, weights, pseudo_counts, normalizers), totals, tolerance)
    values = ratios.reshape(-1)
    _remove_padding(values, column_count, class_count)
    return values[: name_count * class_count].reshape(name_count, class_count)


@kernel
def _remove_padding(values: Float32Array, column_count: int, class_count: int) -> None:
    for row in range(len(values) // column_count):
        for k in range(class_count):
            values[row * class_count + k] = values[row * column_count + k]


@kernel
def _run_squarem(mixture: _Mixture, totals: Array, tolerance: float) -> None:
    """Run EM with squared extrapolation (SQUAREM) on the square roots of `totals`."""
    total_weight = totals.sum()
    first, second, max_step = np.empty_like(totals), np.empty_like(totals), 2.0
    for _ in range(_MAX_ITERATIONS):
        _run_em_step(mixture, totals, first, False)
        _run_em_step(mixture, first, second, False)
        squared_slope = squared_curvature = max_change = 0.0
        for k in range(len(totals)):
            a, b, c = np.sqrt(totals[k]), np.sqrt(first[k]), np.sqrt(second[k])
            squared_slope += (b - a) ** 2
            squared_curvature += (c - 2 * b + a) ** 2
            max_change = max(max_change, abs(c - b))
        if max_change < tolerance:
            break
        step = min(max(np.sqrt(squared_slope / squared_curvature), 1.0), max_step)
        max_step *= 2.0 if step == max_step else 1.0
        for k in range(len(totals)):
            a, b, c = np.sqrt(totals[k]), np.sqrt(first[k]), np.sqrt(second[k])
            # Lower-bound the step, since EM is slow to raise a total that is near 0.
            root = max(a + 2 * step * (b - a) + step**2 * (c - 2 * b + a), c / 2)
            first[k] = max(root**2, mixture.pseudo_counts[k])
        scale = first.sum() / total_weight
        for k in range(len(totals)):
            first[k] /= scale
        _run_em_step(mixture, first, totals, False)
    for k in range(len(totals)):
        totals[k] = second[k]
    _run_em_step(mixture, totals, first, True)


@kernel
def _run_em_step(mixture: _Mixture, totals: Array, out: Array, overwrite_ratios: bool) -> None:
    """Write one EM step from `totals` to `out`, and optionally `r` to `ratios`."""
    ratios, weights, pseudo_counts, normalizers = mixture
    column_count, one = len(totals), np.float32(1)
    workspace = np.zeros((4, column_count), np.float32)
    for k in range(column_count):
        workspace[_TOTALS, k] = totals[k]
        workspace[_PSEUDO_COUNTS, k] = out[k] = pseudo_counts[k]
    for start in range(0, len(ratios), _BLOCK_SIZE):
        for row in range(start, min(start + _BLOCK_SIZE, len(ratios))):
            weight, normalizer, mass = weights[row], normalizers[row], one
            for _ in range(_MAX_NEWTON_ITERATIONS):
                masses, slopes = splat(0.0), splat(0.0)
                for j in range(0, column_count, LANES):
                    ratio = load(ratios, row, j)
                    inverse = _compute_reciprocal(ratio * weight + normalizer)
                    extra_counts = load(workspace, _PSEUDO_COUNTS, j) * (weight - one)
                    posterior = (load(workspace, _TOTALS, j) + extra_counts) * ratio * inverse
                    store(workspace, _POSTERIOR, j, posterior)
                    masses, slopes = masses + posterior, slopes + posterior * inverse
                mass = reduce_sum(masses)
                # Newton's step for 1 / mass = 1, which is nearly linear in the normalizer.
                step = mass * (mass - one) / reduce_sum(slopes)
                has_converged = abs(step) < np.float32(0.02) * normalizer or abs(mass - 1) < 1e-5
                normalizer = max(normalizer + step, normalizer / np.float32(16))
                if has_converged:
                    break
            normalizers[row] = normalizer
            for j in range(0, column_count, LANES):
                lanes = load(workspace, _POSTERIOR, j) * (one / mass)
                store(workspace, _SUMS, j, load(workspace, _SUMS, j) + lanes * weight)
                if overwrite_ratios:
                    store(ratios, row, j, lanes)
        for k in range(column_count):
            out[k] += workspace[_SUMS, k]
            workspace[_SUMS, k] = 0


@intrinsic
def _compute_reciprocal(_: Any, value: Any) -> Any:
    return value(value), lambda _, builder, __, lanes: builder.fdiv(FLOATS(1.0), lanes[0])
