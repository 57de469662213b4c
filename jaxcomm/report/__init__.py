"""Tests, tables, figures and an HTML page from run and search folders. None of it imports JAX."""

from jaxcomm.report.differences import compare
from jaxcomm.report.intervals import Interval, mean_interval
from jaxcomm.report.plots import plot_curves, plot_grid, plot_means
from jaxcomm.report.writing import write_report

__all__ = [
    "Interval",
    "compare",
    "mean_interval",
    "plot_curves",
    "plot_grid",
    "plot_means",
    "write_report",
]
