"""Turn the files that the book's notebook saves into a model."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elman.classifier import Classifier
from elman.errors import ModelFileError
from elman.model.calibration import Calibration
from elman.model.model import Model
from elman.model.validation import validate_model
from elman.preprocessing.vocabulary import Vocabulary
from elman.training.book.recipe import convert_book_network

FILES = ("model.pth", "vectorizer.json")
# In the order of our ids: padding, unknown, begin, end.
_SPECIAL_TOKENS = ("mask_token", "unk_token", "begin_seq_token", "end_seq_token")
_SAME_RUN = "Use the model.pth and vectorizer.json that one run of the book's RNN notebook saved."
_CARD = """\
- Imported from a checkpoint of the surname RNN in Rao and McMahan's chapter 6.
- Text is read exactly as typed, with its case.
- Probabilities are the checkpoint's own. They are not calibrated, and take classes to be \
equally common.
- There is no held-out sample, so no prediction sets or intervals."""


def import_book(directory: str | os.PathLike[str]) -> Classifier:
    """Read `model.pth` and `vectorizer.json` in `directory`. No code in them is run."""
    checkpoint, vectorizer = (Path(directory, name) for name in FILES)
    for path in (checkpoint, vectorizer):
        if not path.is_file():
            raise ModelFileError(
                f"There is no file {path}. "
                "Give the directory that holds the notebook's model.pth and vectorizer.json."
            )
    characters, rows, classes = _read_vectorizer(vectorizer)
    state = _read_state(checkpoint)
    _validate_shapes(state, checkpoint, tokens=len(rows), classes=len(classes))
    model = Model(
        convert_book_network(state | {"emb.weight": state["emb.weight"][rows]}),
        Vocabulary(characters, fold=False),
        classes,
        "nationality",
        Calibration.create_identity(len(classes)),
        prior=np.full(len(classes), 1 / len(classes), np.float32),  # its loss is class-balanced
        card=_CARD,
    )
    try:
        validate_model(model)
    except ValueError as error:
        raise ModelFileError(
            f"{checkpoint} has weights that are not finite or sizes past the limits ({error}). "
            "Train it again."
        ) from error
    return Classifier(model)


def _read_vectorizer(path: Path) -> tuple[str, list[int], tuple[str, ...]]:
    """Return the characters, the embedding row for each token id, and the classes."""
    try:
        saved = json.loads(path.read_bytes())
        tokens, classes = (
            _list_tokens(saved["char_vocab"]),
            _list_tokens(saved["nationality_vocab"]),
        )
        special = [saved["char_vocab"][name] for name in _SPECIAL_TOKENS]
        characters = [token for token in tokens if token not in special]
        if any(len(token) != 1 for token in characters) or len(set(special)) != len(special):
            raise ValueError("its tokens are not four markers and single characters")
        rows = [saved["char_vocab"]["token_to_idx"][token] for token in special + characters]
    except KeyError as error:
        raise ModelFileError(f"{path} lacks {error}. {_SAME_RUN}") from error
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ModelFileError(f"Cannot read {path}: {error}. {_SAME_RUN}") from error
    return "".join(characters), rows, tuple(classes)


def _list_tokens(vocabulary: Any) -> list[str]:
    indices = vocabulary["token_to_idx"]
    if sorted(i for i in indices.values() if type(i) is int) != list(range(len(indices))):
        raise ValueError("its indices are not 0, 1, 2 and so on")
    if not indices or "" in indices:
        raise ValueError("a vocabulary or one of its tokens is empty")
    "".join(indices).encode()  # JSON can hold half a surrogate pair, which no model file can
    return sorted(indices, key=indices.get)


def _read_state(path: Path) -> dict[str, Tensor]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ModelFileError(
            f"{path} is damaged, or holds more than tensors, which is not safe to load. "
            "Save it again with torch.save(classifier.state_dict(), path)."
        ) from error
    if not isinstance(state, dict) or not all(map(_is_weight, state.values())):
        raise ModelFileError(
            f"{path} is not a state dict. Save it with torch.save(classifier.state_dict(), path)."
        )
    return state


def _is_weight(value: object) -> bool:
    return (
        isinstance(value, Tensor)
        and value.is_floating_point()
        and value.is_cpu
        and value.layout == torch.strided
        and 0 < value.nbytes <= value.untyped_storage().nbytes()  # strides can fake any size
    )


def _validate_shapes(state: dict[str, Tensor], path: Path, *, tokens: int, classes: int) -> None:
    """Raise unless every named axis has one size in all tensors."""
    shapes = {
        "emb.weight": ("characters", "embedding"),
        "rnn.rnn_cell.weight_ih": ("units", "embedding"),
        "rnn.rnn_cell.weight_hh": ("units", "units"),
        "rnn.rnn_cell.bias_ih": ("units",),
        "rnn.rnn_cell.bias_hh": ("units",),
        "fc1.weight": ("hidden", "units"),
        "fc1.bias": ("hidden",),
        "fc2.weight": ("nationalities", "hidden"),
        "fc2.bias": ("nationalities",),
    }
    if mismatched := sorted(shapes.keys() ^ state.keys(), key=lambda key: (key in state, str(key))):
        fault = "has the extra tensor" if mismatched[0] in state else "lacks the tensor"
        raise ModelFileError(
            f"{path} {fault} {mismatched[0]!r}, so it is another network. {_SAME_RUN}"
        )
    sizes = {"characters": tokens, "nationalities": classes}
    for name, axes in shapes.items():
        found = tuple(state[name].shape)
        sizes = dict(zip(axes, found, strict=False)) | sizes
        if found != (expected := tuple(sizes.get(axis) for axis in axes)):
            raise ModelFileError(
                f"{name} in {path} has the shape {found}, but vectorizer.json and the other "
                f"tensors need {expected}, for {' by '.join(axes)}. {_SAME_RUN}"
            )
