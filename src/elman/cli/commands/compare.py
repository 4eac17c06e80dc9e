"""`elman compare`."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from elman.cli import options, share_commands
from elman.cli.console import print_note

if TYPE_CHECKING:
    from elman.analysis.shares import Comparison

_MIN_PRINTED_P_VALUE = 0.001


def compare(
    context: Context,
    files: share_commands.Files,
    by: Annotated[str, Option(metavar="NAME", help="The column whose groups are compared.")],
    reference: Annotated[
        str | None,
        Option(metavar="VALUE", help="The group to compare the others with.  [default: the first]"),
    ] = None,
    column: options.Column = None,
    given: options.Given = None,
    count: share_commands.Count = "each",
    weight: share_commands.Weight = None,
    verified: share_commands.Verified = None,
    output: share_commands.Output = None,
    plot: share_commands.Plot = None,
    plot_label: share_commands.PlotLabel = None,
    plot_group: share_commands.PlotGroup = None,
    plot_title: share_commands.PlotTitle = None,
    model: options.Model = options.WORLD,
    level: options.Level = None,
    groups: options.Groups = None,
    name_format: options.NameFormat = "auto",
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    no_header: options.NoHeader = False,
    header_row: options.HeaderRow = None,
    separator: options.Separator = None,
    threads: options.Threads = None,
) -> None:
    """Test the differences between groups' shares, with 95% intervals and p-values."""
    from elman.analysis.shares import compare_table_groups
    from elman.analysis.shares.results import MIN_ADJUSTED_SHARE

    def compare_groups(*arguments: Any, by: list[int], **keywords: Any) -> "Comparison":
        return compare_table_groups(*arguments, by=by[0], reference=reference, **keywords)

    result = share_commands.run_share_command(context.params, [by], compare_groups, _format_summary)
    print_note(
        "Each interval and p-value is for one label chosen in advance. The adjusted p-values allow "
        f"for all {(result.p_adjusted >= 0).sum():,} comparisons of labels with a share of "
        f"{MIN_ADJUSTED_SHARE:.0%} or more, by Holm's method.",
        "All groups are scored under one prior, so that the model's error cancels. A difference "
        "can therefore depart slightly from that of two rows of `elman shares`.",
    )


def _format_summary(result: "Comparison") -> tuple[list[list[str]], str]:
    """Return a row for each label that has an adjusted p-value, and the alignment."""
    shares, reference = result.shares, result.reference
    values = [value or "(blank)" for (value,) in shares.groups]
    rows = [[*shares.keys, "reference", shares.target, "points", "95% interval", "p", "adjusted"]]
    for group, label in zip(*result.get_row_indices(), strict=True):
        if math.isnan(result.p_adjusted[group, label]):
            continue
        difference, low, high = (
            f"{100 * array[group, label]:+.1f}"
            for array in (result.difference, result.low, result.high)
        )
        p_values = [_format_p_value(p[group, label]) for p in (result.p_value, result.p_adjusted)]
        names = [values[group], values[reference], shares.labels[label]]
        rows.append([*names, difference, f"{low} to {high:>5}", *p_values])
    return rows, "<<<>>>>"


def _format_p_value(p_value: float) -> str:
    return f"<{_MIN_PRINTED_P_VALUE}" if p_value < _MIN_PRINTED_P_VALUE else f"{p_value:.3f}"
