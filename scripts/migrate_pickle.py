"""Convert a pickle written by elman 0.1: `python scripts/migrate_pickle.py OLD NEW`.

OLD may hold any object that contains a `Classifier` or an `ElmanClassifier`, such as a scikit-learn
`Pipeline`. NEW is a pickle that later releases read, with the same predictions. Loading a pickle
runs its code, so convert only files that you trust.
"""

import argparse
import importlib.util
import pickle
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from elman.classifier import Classifier
from elman.model.serialization import deserialize_model, serialize_tensors
from elman.runtime.atomic_write import atomic_write

OLD_FORMAT_VERSION = 4
OLD_CLASSES = {
    "elman.model": ["Model"],
    "elman.network": ["Arbiter", "Dense", "Grams", "LanguageModels", "Matrix", "Network", "Reader"],
    "elman.calibration": ["Calibration", "HeldOut", "Mixing"],
    "elman.known": ["KnownTexts"],
    "elman.vocabulary": ["Vocabulary"],
}


class OldRecord:
    """Stands in for a dataclass of 0.1, whose field names are the keys of a model file."""


def flatten_record(value, path, tensors):
    """Move the arrays in `value` to `tensors`, and return the rest as JSON data."""
    if isinstance(value, tuple):
        return [flatten_record(item, f"{path}{i}.", tensors) for i, item in enumerate(value)]
    if not isinstance(value, OldRecord):
        return value
    description = {}
    for key, item in vars(value).items():
        if isinstance(item, np.ndarray):
            tensors[path + key] = np.ascontiguousarray(item)
        else:
            description[key] = flatten_record(item, f"{path}{key}.", tensors)
    return description


def restore_classifier(classifier, state):
    tensors = {}
    description = flatten_record(state["model"], "", tensors)
    model = deserialize_model(serialize_tensors(description, tensors, version=OLD_FORMAT_VERSION))
    classifier.__init__(model, threads=state["scorer"].threads)


def restore_estimator(estimator, state):
    estimator.__init__()  # the defaults of parameters that 0.1 lacked
    state.pop("_sklearn_version", None)
    if "_places" in state:
        state["_class_indices"] = state.pop("_places")
    vars(estimator).update(state)


def load_old_pickle(path):
    modules = {
        module: SimpleNamespace(**dict.fromkeys(names, OldRecord))
        for module, names in OLD_CLASSES.items()
    }
    scoring = SimpleNamespace(Scorer=lambda _, threads: SimpleNamespace(threads=threads))
    with ExitStack() as stack, path.open("rb") as file:
        load = pickle.load
        stack.enter_context(
            mock.patch.object(Classifier, "__setstate__", restore_classifier, create=True)
        )
        if importlib.util.find_spec("sklearn"):
            from joblib import load  # also reads the files of `joblib.dump`

            stack.enter_context(
                mock.patch("elman.sklearn.ElmanClassifier.__setstate__", restore_estimator)
            )
        model_package = sys.modules["elman.model"]
        sys.modules.update(modules | {"elman.scoring": scoring})
        stack.callback(sys.modules.update, {"elman.model": model_package})
        return load(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    arguments = parser.parse_args()
    if not arguments.old.is_file():
        parser.error(f"{arguments.old} is not a file.")
    if arguments.new.exists():
        parser.error(f"{arguments.new} exists. Choose another file name.")
    value = load_old_pickle(arguments.old)
    with atomic_write(arguments.new, sources=[arguments.old]) as file:
        pickle.dump(value, file)


if __name__ == "__main__":
    main()
