"""Request schemas, which validate JSON bodies and query strings."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from elman.errors import ElmanError
from elman.limits import MAX_REQUEST_TEXTS
from elman.service.http_errors import TEXT_LIMIT_MESSAGE, LimitError, describe_validation_error

TableFormat = Literal["csv", "tsv", "xlsx", "parquet", "jsonl"]
ImageFormat = Literal["png", "svg", "pdf"]
_INDEX = "The same by position, from 0."


def _parse_json_object(value: Any) -> Any:
    """Parse a query parameter that holds a JSON object. Other values pass unchanged."""
    return from_json(value) if isinstance(value, str) and value.startswith("{") else value


# The library reads a string as a path, so `groups` and `prior` must never admit arbitrary strings.
_JsonInQuery = BeforeValidator(_parse_json_object)


class LabelOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    level: str | None = Field(None, description="`region`, if the model has regions.")
    groups: Annotated[dict[str, str] | None, _JsonInQuery] = Field(
        None, description="A JSON object from label or region to your own group."
    )
    name_format: Literal["auto", "surname", "given-first", "surname-first"] = Field(
        "auto", description="How to read each name. `surname` scores every text whole."
    )


class PredictOptions(LabelOptions):
    top: int = Field(1, ge=1, description="How many labels to rank.")
    min_probability: float = Field(0.0, description="Under it, the status is `uncertain`.")
    coverage: float | None = Field(None, description="Adds sets that hold the label this often.")
    prior: Annotated[dict[str, float] | Literal["auto"] | None, _JsonInQuery] = Field(
        None, description="A JSON object of the population's shares by label, or `auto`."
    )
    details: bool = Field(False, description="Adds each name's `given`, `surname` and `known`.")


class JsonBody(LabelOptions):
    model_config = ConfigDict(strict=True)

    @classmethod
    def parse_json(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body.decode(json.detect_encoding(body)))
        except UnicodeDecodeError as error:
            raise ElmanError(
                f"Invalid JSON: byte {error.start:,} is not {error.encoding}. Send it as UTF-8."
            ) from None
        except ValidationError as error:
            problems = error.errors(include_url=False, include_input=False)
        if any(problem["type"] == "too_long" for problem in problems):
            raise LimitError(TEXT_LIMIT_MESSAGE)
        raise ElmanError(describe_validation_error(problems))


class PredictBody(PredictOptions, JsonBody):
    texts: list[str | None] = Field(max_length=MAX_REQUEST_TEXTS, fail_fast=True)
    given: (
        Annotated[list[str | None], Field(max_length=MAX_REQUEST_TEXTS, fail_fast=True)] | None
    ) = Field(None, description="Given names, parallel to `texts`, which then holds surnames.")


class ExplainBody(JsonBody):
    text: str
    top: int = Field(5, ge=1, description="How many labels to rank.")


class TableQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, max_length=255, description="The file's name, for messages.")
    format: str | None = Field(
        None, pattern=r"^[a-z]{2,8}$", description="The file's extension, unless `name` has it."
    )
    sheet: str | None = Field(None, description="A workbook's sheet, by name or number from 1.")
    encoding: str | None = Field(None, description="A text file's encoding; detected by default.")
    separator: str | None = Field(None, description="A text file's separator; detected by default.")
    no_header: bool = Field(False, description="The first row is data.")
    header_row: int | None = Field(None, ge=1, description="The header's row number, from 1.")

    def get_file_name(self) -> str:
        """Return the name for the table reader, which takes the format from its extension."""
        return (
            f"{self.name or 'upload'}.{self.format}" if self.format else self.name or "the upload"
        )


class ColumnQuery(TableQuery, LabelOptions):
    column: str | None = Field(None, description="The column of text, unless only one can be.")
    column_index: int | None = Field(None, description=_INDEX)
    given: str | None = Field(None, description="A column of given names.")
    given_index: int | None = Field(None, description=_INDEX)
    by: list[str] = Field([], description="Columns to group by.")
    by_index: list[int] = Field([], description=_INDEX)


class SharesQuery(ColumnQuery):
    count: Literal["each", "fractional", "first", "last"] = Field(
        "each", description="How the people in one cell count."
    )
    weight: str | None = Field(None, description="A column of how many rows each stands for.")
    weight_index: int | None = Field(None, description=_INDEX)
    verified: str | None = Field(None, description="A column of true labels for a random sample.")
    verified_index: int | None = Field(None, description=_INDEX)
    output: Literal[TableFormat, ImageFormat] | None = Field(
        None, description="Respond with a table or a figure instead of JSON."
    )
    plot_label: list[str] = Field([], description="The figure's labels; by default the largest.")
    plot_group: list[str] = Field([], description="The figure's groups; by default all.")
    plot_title: str | None = Field(None, description="The figure's title.")


class CompareQuery(SharesQuery):
    reference: str | None = Field(None, description="The value of `by` to compare the others with.")


class AnnotateQuery(ColumnQuery, PredictOptions):
    probabilities: bool = Field(False, description="Adds a column for every label.")
    explode: bool = Field(False, description="One row per person where a cell lists several.")
    prefix: str | None = Field(None, description="The first added column's name.")
    output: TableFormat | None = Field(None, description="By default the input's format.")
