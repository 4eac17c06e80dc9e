"""Everything that a model file holds."""

from dataclasses import dataclass

from elman.model.calibration import Calibration, HeldOutSample
from elman.model.count_table import CountTable
from elman.model.network import Network
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.vocabulary import Vocabulary
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.stored_fields import stored_as

MAX_COUNTED_PARTS = 2
STRUCTURE_SHAPE = (4, MAX_COUNTED_PARTS + 1, MAX_COUNTED_PARTS + 1)  # order, surnames, given names
EXPONENT_COUNT = 5


@dataclass(frozen=True)
class RoleFrequencies:
    """How common each word is as a given name and as a surname; see `elman.names.roles`."""

    keys: Array = stored_as("keys")  # uint32, ascending: the high half of each word's hash
    codes: Array = stored_as("codes")  # uint16: given-name code << 8 | surname code


@dataclass(frozen=True)
class FullNameModel:
    """What a surname model needs to read full names. `elman.names.combiner` gives the formula."""

    given: "Model" = stored_as("given")  # of given names, with the same classes and prior
    roles: RoleFrequencies = stored_as("roles")
    structure: Float32Array = stored_as("structure")  # (*STRUCTURE_SHAPE, classes)
    exponents: Float32Array = stored_as("exponents")  # (EXPONENT_COUNT,)
    mobility: Float32Array = stored_as("mobility")  # (classes,)
    noise_rate: float = stored_as("noise_rate")
    held_out: HeldOutSample | None = stored_as("held_out", default=None)  # of full names


@dataclass(frozen=True)
class Model:
    """docs/model-format.md describes each field, under its stored key."""

    network: Network = stored_as("network")
    vocabulary: Vocabulary = stored_as("vocabulary")
    classes: tuple[str, ...] = stored_as("classes")
    target: str = stored_as("target")  # what a class is, such as "origin"
    calibration: Calibration = stored_as("calibration")
    prior: Float32Array = stored_as("prior")  # the class proportions that the probabilities assume
    count_table: CountTable | None = stored_as("known", default=None)
    held_out: HeldOutSample | None = stored_as("held_out", default=None)
    regions: tuple[str, ...] | None = stored_as("regions", default=None)  # of each class
    card: str = stored_as("card", default="")  # Markdown
    reads_names: bool = stored_as("reads_names", default=False)  # texts are person names
    full_names: FullNameModel | None = stored_as("full_names", default=None)
    settings: str = stored_as("settings", default="")  # JSON: the training settings, by key

    def find_class_indices(self, labels: tuple[str, ...]) -> list[int | None]:
        """Return each label's index in `classes`, ignoring case and spacing, or None."""
        indices = {normalize_label(label): index for index, label in enumerate(self.classes)}
        return [indices.get(normalize_label(label)) for label in labels]
