"""The options and steps that `elman shares` and `elman compare` have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from elman.cli.console import print_note, print_table
from elman.cli.outputs import check_distinct, check_output

if TYPE_CHECKING:
    from elman.analysis.shares import Comparison, Shares

Result = TypeVar("Result", bound="Shares | Comparison")

_READER_OPTIONS = ("sheet", "encoding", "no_header", "header_row", "separator")

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...",
        help="A table or a bibliography; - for a pipe. Several files are concatenated.",
    ),
]
Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="Write every label's row to a table file, or as CSV to - (standard output).",
    ),
]
Count = Annotated[
    str,
    Option(metavar="each|fractional|first|last", help="How the people in one cell count."),
]
Weight = Annotated[
    str | None, Option(metavar="NAME", help="A column with the number of rows each stands for.")
]
Verified = Annotated[
    str | None,
    Option(metavar="NAME", help="A column of true labels for a random sample, blank elsewhere."),
]
Plot = Annotated[
    str | None, Option(metavar="FILE", help="Draw the result in a .png, .svg or .pdf file.")
]
PlotLabel = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A label to draw. May be repeated.  [default: the largest]"),
]
PlotGroup = Annotated[
    list[str] | None, Option(metavar="VALUE", help="A value of --by to draw. May be repeated.")
]
PlotTitle = Annotated[str | None, Option(metavar="TEXT", help="The title of the plot.")]


def run_share_command(
    parameters: Mapping[str, Any],
    by: Sequence[str],
    analyze_table: Callable[..., Result],
    format_summary: Callable[[Result], tuple[Iterable[list[str]], str]],
) -> Result:
    """Read the table that the command's `parameters` name, analyze it, and output the result.

    `analyze_table` takes the arguments of `estimate_table_shares`. `format_summary` returns the
    rows and the alignment of the printed table.
    """
    from elman.analysis.plots import get_plot_format, plot_result
    from elman.analysis.shares.writing import write_result
    from elman.classifier import load
    from elman.tables import choose_text_column, open_table, open_table_writer, suggest_given_column

    files, output, plot = list(parameters["files"]), parameters["output"], parameters["plot"]
    check_distinct(output, parameters["model"], parameters["groups"])
    if plot is not None:
        get_plot_format(plot)
        check_output(plot, *files, parameters["model"], parameters["groups"])
    scorer = load(parameters["model"], threads=parameters["threads"]).scorer
    column_names = {
        name: parameters[name] for name in ("given", "weight", "verified") if parameters[name]
    }
    with (
        open_table(
            files,
            expected_columns=[parameters["column"], *by, *column_names.values()],
            **{name: parameters[name] for name in _READER_OPTIONS},
        ) as table,
        nullcontext()
        if output is None
        else open_table_writer(output, like=None, protect=table) as writer,
    ):
        by_indices = list(map(table.find_column, by))
        indices = {name: table.find_column(column) for name, column in column_names.items()}
        text_index = choose_text_column(
            table,
            parameters["column"],
            exclude=[*by_indices, *indices.values()],
            reads_names=scorer.predictor.reads_names,
        )
        if scorer.predictor.reads_full_names and "given" not in indices:
            suggest_given_column(table, text_index)
        print_note(*table.notes)
        table.notes.clear()  # reading the rows can add more
        options = {name: parameters[name] for name in ("level", "groups", "name_format", "count")}
        result = analyze_table(scorer, table, text_index, by=by_indices, **indices, **options)
        if plot is not None:  # first, so that an unknown label or group leaves no output
            plot_result(
                scorer,
                result.to_arrow(),
                plot,
                labels=parameters["plot_label"] or None,
                select=parameters["plot_group"] or None,
                title=parameters["plot_title"],
                sources=table.file_statuses,
            )
        if writer is None:
            rows, align = format_summary(result)
            print_table(rows, align=align)
        else:
            write_result(scorer, result, writer)
    print_note(*table.notes, *result.notes)
    if output not in (None, "-"):
        print_note(f"Wrote {output}.")
    if plot is not None:
        print_note(f"Drew {plot}.")
    return result
