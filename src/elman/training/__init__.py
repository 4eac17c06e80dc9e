"""Training, on PyTorch."""

from elman.errors import require_extra

require_extra("train", "torch")
