"""Tables, figures and an HTML page from run and search folders. Nothing here imports JAX."""

from jaxcomm.report.intervals import Interval, mean_interval
from jaxcomm.report.writing import write_report

__all__ = ["Interval", "mean_interval", "write_report"]
