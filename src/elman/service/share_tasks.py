"""The `Task`s that estimate and compare the label proportions of an uploaded table."""

from typing import Any, get_args

import numpy as np
from pydantic_core import to_json

from elman.analysis.shares import Comparison, Shares, compare_table_groups, estimate_table_shares
from elman.analysis.shares.writing import write_result
from elman.errors import ElmanError, Parameter, require_extra
from elman.service import uploads
from elman.service.schemas import CompareQuery, ImageFormat, SharesQuery
from elman.service.worker import TaskContext, TaskResult
from elman.tables import Table, open_table_writer, suggest_given_column


def run_shares_task(query: SharesQuery, context: TaskContext) -> TaskResult:
    """Estimate the mix of labels in the table, with 95% intervals."""
    with uploads.open_upload(query, context, _list_expected_columns(query)) as table:
        column, by, options = _resolve_arguments(query, table, context)
        result = estimate_table_shares(context.scorer, table, column, by=by, **options)
    return _write_result(result, query, table, context)


def run_compare_task(query: CompareQuery, context: TaskContext) -> TaskResult:
    """Test each group's shares against those of the reference group."""
    if len(query.by) + len(query.by_index) != 1:
        raise ElmanError("Pass ", Parameter("by"), " once, with the column of groups to compare.")
    with uploads.open_upload(query, context, _list_expected_columns(query)) as table:
        column, [by], options = _resolve_arguments(query, table, context)
        result = compare_table_groups(
            context.scorer, table, column, by=by, reference=query.reference, **options
        )
    return _write_result(result, query, table, context)


def _list_expected_columns(query: SharesQuery) -> list[str | None]:
    """Return the column names that locate the header. The first must be that of the texts."""
    names = [query.column, query.given, *query.by, query.weight, query.verified]
    return names if query.column else []


def _resolve_arguments(
    query: SharesQuery, table: Table, context: TaskContext
) -> tuple[int, list[int], dict[str, Any]]:
    """Return the indices of the text column and the grouping columns, and the other options."""
    if query.output in get_args(ImageFormat):
        require_extra("plot", "matplotlib")
    by = uploads.find_group_columns(query, table)
    indices = {
        key: uploads.find_column(query, table, key) for key in ("given", "weight", "verified")
    }
    column = uploads.find_text_column(query, table, context, [*by, *indices.values()])
    if context.scorer.predictor.reads_full_names and indices["given"] is None:
        suggest_given_column(table, column)
    options = query.model_dump(include={"level", "groups", "name_format", "count"})
    return column, by, options | indices


def _write_result(
    result: Shares | Comparison, query: SharesQuery, table: Table, context: TaskContext
) -> TaskResult:
    notes = context.render_notes([*table.notes, *result.notes])
    if query.output is None:
        _write_json(result, notes, context)
        return TaskResult()
    if query.output in get_args(ImageFormat):
        from elman.analysis.plots import plot_result

        plot_result(
            context.scorer,
            result.to_arrow(),
            context.output,
            format=query.output,
            labels=query.plot_label or None,
            select=query.plot_group or None,
            title=query.plot_title,
        )
        return TaskResult(query.output, notes)
    name = f"shares.{query.output}"
    with open_table_writer(context.output, like=None, name=name, dialect=table.layout) as writer:
        write_result(context.scorer, result, writer)
    return TaskResult(query.output, notes + context.render_notes(writer.notes))


def _write_json(result: Shares | Comparison, notes: list[str], context: TaskContext) -> None:
    """Write a `SharesResponse` one group at a time, which bounds the memory of Python objects."""
    shares = result.shares if isinstance(result, Comparison) else result
    header = {"target": shares.target, "notes": notes}
    if isinstance(result, Comparison):
        header["reference"] = shares.groups[result.reference][0]
    context.output.write(to_json(header)[:-1] + b',"groups":[')
    for index, values in enumerate(shares.groups):
        order = np.argsort(-shares.share[index], kind="stable").tolist()
        labels = {position: shares.labels[position] for position in order}
        group = {"values": values, "names": shares.names[index].item()}
        group["shares"] = _build_records(shares, index, labels, ("share", "low", "high"))
        if isinstance(result, Comparison):
            keys = ("difference", "low", "high", "p_value", "p_adjusted")
            group["differences"] = _build_records(result, index, labels, keys)
        context.output.write((b"," if index else b"") + to_json(group, inf_nan_mode="null"))
    context.output.write(b"]}")


def _build_records(
    result: Shares | Comparison, group_index: int, labels: dict[int, str], keys: tuple[str, ...]
) -> list[dict[str, Any]]:
    """Return a record of the arrays `keys` for each label; none if the group has no estimate."""
    rows = np.column_stack([getattr(result, key)[group_index] for key in keys])
    if np.isnan(rows[:, 0]).all():
        return []
    values = rows.tolist()
    return [
        {"label": label, **dict(zip(keys, values[i], strict=True))} for i, label in labels.items()
    ]
