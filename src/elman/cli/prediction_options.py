"""Convert the parsed options of `predict` and `annotate` to the library's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from elman.inference.postprocessing import PredictionOptions


def read_prediction_options(parameters: Mapping[str, Any]) -> "PredictionOptions":
    """Return the `parameters` that `PredictionOptions` defines, with their files read."""
    from elman.inference.label_groups import parse_groups
    from elman.inference.postprocessing import PredictionOptions
    from elman.inference.priors import read_prior

    names = parameters.keys() & PredictionOptions.__annotations__.keys()
    files = {"prior": read_prior(parameters["prior"]), "groups": parse_groups(parameters["groups"])}
    return cast(PredictionOptions, {name: parameters[name] for name in names} | files)
