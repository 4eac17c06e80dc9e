"""Draw `Estimates` on a figure: by label, by group, or as trends. Imports matplotlib."""

import textwrap

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from elman.analysis.plots.estimates import Estimates, parse_positions
from elman.runtime.array_types import Array

FIGURE_WIDTH = 7.0  # inches: two columns of a journal
# Okabe and Ito's palette. With the markers, series are distinct in greyscale too.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#333333")
_MARKERS = "os^DvP"
MAX_SERIES = len(_COLORS)
_MAX_OVERLAID_LABELS, _MAX_MARKED_POINTS, _LEGEND_LINE_LENGTH = 4, 30, 18
_MIN_PANEL_WIDTH, _CHARACTER_WIDTH = 1.45, 0.075  # inches
_MARGIN_HEIGHT = 1.3  # inches, for the title, the axis and the footer


def shorten_text(text: str, max_length: int = 36) -> str:
    """Return `text` on one line of at most `max_length` printable characters."""
    text = "".join(char if char.isprintable() else " " for char in text[: max_length + 1])
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_group(group: tuple[str, ...]) -> str:
    return shorten_text(", ".join(value.strip() or "(blank)" for value in group))


def draw_labels(figure: Figure, estimates: Estimates) -> None:
    """Draw one group, with a row per label."""
    figure.set_size_inches(FIGURE_WIDTH, _MARGIN_HEIGHT + 0.26 * len(estimates.labels))
    axes, values = figure.subplots(), estimates.values[0]
    if estimates.reference is None:
        axes.barh(range(len(values)), values[:, 0], height=0.7, color=_COLORS[0], alpha=0.3)
    _draw_intervals(axes, values, [shorten_text(label) for label in estimates.labels])
    right_edge = axes.get_yaxis_transform()
    for index, value in enumerate(values[:, 0]):
        text = f"{value:.1f}%" if estimates.reference is None else f"{value:+z.1f}"
        text = text.replace("-", "−")
        axes.text(1.08, index, text, transform=right_edge, ha="right", va="center")
    _format_value_axis(axes, axes.xaxis, estimates, tick_count=8)
    name = _get_value_name(estimates)
    if estimates.reference is not None:
        name += f", {format_group(estimates.groups[0])} minus {shorten_text(estimates.reference)}"
    axes.set_xlabel(name)


def draw_groups(figure: Figure, estimates: Estimates) -> None:
    """Draw a panel per label, with a row per group."""
    names = [format_group(group) for group in estimates.groups]
    height = 0.8 + 0.125 * len(names)
    panels = _create_panels(figure, estimates.labels, height, max(map(len, names)))
    for index, axes in enumerate(panels):
        _draw_intervals(axes, estimates.values[:, index], names)
        _format_value_axis(axes, axes.xaxis, estimates, tick_count=3 if len(panels) > 2 else 6)
        if axes.get_subplotspec().is_last_row():  # type: ignore[union-attr]
            axes.set_xlabel("Share" if estimates.reference is None else "Points")


def draw_trends(figure: Figure, estimates: Estimates, key: int) -> None:
    """Draw lines with interval bands over the ordered `key`, which must have no blank value.

    Each combination of the other keys is a series, in a panel per label. Without other keys, a
    few labels share one panel.
    """
    positions = parse_positions([group[key] for group in estimates.groups])
    assert positions is not None
    series: dict[tuple[str, ...], list[int]] = {}
    for index in np.argsort(positions, kind="stable"):
        group = estimates.groups[index]
        series.setdefault(group[:key] + group[key + 1 :], []).append(index)
    if len(series) == 1 and len(estimates.labels) <= _MAX_OVERLAID_LABELS:
        figure.set_size_inches(FIGURE_WIDTH, _MARGIN_HEIGHT + 2.7)
        panels, (rows,) = [figure.subplots()], series.values()
        legend = [shorten_text(label) for label in estimates.labels]
        for style in range(len(legend)):
            _draw_band(panels[0], positions[rows], estimates.values[rows, style], style)
    else:
        legend = [format_group(group) for group in series] if len(series) > 1 else []
        margin = 6 + (min(max(map(len, legend)), _LEGEND_LINE_LENGTH) + 6 if legend else 0)
        panels = _create_panels(figure, estimates.labels, 1.8, margin)
        for index, axes in enumerate(panels):
            for style, rows in enumerate(series.values()):
                _draw_band(axes, positions[rows], estimates.values[rows, index], style)
    if legend:
        handles = panels[0].lines[: len(legend)]
        legend = [textwrap.fill(text, _LEGEND_LINE_LENGTH) for text in legend]
        figure.legend(handles, legend, loc="outside right center", frameon=False)
    for axes in panels:
        _format_value_axis(axes, axes.yaxis, estimates, tick_count=5)
        _format_ordered_axis(axes.xaxis, positions, tick_count=8 if len(panels) == 1 else 3)
        cell = axes.get_subplotspec()
        if cell and cell.is_first_col():
            axes.set_ylabel(_get_value_name(estimates))
        if cell and cell.is_last_row() and estimates.reference is None:
            axes.set_xlabel(shorten_text(estimates.key_names[key], 22))


def _get_value_name(estimates: Estimates) -> str:
    return "Share" if estimates.reference is None else "Percentage points"


def _create_panels(
    figure: Figure, labels: list[str], panel_height: float, margin_length: int
) -> list[Axes]:
    """Return a panel per label, beside `margin_length` characters of tick labels or legend."""
    width = FIGURE_WIDTH - _CHARACTER_WIDTH * margin_length
    row_count = -(-len(labels) // int(width / _MIN_PANEL_WIDTH))
    column_count = -(-len(labels) // row_count)
    figure.set_size_inches(FIGURE_WIDTH, _MARGIN_HEIGHT + panel_height * row_count)
    panels = list(figure.subplots(row_count, column_count, sharey=True, squeeze=False).ravel())
    line_length = int(width / column_count / _CHARACTER_WIDTH) - 2
    for axes, label in zip(panels, labels, strict=False):
        axes.set_title(textwrap.fill(shorten_text(label), line_length))
    for axes in panels[len(labels) :]:
        axes.remove()
    return panels[: len(labels)]


def _draw_intervals(axes: Axes, values: Array, names: list[str]) -> None:
    positions, (value, low, high) = np.arange(len(names)), values.T
    axes.hlines(positions, low, high, color=_COLORS[0], linewidth=1.2)
    axes.plot(value, positions, "o", color=_COLORS[0], markersize=3.5, clip_on=False)
    axes.set_yticks(positions, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def _draw_band(axes: Axes, positions: Array, values: Array, style: int) -> None:
    (value, low, high), color = values.T, _COLORS[style]
    marker = _MARKERS[style] if len(positions) <= _MAX_MARKED_POINTS else ""
    axes.fill_between(positions, low, high, color=color, alpha=0.2, linewidth=0)
    axes.plot(positions, value, color=color, marker=marker, markersize=3)


def _format_value_axis(axes: Axes, axis: Axis, estimates: Estimates, *, tick_count: int) -> None:
    """Give `axis` a range that holds 0 and every interval, so that all panels are comparable."""
    low, high = min(np.nanmin(estimates.values), 0), max(np.nanmax(estimates.values), 0)
    padding = 0.05 * (high - low or 1)
    is_horizontal = axis is axes.xaxis
    if estimates.reference is None:
        low = 0
        axis.set_major_formatter("{x:g}%")
    else:
        low -= padding / 2
        (axes.axvline if is_horizontal else axes.axhline)(0, color="#555555", linewidth=0.8)
    (axes.set_xlim if is_horizontal else axes.set_ylim)(low, high + padding)
    axis.set_major_locator(ticker.MaxNLocator(tick_count, steps=[1, 2, 5, 10]))
    axis.grid(visible=True)


def _format_ordered_axis(axis: Axis, positions: Array, *, tick_count: int) -> None:
    """Space the ticks evenly, whatever the spacing of `positions`."""
    if positions.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=2, maxticks=tick_count + 1)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        is_integer = bool((positions % 1 == 0).all())
        axis.set_major_locator(ticker.MaxNLocator(tick_count, integer=is_integer, steps=[1, 2, 5]))
        axis.set_major_formatter("{x:.12g}")
