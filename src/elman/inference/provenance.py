"""Identify the software and the model behind a result, and describe them for a publication."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from elman.model.calibration import HeldOutSample
from elman.model.model import Model
from elman.model.serialization import serialize_model
from elman.runtime.lazy_property import lazy_property

_SHORT_HASH_LENGTH = 12


class Provenance:
    """The package version and the model's hash, each computed on first use."""

    def __init__(self, model: Model, model_path: str | os.PathLike[str] | None = None) -> None:
        """`model_path` is the file that `model` has just been loaded from, if any."""
        self._model = model
        self._file = None
        if model_path is not None:
            self._file = Path(model_path).absolute(), _get_file_identity(model_path)

    @lazy_property
    def version(self) -> str:
        from importlib.metadata import version

        return version("elman")

    @lazy_property
    def sha256(self) -> str:
        """The SHA-256 of the model's file, in hexadecimal.

        If there is no file, or it changed after loading, it is that of the file `save` would write.
        """
        if self._file:
            path, identity = self._file
            with suppress(OSError), path.open("rb") as file:
                if _get_file_identity(file.fileno()) == identity:
                    return hashlib.file_digest(file, "sha256").hexdigest()
        return hashlib.sha256(serialize_model(self._model)).hexdigest()

    def to_dict(self) -> dict[str, str]:
        return {"version": self.version, "sha256": self.sha256}

    def describe_model(self) -> dict[str, Any]:
        """Return the model's description as JSON data, as `elman info --json` prints it."""
        model, full_names = self._model, None
        classes, count_table = model.classes, model.count_table
        if model.full_names:
            full_names = _describe_network(model.full_names.given, model.full_names.held_out)
        return {
            **self.to_dict(),
            "target": model.target,
            "reads_names": model.reads_names,
            **_describe_network(model, model.held_out),
            "full_names": full_names,
            "case_sensitive": not model.vocabulary.fold,
            "known_texts": count_table is not None,
            "known_texts_public": bool(count_table and count_table.public),
            "classes": classes,
            "regions": dict(zip(classes, model.regions, strict=True)) if model.regions else None,
            "prior": dict(zip(classes, model.prior.tolist(), strict=True)),
            "settings": json.loads(model.settings or "{}"),
            "card": model.card,
        }

    def to_metadata(self) -> dict[bytes, bytes]:
        """Return key-value metadata for a Parquet file."""
        return {b"elman": json.dumps(self.to_dict()).encode()}

    def format_footer(self) -> str:
        """Return one short line for a report or a figure."""
        return f"elman {self.version}, model sha256 {self.sha256[:_SHORT_HASH_LENGTH]}"

    def format_citation(self) -> str:
        return (
            "The elman contributors. "
            "elman: label names and other short strings with a character-level Elman network "
            f"(version {self.version}) [Computer software]. Model SHA-256: {self.sha256}."
        )

    def format_methods(self) -> str:
        """Return a description of the model for a methods section."""
        model = self._model
        subject = "text"
        if model.reads_names:
            subject = "name, from its surname and any given names," if model.full_names else "name"
        methods = (
            f"We classified each {subject} by {model.target} into {len(model.classes):,} classes "
            f"with elman {self.version} (model SHA-256 {self.sha256[:_SHORT_HASH_LENGTH]}), "
            "which uses a character-level Elman recurrent network."
        )
        if model.reads_names:
            methods += (
                " A name suggests an origin; it establishes nobody's nationality or ethnicity."
            )
        return methods


def _describe_network(model: Model, held_out: HeldOutSample | None) -> dict[str, Any]:
    network = model.network
    return {
        "recipe": network.recipe,
        "directions": len(network.directions),
        "hidden_units": len(network.directions[0].weights.values),
        "quantised": network.is_quantized,
        "held_out_rows": len(held_out.labels) if held_out else 0,
    }


def _get_file_identity(file: str | os.PathLike[str] | int) -> tuple[int, int, int]:
    status = os.stat(file)  # noqa: PTH116 - also takes a descriptor
    return status.st_ino, status.st_size, status.st_mtime_ns
