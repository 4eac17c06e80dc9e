"""The interface between a model and everything that uses its probabilities."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from elman.errors import ElmanError, Parameter
from elman.inference.cpu.count_table import CountTableBlender
from elman.inference.cpu.engine import Engine
from elman.kernels.packing import round_up_to_panel
from elman.model.calibration import HeldOutSample
from elman.model.model import Model
from elman.preprocessing.normalization import TokenizedTexts
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.lazy_property import lazy_property

if TYPE_CHECKING:
    import pyarrow as pa

NAME_FORMATS = ("auto", "surname", "given-first", "surname-first")


class ProbabilityBlock(NamedTuple):
    """The result for some rows of a batch. Its memory may be reused for the next block."""

    rows: slice | Array
    status: Array  # uint8
    probabilities: Float32Array  # (rows, `round_up_to_panel(classes)`); NaN unless the status is OK
    is_full_name: Array | None = None  # bool; None if no row is


class Predictor(Protocol):
    """Computes class probabilities. It is immutable, thread-safe and picklable."""

    model: Model  # for provenance
    classes: tuple[str, ...]
    regions: tuple[str, ...] | None
    target: str
    prior: Float32Array
    held_out: HeldOutSample | None
    full_name_held_out: HeldOutSample | None
    reads_names: bool
    reads_full_names: bool

    def predict_blocks(self, texts: Utf8Array, name_format: str) -> Iterator[ProbabilityBlock]:
        """Yield blocks that cover each of at most `MAX_BATCH_SIZE` texts once, in any order."""

    def describe_names(self, texts: Utf8Array, name_format: str) -> "pa.RecordBatch":
        """Return the columns `given`, `surname` and `known`."""


def validate_name_format(
    predictor: Predictor, name_format: str, *, has_given: bool = False
) -> None:
    """Raise unless `predictor` can read texts in `name_format`, with or without given names."""
    if name_format not in NAME_FORMATS:
        choices = ", ".join(map(repr, NAME_FORMATS))
        raise ElmanError(
            Parameter("name_format"), f" must be one of {choices}; got {name_format!r}."
        )
    if has_given and name_format != "auto":
        raise ElmanError(
            Parameter("given"),
            " already separates given names from surnames. Omit ",
            Parameter("name_format", name_format),
            ".",
        )
    if not predictor.reads_full_names and (has_given or name_format not in ("auto", "surname")):
        raise _make_full_name_error(
            Parameter("given") if has_given else Parameter("name_format", name_format)
        )


def _make_full_name_error(parameter: Parameter) -> ElmanError:
    return ElmanError(
        parameter,
        " needs a model that parses full names: the bundled one, or one fine-tuned from it. "
        "This model scores each text as a whole.",
    )


class NetworkPredictor:
    """The `Predictor` that scores each text as a whole, with one network."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes, self.regions, self.target = model.classes, model.regions, model.target
        self.prior, self.held_out = model.prior, model.held_out
        self.reads_names, self.reads_full_names = model.reads_names, model.full_names is not None
        self.full_name_held_out = model.full_names.held_out if model.full_names else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)  # the engine's layout depends on the CPU

    @lazy_property
    def engine(self) -> Engine:
        return Engine(self.model)

    def encode(self, texts: Utf8Array) -> TokenizedTexts:
        """Return the token ids under which the network reads each of `texts` as a whole."""
        return self.model.vocabulary.encode(texts)

    def predict_blocks(self, texts: Utf8Array, name_format: str) -> Iterator[ProbabilityBlock]:
        return self._predict_encoded(self.encode(texts))

    def predict_normalized(self, texts: TokenizedTexts) -> Iterator[ProbabilityBlock]:
        """Score texts of code points, which are replaced by token ids in place."""
        return self._predict_encoded(self.model.vocabulary.map_to_ids(texts))

    def describe_names(self, texts: Utf8Array, name_format: str) -> "pa.RecordBatch":
        raise _make_full_name_error(Parameter("details", True))

    def find_known(self, encoded: TokenizedTexts) -> Array:
        """Return a mask of the texts that are in the count table."""
        counts = np.zeros((len(encoded.status), round_up_to_panel(len(self.classes))), np.float32)
        if self._count_table_blender:
            self._count_table_blender.blend(encoded.tokens, encoded.starts, counts)
        return np.asarray(counts.any(axis=1))

    @lazy_property
    def _count_table_blender(self) -> CountTableBlender | None:
        return CountTableBlender(self.model.count_table) if self.model.count_table else None

    def _predict_encoded(self, encoded: TokenizedTexts) -> Iterator[ProbabilityBlock]:
        if len(encoded.status):
            for rows, probabilities in self.engine.run(encoded):
                yield ProbabilityBlock(rows, encoded.status[rows], probabilities)
