"""An MLP that combines a known name's corpus counts with its out-of-fold probabilities.

One bearer in a country of immigration is weak evidence if the spelling indicates another origin,
and a zero count is stronger evidence where the corpus has many people. The MLP learns such rules
from held-out people. Its weights are shared by the origins, except for a small per-origin bias,
and its features exclude the name, so it cannot memorise names.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from recipes.world.weighting import ORIGINS

_REGIONS = ORIGINS.region.to_numpy(object)
_SAME_REGION = torch.from_numpy(_REGIONS[:, None] == _REGIONS).float().fill_diagonal_(0)
_MASS_SCALE = 3e5  # about the inverse of a typical origin's `unit_mass`
_HIDDEN_SIZE, _STEP_COUNT = 12, 2000  # larger values overfit
_BATCH_SIZE, _LEARNING_RATE = 512, 0.02
_BIAS_RATE_MULTIPLIER = 0.1  # of the per-origin biases' learning rate


@dataclass(frozen=True)
class Evidence:
    """The inputs for a batch of names."""

    person_counts: Tensor  # (names, origins)
    mass: Tensor  # (names, origins)
    probabilities: Tensor  # (names, origins), out of fold
    prior: Tensor  # (origins,)
    origin_sizes: Tensor  # (origins,) total person counts
    cooccurrence: Tensor  # [j, k]: how often names of origin j occur in k; rows sum to 1

    def select_rows(self, rows: np.ndarray | slice) -> "Evidence":
        """Return the evidence for the names at `rows`."""
        return replace(
            self,
            person_counts=self.person_counts[rows],
            mass=self.mass[rows],
            probabilities=self.probabilities[rows],
        )

    def smooth_counts(self, *, min_total: float = 0) -> Tensor:
        """Return the counts, scaled to a total of at least `min_total`, plus pseudo-counts."""
        counts = _MASS_SCALE * self.mass
        counts *= (min_total / (counts.sum(dim=1, keepdim=True) + 1e-30)).clamp(min=1)
        return counts + 0.5 * self.probabilities + 0.02 * self.prior

    def compute_features(self) -> Tensor:
        """Return (names, origins, features)."""
        counts, probabilities = self.person_counts, self.probabilities
        total_count, total_mass = (part.sum(dim=1, keepdim=True) for part in (counts, self.mass))
        proportions = self.mass / (total_mass + 1e-12)
        log_inputs = [
            probabilities + 1e-5,
            counts + 0.1,
            proportions + 0.003,
            total_count + 0.1,
            counts / (total_count + 1e-6) + 0.003,
            1e6 * total_mass + 0.01,
            proportions @ _SAME_REGION + 0.01,
            (proportions * probabilities).sum(dim=1, keepdim=True) + 0.001,
            (counts > 0).sum(dim=1, keepdim=True) + 0.5,
            self.origin_sizes,
            self.prior,
            probabilities @ self.cooccurrence + 1e-4,
            proportions @ self.cooccurrence + 1e-4,
        ]
        parts = [*map(torch.log, log_inputs), probabilities, proportions, counts.clamp(max=1)]
        return torch.stack(torch.broadcast_tensors(*parts), dim=2)


class CountModel(nn.Module):
    """Adds a learned correction to the logarithm of `Evidence.smooth_counts`."""

    def __init__(self, evidence: Evidence, labels: np.ndarray, weights: pd.Series) -> None:
        """Train on held-out people, sampled in proportion to `weights`."""
        super().__init__()
        batches = np.random.default_rng(0).choice(
            len(labels), (_STEP_COUNT, _BATCH_SIZE), p=(weights / weights.sum()).to_numpy()
        )
        sample = evidence.select_rows(batches[:20].ravel()).compute_features()
        self.feature_std, self.feature_mean = torch.std_mean(sample, dim=(0, 1))
        torch.manual_seed(0)
        self.input_layer = nn.Linear(len(self.feature_mean), _HIDDEN_SIZE)
        self.origin_bias = nn.Parameter(torch.zeros(len(evidence.prior), _HIDDEN_SIZE))
        self.layers = nn.Sequential(
            nn.SiLU(),
            nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE // 2),
            nn.SiLU(),
            nn.Linear(_HIDDEN_SIZE // 2, 1),
        )
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.02)
        for step, rows in enumerate(batches):
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / _STEP_COUNT)
            optimizer.zero_grad()
            logits = self(evidence.select_rows(rows))
            nn.functional.cross_entropy(logits, torch.from_numpy(labels[rows])).backward()
            optimizer.step()
        self.requires_grad_(False)

    def forward(self, evidence: Evidence) -> Tensor:
        """Return logits (names, origins)."""
        features = (evidence.compute_features() - self.feature_mean) / self.feature_std
        hidden = self.input_layer(features) + _BIAS_RATE_MULTIPLIER * self.origin_bias
        return evidence.smooth_counts().log() + self.layers(hidden)[..., 0]
