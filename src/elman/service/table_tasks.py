"""The `Task`s that describe or annotate an uploaded table. Each takes its query first."""

from contextlib import suppress

import pyarrow as pa
from pydantic_core import to_json

from elman.analysis.annotation import annotate_table
from elman.errors import TableError
from elman.inference.label_groups import parse_groups
from elman.inference.postprocessing import PredictionOptions
from elman.service import uploads
from elman.service.responses import ColumnsResponse
from elman.service.schemas import AnnotateQuery, TableQuery
from elman.service.worker import TaskContext, TaskResult
from elman.tables import Table, choose_text_column, find_given_column, open_table_writer
from elman.tables.formats import Format

_OUTPUT_EXTENSIONS = {
    Format.WORKBOOK: "xlsx",
    Format.PARQUET: "parquet",
    Format.ARROW: "parquet",
    Format.JSON_LINES: "jsonl",
}


def run_columns_task(query: TableQuery, context: TaskContext) -> TaskResult:
    """Return the table's columns, sheets and first rows."""
    predictor = context.scorer.predictor
    with uploads.open_upload(query, context) as table:
        notes, rows = context.render_notes(table.notes), uploads.get_preview_rows(table)
        text_column = given_column = None
        with suppress(TableError):  # ambiguous, so the user chooses
            text_column = choose_text_column(table, None, reads_names=predictor.reads_names)
        if text_column is not None and predictor.reads_full_names:
            given_column = find_given_column(table, text_column)
    response = ColumnsResponse(
        columns=table.columns,
        text_column=text_column,
        given_column=given_column,
        rows=rows,
        sheets=list(table.sheets),
        sheet=table.layout.sheet,
        output=_get_output_extension(table),
        notes=notes,
    )
    context.output.write(to_json(response))
    return TaskResult()


def run_groups_task(query: TableQuery, context: TaskContext) -> TaskResult:
    """Convert a table with the columns `label` and `group` to the option `groups`."""
    with uploads.open_upload(query, context, ["label"]) as table:
        groups = parse_groups(pa.Table.from_batches(table.iterate_batches()))
    context.output.write(to_json({"groups": groups}))
    return TaskResult()


def run_annotate_task(query: AnnotateQuery, context: TaskContext) -> TaskResult:
    """Return the table with prediction columns appended."""
    options = query.model_dump(include={"prefix", "explode", *PredictionOptions.__annotations__})
    with uploads.open_upload(query, context, [query.column, query.given, *query.by]) as table:
        given = uploads.find_column(query, table, "given")
        by = uploads.find_group_columns(query, table)
        column = uploads.find_text_column(query, table, context, [given, *by])
        extension = query.output or _get_output_extension(table)
        with open_table_writer(
            context.output, like=table, name=f"annotated.{extension}", adds_rows=query.explode
        ) as writer:
            options |= {"given": given, "by": by, "spool_to_disk": False}
            summary = annotate_table(context.scorer, table, column, writer, **options)
    notes = context.render_notes([*table.notes, *summary.warnings, *writer.notes])
    return TaskResult(extension, notes)


def _get_output_extension(table: Table) -> str:
    """Return the file extension of the writable format that is closest to the table's own."""
    text = "tsv" if table.layout.separator == "\t" and not table.name.endswith(".csv") else "csv"
    return _OUTPUT_EXTENSIONS.get(table.layout.format, text)
