"""`elman annotate`."""

import sys
from typing import Annotated

from typer import Argument, Context, Option

from elman.cli import options
from elman.cli.console import format_count, print_note, show_progress_bar
from elman.cli.outputs import check_distinct
from elman.cli.prediction_options import read_prediction_options


def annotate(
    context: Context,
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="A table, a bibliography, a Parquet directory, or - for a pipe. "
            "Several files are concatenated.",
        ),
    ],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on standard output]",
        ),
    ] = None,
    column: options.Column = None,
    given: options.Given = None,
    name_format: options.NameFormat = "auto",
    explode: Annotated[
        bool, Option("--explode", help="Write one row per person where a cell lists several.")
    ] = False,
    details: options.Details = False,
    model: options.Model = options.WORLD,
    top: options.Top = 1,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for every label's probability.")
    ] = False,
    min_probability: options.MinProbability = 0.0,
    coverage: options.Coverage = None,
    level: options.Level = None,
    groups: options.Groups = None,
    prior: options.Prior = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="With --prior auto, a column whose groups each get a prior."),
    ] = None,
    prefix: Annotated[
        str | None,
        Option(metavar="NAME", help="The added columns' prefix.  [default: COLUMN_TARGET]"),
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    no_header: options.NoHeader = False,
    header_row: options.HeaderRow = None,
    separator: options.Separator = None,
    threads: options.Threads = None,
) -> None:
    """Copy a table, with prediction columns added."""
    from elman.analysis.annotation import annotate_table
    from elman.classifier import load
    from elman.tables import choose_text_column, open_table, open_table_writer

    check_distinct(output, prior, groups, model)
    scorer = load(model, threads=threads).scorer
    prediction_options = read_prediction_options(context.params)
    is_file_output = output not in (None, "-")
    with open_table(
        files,
        expected_columns=[column, given, *(by or [])],
        sheet=sheet,
        encoding=encoding,
        no_header=no_header,
        header_row=header_row,
        separator=separator,
    ) as table:
        given_index = None if given is None else table.find_column(given)
        by_indices = [table.find_column(name) for name in by or []]
        excluded = by_indices if given_index is None else [given_index, *by_indices]
        column_index = choose_text_column(
            table, column, exclude=excluded, reads_names=scorer.predictor.reads_names
        )
        print_note(*table.notes)
        table.notes.clear()  # reading may add more
        with (
            show_progress_bar(
                "Annotating", shown=is_file_output or not sys.stdout.isatty()
            ) as update,
            open_table_writer(output, like=table, adds_rows=explode) as writer,
        ):
            status_counts, warnings = annotate_table(
                scorer,
                table,
                column_index,
                writer,
                given=given_index,
                by=by_indices,
                explode=explode,
                prefix=prefix,
                on_progress=lambda row_count: update(
                    table.get_progress(), format_count(row_count, "row")
                ),
                **prediction_options,
            )
    summary = f"Wrote {format_count(sum(status_counts.values()), 'row')}"
    if is_file_output:
        summary += f" to {output}"
    statuses = ", ".join(f"{count:,} {status}" for status, count in status_counts.items() if count)
    print_note(
        f"{summary}: {statuses}." if statuses else f"{summary}.",
        *table.notes,
        *writer.notes,
        *warnings,
    )
