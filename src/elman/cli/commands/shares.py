"""`elman shares`."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from elman.cli import options, share_commands

if TYPE_CHECKING:
    from elman.analysis.shares import Shares

_MIN_PRINTED_SHARE = 0.01


def shares(
    context: Context,
    files: share_commands.Files,
    by: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Estimate each group of this column apart. May be repeated."),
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
    """Estimate the mix of labels in a list, with 95% intervals."""
    from elman.analysis.shares import estimate_table_shares

    share_commands.run_share_command(
        context.params, by or [], estimate_table_shares, _format_summary
    )


def _format_summary(result: "Shares") -> tuple[list[list[str]], str]:
    """Return each group's largest labels and one row for the others, and the alignment."""
    rows = [[*result.keys, result.target, "share", "95% interval", "names"]]
    for group, key in enumerate(result.groups):
        values, names = [value or "(blank)" for value in key], f"{result.names[group]:,.12g}"
        share, low, high = result.share[group], result.low[group], result.high[group]
        if not result.names[group]:
            rows.append([*values, "(none scored)", "", "", names])
            continue
        order = (-share).argsort(kind="stable")
        printed_count = max(int((share >= _MIN_PRINTED_SHARE).sum()), 1)
        if printed_count == len(order) - 1:  # print a single remaining label by its name
            printed_count += 1
        for label in order[:printed_count]:
            interval = f"{100 * low[label]:.1f} to {high[label]:5.1%}"
            rows.append([*values, result.labels[label], f"{share[label]:.1%}", interval, names])
        if len(others := order[printed_count:]):
            total = f"{share[others].sum():.1%}"
            rows.append([*values, f"({len(others):,} others)", total, "", names])
    return rows, "<" * (len(result.keys) + 1) + ">>>"
