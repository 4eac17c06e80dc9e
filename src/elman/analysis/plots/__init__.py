"""Figures of the results of `shares` and `compare`."""

from elman.analysis.plots.figures import PlotOptions, get_plot_format, plot_result

__all__ = ["PlotOptions", "get_plot_format", "plot_result"]
