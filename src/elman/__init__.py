"""Label names and other short strings with a character-level Elman network."""

import importlib
from typing import TYPE_CHECKING, Any

from elman.errors import ElmanError

if TYPE_CHECKING:
    __version__: str

    from elman.classifier import Classifier, load, parse_names
    from elman.inference.predictions import Predictions
    from elman.training.api import train

__all__ = ["Classifier", "ElmanError", "Predictions", "load", "parse_names", "train"]

_MODULES_BY_NAME = {
    "Classifier": "classifier",
    "load": "classifier",
    "parse_names": "classifier",
    "Predictions": "inference.predictions",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import elman` is instant."""
    if name == "__version__":
        from importlib.metadata import version

        return version("elman")
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'elman' has no attribute {name!r}")
    return getattr(importlib.import_module(f"elman.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
