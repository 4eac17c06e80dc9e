"""Export a model to ONNX, and prepare its inputs. See docs/onnx.md."""

from elman.export.inputs import onnx_inputs
from elman.export.serialization import save_onnx

__all__ = ["onnx_inputs", "save_onnx"]
