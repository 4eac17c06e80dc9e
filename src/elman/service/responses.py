"""The JSON responses, as types for OpenAPI."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict


class Choice(TypedDict):
    """One way to read an ambiguous file: the options that select it, and a preview."""

    options: dict[str, Any]
    columns: list[str]
    rows: list[list[str]]


class ErrorResponse(TypedDict):
    detail: str
    choices: NotRequired[list[Choice]]
    sheets: NotRequired[list[str]]


class Health(TypedDict):
    status: Literal["ok"]


class Progress(TypedDict):
    stage: Literal["compiling", "queued", "running"] | None
    fraction: float | None


class ModelInfo(TypedDict):
    target: str
    labels: list[str]
    regions: list[str]
    label_regions: list[str]
    surnames: bool
    full_names: bool
    plots: bool
    version: str
    sha256: str
    citation: str
    methods: str
    max_request_bytes: int
    max_workbook_cells: int


class RankedLabel(TypedDict):
    label: str
    probability: float


class Prediction(TypedDict):
    text: str | None
    label: str | None
    probability: float | None
    status: str
    top: list[RankedLabel]
    set: NotRequired[list[str] | None]
    given: NotRequired[str | None]
    surname: NotRequired[str | None]
    known: NotRequired[bool | None]


class PredictResponse(TypedDict):
    predictions: list[Prediction]
    notes: list[str]


class ColumnsResponse(TypedDict):
    columns: list[str]
    text_column: int | None
    given_column: int | None
    rows: list[list[str]]
    sheets: list[str]
    sheet: str | None
    output: str
    notes: list[str]


class GroupsResponse(TypedDict):
    groups: dict[str, str]


class Share(TypedDict):
    label: str
    share: float
    low: float
    high: float


class Difference(TypedDict):
    label: str
    difference: float
    low: float
    high: float
    p_value: float
    p_adjusted: float | None


class Group(TypedDict):
    values: list[str]
    names: float
    shares: list[Share]
    differences: NotRequired[list[Difference]]


class SharesResponse(TypedDict):
    target: str
    reference: NotRequired[str]
    groups: list[Group]
    notes: list[str]
