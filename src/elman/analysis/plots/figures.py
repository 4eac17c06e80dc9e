"""Choose the chart and its contents, annotate it, and save it."""

import os
import textwrap
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypedDict

import numpy as np

from elman.analysis.plots.estimates import Estimates, read_estimates, select_groups, select_labels
from elman.errors import ElmanError, require_extra
from elman.inference.scoring import Scorer
from elman.runtime.atomic_write import InputFile, atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each format, with the metadata that would make two runs differ.
_FORMATS = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DEFAULT_ROW_COUNT, _DEFAULT_PANEL_COUNT, _DEFAULT_GROUP_COUNT = 15, 8, 30
_MAX_LABELS, _MAX_PANELS, _MAX_GROUPS = 200, 24, 100
_MIN_MAGNITUDE = 0.5  # percent
_FALLBACK_FONTS = {"Noto Sans CJK JP", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei"}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a label is a dollar sign
    "text.usetex": False,
    "font.size": 8.5,
    "axes.edgecolor": "#777777",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "grid.color": "#e4e4e4",
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "svg.fonttype": "none",  # text stays editable, in any script
    "svg.hashsalt": "elman",
}


class PlotOptions(TypedDict, total=False):
    """The keyword options of `Classifier.plot`."""

    labels: Any
    select: Any
    title: str | None


def get_plot_format(path: str | os.PathLike[str]) -> str:
    """Return the image format that the extension of `path` names. Raise if it is unsupported."""
    require_extra("plot", "matplotlib")
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise ElmanError(f"Cannot write a plot to {path}. End the name in .png, .svg or .pdf.")
    return suffix


def plot_result(
    scorer: Scorer,
    frame: Any,
    output: str | os.PathLike[str] | BinaryIO | None = None,
    *,
    labels: Any = None,
    select: Any = None,
    title: str | None = None,
    format: str = "png",
    sources: Iterable[InputFile] = (),
) -> "Figure":
    """Draw a frame that `shares` or `compare` returned for the model of `scorer`.

    :param output: a path, whose extension is the format, or a binary file to write `format` to.
    :param labels: the labels to draw; by default the largest.
    :param select: values of the grouping columns, to draw only their groups.
    :param title: replaces the default title; "" omits it.
    :param sources: the input files, whose permissions limit those of the image.
    """
    require_extra("plot", "matplotlib")
    if isinstance(output, str | os.PathLike):
        format = get_plot_format(output)
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    estimates = read_estimates(frame)
    if title is None:
        title = _format_title(scorer, estimates)
    fonts = ["DejaVu Sans", *sorted(_FALLBACK_FONTS & set(get_font_names())), "sans-serif"]
    provenance = scorer.provenance.format_footer()
    with matplotlib.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        notes = _draw_estimates(figure, estimates, _to_list(labels), _to_list(select))
        if title:
            figure.suptitle(textwrap.fill(title, 75), x=0.01, ha="left", size=10.5, weight="bold")
        footer = f"{textwrap.fill(' '.join(notes), 125)}\n{provenance}"
        figure.supxlabel(footer, x=0.01, ha="left", size=7, color="#555555")
        if output is None:
            figure.draw_without_rendering()  # creates the ticks under this style
            return figure
        with (
            atomic_write(output, sources=sources)
            if isinstance(output, str | os.PathLike)
            else nullcontext(output)
        ) as file:
            metadata = {"Creator": provenance, **_FORMATS[format]}
            figure.savefig(file, format=format, dpi=300, metadata=metadata)
    return figure


def _to_list(values: Any) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def _format_title(scorer: Scorer, estimates: Estimates) -> str:
    from elman.analysis.plots.charts import format_group, shorten_text

    predictor, target = scorer.predictor, "group"
    if set(estimates.labels) <= set(predictor.classes):
        target = shorten_text(predictor.target)
    elif set(estimates.labels) <= set(predictor.regions or ()):
        target = "region"
    if predictor.reads_names and predictor.target == "origin":  # of names, not of people
        target = "name origin" if target == "origin" else f"name-origin {target}"
    if estimates.reference is not None:
        return f"Share of each {target}: difference from {format_group((estimates.reference,))}"
    by = f", by {shorten_text(' and '.join(estimates.key_names))}" if estimates.key_names else ""
    return f"Estimated share of each {target}{by}"


def _draw_estimates(
    figure: "Figure", estimates: Estimates, labels: list[Any], select: list[Any]
) -> list[str]:
    """Draw the chart that suits the groups. Return sentences that say what it includes."""
    from elman.analysis.plots import charts

    group_count, label_count = len(estimates.groups), len(estimates.labels)
    if select:
        estimates = select_groups(estimates, select)
    magnitudes = estimates.compute_magnitudes()  # before any group is omitted by default
    key, group_note = estimates.find_ordered_key(), f"of {group_count:,} groups"
    if key is not None:
        series = {group[:key] + group[key + 1 :] for group in estimates.groups}
        key = key if len(series) <= charts.MAX_SERIES else None
    if key is not None:
        rows = [index for index, group in enumerate(estimates.groups) if group[key].strip()]
        if len(rows) < len(estimates.groups):
            group_note += ", without the blank value"
        estimates = estimates.take_groups(rows)
    elif not select and group_count > _DEFAULT_GROUP_COUNT:
        largest = np.argsort(-estimates.sizes, kind="stable")[:_DEFAULT_GROUP_COUNT]
        estimates = estimates.take_groups(np.sort(largest))
        group_note += ", the largest" if estimates.reference is None else ", the first"

    is_single = len(estimates.groups) == 1
    label_note = f"of {label_count:,} labels"
    if labels:
        estimates = select_labels(estimates, labels)
    else:
        limit = _DEFAULT_ROW_COUNT if is_single else _DEFAULT_PANEL_COUNT
        count = np.count_nonzero(magnitudes >= _MIN_MAGNITUDE) if label_count > limit else limit
        order = np.argsort(-magnitudes, kind="stable")
        estimates = estimates.take_labels(order[: np.clip(count, 1, limit)])
        label_note += ", the largest " + (
            "overall" if estimates.reference is None else "differences"
        )
    _check_count(len(estimates.labels), _MAX_LABELS if is_single else _MAX_PANELS, "labels")

    notes = [f"{'Lines' if key is None else 'Bands'} are 95% intervals."]
    if is_single:
        charts.draw_labels(figure, estimates)
        if estimates.key_names:
            notes.append(f"Group: {charts.format_group(estimates.groups[0])}.")
    elif key is None:
        _check_count(len(estimates.groups), _MAX_GROUPS, "groups")
        charts.draw_groups(figure, estimates)
    else:
        charts.draw_trends(figure, estimates, key)
    if estimates.reference is None:
        notes.append(f"n = {estimates.sizes.sum():,.0f}.")
    if len(estimates.labels) < label_count:
        notes.append(f"{len(estimates.labels)} {label_note}.")
    if len(estimates.groups) < group_count:
        notes.append(f"{len(estimates.groups):,} {group_note}.")
    return notes


def _check_count(count: int, max_count: int, noun: str) -> None:
    if count > max_count:
        raise ElmanError(
            f"This plot holds at most {max_count} {noun}; got {count:,}. Choose fewer."
        )
