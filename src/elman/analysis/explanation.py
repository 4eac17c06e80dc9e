"""Explain a prediction by the parts of a name, by deleting characters and by scoring prefixes."""

import unicodedata
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from elman.errors import ElmanError
from elman.inference.postprocessing import LabelLevel
from elman.inference.scoring import Scorer
from elman.names.details import NamePart
from elman.names.predictor import NamePredictor
from elman.preprocessing.utf8 import cell_to_text

MAX_SPANS = 100  # a longer text is explained in multi-character spans, which bounds the cost
_EPSILON = 1e-6  # float32 does not resolve probabilities this close to 0 or 1


@dataclass(frozen=True)
class LabelProbability:
    label: str
    probability: float


@dataclass(frozen=True)
class CharacterEffect:
    """One character with its combining marks, or a span of them in a long text.

    Values are None where the shortened text cannot be scored.
    """

    text: str
    effect: float | None  # the label's probability minus its value without this span
    log_odds: float | None  # the same difference in log-odds, which does not saturate
    belief: float | None  # the label's probability for the text up to and including this span
    leader: str | None  # the likeliest label for that prefix
    leader_probability: float | None


@dataclass(frozen=True)
class PartEvidence:
    """A given name or a surname, and the prediction from it alone.

    `support` is None and `top` is empty if the part cannot be scored.
    """

    text: str
    role: str  # "given" or "surname"
    support: float | None  # the probability of the explained label
    top: list[LabelProbability]


@dataclass(frozen=True)
class Explanation:
    """Unless `status` is `ok`, there is no label and the lists are empty."""

    text: str
    status: str
    label: str | None = None
    probability: float | None = None
    top: list[LabelProbability] = field(default_factory=list)
    characters: list[CharacterEffect] = field(default_factory=list)  # their texts join to `text`
    parts: list[PartEvidence] = field(default_factory=list)  # of the most probable parse
    warnings: list[str] = field(default_factory=list, repr=False)  # about the options

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-serializable values."""
        return asdict(self)


def explain_text(
    scorer: Scorer,
    text: Any,
    *,
    level: str | None = None,
    groups: Any = None,
    top: int = 5,
    name_format: str = "auto",
) -> Explanation:
    """Score `text`, then the text without each character, then each of its prefixes."""
    if isinstance(text, list | tuple):
        raise ElmanError(
            f"explain takes one text, got a {type(text).__name__}. Call it once per text."
        )
    text = cell_to_text(text)
    job = scorer.create_job(
        top=top, probabilities=True, level=level, groups=groups, name_format=name_format
    )
    prediction = job.predict([text])
    if prediction.label[0] is None:
        return Explanation(text, prediction.status[0], warnings=job.warnings)
    code, probability = prediction.codes[0, 0], float(prediction.probability[0])
    ranked = zip(
        prediction.codes[0].tolist(), prediction.top_probabilities[0].tolist(), strict=True
    )

    spans = _split_spans(text)
    ablated = job.predict([text[:start] + text[stop:] for start, stop in spans]).probabilities
    prefixes = job.predict([text[:stop] for _, stop in spans])
    assert ablated is not None
    assert prefixes.probabilities is not None
    characters = [
        CharacterEffect(
            text=text[start:stop],
            effect=_nan_to_none(probability - float(ablated[row, code])),
            log_odds=_nan_to_none(
                _to_log_odds(probability) - _to_log_odds(float(ablated[row, code]))
            ),
            belief=_nan_to_none(prefixes.probabilities[row, code]),
            leader=prefixes.label[row],
            leader_probability=_nan_to_none(prefixes.probability[row]),
        )
        for row, (start, stop) in enumerate(spans)
    ]
    top_labels = [LabelProbability(prediction.classes[index], value) for index, value in ranked]
    parts = []
    if isinstance(scorer.predictor, NamePredictor):
        label_level = LabelLevel.resolve(scorer.predictor, level, groups)
        parts = [
            _describe_part(part, label_level, code, top)
            for part in scorer.predictor.list_parts(text, name_format)
        ]
    return Explanation(
        text=text,
        status=prediction.status[0],
        label=prediction.label[0],
        probability=probability,
        top=top_labels,
        characters=characters,
        parts=parts,
        warnings=job.warnings,
    )


def _describe_part(part: NamePart, level: LabelLevel, code: int, top: int) -> PartEvidence:
    probabilities = np.bincount(level.groups, part.probabilities, len(level.labels))
    if np.isnan(probabilities[code]):
        return PartEvidence(part.text, part.role, None, [])
    ranking = [
        LabelProbability(level.labels[index], float(probabilities[index]))
        for index in np.argsort(-probabilities, kind="stable")[:top]
    ]
    return PartEvidence(part.text, part.role, float(probabilities[code]), ranking)


def _split_spans(text: str) -> list[tuple[int, int]]:
    starts = [
        index for index, character in enumerate(text) if not (index and _is_combining(character))
    ]
    return list(pairwise([*starts[:: -(-len(starts) // MAX_SPANS)], len(text)]))


def _is_combining(character: str) -> bool:
    """Return whether `character` is a combining mark, or a Hangul vowel or final jamo."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def _to_log_odds(probability: float) -> float:
    clipped = np.clip(probability, _EPSILON, 1 - _EPSILON)
    return float(np.log(clipped / (1 - clipped)))


def _nan_to_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
