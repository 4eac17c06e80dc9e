"""`elman evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from elman.cli import options
from elman.cli.console import (
    format_count,
    format_flag,
    print_note,
    print_table,
    sanitize_text,
    show_progress_bar,
)
from elman.cli.outputs import check_output
from elman.errors import render_message

if TYPE_CHECKING:
    from elman.analysis.evaluation import Evaluation

_MAX_LABELS, _MAX_CONFUSIONS = 100, 10


class Split(StrEnum):
    TEST = "test"
    VALIDATION = "val"
    TRAIN = "train"
    ALL = "all"


def evaluate(
    file: options.File,
    model: options.Model = options.WORLD,
    column: options.Column = None,
    given: options.Given = None,
    label: options.Label = None,
    weight: options.Weight = None,
    split: Annotated[
        Split | None,
        Option(help="The rows to use.  [default: test if there is a split column, or else all]"),
    ] = None,
    level: options.Level = None,
    groups: options.Groups = None,
    name_format: options.NameFormat = "auto",
    top: Annotated[
        int | None,
        Option(
            metavar="K",
            min=1,
            help="Give precision and recall at 1 to K.  [default: 5 if a row has several labels]",
        ),
    ] = None,
    report: Annotated[
        str | None, Option(metavar="HTML", help="Also write a self-contained web page.")
    ] = None,
    as_json: options.Json = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    no_header: options.NoHeader = False,
    header_row: options.HeaderRow = None,
    separator: options.Separator = None,
    threads: options.Threads = None,
) -> None:
    """Measure a model on a table of labelled texts."""
    from elman.analysis.evaluation import Evaluator
    from elman.analysis.evaluation.report import check_report_path, write_report
    from elman.analysis.evaluation.table import evaluate_table
    from elman.classifier import load
    from elman.tables import open_table
    from elman.tables.labelled import LabelledTable

    if report is not None:
        check_output(report, file, model, groups)
        check_report_path(report)
    scorer = load(model, threads=threads).scorer
    evaluator = Evaluator(scorer, level=level, groups=groups, name_format=name_format, top=top)
    with open_table(
        file,
        expected_columns=[column, given, label, weight],
        sheet=sheet,
        encoding=encoding,
        no_header=no_header,
        header_row=header_row,
        separator=separator,
    ) as table:
        labelled = LabelledTable(
            table,
            column=column,
            label=label,
            weight=weight,
            given=given,
            reads_names=scorer.predictor.reads_full_names,
        )
        print_note(*table.notes)
        with show_progress_bar("Evaluating") as update:
            result, used_split, notes = evaluate_table(
                evaluator, labelled, split=split, on_progress=update
            )
    print_note(*notes)
    noun = "row" if used_split == Split.ALL else f"{used_split} row"
    subject = f"{Path(model).name} on {format_count(result.rows, noun)} of {Path(table.name).name}"
    if result.weighted:
        subject += f", weighted by {weight}"
    if report is not None:
        write_report(
            result,
            report,
            subject=subject,
            footer=scorer.provenance.format_footer(),
            sources=table.file_statuses,
        )
        print_note(f"Wrote {report}.")
    if as_json:
        warnings = [render_message(warning, format_flag) for warning in result.warnings]
        document = result.to_dict() | {"warnings": warnings, "split": used_split}
        document |= scorer.provenance.to_dict()
        print(json.dumps(document, ensure_ascii=False, allow_nan=False))
    else:
        _print_summary(result, subject)
    print_note(*result.warnings)


def _print_summary(result: "Evaluation", subject: str) -> None:
    from elman.analysis.evaluation import formatting

    print(sanitize_text(subject), end="\n\n")
    print_table(formatting.format_metrics(result), align="<>")
    print("", *map(sanitize_text, formatting.format_notes(result)), sep="\n")
    for title, table, max_rows in (
        ("Ranking", formatting.format_ranking_scores(result), None),
        ("By label", formatting.format_class_scores(result), _MAX_LABELS),
        ("Most frequent confusions", formatting.format_confusions(result), _MAX_CONFUSIONS),
        ("Calibration", formatting.format_calibration(result), None),
        ("--min-probability for a target accuracy", formatting.format_thresholds(result), None),
    ):
        if table.rows:
            print(f"\n{title}")
            align = ("<" * table.text_column_count).ljust(len(table.header), ">")
            print_table([table.header, *table.rows[:max_rows]], align=align)
    if result.present_label_count > _MAX_LABELS:
        print(f"\n--json and --report give all {result.present_label_count:,} labels.")
