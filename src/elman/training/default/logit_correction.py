"""The MLP that corrects the language models' logits."""

import numpy as np
import torch
from torch import Tensor, nn

from elman.model.network import Dense, LogitCorrection, Matrix
from elman.training.default.branches import to_numpy

_SHARPNESS = 1.3
# Fixed factors, under which the MLP learns well at the output layers' rate.
_SOFTMAX_GAIN, _LOGIT_GAIN, _OUTPUT_GAIN = 3.0, 0.1, 3.0


class LogitCorrectionMlp(nn.Module):
    """A residual MLP, initialized to the identity."""

    def __init__(self, classes: int, units: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(2 * classes, units)
        self.output = nn.Linear(units, classes, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, logits: Tensor, lengths: Tensor) -> Tensor:
        """Correct the language models' `logits` for texts of `lengths` characters."""
        leads = (logits - logits.mean(dim=1, keepdim=True)) * _SHARPNESS / lengths[:, None].sqrt()
        inputs = torch.cat([_SOFTMAX_GAIN * leads.softmax(dim=1), _LOGIT_GAIN * leads], dim=1)
        corrected: Tensor = logits + _OUTPUT_GAIN * self.output(self.hidden(inputs).relu())
        return corrected

    def export(self, scale: float) -> LogitCorrection:
        """For language models whose logits are `scale` times their sums."""
        gains = np.repeat([_SOFTMAX_GAIN, _LOGIT_GAIN], self.output.out_features)
        hidden = Matrix.from_floats(to_numpy(self.hidden.weight.T) * gains[:, None])
        output = Matrix.from_floats(to_numpy(self.output.weight.T) * (_OUTPUT_GAIN / scale))
        return LogitCorrection(
            _SHARPNESS * scale, Dense(hidden, to_numpy(self.hidden.bias)), output
        )
