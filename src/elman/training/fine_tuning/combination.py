"""Map and refit the parameters that combine a surname's evidence with the given names'."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from elman.model.model import EXPONENT_COUNT, FullNameModel, Model
from elman.names.details import ScoredParts
from elman.names.predictor import NamePredictor
from elman.runtime.array_types import Array
from elman.training.calibration import normalize_weights
from elman.training.dataset import Dataset
from elman.training.fine_tuning.base import BaseModel
from elman.training.rows import Rows

# Prior standard deviations around the base's values: of log exponents, log structure scale, and
# the logit of the noise rate.
_PRIOR_STDS = np.array([0.25] * EXPONENT_COUNT + [0.4, 0.8])
_MAX_FITTED_ROWS = 10_000


def map_combination(base: BaseModel) -> FullNameModel:
    """Return the base's parameters for the new classes; `given` is still the base's."""
    parameters, weights = base.model.full_names, base.class_weights
    assert parameters is not None
    return replace(
        parameters,
        structure=np.log(np.exp(parameters.structure) @ weights),
        mobility=np.clip(parameters.mobility @ weights, 0, 1),
        held_out=None,
    )


def fit_combination(model: Model, dataset: Dataset, rows: Rows) -> Model:
    """Refit the exponents, structure scale and noise rate of `model` on held-out `rows`, by MAP."""
    start, rows = model.full_names, rows.take(slice(_MAX_FITTED_ROWS))
    assert start is not None
    if not len(rows):
        return model
    parts = NamePredictor(model).score_parts(dataset.raw.take(rows.texts), "auto")
    row_weights, sample_size = normalize_weights(rows)

    def build_model(deviations: Array) -> Model:
        *log_exponents, log_scale, noise_offset = deviations * _PRIOR_STDS
        parameters = replace(
            start,
            exponents=(start.exponents * np.exp(log_exponents)).astype(np.float32),
            structure=(start.structure * np.exp(log_scale)).astype(np.float32),
            noise_rate=float(expit(logit(max(start.noise_rate, 0.005)) + noise_offset)),
        )
        return replace(model, full_names=parameters)

    def compute_objective(deviations: Array) -> float:
        probabilities = _combine_parts(build_model(deviations), parts)[0]
        losses = -np.log(probabilities[np.arange(len(rows)), rows.labels], dtype=np.float64)
        loss = np.nan_to_num(losses) @ row_weights.numpy()
        return float(loss * sample_size + deviations @ deviations / 2)

    # Finite differences, so that the prediction kernel is the only copy of the formula.
    result = minimize(
        compute_objective,
        np.zeros(len(_PRIOR_STDS)),
        method="L-BFGS-B",
        bounds=[(-6, 6)] * len(_PRIOR_STDS),
        options={"eps": 1e-2, "maxiter": 12, "maxfun": 200},
    )
    return build_model(result.x)


def predict_full_names(model: Model, dataset: Dataset, rows: Rows) -> tuple[Array, Array]:
    """Return the probabilities of `rows`, and a mask of those that are more than a surname."""
    parts = NamePredictor(model).score_parts(dataset.raw.take(rows.texts), "auto")
    return _combine_parts(model, parts)


def _combine_parts(model: Model, parts: ScoredParts) -> tuple[Array, Array]:
    probabilities, is_full_name = [], []
    for block, _ in NamePredictor(model).combine_parts(parts):
        assert block.is_full_name is not None
        probabilities.append(block.probabilities[:, : len(model.classes)].copy())
        is_full_name.append(block.is_full_name.copy())
    return np.concatenate(probabilities), np.concatenate(is_full_name)
