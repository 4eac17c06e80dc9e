"""Mutate model files, and predict with those that load: `python -m ... RUNS DIRECTORY`."""

import copy
import json
import random
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import elman
from elman.errors import ModelFileError
from elman.model.serialization import FORMAT_VERSION, serialize_tensors
from tests.inference.cpu.reference import Reference

MODELS = sorted((Path(__file__).parent.parent.parent / "data").glob("*.elman"))
FULL_NAME_MODEL = MODELS[0].with_name(f"format{FORMAT_VERSION}_names.elman")
TEXTS = [
    "Kowalski",
    "Rossi",
    "",
    "🙂",
    "ab" * 500,
    "a",
    "Müller-Nowak王",
    "Anna Maria Rossi",
    "Nowak, J.",
]
VALUES = [
    None,
    True,
    False,
    0,
    1,
    2,
    3,
    -1,
    16,
    17,
    2**31,
    2**64,
    10**400,
    0.0,
    0.5,
    1e-3,
    1e3,
    1e300,
    float("nan"),
    float("inf"),
    "",
    "a",
    "book",
    "default",
    "\ud800",
    "\U0010ffff",
    [],
    [[]],
    {},
]
NUMBERS = [0, 1, -1, 127, -128, 255, 65535, 1e-12, 1e-40, 9e5, -9e5, 1e30, np.nan, np.inf]
DTYPES = ["bool", "int8", "uint8", "uint16", "int32", "uint32", "float16", "float32", "float64"]


def mutate_bytes(data, random_state):
    """The checksum stays as it was. Most changes fall in the header, where the structure is."""
    header = 8 + int.from_bytes(data[:8], "little")
    at = random_state.randrange(random_state.choice([40, header, header, len(data)]))
    replacement = random_state.choice(
        [b"", random_state.randbytes(1), b"9", b"-", b'"', random_state.randbytes(9)]
    )
    return (
        data[:at]
        + replacement
        + data[at + random_state.choice([len(replacement), len(replacement), 1, len(data)]) :]
    )


def mutate_description(node, random_state):
    key = random_state.choice(list(node) if isinstance(node, dict) else range(len(node)))
    part = node[key]
    if isinstance(part, dict | list) and part and random_state.random() < 0.8:
        mutate_description(part, random_state)
    elif isinstance(part, str | list) and random_state.random() < 0.5:
        node[key] = random_state.choice([part[1:], part[::-1], part + part[:1]])
    elif random_state.random() < 0.1:
        del node[key]
    else:
        node[key] = copy.deepcopy(random_state.choice(VALUES))


def mutate_tensors(tensors, random_state):
    name = random_state.choice(sorted(tensors))
    tensor, mutation = np.atleast_1d(tensors[name]).copy(), random_state.randrange(6)
    if mutation == 0:
        del tensors[name]
    elif mutation == 1:
        tensors[name] = tensor.astype(random_state.choice(DTYPES))
    elif mutation == 2:
        others = [tensor.T, tensor[None], tensor.ravel(), np.ones((), tensor.dtype), tensor[1:]]
        tensors[name] = random_state.choice([*others, *tensors.values()]).copy()
    elif mutation == 3 and tensor.size:
        # Every dimension of one size changes together, so that the shapes may still agree.
        old = random_state.choice(tensor.shape)
        new = random_state.choice([0, 1, 2, 5, 31, 33, 64, old - 1, old + 1])
        for other, part in tensors.items():
            sizes = {old: new, 2 * old: 2 * new}
            tensors[other] = np.resize(part, [sizes.get(size, size) for size in part.shape])
    elif tensor.size:
        where = random_state.choice([slice(None), random_state.randrange(tensor.size)])
        tensor.flat[where] = np.array(random_state.choice(NUMBERS)).astype(tensor.dtype)
        tensors[name] = tensor


def mutate_content(original, random_state):
    """The checksum matches."""
    description, tensors = copy.deepcopy(original.model), dict(original.tensors)
    for _ in range(random_state.choice([1, 1, 2, 3])):
        if random_state.random() < 0.3:
            mutate_description(description, random_state)
        else:
            with np.errstate(all="ignore"):
                mutate_tensors(tensors, random_state)
    return serialize_tensors(description, tensors, version=original.version)


def check_predictions(model):
    result = model.predict(TEXTS, top=2, probabilities=True)
    scored = np.array(result.status) == "ok"
    assert np.allclose(result.probabilities[scored].sum(axis=1), 1, atol=2e-3)
    assert result.to_arrow().num_rows == len(TEXTS)
    options = {"prior": {model.classes[0]: 1}, "level": "region" if model.regions else None}
    coverage = 0.9 if model.model.held_out else None
    if model.model.full_names:
        assert model.predict(TEXTS, details=True).status == result.status
        assert len(model.predict(TEXTS, given=TEXTS[::-1]).status) == len(TEXTS)
    assert model.predict(TEXTS, coverage=coverage, **options).status == result.status


def main(runs, directory):
    warnings.simplefilter("error", RuntimeWarning)
    path, outcomes = Path(directory) / "mutated.elman", Counter()
    originals = [(source.read_bytes(), Reference(source)) for source in MODELS]
    full_name_original = originals[MODELS.index(FULL_NAME_MODEL)]
    for run in range(int(runs)):
        random_state = random.Random(run)
        data, original = random_state.choice(originals) if run % 4 else full_name_original
        path.write_bytes(
            mutate_content(original, random_state) if run % 3 else mutate_bytes(data, random_state)
        )
        try:
            check_predictions(elman.load(path, threads=1))
            outcomes["used"] += 1
        except ModelFileError:
            outcomes["refused"] += 1
        except BaseException as error:
            error.add_note(f"Run {run}; the file is {path}.")
            raise
    json.dump(outcomes, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
