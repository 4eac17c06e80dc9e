"""The ONNX file: the graph, and what a caller needs to prepare inputs and name outputs."""

import json
import os
from collections.abc import Iterable
from typing import Any

from elman.classifier import Classifier
from elman.errors import require_extra
from elman.model.model import Model
from elman.runtime.atomic_write import InputFile, atomic_write

_OPSET, _IR_VERSION = 18, 8
_SURNAMES_ONLY = (
    "This ONNX file covers surnames only. It does not parse full names or reject non-names: "
    'its probabilities equal those of elman with name_format="surname".'
)


def save_onnx(
    classifier: Classifier, path: str | os.PathLike[str], *, sources: Iterable[InputFile] = ()
) -> None:
    """Write one self-contained ONNX file, atomically.

    The graph scores each text as a whole. Of a model that parses full names it holds only the
    surname network, so it equals `predict_proba(texts, name_format="surname")`.

    :param sources: files whose permissions the output must not exceed.
    """
    require_extra("onnx", "onnx")
    from onnx import helper

    from elman.export.network import build_model_graph

    model = classifier.model
    exported = helper.make_model(
        build_model_graph(model),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="elman",
        doc_string=f"{_SURNAMES_ONLY}\n\n{model.card}" if model.full_names else model.card,
    )
    helper.set_model_props(
        exported, {key: json.dumps(value) for key, value in _build_metadata(model).items()}
    )
    with atomic_write(path, sources=sources) as file:
        file.write(exported.SerializeToString())


def _build_metadata(model: Model) -> dict[str, Any]:
    network, bag = model.network, model.network.ngram_bag
    return {
        "target": model.target,
        "classes": model.classes,
        "regions": model.regions,
        "recipe": network.recipe,
        "characters": model.vocabulary.characters,
        "fold": model.vocabulary.fold,
        "orders": network.orders,
        "step_buckets": len(network.directions[0].table.values) - len(model.vocabulary),
        "longest_gram": bag.max_order if bag else 0,
        "gram_buckets": len(bag.table.values) if bag else 0,
        "known": model.count_table is not None,
        "name_format": "surname" if model.reads_names else None,
    }
